//! A reservation is a true upper bound, holds other runs back only for a while, and is charged only
//! for a call that may have been billed.

use rota_api::ops::ViewUsage;
use rota_core::base::{Price, Tokens, Usd};
use rota_core::budget::Budget;
use rota_core::ports::{ModelFaultKind, ModelInfo};
use rota_core::run::journal::Event;
use rota_store::params;
use rota_testkit::on_both_databases;
use rota_testkit::rig::{fault, says, usd};

use super::*;
use crate::triggers::{self, hook};

on_both_databases!(
    runs_wait_for_other_runs_reservations,
    an_event_waits_for_the_next_days_budget,
    input_of_a_token_a_byte_cannot_pass_a_cap,
    what_the_provider_has_counted_is_reserved_at_its_count,
    the_tier_that_served_is_reserved_for_and_charged,
    only_a_call_whose_output_began_is_charged_and_that_as_presumed,
    a_call_that_is_given_up_is_charged_only_once_its_output_began,
    every_channel_whose_plan_meets_a_shared_cap_is_told,
    a_damaged_run_is_told_of_and_gives_up_its_reservation,
);

fn priced(rig: &mut Rig, (input, output): (f64, f64), day_usd: f64) {
    rig.configure(|settings| {
        let small = settings.providers.get_mut("mock").unwrap().models.get_mut("small").unwrap();
        small.price = Some(Price::flat(usd(input), usd(output)));
        settings.budget = Budget { day_usd: Some(usd(day_usd)), ..Budget::default() };
    });
}

fn using(input: u64, output: u64, answer: Answer) -> Answer {
    let tokens = Some(Tokens { input, output, ..Tokens::default() });
    answer.map(|said| Completion { tokens, ..said })
}

async fn spent_today(rig: &Rig) -> Usd {
    rig.ask(ViewUsage::default()).await.unwrap().today.spent_usd
}

async fn reserved(rig: &Rig, run: &RunDetail) -> Vec<Usd> {
    let events = rig.events(&run.run.run_id).await.into_iter();
    let reserved = |event| match event {
        Event::ModelCalled { reserved_usd, .. } => reserved_usd,
        _ => None,
    };
    events.filter_map(reserved).collect()
}

async fn runs_wait_for_other_runs_reservations(rig: &mut Rig) {
    // Each call reserves $0.25 and costs $0.005.
    priced(rig, (0.0, 250.0), 5.0);
    rig.model.take_seconds(2);
    for _ in 0..200 {
        rig.create(json!({"when": "2027-01-04 08:01"})).await;
    }
    rig.pass(60 + 30).await;
    assert_eq!(rig.channel.texts("run.finished"), ["Done."; 200]);
    assert_eq!((spent_today(rig).await, rig.channel.attempts().len()), (usd(1.0), 200));
}

async fn an_event_waits_for_the_next_days_budget(rig: &mut Rig) {
    priced(rig, (0.0, 1000.0), 2.0);
    rig.model.answer_by(|_| using(1, 1000, says("Done.")));
    let (plan, mut runs) = (hook(rig, json!({})).await, Vec::new());
    for id in ["a", "b", "c", "d"] {
        runs.push(triggers::send(rig, &plan, id, "").await.unwrap().run_id);
    }
    rig.pass(600).await;
    assert_eq!(standing(&rig.run(&runs[2]).await), "waiting budget");
    assert_eq!(rig.channel.texts("budget.warning").len(), 1);
    rig.clock.jump(DAY);
    assert_eq!(standing(&rig.finished(&runs[3]).await), "succeeded");
    assert_eq!((rig.model.seen().len(), spent_today(rig).await), (4, usd(2.0)));
}

async fn input_of_a_token_a_byte_cannot_pass_a_cap(rig: &mut Rig) {
    priced(rig, (10.0, 0.0), 2.0);
    rig.model.take_seconds(5);
    rig.model.answer_by(|seen| {
        let bytes = seen.system.len() + json!(seen.messages).to_string().len();
        using(bytes as u64, 1, says("Done."))
    });
    for _ in 0..12 {
        rig.create(json!({"when": "2027-01-04 08:01", "instructions": "7".repeat(40_000)})).await;
    }
    rig.pass(120).await;
    assert_eq!(rig.model.seen().len(), 4);
    assert!((usd(1.6)..=usd(2.0)).contains(&spent_today(rig).await));
}

async fn what_the_provider_has_counted_is_reserved_at_its_count(rig: &mut Rig) {
    // A token costs a millionth of a dollar.
    priced(rig, (1.0, 0.0), 100.0);
    rig.model.queue([using(10_000, 1, one(read()))]);
    rig.tools.queue([gives(ToolOutput::text("x".repeat(3000)))]);
    let run = rig.run_plan(json!({"instructions": "word ".repeat(8000)})).await;
    let tokens: Vec<_> = reserved(rig, &run).await.iter().map(|it| it.nanos() / 1000).collect();
    assert!(tokens[0] > 40_000 && (13_000..13_200).contains(&tokens[1]), "{tokens:?}");
}

