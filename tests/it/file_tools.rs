//! `rota__read_file`, `write_file`, `list_files` and `run_command`, as a model uses them.

use std::fs;
use std::os::unix::fs::symlink;

use rota_testkit::model_server::Answer;
use serde_json::{Value, json};

use crate::workbench::{Bench, output, put};

async fn results_of(bench: &Bench, calls: Vec<(&str, Value)>) -> Vec<String> {
    bench.model.script([Answer::calls(calls), Answer::text("Done.")]);
    output(&bench.run(&bench.add("Work.", &["--permission", "auto"]).await).await);
    bench.results()
}

#[tokio::test]
async fn a_model_writes_lists_reads_and_runs_in_its_workspace() {
    let bench = Bench::start().await;
    let calls = vec![
        ("rota__write_file", json!({"path": "notes/today.md", "content": "one two"})),
        ("rota__list_files", json!({})),
        ("rota__read_file", json!({"path": "notes/today.md", "offset": 4})),
        ("rota__run_command", json!({"command": "cat notes/*; echo oops >&2; exit 3"})),
    ];
    let failed =
        "The tool reported an error.\none two\nThe command ended with exit status 3.\noops";
    assert_eq!(results_of(&bench, calls).await, ["Wrote 7 bytes.", "notes/", "two", failed]);
}

#[tokio::test]
async fn no_path_leads_out_of_the_workspace() {
    let bench = Bench::start().await;
    let (outside, work) = (bench.home.user_dir(), bench.home.work_dir());
    let private = put(outside.join("diary"), "hunter2");
    symlink(&outside, work.join("absolute")).unwrap();
    symlink("../user", work.join("relative")).unwrap();
    symlink("../user/diary", work.join("file")).unwrap();
    symlink("../user/new", work.join("dangling")).unwrap();

    let mut calls = Vec::new();
    for folder in ["../user", outside.to_str().unwrap(), "absolute", "relative"] {
        calls.push(("rota__list_files", json!({"path": folder})));
        calls.push(("rota__read_file", json!({"path": format!("{folder}/diary")})));
        calls.push(("rota__write_file", json!({"path": format!("{folder}/a/b"), "content": "x"})));
    }
    for link in ["file", "dangling"] {
        calls.push(("rota__read_file", json!({"path": link})));
        calls.push(("rota__write_file", json!({"path": link, "content": "x"})));
    }
    let count = calls.len();
    let results = results_of(&bench, calls).await;

    assert_eq!(results.len(), count);
    assert!(results.iter().all(|told| told.contains("workspace")), "{results:#?}");
    assert_eq!(fs::read_to_string(private).unwrap(), "hunter2");
    assert_eq!(fs::read_dir(outside).unwrap().count(), 1);
}

#[tokio::test]
async fn a_person_reads_and_resets_what_a_plan_remembers() {
    let bench = Bench::start().await;
    let remember = Answer::call("rota__remember", json!({"notes": "Up to page 7."}));
    bench.model.script([remember, Answer::text("Read a chapter.")]);
    let plan = bench.add("Read on.", &["--precheck", "echo seen > $ROTA_STATE"]).await;
    output(&bench.run(&plan).await);

    let shown = bench.home.run(&["memory", &plan]).await.stdout;
    for kept in ["Up to page 7.", "seen", "Read a chapter."] {
        assert!(shown.contains(kept), "{shown}");
    }
    bench.home.ok(&["memory", &plan, "--reset"]).await;
    assert_eq!(
        bench.home.run(&["memory", &plan]).await.stdout,
        "The plan remembers nothing yet.\n"
    );
}

#[tokio::test]
async fn a_model_is_told_of_bytes_that_are_not_text() {
    let bench = Bench::start().await;
    fs::write(bench.home.work_dir().join("menu"), b"caf\xe9").unwrap();
    let told = results_of(&bench, vec![("rota__read_file", json!({"path": "menu"}))]).await;
    assert!(told[0].contains("no UTF-8 character starts at offset 3"), "{told:?}");
}
