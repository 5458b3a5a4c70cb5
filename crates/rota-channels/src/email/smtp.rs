//! Writing one mail, and handing it to the server.

use std::time::{Duration, UNIX_EPOCH};

use async_trait::async_trait;
use lettre::message::header::{HeaderName, HeaderValue};
use lettre::message::{Mailbox, MultiPart};
use lettre::transport::smtp::client::{Certificate, Tls, TlsParameters};
use lettre::transport::smtp::extension::ClientId;
use lettre::transport::smtp::{self, AsyncSmtpTransport};
use lettre::{AsyncTransport as _, Message, Tokio1Executor};
use rota_core::ports::{Channel, Destination, Outgoing, SendFault, Sent};
use schemars::JsonSchema;
use serde::Deserialize;

use super::login::Login;
use crate::compose::Format;
use crate::explanation::{explained, root_cause};
use crate::markdown::{Dialect, Size};

const SIZE: Size = Size { measure: str::len, limit: 256 << 10, parts: 1 };
const PLAIN: Format = Format { dialect: Dialect::PLAIN, size: SIZE, has_title: true };
const HTML: Format = Format { dialect: Dialect::HTML, size: SIZE, has_title: true };

/// For the whole exchange. Servers that scan mail are slow to take it.
const TIME_LIMIT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Security {
    // TLS after the greeting, and never without it.
    #[default]
    StartTls,
    // TLS from the first byte.
    #[serde(rename = "implicit")]
    Tls,
    // Only for a relay on this machine.
    None,
}

pub(super) struct Email {
    pub host: String,
    pub port: u16,
    pub security: Security,
    pub login: Option<Login>,
    pub helo_name: String,
    /// What is trusted besides the system's certificates.
    pub roots: Option<Certificate>,
    pub from: Mailbox,
    pub to: Vec<Mailbox>,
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
    fn transport(
        &self,
        secret: Option<&str>,
    ) -> Result<AsyncSmtpTransport<Tokio1Executor>, smtp::Error> {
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
        let mut builder =
            builder.port(self.port).tls(tls).hello_name(ClientId::Domain(self.helo_name.clone()));
        if let Some((login, secret)) = self.login.as_ref().zip(secret) {
            builder =
                builder.credentials(login.credentials(secret)).authentication(login.mechanisms());
        }
        Ok(builder.build())
    }
}

#[async_trait]
impl Channel for Email {
    fn destination(&self) -> Option<Destination> {
        Some(Destination::Server(self.host.clone(), self.port))
    }

    async fn send(&self, notice: Outgoing<'_>) -> Result<Sent, SendFault> {
        let message = self.message(notice)?;
        let secret = match &self.login {
            Some(login) => Some(login.secret().await?),
            None => None,
        };
        let exchange = async { self.transport(secret.as_deref())?.send(message).await };
        match tokio::time::timeout(TIME_LIMIT, exchange).await {
            Ok(outcome) => {
                outcome.map(|_| Sent::default()).map_err(|error| refusal(&error, secret))
            }
            Err(_) => Err(SendFault::passing("the mail server did not answer within a minute")),
        }
    }

    fn pace(&self) -> Option<Duration> {
        Some(Duration::from_millis(500))
    }
}

fn refusal(error: &smtp::Error, secret: Option<String>) -> SendFault {
    let (said, code) = (root_cause(error), error.status().map(u16::from));
    let (passes, advice) = match code {
        // Google refuses a token with a challenge, which lettre does not answer.
        None if error.is_client() && said.contains("expect a challenge") => {
            return SendFault::lasting("the mail server refuses the token; check token_command");
        }
        None if error.is_client() => {
            (true, "the mail server lacks STARTTLS or a way to log in; check port and tls")
        }
        None => (
            true,
            "cannot reach the mail server securely; check host, port, tls and its certificate",
        ),
        Some(421) if said.contains("(EHLO)") => (true, "it is busy, or wants another helo_name"),
        Some(..500) => (true, "it is busy"),
        // Microsoft 365 says so where passwords are turned off.
        Some(_) if said.to_lowercase().contains("basic authentication") => {
            (false, "it takes no password, so set token_command")
        }
        Some(530 | 534 | 535 | 538) => (false, "check username and password, or token_command"),
        Some(552) => (false, "the mail is too large, or the mailbox is full"),
        Some(_) => (false, "check that it takes mail from `from` to `to`"),
    };
    let message =
        code.map_or(advice.into(), |code| format!("the mail server answered {code}; {advice}"));
    SendFault { passes, ..SendFault::passing(explained(message, &said, secret.as_slice())) }
}
