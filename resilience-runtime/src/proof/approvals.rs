//! Duplicate calls and rival managers work on one journal at once, while each may be stopped at any point.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::join_all;
use resilience_policy::StoreSpec;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::fuse::{Fuse, STOPS, Stop};
use super::hazard::{ExposedStore, Point};
use super::shop::Shop;
use super::{Checked, model_of_any_protocol, ms, repeatably, seeds};
use crate::store::{Journals, Store};
use crate::testing::{FakeModel, Reply};
use crate::types::lock;
use crate::{Approval, Client, Decision, DynamicTool, ErrorKind, Policy, Settlement, ToolError, Toolset};

const SEEDS: &str = "CRASH_SEEDS";
const LEASE: Duration = ms(9_000);
const APPROVAL_TIMEOUT: Duration = ms(36_000_000);
const TROUBLED_ROUNDS: usize = 6;

/// What the managers make of a refund.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    NeedsNobody,
    Approved,
    Denied,
    /// One manager approves and the other denies.
    Disputed,
    /// They approve it only after it has expired.
    Late,
}

#[derive(Default)]
struct Record {
    /// Each run of a refund, with the key that its tool took.
    paid: Vec<(usize, Option<String>)>,
    /// The refunds for which an approval has been sent.
    approvals_sent: Vec<usize>,
    /// The refund and the verdict of each decision that was accepted.
    decided: Vec<(usize, bool)>,
    ids: BTreeMap<usize, String>,
    broken: Vec<String>,
}

struct World {
    journals: Arc<dyn Journals>,
    fates: Vec<Fate>,
    record: Arc<Mutex<Record>>,
    rng: Mutex<Rng>,
}

/// What a run, or a listed request, is about.
fn refund_of(arguments: &Value) -> usize {
    arguments["order"].as_str().unwrap().strip_prefix("order#").unwrap().parse().unwrap()
}

