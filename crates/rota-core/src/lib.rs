//! Plans, runs and the decisions about them, without I/O.
//!
//! Everything here is data or a pure function. [`ports`] names what the engine needs from the
//! outside world; other crates supply it.

pub mod alert;
pub mod audit;
pub mod budget;
pub mod builtin;
pub mod caller_limits;
pub mod chat;
pub mod coding;
pub mod conversation;
pub mod decision;
pub mod define;
pub mod digest;
pub mod display;
pub mod drain;
pub mod error;
pub mod escapes;
pub mod event;
pub mod fields;
pub mod file;
pub mod firing;
pub mod gate;
pub mod health;
pub mod id;
pub mod journal;
pub mod lifecycle;
pub mod markup;
pub mod mask;
pub mod money;
pub mod node;
pub mod notice;
pub mod notice_body;
pub mod plain;
pub mod plan;
pub mod ports;
pub mod prices;
pub mod protection;
pub mod random;
pub mod retention;
pub mod rights;
pub mod run;
pub mod run_context;
pub mod settings;
pub mod step;
pub mod string_enum;
pub mod text;
pub mod thread;
pub mod token;
pub mod tool_set;
pub mod workers;
pub mod workspace;
