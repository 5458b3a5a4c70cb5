//! Puts a run to wait, and decides when one that waits for a service or for money goes on.
//!
//! Such a run is looked at without a worker, and its journal does not grow meanwhile.

use std::time::Duration;

use jiff::Timestamp;

use super::spend::{Charge, room_to_wait_for, settle};
use super::{Changes, Gates, Pending};
use crate::base::later;
use crate::budget::{Accounts, Headroom};
use crate::notice::Notice;
use crate::plan::PlanSpec;
use crate::ports::ModelFaultKind;
use crate::run::gate::{Gate, LONGEST_GAP, Service};
use crate::run::journal::{Entry, Event};
use crate::run::{RunRecord, RunState, Wait, WaitCause};

/// How often a run looks whether reservations have been released. A release also wakes some.
const RESERVATION_CHECK: Duration = Duration::from_secs(10);

/// How often an event looks whether a spent budget has room again.
const BUDGET_CHECK: Duration = Duration::from_secs(60);

/// Takes the run from its driver. `is_repeat` says that it has waited for the same reason before.
pub(super) fn wait(
    (mut run, spec): (RunRecord, &PlanSpec),
    (wait, is_repeat): (Wait, bool),
    gates: &mut Gates,
    changes: &mut Changes,
) {
    let now = changes.now;
    settle(&mut run, Charge::Presumed, changes);
    let notice = Notice::of_wait(spec, &run.id, &wait).filter(|_| !run.is_rehearsal());
    let notice = match (&wait.cause, run.service()) {
        // These are tried many times, and one word about each is enough.
        (
            WaitCause::Quota { .. } | WaitCause::Auth { .. } | WaitCause::ConversationOpen { .. },
            _,
        ) if is_repeat => None,
        (WaitCause::Quota { .. }, Some(model)) => notice
            .and_then(|notice| gates.change(&model, changes, |gate| untold(notice, spec, gate))),
        _ => notice,
    };
    changes.journal(&mut run, Event::Waited { wait: wait.clone() });
    let look = match &wait.cause {
        WaitCause::Outage { services, error, .. } => {
            // A model's fault reached its gate with its own event.
            for server in services.iter().filter(|service| service.is_a_server()) {
                let fault = (ModelFaultKind::Unreachable, None);
                gates.change(server, changes, |gate| {
                    gate.note_fault((server, &run.id), fault, error, now)
                });
            }
            next_look((&run, spec), services, gates, changes)
        }
        WaitCause::Budget { .. } => later(now, RESERVATION_CHECK),
        _ => wait.until,
    };
    run.state = RunState::Waiting { wake_at: look.min(wait.until), wait };
    changes.run(run.clone());
    notice.into_iter().for_each(|notice| changes.run_notice(&run, notice));
}

/// Has a run wait for a person while it keeps its driver. The caller stores `run` afterwards.
pub(super) fn ask(
    run: &mut RunRecord,
    spec: &PlanSpec,
    wait: Wait,
    changes: &mut Changes,
) -> Entry {
    let notice = Notice::of_wait(spec, &run.id, &wait);
    run.state.running_mut().into_iter().for_each(|it| it.asking = Some(wait.clone()));
    notice.into_iter().for_each(|notice| changes.run_notice(run, notice));
    changes.journal(run, Event::Waited { wait })
}

/// What becomes of a run whose time to be looked at has come.
pub(super) enum Resumption {
    /// It goes on, with the service whose gate has let it through, if it waited for one.
    Now(Option<Service>),
    Later(Timestamp),
}

pub(super) fn resumption(
    Pending { run, spec, .. }: &Pending,
    gates: &mut Gates,
    accounts: &Accounts,
    changes: &mut Changes,
) -> Resumption {
    let now = changes.now;
    let Some(wait) = run.state.wait().filter(|wait| now < wait.until) else {
        return Resumption::Now(None);
    };
    let look = match &wait.cause {
        WaitCause::Outage { services, .. } => {
            let caller = (&run.id, spec.policy.retries.is_none());
            for service in services {
                if gates.change(service, changes, |gate| gate.enter(service, caller, now)).is_ok() {
                    return Resumption::Now(Some(service.clone()));
                }
            }
            next_look((run, spec), services, gates, changes)
        }
        WaitCause::Budget { needs_usd, .. } => {
            match room_to_wait_for(run, spec, accounts, *needs_usd) {
                Some(Headroom::Reserved) => later(now, RESERVATION_CHECK),
                Some(_) => later(now, BUDGET_CHECK),
                None => return Resumption::Now(None),
            }
        }
        _ => return Resumption::Now(None),
    };
    Resumption::Later(look.min(wait.until))
}

/// When a run that waits for `services` is next looked at. Its plan hears of a long outage.
fn next_look(
    (run, spec): (&RunRecord, &PlanSpec),
    services: &[Service],
    gates: &mut Gates,
    changes: &mut Changes,
) -> Timestamp {
    let now = changes.now;
    let mut soonest = later(now, LONGEST_GAP);
    for service in services {
        let (look, notice) = gates.change(service, changes, |gate| {
            let outage = gate.long_outage(service, now).filter(|_| !run.is_rehearsal());
            let notice = outage.map(|outage| Notice::of_outage(spec, service, outage));
            (gate.next_look(service, now), notice.and_then(|notice| untold(notice, spec, gate)))
        });
        soonest = soonest.min(look);
        notice.into_iter().for_each(|notice| changes.plan_notice(&run.plan_id, &spec.name, notice));
    }
    // The run that has had the fewest tries makes the next probe, so that one request which always
    // fails cannot keep the gate closed.
    later(soonest, Duration::from_micros(run.epoch.into()))
}

/// `notice` for those that have not heard of a service's present trouble.
fn untold(notice: Notice, spec: &PlanSpec, gate: &mut Gate) -> Option<Notice> {
    let subject = notice.kind.as_str();
    notice.unless_sent(subject, spec, |key| gate.mark_notified(key))
}

/// Puts a run that has started back in the queue. A model call that was open is charged in full.
pub(super) fn requeue(mut run: RunRecord, changes: &mut Changes) {
    settle(&mut run, Charge::Presumed, changes);
    run.state = RunState::Queued { wake_at: run.ready_at.min(changes.now) };
    changes.run(run);
}
