//! Mail over SMTP, as plain text and HTML.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use async_trait::async_trait;
use lettre::message::header::{HeaderName, HeaderValue};
use lettre::message::{Mailbox, MultiPart};
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Certificate, Tls, TlsParameters};
use lettre::transport::smtp::{self, AsyncSmtpTransport};
use lettre::{AsyncTransport as _, Message, Tokio1Executor};
use rota_core::ports::{Channel, Destination, Outgoing, SendFault, Sent};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use crate::compose::Format;
use crate::markdown::{Dialect, Size};
use crate::settings::{ChannelSettings, Machine, Secret};

const SIZE: Size = Size { measure: str::len, limit: 256 << 10, parts: 1 };
const PLAIN: Format = Format { dialect: Dialect::PLAIN, size: SIZE, has_title: true };
const HTML: Format = Format { dialect: Dialect::HTML, size: SIZE, has_title: true };

/// For the whole exchange. Servers that scan mail are slow to take it.
const TIME_LIMIT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Security {
    // TLS after the greeting, and never without it.
    #[default]
    StartTls,
    // TLS from the first byte.
    #[serde(rename = "implicit")]
    Tls,
    // Only for a relay on this machine.
    None,
}

/// Mail over SMTP.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct EmailSettings {
    /// The server.
    host: String,
    /// Its port.
    port: Option<u16>,
    /// starttls by default.
    #[serde(default)]
    tls: Security,
    /// Goes with password.
    username: Option<String>,
    /// Goes with username; env:NAME and secret:NAME work.
    password: Option<Secret>,
    /// More certificates to trust.
    ca_file: Option<String>,
    /// The sender's address.
    from: String,
    /// One address, or several.
    #[serde(deserialize_with = "one_or_several")]
    #[schemars(extend("type" = ["string", "array"]), example = &"me@example.com")]
    to: Vec<String>,
}

fn one_or_several<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "must be an address in quotes, or a list of them")]
    enum Addresses {
        One(String),
        Several(Vec<String>),
    }
    Ok(match Addresses::deserialize(deserializer)? {
        Addresses::One(address) => vec![address],
        Addresses::Several(addresses) => addresses,
    })
}

impl ChannelSettings for EmailSettings {
    fn check(&self) -> Result<(), String> {
        if self.username.is_some() != self.password.is_some() {
            return Err("give both username and password, or neither".into());
        }
        Ok(())
    }

    fn build(&self, machine: &mut dyn Machine) -> Result<Arc<dyn Channel>, String> {
        let Self { host, tls, .. } = self;
        let ip = host.parse::<IpAddr>().ok();
        let is_name = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        if ip.is_none() && (host.is_empty() || !host.chars().all(is_name)) {
            return Err("host: must be a name alone, such as smtp.example.com".into());
        }
        let is_local = host == "localhost" || ip.is_some_and(|ip| ip.is_loopback());
        if *tls == Security::None && !is_local {
            return Err("tls: may be \"none\" only for a host on this machine".into());
        }
        if self.to.is_empty() {
            return Err("to: give at least one address".into());
        }
        let mailbox = |key: &str, text: &str| {
            text.parse().map_err(|_| format!("{key}: not an address such as ada@example.com"))
        };
        let certificates = |path: &str| {
            let pem = machine.read_file(path).map_err(|why| format!("ca_file: {why}"))?;
            let roots = Certificate::from_pem(pem.as_bytes()).ok();
            let roots = roots.filter(|_| pem.contains("BEGIN CERTIFICATE"));
            roots.ok_or(String::from("ca_file: holds no certificate in PEM form"))
        };
        let login = self.username.clone().zip(self.password.clone());
        Ok(Arc::new(Email {
            host: host.clone(),
            port: self.port.unwrap_or(match tls {
                Security::StartTls => 587,
                Security::Tls => 465,
                Security::None => 25,
            }),
            security: *tls,
            login: login.map(|(user, password)| Credentials::new(user, password.0)),
            roots: self.ca_file.as_deref().map(certificates).transpose()?,
            from: mailbox("from", &self.from)?,
            to: self.to.iter().map(|to| mailbox("to", to)).collect::<Result<_, _>>()?,
        }))
    }
}

struct Email {
    host: String,
    port: u16,
    security: Security,
    login: Option<Credentials>,
    /// What is trusted besides the system's certificates.
    roots: Option<Certificate>,
    from: Mailbox,
    to: Vec<Mailbox>,
}

impl Email {
    fn message(&self, notice: Outgoing<'_>) -> Result<Message, SendFault> {
        let (plain, html) = (PLAIN.part(notice)?, HTML.part(notice)?.text);
        let html = format!("<div style=\"white-space: pre-wrap\">{html}</div>");
        // This keeps holiday replies away.
        let automatic = HeaderName::new_from_ascii_str("Auto-Submitted");
        let message = Message::builder()
            .from(self.from.clone())
            .subject(plain.notice_body.subject())
            .date(UNIX_EPOCH + Duration::from_secs(notice.now.as_second().unsigned_abs()))
            .message_id(Some(format!("<{}@{}>", notice.id, self.from.email.domain())))
            .raw_header(HeaderValue::new(automatic, "auto-generated".into()));
        (self.to.iter().cloned().fold(message, |message, to| message.to(to)))
            .multipart(MultiPart::alternative_plain_html(plain.text, html))
            .map_err(|_| SendFault::lasting("the mail cannot be written; check from and to"))
    }

    /// Made for each mail, since loading the system's certificates would slow every start.
    fn transport(&self) -> Result<AsyncSmtpTransport<Tokio1Executor>, smtp::Error> {
        let parameters = || {
            let builder = TlsParameters::builder(self.host.clone());
            self.roots.iter().cloned().fold(builder, |b, root| b.add_root_certificate(root)).build()
        };
        let tls = match self.security {
            Security::StartTls => Tls::Required(parameters()?),
            Security::Tls => Tls::Wrapper(parameters()?),
            Security::None => Tls::None,
        };
        let builder = AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous(&self.host);
        let builder = builder.port(self.port).tls(tls);
        Ok(self.login.iter().cloned().fold(builder, |b, login| b.credentials(login)).build())
    }
}

#[async_trait]
impl Channel for Email {
    fn destination(&self) -> Option<Destination> {
        Some(Destination::Server(self.host.clone(), self.port))
    }

    async fn send(&self, notice: Outgoing<'_>) -> Result<Sent, SendFault> {
        let message = self.message(notice)?;
        let exchange = async { self.transport()?.send(message).await };
        match tokio::time::timeout(TIME_LIMIT, exchange).await {
            Ok(outcome) => outcome.map(|_| Sent::default()).map_err(|error| refusal(&error)),
            Err(_) => Err(SendFault::passing("the mail server did not answer within a minute")),
        }
    }

    fn pace(&self) -> Option<Duration> {
        Some(Duration::from_millis(500))
    }
}

/// The server's own words are left out, as they may quote the login.
fn refusal(error: &smtp::Error) -> SendFault {
    let Some(code) = error.status().map(u16::from) else {
        return SendFault::passing(if error.is_client() {
            "the mail server lacks STARTTLS or a way to log in; check port and tls"
        } else {
            "cannot reach the mail server securely; check host, port, tls and its certificate"
        });
    };
    let advice = match code {
        ..500 => "it is busy",
        530 | 534 | 535 | 538 => "check username and password",
        552 => "the mail is too large, or the mailbox is full",
        _ => "check that it takes mail from `from` to `to`",
    };
    let message = format!("the mail server answered {code}; {advice}");
    SendFault { passes: code < 500, ..SendFault::passing(message) }
}
