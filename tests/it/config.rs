//! The configuration as a running daemon takes it.

mod manual;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rota_testkit::home::eventually;
use rota_testkit::model_server::{Answer, ModelServer};
use rota_testkit::sink::Sink;
use serde_json::json;

use crate::home;

const PROVIDER: &str =
    "[providers.local]\nkind = 'openai-chat'\nbase_url = 'http://127.0.0.1:1'\nmodels.m = {}\n";

#[tokio::test]
async fn init_never_overwrites() {
    let home = home();
    assert_eq!(home.ok(&["init"]).await["created"], true);
    home.ok(&["reload"]).await;
    home.configure("# mine");
    assert_eq!(home.ok(&["init"]).await["created"], false);
    assert_eq!(fs::read_to_string(home.dir().join("config.toml")).unwrap(), "# mine");
}

#[tokio::test]
async fn the_command_right_after_an_edit_sees_it() {
    let home = home();
    home.start().await;
    for zone in ["Asia/Tokyo", "Asia/Seoul"] {
        home.configure(format!("timezone = '{zone}'"));
        assert_eq!(
            home.ok(&["add", "daily at 09:00", "hi", "--notify"]).await["plan"]["timezone"],
            zone
        );
    }
}

#[tokio::test]
async fn an_idle_daemon_sees_an_edit_by_itself() {
    let home = home();
    home.start().await;
    home.configure(PROVIDER);
    eventually("a reload is logged", || home.log().contains("configuration reloaded")).await;
}

#[tokio::test]
async fn a_broken_file_keeps_the_last_good_one_and_is_never_quoted() {
    let home = home();
    home.configure(PROVIDER);
    home.start().await;
    home.configure("\napi_key = sk-hunter2");
    let status = home.ok(&["status"]).await;
    assert_eq!(status["providers"], json!(["local"]));
    let (reload, restart) = (home.run(&["reload"]).await, home.run(&["restart"]).await);
    assert_eq!((reload.code, restart.code), (Some(1), Some(1)));
    let add = home.run(&["add", "in 1 hour", "hi", "--notify"]).await;
    for said in [status["config_error"].to_string(), reload.stderr, add.stderr, home.log()] {
        assert!(said.contains("line 2") && !said.contains("hunter2"), "{said}");
    }
    home.configure("");
    assert_eq!(home.ok(&["reload"]).await["reloaded"], true);
    assert_eq!(home.ok(&["status"]).await["config_error"], json!(null));
}

#[tokio::test]
async fn a_new_address_is_said_to_need_a_restart() {
    let home = home();
    home.start().await;
    home.configure("listen = '127.0.0.1:0'");
    assert!(home.run(&["reload"]).await.stderr.contains("`listen` needs a restart"));
    assert_eq!(home.ok(&["restart"]).await["warnings"], json!([]));
}

#[tokio::test]
async fn a_missing_variable_is_named_by_status_and_by_whatever_needs_it() {
    let home = home();
    home.configure(format!(
        "{PROVIDER}api_key = 'env:MODEL_KEY'\n[mcp_servers.a]\nurl = 'env:A_URL'"
    ));
    assert!(home.run(&["status"]).await.stdout.contains("MODEL_KEY is not set"));
    let run = home.json(&["add", "now", "hi", "--wait"]).await["run"].take();
    assert_eq!(run["reason"], "auth");
    assert!(run["error"].to_string().contains("MODEL_KEY"), "{run}");
    assert!(home.run(&["tools"]).await.stderr.contains("A_URL is not set"));
}

#[tokio::test]
async fn a_secret_that_is_set_later_is_used_and_masked_without_a_restart() {
    let (home, sink) = (home(), Sink::start().await);
    home.configure(format!(
        "channels.team = {{ kind = 'webhook', url = '{}', secret = 'secret:hook' }}\n\
         projects.default.env.HOOK = 'secret:hook'",
        sink.url()
    ));
    assert!(home.run(&["start"]).await.stderr.contains("rota secret set hook"));
    assert_eq!(
        home.run_with_input(&["secret", "set", "hook"], "hunter2hunter2\n").await.code,
        Some(0)
    );
    let add =
        home.ok(&["add", "now", "echo $HOOK", "--script", "--deliver", "team", "--wait"]).await;
    assert_eq!(add["run"]["output"], "[secret]\n");
    assert!(sink.wait_for(1).await[0].header("webhook-signature").is_some());

    let mode = fs::metadata(home.dir().join("secrets.json")).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    assert_eq!(home.run(&["secret", "list"]).await.stdout, "hook\n");
    let typed = home.run(&["secret", "set", "hook", "hunter3"]).await;
    assert!(typed.code == Some(1) && !typed.stderr.contains("hunter3"), "{typed:#?}");
    home.ok(&["secret", "rm", "hook"]).await;
    assert_eq!(home.json(&["secret", "rm", "hook"]).await["error"]["code"], "not_found");
}

