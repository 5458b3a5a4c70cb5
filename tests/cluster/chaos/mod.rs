//! Three nodes at work, each of which is killed, frozen or cut off at a seeded moment.
//!
//! `ROTA_TEST_SEED` chooses another order, other victims and other moments.

mod verdict;
mod work;

use std::time::Duration;

use rustix::process::Signal;
use tokio::time::{Instant, sleep};

use self::work::Work;
use super::{Cluster, NAMES, TAKEOVER};

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    Freeze,
    Cut,
}

/// SplitMix64.
struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ (mixed >> 31)) as usize % bound
    }

    fn shuffled<T, const N: usize>(&mut self, mut items: [T; N]) -> [T; N] {
        (1..N).rev().for_each(|place| items.swap(place, self.below(place + 1)));
        items
    }

    fn pause(&mut self, most_millis: usize) -> Duration {
        Duration::from_millis(self.below(most_millis) as u64)
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs scripts/with-postgres"]
async fn three_nodes_on_postgres_keep_every_promise_while_killed_frozen_and_cut_off() {
    #[expect(clippy::disallowed_methods, reason = "a person may ask for another seed")]
    let seed = std::env::var("ROTA_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut dice = Dice(seed);
    let cluster = Cluster::started(3, 16).await;
    let mut work = Work::begin(&cluster).await;

    let faults = dice.shuffled([Fault::Kill, Fault::Freeze, Fault::Cut]);
    for (fault, victim) in faults.into_iter().zip(dice.shuffled([0, 1, 2])) {
        let node = &cluster.nodes[victim];
        let long_runs = format!("runs WHERE status = 'running' AND node = '{}'", node.name);
        work.keep_busy(victim).await;
        let until = Instant::now() + Duration::from_secs(1) + dice.pause(2000);
        while Instant::now() < until {
            work.ask_something(dice.shuffled([0, 1, 2]), None).await;
        }
        let delivery = work.hold_a_delivery(victim).await;
        assert!(cluster.count(&long_runs).await > 0, "{} has nothing to lose", node.name);

        eprintln!("seed {seed}: {fault:?} {}", node.name);
        let struck = Instant::now();
        match fault {
            Fault::Kill => node.home.kill().await,
            Fault::Freeze => node.home.signal_daemon(Signal::STOP),
            Fault::Cut => node.proxy.cut(),
        }
        let taken_over = async {
            cluster.until_count(&long_runs, |count| count == 0).await;
            struck.elapsed()
        };
        let meanwhile = async {
            loop {
                work.ask_something(dice.shuffled([0, 1, 2]), Some(victim)).await;
                if cluster.count(&long_runs).await == 0 {
                    break;
                }
            }
        };
        let (took, ()) = tokio::join!(taken_over, meanwhile);
        assert!(took < TAKEOVER, "promise 5: runs had no live owner for {took:?}");
        assert_eq!(cluster.count("nodes WHERE state = 'up'").await, 2, "a false takeover");
        cluster.check_promises().await;

        delivery.open();
        let unsent = format!("deliveries WHERE body LIKE '%unanswered {victim}%'");
        cluster.until_count(&unsent, |count| count == 0).await;

        sleep(dice.pause(1500)).await;
        match fault {
            Fault::Kill => work.urls[victim] = node.home.start().await,
            Fault::Freeze => node.home.signal_daemon(Signal::CONT),
            Fault::Cut => node.proxy.reset(),
        }
        cluster.until_count("nodes WHERE state = 'up'", |up| up == NAMES.len() as u64).await;
        // Everybody loses the connections that they had, with whatever was on them.
        sleep(dice.pause(500)).await;
        cluster.nodes.iter().for_each(|node| node.proxy.reset());
    }

    work.end().await;
    verdict::check(&cluster, &work).await;
}
