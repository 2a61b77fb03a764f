//! Four processes that share a Redis and call one provider as often as they are let.

use std::time::Duration;

use anyhow::Result;
use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Breaker, Client, Policy, WhenBusy};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::child::{self, Child};
use super::{Redis, model_at, ms, on_all_cores, on_one_thread};

pub const ROLE: &str = "fleet-member";
const PROCESSES: usize = 4;
const CALLERS_EACH: usize = 4;
/// What a caller rests between two calls.
const PAUSE: Duration = ms(10);

/// What holds the fleet back.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Restraint {
    Breaker { cooldown: Duration },
    RateLimit { per_minute: u32 },
}

#[derive(Serialize, Deserialize)]
pub struct Orders {
    base_url: String,
    store: String,
    restraint: Restraint,
}

/// Runs the fleet for `span` from its first request, and gives the time of each request since that one.
pub fn arrivals(restraint: Restraint, reply: Reply, span: Duration) -> Result<Vec<Duration>> {
    let redis = Redis::start();
    on_all_cores(async {
        let provider = FakeModel::new([reply]);
        let server = provider.listen().await?;
        let orders = Orders { base_url: server.base_url(), store: redis.url.clone(), restraint };
        let start = |_| Child::start(&mut child::command(&[], ROLE, &orders)?);
        let mut members: Vec<Child> = (0..PROCESSES).map(start).collect::<Result<_>>()?;
        members.iter_mut().try_for_each(Child::receive::<()>)?;
        sleep(span + ms(500)).await;
        drop(members);

        let times: Vec<Instant> = provider.requests().iter().map(|request| request.at()).collect();
        anyhow::ensure!(times.len() == provider.hits(), "{} requests came, too many to record", provider.hits());
        Ok(times.iter().map(|at| *at - times[0]).filter(|since| *since < span).collect())
    })
}

pub fn member(Orders { base_url, store, restraint }: Orders) -> Result<()> {
    child::end_with_parent();
    let (model, policy) = match restraint {
        Restraint::Breaker { cooldown } => {
            (model_at(&base_url).breaker(Breaker::new().cooldown(cooldown)), Policy::new())
        }
        Restraint::RateLimit { per_minute } => {
            (model_at(&base_url).requests_per_minute(per_minute), Policy::new().when_busy(WhenBusy::Wait))
        }
    };
    let client = Client::builder().model("a", model).default_model("a").defaults(policy).store(store).build()?;
    on_one_thread(async {
        client.check().await?;
        child::report(&())?;
        let caller = async |_| loop {
            // The figure is what reaches the provider, however the call ends.
            _ = client.call::<String>("Name a dish.").send().await;
            sleep(PAUSE).await;
        };
        futures_util::future::join_all((0..CALLERS_EACH).map(caller)).await;
        Ok(())
    })
}
