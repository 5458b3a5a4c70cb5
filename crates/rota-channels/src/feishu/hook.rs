use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit as _, Mac as _};
use reqwest::{Client, Url};
use rota_core::ports::{Channel, Destination, Outgoing, SendFault, Sent};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use sha2::Sha256;

use super::{FORMAT, card, checked};
use crate::settings::{ChannelSettings, Machine, Secret};
use crate::{check, post};

/// A Feishu webhook.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct FeishuHookSettings {
    /// The webhook's address; env:NAME and secret:NAME work.
    url: Secret,
    /// Signs each request; env:NAME and secret:NAME work.
    secret: Option<Secret>,
}

impl ChannelSettings for FeishuHookSettings {
    fn build(&self, machine: &mut dyn Machine) -> Result<Arc<dyn Channel>, String> {
        Ok(Arc::new(FeishuHook::new(machine.http(), &self.url, self.secret.as_deref())?))
    }
}

/// A group's custom bot, which writes to that group and has no topics.
pub struct FeishuHook {
    http: Client,
    url: Url,
    secret: Option<String>,
}

impl FeishuHook {
    pub fn new(http: Client, url: &str, secret: Option<&str>) -> Result<Self, String> {
        let secret = secret.map(|secret| check::token("secret", secret)).transpose()?;
        Ok(Self { http, url: check::http_url("url", url)?, secret })
    }
}

#[async_trait]
impl Channel for FeishuHook {
    fn destination(&self) -> Option<Destination> {
        check::server_of(&self.url)
    }

    async fn send(&self, notice: Outgoing<'_>) -> Result<Sent, SendFault> {
        let part = FORMAT.part(notice)?;
        let mut message = json!({"msg_type": "interactive", "card": card(&part.text)});
        if let Some(secret) = &self.secret {
            let timestamp = notice.now.as_second().to_string();
            message["sign"] = sign(&timestamp, secret).into();
            message["timestamp"] = timestamp.into();
        }
        checked(post::ask(self.http.post(self.url.clone()).json(&message)).await?)?;
        Ok(part.sent())
    }

    /// A custom bot takes 100 messages a minute.
    fn pace(&self) -> Option<Duration> {
        Some(Duration::from_millis(600))
    }
}

/// The time and the secret are the key, and the signed message is empty.
fn sign(timestamp: &str, secret: &str) -> Option<String> {
    let mac = Hmac::<Sha256>::new_from_slice(format!("{timestamp}\n{secret}").as_bytes()).ok()?;
    Some(STANDARD.encode(mac.finalize().into_bytes()))
}
