//! A notice as JSON, posted with the Standard Webhooks headers.

use async_trait::async_trait;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Url};
use rota_core::ports::{Channel, Destination, Outgoing, SendFault, Sent};

use crate::signature::Signer;
use crate::{post, setting};

/// Posts each notice to one URL, signed if there is a secret.
pub struct Webhook {
    http: Client,
    url: Url,
    signer: Option<Signer>,
}

impl Webhook {
    pub fn new(http: Client, url: &str, secret: Option<&str>) -> Result<Self, String> {
        let url = setting::http_url("url", url)?;
        Ok(Self { http, url, signer: secret.map(Signer::new).transpose()? })
    }
}

#[async_trait]
impl Channel for Webhook {
    fn destination(&self) -> Option<Destination> {
        setting::server_of(&self.url)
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
