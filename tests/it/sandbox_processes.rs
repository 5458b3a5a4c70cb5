//! No process outlives its run.

use std::fs;

use rota_testkit::home::eventually;
use rustix::process::{Pid, test_kill_process};

use crate::workbench::{Bench, assert_failed, output};

/// Leaves an orphan that ignores SIGTERM, in a session of its own where `setsid` is installed.
const STRAY: &str = r#"
    ($(command -v setsid) sh -c 'trap "" TERM; echo $$ > new; mv new pid; exec sleep 120' \
        > /dev/null 2>&1 &)
    until [ -e pid ]; do sleep 0.02; done
"#;

async fn stray(bench: &Bench) -> Pid {
    let file = bench.home.work_dir().join("pid");
    eventually("the stray has started", || file.exists()).await;
    Pid::from_raw(fs::read_to_string(file).unwrap().trim().parse().unwrap()).unwrap()
}

fn is_alive(pid: Pid) -> bool {
    test_kill_process(pid).is_ok()
}

/// A run that is under way, and its stray.
async fn lingering(bench: &Bench) -> (String, Pid) {
    let run = bench.begin(&bench.add(&format!("{STRAY} sleep 120"), &["--script"]).await).await;
    let pid = stray(bench).await;
    assert!(is_alive(pid));
    (run, pid)
}

#[tokio::test]
async fn a_process_that_left_its_session_ends_with_the_script() {
    for permission in ["ask", "full"] {
        let bench = Bench::start().await;
        output(&bench.script(STRAY, &["--permission", permission]).await);
        assert!(!is_alive(stray(&bench).await), "{permission}");
    }
}

#[tokio::test]
async fn a_time_out_ends_every_process() {
    let bench = Bench::start().await;
    let run = bench.script(&format!("{STRAY} sleep 120"), &["--timeout", "3s"]).await;
    assert_failed(&run, "timeout", "policy.timeout");
    assert!(!is_alive(stray(&bench).await));
}

#[tokio::test]
async fn a_cancel_ends_every_process() {
    let bench = Bench::start().await;
    let (run, pid) = lingering(&bench).await;
    bench.home.ok(&["cancel", &run]).await;
    bench.until(&run, "cancelled").await;
    assert!(!is_alive(pid));
}

#[tokio::test]
async fn killing_the_daemon_ends_every_process_and_the_script_is_not_repeated() {
    let bench = Bench::start().await;
    let (run, pid) = lingering(&bench).await;
    bench.home.kill().await;
    eventually("the stray is gone", || !is_alive(pid)).await;

    bench.home.start().await;
    assert_eq!(bench.until(&run, "uncertain").await["run"]["reason"], "interrupted");
}
