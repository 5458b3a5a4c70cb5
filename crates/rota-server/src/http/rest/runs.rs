use axum::extract::Path;
use axum::http::StatusCode;
use rota_api::Error;
use rota_api::ops::{CancelRun, Decide, ListRuns, MAX_PAGE, RunNow, ViewRun};
use rota_core::fields::unquoted;
use rota_core::journal::Decision;

use super::call::{Answer, Call};

pub(super) async fn start(Path(plan): Path<String>, mut call: Call) -> Answer {
    let run_now = RunNow {
        plan,
        request_id: call.request_id(),
        expected_revision: call.expected_revision(),
        rehearse: call.fields.flag("rehearse").unwrap_or(false),
    };
    call.send_as(StatusCode::ACCEPTED, run_now).await
}

pub(super) async fn list(mut call: Call) -> Answer {
    let list = ListRuns {
        plan: call.fields.word("plan_id"),
        project: call.fields.word("project"),
        all: true,
        cursor: call.fields.word("cursor"),
        limit: call.fields.positive("limit", MAX_PAGE),
    };
    call.send(list).await
}

pub(super) async fn view(Path(run): Path<String>, mut call: Call) -> Answer {
    let cursor = call.fields.word("cursor");
    let max_bytes = call.fields.positive("max_bytes", u32::MAX).map(|bytes| bytes as usize);
    call.send(ViewRun { run, cursor, max_bytes }).await
}

pub(super) async fn cancel(Path(run): Path<String>, mut call: Call) -> Answer {
    let request_id = call.request_id();
    call.send(CancelRun { run, request_id }).await
}

pub(super) async fn approve(Path(run): Path<String>, mut call: Call) -> Answer {
    let always = call.fields.flag("always").unwrap_or(false);
    let decision = match call.fields.value("answer") {
        None => Decision::Approve { always },
        Some(_) if always => {
            return Err(Error::invalid("always", "has no effect on an answer; leave it out").into());
        }
        Some(answer) => Decision::Answer { content: unquoted(answer) },
    };
    decide(run, decision, call).await
}

pub(super) async fn deny(Path(run): Path<String>, call: Call) -> Answer {
    decide(run, Decision::Deny, call).await
}

pub(super) async fn resolve(Path(run): Path<String>, mut call: Call) -> Answer {
    let decision = match call.fields.word("outcome").as_deref() {
        Some("happened") => Decision::Happened,
        Some("retry") => Decision::Retry,
        Some("abandon") => Decision::Abandon,
        _ => {
            return Err(
                Error::invalid("outcome", "must be one of: happened, retry, abandon").into()
            );
        }
    };
    decide(run, decision, call).await
}

async fn decide(run: String, decision: Decision, mut call: Call) -> Answer {
    let (request_id, digest) = (call.request_id(), call.fields.word("digest"));
    call.send(Decide { run, request_id, decision, digest }).await
}
