use std::time::Duration;

use async_trait::async_trait;
use reqwest::{Client, Url};
use rota_core::ports::{Channel, Destination, Outgoing, SendFault, Sent};

use super::{FORMAT, PACE, message, refusal};
use crate::{post, setting};

/// An incoming webhook, which writes to one conversation and has no topics.
pub struct SlackHook {
    http: Client,
    url: Url,
}

impl SlackHook {
    pub fn new(http: Client, url: &str) -> Result<Self, String> {
        Ok(Self { http, url: setting::http_url("url", url)? })
    }
}

#[async_trait]
impl Channel for SlackHook {
    fn destination(&self) -> Option<Destination> {
        setting::server_of(&self.url)
    }

    async fn send(&self, notice: Outgoing<'_>) -> Result<Sent, SendFault> {
        let part = FORMAT.part(notice)?;
        let answer = post::ask(self.http.post(self.url.clone()).json(&message(&part.text))).await?;
        match answer.text.trim() {
            "ok" if answer.status.is_success() => Ok(part.sent()),
            error => Err(refusal(&answer, error)),
        }
    }

    fn pace(&self) -> Option<Duration> {
        Some(PACE)
    }
}
