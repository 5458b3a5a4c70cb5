//! Each kind of channel's keys, read into its adapter.

use std::sync::Arc;

use rota_api::Result;
use rota_channels::{
    Desktop, Discord, Email, EmailSettings, FeishuApp, FeishuHook, Notifier, Ntfy, Security,
    SlackBot, SlackHook, Telegram, Webhook,
};
use rota_core::chat::ChatTarget;
use rota_core::ports::Channel;

use super::credentials::Credentials;
use super::read_text;
use super::setting::Setting;
use crate::host::Host;

/// A channel, or its adapter's word on the setting at fault.
pub type Built = Result<Arc<dyn Channel>, String>;

pub type Build = fn(&mut Table<'_, '_>) -> Result<Built>;

pub const KINDS: &[(&str, Build)] = &[
    ("webhook", webhook),
    ("slack", slack),
    ("discord", discord),
    ("telegram", telegram),
    ("feishu", feishu),
    ("email", email),
    ("ntfy", ntfy),
    ("desktop", desktop),
];

/// One channel's table, as it is being read.
pub struct Table<'a, 'host> {
    pub keys: &'a Setting<'a>,
    pub host: &'a Host,
    pub http: reqwest::Client,
    pub credentials: &'a mut Credentials<'host>,
    /// Filled in by a kind that has chats.
    pub chat_targets: Vec<ChatTarget>,
}

fn webhook(it: &mut Table) -> Result<Built> {
    it.only(&["url", "secret"])?;
    let (url, secret) = (it.text("url")?, it.optional("secret", Table::secret)?);
    built(Webhook::new(it.http.clone(), &url, secret.as_deref()))
}

fn slack(it: &mut Table) -> Result<Built> {
    if it.is_hook("token")? {
        it.only(&["url"])?;
        return built(SlackHook::new(it.http.clone(), &it.secret("url")?));
    }
    it.only(&["token", "chats", "owner_id", "base_url"])?;
    it.read_chats(SlackBot::is_private)?;
    let (base, owner) = (it.base_url()?, it.optional("owner_id", Table::text)?);
    built(SlackBot::new(it.http.clone(), base.as_deref(), &it.secret("token")?, owner.as_deref()))
}

fn discord(it: &mut Table) -> Result<Built> {
    it.only(&["url"])?;
    built(Discord::new(it.http.clone(), &it.secret("url")?))
}

fn telegram(it: &mut Table) -> Result<Built> {
    it.only(&["token", "chat_id", "base_url"])?;
    let chat_id = match it.keys.require("chat_id")?.integer() {
        Some(number) => number.to_string(),
        None => it.text("chat_id")?,
    };
    built(Telegram::new(it.http.clone(), it.base_url()?.as_deref(), &it.secret("token")?, &chat_id))
}

fn feishu(it: &mut Table) -> Result<Built> {
    if it.is_hook("app_id")? {
        it.only(&["url", "secret"])?;
        let (url, secret) = (it.secret("url")?, it.optional("secret", Table::secret)?);
        return built(FeishuHook::new(it.http.clone(), &url, secret.as_deref()));
    }
    it.only(&["app_id", "app_secret", "chats", "owner_id", "base_url"])?;
    it.read_chats(FeishuApp::is_private)?;
    let (id, secret) = (it.text("app_id")?, it.secret("app_secret")?);
    let (base, owner) = (it.base_url()?, it.optional("owner_id", Table::text)?);
    built(FeishuApp::new(it.http.clone(), base.as_deref(), (&id, &secret), owner.as_deref()))
}

