//! `[channels]`.

use std::sync::Arc;

use async_trait::async_trait;
use rota_api::Result;
use rota_channels::Webhook;
use rota_core::ports::{Channel, Outgoing, SendFault, Sent};

use super::Reader;
use super::credentials::Credentials;
use super::setting::Setting;

/// A channel, or its adapter's word on the setting at fault.
type Built = Result<Arc<dyn Channel>, String>;

struct Kind {
    name: &'static str,
    keys: &'static [&'static str],
    build: fn(&Setting, &mut Credentials, reqwest::Client) -> Result<Built>,
}

const KINDS: &[&Kind] =
    &[&Kind { name: "webhook", keys: &["kind", "url", "secret"], build: webhook }];

fn webhook(table: &Setting, credentials: &mut Credentials, http: reqwest::Client) -> Result<Built> {
    let url = credentials.text(&table.require("url")?)?;
    let secret = table.read("secret", |secret| credentials.secret(secret))?;
    Ok(Webhook::new(http, &url, secret.as_deref()).map(|hook| Arc::new(hook) as _))
}

impl Reader<'_> {
    pub(super) fn channels(&mut self, root: &Setting) -> Result<()> {
        for (name, table) in root.named("channels")? {
            if name == "inbox" {
                return Err(table.fault("the built-in inbox has this name; choose another"));
            }
            let kind = table.kind(KINDS, |kind| kind.name)?;
            table.only(kind.keys)?;
            let built = (kind.build)(&table, &mut self.credentials, self.http.clone())?;
            let channel = match self.out_of_use(&format!("channel {name}")) {
                Some(why) => Arc::new(OutOfUse(why)),
                None => built.map_err(|fault| table.adapter_fault(&fault))?,
            };
            self.setup.catalog.channels.insert(name.to_owned(), kind.name.to_owned());
            self.setup.channels.insert(name.to_owned(), channel);
        }
        Ok(())
    }
}

/// Stands in for a channel that lacks a credential, and says which.
struct OutOfUse(String);

#[async_trait]
impl Channel for OutOfUse {
    async fn send(&self, _: Outgoing<'_>) -> Result<Sent, SendFault> {
        // The outbox keeps trying, so the message arrives once the credential is supplied.
        Err(SendFault { message: self.0.clone(), passes: true, retry_after: None })
    }
}
