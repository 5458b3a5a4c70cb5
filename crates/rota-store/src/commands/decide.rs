//! Ends a run's wait for a person.

use std::time::Duration;

use jiff::Timestamp;
use rota_core::decision;
use rota_core::error::{Code, Error, Result};
use rota_core::journal::{Decision, Event};
use rota_core::run::WaitCause;
use rota_core::tool_set::approved_for_good;

use crate::{RunRow, Tx};

impl Tx<'_> {
    pub fn decide(
        &mut self,
        mut row: RunRow,
        (by, decision): (&str, Decision),
        digest: Option<&str>,
        now: Timestamp,
    ) -> Result<RunRow> {
        let not_waiting = |message: String| Err(Error::new(Code::NotWaiting, message));
        let Some(wait) = row.wait.as_ref().filter(|wait| now < wait.until) else {
            return not_waiting(format!(
                "the run waits for no answer; its status is {}",
                row.run.status
            ));
        };
        if digest.is_some_and(|digest| !decision::names(digest, wait)) {
            return not_waiting("the run now waits for something else; look at it first".into());
        }
        let spec = self.revision(&row.run.plan_id, row.run.plan_revision)?;
        match (&wait.cause, &decision) {
            (WaitCause::Approval { calls, .. }, Decision::Approve { always: true }) => {
                if !self.plan(&row.run.plan_id)?.is_some_and(|plan| plan.spec.is_same_work(&spec)) {
                    let message = "the plan was changed or deleted after this run began; approve \
                                   these calls once";
                    return Err(Error::invalid("always", message));
                }
                self.change_memory(&row.run.plan_id, |memory| {
                    memory.approved_tools.extend(approved_for_good(calls));
                    memory.approved_tools.sort();
                    memory.approved_tools.dedup();
                })?;
            }
            (WaitCause::Approval { .. }, Decision::Approve { .. } | Decision::Deny)
            | (WaitCause::Question { .. }, Decision::Answer { .. } | Decision::Deny)
            | (
                WaitCause::InDoubt { .. },
                Decision::Happened | Decision::Retry | Decision::Abandon,
            ) => {}
            (WaitCause::Approval { .. }, _) => {
                return not_waiting("the run waits for an approval: approve or deny it".into());
            }
            (WaitCause::Question { .. }, _) => {
                return not_waiting(
                    "the run has a question: approve with an answer, or deny".into(),
                );
            }
            (WaitCause::InDoubt { .. }, _) => {
                return not_waiting(
                    "the run has a call in doubt: answer with `rota resolve`".into(),
                );
            }
            (
                WaitCause::Quota { .. }
                | WaitCause::Retry { .. }
                | WaitCause::Outage { .. }
                | WaitCause::Budget { .. }
                | WaitCause::Auth { .. }
                | WaitCause::ConversationOpen { .. },
                _,
            ) => {
                return not_waiting("the run waits to try again, and needs nobody".into());
            }
        }
        // A call is often in doubt because it used up the deadline, and going on needs a new one.
        if row.executed >= spec.policy.timeout.get() {
            row.executed = Duration::ZERO;
        }
        self.append(&mut row, Event::Decided { by: Some(by.to_owned()), decision }, now)?;
        if row.waits_in_a_turn() {
            row.go_on_in_its_turn();
            self.put_run(&mut row)?;
        } else {
            self.requeue(&mut row, now)?;
        }
        Ok(row)
    }
}
