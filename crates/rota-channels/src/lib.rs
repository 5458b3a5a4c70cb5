//! The places where people are told.
//!
//! Each is a [`Channel`](rota_core::ports::Channel) that makes one attempt at a time. They share
//! the caller's HTTP client, which must not follow redirects. A constructor's error starts with the
//! name of the setting at fault, and never repeats its value.

mod compose;
mod desktop;
mod discord;
mod email;
mod feishu;
mod markdown;
mod ntfy;
mod ping;
mod post;
mod setting;
mod signature;
mod slack;
mod telegram;
mod webhook;

pub use desktop::{Desktop, Notifier};
pub use discord::Discord;
pub use email::{Email, EmailSettings, Security};
pub use feishu::{FeishuApp, FeishuHook};
pub use ntfy::Ntfy;
pub use ping::Ping;
pub use slack::{SlackBot, SlackHook};
pub use telegram::Telegram;
pub use webhook::Webhook;