#[tokio::test]
async fn a_key_exported_after_the_daemon_started_is_passed_on() {
    let (mut home, model) = (home(), ModelServer::start().await);
    model.script([Answer::text("Hello.")]);
    assert!(home.run(&["add", "now", "hi"]).await.stderr.contains("[providers.local]"));
    home.set_env("OPENAI_BASE_URL", &model.base_url());
    home.set_env("OPENAI_API_KEY", "sk-first");
    let outcome = home.run(&["add", "now", "hi", "--wait"]).await;
    assert_eq!(outcome.stdout, "Hello.\n", "{outcome:#?}");
    for part in ["restarted the daemon", "openai/small (provider from OPENAI_API_KEY)"] {
        assert!(outcome.stderr.contains(part), "{outcome:#?}");
    }
    assert_eq!(model.received()[0].header("authorization"), Some("Bearer sk-first"));

    let pid = home.daemon_pid();
    home.set_env("OPENAI_API_KEY", "sk-second");
    assert!(home.run(&["start"]).await.stderr.contains("OPENAI_API_KEY; run `rota restart`"));
    assert_eq!(home.daemon_pid(), pid);
}

#[tokio::test]
async fn plain_http_works_on_a_machine_with_no_certificates() {
    let (mut home, sink) = (home(), Sink::start().await);
    for name in ["SSL_CERT_FILE", "SSL_CERT_DIR"] {
        home.set_env(name, &home.work_dir().join("none").to_string_lossy());
    }
    home.configure(format!(
        "pass_env = ['SSL_CERT_FILE', 'SSL_CERT_DIR']\nchannels.a = {{ kind = 'webhook', url = '{}' }}",
        sink.url()
    ));
    home.ok(&["add", "now", "hi", "--notify", "--deliver", "a"]).await;
    assert_eq!(sink.wait_for(1).await[0].body["type"], "run.finished");
}

/// A proxy is sent a plain HTTP request whole (RFC 9112, section 3.2.2), so a sink can play one.
#[tokio::test]
async fn a_proxy_reaches_the_daemon_and_its_servers_unasked_and_is_not_used_for_this_machine() {
    let (mut home, proxy, local) = (home(), Sink::start().await, Sink::start().await);
    let address = proxy.url().replace("://", "://ada:hunter2@");
    let seen = home.work_dir().join("seen");
    let script = format!(
        "echo $USER $NO_PROXY $NODE_EXTRA_CA_CERTS $http_proxy | tee {} >&2",
        seen.display()
    );
    home.configure(format!(
        "channels.far = {{ kind = 'webhook', url = 'http://far.invalid/hook' }}
         channels.near = {{ kind = 'webhook', url = '{}' }}
         mcp_servers.files = {{ command = 'sh', args = ['-c', '{script}'] }}",
        local.url()
    ));
    home.start().await;
    for (name, value) in
        [("http_proxy", &*address), ("no_proxy", ".corp"), ("NODE_EXTRA_CA_CERTS", "/ca.pem")]
    {
        home.set_env(name, value);
    }
    let added = home.run(&["add", "now", "hi", "--notify", "--deliver", "far,near"]).await;
    assert!(added.stderr.contains("restarted the daemon"), "{added:#?}");
    local.wait_for(1).await;
    let proxied = proxy.wait_for(1).await;
    assert_eq!((proxied.len(), proxied[0].header("host")), (1, Some("far.invalid")));

    let shown = home.run(&["doctor"]).await.stdout;
    assert!(shown.contains("/ca.pem") && !shown.contains("hunter2"), "{shown}");
    // Claude Code finds its login in the macOS Keychain by `USER` (anthropics/claude-code#88434).
    let seen = std::fs::read_to_string(seen).unwrap();
    let (user, rest) = seen.split_once(' ').unwrap();
    assert!(!user.is_empty());
    assert_eq!(rest, format!(".corp,localhost,127.0.0.1,::1 /ca.pem {address}\n"));
}
