//! A plan whose record cannot be read.

use rota_api::Code;
use rota_api::ops::{DeletePlan, ListPlans, ListThreads, Overview, ViewUsage};
use rota_store::params;
use rota_testkit::on_both_databases;
use rota_testkit::rig::Rig;
use serde_json::json;

on_both_databases!(a_damaged_plan_is_named_hides_no_other_and_can_be_deleted);

async fn a_damaged_plan_is_named_hides_no_other_and_can_be_deleted(rig: &mut Rig) {
    let damaged = rig.create(json!({"name": "bad", "when": "2089-01-01 09:00"})).await;
    rig.finished(&rig.run_now(&damaged).await).await;
    for _ in 0..4 {
        rig.run_plan(json!({})).await;
    }
    let (sql, id) = ("UPDATE plan_revisions SET spec = '{' WHERE plan_id = $1", damaged.clone());
    rig.store().write(move |tx| tx.execute(sql, params![id])).await.unwrap();

    for limit in [1, 2, 50] {
        let (mut plans, mut warnings, mut cursor) = (0, Vec::new(), None);
        loop {
            let list = ListPlans { cursor, limit: Some(limit), ..ListPlans::default() };
            let page = rig.ask(list).await.unwrap();
            plans += page.plans.len();
            warnings.extend(page.warnings);
            cursor = page.next_cursor;
            if cursor.is_none() {
                break;
            }
        }
        assert_eq!((plans, warnings.len()), (4, 1));
        assert!(warnings[0].contains(&format!("`rota rm {damaged}`")), "{warnings:?}");
    }
    assert_eq!(rig.ask(Overview {}).await.unwrap().lanes.len(), 4);
    assert_eq!(rig.ask(ListThreads::default()).await.unwrap().threads.len(), 4);
    rig.ask(ViewUsage { days: None }).await.unwrap();

    let delete = || DeletePlan { plan: damaged.to_string(), ..DeletePlan::default() };
    let refusal = rig.ask_as(rota_api::Identity::LocalAgent, delete()).await.unwrap_err();
    assert_eq!(refusal.code, Code::InternalError);
    rig.ask(delete()).await.unwrap();
    assert!(rig.ask(ListPlans::default()).await.unwrap().warnings.is_empty());
}
