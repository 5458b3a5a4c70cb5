use rota_core::id::{PlanId, ThreadId};
use rota_core::thread::{ThreadAction, ThreadView};

use super::data;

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
