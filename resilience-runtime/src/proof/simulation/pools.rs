//! A pool and a fallback under a budget, with random faults and cancellations, against the providers' own bill.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use super::scenario::Dice;
use crate::proof::{Checked, ms, repeatably, seeds};
use crate::testing::{FakeModel, Reply};
use crate::types::lock;
use crate::{Budget, Client, Model, Period, Policy, Price, WhenBusy};

const MEMBERS: [&str; 3] = ["a", "b", "c"];
const FALLBACK: &str = "spare";
const MAX_TOKENS: u32 = 10;
const DEADLINE: Duration = ms(12_000);

/// A request, from the provider's side.
struct Charge {
    model: &'static str,
    call: usize,
    amount: f64,
    /// It failed in a way that may use no retry.
    may_be_free: bool,
}

struct Providers {
    rng: Rng,
    bill: Vec<Charge>,
    is_calm: bool,
}

/// The reply, the tokens that it is billed for, and whether it may use no retry. One request in `odds` goes wrong.
fn draw_reply(rng: &mut Rng, odds: Option<u32>) -> (Reply, u64, bool) {
    let tokens = rng.u64(1..=MAX_TOKENS.into());
    let answer = Reply::text("Shakshuka with feta").usage(5, tokens);
    let Some(odds) = odds else { return (answer.after(ms(20)), tokens, false) };
    let (reply, tokens, may_be_free) = match rng.u32(..9 * odds) {
        0 => (Reply::status(503), 0, false),
        1 => (Reply::status(429), 0, false),
        2 => (Reply::status(429).retry_after(rng.time(20..=20_000)), 0, false),
        3 => (Reply::status(401), 0, true),
        4 => (Reply::quota(), 0, true),
        5 => (Reply::status(504), tokens, false),
        6 => (Reply::hang(), tokens, false),
        7 => (answer.cut(), tokens, false),
        8 => (answer.stall(), tokens, false),
        _ => (answer, tokens, false),
    };
    (reply.after(rng.time(0..=600)), tokens, may_be_free)
}

async fn simulate(seed: u64, landmarks: &Mutex<BTreeSet<String>>) -> Checked {
    let rng = &mut Rng::with_seed(seed);
    let providers = Arc::new(Mutex::new(Providers { rng: rng.fork(), bill: Vec::new(), is_calm: false }));
    let limit = f64::from(rng.u32(20..600));
    // Long enough for no run to see its end.
    let period = Period::Every(Duration::from_secs(366 * 24 * 3600));
    let mut builder = Client::builder().pool("pool", MEMBERS.map(|member| (member, rng.u32(1..=3))));
    for model in MEMBERS.into_iter().chain([FALLBACK]) {
        let (providers, price, odds) = (Arc::clone(&providers), f64::from(rng.u32(1..=3)), rng.choice([1, 2, 10]));
        let fake = FakeModel::from_fn(move |request| {
            let Providers { rng, bill, is_calm } = &mut *lock(&providers);
            let (reply, tokens, may_be_free) = draw_reply(rng, odds.filter(|_| !*is_calm));
            let call =
                request.body().split_once("call#").and_then(|(_, rest)| rest.split_once(';')?.0.parse().ok()).unwrap();
            bill.push(Charge { model, call, amount: tokens as f64 * price, may_be_free });
            reply
        });
        let priced = Model::from(&fake).price(Price::per_million(0.0, price * 1e6));
        builder = builder.model(model, rng.maybe(5, priced, |model, rng| model.requests_per_minute(rng.u32(4..=12))));
    }
    let client = builder.budget("team", Budget::new(limit, period)).build().map_err(|error| error.to_string())?;

    let (retries, max_cost, is_patient, hedges) = (rng.usize(..3), rng.u32(20..=90), rng.one_in(3), rng.one_in(3));
    let unlimited = Policy::new().model("pool").max_tokens(MAX_TOKENS).deadline(DEADLINE);
    let mut policy = unlimited.clone().budget("team").max_cost(max_cost.into()).retries(retries as u32);
    policy = policy.timeout_first_token(ms(2_000)).timeout_idle(ms(1_000));
    policy = rng.maybe(2, policy, |policy, _| policy.fallback([FALLBACK]));
    policy = if is_patient { policy.when_busy(WhenBusy::Wait) } else { policy };
    policy = if hedges { policy.hedge_after(ms(200)) } else { policy };

    let call = |number: usize| {
        let (start, patience) = (rng.time(0..=4_000), rng.one_in(5).then(|| rng.time(0..=2_000)));
        let call = client.call::<String>(format!("call#{number};")).policy(policy.clone());
        async move {
            sleep(start).await;
            let Ok(result) = timeout(patience.unwrap_or(DEADLINE), call.send()).await else {
                return patience.map(drop).ok_or_else(|| format!("call {number} ran past its deadline"));
            };
            let report = result.as_ref().map_or_else(|error| error.report(), |answer| &answer.report);
            let mut landmarks = lock(landmarks);
            landmarks.extend(report.error.map(|kind| format!("{kind:?}")));
            landmarks.extend(report.attempts.iter().map(|attempt| format!("{:?}", attempt.outcome)));
            landmarks.extend(report.waits.iter().map(|wait| format!("{:?}", wait.cause)));
            Ok(())
        }
    };
    join_all((0..30).map(call)).await.into_iter().collect::<Checked>()?;

    let bill = std::mem::take(&mut lock(&providers).bill);
    let billed: f64 = bill.iter().map(|charge| charge.amount).sum();
    let spending = client.spending("team").await.map_err(|error| error.to_string())?;
    ensure!(spending.held == 0.0, "{} was left held", spending.held);
    ensure!(billed <= spending.spent && spending.spent <= limit, "{billed} was billed, against {spending:?}");
    for number in 0..30 {
        let own = || bill.iter().filter(|charge| charge.call == number);
        let cost: f64 = own().map(|charge| charge.amount).sum();
        ensure!(cost <= max_cost.into(), "call {number} was billed {cost}, over its `max_cost` of {max_cost}");
        let to_pool = own().filter(|charge| charge.model != FALLBACK && !charge.may_be_free).count();
        let allowed = 1 + retries + usize::from(hedges);
        ensure!(is_patient || to_pool <= allowed, "call {number} sent the pool {to_pool} requests, of {allowed}");
    }

    lock(&providers).is_calm = true;
    sleep(ms(60_000)).await;
    for _ in 0..200 {
        let answer = client.call::<String>("call#0;").policy(unlimited.clone()).send().await;
        answer.map_err(|error| format!("after the faults: {error}"))?;
        sleep(ms(100)).await;
    }
    let used: BTreeSet<_> = lock(&providers).bill.iter().map(|charge| charge.model).collect();
    ensure!(used == MEMBERS.into(), "after the faults, only {used:?} got calls");
    Ok(())
}

#[test]
fn pools_and_budgets_keep_their_promises() {
    let (seeds, landmarks) = (seeds::chosen("POOL_SEEDS", 40), Mutex::default());
    let count = seeds.end - seeds.start;
    seeds::check_each(seeds, "POOL_SEEDS", "proof::simulation::pools", |seed| {
        repeatably(seed, simulate(seed, &landmarks))
    });
    let missed: Vec<_> = ["OverBudget", "Budget", "Abandoned", "Backoff"]
        .into_iter()
        .filter(|it| !lock(&landmarks).contains(*it))
        .collect();
    assert!(count < 40 || missed.is_empty(), "no seed came across {missed:?}");
}
