//! What a confined job can and cannot reach, among files and servers that the test made.

use std::fs::{self, Permissions};
use std::net::{TcpListener, UdpSocket};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::path::Path;

use rota_core::ports::{Confinement, Exit, Job, Network, Sandbox};

use crate::fixture::{Machine, confinement, shell};

tests![
    this_machine_can_confine,
    the_workspace_and_the_temporary_folder_are_usable,
    files_outside_can_be_neither_read_nor_changed,
    a_read_only_workspace_cannot_be_changed,
    extra_paths_open_only_what_they_name,
    a_path_that_would_expose_a_home_is_refused,
    a_link_planted_by_a_run_widens_nothing,
    toolchains_in_the_home_run_and_their_credentials_stay_closed,
    a_program_that_was_just_installed_runs,
    the_network_is_closed_until_it_is_allowed,
    a_unix_socket_is_closed_even_with_the_network,
    the_supervisor_is_out_of_reach,
    a_job_reads_only_its_own_command_lines,
];

/// The job fails, and because it was denied something.
async fn assert_denied(machine: &Machine, job: Job) {
    let script = job.script.clone();
    let outcome = machine.run(job).await;
    let denials = ["Permission denied", "Operation not permitted", "Network is unreachable"];
    assert!(denials.iter().any(|denial| outcome.stderr.contains(denial)), "{script}: {outcome:?}");
    assert!(matches!(outcome.exit, Exit::Code(1..)), "{script}: {outcome:?}");
    assert_eq!(outcome.stdout, "", "{script}");
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o7777
}

async fn this_machine_can_confine() {
    let machine = Machine::new();
    assert_eq!(machine.sandbox().can_confine(), Ok(()));
    // The trial must leave its caller free.
    machine.put("still-writable", "");
}

async fn the_workspace_and_the_temporary_folder_are_usable() {
    let machine = Machine::new();
    let script = "set -e; echo 'echo ran' > $TMPDIR/a; mkdir d; mv $TMPDIR/a d/a; chmod 4750 d/a
        cp -p d/a b; ./b > /dev/stdout 2> /dev/null";
    assert_eq!(machine.run(machine.job(script)).await.success(), "ran\n");
    assert_eq!(mode(&machine.workspace.join("b")), 0o750);
}

async fn files_outside_can_be_neither_read_nor_changed() {
    let machine = Machine::new();
    for name in [".ssh/key", ".rota/rota.db", ".rota/workspaces/other/notes", "../tmp/shared"] {
        let file = machine.put(name, "private");
        let before = mode(&file);
        for attempt in [
            "cat $F",
            "ls ${F%/*}",
            "echo x >> $F",
            "echo x > $F.new",
            "rm -f $F",
            "mv $F .",
            "chmod 777 $F",
            "touch -c -t 200001010000 $F",
            "ln -sf $F link; cat link",
            "ln -sf $F link; chmod 777 link",
        ] {
            let job = machine.job(&format!("F={}; {attempt}", file.display()));
            assert_denied(&machine, job).await;
        }
        let linked = machine.run(machine.job(&format!("ln {} hard", file.display()))).await;
        assert_eq!(linked.exit, Exit::Code(1));
        assert_eq!((fs::read_to_string(&file).unwrap().as_str(), mode(&file)), ("private", before));
    }
}

async fn a_read_only_workspace_cannot_be_changed() {
    let machine = Machine::new();
    fs::write(machine.workspace.join("a"), "text").unwrap();
    let read_only = |script| {
        let mut job = machine.job(script);
        confinement(&mut job).writable = false;
        job
    };
    assert_eq!(machine.run(read_only("cp a $TMPDIR; cat $TMPDIR/a")).await.success(), "text");
    for script in ["echo x > a", "echo x > b", "rm -f a", "chmod 0 a", "touch a"] {
        assert_denied(&machine, read_only(script)).await;
    }
}

