//! A Telegram bot that writes to one chat.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::{Client, Url};
use rota_core::ports::{Channel, Destination, Outgoing, SendFault, Sent};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::check;
use crate::compose::Format;
use crate::markdown::{Dialect, Size, escape_html, utf16_units};
use crate::post::{self, Answer};
use crate::settings::{ChannelSettings, Machine, Secret};

const FORMAT: Format = Format {
    // Telegram finds `@name` in any text, and a word joiner hides it.
    dialect: Dialect {
        escape: |text| escape_html(text).replace('@', "@\u{2060}"),
        ..Dialect::HTML
    },
    size: Size { measure: utf16_units, limit: 4096, parts: 4 },
    has_title: false,
};

/// A Telegram bot.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct TelegramSettings {
    /// The bot's token; env:NAME and secret:NAME work.
    token: Secret,
    /// The chat.
    #[schemars(with = "String", extend("type" = ["string", "integer"]), example = 1234)]
    chat_id: ChatId,
    /// The service's address, if it is not the usual one.
    base_url: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "must be a whole number, or text in quotes")]
enum ChatId {
    Number(i64),
    Text(String),
}

impl ChannelSettings for TelegramSettings {
    fn build(&self, machine: &mut dyn Machine) -> Result<Arc<dyn Channel>, String> {
        let chat_id = match &self.chat_id {
            ChatId::Number(number) => number.to_string(),
            ChatId::Text(text) => text.clone(),
        };
        Ok(Arc::new(Telegram::new(
            machine.http(),
            self.base_url.as_deref(),
            &self.token,
            &chat_id,
        )?))
    }
}

pub struct Telegram {
    http: Client,
    url: Url,
    chat_id: String,
}

impl Telegram {
    pub fn new(
        http: Client,
        base_url: Option<&str>,
        token: &str,
        chat_id: &str,
    ) -> Result<Self, String> {
        let base = check::http_url("base_url", base_url.unwrap_or("https://api.telegram.org"))?;
        let bot = format!("bot{}", check::token("token", token)?);
        check::id("chat_id", chat_id.strip_prefix('@').unwrap_or(chat_id))?;
        let url = check::below(&base, &[&bot, "sendMessage"]);
        Ok(Self { http, url, chat_id: chat_id.into() })
    }
}

#[async_trait]
impl Channel for Telegram {
    fn destination(&self) -> Option<Destination> {
        check::server_of(&self.url)
    }

    async fn send(&self, notice: Outgoing<'_>) -> Result<Sent, SendFault> {
        let part = FORMAT.part(notice)?;
        let message = json!({
            "chat_id": self.chat_id,
            "text": part.text,
            "parse_mode": "HTML",
            "link_preview_options": {"is_disabled": true},
        });
        let answer = post::ask(self.http.post(self.url.clone()).json(&message)).await?;
        if answer.json["ok"] == true { Ok(part.sent()) } else { Err(refusal(answer)) }
    }

    /// A group takes 20 messages a minute, and a person one a second.
    fn pace(&self) -> Option<Duration> {
        Some(Duration::from_secs(if self.chat_id.starts_with(['-', '@']) { 3 } else { 1 }))
    }
}

fn refusal(mut answer: Answer) -> SendFault {
    let Some(code) = answer.json["error_code"].as_u64() else {
        return answer.unexplained("Telegram");
    };
    let parameters = &answer.json["parameters"];
    if let Some(id) = parameters["migrate_to_chat_id"].as_i64() {
        return SendFault::lasting(format!("the Telegram group has moved; set chat_id to {id}"));
    }
    answer.retry_after = post::seconds(parameters["retry_after"].as_f64()).or(answer.retry_after);
    let (passes, advice) = match code {
        429 | 500.. => (true, "it is busy or down"),
        401 | 404 => (false, "check the channel's token"),
        403 => (false, "the bot is blocked or not in the chat; add it, or send it /start"),
        _ => (false, "check the channel's chat_id, and that the bot may write there"),
    };
    answer.fault(passes, format!("Telegram answered {code}; {advice}"))
}
