//! Reading an error that a provider sent.

use std::time::Duration;

use reqwest::Response;
use rota_core::base::text::head;
use rota_core::ports::{ModelFault, ModelFaultKind as Kind};
use rota_core::settings::mask::Secrets;
use serde_json::Value;

use super::causes::{Cause, implied_status};
use super::fault::Failure;
use super::reset;
use crate::json::text;

/// A rate limit that takes longer than this to lift is a quota: worth waiting for, not retrying.
const LONGEST_RATE_LIMIT: Duration = Duration::from_secs(3600);

/// The pause after a rate limit that names no time.
const UNNAMED_PAUSE: Duration = Duration::from_secs(1);

const MAX_EXPLANATION_BYTES: usize = 500;

/// Where an error has its codes. The last is OpenRouter's.
const CODES: [&str; 4] = ["/type", "/code", "/details/error_code", "/metadata/error_type"];

/// The error in an event or document of a 2xx response, if it holds one.
pub(super) fn inside(event: &Value) -> Option<&Value> {
    let places = [&event["error"], &event["response"]["error"], &event["choices"][0]["error"]];
    let says_something = |error: &&Value| match error {
        Value::Object(fields) => fields.values().any(|field| !field.is_null()),
        _ => !text(error).is_empty(),
    };
    places.into_iter().find(says_something).or((event["type"] == "error").then_some(event))
}

/// `body` is an error as JSON, or a proxy's text as a string.
pub(super) fn read(response: &Response, body: &Value, secrets: &Secrets) -> Failure {
    let error = error_in(body);
    // OpenRouter passes on the error of the provider behind it, usually as JSON in a string.
    let raw = &error["metadata"]["raw"];
    let parsed = serde_json::from_str(text(raw)).ok();
    let errors = [error, error_in(parsed.as_ref().unwrap_or(raw))];

    let codes = errors.iter().flat_map(|error| CODES.map(|place| error.pointer(place)));
    let mut codes: Vec<&str> = codes.filter_map(|code| code?.as_str()).collect();
    codes.extend(error["metadata"]["reasons"].is_array().then_some("moderation"));
    let params = errors.map(|error| text(&error["param"]));
    let mut explanation = errors.map(message_of).join(" ");
    secrets.mask(&mut explanation);
    let said = format!("{} {explanation}", params.join(" "));

    let (sent_status, all_codes) = (response.status().as_u16(), codes.join(" "));
    let number = error["code"].as_u64().and_then(|code| code.try_into().ok());
    let status = match (sent_status, number) {
        (300.., _) => sent_status,
        (_, Some(status @ 400..600)) => status,
        _ => implied_status(&all_codes),
    };
    let wait = reset::wait(status, response.headers(), errors, &explanation.to_lowercase());
    let cause = match Cause::of(status, &all_codes, &said) {
        Cause::RateLimit if wait > Some(LONGEST_RATE_LIMIT) => Cause::Quota,
        cause => cause,
    };
    let (kind, advice) = cause.meaning();
    let retry_after = match kind {
        Kind::Busy if cause == Cause::RateLimit => wait.or(Some(UNNAMED_PAUSE)),
        Kind::Busy | Kind::Quota => wait,
        _ => None,
    };
    let answer = match sent_status {
        200..300 => "reported an error in its reply".into(),
        status => format!("answered HTTP {status}"),
    };
    let labels = labels(codes.into_iter().chain(params), secrets);
    let message = format!("the provider {answer}{labels}; {advice}{}", quoted(&explanation));
    Failure { fault: ModelFault { kind, message, retry_after }, cause: Some(cause), said }
}

/// Google wraps the body in an array, and vLLM leaves out `error`.
fn error_in(body: &Value) -> &Value {
    let body = body.get(0).unwrap_or(body);
    body.get("error").unwrap_or(body)
}

/// Servers built on FastAPI explain in `detail`, often with a list. A proxy's HTML says nothing.
fn message_of(error: &Value) -> String {
    match [&error["message"], &error["detail"]].into_iter().find(|it| !it.is_null()) {
        Some(Value::String(message)) => message.clone(),
        Some(structured) => structured.to_string(),
        None if text(error).trim_start().starts_with('<') => String::new(),
        None => text(error).into(),
    }
}

/// The provider's words, on a line of their own because they may repeat the prompt. They are cut
/// between words, so that no half of a secret escapes a later mask.
fn quoted(explanation: &str) -> String {
    let words = explanation.split(|c: char| c.is_whitespace() || c.is_control());
    let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    let start = head(&line, MAX_EXPLANATION_BYTES);
    let whole_words = start.trim_end_matches(|c: char| c.is_ascii_graphic()).trim_end();
    match line.len() {
        0 => String::new(),
        1..=MAX_EXPLANATION_BYTES => format!("\nIt said: {line}"),
        _ => format!("\nIt said: {whole_words} …"),
    }
}

/// Those of `texts` that look like an error code or the path of a field, and not like prose or a key.
fn labels<'a>(texts: impl Iterator<Item = &'a str>, secrets: &Secrets) -> String {
    let is_label = |text: &&str| {
        let fits = |c: char| c.is_ascii_alphanumeric() || "_.[]".contains(c);
        let digits = text.chars().filter(char::is_ascii_digit).count();
        (1..=64).contains(&text.len()) && text.chars().all(fits) && digits <= 4 && *text != "error"
    };
    let mut labels: Vec<&str> = texts.filter(is_label).collect();
    labels.dedup();
    let mut labels = labels.join(", ");
    secrets.mask(&mut labels);
    if labels.is_empty() { labels } else { format!(" ({labels})") }
}
