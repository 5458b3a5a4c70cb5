//! A job's home and user, its background processes, and a machine that changes under the daemon.

use std::fs;

use rota_testkit::home::eventually;

use crate::workbench::{Bench, output, put, text};

#[tokio::test]
async fn a_plan_keeps_its_own_home_and_is_told_so_on_saving() {
    let bench = Bench::start().await;
    let script = "mkdir -p ~/backups && echo data >> ~/backups/dump.sql && cat ~/backups/dump.sql";
    let added = bench.home.ok(&["add", "2090-01-01 09:00", script, "--script"]).await;
    let plan = text(&added["plan"]["plan_id"]);
    let home = bench.home.dir().join("homes").join(plan);
    let warning = "~ is not your home but this plan's own";
    assert!(added["warnings"].to_string().contains(warning), "{added:#}");

    assert_eq!(output(&bench.run(plan).await), "data\n");
    bench.home.crash_and_restart().await;
    assert_eq!(output(&bench.run(plan).await), "data\ndata\n");
    assert!(!bench.home.user_dir().join("backups").exists());
    let other = bench.script(&format!("ls -A ~; ls {home:?} 2>&1 | grep -c denied"), &[]).await;
    assert_eq!(output(&other), "1\n");

    let linking = bench.script("ln -s ~/tools tools 2>&1 | grep -c denied; ls", &[]).await;
    assert_eq!(output(&linking), "1\n");
}

#[tokio::test]
async fn a_home_is_removed_a_month_after_its_plan() {
    let bench = Bench::start().await;
    let mut homes = Vec::new();
    for script in ["echo a > ~/file", "echo b > ~/file; chmod 500 ~"] {
        let run = bench.script(script, &[]).await;
        homes.push((bench.home.dir().join("homes").join(text(&run["plan_id"])), run));
    }
    let [(alive, _), (deleted, run)] = &homes[..] else { unreachable!() };
    bench.home.ok(&["rm", text(&run["plan_id"])]).await;
    bench.home.crash_and_restart().await;
    let mark = deleted.with_extension("deleted");
    let is_marked = || fs::read(&mark).is_ok_and(|time| !time.is_empty());
    eventually("the home is marked", is_marked).await;
    assert!(deleted.join("file").exists());

    for home in [alive, deleted] {
        put(home.with_extension("deleted"), "2020-01-01T00:00:00Z");
    }
    bench.home.crash_and_restart().await;
    let is_swept = || !deleted.exists() && !alive.with_extension("deleted").exists();
    eventually("both homes are swept", is_swept).await;
    assert!(alive.join("file").exists());
}

#[tokio::test]
async fn a_script_knows_its_user_and_shell() {
    let bench = Bench::start().await;
    let script = r#"[ "$USER" = "$(id -un)" ] && [ "$LOGNAME" = "$USER" ] && echo $SHELL"#;
    for permission in ["ask", "full"] {
        assert_eq!(output(&bench.script(script, &["--permission", permission]).await), "/bin/sh\n");
    }
}

#[tokio::test]
async fn people_are_told_of_a_background_process_that_was_ended() {
    let bench = Bench::start().await;
    assert_eq!(output(&bench.script("true & wait; echo waited", &[]).await), "waited\n");
    assert_eq!(output(&bench.script("sleep 300 & echo started", &[]).await), "started\n");
    let inbox = bench.home.ok(&["inbox"]).await.to_string();
    assert_eq!(inbox.matches("still running in the background").count(), 1, "{inbox}");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_read_only_script_cannot_read_a_servers_command_line() {
    let server =
        "[mcp_servers.tools]\ncommand = '/bin/sh'\nargs = ['-c', 'cat > /dev/null', 'hunter2']";
    let bench = Bench::with(crate::home(), server).await;
    let _listing = bench.home.spawn(&["tools"]);
    let look = r"cat /proc/[0-9]*/cmdline 2> /dev/null | tr '\0' '\n' | grep -c '^hunter.$' || :";
    let unconfined = bench.add(look, &["--script", "--permission", "full"]).await;
    while output(&bench.run(&unconfined).await) == "0\n" {}
    assert_eq!(output(&bench.script(look, &["--permission", "read-only"]).await), "0\n");
    assert_ne!(output(&bench.run(&unconfined).await), "0\n");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn scripts_run_after_an_upgrade_has_removed_the_daemons_binary() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let (installed, new) = (folder.path().join("rota"), env!("CARGO_BIN_EXE_rota"));
    fs::hard_link(new, &installed).unwrap();
    let bench = Bench::with(rota_testkit::home::Home::new(&installed), "").await;
    let mut newer = crate::home();
    newer.set_env("ROTA_HOME", bench.home.dir().to_str().unwrap());
    fs::remove_file(&installed).unwrap();

    let reply = newer.ok(&["add", "now", "echo still here", "--script", "--wait"]).await;
    assert!(reply.to_string().contains(r#""output":"still here\n""#), "{reply:#}");
    fs::hard_link(new, &installed).unwrap();
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_run_that_finds_no_descriptor_starts_once_there_are_some() {
    use rustix::process::{Resource, Rlimit, getrlimit, prlimit};
    let bench = Bench::start().await;
    let plan = bench.add("echo ran", &["--script", "--precheck", "true"]).await;
    output(&bench.run(&plan).await);
    let (daemon, usual) = (bench.home.daemon_pid().unwrap(), getrlimit(Resource::Nofile));
    let open = fs::read_dir(format!("/proc/{}/fd", daemon.as_raw_pid())).unwrap().count() as u64;
    // That leaves enough to answer commands, and too few for a job's pipes.
    let scarce = Rlimit { current: Some(open + 4), ..usual };
    let ample = prlimit(Some(daemon), Resource::Nofile, scarce).unwrap();

    let run = bench.begin(&plan).await;
    let waits = |log: &serde_json::Value| log.to_string().contains("Too many open files");
    assert_ne!(bench.home.until(&["log", &run], waits).await["run"]["status"], "failed");
    prlimit(Some(daemon), Resource::Nofile, ample).unwrap();
    assert_eq!(bench.until(&run, "succeeded").await["run"]["output"], "ran\n");
}
