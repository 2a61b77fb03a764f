//! 1,000 items against a limit that nobody configured, whose 429s give no hint. Time is paused.

use std::sync::Mutex;

use anyhow::Result;
use futures_util::future::join_all;
use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Client, Policy, WhenBusy};
use tokio::time::Instant;

use crate::rig::{Bound, Figures, ms, on_paused_time};

const ITEMS: usize = 1000;
const BURST: f64 = 10.0;

pub fn run(figures: &mut Figures) -> Result<()> {
    [50.0, 2.0].into_iter().try_for_each(|per_second| on_paused_time(batch(figures, per_second)))
}

async fn batch(figures: &mut Figures, per_second: f64) -> Result<()> {
    let (started, bucket) = (Instant::now(), Mutex::new((BURST, Instant::now())));
    let provider = FakeModel::from_fn(move |_| {
        let (room, at) = &mut *bucket.lock().unwrap();
        (*room, *at) = (BURST.min(*room + per_second * at.elapsed().as_secs_f64()), Instant::now());
        if *room < 1.0 {
            return Reply::status(429).after(ms(20));
        }
        *room -= 1.0;
        Reply::text("Shakshuka").after(ms(200))
    });
    let policy = Policy::new().model("a").when_busy(WhenBusy::Wait).max_concurrency(64).deadline(ms(3_600_000));
    let client = Client::builder().model("a", &provider).defaults(policy).build()?;
    let answered =
        join_all((0..ITEMS).map(|_| client.call::<String>("Name a dish.").send())).await.iter().flatten().count();

    let (took, sent, items) = (started.elapsed(), provider.hits(), ITEMS as f64);
    for (what, value, bound, detail) in [
        ("items answered", answered as f64, Bound::AtLeast(items), String::new()),
        (
            "share of the limit used",
            answered as f64 / took.as_secs_f64() / per_second,
            Bound::AtLeast(0.8),
            format!("{took:.1?}"),
        ),
        ("requests for each item", sent as f64 / items, Bound::Under(1.25), format!("{sent} requests")),
    ] {
        figures.check(&format!("{per_second} a second: {what}"), value, bound, &detail);
    }
    Ok(())
}
