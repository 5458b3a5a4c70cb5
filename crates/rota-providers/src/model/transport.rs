//! One bounded HTTP exchange with a provider.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Client, RequestBuilder, Response, Url};
use rota_core::ports::{ModelFault, ModelFaultKind, ModelRequest, SilenceLimits};
use serde_json::{Map, Value};
use tokio::time::timeout;

use super::endpoint::Endpoint;
use super::events::{Event, EventParser};
use super::fault::{MAX_EVENT_BYTES, MAX_STREAM_BYTES, Refusal, TransportFailure};
use super::partial_reply::{PartialReply, ReplyBuilder, StreamState};

const MAX_ERROR_BYTES: usize = 64 << 10;

/// Where the APIs' events and documents name the tier that serves.
const SERVICE_TIER: [&str; 4] = [
    "/service_tier",
    "/response/service_tier",
    "/usage/service_tier",
    "/message/usage/service_tier",
];

pub(super) struct Transport {
    http: Client,
    root: Url,
    headers: HeaderMap,
    /// Kept only so that no fault repeats it.
    key: Option<String>,
}

impl Transport {
    pub(super) fn new(http: Client, endpoint: &Endpoint) -> Result<Self, String> {
        let key = endpoint.key().map(Into::into);
        Ok(Self { http, root: endpoint.root()?, headers: endpoint.headers()?, key })
    }

    pub(super) fn host(&self) -> &str {
        self.root.host_str().unwrap_or_default()
    }

    pub(super) fn url(&self, path: &str) -> Url {
        let mut url = self.root.clone();
        url.set_path(&format!("{}/{path}", self.root.path().trim_end_matches('/')));
        url
    }

    pub(super) async fn get(&self, url: Url) -> Result<Value, ModelFault> {
        let answer = self.send(self.http.get(url), SilenceLimits::LONGEST.start).await?;
        let mut response = answer.map_err(|refusal| refusal.into_fault(self.key.as_deref()))?;
        let body = whole_body(&mut response, MAX_EVENT_BYTES).await?;
        Ok(serde_json::from_slice(&body).map_err(|_| TransportFailure::Malformed)?)
    }

    /// Posts `body` without its null fields, and reads the answer until the reply is complete.
    pub(super) async fn post<B: ReplyBuilder>(
        &self,
        path: &str,
        mut body: Value,
        request: &ModelRequest<'_>,
    ) -> Result<PartialReply, ModelFault> {
        if let Value::Object(fields) = &mut body {
            fields.retain(|_, value| !value.is_null());
        }
        let ModelRequest { silence, has_output, .. } = *request;
        let response = self.send_body(path, body, silence.start).await?;
        let (builder, key) = (B::default(), self.key.as_deref());
        let reader =
            ReplyReader { builder, has_events: false, service_tier: None, has_output, key };
        reader.all(response, silence).await.map_err(|mut fault| {
            // What was written before the fault may be billed.
            if has_output.load(Ordering::Relaxed) && fault.kind.passes() {
                fault.kind = ModelFaultKind::Interrupted;
            }
            fault
        })
    }

    /// A provider that refuses to stream is asked for its reply whole. A refusal is not billed.
    async fn send_body(
        &self,
        path: &str,
        body: Value,
        silence: Duration,
    ) -> Result<Response, ModelFault> {
        let post = |text: Bytes| {
            let request = self.http.post(self.url(path)).header(CONTENT_TYPE, "application/json");
            self.send(request.body(text), silence)
        };
        // As a tree it would take ten times the memory for as long as the model thinks.
        let text = Bytes::from(body.to_string());
        drop(body);
        let mut answer = post(text.clone()).await?;
        if answer.as_ref().is_err_and(Refusal::is_of_streaming)
            && let Ok(mut fields) = serde_json::from_slice::<Map<String, Value>>(&text)
        {
            fields.retain(|name, _| !matches!(name.as_str(), "stream" | "stream_options"));
            answer = post(Value::Object(fields).to_string().into()).await?;
        }
        answer.map_err(|refusal| refusal.into_fault(self.key.as_deref()))
    }

