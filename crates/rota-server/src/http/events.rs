//! A run's journal as server-sent events.

use std::convert::Infallible;
use std::sync::Arc;

use axum::http::HeaderMap;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use rota_api::ops::{EventsReply, RunEvents};
use rota_api::rest::Route;
use rota_api::{Caller, Error, ask, envelope};
use rota_core::run::{Reason, Status};
use serde_json::json;

use super::rest::RestRequest;
use crate::deadline::Deadline;
use crate::failure::Failure;

pub(super) async fn follow(
    route: Arc<Route>,
    headers: HeaderMap,
    rest: RestRequest,
) -> Result<Response, Failure> {
    let RestRequest { state, caller, mut arguments } = rest;
    let RunEvents { run, from, .. } = route.read(&mut arguments).into_typed()?;
    arguments.fields.finish()?;
    let from = resumed_from(&headers)?.unwrap_or(from);
    // The first page is read before the stream begins, so that a refusal has its own status.
    let first = ask(&state.service, caller.clone(), RunEvents { run, from, wait: false }).await?;
    let mut journal = JournalStream { service: state.service, caller, next: None, shown: None };
    let first_events = journal.show(first);
    let later = stream::unfold(journal, |mut journal| async {
        Some((stream::iter(journal.next_page().await?), journal))
    });
    let events = stream::iter(first_events)
        .chain(later.flatten())
        .take_until(state.shutdown.cancelled_owned())
        .map(Ok::<_, Infallible>);
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}

fn resumed_from(headers: &HeaderMap) -> Result<Option<u32>, Error> {
    let Some(last) = headers.get("last-event-id").filter(|id| !id.is_empty()) else {
        return Ok(None);
    };
    let next = last.to_str().ok().and_then(|id| id.parse::<u32>().ok()?.checked_add(1));
    next.map(Some).ok_or_else(|| Error::invalid("Last-Event-ID", "must be the id of an event"))
}

/// Every page is asked for as the caller, so a revoked token ends its streams.
struct JournalStream {
    service: Deadline,
    caller: Caller,
    /// `None` once the stream is over.
    next: Option<RunEvents>,
    shown: Option<(Status, Option<Reason>)>,
}

impl JournalStream {
    async fn next_page(&mut self) -> Option<Vec<Event>> {
        let next = self.next.take()?;
        Some(match ask(&self.service, self.caller.clone(), next).await {
            Ok(page) => self.show(page),
            Err(error) => {
                vec![Event::default().event("error").data(envelope(Err(error)).to_string())]
            }
        })
    }

    fn show(&mut self, page: EventsReply) -> Vec<Event> {
        let entries = page.events.iter().map(|entry| {
            let data = json!(entry);
            let name = data["type"].as_str().unwrap_or("message");
            Event::default().id(entry.index.to_string()).event(name).data(data.to_string())
        });
        let mut events: Vec<_> = entries.collect();
        let run = &page.run.run;
        let state = Some((run.status, run.reason));
        let has_ended = !page.more && run.status.is_finished();
        if !page.more && self.shown != state {
            self.shown = state;
            let name = if has_ended { "end" } else { "status" };
            let data = json!({"ok": true, "run": page.run});
            events.push(Event::default().event(name).data(data.to_string()));
        }
        self.next = (!has_ended).then(|| RunEvents {
            run: run.run_id.to_string(),
            from: page.next,
            wait: true,
        });
        events
    }
}
