//! Servers, the detached daemon and short commands.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::time::Duration;

use rota_exec::{Program, Server, run_program, spawn_daemon};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use crate::fixture::{Machine, TIME_LIMIT, env, gone, shell};

tests![
    a_server_talks_over_its_streams_and_sees_only_its_own_variables,
    dropping_the_guard_ends_the_servers_tree,
    a_servers_errors_are_kept_as_a_bounded_tail,
    a_missing_program_or_folder_is_named,
    a_daemon_has_its_own_session_and_none_of_the_callers_descriptors,
    a_program_gives_its_status_and_bounded_output,
    a_program_that_overruns_is_a_fault,
];

async fn a_server_talks_over_its_streams_and_sees_only_its_own_variables() {
    let machine = Machine::new();
    let script = "while read line; do echo $line $HOME $LANG $MINE ${API_KEY-unset}; done";
    let program = Program { env: env(&[("MINE", "mine")]), ..shell(script) };
    let Server { mut stdin, mut stdout, guard: _guard } =
        machine.sandbox().spawn_server(&program, None).await.unwrap();
    stdin.write_all(b"hello\n").await.unwrap();
    drop(stdin);
    let mut said = String::new();
    stdout.read_to_string(&mut said).await.unwrap();
    assert_eq!(said, format!("hello {} C mine unset\n", machine.home.display()));
}

async fn dropping_the_guard_ends_the_servers_tree() {
    let program = shell("trap '' TERM; sleep 300 & echo $!; wait");
    let server = Machine::new().sandbox().spawn_server(&program, None).await.unwrap();
    let pid = BufReader::new(server.stdout).lines().next_line().await.unwrap().unwrap();
    drop(server.guard);
    gone(&pid).await;
}

async fn a_servers_errors_are_kept_as_a_bounded_tail() {
    let program = shell("printf '%0100000d last' 0 >&2");
    let server = Machine::new().sandbox().spawn_server(&program, None).await.unwrap();
    while !server.guard.stderr_tail().ends_with("last") {
        tokio::task::yield_now().await;
    }
    assert_eq!(server.guard.stderr_tail().len(), 4096);
}

async fn a_missing_program_or_folder_is_named() {
    let machine = Machine::new();
    let absent = Program { command: "absent".into(), ..shell("hunter2") };
    let homeless = Program { dir: Some(machine.home.join("nowhere")), ..shell("hunter2") };
    for (program, cause) in [(absent, "`absent`: no such program"), (homeless, "nowhere does not")]
    {
        let served = machine.sandbox().spawn_server(&program, None).await.err().unwrap();
        assert!(served.0.contains(cause) && !served.0.contains("hunter2"), "{served}");
        assert_eq!(run_program(&program, TIME_LIMIT).await, Err(served));
    }
}

async fn a_daemon_has_its_own_session_and_none_of_the_callers_descriptors() {
    let machine = Machine::new();
    let log = machine.home.join("log");
    let inheritable = rustix::io::dup(File::open(&machine.home).unwrap()).unwrap();
    let script = format!(
        "test -e /dev/fd/{} && echo leaked; read line || echo $MINE ${{HOME-unset}} >&2",
        inheritable.as_raw_fd()
    );
    let program = Program { env: env(&[("MINE", "mine")]), ..shell(&script) };
    let mut child = spawn_daemon(&program, File::create(&log).unwrap()).unwrap();
    let pid = rustix::process::Pid::from_child(&child);
    assert_eq!(rustix::process::getsid(Some(pid)), Ok(pid));
    assert!(child.wait().unwrap().success());
    assert_eq!(fs::read_to_string(log).unwrap(), "mine unset\n");
}

async fn a_program_gives_its_status_and_bounded_output() {
    let program = shell("printf '%02000000d' 0; echo oops >&2; exit 3");
    let finished = run_program(&program, TIME_LIMIT).await.unwrap();
    assert_eq!((finished.code, finished.stdout.len()), (Some(3), 1 << 20));
    assert_eq!(finished.stderr, "oops\n");
}

async fn a_program_that_overruns_is_a_fault() {
    let fault = run_program(&shell("sleep 300"), Duration::from_millis(20)).await.unwrap_err();
    assert_eq!(fault.0, "`/bin/sh` did not finish within 20ms");
}
