//! A Discord webhook.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::{Client, Url};
use rota_core::ports::{Channel, Destination, Outgoing, SendFault, Sent};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::compose::Format;
use crate::markdown::{Dialect, Size, utf16_units};
use crate::settings::{ChannelSettings, Machine, Secret};
use crate::{check, post};

const FORMAT: Format = Format {
    dialect: Dialect::COMMON_MARK,
    size: Size { measure: utf16_units, limit: 2000, parts: 5 },
    has_title: false,
};

const SUPPRESS_EMBEDS: u32 = 4;

/// A Discord webhook.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct DiscordSettings {
    /// The webhook's address; env:NAME and secret:NAME work.
    url: Secret,
}

impl ChannelSettings for DiscordSettings {
    fn build(&self, machine: &mut dyn Machine) -> Result<Arc<dyn Channel>, String> {
        Ok(Arc::new(Discord::new(machine.http(), &self.url)?))
    }
}

pub struct Discord {
    http: Client,
    url: Url,
}

impl Discord {
    pub fn new(http: Client, url: &str) -> Result<Self, String> {
        let mut url = check::http_url("url", url)?;
        // Without this, Discord answers before it knows whether the message was saved.
        url.query_pairs_mut().append_pair("wait", "true");
        Ok(Self { http, url })
    }
}

#[async_trait]
impl Channel for Discord {
    fn destination(&self) -> Option<Destination> {
        check::server_of(&self.url)
    }

    async fn send(&self, notice: Outgoing<'_>) -> Result<Sent, SendFault> {
        let part = FORMAT.part(notice)?;
        let message = json!({
            "content": part.text,
            "allowed_mentions": {"parse": []},
            "flags": SUPPRESS_EMBEDS,
        });
        let mut answer = post::ask(self.http.post(self.url.clone()).json(&message)).await?;
        answer.retry_after =
            post::seconds(answer.json["retry_after"].as_f64()).or(answer.retry_after);
        let advice = match (answer.status.as_u16(), answer.json["code"].as_u64()) {
            (200, _) if answer.json["id"].is_string() => return Ok(part.sent()),
            (_, Some(10015 | 50027)) => "the webhook is deleted or its token is wrong; check url",
            (_, Some(220_001)) => "a forum needs a post to write in; add ?thread_id=ID to url",
            (400, Some(_)) => "it refuses the message",
            _ => return Err(answer.unexplained("Discord")),
        };
        Err(answer.fault(false, format!("Discord answered {}: {advice}", answer.json["code"])))
    }

    /// A channel takes 30 messages a minute from webhooks.
    fn pace(&self) -> Option<Duration> {
        Some(Duration::from_secs(2))
    }
}
