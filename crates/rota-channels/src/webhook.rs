//! A notice as JSON, posted with the Standard Webhooks headers.

use std::sync::Arc;

use async_trait::async_trait;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Url};
use rota_core::ports::{Channel, Destination, Outgoing, SendFault, Sent};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::settings::{ChannelSettings, Machine, Secret};
use crate::signature::Signer;
use crate::{check, post};

/// Signed JSON over HTTP.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct WebhookSettings {
    /// Where to post; env:NAME and secret:NAME work.
    url: String,
    /// Signs each request; env:NAME and secret:NAME work.
    secret: Option<Secret>,
}

impl ChannelSettings for WebhookSettings {
    fn build(&self, machine: &mut dyn Machine) -> Result<Arc<dyn Channel>, String> {
        Ok(Arc::new(Webhook::new(machine.http(), &self.url, self.secret.as_deref())?))
    }
}

/// Posts each notice to one URL, signed if there is a secret.
pub struct Webhook {
    http: Client,
    url: Url,
    signer: Option<Signer>,
}

impl Webhook {
    pub fn new(http: Client, url: &str, secret: Option<&str>) -> Result<Self, String> {
        let url = check::http_url("url", url)?;
        Ok(Self { http, url, signer: secret.map(Signer::new).transpose()? })
    }
}

#[async_trait]
impl Channel for Webhook {
    fn destination(&self) -> Option<Destination> {
        check::server_of(&self.url)
    }

    async fn send(&self, notice: Outgoing<'_>) -> Result<Sent, SendFault> {
        let timestamp = notice.now.as_second();
        let mut request = self
            .http
            .post(self.url.clone())
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", notice.id)
            .header("webhook-timestamp", timestamp)
            .body(notice.body.to_owned());
        if let Some(signer) = &self.signer {
            let signature = signer.sign(notice.id, timestamp, notice.body);
            request = request.header("webhook-signature", signature);
        }
        // The status is the whole answer, so the body is never read, however long it is.
        post::attempt(request, notice.now).await?;
        Ok(Sent::default())
    }
}
