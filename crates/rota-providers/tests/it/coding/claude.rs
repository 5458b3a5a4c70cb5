use rota_core::base::Usd;
use rota_core::plan::Permission;
use rota_core::ports::AgentKind::ClaudeCode;
use rota_core::ports::{AgentFaultKind, CodingAgent};
use serde_json::json;

use super::stand_in::{StandIn, follow, reset_time};

const HELLO: &str = r#"
    $ [ "$1" = agents ] && echo '[{"sessionId":"open"}]' && exit
    < initialize
    > {"type":"control_response","response":{"subtype":"success","response":{"models":[{"value":"opus","resolvedModel":"opus-9","supportedEffortLevels":["max"]}]}}}"#;
const TAKES: &str = r#"
    < "type":"user"
    $ printf '%s\n' "$line""#;
const SAYS: &str = r#"> {"type":"assistant","message":{"model":"opus-9","content":[{"type":"text","text":"Hi"}]}}"#;
const RESULT: &str = r#"> {"type":"result","subtype":"success","total_cost_usd":7,"model_usage_since_last_result":{"m":{"inputTokens":10,"cacheReadInputTokens":5,"costUSD":0.5}}}"#;

fn claude(turn: &[&str]) -> StandIn {
    StandIn::new(ClaudeCode, &[&[HELLO, TAKES], turn].concat())
}

#[tokio::test]
async fn a_resumed_turn_names_its_model_and_costs_only_its_own_share() {
    let mut claude = claude(&[SAYS, RESULT]);
    claude.turn_config.resume = Some("closed".into());
    (claude.turn_config.model.model, claude.turn_config.model.effort) =
        ("opus".into(), Some("max".into()));
    let mut turn = claude.begin().await;
    assert_eq!(follow(&mut *turn, true).await, ["said Hi", "ended"]);

    let used = turn.close().await;
    assert_eq!((used.cost_usd, used.model.as_deref()), (Usd::from_dollars(0.5), Some("opus-9")));
    assert_eq!(used.tokens.map(|tokens| (tokens.input, tokens.cached)), Some((15, 5)));
    let arguments = claude.file("arguments");
    assert!(arguments.contains("--model=opus\n--effort=max\n"), "{arguments}");
    assert!(arguments.ends_with("--resume=closed\n"), "{arguments}");
    assert!(!arguments.contains("the-token"));
}