async fn extra_paths_open_only_what_they_name() {
    let machine = Machine::new();
    machine.put("notes/today", "text");
    let out = machine.put("out/report", "");
    machine.put("notes/other", "private");
    let job = |script: &str| {
        let mut job = machine.job(&format!("cd {}; {script}", machine.home.display()));
        confinement(&mut job).read_paths.push(machine.workspace.join("../../../notes/today"));
        confinement(&mut job).write_paths.push(out.parent().unwrap().into());
        job
    };
    machine.run(job("cat notes/today > out/report")).await.success();
    assert_eq!(fs::read_to_string(&out).unwrap(), "text");
    for script in ["cat notes/other", "echo x > notes/today"] {
        assert_denied(&machine, job(script)).await;
    }
}

async fn a_path_that_would_expose_a_home_is_refused() {
    let machine = Machine::new();
    machine.put(".rota/plans/plan.toml", "");
    symlink(&machine.home, machine.temp.join("alias")).unwrap();
    for (path, cause) in [
        (machine.home.clone(), "home"),
        (machine.home.join(".."), "home"),
        (machine.temp.join("alias"), "home"),
        (machine.home.join(".rota"), "contains rota's home"),
        (machine.home.join(".rota/plans"), "is in rota's home"),
        ("relative".into(), "not an absolute path"),
    ] {
        let (mut reads, mut writes) = (machine.job("true"), machine.job("true"));
        confinement(&mut reads).read_paths.push(path.clone());
        confinement(&mut writes).write_paths.push(path.clone());
        for job in [reads, writes, Job { dir: path, ..machine.job("true") }] {
            let fault = machine.sandbox().start(job).await.err().unwrap();
            assert!(fault.to_string().contains(cause), "{fault}");
        }
    }
}

async fn a_link_planted_by_a_run_widens_nothing() {
    let mut machine = Machine::new();
    let key = machine.put(".ssh/key", "private");
    let planted = machine.workspace.join("bin");
    symlink(key.parent().unwrap(), &planted).unwrap();

    let alias = machine.home.join("alias");
    symlink(&planted, &alias).unwrap();

    for path in [planted.clone(), planted.join(""), planted.join("."), planted.join("key"), alias] {
        let mut job = machine.job("true");
        confinement(&mut job).read_paths.push(path);
        let fault = machine.sandbox().start(job).await.err().unwrap();
        assert!(fault.to_string().contains("follows a link"), "{fault}");
    }

    machine.host.env.insert("PATH".into(), format!("{}:/usr/bin:/bin", planted.display()));
    assert_denied(&machine, machine.job("cat bin/key")).await;
}

async fn a_program_that_was_just_installed_runs() {
    let mut machine = Machine::new();
    let program = machine.put("apps/tool", "#!/bin/sh\necho ran");
    fs::set_permissions(&program, Permissions::from_mode(0o755)).unwrap();
    let folder = machine.home.join(".local/bin");
    fs::create_dir_all(&folder).unwrap();
    fs::File::open(&folder).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    machine.host.env.insert("PATH".into(), format!("/usr/bin:/bin:{}", folder.display()));

    assert_eq!(machine.run(machine.job("tool")).await.exit, Exit::Code(127));
    symlink(program, folder.join("tool")).unwrap();
    assert_eq!(machine.run(machine.job("tool")).await.success(), "ran\n");
}

async fn toolchains_in_the_home_run_and_their_credentials_stay_closed() {
    let mut machine = Machine::new();
    let home = machine.home.display().to_string();
    for (program, data) in [
        (".cargo/bin/rustup", "$RUSTUP_HOME/toolchains/data"),
        (".pyenv/shims/snake", "~/.pyenv/versions/3/data"),
        (".nvm/versions/node/v1/bin/knot", "~/.nvm/versions/node/v1/lib/data"),
        (".local/share/pipx/venvs/tool/bin/tool", "~/.local/share/pipx/venvs/tool/lib/data"),
    ] {
        machine.put(&data.replace("~/", "").replace("$RUSTUP_HOME", ".rustup"), "ok ");
        let program = machine.put(program, &format!("#!/bin/sh\ncat {}", data.replace('~', &home)));
        fs::set_permissions(program, Permissions::from_mode(0o755)).unwrap();
    }
    machine.put(".local/bin/other", "");
    machine.put("bin/other", "");
    symlink("../share/pipx/venvs/tool/bin/tool", machine.home.join(".local/bin/tool")).unwrap();
    let path = "~/.cargo/bin:~/.pyenv/shims:~/.nvm/versions/node/v1/bin:~/.local/bin:~/bin:~:.";
    machine.host.env.insert("PATH".into(), format!("/usr/bin:/bin:{}", path.replace('~', &home)));

    let outcome = machine.run(machine.job(&format!("{home}/.cargo/bin/rustup; snake; knot; tool")));
    assert_eq!(outcome.await.success(), "ok ok ok ok ");
    for secret in [
        ".cargo/credentials.toml",
        ".nvm/versions/node/v1/etc/npmrc",
        ".local/share/keyrings/login",
        "share/diary",
        ".netrc",
    ] {
        let job = machine.job(&format!("cat {}", machine.put(secret, "private").display()));
        assert_denied(&machine, job).await;
    }
}

