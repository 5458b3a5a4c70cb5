//! `[plugins.NAME]`.

use std::fs;
use std::os::unix::fs::symlink;

use super::*;
use crate::workbench::output;

fn configure(home: &Home, settings: &str) {
    home.configure(format!(
        "{LISTEN}projects.shop.dir = '~/shop'\n[plugins.ops]\ndir = '~/ops'\n{settings}"
    ));
}

async fn with_plugin(file: &str, toml: &str) -> Home {
    let home = crate::home();
    fs::create_dir(home.user_dir().join("shop")).unwrap();
    put(home.user_dir().join("ops").join(file), toml);
    configure(&home, "");
    home.start().await;
    home
}

#[tokio::test]
async fn a_disabled_plugin_disarms_its_plans_and_keeps_their_history() {
    let home = with_plugin("p.toml", NOTE).await;
    declare(&home, "p", &format!("{NOTE}name = 'mine'"));
    assert_eq!(show(&home, "p").await["source"]["plugin"], "ops");
    home.ok(&["run", "p", "--wait"]).await;

    configure(&home, "enabled = false");
    assert_eq!(show(&home, "p").await["suspended_reason"], "plugin_disabled");
    assert_says(&refusal(&home, &["run", "p"]).await, "the plugin ops");
    assert_eq!(show(&home, "mine").await["state"], "active");

    configure(&home, "enabled = true");
    assert_eq!(show(&home, "p").await["state"], "active");
    assert_eq!(all(&home, &["runs", "p"], "runs").await.len(), 1);
}

#[tokio::test]
async fn a_plugin_may_keep_its_plans_apart_and_work_in_its_own_folder() {
    let script = SCRIPT.replace("echo one", "cat other.toml");
    let home = with_plugin("plans/p.toml", &format!("{script}project = '..'")).await;
    put(home.user_dir().join("ops/other.toml"), "no = 'plan'");
    assert_eq!(output(&home.ok(&["run", "p", "--wait"]).await["run"]), "no = 'plan'");
    assert!(reports(&home).await.is_empty());
}

#[tokio::test]
async fn the_file_is_checked_again_when_the_plan_before_it_ends() {
    let script = SCRIPT.replace("echo one", "rm plans/second.toml");
    // No sandboxed script can remove a plan file.
    let plan = format!("{script}project = '..'\npermission = 'full'");
    let home = with_plugin("plans/first.toml", &plan).await;
    configure(&home, "max_permission = 'full'");
    home.ok(&["reload"]).await;
    let dependent = NOTE.replace("2090-01-01 09:00", "after first succeeds");
    put(home.user_dir().join("ops/plans/second.toml"), &dependent);
    home.ok(&["run", "first", "--wait"]).await;
    let run = all(&home, &["runs", "second"], "runs").await.remove(0);
    assert_eq!(run["status"], "skipped");
    assert_eq!(run["reason"], "suspended");
}

#[tokio::test]
async fn a_plan_never_has_more_than_its_plugins_permission() {
    let home = with_plugin("p.toml", &format!("{NOTE}permission = 'auto'")).await;
    assert_says(&reports(&home).await[0], "line 4: permission: this plugin may have at most ask");
    assert!(all(&home, &["list"], "plans").await.is_empty());

    configure(&home, "max_permission = 'auto'");
    put(home.user_dir().join("ops/usual.toml"), NOTE);
    assert_eq!(show(&home, "p").await["state"], "active");
    assert_eq!(show(&home, "usual").await["permission"], "ask");

    configure(&home, "max_permission = 'read-only'");
    assert_eq!(show(&home, "p").await["suspended_reason"], "file_broken");
    assert_eq!(show(&home, "usual").await["permission"], "read-only");
}

#[tokio::test]
async fn a_plugin_reaches_only_its_own_folder_and_the_projects_that_it_is_given() {
    let home = with_plugin("p.toml", &format!("{NOTE}project = 'shop'")).await;
    assert_says(&reports(&home).await[0], "project: this plugin may not use this project");
    configure(&home, "projects = ['shop']");
    assert_eq!(show(&home, "p").await["project"], "shop");

    let ops = home.user_dir().join("ops");
    symlink(put(home.user_dir().join("diary"), "Dear diary"), ops.join("link")).unwrap();
    for (name, path) in [("a", "~/diary"), ("b", "../diary"), ("c", "link")] {
        let toml = NOTE.replace("instructions = 'one'", &format!("instructions_file = '{path}'"));
        put(ops.join(format!("{name}.toml")), &toml);
        let said = format!("{name}.toml, line 3: instructions_file: must be within the plugin's");
        assert_says(&reports(&home).await[0], &said);
    }
}

#[tokio::test]
async fn a_folder_that_vanishes_is_named_and_its_return_is_noticed() {
    let home = with_plugin("p.toml", NOTE).await;
    let (ops, away) = (home.user_dir().join("ops"), home.user_dir().join("away"));
    fs::rename(&ops, &away).unwrap();
    assert_says(&home.ok(&["status"]).await["warnings"].to_string(), "cannot read the plans in");
    assert_eq!(all(&home, &["inbox"], "items").await[0]["type"], "plan.suspended");
    fs::rename(&away, &ops).unwrap();
    assert_eq!(show(&home, "p").await["state"], "active");
}
