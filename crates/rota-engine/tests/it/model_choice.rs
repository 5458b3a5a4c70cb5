//! How a plan gets its provider, model, effort and tier, and keeps them.

use rota_api::ops::{Options, PlanReply};
use rota_api::{Caller, Code, Conversation, Identity};
use rota_core::plan::ModelFields;
use rota_core::run::{Reason, Status};
use rota_core::settings::{Project, Provider, Settings};
use rota_testkit::on_both_databases;
use rota_testkit::rig::{Rig, calls};
use serde_json::json;

on_both_databases!(
    a_choice_is_completed_or_refused_with_the_valid_values,
    effort_and_tier_carry_over_only_with_the_same_model,
    changing_a_default_moves_only_plans_that_were_unpinned,
    a_plan_whose_model_has_gone_can_still_be_edited,
    a_full_choice_needs_no_default,
    with_no_provider_the_refusal_has_the_lines_to_add,
    what_is_omitted_comes_from_the_thread_then_the_project,
    a_provider_with_no_configured_models_is_asked,
    a_run_keeps_within_the_context_that_its_provider_lists,
    a_provider_that_the_project_no_longer_allows_is_not_called,
);

/// `provider/model effort tier`.
fn choice(reply: &PlanReply) -> String {
    let ModelFields { provider, model, effort, service_tier } = reply.plan.summary.model.clone();
    let rest = [effort, service_tier].into_iter().flatten().map(|word| format!(" {word}"));
    format!("{}/{}{}", provider.unwrap(), model.unwrap(), rest.collect::<String>())
}

/// Adds the provider `other`, with `large` and `solo`, and the project `shop`, which allows only it.
fn add_other(settings: &mut Settings) {
    let large = settings.providers["mock"].models["large"].clone();
    let models = [("large".into(), large.clone()), ("solo".into(), large)].into();
    settings.providers.insert("other".into(), Provider { models, ..Provider::default() });
    let default_model = ModelFields {
        model: Some("solo".into()),
        effort: Some("low".into()),
        ..ModelFields::default()
    };
    let shop =
        Project { providers: Some(vec!["other".into()]), default_model, ..Project::default() };
    settings.projects.insert("shop".into(), shop);
}

async fn a_choice_is_completed_or_refused_with_the_valid_values(rig: &mut Rig) {
    rig.configure(add_other);
    let cases = [
        (json!({}), Ok("mock/small")),
        (json!({"model": "large", "effort": "HIGH"}), Ok("mock/large high")),
        (json!({"model": "solo"}), Ok("other/solo")),
        (json!({"model": "other/large"}), Ok("other/large")),
        (json!({"project": "shop"}), Ok("other/solo low")),
        (json!({"project": "shop", "model": "large"}), Ok("other/large")),
        (json!({"provider": "other"}), Err(("model", "large, solo"))),
        (json!({"provider": "nobody"}), Err(("provider", "mock, other"))),
        (json!({"project": "shop", "provider": "mock"}), Err(("provider", "use: other"))),
        (json!({"model": "huge"}), Err(("model", "large, small"))),
        (json!({"effort": "high"}), Err(("effort", "takes none"))),
        (json!({"model": "large", "service_tier": "fast"}), Err(("service_tier", "flex"))),
        (
            json!({"policy": {"fallbacks": ["other/huge"]}}),
            Err(("policy.fallbacks", "large, solo")),
        ),
        (
            json!({"model": "large", "session_settings": {"turn_settings": {"model_id": "small"}}}),
            Err(("model", "give only one")),
        ),
    ];
    for (fields, expected) in cases {
        match (rig.ask(Rig::creation(fields.clone())).await, expected) {
            (Ok(reply), Ok(expected)) => assert_eq!(choice(&reply), expected, "{fields}"),
            (Err(error), Err((field, hint))) => {
                assert_eq!((error.code, &*error.fields[0].field), (Code::InvalidRequest, field));
                assert!(error.message.contains(hint), "{fields}: {error}");
            }
            (got, _) => panic!("{fields}: {got:?}"),
        }
    }
}

async fn effort_and_tier_carry_over_only_with_the_same_model(rig: &mut Rig) {
    rig.configure(add_other);
    let plan =
        rig.create(json!({"model": "large", "effort": "high", "service_tier": "flex"})).await;
    for (fields, expected) in [
        (json!({"name": "renamed", "model": null}), "mock/large high flex"),
        (json!({"effort": "low"}), "mock/large low flex"),
        (json!({"model": "large"}), "mock/large low flex"),
        (json!({"clear": ["service_tier"]}), "mock/large low"),
        (json!({"provider": "other", "model": "large"}), "other/large"),
        (json!({"model": "small"}), "mock/small"),
    ] {
        assert_eq!(choice(&rig.update(&plan, fields.clone()).await.unwrap()), expected, "{fields}");
    }
}

