//! Four processes that share one rate limit, and would each exceed it alone.
//!
//! The bucket starts with a minute's worth of requests, so the whole run is allowed that burst plus the rate. The
//! burst would hide an error in the rate, which is therefore also compared by itself, once the burst is spent.

use std::time::Duration;

use anyhow::Result;
use resilience_runtime::testing::Reply;

use crate::rig::fleet::{self, Restraint};
use crate::rig::{Bound, Figures, ms};

const PER_MINUTE: u32 = 1200;
const BURST_SPENT: Duration = ms(4000);
const SPAN: Duration = ms(14_000);

pub fn run(figures: &mut Figures) -> Result<()> {
    let arrivals = fleet::arrivals(Restraint::RateLimit { per_minute: PER_MINUTE }, Reply::text("Shakshuka"), SPAN)?;
    let refill = |span: Duration| f64::from(PER_MINUTE) * span.as_secs_f64() / 60.0;
    let steady = arrivals.iter().filter(|since| **since >= BURST_SPENT).count();
    for (what, sent, allowed) in [
        ("whole run: requests over the burst plus the rate", arrivals.len(), f64::from(PER_MINUTE) + refill(SPAN)),
        ("after the burst: requests over the rate", steady, refill(SPAN - BURST_SPENT)),
    ] {
        figures.check(what, sent as f64 / allowed, Bound::Between(0.95, 1.05), &format!("{sent} against {allowed}"));
    }
    Ok(())
}