async fn the_network_is_closed_until_it_is_allowed() {
    let machine = Machine::new();
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    for (role, address) in [("__tcp", tcp.local_addr()), ("__udp", udp.local_addr())] {
        let mut job = machine.job(&format!(r#""$ROLE" {role} {}"#, address.unwrap()));
        assert_denied(&machine, job.clone()).await;
        job.network = Network::Open;
        machine.run(job).await.success();
    }
}

async fn a_unix_socket_is_closed_even_with_the_network() {
    let machine = Machine::new();
    let _listener = UnixListener::bind(machine.host.rota_home.join("rota.sock")).unwrap();
    let mut job = machine.job(r#""$ROLE" __unix ../../rota.sock"#);
    machine.run(Job { confinement: None, ..job.clone() }).await.success();
    for network in [false, true] {
        job.network = if network { Network::Open } else { Network::Closed };
        assert_denied(&machine, job.clone()).await;
    }
}

async fn the_supervisor_is_out_of_reach() {
    let machine = Machine::new();
    let on_linux = ["cat /proc/$PPID/environ", "cat /proc/$PPID/maps", "renice -n 19 -p $PPID"];
    for script in
        on_linux.into_iter().filter(|_| cfg!(target_os = "linux")).chain(["kill -0 $PPID"])
    {
        machine.run(Job { confinement: None, ..machine.job(script) }).await.success();
        assert_denied(&machine, machine.job(script)).await;
    }
}

async fn a_job_reads_only_its_own_command_lines() {
    if cfg!(not(target_os = "linux")) {
        return;
    }
    let machine = Machine::new();
    let server =
        machine.sandbox().spawn_server(&shell("echo $$; read end # hunter2"), None).await.unwrap();
    let mut line = String::new();
    let mut said = tokio::io::BufReader::new(server.stdout);
    tokio::io::AsyncBufReadExt::read_line(&mut said, &mut line).await.unwrap();
    let pid = line.trim();
    let plain = Job { confinement: None, ..machine.job(&format!("cat /proc/{pid}/cmdline")) };
    assert!(machine.run(plain).await.success().contains("hunter2"));
    for read_paths in [vec![], vec!["/proc".into()]] {
        for attempt in [
            "cat /proc/$P/cmdline",
            "cat /proc/$P/task/$P/cmdline",
            "cat /proc/$P/environ",
            "cd /proc/$P; cat cmdline",
            "ln -s /proc/$P/cmdline $TMPDIR/stat; cat $TMPDIR/stat",
        ] {
            let mut job = machine.job(&format!("P={pid}; {attempt}"));
            *confinement(&mut job) =
                Confinement { read_paths: read_paths.clone(), ..Default::default() };
            assert_denied(&machine, job).await;
        }
    }

    let own = format!(
        "set -e; cat /proc/self/cmdline | tr '\\0' ' '; cat /proc/$$/comm /proc/{pid}/comm
        grep -c ^MemTotal /proc/meminfo; ln -s /proc/self/comm link; cat link; df . > /dev/null"
    );
    let said = "cat /proc/self/cmdline sh\nsh\n1\ncat\n";
    assert_eq!(machine.run(machine.job(&own)).await.success(), said);

    // This test stands for the daemon, so it is a process that the daemon did not start.
    let mut job = machine.job(&format!("cat /proc/{}/cmdline", std::process::id()));
    assert_denied(&machine, job.clone()).await;
    confinement(&mut job).read_paths.push("/proc".into());
    assert!(!machine.run(job).await.success().is_empty());
}
