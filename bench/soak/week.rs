//! What happens from outside: outages, bursts of events and kills, each at a seeded time.

use std::sync::{Arc, Mutex};

use rota_api::Identity;
use rota_api::ops::CallHook;
use rota_core::base::RunId;
use rota_core::ports::{Clock, ModelFaultKind};
use rota_core::trigger::event::hook::HookRequest;
use rota_testkit::rig::{Dice, Rig};

use crate::plans::Plans;
use crate::provider::{self, Provider};

pub const DAY: i64 = 24 * HOUR;
const HOUR: i64 = 3600;

#[derive(Clone, Copy)]
enum Incident {
    Provider(Option<ModelFaultKind>),
    ServerIsAway(bool),
    /// So many events for the webhook at this place.
    Burst(usize, u64),
    /// rota is killed, and starts again after so many seconds.
    Kill(i64),
}

pub struct History {
    pub provider: Arc<Mutex<Provider>>,
    /// Each accepted event's body and run.
    pub events: Vec<(String, RunId)>,
    /// Outages that runs waited on for well over five minutes.
    pub long_outages: usize,
    pub kills: u32,
}

/// One day's incidents, by the seconds since 08:00, and whether one is a long outage.
fn day(number: i64, dice: &mut Dice, hooks: usize) -> (Vec<(i64, Incident)>, bool) {
    use ModelFaultKind::{Busy, Unreachable};
    let mut below = |bound: i64| dice.below(bound.unsigned_abs()).cast_signed();
    // Most work is due at nine, so that is when trouble is worst.
    let nine = HOUR - below(20);
    let is_long = number % 2 == 0;
    let length = if is_long { 1200 + below(2 * HOUR) } else { 30 + below(90) };
    let kind = Some(if below(2) == 0 { Busy } else { Unreachable });
    let mut incidents = match number % 4 {
        0 | 3 => vec![(nine, Incident::Provider(kind)), (nine + length, Incident::Provider(None))],
        _ => vec![
            (nine, Incident::ServerIsAway(true)),
            (nine + length, Incident::ServerIsAway(false)),
        ],
    };
    incidents.push((nine + 20 + below(30), Incident::Kill(below(20))));
    for _ in 0..4 + hooks / 3 {
        let (at, hook) = (below(DAY), below(hooks as i64) as usize);
        incidents.push((at, Incident::Burst(hook, 1 + below(8).unsigned_abs())));
        if below(5) == 0 {
            incidents.push((at + 1 + below(10), Incident::Kill(below(120))));
        }
    }
    // A flood of agent runs in the evening uses up the day's budget.
    if number % 3 == 1 {
        incidents.push((11 * HOUR, Incident::Burst(0, 18 * hooks as u64)));
    }
    incidents.sort_by_key(|(at, _)| *at);
    (incidents, is_long)
}

pub async fn live(rig: &mut Rig, dice: &mut Dice, plans: &Plans, days: i64) -> History {
    let provider = provider::install(rig);
    let mut history = History { provider, events: Vec::new(), long_outages: 0, kills: 0 };
    let start = rig.clock.now().as_second();
    for number in 0..days {
        let (incidents, is_long) = day(number, dice, plans.hooks.len());
        history.long_outages += usize::from(is_long);
        for (at, incident) in incidents {
            pass_until(rig, start + number * DAY + at).await;
            happen(rig, incident, plans, &mut history).await;
        }
        rig.check_promises().await;
    }
    // Before the next nine o'clock, with nothing under way.
    pass_until(rig, start + days * DAY + HOUR - 300).await;
    history
}

async fn pass_until(rig: &Rig, second: i64) {
    rig.pass((second - rig.clock.now().as_second()).max(0).unsigned_abs()).await;
}

async fn happen(rig: &mut Rig, incident: Incident, plans: &Plans, history: &mut History) {
    match incident {
        Incident::Provider(outage) => history.provider.lock().unwrap().outage = outage,
        Incident::ServerIsAway(is_away) => rig.tools.set_away(is_away),
        Incident::Burst(place, events) => {
            let (plan, secret) = &plans.hooks[place];
            for _ in 0..events {
                let body = format!("event {}", history.events.len());
                let headers = [("authorization".into(), format!("Bearer {secret}"))].into();
                let request = HookRequest { headers, body: body.clone() };
                let call = CallHook { plan_id: plan.clone(), request };
                let receipt = rig.ask_as(Identity::Anonymous, call).await.unwrap().receipt.unwrap();
                assert!(receipt.accepted, "{receipt:?}");
                history.events.push((body, receipt.run_id));
            }
        }
        Incident::Kill(seconds) => {
            history.kills += 1;
            rig.crash().await;
            rig.pass(seconds.unsigned_abs()).await;
            rig.start().await;
        }
    }
}
