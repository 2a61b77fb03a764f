//! The load on a provider that fails every request.

use std::time::Duration;

use anyhow::{Result, ensure};
use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Breaker, Client};

use crate::rig::fleet::{self, Restraint};
use crate::rig::{Bound, Figures, model_at, ms, on_all_cores, paced};

const CALLS: u32 = 500;
const COOLDOWN: Duration = ms(1000);
const COOLDOWNS: u32 = 10;
/// Time for the breaker to open and for every process to hear of it. It ends between two trials.
const OPENING: Duration = ms(1500);

pub fn run(figures: &mut Figures) -> Result<()> {
    let (at_once, spread) = on_all_cores(async { tokio::try_join!(requests(Duration::ZERO), requests(ms(10_000))) })?;
    // The last of the spread calls wait for a retry into the budget's next ten seconds, which allow 20 more.
    for (case, requests, most) in [("at once", at_once, 1.25), ("over 10 s", spread, 1.29)] {
        let what = format!("no breaker, 500 calls {case}: requests a call");
        figures.check(&what, requests as f64 / f64::from(CALLS), Bound::AtMost(most), &format!("{requests} requests"));
    }

    let span = OPENING + COOLDOWN * COOLDOWNS;
    let arrivals = fleet::arrivals(Restraint::Breaker { cooldown: COOLDOWN }, Reply::status(500), span)?;
    let opening = arrivals.partition_point(|since| *since < OPENING);
    let trials = arrivals.len() - opening;
    let detail = format!("{trials} in {COOLDOWNS} cooldowns, after {opening} in the first {OPENING:?}");
    let rate = trials as f64 / f64::from(COOLDOWNS);
    figures.check("breaker on, four processes: requests a cooldown", rate, Bound::Between(0.7, 1.1), &detail);
    Ok(())
}

/// How many requests the calls make, with the default retries and only the retry budget to hold them back.
async fn requests(span: Duration) -> Result<usize> {
    let provider = FakeModel::new([Reply::status(500)]);
    let server = provider.listen().await?;
    let model = model_at(&server.base_url()).breaker(Breaker::new().enabled(false));
    let client = Client::builder().model("a", model).default_model("a").build()?;
    paced(CALLS, span, |_| client.call::<String>("Name a dish.").send()).await;
    ensure!(provider.hits() >= CALLS as usize, "only {} requests reached the provider", provider.hits());
    Ok(provider.hits())
}
