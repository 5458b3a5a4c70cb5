//! What went wrong, in words that are safe to log.
//!
//! A provider's own message can repeat the prompt or the key. It is searched for known phrases and
//! never shown.

use std::time::Duration;

use reqwest::Response;
use reqwest::header::HeaderMap;
use rota_core::ports::{ModelFault, ModelFaultKind as Kind};
use serde_json::Value;

use super::reset;
use crate::json::text;

/// A stream wraps each token in some 300 bytes, and the longest replies have 128,000 tokens.
pub(super) const MAX_STREAM_BYTES: usize = 64 << 20;
/// For one event or document, which takes several times its size once parsed.
pub(super) const MAX_EVENT_BYTES: usize = 16 << 20;
/// Far more than a run may make. It bounds the search for the call that a piece belongs to.
pub(super) const MAX_CALLS: usize = 4096;

/// A failure that the provider did not put into words.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(super) enum TransportFailure {
    #[error("cannot connect to the provider; check its base_url, the network and its certificate")]
    NoConnection,
    #[error("the provider sent nothing for {} s", .0.as_secs())]
    Silent(Duration),
    #[error("the provider's reply broke off before its end")]
    Truncated,
    #[error("the provider's reply is not in this API's format; check its kind and base_url")]
    Malformed,
    #[error(
        "the provider's reply is too large (the limits are {} MiB, {} MiB in one event and \
         {MAX_CALLS} tool calls); lower max_output_tokens",
        MAX_STREAM_BYTES >> 20, MAX_EVENT_BYTES >> 20
    )]
    TooLarge,
}

impl From<TransportFailure> for ModelFault {
    fn from(failure: TransportFailure) -> Self {
        // Whoever has seen output by then makes any of these `Interrupted`.
        let kind = match failure {
            TransportFailure::NoConnection => Kind::Unreachable,
            TransportFailure::Silent(_) => Kind::Silent,
            TransportFailure::Truncated | TransportFailure::Malformed => Kind::Busy,
            TransportFailure::TooLarge => Kind::Interrupted,
        };
        Self { kind, message: failure.to_string(), retry_after: None }
    }
}

/// A rate limit that takes longer than this to lift is a quota: worth waiting for, not retrying.
const LONGEST_RATE_LIMIT: Duration = Duration::from_secs(3600);

/// The pause after a rate limit that names no time.
const UNNAMED_PAUSE: Duration = Duration::from_secs(1);

/// An error that the provider sent.
pub(super) struct Refusal {
    status: u16,
    headers: HeaderMap,
    /// An object with `type`, `code` and `message`, or the message alone.
    error: Value,
}

impl Refusal {
    pub(super) fn new(response: &Response, body: &Value) -> Self {
        // Google wraps the body in an array, and vLLM leaves out `error`.
        let body = body.get(0).unwrap_or(body);
        let error = body.get("error").unwrap_or(body).clone();
        Self { status: response.status().as_u16(), headers: response.headers().clone(), error }
    }

    /// The error in an event or document of a 2xx response, if it holds one.
    pub(super) fn inside(response: &Response, event: &Value) -> Option<Self> {
        let places = [&event["error"], &event["response"]["error"], &event["choices"][0]["error"]];
        let nested = places.into_iter().find(|error| error.is_object() || !text(error).is_empty());
        let error = nested.or((event["type"] == "error").then_some(event))?;
        Some(Self::new(response, error))
    }

    /// Whether the provider objects to being asked for a stream.
    pub(super) fn is_of_streaming(&self) -> bool {
        let said = self.error.to_string().to_lowercase();
        let mut words = said.split(|c: char| !c.is_ascii_alphabetic());
        matches!(self.status, 400 | 422 | 501)
            && words.any(|word| matches!(word, "stream" | "streaming"))
    }

    pub(super) fn into_fault(self, key: Option<&str>) -> ModelFault {
        let words = self.error.as_str().unwrap_or(text(&self.error["message"])).to_lowercase();
        let codes =
            [&self.error["type"], &self.error["code"], &self.error["details"]["error_code"]];
        let codes = codes.map(text);
        let status = self.implied_status(&codes);
        let wait = reset::wait(status, &self.headers, &self.error, &words);
        let kind = match classify(status, &codes, &words) {
            Kind::Busy if status == 429 && wait > Some(LONGEST_RATE_LIMIT) => Kind::Quota,
            kind => kind,
        };

        let param = text(&self.error["param"]);
        let mut labels: Vec<&str> = codes.into_iter().chain([param]).collect();
        labels.retain(|label| is_label(label) && key.is_none_or(|key| !label.contains(key)));
        labels.dedup();
        let labels =
            if labels.is_empty() { String::new() } else { format!(" ({})", labels.join(", ")) };
        let answer = match self.status {
            200..300 => "reported an error in its reply".into(),
            status => format!("answered HTTP {status}"),
        };
        let advice = advice(kind, status, &format!("{} {param} {words}", codes.join(" ")));
        ModelFault {
            kind,
            message: format!("the provider {answer}{labels}; {advice}"),
            retry_after: match kind {
                Kind::Busy if status == 429 => wait.or(Some(UNNAMED_PAUSE)),
                Kind::Busy | Kind::Quota => wait,
                _ => None,
            },
        }
    }

