//! A job's input, output and end.

use std::fs::File;
use std::io::{self, BufRead};
use std::os::fd::OwnedFd;
use std::time::Duration;

use rota_core::ports::{Exit, Job, Progress, Sandbox};
use rota_exec::{Program, spawn_daemon};
use rustix::process::{Pid, Signal, kill_process};

use crate::fixture::{Machine, env, finish, first_line, gone, is_running};

tests![
    input_output_and_status_pass_through,
    the_environment_is_clean,
    a_daemon_without_a_user_name_looks_it_up,
    only_a_process_that_had_to_be_ended_is_reported,
    a_job_need_not_read_its_input,
    a_job_that_cannot_start_is_a_fault_and_leaves_nothing,
    the_temporary_folder_goes_even_if_made_read_only,
    a_detached_process_ends_with_its_job,
    stopping_ends_everything_even_if_nobody_reads,
    dropping_a_job_ends_everything,
    killing_the_daemon_ends_everything,
    a_job_whose_supervisor_is_killed_is_lost_and_ended,
];

/// Leaves an orphan that has its own session and ignores `SIGTERM`, and prints its id.
const DETACH: &str = r#"trap '' TERM; mkfifo "$TMPDIR/ready"; ("$ROLE" __detach "$TMPDIR/ready" &)
    cat "$TMPDIR/ready""#;

async fn input_output_and_status_pass_through() {
    let machine = Machine::new();
    let job = Job { stdin: "é\n".repeat(100_000), ..machine.job("cat; pwd >&2; exit 3") };
    for job in [Job { confinement: None, ..job.clone() }, job] {
        let outcome = machine.run(job.clone()).await;
        assert!(outcome.stdout == job.stdin);
        assert_eq!(outcome.stderr, format!("{}\n", machine.workspace.display()));
        assert_eq!(outcome.exit, Exit::Code(3));
    }
    assert_eq!(machine.run(machine.job("kill -9 $$")).await.exit, Exit::Signal(9));
}

async fn the_environment_is_clean() {
    let machine = Machine::new();
    let script = r#"[ "$HOME" = "$TMPDIR" ] && HOME=temp
        echo $HOME $LANG $RUN $USER $LOGNAME $SHELL ${API_KEY-none} ${ROTA_SCRIPT-none}"#;
    let job = Job { env: env(&[("RUN", "r1")]), ..machine.job(script) };
    assert_eq!(machine.run(job.clone()).await.success(), "temp C r1 ada ada /bin/sh none none\n");
    assert_eq!(
        machine.run(Job { confinement: None, ..job }).await.success(),
        format!("{} C r1 ada ada /bin/sh none none\n", machine.home.display())
    );
}

async fn a_daemon_without_a_user_name_looks_it_up() {
    let mut machine = Machine::new();
    machine.host.env.remove("USER");
    let outcome = machine.run(machine.job("echo $USER; id -un || :")).await;
    let lines: Vec<_> = outcome.success().lines().collect();
    assert_eq!(lines[0], lines[1]);
}

async fn only_a_process_that_had_to_be_ended_is_reported() {
    let machine = Machine::new();
    for (script, expected) in
        [("sleep 300 &", true), ("sleep 300 & kill $!", false), ("true & wait", false)]
    {
        let mut process = machine.sandbox().start(machine.job(script)).await.unwrap();
        while process.next().await != Progress::Exit(Exit::Code(0)) {}
        assert_eq!(process.left_processes(), expected, "{script}");
    }
}

async fn a_job_need_not_read_its_input() {
    let machine = Machine::new();
    let job = Job { stdin: "x".repeat(1 << 20), ..machine.job("echo done") };
    assert_eq!(machine.run(job).await.success(), "done\n");
}

async fn a_job_that_cannot_start_is_a_fault_and_leaves_nothing() {
    let machine = Machine::new();
    let nowhere = Job { dir: machine.home.join("nowhere"), ..machine.job("true") };
    let mut lacking = Machine::new();
    lacking.host.supervisor = "/bin/sh".into();
    for (machine, job, cause) in [
        (&machine, machine.job("echo \0"), "NUL character"),
        (&machine, machine.job(&"#".repeat(3 << 20)), "too long"),
        (&machine, Job { confinement: None, ..nowhere.clone() }, "does not exist"),
        (&machine, nowhere, "does not exist"),
        (&lacking, lacking.job("true"), "cannot start the supervisor"),
    ] {
        let fault = machine.sandbox().start(job).await.err().unwrap();
        assert!(fault.to_string().contains(cause), "{fault}");
        assert_eq!(machine.leftovers(), 0);
    }
}

async fn the_temporary_folder_goes_even_if_made_read_only() {
    let machine = Machine::new();
    let script = "cd $TMPDIR && mkdir -p a/b && touch a/b/c && chmod 0 a/b a . && echo $TMPDIR";
    let outcome = machine.run(machine.job(script)).await;
    assert!(outcome.success().starts_with(machine.temp.to_str().unwrap()));
    assert_eq!(machine.leftovers(), 0);
}

async fn a_detached_process_ends_with_its_job() {
    let machine = Machine::new();
    for job in [machine.job(DETACH), Job { confinement: None, ..machine.job(DETACH) }] {
        assert!(!is_running(machine.run(job).await.success()));
    }
}

async fn stopping_ends_everything_even_if_nobody_reads() {
    let machine = Machine::new();
    let job = machine.job(&format!("{DETACH}; until [ -e go ]; do sleep 0.01; done; seq 999999"));
    let mut process = machine.sandbox().start(job).await.unwrap();
    let pid = first_line(&mut process).await;
    assert!(is_running(&pid));
    File::create(machine.workspace.join("go")).unwrap();
    process.stop().await;
    assert!(!is_running(&pid));
    assert_eq!(machine.leftovers(), 0);
    assert_eq!(finish(process).await.exit, Exit::Signal(9));
}

async fn dropping_a_job_ends_everything() {
    let machine = Machine::new();
    let job = machine.job(&format!("{DETACH}; sleep 300"));
    let mut process = machine.sandbox().start(job).await.unwrap();
    let pid = first_line(&mut process).await;
    drop(process);
    gone(&pid).await;
}

async fn killing_the_daemon_ends_everything() {
    let machine = Machine::new();
    let root = machine.home.parent().unwrap().display().to_string();
    let daemon = Program {
        command: machine.host.supervisor.display().to_string(),
        args: vec!["__daemon".into(), root, format!("{DETACH}; sleep 300")],
        ..Program::default()
    };
    let (said, log) = io::pipe().unwrap();
    let mut daemon = spawn_daemon(&daemon, OwnedFd::from(log).into()).unwrap();
    let pid = io::BufReader::new(said).lines().next().unwrap().unwrap();
    assert!(is_running(&pid) && machine.leftovers() == 1);

    daemon.kill().unwrap();
    daemon.wait().unwrap();
    gone(&pid).await;
    while machine.leftovers() > 0 {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

async fn a_job_whose_supervisor_is_killed_is_lost_and_ended() {
    let machine = Machine::new();
    let job = machine.job("sleep 300 & echo $PPID $!; wait");
    let mut process = machine.sandbox().start(job).await.unwrap();
    let line = first_line(&mut process).await;
    let (supervisor, sleeper) = line.split_once(' ').unwrap();
    kill_process(Pid::from_raw(supervisor.parse().unwrap()).unwrap(), Signal::KILL).unwrap();
    assert_eq!(finish(process).await.exit, Exit::Lost);
    gone(sleeper).await;
    assert_eq!(machine.leftovers(), 0);
}
