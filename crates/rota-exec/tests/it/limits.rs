//! Each limit, with a small cap and work that would also end by itself.

use std::time::Duration;

use rota_core::ports::{Exit, Job, Limit, Limits};

use crate::fixture::{Machine, Outcome};

tests![
    cpu_time_is_summed_over_processes_that_have_ended,
    memory_is_summed_over_the_tree,
    processes_are_counted_while_they_live,
    a_file_stops_growing_at_its_limit,
    each_stream_is_cut_with_a_notice_and_the_job_goes_on,
];

async fn run(machine: &Machine, script: &str, limits: Limits) -> Outcome {
    machine.run(Job { limits, ..machine.job(script) }).await
}

async fn cpu_time_is_summed_over_processes_that_have_ended() {
    let script = "for _ in $(seq 2000); do (i=0; while [ $i -lt 9999 ]; do i=$((i+1)); done); done";
    let limits = Limits { cpu: Duration::from_millis(300), ..Limits::default() };
    assert_eq!(run(&Machine::new(), script, limits).await.exit, Exit::Exceeded(Limit::Cpu));
}

async fn memory_is_summed_over_the_tree() {
    let script = r#"for _ in 1 2 3; do "$ROLE" __hold 30 & done; wait"#;
    let limits = Limits { memory_bytes: 64 << 20, ..Limits::default() };
    assert_eq!(run(&Machine::new(), script, limits).await.exit, Exit::Exceeded(Limit::Memory));
}

async fn processes_are_counted_while_they_live() {
    let machine = Machine::new();
    let limits = Limits { processes: 8, ..Limits::default() };
    run(&machine, "for _ in $(seq 20); do sleep 0.01; done", limits).await.success();
    let outcome = run(&machine, "for _ in $(seq 20); do (sleep 300 &); done; sleep 300", limits);
    assert_eq!(outcome.await.exit, Exit::Exceeded(Limit::Processes));
}

async fn a_file_stops_growing_at_its_limit() {
    let machine = Machine::new();
    let limits = Limits { file_bytes: 4096, ..Limits::default() };
    for script in ["dd if=/dev/zero of=big bs=1024 count=64; exit", "printf %09999d 0 > big"] {
        assert_eq!(run(&machine, script, limits).await.exit, Exit::Exceeded(Limit::FileSize));
        assert_eq!(machine.workspace.join("big").metadata().unwrap().len(), 4096);
    }
}

async fn each_stream_is_cut_with_a_notice_and_the_job_goes_on() {
    let limits = Limits { output_bytes: 5, ..Limits::default() };
    let outcome = run(&Machine::new(), "printf %0999999d 0; echo end >&2", limits).await;
    assert_eq!(outcome.success(), "00000\n[output cut at 5 bytes]\n");
    assert_eq!(outcome.stderr, "end\n");
}
