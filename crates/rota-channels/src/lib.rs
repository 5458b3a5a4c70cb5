//! The places where people are told.
//!
//! Each is a [`Channel`](rota_core::ports::Channel) that makes one attempt at a time. They share
//! the caller's HTTP client, which must not follow redirects. A constructor's error starts with the
//! name of the setting at fault, and never repeats its value.

mod check;
mod compose;
mod desktop;
mod discord;
mod email;
mod feishu;
mod markdown;
mod ntfy;
mod ping;
mod post;
mod settings;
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
pub use settings::{ChannelSettings, KindVisitor, Machine, Secret};
pub use slack::{SlackBot, SlackHook};
pub use telegram::Telegram;
pub use webhook::Webhook;

/// Names every kind of channel. A new one needs a line here, and its own file.
pub fn visit_kinds(visitor: &mut impl KindVisitor) {
    visitor.visit::<webhook::WebhookSettings>("webhook", None);
    visitor.visit::<slack::SlackHookSettings>("slack", Some("url"));
    visitor.visit::<slack::SlackBotSettings>("slack", Some("token"));
    visitor.visit::<discord::DiscordSettings>("discord", None);
    visitor.visit::<telegram::TelegramSettings>("telegram", None);
    visitor.visit::<feishu::FeishuHookSettings>("feishu", Some("url"));
    visitor.visit::<feishu::FeishuAppSettings>("feishu", Some("app_id"));
    visitor.visit::<email::EmailSettings>("email", None);
    visitor.visit::<ntfy::NtfySettings>("ntfy", None);
    visitor.visit::<desktop::DesktopSettings>("desktop", None);
}