async fn the_tier_that_served_is_reserved_for_and_charged(rig: &mut Rig) {
    rig.configure(|settings| {
        let tiers = Some(vec!["flex".into()]);
        let info = ModelInfo { service_tiers: tiers, ..ModelInfo::default() };
        settings.providers.get_mut("mock").unwrap().models.insert("gpt-6-sol".into(), info);
    });
    // At the standard tier these tokens cost $0.10, and a full reply $0.32 or more.
    for (asked, served, dollars) in [
        (None, None, 0.1),
        (None, Some("priority"), 0.2),
        (None, Some("unheard-of"), 0.1),
        (Some("flex"), Some("flex"), 0.05),
        (Some("flex"), Some("default"), 0.1),
    ] {
        let service_tier = served.map(Into::into);
        rig.model
            .queue([using(0, 10_000, says("Done.")).map(|it| Completion { service_tier, ..it })]);
        let run = rig.run_plan(json!({"model": "gpt-6-sol", "service_tier": asked})).await;
        assert_eq!(run.run.usage.cost_usd, Some(usd(dollars)), "{asked:?} {served:?}");
        let most_output = rig.model.seen().last().unwrap().max_output_tokens;
        assert!(reserved(rig, &run).await[0] > usd(dollars * f64::from(most_output) / 10_000.0));
    }
    let (service_tier, region) = (Some("priority".into()), Some("us".into()));
    let dearest =
        using(0, 16_384, says("Done.")).map(|it| Completion { service_tier, region, ..it });
    rig.model.queue([dearest]);
    let run = rig.run_plan(json!({"model": "gpt-6-sol"})).await;
    assert_eq!(run.run.usage.cost_usd, Some(usd(0.360_448)));
    assert!(reserved(rig, &run).await[0] > usd(0.360_448));
}

async fn only_a_call_whose_output_began_is_charged_and_that_as_presumed(rig: &mut Rig) {
    priced(rig, (0.0, 1000.0), 100.0);
    let kinds = [ModelFaultKind::Busy, ModelFaultKind::Silent, ModelFaultKind::Interrupted];
    rig.model.queue(kinds.map(|kind| fault(kind, None)));
    let run = start(rig, json!({})).await;
    rig.pass(700).await;
    let usage = rig.finished(&run).await.run.usage;
    assert_eq!(rota_core::display::cost(&usage).unwrap(), "$1.02 ($1.00 presumed)");
    let total = rig.ask(ViewUsage::default()).await.unwrap().total;
    assert_eq!((total.cost_usd, total.presumed_usd), (usd(1.02), usd(1.0)));
}

async fn a_call_that_is_given_up_is_charged_only_once_its_output_began(rig: &mut Rig) {
    priced(rig, (0.0, 1000.0), 100.0);
    rig.model.take_seconds(100);
    for (answer, dollars) in [(fault(ModelFaultKind::Silent, None), 0.0), (says("Done."), 1.0)] {
        rig.model.queue([answer]);
        let run = start(rig, json!({})).await;
        rig.pass(5).await;
        cancel(rig, &run).await;
        let usage = rig.finished(&run).await.run.usage;
        assert_eq!((usage.cost_usd, usage.presumed_usd), (Some(usd(dollars)), usd(dollars)));
    }
}

async fn every_channel_whose_plan_meets_a_shared_cap_is_told(rig: &mut Rig) {
    priced(rig, (0.0, 1000.0), 0.5);
    for (deliver, told) in [(json!([]), 0), (json!(["sink"]), 1), (json!(["sink"]), 1)] {
        assert_eq!(standing(&rig.run_plan(json!({"deliver": deliver})).await), "skipped budget");
        assert_eq!(rig.channel.texts("budget.warning").len(), told);
    }
}

async fn a_damaged_run_is_told_of_and_gives_up_its_reservation(rig: &mut Rig) {
    priced(rig, (0.0, 1000.0), 100.0);
    rig.model.take_seconds(100);
    let damages = [
        "UPDATE runs SET plan_name = plan_name WHERE run_id = $1",
        "UPDATE runs SET plan_revision = 99 WHERE run_id = $1",
        "UPDATE runs SET wait = 'not JSON' WHERE run_id = $1",
    ];
    for (told, damage) in (1..).zip(damages) {
        let run = start(rig, json!({})).await;
        rig.pass(1).await;
        let (id, now) = (run.clone(), rota_core::ports::Clock::now(&*rig.clock));
        let fail_damaged_run = rig.store().write(move |tx| {
            tx.execute(damage, params![id])?;
            rota_engine::fail_damaged_run(tx, &id, "its record is damaged", now)
        });
        fail_damaged_run.await.unwrap();
        rig.pass(1).await;
        let texts = rig.channel.texts("run.finished");
        assert_eq!(texts.len(), told, "{damage}");
        assert_says(&texts[told - 1], "its record is damaged");
        assert_eq!(spent_today(rig).await, usd(told as f64));
        rig.check_promises().await;
    }
}
