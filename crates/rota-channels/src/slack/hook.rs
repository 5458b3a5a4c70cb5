use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::{Client, Url};
use rota_core::ports::{Channel, Destination, Outgoing, SendFault, Sent};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{FORMAT, PACE, message, refusal};
use crate::settings::{ChannelSettings, Machine, Secret};
use crate::{check, post};

/// A Slack webhook.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct SlackHookSettings {
    /// The webhook's address; env:NAME and secret:NAME work.
    url: Secret,
}

impl ChannelSettings for SlackHookSettings {
    fn build(&self, machine: &mut dyn Machine) -> Result<Arc<dyn Channel>, String> {
        Ok(Arc::new(SlackHook::new(machine.http(), &self.url)?))
    }
}

/// An incoming webhook, which writes to one conversation and has no topics.
pub struct SlackHook {
    http: Client,
    url: Url,
}

impl SlackHook {
    pub fn new(http: Client, url: &str) -> Result<Self, String> {
        Ok(Self { http, url: check::http_url("url", url)? })
    }
}

#[async_trait]
impl Channel for SlackHook {
    fn destination(&self) -> Option<Destination> {
        check::server_of(&self.url)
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
