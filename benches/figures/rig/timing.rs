//! Ways to take times that bear a busy machine.

use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;

use super::{Bound, Figures};

const RUNS: usize = 9;

pub async fn timed<T, E>(work: impl Future<Output = Result<T, E>>) -> Result<Duration, E> {
    let start = Instant::now();
    work.await.map(|_| start.elapsed())
}

fn processor_time() -> Result<Duration> {
    Ok(clock_gettime(ClockId::ProcessCPUTime).try_into()?)
}

/// The processor time for an input, and for one of ten times its size.
#[derive(Serialize, Deserialize)]
pub struct Tenfold([Duration; 2]);

impl Tenfold {
    /// The two take turns, and the least time of each counts, since a disturbance only ever adds.
    pub async fn measure<I>(inputs: [I; 2], work: impl AsyncFn(&I) -> Result<()>) -> Result<Self> {
        let mut least = [Duration::MAX; 2];
        for _ in 0..RUNS {
            for (least, input) in least.iter_mut().zip(&inputs) {
                let start = processor_time()?;
                work(input).await?;
                *least = (processor_time()? - start).min(*least);
            }
        }
        Ok(Self(least))
    }

    pub fn check(&self, figures: &mut Figures, what: &str) {
        let [small, large] = self.0;
        let detail = format!("{large:.2?} against {small:.2?}");
        figures.check(what, large.div_duration_f64(small), Bound::Under(15.0), &detail);
    }
}

/// Starts `count` calls evenly over `span`, whether or not earlier ones have ended, so that slowness cannot thin out
/// the load.
pub async fn paced<T: Send + 'static, F>(count: u32, span: Duration, call: impl Fn(u32) -> F) -> Vec<T>
where
    F: Future<Output = T> + Send + 'static,
{
    let (start, mut calls) = (tokio::time::Instant::now(), JoinSet::new());
    for number in 0..count {
        tokio::time::sleep_until(start + span * number / count).await;
        calls.spawn(call(number));
    }
    calls.join_all().await
}

/// The times of calls that all succeeded.
pub struct Latencies(Vec<Duration>);

impl Latencies {
    pub fn of<E>(outcomes: Vec<Result<Duration, E>>) -> Result<Self, E> {
        let mut times: Vec<_> = outcomes.into_iter().collect::<Result<_, _>>()?;
        times.sort();
        Ok(Self(times))
    }

    /// By nearest rank.
    pub fn percentile(&self, percent: usize) -> Duration {
        self.0[(self.0.len() * percent).div_ceil(100) - 1]
    }
}
