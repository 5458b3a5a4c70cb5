use super::*;
use crate::base::Usd;
use crate::budget::Reservation;
use crate::notice::Notice;
use crate::ports::SendFault;
use crate::run::journal::State;
use crate::run::{NoticeKind, Reason, RunOutcome, StopRequest};

fn done() -> RunOutcome {
    RunOutcome::succeeded("Done.".into())
}

fn failed() -> RunOutcome {
    RunOutcome::failed(Reason::ExitStatus, "It broke.")
}

#[test]
fn an_end_counts_for_or_against_its_plan() {
    const FAILED: &str = "failures 1, end [run.finished to 1]";
    let suspended = "plan active 09:00 (1 runs; 2 failures), plan suspended  (1 runs; 2 failures), \
        plan.suspended to 1, UnblockNext, stop runs Skip(Suspended)";
    for (trigger, outcome, failures, expected) in [
        (Trigger::Slot, done(), 0, "end [run.finished to 1], Succeeded, LastOutput, UnblockNext".to_owned()),
        (Trigger::Rehearsal, done(), 0, "end [], UnblockNext".into()),
        (Trigger::Slot, failed(), 0, format!("{FAILED}, plan active 09:00 (1 runs; 1 failures), UnblockNext")),
        (Trigger::Slot, failed(), 1, format!("{FAILED}, {suspended}")),
        (Trigger::Manual, failed(), 1, format!("{FAILED}, UnblockNext")),
        (Trigger::Slot, RunOutcome::of_an_outage(Reason::Provider, "503"), 1, format!("{FAILED}, UnblockNext")),
        (Trigger::Slot, RunOutcome::skipped(Reason::Precheck), 1, "end [], plan active 09:00 (0 runs; 1 failures), UnblockNext".into()),
        (event(), RunOutcome::skipped(Reason::Missed), 0, "DropPayload, end [], plan active 09:00 (0 runs; 0 failures), UnblockNext, once plan.events_skipped".into()),
    ] {
        let plan = Plan { failures, run_count: 1, ..plan(json!({"suspend_after_failures": 2})) };
        let (run, spec) = (run(&plan, trigger, running()), spec(&plan));
        let facts = FinishFacts { plan: Some(plan), ..FinishFacts::default() };
        check(finish(facts, (run, &spec), outcome, now()), &expected);
    }
}

#[test]
fn an_end_says_only_what_its_channels_do_not_know() {
    let finished = |announce, outcome| {
        let run = RunRecord::new(&usual(), Trigger::Manual, now());
        finish(
            FinishFacts { announce, ..FinishFacts::default() },
            (run, &spec(&usual())),
            outcome,
            now(),
        )
    };
    let Change::FailureCount { failure, .. } =
        finished(AnnounceFacts::default(), failed()).writes.remove(0)
    else {
        panic!()
    };
    let failed_twice =
        || AnnounceFacts { failures: vec![(failure.clone(), 2)], ..AnnounceFacts::default() };
    let has_said_it = AnnounceFacts { messages: vec!["Done.".into()], ..AnnounceFacts::default() };
    for (announce, outcome, expected) in [
        (failed_twice(), failed(), "failures 3, end [run.finished to 0]"),
        (
            failed_twice(),
            RunOutcome::failed(Reason::Timeout, "Too slow."),
            "failures 1, end [run.finished to 1]",
        ),
        (
            failed_twice(),
            done(),
            "failures 0, end [plan.recovered to 1; run.finished to 1], Succeeded, LastOutput",
        ),
        (has_said_it, done(), "end [run.finished to 0], Succeeded, LastOutput"),
    ] {
        check(finished(announce, outcome), expected);
    }
}

#[test]
fn an_end_starts_the_plans_that_await_it() {
    for (on, expected) in [
        ("failed", "failures 1, end [run.finished to 1], AcceptEvent"),
        ("succeeded", "failures 1, end [run.finished to 1]"),
    ] {
        let dependents =
            vec![plan(json!({"schedule": {"kind": "after", "plan_id": "a", "on": on}}))];
        let run = RunRecord::new(&usual(), Trigger::Manual, now());
        check(
            finish(
                FinishFacts { dependents, ..FinishFacts::default() },
                (run, &spec(&usual())),
                failed(),
                now(),
            ),
            expected,
        );
    }
}

#[test]
fn a_notice_that_is_sent_once_reaches_each_channel_once() {
    for (sent, expected) in [
        (vec![], "Sent, Sent, budget.warning to 1"),
        (vec!["cap"], "Sent, budget.warning to 1"),
        (vec!["cap", "cap team "], ""),
    ] {
        let (plan, spec) = (usual().id, spec(&usual()));
        let notice = Notice::alert(NoticeKind::BudgetWarning, &spec, String::new());
        let once = OnceNotice { subject: "cap".into(), forgotten_at: now(), notice, plan, spec };
        check(notify_once(once, sent.into_iter().map(String::from).collect(), now()), expected);
    }
}