    /// A 2xx response has its body unread.
    async fn send(
        &self,
        request: RequestBuilder,
        silence: Duration,
    ) -> Result<Result<Response, Refusal>, TransportFailure> {
        let sending = timeout(silence, request.headers(self.headers.clone()).send());
        // The client's own errors are left out of faults because they hold the URL.
        let mut response = match sending.await {
            Ok(Ok(response)) if response.status().is_success() => return Ok(Ok(response)),
            Ok(Ok(response)) => response,
            Ok(Err(error)) if error.is_connect() => return Err(TransportFailure::NoConnection),
            Ok(Err(_)) => return Err(TransportFailure::Truncated),
            Err(_) => return Err(TransportFailure::Silent(silence)),
        };
        // The status is a refusal by itself. The body adds to it, as JSON or as a proxy's text.
        let body = whole_body(&mut response, MAX_ERROR_BYTES).await.unwrap_or_default();
        let text = String::from_utf8_lossy(&body);
        let body = serde_json::from_str(&text).unwrap_or_else(|_| text.into());
        Ok(Err(Refusal::new(&response, &body)))
    }
}

/// A builder, with the handling of errors inside a 2xx response that every API shares.
struct ReplyReader<'a, F> {
    builder: F,
    has_events: bool,
    service_tier: Option<String>,
    /// Whether the model has written anything, reasoning included.
    has_output: &'a AtomicBool,
    key: Option<&'a str>,
}

impl<F: ReplyBuilder> ReplyReader<'_, F> {
    async fn all(
        mut self,
        mut response: Response,
        silence: SilenceLimits,
    ) -> Result<PartialReply, ModelFault> {
        let mut parser = EventParser::default();
        let mut size = 0;
        let failure = loop {
            let silence = if size == 0 { silence.start } else { silence.gap };
            let chunk = match next_chunk(&mut response, silence).await {
                Ok(Some(chunk)) => chunk,
                Ok(None) => break None,
                Err(failure) => break Some(failure),
            };
            size += chunk.len();
            if size > MAX_STREAM_BYTES || parser.pending() > MAX_EVENT_BYTES {
                return Err(TransportFailure::TooLarge.into());
            }
            for event in parser.push(&chunk) {
                if self.take(event, &response)? == StreamState::Ended {
                    return self.finish(TransportFailure::Malformed);
                }
            }
        };
        let last = parser.finish().filter(|_| failure.is_none());
        let streamed = self.has_events || matches!(last, Some(Event::Data(_)));
        match last.map(|event| self.take(event, &response)) {
            // An event that was cut short says nothing; those before it decide.
            Some(Err(fault)) if !(streamed && fault == TransportFailure::Malformed.into()) => {
                Err(fault)
            }
            _ if streamed => self.finish(failure.unwrap_or(TransportFailure::Truncated)),
            _ => self.finish(failure.unwrap_or(TransportFailure::Malformed)),
        }
    }

    fn take(&mut self, event: Event, response: &Response) -> Result<StreamState, ModelFault> {
        let (Event::Data(text) | Event::Document(text)) = &event;
        if text == "[DONE]" {
            self.builder.done();
            return Ok(StreamState::Ended);
        }
        let value = serde_json::from_str::<Value>(text);
        if let Some(refusal) = value.as_ref().ok().and_then(|it| Refusal::inside(response, it)) {
            return Err(refusal.into_fault(self.key));
        }
        // A reply that comes whole was written before it was sent, whether or not it can be read.
        let is_whole = matches!(event, Event::Document(_)) && text.starts_with('{');
        self.has_output.fetch_or(is_whole, Ordering::Relaxed);
        let value = value.map_err(|_| TransportFailure::Malformed)?;
        self.has_events = true;
        self.has_output.fetch_or(F::is_output(&value), Ordering::Relaxed);
        if let Some(tier) = SERVICE_TIER.iter().find_map(|place| value.pointer(place)?.as_str()) {
            self.service_tier = Some(tier.into());
        }
        Ok(match event {
            Event::Data(_) => self.builder.event(&value)?,
            Event::Document(_) => self.builder.document(&value).map(|()| StreamState::Ended)?,
        })
    }

    fn finish(self, otherwise: TransportFailure) -> Result<PartialReply, ModelFault> {
        Ok(PartialReply {
            service_tier: self.service_tier,
            ..self.builder.finish().ok_or(otherwise)?
        })
    }
}

async fn next_chunk(
    response: &mut Response,
    silence: Duration,
) -> Result<Option<Bytes>, TransportFailure> {
    let chunk = timeout(silence, response.chunk()).await;
    chunk.map_err(|_| TransportFailure::Silent(silence))?.map_err(|_| TransportFailure::Truncated)
}

async fn whole_body(
    response: &mut Response,
    max_bytes: usize,
) -> Result<Vec<u8>, TransportFailure> {
    let mut body = Vec::new();
    while let Some(chunk) = next_chunk(response, SilenceLimits::LONGEST.gap).await? {
        body.extend_from_slice(&chunk);
        if body.len() > max_bytes {
            return Err(TransportFailure::TooLarge);
        }
    }
    Ok(body)
}
