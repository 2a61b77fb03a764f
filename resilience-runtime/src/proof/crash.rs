//! Stops a keyed call at every store write and tool boundary in turn, and resumes it in another process.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use resilience_policy::StoreSpec;
use tokio::time::Instant;

use super::fuse::{Fuse, STOPS, Stop};
use super::hazard::{ExposedStore, Point, Write};
use super::shop::{Errand, Shop, UNKEYED, Visit};
use super::{Checked, model_of_any_protocol, ms, repeatably, seeds};
use crate::store::{Journals, Store};
use crate::testing::{FakeModel, Reply};
use crate::types::lock;
use crate::{Answer, Client, Error, ErrorKind, Policy, Source};

const SEEDS: &str = "CRASH_SEEDS";
const OWNER: &str = "order-1";
const LEASE: Duration = ms(9_000);

/// What outlives a process.
struct World {
    journals: Arc<dyn Journals>,
    shop: Shop,
    errand: Errand,
    rng: Rng,
    processes: usize,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let journals = Store::memory(&StoreSpec { lease: LEASE, ..StoreSpec::default() }).journals;
        Self { journals, shop: Shop::default(), errand: Errand::draw(&mut rng, 3), rng, processes: 0 }
    }

    /// A process that is stopped at its n-th point. Its model has a protocol, wording and turns of its own.
    fn start(&mut self, stop: Option<(usize, Stop)>) -> Process {
        self.processes += 1;
        let (errand, number, script) = (self.errand.clone(), self.processes, Mutex::new(self.rng.fork()));
        let fake = FakeModel::from_fn(move |request| {
            let rng = &mut *lock(&script);
            let turn = errand.next_turn(request.body(), rng.usize(1..=2), rng.usize(..1 << 30), rng);
            turn.unwrap_or_else(|| Reply::text(format!("Process {number} is done."))).chunks(1)
        });
        let fuse = Fuse::new(stop, self.shop.clone());
        let store = ExposedStore::new(Arc::clone(&self.journals), fuse.hazard());
        let model = model_of_any_protocol(&mut self.rng, "m");
        let client = store.client(Client::builder().model("m", model).fake("m", &fake).store_lease(LEASE));
        Process { number, client, store, fake, fuse, retries: self.rng.u32(..2) }
    }
}

struct Process {
    number: usize,
    client: Client,
    store: Arc<ExposedStore>,
    fake: FakeModel,
    fuse: Arc<Fuse>,
    retries: u32,
}

impl Process {
    /// `None` if the call was dropped.
    async fn call(&self) -> Option<Result<Answer<String>, Error>> {
        let (shop, hazard) = (self.fuse.shop.clone(), self.fuse.hazard());
        let visit =
            Visit { shop, hazard, owner: OWNER.into(), call: self.number, timeout: ms(5_000), retries: self.retries };
        let policy = Policy::new().name("restock").model("m").deadline(ms(300_000));
        let call = self.client.call::<String>("Restock the pantry.").policy(policy).idempotency_key(OWNER);
        tokio::select! {
            biased;
            () = self.fuse.abandon.notified() => None,
            outcome = visit.equip(call).send() => Some(outcome),
        }
    }

    /// Makes the call, and checks what can be said of one that may have been stopped.
    async fn run(&self) -> Checked<Option<Answer<String>>> {
        let outcome = self.call().await;
        if let Some((at, Stop::Outage)) = self.fuse.stop
            && let Some(&(point, before)) = lock(&self.fuse.passed).get(at)
        {
            let started = self.fuse.shop.deeds().iter().skip(before).filter(|deed| deed.call == self.number).count();
            ensure!(started <= usize::from(point == Point::BeforeTool), "an effect ran while the store was down");
        }
        match outcome {
            Some(Err(error)) if !matches!(error.kind(), ErrorKind::Store | ErrorKind::Tool) => Err(error.to_string()),
            outcome => Ok(outcome.and_then(Result::ok)),
        }
    }
}

/// The points of a run that nothing stops.
async fn undisturbed(seed: u64) -> Checked<(Vec<Point>, usize)> {
    let mut world = World::new(seed);
    let process = world.start(None);
    ensure!(process.run().await?.is_some(), "the call fails though nothing stopped it");
    let points = lock(&process.fuse.passed).iter().map(|(point, _)| *point).collect();
    Ok((points, world.shop.deeds().len()))
}

