//! A topic on an ntfy server.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::{Client, Url};
use rota_core::notice::notice_body::NoticeBody;
use rota_core::ports::{Channel, Destination, Outgoing, SendFault, Sent};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::compose::Format;
use crate::markdown::{Dialect, Size};
use crate::settings::{ChannelSettings, Machine, Secret};
use crate::{check, post};

/// A longer message would become an attachment, and each further part another buzz.
const FORMAT: Format = Format {
    dialect: Dialect::COMMON_MARK,
    size: Size { measure: json_bytes, limit: 4096, parts: 1 },
    has_title: true,
};

/// Some of ntfy's apps show Markdown as it is written, which would add marks to a script's output.
const PLAIN: Format = Format { dialect: Dialect::PLAIN, ..FORMAT };

/// The request has a limit too, of twice the message's.
fn json_bytes(text: &str) -> usize {
    text.len() + text.matches(['"', '\\', '\n', '\t']).count()
}

/// An ntfy topic.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct NtfySettings {
    /// The topic.
    topic: String,
    /// An access token; env:NAME and secret:NAME work.
    token: Option<Secret>,
    /// The service's address, if it is not the usual one.
    base_url: Option<String>,
}

impl ChannelSettings for NtfySettings {
    fn build(&self, machine: &mut dyn Machine) -> Result<Arc<dyn Channel>, String> {
        let (base_url, token) = (self.base_url.as_deref(), self.token.as_deref());
        Ok(Arc::new(Ntfy::new(machine.http(), base_url, &self.topic, token)?))
    }
}

pub struct Ntfy {
    http: Client,
    url: Url,
    topic: String,
    token: Option<String>,
}

impl Ntfy {
    pub fn new(
        http: Client,
        base_url: Option<&str>,
        topic: &str,
        token: Option<&str>,
    ) -> Result<Self, String> {
        Ok(Self {
            http,
            url: check::http_url("base_url", base_url.unwrap_or("https://ntfy.sh"))?,
            topic: check::id("topic", topic)?,
            token: token.map(|token| check::token("token", token)).transpose()?,
        })
    }
}

#[async_trait]
impl Channel for Ntfy {
    fn destination(&self) -> Option<Destination> {
        check::server_of(&self.url)
    }

    async fn send(&self, notice: Outgoing<'_>) -> Result<Sent, SendFault> {
        let is_markdown = NoticeBody::read(notice.body)?.plain_part().is_none();
        let part = if is_markdown { FORMAT } else { PLAIN }.part(notice)?;
        // As JSON, so that no text has to stand in a header.
        let mut message = json!({
            "topic": self.topic,
            "title": part.notice_body.subject(),
            "message": part.text,
            "markdown": is_markdown,
            "priority": if part.notice_body.is_alert() { 4 } else { 3 },
        });
        if let Some(page) = &part.page {
            message["click"] = page.as_str().into();
        }
        let mut request = self.http.post(self.url.clone()).json(&message);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let answer = post::ask(request).await?;
        let advice = match answer.json["code"].as_u64() {
            None if answer.status.is_success() && answer.json["id"].is_string() => {
                return Ok(part.sent());
            }
            Some(40009 | 40010) => "choose another topic",
            Some(40101 | 40301) => "set a token that may write to the topic",
            _ => return Err(answer.unexplained("ntfy")),
        };
        Err(answer.fault(false, format!("ntfy answered {}; {advice}", answer.json["code"])))
    }

    /// The rate at which a server gives a visitor new requests, by default.
    fn pace(&self) -> Option<Duration> {
        Some(Duration::from_secs(5))
    }
}
