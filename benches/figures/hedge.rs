//! What hedging gains and costs when 5% of first tokens are ten times slower.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Result;
use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Client, Policy};

use crate::rig::{Bound, Figures, Latencies, model_at, ms, on_all_cores, paced, timed};

const USUAL: Duration = ms(100);
const HEDGE_AFTER: Duration = ms(150);
const SLOW_SHARE: f64 = 0.05;
const CALLS: u32 = 2000;
const SPAN: Duration = ms(5000);

pub fn run(figures: &mut Figures) -> Result<()> {
    let policy = Policy::new().model("a").fallback(["b"]);
    let (plain_p99, plain_requests) = on_all_cores(measure(policy.clone()))?;
    let (hedged_p99, hedged_requests) = on_all_cores(measure(policy.hedge_after(HEDGE_AFTER)))?;

    let detail = format!("{plain_p99:.0?} against {hedged_p99:.0?}");
    figures.check(
        "p99 without hedging over p99 with it",
        plain_p99.div_duration_f64(hedged_p99),
        Bound::AtLeast(3.0),
        &detail,
    );
    let extra = (hedged_requests as f64 / plain_requests as f64 - 1.0) * 100.0;
    let detail = format!("{hedged_requests} against {plain_requests}");
    figures.check("percent more requests", extra, Bound::Under(10.0), &detail);
    Ok(())
}

/// The p99 of the calls, and the requests that both models got.
async fn measure(policy: Policy) -> Result<(Duration, usize)> {
    let (a, b) = (sometimes_slow(0), sometimes_slow(1 << 32));
    let servers = [a.listen().await?, b.listen().await?];
    let builder = Client::builder().model("a", model_at(&servers[0].base_url()));
    let client = builder.model("b", model_at(&servers[1].base_url())).defaults(policy).build()?;
    let times = paced(CALLS, SPAN, |_| timed(client.call::<String>("Name a dish.").send())).await;
    Ok((Latencies::of(times)?.percentile(99), a.hits() + b.hits()))
}

fn sometimes_slow(first_seed: u64) -> FakeModel {
    let seed = AtomicU64::new(first_seed);
    FakeModel::from_fn(move |_| {
        let is_slow = fastrand::Rng::with_seed(seed.fetch_add(1, Ordering::Relaxed)).f64() < SLOW_SHARE;
        Reply::text("Shakshuka").after(if is_slow { USUAL * 10 } else { USUAL })
    })
}
