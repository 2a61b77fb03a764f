//! A pool with a slow member, and one with a member that dies. Time is paused: only the choices matter.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;
use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Client, Policy};
use tokio::time::sleep;

use crate::rig::{Bound, Figures, ms, on_paused_time};

const MEMBERS: [&str; 3] = ["a", "b", "c"];
const USUAL: u64 = 200;

pub fn run(figures: &mut Figures) -> Result<()> {
    on_paused_time(async {
        slow_member(figures).await?;
        dying_member(figures).await
    })
}

/// Answers after half to one and a half times `millis`.
fn taking(millis: u64) -> FakeModel {
    FakeModel::from_fn(move |_| Reply::text("Shakshuka").after(ms(fastrand::u64(millis / 2..millis * 3 / 2))))
}

fn client(fakes: &[FakeModel; 3]) -> Result<Client> {
    let builder =
        MEMBERS.iter().zip(fakes).fold(Client::builder(), |builder, (alias, fake)| builder.model(*alias, fake));
    Ok(builder.pool("pool", MEMBERS.map(|alias| (alias, 1))).build()?)
}

/// The durations of the calls that were answered, in order of length.
async fn steady(client: &Client, per_second: u32, seconds: u32, model: fn() -> &'static str) -> Vec<Duration> {
    let call = async |number| {
        sleep(ms(1000) * number / per_second).await;
        let answer = client.call::<String>("Name a dish.").policy(Policy::new().model(model())).send().await;
        answer.map(|answer| answer.report.duration)
    };
    let mut durations: Vec<_> = join_all((0..per_second * seconds).map(call)).await.into_iter().flatten().collect();
    durations.sort();
    durations
}

async fn slow_member(figures: &mut Figures) -> Result<()> {
    let fakes = [USUAL * 20, USUAL, USUAL].map(taking);
    let p99 = |durations: Vec<Duration>| durations[durations.len() * 99 / 100];
    let pooled = p99(steady(&client(&fakes)?, 50, 120, || "pool").await);
    let to_slow = fakes[0].hits();
    let random = p99(steady(&client(&fakes)?, 50, 120, || MEMBERS[fastrand::usize(..3)]).await);
    let detail = format!("{random:.0?} against {pooled:.0?}; the slow one got {to_slow} of 6000");
    figures.check(
        "one 20 times slower: p99 of random choice over ours",
        random.div_duration_f64(pooled),
        Bound::AtLeast(3.0),
        &detail,
    );
    Ok(())
}

async fn dying_member(figures: &mut Figures) -> Result<()> {
    let deaths = [("refuses", Reply::status(503)), ("disconnects", Reply::disconnect()), ("hangs", Reply::hang())];
    for (how, reply) in deaths {
        let fakes = [USUAL; 3].map(taking);
        let client = client(&fakes)?;
        let dies = async {
            sleep(ms(5000)).await;
            fakes[0].script([reply]);
            fakes[0].hits()
        };
        let (answered, before) = tokio::join!(steady(&client, 200, 20, || "pool"), dies);
        let detail = format!("of 4000; it got {} more requests", fakes[0].hits() - before);
        let what = format!("one {how}, at 200 calls a second: calls that fail");
        figures.check(&what, (4000 - answered.len()) as f64, Bound::AtMost(0.0), &detail);
    }
    Ok(())
}
