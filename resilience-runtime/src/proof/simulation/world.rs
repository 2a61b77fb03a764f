//! What surrounds the client in one run, and the record of what it saw.

use std::future::pending;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use futures_util::FutureExt as _;
use tokio::time::{Instant, sleep};

use super::provider::{Edge, Sighting};
use super::scenario::{Dice, Scenario};
use crate::proof::hazard::{Hazard, Mishap, Point};
use crate::proof::shop::Shop;
use crate::types::lock;

pub(super) struct World {
    pub(super) scenario: Scenario,
    pub(super) shop: Shop,
    pub(super) seen: Mutex<Seen>,
    origin: Instant,
}

pub(super) struct Seen {
    pub(super) rng: Rng,
    /// The faults have ended.
    pub(super) is_calm: bool,
    pub(super) requests: Vec<Sighting>,
    pub(super) edges: Vec<Edge>,
    pub(super) latest_activity: Option<Duration>,
}

enum Luck {
    Passes(Result<(), Mishap>),
    Hangs,
    Panics,
}

impl World {
    pub(super) fn new(seed: u64) -> Arc<Self> {
        let mut rng = Rng::with_seed(seed).fork();
        let scenario = Scenario::draw(&mut rng);
        let seen = Seen { rng, is_calm: false, requests: Vec::new(), edges: Vec::new(), latest_activity: None };
        Arc::new(Self { scenario, shop: Shop::default(), seen: Mutex::new(seen), origin: Instant::now() })
    }

    pub(super) fn now(&self) -> Duration {
        self.origin.elapsed()
    }

    /// The delays and faults of the store and the tools.
    pub(super) fn hazard(self: &Arc<Self>) -> Hazard {
        let world = Arc::clone(self);
        Arc::new(move |point| {
            let (delay, luck) = world.luck(point);
            async move {
                pause(delay).await;
                match luck {
                    Luck::Passes(outcome) => outcome,
                    Luck::Hangs => pending().await,
                    // Unlike `panic!`, this prints nothing.
                    Luck::Panics => std::panic::resume_unwind(Box::new(())),
                }
            }
            .boxed()
        })
    }

    fn luck(&self, point: Point) -> (Duration, Luck) {
        let Seen { rng, is_calm, .. } = &mut *lock(&self.seen);
        if *is_calm {
            return (Duration::ZERO, Luck::Passes(Ok(())));
        }
        if point.is_in_store() {
            let delay = if self.scenario.store_is_slow { rng.time(0..=60) } else { Duration::ZERO };
            let fails = self.scenario.store_fails && rng.one_in(8);
            return (delay, Luck::Passes(if fails { Err(Mishap::Failed) } else { Ok(()) }));
        }
        let luck = match rng.u8(..30) {
            0 => Luck::Hangs,
            1 => Luck::Panics,
            2 => Luck::Passes(Err(Mishap::Failed)),
            3..6 if point == Point::BeforeTool => Luck::Passes(Err(Mishap::Rejected)),
            _ => Luck::Passes(Ok(())),
        };
        (rng.time(0..=300), luck)
    }
}

/// Does not so much as yield when there is nothing to wait for.
pub(super) async fn pause(time: Duration) {
    if !time.is_zero() {
        sleep(time).await;
    }
}
