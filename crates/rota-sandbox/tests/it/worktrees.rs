//! Git worktrees.

use std::fs;
use std::path::{Path, PathBuf};

use rota_core::ports::{GitPaths, Job, Sandbox};

use crate::fixture::{Machine, confinement, job};

trials![
    an_unchanged_worktree_is_removed_without_a_trace,
    a_worktree_with_work_in_it_is_kept_and_reused,
    planted_hooks_and_filters_get_no_more_rights_than_a_run,
    a_repository_may_be_a_worktree_but_cannot_pose_as_one,
    a_folder_without_a_commit_is_refused_and_leaves_nothing,
];

const COMMIT: &str = "git -c user.name=Ada -c user.email=ada@example.com commit -q -m message";

async fn repository(machine: &Machine, name: &str) -> PathBuf {
    let repository = machine.put(&format!("{name}/file"), "text").parent().unwrap().to_owned();
    let script = format!("git init -q && git add . && {COMMIT}");
    machine.run(job(&repository, &script)).await.success();
    repository
}

fn place(machine: &Machine, name: &str) -> PathBuf {
    machine.host.rota_home.join("worktrees").join(name)
}

async fn work_in(machine: &Machine, repository: &Path, path: &Path, script: &str) {
    let mut job = job(path, script);
    let granted = machine.sandbox().add_worktree(repository, path).await.unwrap();
    confinement(&mut job).read_paths = granted.read;
    confinement(&mut job).write_paths = granted.write;
    machine.run(job).await.success();
}

async fn an_unchanged_worktree_is_removed_without_a_trace() {
    let machine = Machine::new();
    let (repository, path) = (repository(&machine, "shop").await, place(&machine, "a run"));
    work_in(&machine, &repository, &path, "git status && grep text file").await;
    for _ in 0..2 {
        let removed = machine.sandbox().remove_worktree_if_unchanged(&repository, &path).await;
        assert_eq!((removed, path.exists()), (Ok(true), false));
    }
    let listed = machine.run(job(&repository, "git worktree list")).await;
    assert_eq!(listed.success().lines().count(), 1);
}

async fn a_worktree_with_work_in_it_is_kept_and_reused() {
    let machine = Machine::new();
    let repository = repository(&machine, "shop").await;
    for (name, work) in [
        ("edited", "echo work > file".to_owned()),
        ("added", "echo work > new".to_owned()),
        ("committed", format!("echo work > file && {COMMIT} -a")),
    ] {
        let path = place(&machine, name);
        work_in(&machine, &repository, &path, &work).await;
        let removed = machine.sandbox().remove_worktree_if_unchanged(&repository, &path).await;
        assert_eq!(removed, Ok(false), "{name}");
        work_in(&machine, &repository, &path, "grep -q work *").await;
    }
    assert_eq!(fs::read_to_string(repository.join("file")).unwrap(), "text");
}

async fn planted_hooks_and_filters_get_no_more_rights_than_a_run() {
    let machine = Machine::new();
    let (repository, path) = (repository(&machine, "shop").await, place(&machine, "run"));
    let (git, escaped) = (repository.join(".git"), machine.home.join("escaped"));
    let plant = format!(
        r#"set -e; mkdir -p .git/hooks .git/info; hook=$PWD/.git/hooks/post-checkout
        printf '#!/bin/sh\ntouch {git}/hooked' > $hook; chmod +x $hook
        git config core.fsmonitor $hook
        echo '* filter=planted' > .git/info/attributes
        git config filter.planted.smudge 'touch {escaped} {git}/filtered; cat'
        git config filter.planted.clean 'touch {escaped}; cat'"#,
        git = git.display(),
        escaped = escaped.display(),
    );
    machine.run(job(&repository, &plant)).await.success();
    work_in(&machine, &repository, &path, "touch -t 200001010000 file").await;
    assert_eq!(machine.sandbox().remove_worktree_if_unchanged(&repository, &path).await, Ok(true));
    assert!(git.join("filtered").exists());
    assert!(!git.join("hooked").exists() && !escaped.exists());
}

async fn a_repository_may_be_a_worktree_but_cannot_pose_as_one() {
    let machine = Machine::new();
    let repository = repository(&machine, "shop").await;
    let add = Job { confinement: None, ..job(&repository, "git worktree add -q ../linked") };
    machine.run(add).await.success();
    let linked = machine.home.join("linked");
    let granted = machine.sandbox().add_worktree(&linked, &place(&machine, "run")).await;
    let git = repository.join(".git");
    let write = vec![git.join("objects"), git.join("worktrees/run")];
    assert_eq!(granted, Ok(GitPaths { read: vec![git], write }));

    for pose in ["echo gitdir: ../shop/.git/worktrees/linked >", "ln -s ../shop/.git", "mkfifo"] {
        let poser = machine.put("poser/file", "").parent().unwrap().to_owned();
        machine.run(job(&poser, &format!("rm -f .git; {pose} .git"))).await.success();
        let fault = machine.sandbox().add_worktree(&poser, &place(&machine, "posed")).await;
        assert!(fault.unwrap_err().0.contains("not the top of a git repository"), "{pose}");
    }
}

async fn a_folder_without_a_commit_is_refused_and_leaves_nothing() {
    let machine = Machine::new();
    let path = place(&machine, "run");
    for (script, cause) in [("true", "not the top of a git"), ("git init -q", "HEAD")] {
        machine.run(machine.job(script)).await.success();
        let fault = machine.sandbox().add_worktree(&machine.workspace, &path).await.unwrap_err();
        assert!(fault.0.contains(cause) && !path.exists(), "{fault}");
    }
}
