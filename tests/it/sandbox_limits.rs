//! Runaway scripts. Each would end by itself in time, should its limit ever fail.

use std::fs;

use crate::workbench::{Bench, assert_failed, output};

async fn limited(limit: &str) -> Bench {
    Bench::with(crate::home(), &format!("[limits]\n{limit}")).await
}

const LONG_LOOP: &str = "n=0; while [ $n -lt 100000000 ]; do n=$((n + 1)); done";

#[tokio::test]
async fn a_busy_loop_is_stopped_by_its_cpu_time_or_its_deadline() {
    let bench = limited("cpu = '1s'").await;
    assert_failed(&bench.script(LONG_LOOP, &[]).await, "limit", "CPU time, which [limits]");

    let run = Bench::start().await.script(LONG_LOOP, &["--timeout", "1s"]).await;
    assert_failed(&run, "timeout", "policy.timeout");
}

#[tokio::test]
async fn a_memory_hog_is_stopped() {
    let bench = limited("memory_mb = 16").await;
    let hog = r"held=$(head -c 64000000 /dev/zero | tr '\0' x); sleep 60";
    assert_failed(&bench.script(hog, &[]).await, "limit", "memory, which [limits]");
}

#[tokio::test]
async fn a_disk_filler_is_stopped() {
    let bench = limited("file_mb = 1").await;
    let run = bench.script("head -c 8000000 /dev/zero > big", &[]).await;
    assert_failed(&run, "limit", "file size, which [limits]");
    assert_eq!(fs::metadata(bench.home.work_dir().join("big")).unwrap().len(), 1 << 20);
}

#[tokio::test]
async fn a_fork_loop_is_stopped_at_its_cap_even_without_the_sandbox() {
    let bench = limited("processes = 10").await;
    for permission in ["ask", "full"] {
        let forks = "for n in $(seq 40); do sleep 60 & done; wait";
        let run = bench.script(forks, &["--permission", permission]).await;
        assert_failed(&run, "limit", "processes, which [limits]");
    }
}

#[tokio::test]
async fn a_flood_of_output_is_cut_with_a_notice_and_the_script_goes_on() {
    let bench = limited("output_kb = 1").await;
    let run = bench.script("seq 200000; touch finished", &[]).await;
    let said = output(&run);
    assert!(said.starts_with("1\n2\n") && said.len() < 1300 && said.contains("cut"), "{said}");
    assert!(bench.home.work_dir().join("finished").exists());
}
