//! Prechecks in a real shell.

use serde_json::Value;

use crate::workbench::{Bench, assert_failed, output, put};

/// The precheck that `docs/scripts.md` shows.
fn manuals_precheck() -> &'static str {
    let (_, rest) = include_str!("../../docs/scripts.md").split_once("--precheck '").unwrap();
    rest.split_once("'\n```").unwrap().0
}

fn errors(count: usize) -> String {
    (0..count).map(|n| format!("ERROR {n:06} {}\nINFO fine\n", "x".repeat(80))).collect()
}

async fn run_on(bench: &Bench, plan: &str, log: &str) -> Value {
    put(bench.home.work_dir().join("app.log"), log);
    bench.run(plan).await
}

#[tokio::test]
async fn the_manuals_precheck_finds_each_error_once_in_a_log_of_any_size() {
    let bench = Bench::start().await;
    let plan = bench.add("grep -c ERROR", &["--script", "--precheck", manuals_precheck()]).await;
    assert_eq!(run_on(&bench, &plan, "").await["status"], "skipped");
    assert_eq!(output(&run_on(&bench, &plan, &errors(5000)).await), "5000\n");
    assert_eq!(run_on(&bench, &plan, &errors(5000)).await["status"], "skipped");
    assert_eq!(output(&run_on(&bench, &plan, &errors(5002)).await), "2\n");
    assert_eq!(output(&run_on(&bench, &plan, "ERROR in a new log\n").await), "1\n");

    std::fs::remove_file(bench.home.work_dir().join("app.log")).unwrap();
    assert_failed(&bench.run(&plan).await, "precheck", "app.log");
}

#[tokio::test]
async fn a_precheck_may_keep_every_line_that_it_has_seen() {
    let bench = Bench::start().await;
    let precheck = r#"grep -vxFf "$ROTA_STATE" app.log || exit; cat app.log > "$ROTA_STATE""#;
    let plan = bench.add("grep -c ERROR", &["--script", "--precheck", precheck]).await;
    assert_eq!(output(&run_on(&bench, &plan, &errors(5000)).await), "5000\n");
    assert_eq!(output(&run_on(&bench, &plan, &errors(5002)).await), "2\n");
}

#[tokio::test]
async fn a_script_is_not_given_part_of_a_finding_and_the_finding_is_not_lost() {
    let home = crate::home();
    let precheck = r#"[ -s "$ROTA_STATE" ] && exit 1; echo seen > "$ROTA_STATE"; seq 400000"#;
    let add =
        ["add", "2090-01-01 09:00", "wc -l", "--script", "--name=import", "--precheck", precheck];
    home.ok(&add).await;
    let run = home.json(&["run", "import", "--wait"]).await["run"].take();
    assert_eq!((&run["status"], &run["reason"]), (&"failed".into(), &"limit".into()));
    assert!(run["error"].as_str().unwrap().contains("output_kb"));
    home.configure("[limits]\noutput_kb = 4096");
    home.ok(&["restart"]).await;
    let run = home.ok(&["run", "import", "--wait"]).await["run"].take();
    assert_eq!(run["output"].as_str().unwrap().trim(), "400000");
}
