use rota_api::ops::{
    Health, Inbox, ListAudit, ListTools, MarkRead, Options, Release, StartDrain, ViewUsage,
};
use serde_json::json;

use super::arguments::Arguments;
use crate::http::route::Route;
use crate::http::route::Verb::{Delete, Get, Post};

/// The largest whole number that every JSON reader keeps exact.
const MAX_ITEM_ID: u64 = (1 << 53) - 1;

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new(Get, "/v1/options", "options", options)
            .about("List the providers, models, projects, channels and threads to choose from"),
        Route::new(Get, "/v1/tools", "list_tools", |it| ListTools {
            plan: it.word("plan_id", "By default, a plan with the usual settings"),
        })
        .about("List the tools that a run would be offered"),
        Route::new(Get, "/v1/inbox", "list_inbox", inbox)
            .about("List notices, newest first, less those about plans out of the token's reach"),
        Route::new(Post, "/v1/inbox/read", "mark_read", mark_read).about("Mark notices as read"),
        Route::new(Get, "/v1/status", "view_status", |_| Health {})
            .about("Show what is due, what runs and what is wrong"),
        Route::new(Get, "/v1/usage", "view_usage", |it| ViewUsage {
            days: it.positive("days", "Today and those before; 30 by default", 366),
        })
        .about("Show cost by plan, model and day"),
        Route::new(Get, "/v1/audit", "list_audit", audit)
            .about("List who changed or approved what, newest first"),
        Route::new(Post, "/v1/drain", "start_drain", drain)
            .about("Start no run for a while, and stop running ones at their next step")
            .example(r#"{"duration": "1s"}"#),
        Route::new(Delete, "/v1/drain", "release", |it| Release {
            node: it.word("node", "Only the drain of this node of a cluster"),
        })
        .about("End a drain early"),
    ]
}

fn options(given: &mut Arguments) -> Options {
    let about = "Filters `binding_targets` by id, project or chat";
    Options { binding_query: given.word("binding_query", about), quick: false }
}

fn inbox(given: &mut Arguments) -> Inbox {
    let unread = given.flag("unread", "Only those that are unread").unwrap_or(false);
    Inbox { unread, cursor: given.cursor(), limit: given.limit() }
}

fn mark_read(given: &mut Arguments) -> MarkRead {
    let from = given.count("from", "The lowest id; by default the first", MAX_ITEM_ID);
    let through =
        given.required("through", |it, name| it.count(name, "The highest id", MAX_ITEM_ID));
    MarkRead { from: from.unwrap_or(0), through: through.unwrap_or(0) }
}

fn audit(given: &mut Arguments) -> ListAudit {
    let plan = given.word("plan_id", "Only this plan's. A deleted plan is found by its whole id");
    ListAudit { plan, cursor: given.cursor(), limit: given.limit() }
}

fn drain(given: &mut Arguments) -> StartDrain {
    given.note("duration", "From 1s to 24h; 15m by default", || json!({"type": "string"}));
    StartDrain {
        duration: given.fields.parsed("duration"),
        node: given.word("node", "Only this node of a cluster"),
    }
}
