use rota_core::plan::Permission;
use rota_core::ports::AgentKind::Acp;
use rota_core::ports::{AgentFaultKind, TurnProgress};
use serde_json::json;

use super::stand_in::{StandIn, follow};

const HELLO: &str = r#"
    < initialize
    > {"id":1,"result":{"protocolVersion":1,"agentCapabilities":{"loadSession":true}}}
    < session/"#;
const WITH_MODES: &str = r#"
    > {"id":2,"result":{"sessionId":"S","modes":{"currentModeId":"yolo","availableModes":[{"id":"yolo","name":"Y"},{"id":"autoEdit","name":"E"},{"id":"default","name":"D"}]}}}
    < set_mode
    > {"id":3,"result":{}}
    < session/prompt"#;
const CHUNK: &str = r#"> {"method":"session/update","params":{"update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"Hi"}}}}"#;
const ENDS: &str = r#"> {"id":4,"result":{"stopReason":"end_turn","usage":{"inputTokens":10,"outputTokens":2,"totalTokens":12}}}"#;

#[tokio::test]
async fn replayed_history_is_no_part_of_a_resumed_turn() {
    let mut agent = StandIn::new(Acp, &[HELLO, CHUNK, WITH_MODES, CHUNK, CHUNK, ENDS]);
    agent.turn_config.resume = Some("S".into());
    let mut turn = agent.begin().await;
    assert_eq!(follow(&mut *turn, true).await, ["said HiHi", "ended"]);
    assert_eq!(
        turn.close().await.tokens.map(|tokens| (tokens.input, tokens.output)),
        Some((10, 2))
    );
    assert_eq!(agent.received("session/load")["params"]["mcpServers"][0]["name"], "rota_run");
}

#[tokio::test]
async fn what_rota_has_no_use_for_does_not_cost_a_turn_its_report() {
    let rest = r#"
        > {"method":"session/update","params":{"update":{"sessionUpdate":"agent_message_chunk","content":{"type":"video"}}}}
        > {"method":"session/update","params":{"update":{"sessionUpdate":"usage_update","cost":{"amount":0.1}}}}
        > {"id":4,"result":{"stopReason":"end_turn","usage":{"inputTokens":5,"outputTokens":3}}}"#;
    let agent = StandIn::new(Acp, &[HELLO, WITH_MODES, CHUNK, rest]);
    let mut turn = agent.begin().await;
    assert_eq!(follow(&mut *turn, true).await, ["said Hi", "ended"]);
    assert_eq!(turn.close().await.tokens.map(|tokens| (tokens.input, tokens.output)), Some((5, 3)));
}

#[tokio::test]
async fn the_mode_is_never_above_the_permission() {
    for (permission, mode) in [
        (Permission::ReadOnly, "default"),
        (Permission::Ask, "default"),
        (Permission::Auto, "default"),
    ] {
        let mut agent = StandIn::new(Acp, &[HELLO, WITH_MODES]);
        agent.turn_config.permission = permission;
        agent.begin().await;
        assert_eq!(agent.received("set_mode")["params"]["modeId"], mode);
    }
}

