//! The providers, with books of their own that rota's are checked against.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use rota_core::base::{Tokens, Usd};
use rota_core::ports::{Clock, Completion, ModelFaultKind};
use rota_testkit::rig::{Answer, RateLimit, Rig, Seen, calls, fault, says};
use serde_json::json;

use crate::plans::price;
use crate::week::DAY;

#[derive(Default)]
pub struct Provider {
    /// How the main provider fails while it is down. The spare one never does.
    pub outage: Option<ModelFaultKind>,
    /// By day.
    pub billed: BTreeMap<i64, Usd>,
    pub answered: u64,
    pub rate_limited: u64,
    pub failed: u64,
}

pub fn install(rig: &Rig) -> Arc<Mutex<Provider>> {
    let shared = Arc::<Mutex<Provider>>::default();
    let (provider, clock, limit) = (shared.clone(), rig.clock.clone(), RateLimit::new(10, 2));
    rig.model.take_seconds(3);
    rig.model.answer_by(move |seen| {
        let (mut provider, now) = (provider.lock().unwrap(), clock.now());
        if seen.model == "small" {
            if let Some(kind) = provider.outage {
                provider.failed += 1;
                return fault(kind, None);
            }
            if let Some(refusal) = limit.refusal(now) {
                provider.rate_limited += 1;
                return refusal;
            }
        }
        let tokens = count(seen);
        let billed = provider.billed.entry(now.as_second() / DAY).or_default();
        *billed = *billed + price().of(tokens);
        provider.answered += 1;
        answer(seen).map(|said| Completion { tokens: Some(tokens), ..said })
    });
    shared
}

/// A digit is a token of its own, and other text has four bytes to a token.
fn count(seen: &Seen) -> Tokens {
    let text = format!("{}{}", seen.system, json!(seen.messages));
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    let input = (digits + (text.len() - digits) / 4) as u64;
    Tokens { input, output: 100, ..Tokens::default() }
}

fn answer(seen: &Seen) -> Answer {
    if seen.mentions("Look it up.") && seen.results().is_empty() {
        return calls([("box__read", json!({}))]);
    }
    says("All is well.")
}
