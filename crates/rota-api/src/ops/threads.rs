use rota_core::define::MAX_INSTRUCTIONS_BYTES;
use rota_core::id::{PlanId, ThreadId};
use rota_core::thread::{ThreadAction, ThreadView};
use serde_json::json;

use super::{RunReceipt, data};
use crate::rest::Verb::{Delete, Get, Post};
use crate::rest::{Arguments, Route, Success};
use crate::{Access, Descriptor, Info, Operation, declare};

pub(super) const OPERATIONS: &[Descriptor] =
    &[declare::<ListThreads>(), declare::<ChangeThread>(), declare::<Say>()];

data! {
    /// The most recently used first.
    #[derive(Default)]
    pub struct ListThreads {
        /// Part of a thread's id, name, project or chat.
        query: Option<String>,
        /// Archived ones too.
        archived: bool,
        cursor: Option<String>,
        limit: Option<u32>,
    }

    pub struct ChangeThread {
        /// The id of one of its runs works too.
        thread: String,
        action: ThreadAction,
    }

    /// Starts a turn in the thread, or steers the one that is running.
    pub struct Say {
        /// The id of one of its runs works too.
        thread: String,
        text: String,
        request_id: Option<String>,
    }

    pub struct ThreadsReply {
        threads: Vec<ThreadView>,
        next_cursor: Option<String>,
    }

    pub struct ThreadReply {
        thread_id: ThreadId,
        /// The plans that were suspended, resumed or deleted with it.
        plan_ids: Vec<PlanId>,
    }
}

impl Operation for ListThreads {
    type Reply = ThreadsReply;
    const INFO: Info = Info::read("ListThreads", Access::READ);
    const ROUTES: &[Route<Self>] = &[Route::new(Get, "/v1/threads", "list_threads", list_threads)
        .about("List threads, the most recently used first")];
}

impl Operation for ChangeThread {
    type Reply = ThreadReply;
    const INFO: Info = Info::write("ChangeThread", Access::WRITE_NO_MODEL);
    const ROUTES: &[Route<Self>] = &[
        Route::new(Post, "/v1/threads/{id}/archive", "archive_thread", |given| Self {
            thread: given.id(),
            action: ThreadAction::Archive,
        })
        .about("Archive a thread, and suspend the plans that continue it"),
        Route::new(Post, "/v1/threads/{id}/restore", "restore_thread", |given| Self {
            thread: given.id(),
            action: ThreadAction::Restore,
        })
        .about("Restore an archived thread, and resume its plans"),
        Route::new(Delete, "/v1/threads/{id}", "delete_thread", |given| Self {
            thread: given.id(),
            action: ThreadAction::Delete,
        })
        .about("Delete a thread, what was said in it, and the plans that continue it"),
    ];
}

impl Operation for Say {
    type Reply = RunReceipt;
    const INFO: Info = Info::write("Say", Access::WRITE_NO_MODEL).receipt_name("say");
    const ROUTES: &[Route<Self>] = &[Route::new(Post, "/v1/threads/{id}/messages", "say", say)
        .about("Start a turn in a thread, or steer the one that is running")
        .status(Success::Accepted)];

    fn request_id(&self) -> Option<&str> {
        self.request_id.as_deref()
    }
}

fn list_threads(given: &mut Arguments) -> ListThreads {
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
