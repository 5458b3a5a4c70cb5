//! One caller's requests and plans are bounded, and cost the others nothing.

use rota_api::ops::{CreatePlan, DeletePlan, ListPlans};
use rota_api::{Code, Identity};
use rota_testkit::on_both_databases;
use rota_testkit::rig::Rig;
use serde_json::json;

on_both_databases!(
    a_caller_over_its_rate_is_refused_until_the_minute_is_over,
    a_caller_with_its_fill_of_plans_must_delete_one,
);

async fn a_caller_over_its_rate_is_refused_until_the_minute_is_over(rig: &mut Rig) {
    rig.configure(|settings| settings.caller_limits.requests_per_minute = 2);
    let list = async |who| rig.ask_as(who, ListPlans::default()).await.err().map(|it| it.code);
    for _ in 0..2 {
        for expected in [None, None, Some(Code::RateLimited)] {
            assert_eq!(list(Identity::LocalAgent).await, expected);
            assert_eq!(list(Identity::Owner).await, None);
        }
        rig.pass(60).await;
    }
}

async fn a_caller_with_its_fill_of_plans_must_delete_one(rig: &mut Rig) {
    rig.configure(|settings| settings.caller_limits.plans = 2);
    let plan = |id: &str| CreatePlan {
        request_id: Some(id.into()),
        ..Rig::creation(json!({"run_as": "notify"}))
    };
    let create = async |id| rig.ask_as(Identity::LocalAgent, plan(id)).await;
    let first = create("a").await.unwrap().plan.summary.plan_id;
    rig.update(&first, json!({"name": "edited by the owner"})).await.unwrap();
    create("b").await.unwrap();
    assert!(create("c").await.unwrap_err().message.contains("limits.plans_per_caller"));
    assert!(create("b").await.unwrap().replayed);
    for id in ["x", "y", "z"] {
        rig.ask(plan(id)).await.unwrap();
    }

    let delete = DeletePlan { plan: first.to_string(), expected_revision: None, request_id: None };
    rig.ask(delete).await.unwrap();
    create("c").await.unwrap();
    assert_eq!(create("d").await.unwrap_err().code, Code::PermissionDenied);
}