#[tokio::test]
async fn usage_of_the_wrong_type_fails_the_turn() {
    for (figure, mistyped) in [(":10,", r#":"10","#), (":0.5", r#":"0.5""#)] {
        let claude = claude(&[&RESULT.replace(figure, mistyped)]);
        let steps = follow(&mut *claude.begin().await, true).await;
        assert!(steps.last().unwrap().contains("cannot read"), "{steps:?}");
    }
}

#[tokio::test]
async fn a_conversation_that_is_open_is_never_resumed() {
    let mut claude = claude(&[]);
    claude.turn_config.resume = Some("open".into());
    assert_eq!(claude.refusal().await.kind, AgentFaultKind::Held);
    assert_eq!(claude.file("arguments"), "agents\n--json\n");
    let refusal = claude.agent.hand_over("open", "Go.").await.unwrap_err();
    assert_eq!(refusal.kind, AgentFaultKind::Unsupported);
}

#[tokio::test]
async fn read_only_takes_away_every_tool_that_changes_things() {
    let mut claude = claude(&[RESULT]);
    claude.turn_config.permission = Permission::ReadOnly;
    claude.begin().await;
    assert!(claude.file("arguments").contains("--tools=Read,Glob,Grep\n--strict-mcp-config\n"));
}

#[tokio::test]
async fn background_tasks_are_turned_off_and_any_that_start_all_the_same_are_awaited() {
    let tasks = |list: &str| {
        format!(r#"> {{"type":"system","subtype":"background_tasks_changed","tasks":[{list}]}}"#)
    };
    let notes = r#"$ echo "$CLAUDE_CODE_DISABLE_BACKGROUND_TASKS" > "$HOME/disabled""#;
    let claude =
        claude(&[notes, &tasks(r#"{"task_id":"a"}"#), RESULT, &tasks(""), TAKES, SAYS, RESULT]);
    assert_eq!(follow(&mut *claude.begin().await, true).await, ["said Hi", "ended"]);
    assert_eq!(claude.file("disabled"), "1\n");
}

#[tokio::test]
async fn rotas_home_is_denied_below_full_apart_from_a_workspace_within_it() {
    let home = tempfile::tempdir().unwrap();
    let workspace = home.path().join("workspaces/default");
    for folder in [&workspace, &home.path().join("logins")] {
        std::fs::create_dir_all(folder).unwrap();
    }
    for (permission, dir, denied) in [
        (Permission::Auto, "/".into(), vec!["**"]),
        (Permission::Ask, workspace, vec!["*.*", "logins/**"]),
        (Permission::Full, "/".into(), vec![]),
    ] {
        let mut claude = claude(&[]);
        (claude.turn_config.permission, claude.turn_config.dir) = (permission, dir);
        claude.turn_config.rota_home = home.path().into();
        claude.begin().await;
        let start = format!("--disallowedTools=Read(/{}/", home.path().display());
        let arguments = claude.file("arguments");
        let rules =
            arguments.lines().filter_map(|line| line.strip_prefix(&start)?.strip_suffix(')'));
        assert_eq!(Vec::from_iter(rules), denied);
    }
}

#[tokio::test]
async fn a_request_for_permission_gets_its_answer() {
    for (allow, behavior) in [(true, "allow"), (false, "deny")] {
        let asks = r#"
            > {"type":"control_request","request_id":"r","request":{"subtype":"can_use_tool","tool_name":"Bash","input":{"command":"x"}}}
            < behavior
            > {"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t","content":"out"}]}}"#;
        let claude = claude(&[asks, RESULT]);
        let seen = follow(&mut *claude.begin().await, allow).await;
        assert_eq!(seen, [r#"asked Bash {"command":"x"}"#, "got out", "ended"]);
        let response = &claude.received("behavior")["response"];
        assert_eq!(
            (&response["request_id"], &response["response"]["behavior"]),
            (&json!("r"), &json!(behavior))
        );
    }
}

#[tokio::test]
async fn input_that_comes_too_late_to_steer_is_awaited_and_is_no_command() {
    let claude = claude(&[RESULT, TAKES, SAYS, RESULT]);
    let mut turn = claude.begin().await;
    turn.say("/clear");
    assert_eq!(follow(&mut *turn, true).await, ["said Hi", "ended"]);
    assert_eq!(turn.close().await.cost_usd, Usd::from_dollars(1.0));
    assert_eq!(claude.received("clear")["message"]["content"], " /clear");
}

#[tokio::test]
async fn an_error_that_is_called_a_success_is_a_fault() {
    let result = r#"> {"type":"result","subtype":"success","is_error":true,"result":"No."}"#;
    for (error, expected) in
        [("unknown", "Failed: sh reported: No."), ("authentication_failed", "Auth: ")]
    {
        let message = format!(r#"> {{"type":"assistant","error":"{error}"}}"#);
        let claude = claude(&[&message, result]);
        let seen = follow(&mut *claude.begin().await, true).await;
        assert!(seen[0].starts_with(expected), "{seen:?}");
    }
}

#[tokio::test]
async fn a_model_is_listed_by_its_alias_and_its_name() {
    let found = claude(&[]).agent.list_models().await.unwrap();
    assert_eq!(found.keys().collect::<Vec<_>>(), ["default", "opus", "opus-9"]);
    assert_eq!(found["opus"].efforts, Some(vec!["max".into()]));
}

#[test]
fn the_command_that_opens_a_conversation_is_quoted() {
    let command = claude(&[]).agent.open_command("a;b", "/it's here".as_ref());
    assert_eq!(command.unwrap(), r"cd '/it'\''s here' && /bin/sh --resume 'a;b'");
}

#[tokio::test]
async fn the_users_credentials_are_denied_unless_the_project_names_them() {
    let mut claude = claude(&[]);
    let home = claude.with_credentials();
    claude.begin().await;
    let arguments = claude.file("arguments");
    let is_denied = |rule| arguments.contains(&format!("Read(/{}/{rule})", home.display()));
    assert_eq!([".ssh/**", ".netrc", ".aws/**"].map(is_denied), [true, true, false]);
}

#[tokio::test]
async fn it_is_given_the_budget_and_reports_usage_as_it_goes() {
    let calls = r#"> {"type":"assistant","message":{"id":"m","usage":{"input_tokens":7},"content":[{"type":"tool_use","name":"Bash"}]}}"#;
    let mut claude = claude(&[calls, calls, &RESULT.replace("success", "error_max_budget_usd")]);
    claude.turn_config.budget = Usd::from_dollars(0.25);
    let seen = follow(&mut *claude.begin().await, true).await;
    assert_eq!(
        [&seen[1], &seen[3], &seen[4]],
        ["used Some(7) None", "used Some(7) None", "used Some(15) Some(0.5)"]
    );
    assert!(claude.file("arguments").contains("--max-budget-usd=0.250000000\n"));
}

/// The event is the one that `RateLimitInfo` describes in the Claude Agent SDK for Python.
#[tokio::test]
async fn only_a_refused_allowance_gives_its_reset_time() {
    for (status, has_overage, api_status, expected) in [
        ("rejected", false, 429, Some(1_800_000_000)),
        ("allowed_warning", false, 429, None),
        ("rejected", true, 429, None),
        ("rejected", false, 529, None),
    ] {
        let limit =
            json!({"status": status, "resetsAt": 1_800_000_000, "isUsingOverage": has_overage});
        let event = json!({"type": "rate_limit_event", "rate_limit_info": limit});
        let result = json!({"type": "result", "is_error": true, "api_error_status": api_status});
        let claude = claude(&[&format!("> {event}\n> {result}")]);
        assert_eq!(reset_time(&claude).await, expected, "{event} {result}");
    }
}

/// The interop suite has the real Claude Code say this.
#[tokio::test]
async fn a_deleted_conversation_is_told_from_other_faults() {
    for (error, kind) in [
        ("No conversation found with session ID: old", AgentFaultKind::Gone),
        ("The transcript cannot be read", AgentFaultKind::Failed),
    ] {
        let result =
            json!({"type": "result", "subtype": "error_during_execution", "errors": [error]});
        let lists_none = r#"$ [ "$1" = agents ] && echo '[]' && exit"#;
        let mut claude = StandIn::new(ClaudeCode, &[lists_none, &format!("> {result}")]);
        claude.turn_config.resume = Some("old".into());
        assert_eq!(claude.refusal().await.kind, kind);
    }
}
