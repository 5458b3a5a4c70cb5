//! An ordinary week, on paused time: the real engine and store, 300 plans on default settings, and
//! fake services that go down, limit their rate and bill. `bench/run soak [SEED]` runs it.
#![cfg(test)]

mod plans;
mod provider;
mod verdict;
mod week;

use rota_testkit::rig::{Dice, Rig, TestDatabase};

async fn soak(seed: u64, days: i64, tens_of_plans: usize) {
    let test = async |rig: &mut Rig| {
        let dice = &mut Dice(seed);
        let plans = plans::create(rig, tens_of_plans).await;
        let history = week::live(rig, dice, &plans, days).await;
        println!("{}", verdict::check(rig, &plans, &history).await);
    };
    Rig::test(TestDatabase::sqlite(), test).await;
}

#[tokio::test(start_paused = true)]
async fn two_days_of_thirty_plans() {
    soak(1, 2, 3).await;
}

#[tokio::test(start_paused = true)]
#[ignore = "takes minutes"]
async fn a_week_of_three_hundred_plans() {
    #[expect(clippy::disallowed_methods, reason = "this is the program's only setting")]
    let seed = std::env::var("ROTA_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    soak(seed, 7, 30).await;
}
