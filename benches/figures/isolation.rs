//! One function's p99 while the provider of another hangs.

use std::time::Duration;

use anyhow::{Result, ensure};
use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Breaker, Client, Error, llm_call};

use crate::rig::{Bound, Figures, Latencies, model_at, ms, on_all_cores, paced, timed};

const FIRST_TOKEN: Duration = ms(20);
/// The two conditions take turns, so that a disturbance from outside is likely to fall on both.
const TURNS: usize = 3;
const TURN: Duration = ms(2000);
const HEALTHY_CALLS: u32 = 400;
const STUCK_CALLS: u32 = 2000;

#[llm_call(model = "well", client = client)]
async fn healthy(client: Client) -> Result<String, Error> {
    "Name a dish."
}

#[llm_call(model = "hung", client = client, max_concurrency = 200, timeout_first_token = "500ms", deadline = "1s")]
async fn stuck(client: Client) -> Result<String, Error> {
    "Name a wine."
}

pub fn run(figures: &mut Figures) -> Result<()> {
    on_all_cores(async {
        let well = FakeModel::new([Reply::text("Shakshuka").after(FIRST_TOKEN)]);
        let hung = FakeModel::new([Reply::hang()]);
        let servers = [well.listen().await?, hung.listen().await?];
        let client = Client::builder()
            .model("well", model_at(&servers[0].base_url()))
            // An open breaker would soon take the load away.
            .model("hung", model_at(&servers[1].base_url()).breaker(Breaker::new().enabled(false)))
            .build()?;

        let measure = || paced(HEALTHY_CALLS, TURN, |_| timed(healthy(client.clone())));
        let (mut usual, mut beside_hang) = (Vec::new(), Vec::new());
        for _ in 0..TURNS {
            usual.extend(measure().await);
            beside_hang.extend(tokio::join!(measure(), paced(STUCK_CALLS, TURN, |_| stuck(client.clone()))).0);
        }
        ensure!(hung.peak() >= 100, "only {} requests hung at once", hung.peak());

        let (usual, beside_hang) = (Latencies::of(usual)?.percentile(99), Latencies::of(beside_hang)?.percentile(99));
        let detail = format!("{beside_hang:.1?} against {usual:.1?}");
        figures.check(
            "p99 beside a hang over the usual p99",
            beside_hang.div_duration_f64(usual),
            Bound::AtMost(2.0),
            &detail,
        );
        Ok(())
    })
}
