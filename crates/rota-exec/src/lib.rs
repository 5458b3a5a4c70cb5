//! Every process that rota starts: supervision, confinement and workspaces.
//!
//! [`Supervisor`] starts each job and server under a small process of its own, whose `main` is
//! [`supervise`]. That process holds one end of a socket and the daemon the other. When the socket
//! closes, for whatever reason, it ends the whole tree of processes below it. A supervisor has one
//! tree at a time, and may take another job straight after a sandboxed one.

mod allocator;
mod blocking;
mod command;
mod confine;
mod container;
mod descriptor;
mod files;
mod folders;
mod git;
mod git_pointers;
mod handle;
mod host;
mod job;
mod kubernetes;
mod network;
mod output;
mod processes;
mod program;
mod protocol;
mod proxy;
mod roles;
mod server;
mod shortage;
mod supervision;
mod supervisor;
mod supervisor_process;
mod token_command;

pub use allocator::release_large_blocks;
pub use confine::{Limitation, ProtectedFiles, limitation};
pub use container::file_behind;
pub use host::{Host, InstructionFiles};
pub use network::{PROXY_VARIABLES, network_variables, proxy_exceptions};
pub use processes::ancestors;
pub use program::{
    Finished, Program, run_editor, run_program, run_program_with_input, spawn_daemon,
};
pub use roles::supervise;
pub use server::{AgentRestrictions, Server, ServerGuard};
pub use supervisor::Supervisor;
pub use supervisor_process::IdleSupervisors;
pub use token_command::TokenCommand;
