//! The plans, none of which changes a policy but to name a fallback.

use rota_core::base::{PlanId, Price, Usd};
use rota_core::budget::Budget;
use rota_testkit::rig::{Rig, usd};
use serde_json::json;

pub struct Plans {
    pub all: Vec<PlanId>,
    /// Each webhook plan, with its secret.
    pub hooks: Vec<(PlanId, String)>,
    /// Each `after` plan, with the plan that it follows.
    pub dependents: Vec<(PlanId, PlanId)>,
    /// Those whose script always fails.
    pub broken: Vec<PlanId>,
    pub day_usd: Usd,
}

pub fn price() -> Price {
    Price::flat(usd(1.0), usd(20.0))
}

pub async fn create(rig: &mut Rig, tens: usize) -> Plans {
    // An ordinary day fits, and a day with a flood of events does not.
    let day_usd = usd(0.12 * tens as f64);
    rig.configure(|settings| {
        let mut spare = settings.providers["mock"].clone();
        let mut model = spare.models["small"].clone();
        model.price = Some(price());
        spare.models = [("spare".into(), model.clone())].into();
        settings.providers.get_mut("mock").unwrap().models.insert("small".into(), model);
        settings.providers.insert("other".into(), spare);
        settings.budget = Budget { day_usd: Some(day_usd), ..Budget::default() };
    });
    let mut plans =
        Plans { all: vec![], hooks: vec![], dependents: vec![], broken: vec![], day_usd };
    for ten in 0..tens {
        let script = |when: &str, text: &str| json!({"when": when, "run_as": "script", "instructions": text});
        let fields = [
            json!({"when": "daily at 09:00"}),
            json!({"when": "daily at 09:00", "instructions": "Look it up.", "tools": ["box__*"]}),
            json!({"when": "weekdays at 09:00", "policy": {"fallbacks": ["other/spare"]}}),
            json!({"when": "daily at 09:00", "instructions": "7".repeat(4000)}),
            json!({"when": format!("{} */4 * * *", ten % 60), "target_kind": "own_thread"}),
            script("0 */2 * * *", "sleep 20; echo backed up"),
            match ten % 3 {
                0 => script("30 */3 * * *", "warn the disk is full; exit 2"),
                _ => json!({"when": "daily at 17:00", "run_as": "notify"}),
            },
            json!({"when": "webhook"}),
            script("webhook", "sleep 5; cat"),
        ];
        let mut ids = Vec::new();
        for (place, mut fields) in fields.into_iter().enumerate() {
            fields["name"] = format!("plan {ten}.{place}").into();
            ids.push(rig.create(fields).await);
        }
        let dependent =
            rig.create(script(&format!("after {} succeeds", ids[7]), "sleep 30; cat")).await;
        for hook in &ids[7..] {
            let secret = rig.plan(hook).await.plan.webhook.unwrap().secret.unwrap();
            plans.hooks.push((hook.clone(), secret));
        }
        plans.broken.extend((ten % 3 == 0).then(|| ids[6].clone()));
        plans.dependents.push((dependent.clone(), ids[7].clone()));
        plans.all.extend(ids.into_iter().chain([dependent]));
    }
    plans
}
