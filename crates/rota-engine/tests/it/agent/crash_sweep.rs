//! Stops the database before and after every commit of one run, which has reads, an approval,
//! unsafe calls and a delivery.

use std::collections::BTreeSet;
use std::time::Duration;

use rota_api::ops::{Inbox, RunNow};
use rota_core::base::PlanId;
use rota_core::run::{DeliveryStatus, WaitCause};
use rota_testkit::on_both_databases;
use rota_testkit::rig::{Outage, says};

use super::*;

on_both_databases!(
    a_crash_before_any_commit_repeats_no_effect_and_loses_no_result,
    a_crash_after_any_commit_repeats_no_effect_and_loses_no_result,
    a_commit_that_fails_leaves_nothing_in_doubt,
    a_commit_whose_reply_is_lost_leaves_nothing_in_doubt,
);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Recovery {
    Restart,
    /// The daemon lives through the outage.
    Restore,
}

async fn a_crash_before_any_commit_repeats_no_effect_and_loses_no_result(rig: &mut Rig) {
    // Each send is in doubt in one trial: the one that loses the commit of its result.
    assert_eq!(sweep(rig, Outage::Before, Recovery::Restart).await, ["Happened"; 2]);
}

async fn a_crash_after_any_commit_repeats_no_effect_and_loses_no_result(rig: &mut Rig) {
    // Each send is in doubt in one trial: its intent is committed, and the call never made.
    assert_eq!(sweep(rig, Outage::After, Recovery::Restart).await, ["Retry"; 2]);
}

async fn a_commit_that_fails_leaves_nothing_in_doubt(rig: &mut Rig) {
    assert_eq!(sweep(rig, Outage::Before, Recovery::Restore).await, [""; 0]);
}

async fn a_commit_whose_reply_is_lost_leaves_nothing_in_doubt(rig: &mut Rig) {
    assert_eq!(sweep(rig, Outage::After, Recovery::Restore).await, [""; 0]);
}

/// Tries one commit after another, until the run is over before its outage. Returns how each doubt
/// was resolved.
async fn sweep(template: &Rig, outage: fn(u32) -> Outage, recovery: Recovery) -> Vec<String> {
    let mut resolutions = Vec::new();
    for commit in 1.. {
        let mut rig = Rig::new(template.database.another()).await;
        let mut trial = Trial::begin(&mut rig, outage(commit), recovery).await;
        let run = trial.play().await;
        trial.check(&run).await;
        resolutions.extend(trial.resolutions.iter().map(|decision| format!("{decision:?}")));
        let was_stopped = trial.was_stopped;
        rig.crash().await;
        if !was_stopped {
            assert!(commit > 20, "the run has only {commit} commits");
            break;
        }
    }
    resolutions
}

struct Trial<'a> {
    rig: &'a mut Rig,
    plan: PlanId,
    outage: Outage,
    recovery: Recovery,
    was_stopped: bool,
    resolutions: Vec<Decision>,
}

impl<'a> Trial<'a> {
    async fn begin(rig: &'a mut Rig, outage: Outage, recovery: Recovery) -> Self {
        rig.model.answer_by(|seen| match seen.results().len() {
            0 => one(read()),
            1 => calls([send("ann"), read(), send("bob")]),
            _ => says(&seen.results().join("|")),
        });
        let plan = rig.create(json!({})).await;
        rig.pass(1).await;
        rig.database.plan(outage);
        Self { rig, plan, outage, recovery, was_stopped: false, resolutions: Vec::new() }
    }

    /// Plays the person, who repeats a request that failed, until the result is delivered.
    async fn play(&mut self) -> RunDetail {
        let mut id = None;
        for _ in 1..100 {
            if let Some(id) = &id {
                let run = self.rig.run(id).await;
                let is_sent = run.deliveries.iter().all(|it| it.status == DeliveryStatus::Sent);
                if run.run.status.is_finished() && is_sent {
                    self.rig.database.restore();
                    return run;
                }
                self.answer(run).await;
            } else {
                let (plan, request_id) = (self.plan.to_string(), Some("once".into()));
                let receipt = self.rig.ask(RunNow { plan, request_id, ..RunNow::default() }).await;
                id = receipt.ok().map(|receipt| receipt.run_id);
            }
            tokio::time::sleep(Duration::from_millis(400)).await;
            if self.rig.database.is_down() {
                self.recover().await;
            }
        }
        unreachable!("the run is stuck after {:?}", self.outage)
    }

    async fn recover(&mut self) {
        self.was_stopped = true;
        if self.recovery == Recovery::Restart {
            self.rig.crash().await;
            self.rig.database.restore();
            self.rig.start().await;
        } else {
            self.rig.database.restore();
        }
        self.rig.check_promises().await;
    }

    /// Approves, and resolves a doubt by what the tool's own ledger shows.
    async fn answer(&mut self, run: RunDetail) {
        let decision = match run.waiting_for.map(|wait| wait.cause) {
            Some(WaitCause::Approval { .. }) => APPROVE,
            Some(WaitCause::InDoubt { call, .. }) => {
                let arrived = self.sends().contains(&call.arguments);
                let decision = if arrived { Decision::Happened } else { Decision::Retry };
                self.resolutions.push(decision.clone());
                decision
            }
            _ => return,
        };
        if let Err(error) = decide(self.rig, &run.run.run_id, decision).await {
            assert_eq!(error.code, rota_api::Code::Unavailable);
        }
    }

    fn sends(&self) -> Vec<Value> {
        let ledger = self.rig.tools.ledger().into_iter();
        ledger.filter(|(tool, ..)| tool == "send").map(|(_, arguments, _)| arguments).collect()
    }

    async fn check(&self, run: &RunDetail) {
        let (rig, at) = (&*self.rig, self.outage);
        assert_eq!(self.sends(), [send("ann").1, send("bob").1], "unsafe effects, {at:?}");
        assert_eq!(standing(run), "succeeded", "{at:?}");
        assert_eq!(rig.runs(&self.plan).await.len(), 1, "{at:?}");

        // The reply lists the results that the model saw.
        let output = run.output.clone().unwrap();
        let confirmed = |result: &&str| result.contains("took effect");
        let vouched_for = usize::from(self.resolutions.contains(&Decision::Happened));
        assert_eq!(output.split('|').filter(confirmed).count(), vouched_for, "{at:?}");
        let seen: Vec<_> =
            output.split('|').map(|it| if confirmed(&it) { "send done" } else { it }).collect();
        assert_eq!(seen, ["read done", "send done", "read done", "send done"], "{at:?}");

        assert_eq!(rig.channel.texts("run.finished"), [output], "{at:?}");
        let waits = 1 + self.resolutions.len();
        assert_eq!(rig.channel.texts("run.waiting").len(), waits, "{at:?}");
        assert_eq!(rig.ask(Inbox::default()).await.unwrap().items.len(), waits + 1, "{at:?}");
        let attempts = rig.channel.attempts().into_iter();
        let distinct: BTreeSet<_> = attempts.map(|(id, body)| (id, body.to_string())).collect();
        assert_eq!(distinct.len(), waits + 1, "one id has two bodies, {at:?}");

        if self.recovery == Recovery::Restore {
            assert_eq!((rig.model.seen().len(), rig.tools.called().len()), (3, 4), "{at:?}");
        }
        rig.check_promises().await;
    }
}