#[test]
fn a_run_is_stopped_by_its_driver_if_it_has_one() {
    let ended =
        RunState::Ended { at: now(), status: crate::run::EndStatus::Succeeded, reason: None };
    for (state, cause, expected) in [
        (running(), StopCause::Cancel(None), "ask to stop"),
        (queued(), StopCause::Cancel(None), "finish cancelled"),
        (ended, StopCause::Cancel(None), ""),
        (waiting(outage()), StopCause::Superseded, "finish skipped replaced"),
        (queued(), StopCause::NodeAway("there".into()), "finish failed interrupted"),
        (running(), StopCause::Damage("unreadable".into()), "finish failed interrupted"),
    ] {
        let facts = StopFacts {
            run: run(&usual(), Trigger::Slot, state),
            spec: spec(&usual()),
            state: State::default(),
        };
        check(stop(facts, cause, now()), expected);
    }
}

#[test]
fn stopping_a_plans_runs_spares_those_that_are_not_meant() {
    let unstarted =
        |spares_manual, spares_events| Selection::Unstarted { spares_manual, spares_events };
    let open = [
        (Trigger::Slot, running()),
        (Trigger::Slot, queued()),
        (Trigger::Manual, queued()),
        (event(), queued()),
    ];
    let open = open.map(|(trigger, state)| run(&usual(), trigger, state));
    for (selection, stopped) in [
        (Selection::All, vec![3, 2, 1, 0]),
        (unstarted(false, false), vec![3, 2, 1]),
        (unstarted(true, false), vec![3, 1]),
        (unstarted(true, true), vec![1]),
    ] {
        let then = stop_runs(open.to_vec(), selection, &StopCause::Cancel(None), now()).then;
        let place = |command: &Command| {
            open.iter().position(|run| matches!(command, Command::Stop(id, _) if *id == run.id))
        };
        assert_eq!(then.iter().filter_map(place).collect::<Vec<_>>(), stopped);
    }
}

#[test]
fn a_run_whose_driver_died_goes_back_to_the_queue() {
    let reservation =
        Some(Reservation { usd: Some(Usd::from_nanos(10)), ..Reservation::default() });
    let stop = Some(StopRequest { reason: None });
    for (running, expected) in [
        (Running::default(), "Journal, queue for 09:00"),
        (
            Running { reservation, ..Running::default() },
            "Journal, post 10 -10, Spending, queue for 09:00",
        ),
        (Running { stop, ..Running::default() }, "Journal, queue for 09:00, stop Cancel(None)"),
    ] {
        check(recover(run(&usual(), Trigger::Slot, RunState::Running(running)), now()), expected);
    }
}

#[test]
fn what_cannot_be_read_is_put_aside_and_reported() {
    let (plan, failed) = (usual(), run(&usual(), event(), running()));
    let reservation =
        Some(Reservation { usd: Some(Usd::from_nanos(10)), ..Reservation::default() });
    let unreadable = || UnreadableRun {
        id: failed.id.clone(),
        plan_id: plan.id.clone(),
        plan_name: "plan".into(),
        reservation: reservation.clone(),
    };
    let announced = |run| {
        let facts = UnreadableFacts { run, plan: Some(plan.clone()), dependents: Vec::new() };
        announce_unreadable(facts, unreadable(), "error", now())
    };
    for (changes, expected) in [
        (suspend_unreadable(&plan.id, "plan", now()), "SuspendUnreadable, plan.suspended to 0"),
        (
            fail_unreadable(unreadable(), "error".into(), now()),
            "FailUnreadable, post 10 -10, Spending, AnnounceUnreadable",
        ),
        (announced(Some(failed.clone())), "run.finished to 1"),
        (announced(None), "Inbox"),
    ] {
        check(changes, expected);
    }
}

#[test]
fn a_failed_delivery_is_tried_again_only_if_its_fault_can_pass() {
    let body =
        json!({"type": "run.finished", "text": "", "plan": {"plan_id": "a", "name": "plan"}})
            .to_string();
    let (id, channel) = (String::new(), "team".into());
    let attempt = Attempt {
        seq: 1,
        id,
        channel,
        created_at: now(),
        attempts: 1,
        part: 0,
        body: String::new(),
    };
    for (fault, body, expected) in [
        (SendFault::passing("503"), Some(body.clone()), "try at 09:00:01"),
        (SendFault::lasting("404"), Some(body), "Inbox, give up"),
        (SendFault::lasting("404"), None, ""),
    ] {
        check(delivery_failed(&attempt, fault, body, now()), expected);
    }
}