    /// The status that an error inside a 2xx response would have had on its own.
    fn implied_status(&self, codes: &[&str]) -> u16 {
        let number = self.error["code"].as_u64().and_then(|code| code.try_into().ok());
        match (self.status, number) {
            (300.., _) => self.status,
            (_, Some(status @ 400..600)) => status,
            _ if any_has(codes, &["authentication", "api_key", "permission"]) => 401,
            _ if any_has(codes, &["rate_limit"]) => 429,
            _ if any_has(codes, &["not_found"]) => 404,
            _ if any_has(codes, &["invalid", "policy", "image", "mismatch"]) => 400,
            _ => 500,
        }
    }
}

fn classify(status: u16, codes: &[&str], words: &str) -> Kind {
    const QUOTA_CODES: &[&str] =
        &["insufficient_quota", "spend_limit", "usage_limit", "credit_balance", "billing"];
    const QUOTA_WORDS: &[&str] = &["credit balance is too low", "api usage limits"];
    const LENGTH_CODES: &[&str] = &["context_length", "context_size", "request_too_large"];
    const LENGTH_WORDS: &[&str] = &[
        "context length",
        "context window",
        "context size",
        "context limit",
        "maximum model length",
        "prompt is too long",
        "request too large",
    ];
    let says = |phrases| any_has(&[words], phrases);
    match status {
        _ if status == 402 || any_has(codes, QUOTA_CODES) || says(QUOTA_WORDS) => Kind::Quota,
        401 | 403 | 407 => Kind::Auth,
        400 if says(&["api key not valid", "valid api key"]) => Kind::Auth,
        _ if status == 413 || any_has(codes, LENGTH_CODES) || says(LENGTH_WORDS) => Kind::TooLong,
        // llama-server's answer when the model lacks images or tools, which no retry will change.
        500 if says(&["is not supported", "requires --"]) => Kind::Rejected,
        408 | 409 | 425 | 429 | 500 | 502.. => Kind::Busy,
        404 | 410 => Kind::UnknownModel,
        _ if any_has(codes, &["model_not_found", "model_decommissioned"]) => Kind::UnknownModel,
        _ => Kind::Rejected,
    }
}

/// `clues` is all that the provider said.
fn advice(kind: Kind, status: u16, clues: &str) -> &'static str {
    const BY_KEYWORD: &[(&[&str], &str)] = &[
        (&["effort"], "check that the model takes this effort on this API"),
        (&["service_tier"], "check that the model and the account have this service_tier"),
        (&["max_tokens", "max_completion_tokens", "max_output_tokens"], "check max_output_tokens"),
        (&["tool_choice"], "the model does not take this choice of tools"),
        (&["image"], "the model cannot take an image in the conversation; choose one that can"),
        (
            &["thinking", "encrypted"],
            "it refuses the thread's earlier reasoning; start a new thread",
        ),
        (&["tool", "schema"], "check that the model can call tools, or narrow the plan's tools"),
    ];
    match (kind, status) {
        (Kind::Quota, _) => {
            "the account's quota or credit is used up; raise it, or wait for it to reset"
        }
        (Kind::Auth, _) => "check its api_key, and that the key may use this model",
        (Kind::TooLong, _) => {
            "the conversation is too long; shorten it, or choose a model that takes more"
        }
        (Kind::Busy, 429) => "it is limiting the rate of requests",
        (Kind::Busy, _) => "it is busy or down",
        (_, 300..400) => "redirects are not followed, so set base_url to the final address",
        _ if clues.contains("model_not_found") => "check the model's name",
        (_, 404 | 405 | 501) => {
            "check the model's name, the provider's kind, and its base_url, which often ends in /v1"
        }
        _ => BY_KEYWORD
            .iter()
            .find(|(phrases, _)| any_has(&[clues], phrases))
            .map_or("check the model's name and settings", |(_, advice)| advice),
    }
}

/// Whether `text` looks like an error code or the path of a field, rather than prose or a key.
fn is_label(text: &str) -> bool {
    let fits = |c: char| c.is_ascii_alphanumeric() || "_.[]".contains(c);
    let digits = text.chars().filter(char::is_ascii_digit).count();
    (1..=64).contains(&text.len()) && text.chars().all(fits) && digits <= 4 && text != "error"
}

fn any_has(texts: &[&str], parts: &[&str]) -> bool {
    texts.iter().any(|text| parts.iter().any(|part| text.contains(part)))
}