async fn stop_and_resume(seed: u64, at: usize, stop: Stop) -> Checked {
    let mut world = World::new(seed);
    let first = world.start(Some((at, stop)));
    first.run().await?;
    if stop == Stop::Blip && lock(&first.fuse.passed)[at].0.is_in_store() {
        let doubts = first.client.in_doubt().await.unwrap();
        ensure!(doubts.is_empty(), "one failed write left an effect in doubt: {doubts:?}");
    }
    let (stopped_at, lease_is_orphaned) = (Instant::now(), stop == Stop::Death && first.store.leases_held() > 0);

    // Half of the time, the process that takes over is stopped as well.
    world.rng = Rng::with_seed(seed ^ (at as u64) << 32 ^ (stop as u64) << 48);
    if world.rng.bool() {
        let stop = (world.rng.usize(..12), STOPS[world.rng.usize(..STOPS.len())]);
        world.start(Some(stop)).run().await?;
    }
    let answer = finish(&mut world).await?;
    // The last renewal was at most a third of a term before the death.
    ensure!(!lease_is_orphaned || stopped_at.elapsed() >= LEASE * 2 / 3, "a live lease was taken over");

    let (before, last) = (world.shop.deeds().len(), world.start(None));
    let replayed = last.run().await?.map(|replayed| (replayed.report.source, replayed.value));
    ensure!(replayed == Some((Source::Replay, answer.value)), "the finished call is not replayed: {replayed:?}");
    ensure!((last.fake.hits(), world.shop.deeds().len()) == (0, before), "a replay did more than read");
    for step in 0..world.errand.0.len() {
        ensure!(world.shop.has_done(OWNER, step), "the call finished without step {step}");
    }
    world.shop.check_nothing_was_repeated()
}

/// Another process settles what is in doubt and finishes the call, and then the first wakes.
async fn stall_and_take_over(seed: u64, at: usize) -> Checked {
    let mut world = World::new(seed);
    let first = world.start(Some((at, Stop::Stall)));
    let taking_over = async {
        first.fuse.stalled.notified().await;
        finish(&mut world).await
    };
    let (woken, finished) = tokio::join!(first.run(), taking_over);
    woken.and(finished)?;
    world.shop.check_nothing_was_repeated()
}

/// Calls until there is an answer, and settles truthfully what is in doubt.
async fn finish(world: &mut World) -> Checked<Answer<String>> {
    let process = world.start(None);
    if let Some(answer) = process.run().await? {
        return Ok(answer);
    }
    let (before, doubts) = (world.shop.deeds().len(), process.client.in_doubt().await.unwrap());
    let [doubt] = doubts.as_slice() else { return Err(format!("the call is stuck, and in doubt are {doubts:?}")) };
    ensure!(doubt.tool == UNKEYED, "a tool that takes the key was not run again");
    let again = process.call().await.and_then(Result::err).map(|error| error.kind());
    ensure!((again, world.shop.deeds().len()) == (Some(ErrorKind::Tool), before), "a call went past a doubt");

    process.client.settle(doubt, world.shop.truth_about(OWNER, doubt)).await.map_err(|error| error.to_string())?;
    process.run().await?.ok_or_else(|| "the call fails though its doubt was settled".to_owned())
}

#[test]
fn no_stop_makes_an_effect_happen_twice() {
    seeds::check_each(seeds::chosen(SEEDS, 4), SEEDS, "proof::crash::no_stop", |seed| {
        let (points, _) = repeatably(seed, undisturbed(seed))?;
        for (at, point) in points.into_iter().enumerate() {
            for stop in STOPS {
                repeatably(seed, stop_and_resume(seed, at, stop))
                    .map_err(|broken| format!("after {stop:?} at point {at}, {point:?}: {broken}"))?;
            }
        }
        Ok(())
    });
}

#[test]
fn no_stall_at_the_store_makes_an_effect_happen_twice() {
    seeds::check_each(seeds::chosen(SEEDS, 8), SEEDS, "proof::crash::no_stall", |seed| {
        let (points, _) = repeatably(seed, undisturbed(seed))?;
        // A stalled renewal would not freeze the call itself.
        let stalls = |point: Point| matches!(point, Point::BeforeWrite(w) | Point::AfterWrite(w) if w != Write::Renew);
        for (at, point) in points.into_iter().enumerate().filter(|(_, point)| stalls(*point)) {
            repeatably(seed, stall_and_take_over(seed, at))
                .map_err(|broken| format!("after a stall at point {at}, {point:?}: {broken}"))?;
        }
        Ok(())
    });
}

#[test]
fn a_side_effect_adds_at_most_three_durable_writes() {
    seeds::check_each(seeds::chosen(SEEDS, 40), SEEDS, "proof::crash::a_side_effect", |seed| {
        let (points, effects) = repeatably(seed, undisturbed(seed))?;
        let is_counted = |point: &&Point| matches!(point, Point::BeforeWrite(write) if *write != Write::Renew);
        let (writes, claim_and_answer) = (points.iter().filter(is_counted).count(), 2);
        ensure!(writes <= claim_and_answer + 3 * effects, "{effects} effects took these writes: {points:?}");
        Ok(())
    });
}
