//! No statement that the daemon runs by itself costs more as history grows.

use rota_api::ops::Health;
use rota_testkit::rig::{Rig, TestDatabase, calls};
use serde_json::json;

const HISTORY: [&str; 7] =
    ["runs", "events", "notices", "deliveries", "receipts", "threads", "plan_revisions"];

/// The indexes that hold only what is unfinished, unread or failed.
const SMALL: [&str; 11] = [
    "runs_waiting",
    "runs_scripts",
    "runs_open",
    "runs_manual",
    "runs_running",
    "runs_held",
    "runs_wake",
    "runs_cancelling",
    "deliveries_due",
    "deliveries_failed",
    "notices_unread",
];

/// Whether a line of a query's plan walks a table, or all of one plan's runs.
fn grows(sql: &str, line: &str) -> bool {
    let is_small = SMALL.iter().any(|index| line.contains(index));
    let scans = HISTORY.iter().any(|table| line.starts_with(&format!("SCAN {table}")));
    let walks_a_plan = line.contains("runs_of_plan") && !sql.contains("ORDER BY seq DESC LIMIT");
    let wants_few = ["finished_at IS NULL", "next_at IS NOT NULL"].iter().any(|c| sql.contains(c));
    let walks_by_seq = wants_few && line.contains("rowid>");
    scans && !is_small || walks_a_plan || walks_by_seq
}

#[tokio::test(start_paused = true)]
async fn the_daemons_statements_use_their_indexes() {
    let mut rig = Rig::new(TestDatabase::sqlite()).await;
    rig.model.queue([calls([("box__read", json!({}))])]);
    rig.model.take_seconds(70);
    rig.channel.fail(1);
    let mut plans = Vec::new();
    for overlap in ["skip", "queue", "replace"] {
        let policy = json!({"overlap": overlap, "max_runs_per_day": 9});
        let fields = json!({"when": "* * * * *", "target_kind": "own_thread", "policy": policy});
        plans.push(rig.create(fields).await);
    }
    rig.pass(200).await;
    rig.clock.jump(-3600);
    rig.restart().await;
    rig.pass(100).await;
    for plan in &plans {
        rig.update(plan, json!({"enabled": false})).await.unwrap();
    }
    rig.pass(600).await;
    rig.ask(Health {}).await.unwrap();

    let mut statements = rig.database.statements();
    statements.retain(|sql, _| HISTORY.iter().any(|table| sql.contains(table)));
    assert!(statements.len() > 30);
    let mut slow = Vec::new();
    for (sql, params) in statements {
        let explain = format!("EXPLAIN QUERY PLAN {sql}");
        let lines =
            rig.store().read(move |tx| tx.all::<((i64, i64, i64), String)>(&explain, &params));
        let lines = lines.await.unwrap().into_iter().map(|(_place, line)| line);
        let lines = lines.filter(|line| grows(&sql, line));
        slow.extend(lines.map(|line| format!("{line}: {sql}")));
    }
    assert!(slow.is_empty(), "{slow:#?}");
}

#[tokio::test(start_paused = true)]
async fn no_index_has_a_write_build_a_temporary_table() {
    let rig = Rig::new(TestDatabase::sqlite()).await;
    for table in HISTORY.into_iter().chain(["plans"]) {
        let explain = format!("EXPLAIN INSERT INTO {table} DEFAULT VALUES");
        let program = rig.store().read(move |tx| tx.all::<(i64, String)>(&explain, &[]));
        let opcodes = Vec::from_iter(program.await.unwrap().into_iter().map(|(_, opcode)| opcode));
        assert!(opcodes.iter().any(|it| it == "Insert"), "{table}");
        assert!(opcodes.iter().all(|it| it != "OpenEphemeral"), "{table}");
    }
}
