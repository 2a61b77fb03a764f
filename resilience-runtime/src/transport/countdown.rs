//! The connect timeout.

use std::pin::pin;
use std::time::Duration;

use crate::types::{Clock, Failure};

const STEPS: u32 = 10;

/// Runs down in steps, and a step that ends late counts as no more than one. So a process that was paused, or is busy with
/// a burst of handshakes, still gets its turns to read and answer, and does not blame the server for its own delay.
pub(super) struct Countdown {
    limit: Duration,
    left: Duration,
}

impl Countdown {
    pub(super) fn new(limit: Duration) -> Self {
        Self { limit, left: limit }
    }

    pub(super) fn left(&self) -> Duration {
        self.left
    }

    /// Gives `work` the time that is left.
    pub(super) async fn run<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Failure> {
        let mut work = pin!(work);
        loop {
            let (step, began) = (self.left.min(self.limit / STEPS), tokio::time::Instant::now());
            let outcome = tokio::time::timeout(step, &mut work).await;
            self.left -= began.elapsed().min(step);
            match outcome {
                Ok(done) => return Ok(done),
                Err(_) if step.is_zero() || self.left.is_zero() => {
                    return Err(Failure::expired(Clock::Connect, self.limit));
                }
                Err(_) => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use tokio::time::{Instant, advance, sleep};

    use super::*;

    const LIMIT: Duration = Duration::from_secs(2);

    #[tokio::test(start_paused = true)]
    async fn the_stages_of_a_connect_share_its_limit() {
        let (mut countdown, began) = (Countdown::new(LIMIT), Instant::now());
        countdown.run(sleep(LIMIT / 4)).await.unwrap();
        assert_eq!(countdown.run(pending::<()>()).await, Err(Failure::expired(Clock::Connect, LIMIT)));
        assert_eq!(began.elapsed(), LIMIT);
    }

    #[tokio::test(start_paused = true)]
    async fn a_handshake_goes_on_after_a_pause_of_the_process() {
        let two_round_trips = async {
            sleep(LIMIT / 4).await;
            sleep(LIMIT / 4).await;
        };
        let mut countdown = Countdown::new(LIMIT);
        assert_eq!(tokio::join!(countdown.run(two_round_trips), advance(LIMIT * 5)).0, Ok(()));
    }
}
