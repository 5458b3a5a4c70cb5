//! `rota connect`, against scripts that stand in for the agents.

use std::fs;

use rota_testkit::home::Home;

const ROTA: &str = env!("CARGO_BIN_EXE_rota");

/// A home whose only agent notes its arguments in `~/calls`, and then runs `script`.
fn home_with(agent: &str, script: &str) -> Home {
    let mut home = crate::home();
    // The shell reads `mcp`, the first argument, as its script. An executable that this process
    // wrote could be "busy" while another test forks.
    std::os::unix::fs::symlink("/bin/sh", home.user_dir().join(agent)).unwrap();
    fs::write(home.work_dir().join("mcp"), format!("echo \"$*\" >> ~/calls\n{script}")).unwrap();
    home.set_env("PATH", &home.user_dir().to_string_lossy());
    home
}

fn calls(home: &Home) -> String {
    let calls = fs::read_to_string(home.user_dir().join("calls")).unwrap();
    let rota = fs::canonicalize(ROTA).unwrap();
    calls.replace(rota.to_str().unwrap(), "BINARY").replace(home.dir().to_str().unwrap(), "DIR")
}

#[tokio::test]
async fn codex_also_gets_the_settings_that_its_command_cannot_make() {
    let script = r#"printf '[mcp_servers.rota]\ncommand = "rota"\n' >> "$CODEX_HOME/config.toml""#;
    let mut home = home_with("codex", script);
    let config = home.user_dir().join("config.toml");
    fs::write(&config, "model = 'mine' # kept\n").unwrap();
    home.set_env("CODEX_HOME", &home.user_dir().to_string_lossy());
    let shown = home.run(&["connect", "codex"]).await.stdout;
    assert_eq!(calls(&home), "add rota --env ROTA_HOME=DIR -- BINARY mcp\n");
    let config = fs::read_to_string(config).unwrap();
    assert!(config.starts_with("model = 'mine' # kept\n"), "{config}");
    for line in ["required = true", r#"default_tools_approval_mode = "approve""#, "OPENAI_API_KEY"]
    {
        assert!(config.contains(line) && shown.contains(line), "{config}\n{shown}");
    }
}

#[tokio::test]
async fn an_earlier_entry_in_claude_code_is_replaced() {
    let script = "[ $1 = remove ] && : > gone; [ -e gone ] || { echo already exists >&2; exit 1; }";
    let home = home_with("claude", script);
    home.ok(&["connect", "claude"]).await;
    let add = "add rota --scope user --env ROTA_HOME=DIR -- BINARY mcp\n";
    assert_eq!(calls(&home), format!("{add}remove rota --scope user\n{add}"));
}

#[tokio::test]
async fn an_agents_refusal_or_absence_is_explained() {
    let home = home_with("gemini", "echo settings are locked >&2; exit 1");
    assert!(home.run(&["connect", "gemini"]).await.stderr.contains("settings are locked"));
    assert_eq!(calls(&home), "add --scope user --env ROTA_HOME=DIR rota BINARY mcp\n");
    let absent = home.run(&["connect", "codex"]).await;
    assert!(absent.code == Some(1) && absent.stderr.contains("no such program"), "{absent:#?}");
}

#[tokio::test]
async fn without_a_home_no_settings_are_written_to_the_working_folder() {
    let mut home = home_with("claude", "true");
    home.set_env("HOME", ".");
    let refused = home.run(&["connect", "claude"]).await;
    assert!(refused.stderr.contains("set CLAUDE_CONFIG_DIR"), "{refused:#?}");
    assert!(!home.work_dir().join("settings.json").exists());
}
