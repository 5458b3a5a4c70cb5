//! One HTTP attempt, and what its failure means to the outbox.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::{Client, RequestBuilder, Response, StatusCode, Url};
use rota_core::ports::{Destination, SendFault};
use serde_json::Value;

/// Too low and a receiver that starts on demand is sent repeats; too high and a dead one holds up
/// the outbox.
pub(crate) const TIME_LIMIT: Duration = Duration::from_secs(20);

/// Enough for a page of a chat's history. The rest of a longer answer is not read.
const MAX_ANSWER_BYTES: usize = 4 << 20;

/// A service's address, and the client that reaches it.
#[derive(Clone)]
pub(crate) struct Endpoint {
    pub http: Client,
    pub url: Url,
}

impl Endpoint {
    /// `key` names the setting that `url` comes from.
    pub fn new(http: Client, key: &str, url: &str) -> Result<Self, String> {
        match Url::parse(url) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Self { http, url }),
            _ => Err(format!("{key}: not an HTTP address; write one that starts with https://")),
        }
    }

    pub fn destination(&self) -> Option<Destination> {
        let host = self.url.host_str()?.trim_matches(['[', ']']);
        Some(Destination::Server(host.into(), self.url.port_or_known_default()?))
    }

    /// The address with more segments of a path, each escaped.
    pub fn below(&self, segments: &[&str]) -> Url {
        let mut url = self.url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        url
    }

    pub fn post(&self) -> RequestBuilder {
        self.http.post(self.url.clone())
    }
}

/// The answer of a service that explains itself in the body, whatever its status.
#[derive(Default)]
pub(crate) struct Answer {
    pub status: StatusCode,
    pub text: String,
    /// Null if the body is not JSON, which a service that speaks JSON reports as `unexplained`.
    pub json: Value,
    pub retry_after: Option<Duration>,
}

/// Sends `request` and reads its answer.
pub(crate) async fn ask(request: RequestBuilder) -> Result<Answer, SendFault> {
    let mut response = request.timeout(TIME_LIMIT).send().await.map_err(unanswered)?;
    // The second is Feishu's name for it.
    let retry_after = ["retry-after", "x-ogw-ratelimit-reset"]
        .into_iter()
        .find_map(|name| seconds(header(&response, name)?.parse().ok()));
    let mut body = Vec::new();
    while body.len() < MAX_ANSWER_BYTES
        && let Some(chunk) = response.chunk().await.map_err(unanswered)?
    {
        body.extend_from_slice(&chunk);
    }
    let text = String::from_utf8_lossy(&body).into_owned();
    let json = serde_json::from_str(&text).unwrap_or(Value::Null);
    Ok(Answer { status: response.status(), text, json, retry_after })
}

pub(crate) fn seconds(seconds: Option<f64>) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds?).ok()
}

impl Answer {
    /// A fault that the service named. Its own words are left out, as they may quote the request.
    pub(crate) fn fault(&self, passes: bool, message: String) -> SendFault {
        SendFault { message, passes, retry_after: self.retry_after.filter(|_| passes) }
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.status.is_server_error() || self.status == 429
    }

    /// The fault of an answer that is not in the service's own form.
    pub(crate) fn unexplained(&self, service: &str) -> SendFault {
        let status = self.status.as_u16();
        let (passes, advice) = match status {
            // A login page of the network answers so, and may be gone later.
            200..=299 => (true, "the answer is not in its form; check the channel's address"),
            408 | 425 | 429 | 500.. => (true, "it is busy or down"),
            300..=399 => (false, "redirects are not followed, so set url to the final address"),
            401 | 403 => (false, "check the channel's url and credentials"),
            404 | 405 | 410 => (false, "check the channel's url"),
            _ => (false, "see the receiver's log for why it refuses the message"),
        };
        self.fault(passes, format!("{service} answered HTTP {status}; {advice}"))
    }
}

/// Sends `request` to a receiver whose status is its whole answer, so the body is never read.
pub(crate) async fn attempt(request: RequestBuilder, now: Timestamp) -> Result<(), SendFault> {
    let response = request.timeout(TIME_LIMIT).send().await.map_err(unanswered)?;
    let retry_after = header(&response, "retry-after").and_then(|value| retry_after(value, now));
    let answer = Answer { status: response.status(), retry_after, ..Answer::default() };
    if answer.status.is_success() { Ok(()) } else { Err(answer.unexplained("the receiver")) }
}

/// The error's own text is left out because it holds the URL, which is often a credential.
fn unanswered(error: reqwest::Error) -> SendFault {
    let message = if error.is_builder() {
        "the delivery cannot be written as an HTTP request; check the channel's settings".into()
    } else if error.is_connect() {
        "cannot connect to the receiver; check the channel's url, the network and the receiver's \
         certificate"
            .into()
    } else if error.is_timeout() {
        format!("the receiver did not answer within {} s", TIME_LIMIT.as_secs())
    } else {
        "the receiver closed the connection without an answer".into()
    };
    SendFault { message, passes: !error.is_builder(), retry_after: None }
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// Reads a `Retry-After` value: seconds, or a date.
fn retry_after(value: &str, now: Timestamp) -> Option<Duration> {
    if let Ok(seconds) = value.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let at = DateTimeParser::new().parse_timestamp(value).ok()?;
    Some(at.max(now).duration_since(now).unsigned_abs())
}
