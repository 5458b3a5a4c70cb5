//! `channel` and `redeliver`.

use clap::{Args, Subcommand};
use rota_api::Result;
use rota_api::ops::{self, TestChannel};

use crate::cli::Report;
use crate::cli::session::Session;
use crate::cli::show::count;

/// Test a channel that messages are delivered to
#[derive(Args)]
#[command(after_help = "Examples:\n  rota channel test team")]
pub struct Channel {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Send a sample message, and say whether it arrived
    #[command(
        after_help = "Examples:\n  rota channel test team\n  rota channel test slack --chat C0123"
    )]
    Test {
        /// A channel's name in config.toml
        name: String,
        /// One of a chat channel's chats; by default the first
        #[arg(long = "chat", value_name = "CHAT")]
        chat_id: Option<String>,
    },
}

impl Channel {
    pub async fn run(self, session: &Session) -> Result<Report> {
        let Action::Test { name, chat_id } = self.action;
        let reply = session.ask(TestChannel { channel: name, chat_id }).await?;
        let url = reply.url.as_ref().map(|url| format!(" {url}")).unwrap_or_default();
        Ok(Report::new(&reply, format!("{} accepted the test message.{url}", reply.channel)))
    }
}

/// Send again what has not reached its channel
#[derive(Args)]
#[command(after_help = "Examples:\n  rota redeliver 7f3k2m9q\n  rota redeliver --all")]
pub struct Redeliver {
    /// A run's id, or the start of it
    #[arg(required_unless_present = "all")]
    run: Option<String>,
    /// Every such message, with the alerts that belong to no run
    #[arg(long, conflicts_with = "run")]
    all: bool,
}

impl Redeliver {
    pub async fn run(self, session: &Session) -> Result<Report> {
        let reply = session.ask(ops::Redeliver { run: self.run }).await?;
        let text = match reply.deliveries {
            0 => "Nothing is waiting to be sent again.".into(),
            due => {
                format!("Sending {} again. `rota status` shows how it goes.", count(due, "message"))
            }
        };
        Ok(Report::new(&reply, text))
    }
}
