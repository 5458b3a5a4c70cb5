//! Sandboxed jobs that follow each other closely share a supervisor, and nothing else.

use std::time::Duration;

use rota_core::ports::{Exit, Job, Limits, Progress, Sandbox, StartFault};
use rustix::process::{Pid, Signal, kill_process};

use crate::fixture::{Machine, Outcome, confinement, env, first_line, gone};

tests![
    a_job_gets_no_right_variable_or_mask_of_the_one_before,
    a_job_is_not_charged_the_cpu_time_of_the_one_before,
    a_job_does_not_get_the_file_limit_of_a_broker,
    a_supervisor_that_was_told_to_end_takes_no_other_job,
    an_idle_supervisor_ends_by_itself,
    a_job_starts_although_an_idle_supervisor_was_ended,
    a_job_outside_the_sandbox_has_a_supervisor_of_its_own,
];

/// The id of the job's supervisor, and the outcome.
async fn run(machine: &Machine, job: &Job) -> (String, Outcome) {
    let script = format!("echo $PPID; {}", job.script);
    let outcome = machine.run(Job { script, ..job.clone() }).await;
    let (supervisor, stdout) = outcome.stdout.split_once('\n').unwrap();
    (supervisor.into(), Outcome { stdout: stdout.into(), ..outcome })
}

/// The outcome of `second` under the supervisor of `first`. On a busy machine that takes several tries.
async fn after(machine: &Machine, first: Job, second: Job) -> Outcome {
    loop {
        let (supervisor, outcome) = run(machine, &first).await;
        outcome.success();
        match run(machine, &second).await {
            (same, outcome) if same == supervisor => return outcome,
            _ => {}
        }
    }
}

async fn a_job_gets_no_right_variable_or_mask_of_the_one_before() {
    let machine = Machine::new();
    let notes = machine.put("notes/today", "text");
    let (file, probe) = (notes.display(), "umask; ls /proc/self/fd");
    let alone = run(&machine, &machine.job(probe)).await.1;
    let script = format!("cat {file} >&2; rm -f made; umask 777; : > made");
    let mut first = Job { env: env(&[("KEY", "secret")]), ..machine.job(&script) };
    confinement(&mut first).read_paths.push(notes.clone());

    let script = format!("{probe}; echo ${{KEY-none}}; cat {file} 2>/dev/null || echo closed");
    let second = after(&machine, first, machine.job(&script)).await;
    assert_eq!(second.success(), format!("{}none\nclosed\n", alone.success()));
    assert_eq!(second.stderr, "");
}

async fn a_job_is_not_charged_the_cpu_time_of_the_one_before() {
    let machine = Machine::new();
    // The shell's own time in user mode, in hundredths of a second.
    let busy = "until [ $(cut -d ' ' -f 14 /proc/$$/stat) -ge 50 ]; do
        i=0; while [ $i -lt 9999 ]; do i=$((i+1)); done; done";
    let limits = Limits { cpu: Duration::from_millis(400), ..Limits::default() };
    let second = Job { limits, ..machine.job("sleep 0.3") };
    assert_eq!(after(&machine, machine.job(busy), second).await.exit, Exit::Code(0));
}

async fn a_job_does_not_get_the_file_limit_of_a_broker() {
    let mut machine = Machine::new();
    let own = machine.host.supervisor.display().to_string();
    let lowering = ["-c", r#"ulimit -Sn 512; exec "$0" __supervise"#, &own];
    machine.host.supervisor_args = lowering.map(String::from).into();
    machine.host.supervisor = "/bin/sh".into();
    // The broker raises its limit when it takes this for a checkout.
    let first = machine.job(": > index.lock; rm index.lock");
    assert_eq!(after(&machine, first, machine.job("ulimit -Sn")).await.success(), "512\n");
}

async fn a_supervisor_that_was_told_to_end_takes_no_other_job() {
    let machine = Machine::new();
    let mut process = machine.sandbox().start(machine.job("echo $PPID; sleep 300")).await.unwrap();
    let supervisor = first_line(&mut process).await;
    kill_process(Pid::from_raw(supervisor.trim().parse().unwrap()).unwrap(), Signal::TERM).unwrap();
    while !matches!(process.next().await, Progress::Exit(_)) {}
    // A job that was handed to it as it ended is told to try again.
    match machine.sandbox().start(machine.job("echo $PPID")).await {
        Ok(mut next) => assert_ne!(first_line(&mut next).await, supervisor),
        Err(fault) => assert!(matches!(fault, StartFault::Shortage(_)), "{fault}"),
    }
}

async fn an_idle_supervisor_ends_by_itself() {
    let machine = Machine::new();
    gone(&run(&machine, &machine.job("true")).await.0).await;
    assert_eq!(machine.leftovers(), 0);
}

async fn a_job_starts_although_an_idle_supervisor_was_ended() {
    let machine = Machine::new();
    for signal in [Signal::KILL, Signal::TERM] {
        let supervisor = run(&machine, &machine.job("true")).await.0;
        kill_process(Pid::from_raw(supervisor.parse().unwrap()).unwrap(), signal).unwrap();
        gone(&supervisor).await;
        assert_eq!(run(&machine, &machine.job("echo ran")).await.1.success(), "ran\n");
    }
}

async fn a_job_outside_the_sandbox_has_a_supervisor_of_its_own() {
    let machine = Machine::new();
    let confined = machine.job("true");
    let before = run(&machine, &confined).await.0;
    let own = run(&machine, &Job { confinement: None, ..confined.clone() }).await.0;
    assert_ne!(own, before);
    assert_ne!(own, run(&machine, &confined).await.0);
}
