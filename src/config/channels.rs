//! `[channels]`, and the addresses that go with them.

use std::sync::Arc;

use async_trait::async_trait;
use rota_api::Result;
use rota_channels::Ping;
use rota_core::ports::{Channel, Outgoing, SendFault, Sent};

use super::Reader;
use super::channel_kinds::{KINDS, Table};
use super::setting::Setting;

impl Reader<'_> {
    pub(super) fn channels(&mut self, root: &Setting) -> Result<()> {
        self.setup.settings.public_url = root.read("public_url", public_url)?;
        for (name, keys) in root.named("channels")? {
            if name == "inbox" {
                return Err(keys.fault("the built-in inbox has this name; choose another"));
            }
            let (kind, build) = keys.kind(KINDS, |kind| kind.0)?;
            let mut table = Table {
                keys: &keys,
                host: self.host,
                http: self.http.clone(),
                credentials: &mut self.credentials,
                chat_targets: Vec::new(),
            };
            let (built, chat_targets) = (build(&mut table)?, table.chat_targets);
            let channel = self.usable(&format!("channel {name}"), &keys, built)?;
            let channel = channel.unwrap_or_else(|why| Arc::new(OutOfUse(why)));
            self.setup.channels.insert(name.to_owned(), channel);
            self.setup.settings.channels.insert(name.to_owned(), kind.to_owned());
            if !chat_targets.is_empty() {
                self.setup.settings.chat_targets.0.insert(name.to_owned(), chat_targets);
            }
        }
        Ok(())
    }

    pub(super) fn ping(&mut self, root: &Setting) -> Result<Option<Ping>> {
        let url = root.read("ping_url", |url| self.credentials.secret(url))?;
        let Some(ping) = url.map(|url| Ping::new(self.http.clone(), &url)) else { return Ok(None) };
        Ok(self.usable("the ping", root, ping)?.ok())
    }

    /// What an adapter built, or why it is out of use. A wrong value that the file only names is no
    /// fault of the file's, so storing a wrong secret cannot keep the daemon from starting.
    fn usable<T>(
        &mut self,
        what: &str,
        keys: &Setting,
        built: Result<T, String>,
    ) -> Result<Result<T, String>> {
        if let Some(why) = self.out_of_use(what) {
            return Ok(Err(why));
        }
        let fault = match built {
            Ok(built) => return Ok(Ok(built)),
            Err(fault) => fault,
        };
        let written = fault.split_once(": ").and_then(|(key, _)| keys.get(key)?.text().ok());
        match written.filter(|text| ["secret:", "env:", "${"].iter().any(|it| text.starts_with(it)))
        {
            Some(text) => {
                let name = text
                    .split_inclusive('}')
                    .next()
                    .unwrap_or(text)
                    .split(":-")
                    .next()
                    .unwrap_or(text);
                Ok(Err(self.report(format!("{what} cannot be used: {name} is no good as {fault}"))))
            }
            None => Err(keys.adapter_fault(&fault)),
        }
    }
}

fn public_url(setting: &Setting) -> Result<String> {
    let is_plain = |url: &reqwest::Url| {
        let has_login = !url.username().is_empty() || url.password().is_some();
        matches!(url.scheme(), "http" | "https")
            && !has_login
            && url.query().or(url.fragment()).is_none()
    };
    let url = reqwest::Url::parse(setting.literal()?).ok().filter(is_plain);
    let url =
        url.ok_or_else(|| setting.fault("must be an address such as https://rota.example.com"))?;
    Ok(url.as_str().trim_end_matches('/').to_owned())
}

/// Stands in for a channel that lacks a credential, and says which.
struct OutOfUse(String);

#[async_trait]
impl Channel for OutOfUse {
    async fn send(&self, _: Outgoing<'_>) -> Result<Sent, SendFault> {
        // The outbox keeps trying, so the message arrives once the credential is supplied.
        Err(SendFault::passing(&self.0))
    }
}
