use axum::http::StatusCode;
use rota_api::ops::{Backfill, CancelRun, Decide, ListRuns, RunNow, ViewRun};
use rota_core::fields::unquoted;
use rota_core::journal::Decision;
use serde_json::json;

use super::arguments::{Arguments, choice};
use crate::http::route::Route;
use crate::http::route::Verb::{Get, Post};

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new(Post, "/v1/plans/{id}/runs", "run_now", start)
            .about("Run a plan now. The reply is a receipt, not the result")
            .status(StatusCode::ACCEPTED),
        Route::new(Post, "/v1/plans/{id}/backfill", "backfill", backfill)
            .about("Run, in order, the past slots in a range that have no run")
            .example(r#"{"from": "yesterday", "to": "now"}"#),
        Route::new(Get, "/v1/runs", "list_runs", list)
            .about("List runs, newest first and without their output"),
        Route::new(Get, "/v1/runs/{id}", "view_run", view).about("Show a run, with its output"),
        Route::new(Post, "/v1/runs/{id}/cancel", "cancel_run", |it| CancelRun {
            run: it.id(),
            request_id: it.request_id(),
        })
        .about("Stop a run. One that has ended stays as it is"),
        Route::new(Post, "/v1/runs/{id}/approve", "approve", approve)
            .about("Approve the calls that a run waits on, or answer a tool's question"),
        Route::new(Post, "/v1/runs/{id}/deny", "deny", |it| decide(Decision::Deny, it))
            .about("Deny the calls that a run waits on"),
        Route::new(Post, "/v1/runs/{id}/resolve", "resolve", resolve)
            .about("Say what became of a call that was sent and never answered"),
    ]
}

fn start(given: &mut Arguments) -> RunNow {
    let about = "Reads are real. Every other call is recorded and not made, and nobody is told";
    RunNow {
        plan: given.id(),
        request_id: given.request_id(),
        expected_revision: given.expected_revision(),
        rehearse: given.flag("rehearse", about).unwrap_or(false),
    }
}

fn backfill(given: &mut Arguments) -> Backfill {
    Backfill {
        plan: given.id(),
        from: given.required_word("from", "A date or time, in the plan's zone"),
        to: given.required_word("to", "The same; inclusive"),
    }
}

fn list(given: &mut Arguments) -> ListRuns {
    ListRuns {
        plan: given.word("plan_id", "Only this plan's. A deleted plan is found by its whole id"),
        project: given.word("project", "Only this project's; instead of `plan_id`"),
        all: true,
        cursor: given.cursor(),
        limit: given.limit(),
    }
}

fn view(given: &mut Arguments) -> ViewRun {
    let max_bytes = given.positive("max_bytes", "Cuts the output into pages", u32::MAX);
    ViewRun { run: given.id(), cursor: given.cursor(), max_bytes: max_bytes.map(|it| it as usize) }
}

fn approve(given: &mut Arguments) -> Decide {
    let always = given.flag("always", "Remembers the tools for this plan").unwrap_or(false);
    given.note("answer", "To a tool's question; it must fit the question's schema", || json!({}));
    let answer = given.fields.value("answer").map(unquoted);
    if always && answer.is_some() {
        given.fields.refuse("always", "has no effect on an answer; leave it out");
    }
    decide(
        answer.map_or(Decision::Approve { always }, |content| Decision::Answer { content }),
        given,
    )
}

fn resolve(given: &mut Arguments) -> Decide {
    const OUTCOMES: [&str; 3] = ["happened", "retry", "abandon"];
    let about = "It took effect; it did not, and may be sent again; or the run is to end";
    given.note("outcome", about, || choice(&OUTCOMES));
    let decision = given.required("outcome", |it, name| match it.fields.word(name).as_deref() {
        Some("happened") => Some(Decision::Happened),
        Some("retry") => Some(Decision::Retry),
        Some("abandon") => Some(Decision::Abandon),
        _ => {
            it.fields.refuse(name, format!("must be one of: {}", OUTCOMES.join(", ")));
            None
        }
    });
    // Without one the call is refused, and this is never sent.
    decide(decision.unwrap_or(Decision::Deny), given)
}

fn decide(decision: Decision, given: &mut Arguments) -> Decide {
    let about = "From the run's `waiting_for`: decides those exact calls, or nothing";
    let digest = given.word("digest", about);
    Decide { run: given.id(), request_id: given.request_id(), decision, digest }
}
