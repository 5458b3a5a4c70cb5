//! The spellings that outlive a release: audit actions, and the hash in a request's receipt.
//!
//! A receipt is kept for seven days. If its hash changed with an upgrade, a request that is repeated
//! after the upgrade would be refused as a conflict.

use rota_api::ops::{ListAudit, RunNow};
use rota_api::{Caller, Code, Error, Identity, Service};
use rota_core::base::digest;
use rota_core::ports::{CallOutcome, Clock, InputRequest, InputRequests, ToolFault};
use rota_store::RequestKey;
use rota_testkit::rig::{Rig, TestDatabase, calls, usd};
use serde_json::{Value, json};

/// Sends `request` in the socket's spelling, and returns the newest audit entry's action.
async fn send(rig: &Rig, request_id: Option<&str>, request: Value) -> String {
    let caller = Caller { request_id: request_id.map(Into::into), ..Identity::Owner.into() };
    rig.engine().call(caller, serde_json::from_value(request).unwrap()).await.unwrap();
    rig.ask(ListAudit::default()).await.unwrap().entries.remove(0).action
}

/// Whether the owner's request with this id has a receipt whose hash is that of `hashed`.
async fn has_receipt(rig: &Rig, request_id: &str, hashed: Value) -> bool {
    let body_hash = digest::of_json(hashed);
    let key = RequestKey { principal: "owner".into(), request_id: request_id.into(), body_hash };
    let (now, none) = (rig.clock.now(), Error::new(Code::NotFound, "there is no receipt"));
    rig.store().write(move |tx| tx.once::<Value>(&key, now, |_| Err(none))).await.is_ok()
}

#[test]
fn a_hash_is_of_compact_json_with_sorted_keys() {
    assert_eq!(
        digest::of_json(json!(["cancel", {"run": "r", "request_id": "a"}])),
        "43129cfe172dd60808e992f076645c23f4ce2feac0e02ca2a5fe6c5e55dd1911"
    );
}

#[tokio::test(start_paused = true)]
async fn operations_with_a_request_id_of_their_own() {
    let rig = Rig::new(TestDatabase::sqlite()).await;
    let said = rig.run_plan(json!({})).await.run;
    let mut waiting = Vec::new();
    for _ in ["approved", "denied"] {
        rig.model.queue([calls([("box__send", json!({"to": "ann"}))])]);
        let run = rig.run_now(&rig.create(json!({})).await).await;
        waiting.push(rig.waiting(&run).await.run.run_id);
    }
    let question = InputRequest::Question { message: "Which?".into(), schema: json!({}) };
    let needs = InputRequests { requests: [("k".into(), question)].into(), state: json!(null) };
    for outcome in [Err(ToolFault::Lost("cut off".into())), Ok(CallOutcome::Needs(needs))] {
        rig.model.queue([calls([("box__send", json!({"to": "ann"}))])]);
        rig.tools.queue([outcome]);
        let run = rig.run_now(&rig.create(json!({"permission": "auto"})).await).await;
        waiting.push(rig.waiting(&run).await.run.run_id);
    }
    let note =
        json!({"name": "note", "run_as": "notify", "instructions": "Hi", "when": "in 1 hour"});
    let update = json!({"plan": "note", "expected_revision": 1, "fields": {"enabled": false}});
    let start = |rehearse| json!({"plan": "note", "expected_revision": null, "rehearse": rehearse});
    let decide = |run, decision| json!({"run": run, "decision": decision, "digest": null});
    let approve = json!({"kind": "approve", "always": false});
    let answer = json!({"kind": "answer", "content": {}});
    for (name, hashed_name, action, mut body) in [
        ("CreatePlan", "create", "create_plan", json!({"fields": note})),
        ("UpdatePlan", "update", "update_plan", update),
        ("RunNow", "run_now", "run_now", start(false)),
        ("RunNow", "run_now", "rehearse", start(true)),
        ("DeletePlan", "delete", "delete_plan", json!({"plan": "note", "expected_revision": 2})),
        ("CancelRun", "cancel", "cancel_run", json!({"run": said.run_id})),
        ("Decide", "decide", "approve", decide(&waiting[0], approve)),
        ("Decide", "decide", "deny", decide(&waiting[1], json!({"kind": "deny"}))),
        ("Decide", "decide", "resolve", decide(&waiting[2], json!({"kind": "abandon"}))),
        ("Decide", "decide", "answer", decide(&waiting[3], answer)),
        ("Say", "say", "say", json!({"thread": said.thread_id, "text": "More"})),
    ] {
        body["request_id"] = action.into();
        assert_eq!(send(&rig, None, json!({name: body})).await, action);
        assert!(has_receipt(&rig, action, json!([hashed_name, body])).await, "{name}");
    }
}

#[tokio::test(start_paused = true)]
async fn operations_whose_caller_gives_the_request_id() {
    let mut rig = Rig::new(TestDatabase::sqlite()).await;
    rig.configure(|settings| settings.budget.day_usd = Some(usd(10.0)));
    let plan = rig.create(json!({})).await;
    let run = rig.ask(RunNow { plan: plan.to_string(), ..RunNow::default() }).await.unwrap();
    let thread = rig.finished(&run.run_id).await.run.thread_id;
    let hook = rig.create(json!({"when": "webhook"})).await;
    let fields = json!({"run_as": "notify", "instructions": "Hi", "when": "in 1 hour"});
    let file =
        json!({"path": "a.toml", "stem": "a", "plan_id": null, "fields": fields, "lines": {}});
    let token = json!({"name": "t", "scopes": ["all"], "max_permission": "ask"});
    let change = |action| json!({"thread": thread, "action": action});
    for (index, (name, action, is_replayable, body)) in [
        ("Rearm", "rearm", true, json!({"plan": null})),
        ("ResetMemory", "reset_memory", true, json!({"plan": plan})),
        ("RotateHook", "rotate_hook", true, json!({"plan": hook})),
        ("Backfill", "backfill", true, json!({"plan": plan, "from": "yesterday", "to": "now"})),
        ("ChangeThread", "archive_thread", true, change("archive")),
        ("ChangeThread", "restore_thread", true, change("restore")),
        ("ChangeThread", "delete_thread", true, change("delete")),
        ("ApplyPlans", "create_plan", true, json!({"files": [file]})),
        // Marking notices as read leaves no entry, so the one before it is still the newest.
        ("MarkRead", "create_plan", true, json!({"from": 0, "through": 1})),
        ("StartDrain", "start_drain", true, json!({"duration": "1h", "node": null})),
        ("Release", "release", true, json!({"node": null})),
        ("Redeliver", "redeliver", true, json!({"run": null})),
        ("LiftDayLimit", "lift_day_limit", true, json!({})),
        ("CreateToken", "create_token", false, token),
        ("RevokeToken", "revoke_token", true, json!({"token": "t"})),
        ("SetSecret", "set_secret", false, json!({"name": "key", "value": "hidden"})),
        ("DeleteSecret", "delete_secret", false, json!({"name": "key"})),
        ("CreateLoginCode", "create_login_code", false, json!({})),
        ("CloseSession", "close_session", true, json!({})),
    ]
    .into_iter()
    .enumerate()
    {
        let (id, request) = (index.to_string(), json!({name: body}));
        assert_eq!(send(&rig, Some(&id), request.clone()).await, action, "{name}");
        assert_eq!(has_receipt(&rig, &id, json!([name, request])).await, is_replayable, "{name}");
    }
}
