//! One run: the storm, a look for what it left behind, and the calls that must succeed after it.

use std::fmt::Write as _;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::caller::{self, Record};
use super::checks::Evidence;
use super::provider::Tap;
use super::scenario::{ALIASES, Caller, FIRST_PROBE, journal_owner};
use super::world::World;
use crate::proof::hazard::ExposedStore;
use crate::proof::shop::UNKEYED;
use crate::proof::{Checked, ms};
use crate::store::Store;
use crate::testing::FakeModel;
use crate::types::lock;
use crate::{Client, ErrorKind, Source};

/// Longer than a side effect, with its retries, can outlive its call.
const EFFECTS_END: Duration = ms(15_000);
/// Longer than a release takes to reach a slow store.
const RELEASES_END: Duration = ms(200);
/// Longer than any cooldown, hint or lease, and than a rate limit takes to refill.
const REST: Duration = ms(300_000);

pub(super) struct Run {
    world: Arc<World>,
    client: Client,
    store: Arc<ExposedStore>,
    fakes: Vec<FakeModel>,
    pub(super) records: Vec<Record>,
}

impl Run {
    pub(super) fn new(seed: u64) -> Self {
        let world = World::new(seed);
        let mut builder = world.scenario.builder.clone();
        let fakes: Vec<_> = world.scenario.forecasts.iter().map(|_| FakeModel::new([])).collect();
        for (model, fake) in fakes.iter().enumerate() {
            let tap = Tap { world: Arc::clone(&world), model, fake: fake.clone() };
            builder.additions.transports.insert(ALIASES[model].to_owned(), Arc::new(tap));
        }
        let store = ExposedStore::new(Store::memory(&builder.config.store).journals, world.hazard());
        Self { client: store.client(builder), world, store, fakes, records: Vec::new() }
    }

    pub(super) async fn play(&mut self) -> Checked {
        let world = Arc::clone(&self.world);
        self.make(world.scenario.calls.clone()).await?;
        lock(&world.seen).is_calm = true;
        let aftermath = self.aftermath().await;
        let (scenario, seen, shop) = (&world.scenario, lock(&world.seen), &world.shop);
        // First, since whatever went wrong in the storm is likely the cause of what went wrong after it.
        Evidence { scenario, records: &self.records, requests: &seen.requests, edges: &seen.edges, shop }.check()?;
        aftermath
    }

    async fn aftermath(&mut self) -> Checked {
        self.nothing_is_left_behind().await?;
        for function in 0..self.world.scenario.functions.len() {
            self.works_again(function).await?;
        }
        self.journals_can_be_finished().await
    }

    /// Makes these calls, each in a task of its own, and gives their records.
    async fn make(&mut self, callers: Vec<Caller>) -> Checked<&[Record]> {
        let first = self.records.len();
        let call = |(caller, number)| caller::call(Arc::clone(&self.world), self.client.clone(), number, caller);
        let tasks: Vec<_> = callers.into_iter().zip(first..).map(call).map(tokio::spawn).collect();
        for task in tasks {
            self.records.push(task.await.map_err(|_| format!("call {} panicked", self.records.len()))?);
        }
        Ok(&self.records[first..])
    }

    async fn nothing_is_left_behind(&self) -> Checked {
        let scenario = &self.world.scenario;
        let has_tools = scenario.functions.iter().any(|function| !function.errand.0.is_empty());
        sleep(if has_tools { EFFECTS_END } else { RELEASES_END }).await;
        let tasks = tokio::runtime::Handle::current().metrics().num_alive_tasks();
        ensure!(tasks == 0, "{tasks} tasks were left behind");
        ensure!(self.fakes.iter().all(|fake| fake.open() == 0), "a connection was left open");
        // A release that the store lost is left to lapse.
        ensure!(scenario.store_fails || self.store.leases_held() == 0, "a lease was left behind");
        Ok(())
    }