fn email(it: &mut Table) -> Result<Built> {
    it.only(&["host", "port", "tls", "username", "password", "ca_file", "from", "to"])?;
    let keys = it.keys;
    let user = it.optional("username", Table::text)?;
    let password = it.optional("password", Table::secret)?;
    if user.is_some() != password.is_some() {
        return Err(keys.fault("give both username and password, or neither"));
    }
    let port = keys.read("port", |port| {
        let number = port.integer().and_then(|number| u16::try_from(number).ok());
        number.filter(|number| *number > 0).ok_or_else(|| port.fault("must be from 1 to 65535"))
    })?;
    let security = keys.read("tls", |tls| match tls.text() {
        Ok("starttls") => Ok(Security::StartTls),
        Ok("implicit") => Ok(Security::Tls),
        Ok("none") => Ok(Security::None),
        _ => Err(tls.fault("must be \"starttls\", \"implicit\" or \"none\"")),
    })?;
    let to = keys.require("to")?;
    let to = to.items().unwrap_or_else(|_| vec![to]);
    built(Email::new(EmailSettings {
        host: it.text("host")?,
        port,
        security: security.unwrap_or(Security::StartTls),
        login: user.zip(password),
        roots: keys.read("ca_file", |file| read_text(&file.path(it.host)?))?.map(Into::into),
        from: it.text("from")?,
        to: to.iter().map(|to| it.credentials.text(to)).collect::<Result<_>>()?,
    }))
}

fn ntfy(it: &mut Table) -> Result<Built> {
    it.only(&["topic", "token", "base_url"])?;
    let (topic, token) = (it.text("topic")?, it.optional("token", Table::secret)?);
    built(Ntfy::new(it.http.clone(), it.base_url()?.as_deref(), &topic, token.as_deref()))
}

fn desktop(it: &mut Table) -> Result<Built> {
    it.only(&["command"])?;
    Desktop::SESSION_VARIABLES.iter().for_each(|name| it.credentials.want(name));
    let names = Desktop::SESSION_VARIABLES.iter().chain(&["HOME", "LANG", "PATH"]);
    let host = it.host;
    let env = names.filter_map(|&name| Some((name.into(), host.variable(name)?.into())));
    let command = it.optional("command", Table::text)?;
    let command = command.and_then(|text| Some(it.host.expand(&text)?.display().to_string()));
    built(Ok(Desktop::new(Notifier::NATIVE, command.as_deref(), env.collect())))
}

#[expect(clippy::unnecessary_wraps, reason = "it is the last word of each kind")]
fn built(channel: Result<impl Channel + 'static, String>) -> Result<Built> {
    Ok(channel.map(|channel| Arc::new(channel) as _))
}

impl Table<'_, '_> {
    fn only(&self, keys: &[&str]) -> Result<()> {
        self.keys.only(&[&["kind"], keys].concat())
    }

    fn text(&mut self, key: &str) -> Result<String> {
        self.credentials.text(&self.keys.require(key)?)
    }

    fn secret(&mut self, key: &str) -> Result<String> {
        self.credentials.secret(&self.keys.require(key)?)
    }

    fn optional(
        &mut self,
        key: &str,
        read: fn(&mut Self, &str) -> Result<String>,
    ) -> Result<Option<String>> {
        self.keys.get(key).map(|_| read(self, key)).transpose()
    }

    fn base_url(&mut self) -> Result<Option<String>> {
        self.optional("base_url", Self::text)
    }

    /// Whether a service with two ways in is reached by a webhook, and not by the key `other`.
    fn is_hook(&self, other: &str) -> Result<bool> {
        match (self.keys.get("url"), self.keys.get(other)) {
            (Some(_), None) => Ok(true),
            (None, Some(_)) => Ok(false),
            _ => Err(self.keys.fault(format_args!("needs either url or {other}, and not both"))),
        }
    }

    fn read_chats(&mut self, is_private: fn(&str) -> bool) -> Result<()> {
        let chats = self.keys.require("chats")?;
        self.chat_targets = chats.list(|chat| {
            let (id, marked) = match chat.text() {
                Ok(id) => (id, None),
                Err(_) => {
                    chat.only(&["id", "private"])?;
                    (chat.require("id")?.text()?, chat.read("private", Setting::flag)?)
                }
            };
            if id.is_empty() || !id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
                return Err(chat.fault("takes each conversation's id, not its name"));
            }
            Ok(ChatTarget { id: id.into(), is_private: marked == Some(true) || is_private(id) })
        })?;
        if self.chat_targets.is_empty() { Err(chats.fault("give at least one")) } else { Ok(()) }
    }
}
