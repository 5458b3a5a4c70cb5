//! Whatever is sent as a plan or as a webhook's proof is judged without a panic, and not repeated.

use std::collections::BTreeMap;

use jiff::Timestamp;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use rota_core::access::rights::Actor;
use rota_core::define::{Context, PlanPatch, define};
use rota_core::plan::PlanSpec;
use rota_core::settings::Settings;
use rota_core::trigger::event::hook::{HEADERS, HookRequest, new_secret};
use rota_testkit::rig::object;
use serde_json::{Value, json};

const NOW: Timestamp = Timestamp::constant(1_718_216_400, 0);
const SECRET: &str = "hunter2";

const PATHS: &str = "name run_as instructions when timezone enabled project provider model effort \
    target_kind target_binding_id tools permission deliver chat_id clear hunter2 schedule \
    schedule.kind schedule.at schedule.weekdays schedule.every_minutes schedule.every_seconds \
    schedule.anchor schedule.expr schedule.end_at schedule.timezone schedule.plan_id schedule.on \
    schedule.hunter2 session_settings session_settings.turn_settings policy policy.overlap \
    policy.max_late policy.max_runs policy.jitter policy.active_hours policy.max_runs_per_day \
    policy.timeout policy.retries policy.fallbacks policy.run_usd policy.precheck policy.network \
    policy.worktree policy.max_result_bytes policy.hunter2";
const WORDS: &str = "hunter2 hunter2/hunter2 hunter2__* ! * ** , null true 0 -1 1e999 NaN 09:00 \
    25:61 08:00-08:00 30m 9999999999999d once daily weekly interval cron rrule webhook after agent \
    script notify full binding UTC Asia/Kolkata 9999-12-31T23:59:59Z 2030-01-01T00:00 FREQ=DAILY \
    mon [ [[ {\"kind\":\"daily\"} [\"a\",1] é İ \u{0} \u{202e} / .. ~";

fn word(words: &'static str) -> impl Strategy<Value = &'static str> {
    select(words.split(' ').collect::<Vec<_>>())
}

fn value() -> impl Strategy<Value = Value> {
    let edges = [json!(null), json!(true), json!(u64::MAX), json!(i64::MIN), json!(1e300)];
    let leaf = prop_oneof![
        6 => word(WORDS).prop_map(Value::from),
        2 => select(edges.to_vec()),
        2 => (-2..70).prop_map(Value::from),
        1 => vec(any::<char>(), 0..12).prop_map(|text| String::from_iter(text).into()),
    ];
    leaf.prop_recursive(2, 6, 3, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            btree_map(word(PATHS), inner, 0..3).prop_map(|fields| json!(fields)),
        ]
    })
}

fn schedule() -> impl Strategy<Value = Value> {
    select(vec![
        json!({"kind": "weekly", "at": "09:00", "weekdays": [0]}),
        json!({"kind": "interval", "every_minutes": 5}),
        json!({"kind": "once", "at": "2030-01-01T00:00"}),
    ])
}

fn set(plan: &mut Value, path: &str, value: Value) {
    match path.split_once('.') {
        None => plan[path] = value,
        Some((outer, inner)) if plan[outer].is_object() => plan[outer][inner] = value,
        Some((outer, inner)) => plan[outer] = json!({inner: value}),
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 4000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_damaged_plan_is_refused_in_few_words_or_can_be_stored_and_fired(
        schedule in schedule(),
        damage in vec((word(PATHS), value()), 1..3),
    ) {
        let mut plan = json!({"run_as": "script", "instructions": "true", "schedule": schedule});
        damage.into_iter().for_each(|(path, value)| set(&mut plan, path, value));
        let (settings, actor) = (Settings::new("/rota".into()), Actor::owner("default".into()));
        let context = Context {
            settings: &settings,
            actor: &actor,
            now: NOW,
            stored: None,
            binding: None,
            bound_to: None,
            no_sandbox: None,
        };
        match define(PlanPatch::read(object(plan)), context) {
            Ok(defined) => {
                let stored: PlanSpec = serde_json::from_value(json!(defined.spec)).unwrap();
                prop_assert!(stored.compile().is_ok());
                prop_assert_eq!(stored, defined.spec);
            }
            Err(error) => {
                prop_assert!(error.message.len() < 4000 && !error.fields.is_empty());
                prop_assert!(!json!(error).to_string().contains(SECRET), "{}", error);
            }
        }
    }

    #[test]
    fn no_headers_prove_a_secret_that_they_do_not_know(
        headers in btree_map(
            select(HEADERS.to_vec()),
            vec(word("v1, sha256= Bearer \t 1718216400 -9223372036854775808 = é hunter2"), 0..4),
            0..7,
        ),
    ) {
        let headers: BTreeMap<_, _> =
            headers.into_iter().map(|(name, words)| (name.into(), words.join(" "))).collect();
        let request = HookRequest { headers, body: SECRET.into() };
        let refusal = request.verify(&new_secret(), NOW).unwrap_err();
        prop_assert!(!refusal.message.contains(SECRET));
    }
}
