use axum::http::StatusCode;
use rota_api::ops::{ChangeThread, ListThreads, Say};
use rota_core::define::MAX_INSTRUCTIONS_BYTES;
use rota_core::thread::ThreadAction;
use serde_json::json;

use super::arguments::Arguments;
use crate::http::route::Route;
use crate::http::route::Verb::{Delete, Get, Post};

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new(Get, "/v1/threads", "list_threads", list)
            .about("List threads, the most recently used first"),
        Route::new(Post, "/v1/threads/{id}/messages", "say", say)
            .about("Start a turn in a thread, or steer the one that is running")
            .status(StatusCode::ACCEPTED),
        Route::new(Post, "/v1/threads/{id}/archive", "archive_thread", |it| ChangeThread {
            thread: it.id(),
            action: ThreadAction::Archive,
        })
        .about("Archive a thread, and suspend the plans that continue it"),
        Route::new(Post, "/v1/threads/{id}/restore", "restore_thread", |it| ChangeThread {
            thread: it.id(),
            action: ThreadAction::Restore,
        })
        .about("Restore an archived thread, and resume its plans"),
        Route::new(Delete, "/v1/threads/{id}", "delete_thread", |it| ChangeThread {
            thread: it.id(),
            action: ThreadAction::Delete,
        })
        .about("Delete a thread, what was said in it, and the plans that continue it"),
    ]
}

fn list(given: &mut Arguments) -> ListThreads {
    ListThreads {
        query: given.word("query", "Part of a thread's id, name, project or chat"),
        archived: given.flag("archived", "Archived ones too").unwrap_or(false),
        cursor: given.cursor(),
        limit: given.limit(),
    }
}

fn say(given: &mut Arguments) -> Say {
    given.note("text", "The message; up to 48 KiB", || json!({"type": "string", "minLength": 1}));
    let text = given.required("text", |it, name| it.fields.text(name, MAX_INSTRUCTIONS_BYTES));
    Say { thread: given.id(), text: text.unwrap_or_default(), request_id: given.request_id() }
}