async fn changing_a_default_moves_only_plans_that_were_unpinned(rig: &mut Rig) {
    let pinned = rig.create(json!({})).await;
    let cleared = rig.create(json!({})).await;
    let nulled = rig.create(json!({})).await;
    rig.update(&cleared, json!({"clear": ["model"]})).await.unwrap();
    rig.update(&nulled, json!({"session_settings": {"turn_settings": null}})).await.unwrap();
    rig.configure(|settings| settings.default_model.model = Some("large".into()));

    for (plan, expected) in [(pinned, "small"), (cleared, "large"), (nulled, "large")] {
        assert_eq!(choice(&rig.plan(&plan).await), format!("mock/{expected}"));
        let run = rig.finished(&rig.run_now(&plan).await).await;
        assert_eq!(run.run.served_by.model.as_deref(), Some(expected));
        assert_eq!(rig.model.seen().pop().unwrap().model, expected);
    }
}

async fn a_plan_whose_model_has_gone_can_still_be_edited(rig: &mut Rig) {
    let plan = rig.create(json!({"model": "large", "effort": "low"})).await;
    rig.configure(|settings| {
        settings.providers.clear();
        settings.channels.clear();
    });
    let reply = rig.update(&plan, json!({"name": "kept", "enabled": false})).await.unwrap();
    assert_eq!(choice(&reply), "mock/large low");
    assert_eq!(reply.changed, ["name", "enabled"]);
}

async fn a_full_choice_needs_no_default(rig: &mut Rig) {
    rig.configure(|settings| {
        add_other(settings);
        settings.default_model = ModelFields::default();
    });
    assert_eq!(rig.ask(Rig::creation(json!({}))).await.unwrap_err().fields[0].field, "provider");
    let plan = rig.create(json!({"provider": "other", "model": "large"})).await;
    let unpinned = rig.update(&plan, json!({"clear": ["model"]})).await.unwrap_err();
    assert!(unpinned.message.contains("no default model"), "{unpinned}");
}

async fn with_no_provider_the_refusal_has_the_lines_to_add(rig: &mut Rig) {
    rig.configure(|settings| settings.providers.clear());
    let refusal = rig.ask(Rig::creation(json!({}))).await.unwrap_err();
    assert!(refusal.message.contains("[providers.local]\n"), "{refusal}");
    rig.create(json!({"run_as": "notify"})).await;
}

async fn what_is_omitted_comes_from_the_thread_then_the_project(rig: &mut Rig) {
    let talking_to = |model: &str| Caller {
        conversation: Some(Conversation {
            client: "codex".into(),
            id: "t1".into(),
            model: Some(model.into()),
            effort: Some("high".into()),
        }),
        ..Identity::LocalAgent.into()
    };
    for (model, expected) in
        [("large", "mock/large high"), ("small", "mock/small"), ("elsewhere", "mock/small")]
    {
        let reply = rig.ask_as(talking_to(model), Rig::creation(json!({}))).await.unwrap();
        assert_eq!(choice(&reply), expected);
    }
    let named = rig.ask_as(talking_to("large"), Rig::creation(json!({"model": "small"}))).await;
    assert_eq!(choice(&named.unwrap()), "mock/small");
}

async fn a_provider_with_no_configured_models_is_asked(rig: &mut Rig) {
    rig.configure(|settings| {
        settings.providers = [("mock".into(), Provider::default())].into();
        settings.default_model = ModelFields::default();
    });
    assert_eq!(choice(&rig.ask(Rig::creation(json!({}))).await.unwrap()), "mock/listed");
    let refusal = rig.ask(Rig::creation(json!({"model": "huge"}))).await.unwrap_err();
    assert!(refusal.message.contains("serves: listed"), "{refusal}");
    assert_eq!(rig.ask(Options::default()).await.unwrap().providers[0].models[0].name, "listed");
}

async fn a_run_keeps_within_the_context_that_its_provider_lists(rig: &mut Rig) {
    rig.configure(|settings| {
        settings.providers = [("mock".into(), Provider::default())].into();
        settings.default_model = ModelFields::default();
    });
    rig.model.queue([calls([("rota__remember", json!({"notes": "x".repeat(8000)}))])]);
    assert_eq!(rig.run_plan(json!({})).await.run.status, Status::Succeeded);
    let seen = rig.model.seen();
    assert_eq!(seen[0].max_output_tokens, 1000);
    assert!(seen[1].system.starts_with("Summarise"), "{}", seen[1].system);
}

async fn a_provider_that_the_project_no_longer_allows_is_not_called(rig: &mut Rig) {
    let plan = rig.create(json!({})).await;
    let closed = Project { providers: Some(Vec::new()), ..Project::default() };
    rig.configure(|settings| drop(settings.projects.insert("default".into(), closed)));
    let run = rig.finished(&rig.run_now(&plan).await).await.run;
    assert_eq!((run.status, run.reason), (Status::Failed, Some(Reason::Configuration)));
    assert!(rig.model.seen().is_empty());
}