impl World {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let all = [Fate::NeedsNobody, Fate::Approved, Fate::Approved, Fate::Denied, Fate::Disputed, Fate::Late];
        let fates = (0..rng.usize(1..=4)).map(|_| rng.choice(all).unwrap()).collect();
        let journals = Store::memory(&StoreSpec { lease: LEASE, ..StoreSpec::default() }).journals;
        Self { journals, fates, record: Arc::default(), rng: Mutex::new(rng) }
    }

    /// A process whose model asks for each refund that its transcript lacks, some of them twice.
    fn start(&self, troubled: bool) -> (Client, Arc<Fuse>) {
        let rng = &mut *lock(&self.rng);
        let (count, script) = (self.fates.len(), Mutex::new(rng.fork()));
        let fake = FakeModel::from_fn(move |request| {
            let rng = &mut *lock(&script);
            let missing = (0..count).filter(|refund| !request.body().contains(&format!("order#{refund}")));
            let asked: Vec<_> = missing.take(rng.usize(1..=3)).flat_map(|one| vec![one; rng.usize(1..=2)]).collect();
            asked.iter().fold(Reply::text("Right."), |reply, refund| {
                reply.and_tool_call(["unkeyed", "keyed"][refund % 2], json!({"order": format!("order#{refund}")}))
            })
        });
        let stop = (troubled && rng.bool()).then(|| (rng.usize(..10), rng.choice(STOPS).unwrap()));
        let stalls = |(at, stop)| if rng.u8(..5) == 0 { (at, Stop::Stall) } else { (at, stop) };
        let fuse = Fuse::new(stop.map(stalls), Shop::default());
        let builder = Client::builder().model("m", model_of_any_protocol(rng, "m")).fake("m", &fake);
        (ExposedStore::new(Arc::clone(&self.journals), fuse.hazard()).client(builder.store_lease(LEASE)), fuse)
    }

    fn tools(&self, fuse: &Arc<Fuse>) -> Toolset {
        let (hazard, record, fates) = (fuse.hazard(), Arc::clone(&self.record), self.fates.clone());
        let pay = move |arguments: Value, key: Option<String>| {
            let (hazard, record, refund) = (Arc::clone(&hazard), Arc::clone(&record), refund_of(&arguments));
            let needs_approval = fates[refund] != Fate::NeedsNobody;
            async move {
                {
                    let mut record = lock(&record);
                    if needs_approval && !record.approvals_sent.contains(&refund) {
                        record.broken.push(format!("refund {refund} ran before anyone approved it"));
                    }
                    record.paid.push((refund, key));
                }
                hazard(Point::AfterTool).await.map(|()| "paid").map_err(|_| ToolError::failed("the line went dead"))
            }
        };
        let schema = json!({"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]});
        let pay_unkeyed = pay.clone();
        let tools = [
            DynamicTool::side_effect("unkeyed", "Refunds.", schema.clone(), move |order| pay_unkeyed(order, None)),
            DynamicTool::side_effect_with_key("keyed", "Refunds.", schema, move |order, key| {
                pay(order, Some(key.to_string()))
            }),
        ];
        let guard = |tool: DynamicTool| {
            let fates = self.fates.clone();
            tool.timeout(ms(200_000)).needs_approval_if(move |order| fates[refund_of(order)] != Fate::NeedsNobody)
        };
        tools.into_iter().map(guard).collect()
    }

    /// Runs `work` in a process of its own, after a short delay. `None` if the process was stopped.
    async fn in_process<T>(&self, troubled: bool, work: impl AsyncFnOnce(&Client, &Arc<Fuse>) -> T) -> Option<T> {
        let (client, fuse) = self.start(troubled);
        let delay = ms(lock(&self.rng).u64(..4) * 700);
        sleep(delay).await;
        tokio::select! {
            biased;
            () = fuse.abandon.notified() => None,
            outcome = work(&client, &fuse) => Some(outcome),
        }
    }

    /// Whether the call has its answer.
    async fn call(&self, troubled: bool) -> Checked<bool> {
        let policy = Policy::new().name("support").model("m").deadline(ms(900_000)).approval_timeout(APPROVAL_TIMEOUT);
        let outcome = self.in_process(troubled, async |client, fuse| {
            client.call::<String>("Help.").policy(policy).toolset(self.tools(fuse)).idempotency_key("k").send().await
        });
        match outcome.await {
            Some(Err(error)) => {
                let is_expected =
                    matches!(error.kind(), ErrorKind::AwaitingApproval | ErrorKind::Store | ErrorKind::Tool);
                if is_expected { Ok(false) } else { Err(error.to_string()) }
            }
            outcome => Ok(outcome.is_some()),
        }
    }

    async fn manage(&self, troubled: bool, is_lenient: bool) {
        let work = async |client: &Client, _: &Arc<Fuse>| {
            for approval in client.approvals().await.unwrap() {
                let refund = self.note(&approval);
                let approves = match self.fates[refund] {
                    Fate::Approved => true,
                    Fate::Disputed => is_lenient,
                    Fate::Denied => false,
                    Fate::Late | Fate::NeedsNobody => continue,
                };
                lock(&self.record).approvals_sent.extend(approves.then_some(refund));
                let decision = if approves { Decision::approve("a") } else { Decision::deny("b", "no") };
                if client.decide(&approval.id, decision).await.is_ok() {
                    lock(&self.record).decided.push((refund, approves));
                }
            }
        };
        self.in_process(troubled, work).await;
    }

    fn note(&self, approval: &Approval) -> usize {
        let (refund, mut record) = (refund_of(&approval.arguments), lock(&self.record));
        let earlier = record.ids.insert(refund, approval.id.clone());
        if earlier.is_some_and(|earlier| earlier != approval.id) || self.fates[refund] == Fate::NeedsNobody {
            record.broken.push(format!("refund {refund} was put to a person once too often"));
        }
        refund
    }

    /// Settles doubts truthfully. If only late requests are left, lets them expire and then tries to approve them.
    async fn tidy(&self) -> Checked {
        let (client, _) = self.start(false);
        for doubt in client.in_doubt().await.unwrap() {
            let refund = refund_of(&serde_json::from_str(&doubt.arguments).unwrap());
            let happened = lock(&self.record).paid.iter().any(|(paid, _)| *paid == refund);
            let truth = if happened { Settlement::Happened("paid".into()) } else { Settlement::DidNotHappen };
            client.settle(&doubt, truth).await.map_err(|error| error.to_string())?;
        }
        let waiting = client.approvals().await.unwrap();
        if !waiting.is_empty() && waiting.iter().all(|approval| self.fates[self.note(approval)] == Fate::Late) {
            sleep(APPROVAL_TIMEOUT).await;
            for approval in waiting {
                ensure!(
                    client.decide(&approval.id, Decision::approve("a")).await.is_err(),
                    "a late approval was taken"
                );
            }
        }
        Ok(())
    }

    fn check(&self) -> Checked {
        let Record { paid, decided, broken, .. } = &*lock(&self.record);
        ensure!(broken.is_empty(), "{broken:?}");
        ensure!(paid.is_sorted_by_key(|(refund, _)| refund), "the refunds left the model's order: {paid:?}");
        for (refund, fate) in self.fates.iter().enumerate() {
            let mut runs: Vec<_> = paid.iter().filter(|(paid, _)| *paid == refund).collect();
            runs.dedup_by(|later, earlier| later.1.is_some() && later.1 == earlier.1);
            let verdicts: Vec<_> = decided.iter().filter(|(decided, _)| *decided == refund).collect();
            ensure!(verdicts.len() <= 1, "refund {refund} was decided twice");
            let allowed = match (fate, verdicts.first()) {
                (Fate::NeedsNobody | Fate::Approved, _) | (Fate::Disputed, Some((_, true))) => 1..=1,
                // The manager who won was stopped before hearing so.
                (Fate::Disputed, None) => 0..=1,
                _ => 0..=0,
            };
            ensure!(allowed.contains(&runs.len()), "refund {refund}, {fate:?}, ran as {runs:?}");
        }
        Ok(())
    }
}

async fn run(seed: u64) -> Checked {
    let world = World::new(seed);
    for round in 0..TROUBLED_ROUNDS + 12 {
        let troubled = round < TROUBLED_ROUNDS;
        let calls = join_all([world.call(troubled), world.call(troubled)]);
        let (answered, _) =
            tokio::join!(calls, join_all([world.manage(troubled, true), world.manage(troubled, false)]));
        // Long enough for a stalled process to wake, and for a dead one's lease to lapse.
        sleep(ms(300_000)).await;
        if answered.into_iter().collect::<Checked<Vec<_>>>()?.contains(&true) {
            return world.check();
        }
        world.tidy().await?;
    }
    Err(format!("the call never finished, with {:?}", world.fates))
}

#[test]
fn only_an_approved_effect_runs_and_it_runs_once() {
    seeds::check_each(seeds::chosen(SEEDS, 150), SEEDS, "proof::approvals", |seed| repeatably(seed, run(seed)));
}
