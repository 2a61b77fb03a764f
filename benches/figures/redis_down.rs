//! The time that a hanging Redis adds to calls that use it for their cache and their rate limits.

use std::time::Duration;

use anyhow::Result;
use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Client, Model, Policy};

use crate::rig::{Bound, Figures, Latencies, Redis, ms, on_all_cores, paced, timed};

const CALLS: u32 = 600;
/// Long enough for the client to give up its connection and try others.
const SPAN: Duration = ms(3000);

pub fn run(figures: &mut Figures) -> Result<()> {
    let redis = Redis::start();
    on_all_cores(async {
        let connected = client(&redis)?;
        connected.check().await?;
        let usual = measure(&connected, "before").await?.percentile(50);
        redis.signal("STOP");
        for (case, client) in [("connected before", connected), ("started during", client(&redis)?)] {
            let times = measure(&client, case).await?;
            let (median, slowest) = (times.percentile(50), times.percentile(100));
            let added = slowest.saturating_sub(usual).as_secs_f64() * 1e3;
            let detail = format!("the median is {median:.2?}, and {usual:.2?} with Redis well");
            figures.check(&format!("{case} the hang: most ms added to a call"), added, Bound::AtMost(100.0), &detail);
        }
        Ok(())
    })
}

fn client(redis: &Redis) -> Result<Client> {
    let provider = FakeModel::new([Reply::text("Shakshuka")]);
    let model = Model::from(&provider).requests_per_minute(100_000).tokens_per_minute(100_000_000);
    let policy = Policy::new().model("a").cache(Duration::from_secs(60));
    Ok(Client::builder().model("a", model).defaults(policy).store(&redis.url).build()?)
}

/// Every prompt is new, so that each call misses the cache, reserves from the limits, and stores its answer.
async fn measure(client: &Client, topic: &str) -> Result<Latencies> {
    let call = |number| timed(client.call::<String>(format!("{topic} {number}")).send());
    Ok(Latencies::of(paced(CALLS, SPAN, call).await)?)
}
