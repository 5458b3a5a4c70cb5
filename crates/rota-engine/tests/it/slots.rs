//! Ways to move through time, and to read what became of a plan's slots.

use jiff::Timestamp;
use rota_core::base::PlanId;
use rota_testkit::rig::Rig;

pub fn at(time: &str) -> Timestamp {
    format!("{time}Z").parse().unwrap()
}

/// Sets the clock to a time in UTC, as waking from sleep does, and gives the daemon a moment.
pub async fn wake_at(rig: &Rig, time: &str) {
    rig.clock.set_to(at(time));
    rig.pass(2).await;
}

/// A line for each run, such as `01-04 08:01 skipped missed x3`: its slot in UTC, and its outcome.
pub async fn history(rig: &Rig, plan: &PlanId) -> Vec<String> {
    let lines = rig.runs(plan).await.into_iter().map(|run| {
        let slot = run.due_at.to_string()[5..16].replace('T', " ");
        let reason = run.reason.map(|reason| format!(" {reason}")).unwrap_or_default();
        let count = (run.missed_count > 0).then(|| format!(" x{}", run.missed_count));
        format!("{slot} {}{reason}{}", run.status, count.unwrap_or_default())
    });
    lines.collect()
}

pub async fn next_due(rig: &Rig, plan: &PlanId) -> Option<Timestamp> {
    rig.plan(plan).await.plan.summary.next_due_at
}
