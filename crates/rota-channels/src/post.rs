//! One HTTP attempt, and what its failure means to the outbox.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::header::RETRY_AFTER;
use reqwest::{RequestBuilder, Response, StatusCode};
use rota_core::ports::SendFault;
use serde_json::Value;

/// Too low and a receiver that starts on demand is sent repeats; too high and a dead one holds up
/// the outbox.
pub(crate) const TIME_LIMIT: Duration = Duration::from_secs(20);

/// Enough for a page of a chat's history. The rest of a longer answer is not read.
const MAX_ANSWER_BYTES: usize = 4 << 20;

/// The answer of a service that explains itself in the body, whatever its status.
pub(crate) struct Answer {
    pub status: StatusCode,
    pub text: String,
    /// Null unless the body is JSON.
    pub json: Value,
    pub retry_after: Option<Duration>,
}

/// Sends `request` and reads its answer.
pub(crate) async fn ask(request: RequestBuilder) -> Result<Answer, SendFault> {
    let request = request.timeout(TIME_LIMIT);
    let mut response = request.send().await.map_err(|error| unanswered(&error))?;
    // The second is Feishu's name for it.
    let retry_after = [RETRY_AFTER.as_str(), "x-ogw-ratelimit-reset"]
        .into_iter()
        .find_map(|name| seconds(response.headers().get(name)?.to_str().ok()?.parse().ok()));
    let mut body = Vec::new();
    while body.len() < MAX_ANSWER_BYTES
        && let Some(chunk) = response.chunk().await.map_err(|error| unanswered(&error))?
    {
        body.extend_from_slice(&chunk);
    }
    let text = String::from_utf8_lossy(&body).into_owned();
    let json = serde_json::from_str(&text).unwrap_or_default();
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

    /// The fault of an answer that is not in the service's own form.
    pub(crate) fn unexplained(&self, service: &str) -> SendFault {
        let (passes, advice) = match self.status.is_success() {
            // A login page of the network answers so, and may be gone later.
            true => (true, "the answer is not in its form; check the channel's address"),
            false => judge(self.status),
        };
        self.fault(passes, format!("{service} answered HTTP {}; {advice}", self.status.as_u16()))
    }
}

/// Sends `request` and returns a 2xx response with its body unread.
pub(crate) async fn attempt(
    request: RequestBuilder,
    now: Timestamp,
) -> Result<Response, SendFault> {
    let response = request.timeout(TIME_LIMIT).send().await.map_err(|error| unanswered(&error))?;
    if response.status().is_success() { Ok(response) } else { Err(refused(&response, now)) }
}

/// The error's own text is left out because it holds the URL, which is often a credential.
fn unanswered(error: &reqwest::Error) -> SendFault {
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

fn refused(response: &Response, now: Timestamp) -> SendFault {
    let status = response.status();
    let (passes, advice) = judge(status);
    let header = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
    SendFault {
        message: format!("the receiver answered HTTP {}; {advice}", status.as_u16()),
        passes,
        retry_after: header.filter(|_| passes).and_then(|value| retry_after(value, now)),
    }
}

/// Whether the same message may be taken later, and what to tell the operator.
fn judge(status: StatusCode) -> (bool, &'static str) {
    match status.as_u16() {
        408 | 425 | 429 | 500.. => (true, "it is busy or down"),
        300..=399 => (false, "redirects are not followed, so set url to the final address"),
        401 | 403 => (false, "check the channel's url and credentials"),
        404 | 405 | 410 => (false, "check the channel's url"),
        _ => (false, "see the receiver's log for why it refuses the message"),
    }
}

/// Reads a `Retry-After` value: seconds, or a date.
fn retry_after(value: &str, now: Timestamp) -> Option<Duration> {
    if let Ok(seconds) = value.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let at = DateTimeParser::new().parse_timestamp(value).ok()?;
    Some(at.duration_since(now).try_into().unwrap_or_default())
}
