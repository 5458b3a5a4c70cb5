use rota_core::id::RunId;
use rota_core::journal::{Decision, Entry};
use rota_core::run::{RunDetail, RunSummary};

use super::data;

data! {
    #[derive(Default)]
    pub struct RunNow {
        plan: String,
        request_id: Option<String>,
        expected_revision: Option<u64>,
        /// Reads are real. Every other call is recorded and not made, and nobody is told.
        rehearse: bool,
    }

    /// Runs, in order, the plan's past slots from `from` through `to` that have not been run.
    pub struct Backfill {
        plan: String,
        from: String,
        to: String,
    }

    /// Cancelling a run that has ended changes nothing.
    #[derive(Default)]
    pub struct CancelRun {
        run: String,
        request_id: Option<String>,
    }

    /// Ends a run's wait for a person.
    pub struct Decide {
        run: String,
        request_id: Option<String>,
        decision: Decision,
        /// If given, only the calls with this digest are decided.
        digest: Option<String>,
    }

    #[derive(Default)]
    pub struct ViewRun {
        run: String,
        /// Reads on in a long output.
        cursor: Option<String>,
        /// Cuts the output. By default it is whole.
        max_bytes: Option<usize>,
    }

    #[derive(Default)]
    pub struct ListRuns {
        /// A deleted plan is still found by its full id.
        plan: Option<String>,
        project: Option<String>,
        /// Without `plan` or `project`: every project, rather than the caller's.
        all: bool,
        cursor: Option<String>,
        limit: Option<u32>,
    }

    /// A run's journal from the index `from`.
    #[derive(Default)]
    pub struct RunEvents {
        run: String,
        from: u32,
        /// If there is no such event yet and the run is unfinished, waits a few seconds for one or
        /// for a change of status.
        wait: bool,
    }

    /// The run is accepted, which is not yet its result.
    pub struct RunReceipt {
        replayed: bool,
        accepted: bool,
        run_id: RunId,
        run: RunSummary,
    }

    pub struct BackfillReply {
        run_ids: Vec<RunId>,
        /// Slots in the range that had a run already.
        already_run: u32,
    }

    pub struct RunReply {
        replayed: bool,
        run: RunDetail,
        /// Set when the output was cut.
        next_cursor: Option<String>,
    }

    pub struct RunsReply {
        runs: Vec<RunSummary>,
        next_cursor: Option<String>,
    }

    pub struct EventsReply {
        events: Vec<Entry>,
        /// What to send as `from` next.
        next: u32,
        /// Whether further events are stored already.
        more: bool,
        run: RunDetail,
    }
}