#[tokio::test]
async fn what_an_agent_cannot_be_told_is_refused() {
    let mut agent = StandIn::new(Acp, &[HELLO, r#"> {"id":2,"result":{"sessionId":"S"}}"#]);
    assert!(agent.refusal().await.message.contains("needs permission full"));
    (agent.turn_config.permission, agent.turn_config.model.effort) =
        (Permission::Full, Some("high".into()));
    let refusal = agent.refusal().await;
    assert!(
        refusal.kind == AgentFaultKind::Unsupported && refusal.message.contains("effort"),
        "{refusal}"
    );
}

#[tokio::test]
async fn config_options_are_found_by_their_category() {
    let options = r#"
        > {"id":2,"result":{"sessionId":"S","configOptions":[{"id":"brain","name":"Brain","category":"model","type":"select","currentValue":"small","options":[{"value":"big","name":"Big"}]}]}}
        < brain
        > {"id":3,"result":{"configOptions":[{"id":"depth","name":"Depth","category":"thought_level","type":"select","currentValue":"low","options":[{"group":"g","name":"G","options":[{"value":"high","name":"High"}]}]}]}}
        < depth
        > {"id":4,"result":{}}"#;
    let mut agent = StandIn::new(Acp, &[HELLO, options]);
    agent.turn_config.permission = Permission::Full;
    (agent.turn_config.model.model, agent.turn_config.model.effort) =
        ("big".into(), Some("high".into()));
    agent.begin().await;
    assert_eq!(agent.received("brain")["params"]["value"], "big");
    assert_eq!(
        agent.received("depth")["params"],
        json!({"configId": "depth", "sessionId": "S", "value": "high"})
    );
}

#[tokio::test]
async fn only_the_runs_own_tools_are_allowed_unasked_and_nothing_for_good() {
    let request = |id: u32, call: &str| {
        let options = r#"[{"optionId":"ever","name":"Always","kind":"allow_always"},{"optionId":"once","name":"Once","kind":"allow_once"}]"#;
        let params = format!(r#"{{"sessionId":"S","toolCall":{call},"options":{options}}}"#);
        format!(
            "> {{\"id\":{id},\"method\":\"session/request_permission\",\"params\":{params}}}\n< outcome"
        )
    };
    let own = request(
        0,
        r#"{"toolCallId":"a","_meta":{"gemini-cli":{"mcp":{"server_name":"rota_run"}}}}"#,
    );
    let command =
        request(1, r#"{"toolCallId":"b","kind":"execute","title":"mcp__rota_run__finish"}"#);
    let agent = StandIn::new(Acp, &[HELLO, WITH_MODES, &own, &command, ENDS]);
    let seen = follow(&mut *agent.begin().await, true).await;
    assert_eq!(seen, [r#"asked execute {"title":"mcp__rota_run__finish"}"#, "ended"]);
    assert_eq!(agent.received("outcome")["result"]["outcome"]["optionId"], "once");
}

#[tokio::test]
async fn an_error_is_a_fault_however_it_is_reported() {
    for (ending, expected) in [
        (r#"> {"id":4,"error":{"code":401,"message":"No."}}"#, "Auth: "),
        (
            r#"> {"id":4,"result":{"stopReason":"refusal"}}"#,
            "Failed: sh reported: the turn stopped early",
        ),
        (
            r#"> {"id":4,"result":{"stopReason":"end_turn","_meta":{"codex":{"threadStatus":{"type":"systemError"}}}}}"#,
            "Failed: sh reported: a system error",
        ),
        (
            r#"> {"id":4,"result":{"stopReason":"end_turn","usage":{"inputTokens":"many"}}}"#,
            "Failed: sh reported: something that is not valid ACP",
        ),
        (
            r#"> {"id":7,"method":"session/request_permission","params":{"sessionId":"S"}}"#,
            "Failed: sh reported: something that is not valid ACP (missing field `toolCall`)",
        ),
    ] {
        let agent = StandIn::new(Acp, &[HELLO, WITH_MODES, ending]);
        let seen = follow(&mut *agent.begin().await, true).await;
        assert!(seen[0].starts_with(expected), "{seen:?}");
    }
}

#[tokio::test]
async fn a_model_is_chosen_without_a_config_option() {
    let models = r#"
        > {"id":2,"result":{"sessionId":"S","models":{"currentModelId":"small","availableModels":[{"modelId":"big"}]}}}
        < set_model
        > {"id":3,"result":null}"#;
    let mut agent = StandIn::new(Acp, &[HELLO, models]);
    (agent.turn_config.permission, agent.turn_config.model.model) =
        (Permission::Full, "big".into());
    agent.begin().await;
    assert_eq!(agent.received("set_model")["params"], json!({"sessionId": "S", "modelId": "big"}));
}

#[tokio::test]
async fn what_the_schema_does_not_know_is_skipped_in_updates_and_shown_in_requests() {
    let unknown = r#"
        > {"method":"session/update","params":{"update":{"sessionUpdate":"weather"}}}
        > {"method":"session/update","params":{"update":{"sessionUpdate":"usage_update","used":null}}}
        > {"id":0,"method":"session/request_permission","params":{"sessionId":"S","options":[],"toolCall":{"toolCallId":"a","kind":"deploy","content":[{"type":"plan"}]}}}
        < outcome"#;
    let agent = StandIn::new(Acp, &[HELLO, WITH_MODES, unknown, ENDS]);
    let seen = follow(&mut *agent.begin().await, true).await;
    assert_eq!(seen, [r#"asked deploy {"content":[{"type":"plan"}]}"#, "ended"]);
}

#[tokio::test]
async fn an_interrupted_turn_cancels_its_open_requests() {
    let request = r#"
        > {"id":0,"method":"session/request_permission","params":{"sessionId":"S","options":[],"toolCall":{"toolCallId":"a"}}}
        < outcome
        > {"id":4,"result":{"stopReason":"cancelled"}}"#;
    let agent = StandIn::new(Acp, &[HELLO, WITH_MODES, request]);
    let mut turn = agent.begin().await;
    assert!(matches!(turn.next().await, TurnProgress::Asks(_)));
    turn.close().await;
    assert_eq!(agent.received("session/cancel")["params"]["sessionId"], "S");
    assert_eq!(agent.received("outcome")["result"], json!({"outcome": {"outcome": "cancelled"}}));
}

/// The first error is ACP's own. The others are Gemini CLI's, from its issues 28775 and 29288.
#[tokio::test]
async fn a_deleted_session_is_gone() {
    for (code, details, kind) in [
        (-32002, "", AgentFaultKind::Gone),
        (-32603, "No previous sessions found for this project.", AgentFaultKind::Gone),
        (-32603, "Invalid session identifier \"S\".", AgentFaultKind::Gone),
        (-32603, "The disk is full.", AgentFaultKind::Failed),
    ] {
        let error = json!({"code": code, "message": "Error", "data": {"details": details}});
        let mut agent =
            StandIn::new(Acp, &[HELLO, &format!("> {}", json!({"id": 2, "error": error}))]);
        agent.turn_config.resume = Some("S".into());
        assert_eq!(agent.refusal().await.kind, kind, "{error}");
    }
}