    /// One call, which may be a breaker's trial, and then as many at once as the bulkhead has places.
    async fn works_again(&mut self, function: usize) -> Checked {
        let world = Arc::clone(&self.world);
        let policy = &world.scenario.functions[function].policy;
        let tenant = world.scenario.calls[0].tenant;
        for at_once in
            [Some(1), policy.bulkhead.as_ref().map(|bulkhead| bulkhead.max_concurrency)].into_iter().flatten()
        {
            sleep(REST).await;
            let topics = (FIRST_PROBE + self.records.len()..).take(at_once as usize);
            let probes = topics.map(|topic| Caller { function, tenant, topic, ..Caller::default() }).collect();
            for record in self.make(probes).await? {
                let number = record.number;
                let model = record.answer().filter(|got| got.report.source == Source::Model);
                let model = model.and_then(|got| got.report.model.as_ref());
                ensure!(model == Some(&policy.chain[0].label), "after the faults, call {number} lacks its first model");
                let sent =
                    lock(&world.seen).requests.iter().find(|seen| seen.topic == record.caller.topic).unwrap().sent;
                ensure!(sent == record.caller.start, "call {number} had to wait: a permit was left behind");
            }
        }
        Ok(())
    }

    /// Settles what a call cannot mend by itself, and repeats each keyed call that has tools.
    async fn journals_can_be_finished(&mut self) -> Checked {
        let world = Arc::clone(&self.world);
        for doubt in self.client.in_doubt().await.map_err(|error| error.to_string())? {
            if doubt.tool == UNKEYED {
                let owner = journal_owner(doubt.tenant.as_deref(), &doubt.function, &doubt.idempotency_key);
                let settled = self.client.settle(&doubt, world.shop.truth_about(&owner, &doubt)).await;
                settled.map_err(|error| format!("a doubt cannot be settled: {error}"))?;
            }
        }
        let calls = &world.scenario.calls;
        for (number, earlier) in calls.iter().enumerate() {
            let is_twin = |other: &Caller| other.owner(usize::MAX) == earlier.owner(number);
            let has_tools = !world.scenario.functions[earlier.function].errand.0.is_empty();
            if earlier.key.is_none() || !has_tools || calls[..number].iter().any(is_twin) {
                continue;
            }
            sleep(REST).await;
            let Caller { function, tenant, topic, key, .. } = *earlier;
            let record = &self.make(vec![Caller { function, tenant, topic, key, ..Caller::default() }]).await?[0];
            let may_conflict = calls.iter().any(|other| is_twin(other) && other.topic != topic);
            match record.outcome.as_ref().and_then(|outcome| outcome.as_ref().err()) {
                // A journal keeps the steps that it has spent.
                Some(error) if error.kind() == ErrorKind::MaxSteps => {}
                Some(error) if error.kind() == ErrorKind::IdempotencyConflict && may_conflict => {}
                Some(error) => return Err(format!("after the faults, call {} fails: {error}", record.number)),
                None => {}
            }
        }
        Ok(())
    }

    /// Everything that happened, without the ids that differ from run to run.
    pub(super) fn trace(&self) -> String {
        let (scenario, mut trace) = (&self.world.scenario, String::new());
        for (number, function) in scenario.functions.iter().enumerate() {
            _ = writeln!(trace, "function {number}: {function:?}");
        }
        for (number, request) in lock(&self.world.seen).requests.iter().enumerate() {
            _ = writeln!(trace, "request {number}, {:?}: {request:?}", request.intent.weather);
        }
        for deed in self.world.shop.deeds() {
            _ = writeln!(trace, "effect: step {} of {}, by call {}", deed.step, deed.owner, deed.call);
        }
        for record in &self.records {
            let outcome = record.outcome.as_ref().map(|outcome| outcome.as_ref().map(|got| &got.value));
            let Record { number, caller, waited_until, .. } = record;
            _ = writeln!(trace, "call {number}: {caller:?} until {waited_until:?}: {outcome:?}");
            for wait in record.report().into_iter().flat_map(|report| &report.waits) {
                _ = writeln!(trace, "    {wait:?}");
            }
        }
        trace
    }
}
