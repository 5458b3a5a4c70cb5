//! The nine promises, checked against the store and against what the mock servers saw.

use std::collections::{BTreeMap, BTreeSet};

use rota_core::run::journal::Event;
use rota_core::run::{Disposition, Reason, Run, Status};

use super::work::{CENTS, FEW, Work};
use crate::{Cluster, NAMES, text};

struct Story {
    run: Run,
    events: Vec<Event>,
}

pub async fn check(cluster: &Cluster, work: &Work<'_>) {
    cluster.check_promises().await;
    let stories = cluster.read(|tx| {
        let rows = tx.runs_where("1 = 1 ORDER BY due_at, seq", &[])?.into_iter();
        rows.map(|row| {
            let events = tx.events(row.seq, 0, usize::MAX)?.into_iter().map(|entry| entry.event);
            Ok(Story { events: events.collect(), run: row.view() })
        })
        .collect()
    });
    let stories: Vec<Story> = stories.await;
    let of = |plan: &str| stories.iter().filter(|it| it.run.plan_name == plan).collect::<Vec<_>>();
    let resumed =
        stories.iter().flat_map(|it| &it.events).filter(|it| **it == Event::Resumed).count();
    assert!(resumed >= 3, "each fault must have struck a run");

    for plan in ["tick", "write", "thrifty", "alone"] {
        every_slot_has_one_record(&of(plan));
    }
    let doubted = NAMES.map(|node| of(&format!("doubt {node}"))).concat();
    no_unsafe_call_is_repeated(cluster, &[of("write"), doubted.clone()].concat());
    let reasons: Vec<_> = doubted.iter().map(|story| story.run.reason).collect();
    assert_eq!(reasons, [Some(Reason::InDoubt); 3], "promise 2");
    the_budget_holds(cluster, &of("thrifty"));
    every_result_is_delivered_under_one_id(cluster, &stories);
    for Story { run, .. } in stories.iter().filter(|story| story.run.status != Status::Waiting) {
        let is_expected = matches!(run.status, Status::Succeeded | Status::Skipped)
            || run.reason == Some(Reason::Budget);
        assert!(is_expected, "promise 5: {run:#?}");
    }
    threads_take_turns_and_hear_everything_once(&stories, &work.said);

    for name in &work.repeated {
        let plans = cluster.count(&format!("plans WHERE name_key = '{name}'")).await;
        assert_eq!(plans, 1, "promise 7: {name}");
    }

    let named = async |name: &str| cluster.count(&format!("plans WHERE name_key = '{name}'")).await;
    assert!(named("child auto").await > 0 && !of("unapproved").is_empty());
    assert_eq!((named("child full").await, named("greedy").await), (0, 0), "promise 8");
    let calls = cluster.tools.calls();
    let approved_itself =
        calls.iter().any(|it| text(&it.arguments["text"]).starts_with("unapproved"));
    assert!(!approved_itself, "promise 8");

    assert_eq!(named(&work.renamed).await, 1, "promise 9");
    let ran = format!("runs WHERE plan_id = '{}' AND status = 'succeeded'", work.few);
    assert_eq!(cluster.count(&ran).await, FEW, "promise 9: max_runs");
}

/// The plan's slots are a second apart.
fn every_slot_has_one_record(stories: &[&Story]) {
    assert!(stories.len() > 20);
    for pair in stories.windows(2) {
        let (run, next) = (&pair[0].run, &pair[1].run);
        let slots = next.due_at.duration_since(run.due_at).as_secs();
        assert_eq!(slots, run.missed_count.max(1).cast_signed(), "promise 1: {run:#?} {next:#?}");
    }
}

/// The model never asks for the same text twice.
fn no_unsafe_call_is_repeated(cluster: &Cluster, stories: &[&Story]) {
    let calls = cluster.tools.calls().into_iter().filter(|call| call.tool == "write");
    let written: Vec<_> = calls.map(|call| text(&call.arguments["text"])).collect();
    assert_eq!(written.iter().collect::<BTreeSet<_>>().len(), written.len(), "promise 2");
    let is_intent = |event: &&Event| matches!(event, Event::ToolCalled { repeatable: false, .. });
    let intents = stories.iter().flat_map(|story| &story.events).filter(is_intent).count();
    let in_doubt = stories.iter().filter(|story| story.run.reason == Some(Reason::InDoubt)).count();
    assert!(intents > 20 && (intents - in_doubt..=intents).contains(&written.len()), "promise 2");
}

fn the_budget_holds(cluster: &Cluster, stories: &[&Story]) {
    let calls =
        cluster.model.received().iter().filter(|it| it.text.contains("thrifty now")).count();
    let day = |story: &&Story| story.run.finished_at.unwrap().as_second() / 86_400;
    let days = stories.iter().map(day).collect::<BTreeSet<_>>().len();
    assert!((1..=CENTS * days).contains(&calls), "promise 3: {calls} calls");
    assert!(stories.iter().any(|story| story.run.reason == Some(Reason::Budget)));
}

fn every_result_is_delivered_under_one_id(cluster: &Cluster, stories: &[Story]) {
    let mut ids: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for message in cluster.sink.received().iter().filter(|it| it.body["type"] == "run.finished") {
        let id = message.header("webhook-id").unwrap().to_owned();
        ids.entry(text(&message.body["run"]["run_id"])).or_default().insert(id);
    }
    // The first node sends for all until it is struck, and then another must send this again.
    let held = cluster.sink.received().iter().filter(|it| it.text.contains("unanswered")).count();
    assert!(held > NAMES.len(), "no fault struck a delivery");
    let is_result = |run: &&Run| {
        run.status == Status::Succeeded && run.disposition != Some(Disposition::Steered)
    };
    for run in stories.iter().map(|story| &story.run).filter(is_result) {
        assert_eq!(ids.get(run.run_id.as_str()).map(BTreeSet::len), Some(1), "promise 4: {run:#?}");
    }
}

fn threads_take_turns_and_hear_everything_once(stories: &[Story], said: &[String]) {
    let mut turns: Vec<_> = stories.iter().filter(|story| !story.events.is_empty()).collect();
    turns.sort_by_key(|story| (story.run.thread_id.clone(), story.run.started_at));
    for pair in turns.windows(2).filter(|pair| pair[0].run.thread_id == pair[1].run.thread_id) {
        // Two nodes' readings of the server's clock differ by their distance from it.
        let (ended, began) = (pair[0].run.finished_at.unwrap(), pair[1].run.started_at.unwrap());
        assert!(ended.duration_since(began).as_millis() < 50, "promise 6: {:#?}", pair[1].run);
    }
    assert!(said.len() > 5);
    for message in said {
        let is_it = |event: &&Event| matches!(event, Event::Input { text, .. } if text == message);
        let heard = stories.iter().flat_map(|story| &story.events).filter(is_it).count();
        assert_eq!(heard, 1, "promise 6: {message}");
    }
}
