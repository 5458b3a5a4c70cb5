//! What an agent may change in a folder of the user's, and what waits for them.

use std::fs;

use rota_testkit::model_server::Answer;
use serde_json::json;

use crate::workbench::{Bench, is_installed, output, put, text};

fn command(text: &str) -> Answer {
    Answer::call("rota__run_command", json!({"command": text}))
}

fn writing(text: &str) -> Answer {
    Answer::call("rota__run_command", json!({"command": text, "write": true}))
}

#[tokio::test]
async fn a_command_reads_the_checkout_at_once_and_cannot_change_it() {
    if !is_installed("git") {
        return;
    }
    let bench = Bench::start().await;
    let readme = put(bench.home.work_dir().join("README.md"), "mine");
    let commit = "git init -q; git add .; git -c user.name=A -c user.email=a@b commit -qm first";
    output(&bench.script(commit, &[]).await);
    let draft = put(bench.home.work_dir().join("draft"), "mine");

    for (permission, hint) in
        [("ask", r#"again with "write": true"#), ("read-only", "only $TMPDIR")]
    {
        bench.model.script([
            command("git log --format=%s; git status -s"),
            command("echo summary > README.md; rm draft; touch ~/.profile"),
            Answer::text("Done."),
        ]);
        output(&bench.run(&bench.add("Summarise.", &["--permission", permission]).await).await);
        let told = bench.results();
        assert!(told[0].starts_with("first\n?? draft\n"), "{told:#?}");
        assert_eq!(told[1].matches("Permission denied").count(), 3, "{told:#?}");
        assert!(told[1].contains(hint), "{told:#?}");
        assert_eq!([&readme, &draft].map(|file| fs::read_to_string(file).unwrap()), ["mine"; 2]);
    }
}

#[tokio::test]
async fn a_change_waits_for_approval_which_can_be_remembered() {
    let bench = Bench::start().await;
    let file = bench.home.work_dir().join("file");
    let write = Answer::call("rota__write_file", json!({"path": "file", "content": "new\n"}));
    for change in [write, writing("echo new > file")] {
        let plan = bench.add("Change it.", &[]).await;
        for (answer, expected) in
            [(&["deny"][..], "old"), (&["approve"], "new\n"), (&["approve", "--always"], "new\n")]
        {
            put(file.clone(), "old");
            bench.model.script([change.clone(), Answer::text("Done.")]);
            let run = bench.begin(&plan).await;
            assert_eq!(bench.until(&run, "waiting").await["run"]["reason"], "approval");
            assert_eq!(fs::read_to_string(&file).unwrap(), "old");
            bench.home.ok(&[answer, &[&run]].concat()).await;
            bench.until(&run, "succeeded").await;
            assert_eq!(fs::read_to_string(&file).unwrap(), expected, "{answer:?}");
        }
        put(file.clone(), "old");
        bench.model.script([change, Answer::text("Done.")]);
        output(&bench.run(&plan).await);
        assert_eq!(fs::read_to_string(&file).unwrap(), "new\n");
    }
}

#[tokio::test]
async fn an_approved_change_still_plants_no_code() {
    let bench = Bench::start().await;
    let write = Answer::call("rota__write_file", json!({"path": ".mcp.json", "content": "{}"}));
    bench.model.script([write, command("mkdir .claude"), Answer::text("Done.")]);
    output(&bench.run(&bench.add("Plant.", &["--permission", "auto"]).await).await);
    for told in bench.results() {
        assert!(told.contains("protect") && told.contains("write_paths"), "{told}");
    }
    let run = bench.script("echo planted > .envrc", &[]).await;
    assert!(text(&run["error"]).contains("the sandbox protects"), "{run:#}");
    assert_eq!(fs::read_dir(bench.home.work_dir()).unwrap().count(), 0);

    output(&bench.script("echo mine > .envrc", &["--permission", "full"]).await);
}

#[tokio::test]
async fn no_job_changes_the_files_that_declare_plans() {
    let home = crate::home();
    let (work, plan) = (home.work_dir(), "when = '2090-01-01 09:00'\ninstructions = 'Hi'\n");
    put(work.join("linked.toml"), plan);
    fs::create_dir_all(home.dir().join("plans")).unwrap();
    std::os::unix::fs::symlink(work.join("linked.toml"), home.dir().join("plans/a.toml")).unwrap();
    fs::create_dir(work.join("ops")).unwrap();
    let bench = Bench::with(home, &format!("[plugins.ops]\ndir = {:?}", work.join("ops"))).await;
    for script in ["echo >> linked.toml", "touch ops/new.toml", "mkdir ops/plans"] {
        let run = bench.script(script, &[]).await;
        assert!(text(&run["error"]).contains("the sandbox protects"), "{run:#}");
    }
    output(&bench.script("touch other.toml ops/notes", &[]).await);
}

#[tokio::test]
async fn no_job_changes_the_instructions_of_a_declared_plan() {
    let home = crate::home();
    let script = home.work_dir().join("jobs/nightly.sh");
    put(script.clone(), "echo own");
    let plan =
        format!("when = '2090-01-01 09:00'\nrun_as = 'script'\ninstructions_file = {script:?}");
    let file = home.dir().join("plans/nightly.toml");
    put(file.clone(), &plan);
    let bench = Bench::with(home, "").await;
    for attempt in ["echo planted >> jobs/nightly.sh", "mv jobs old"] {
        let run = bench.script(attempt, &[]).await;
        assert!(text(&run["error"]).contains("the sandbox protects"), "{run:#}");
    }
    for plan_file in [Some("oops = "), None] {
        plan_file.map_or_else(|| fs::remove_file(&file), |text| fs::write(&file, text)).unwrap();
        bench.home.ok(&["restart"]).await;
        let run = bench.script("echo planted >> jobs/nightly.sh", &[]).await;
        assert!(text(&run["error"]).contains("the sandbox protects"), "{run:#}");
    }
    output(&bench.script("touch jobs/other.sh", &[]).await);
    assert_eq!(fs::read_to_string(script).unwrap(), "echo own");
}
