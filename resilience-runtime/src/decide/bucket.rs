//! A rate limit: one bucket of requests and one of tokens, each holding a minute's worth.

use std::time::Duration;

use tokio::time::Instant;

#[derive(Debug)]
pub(crate) struct Buckets {
    requests: Option<Bucket>,
    tokens: Option<Bucket>,
    filled_at: Instant,
}

#[derive(Debug)]
struct Bucket {
    per_minute: f64,
    /// Below zero while callers wait for what they have reserved, which is what serves them in order.
    level: f64,
}

impl Buckets {
    pub(crate) fn full(requests: Option<u32>, tokens: Option<u32>, now: Instant) -> Self {
        let full = |limit: u32| Bucket { per_minute: limit.into(), level: limit.into() };
        Self { requests: requests.map(full), tokens: tokens.map(full), filled_at: now }
    }

    /// Takes one request and `tokens`, and says how long to wait before using them. If that would be longer than
    /// `max_wait` it takes nothing, and gives the wait as the error.
    pub(crate) fn reserve(&mut self, tokens: u64, max_wait: Duration, now: Instant) -> Result<Duration, Duration> {
        let wait = self.wait(tokens, now);
        if wait > max_wait {
            return Err(wait);
        }
        self.each([1.0, tokens as f64]).for_each(|(bucket, amount)| bucket.level -= amount);
        Ok(wait)
    }

    /// How long a request of this many tokens would have to wait.
    pub(crate) fn wait(&mut self, tokens: u64, now: Instant) -> Duration {
        self.refill(now);
        let minutes =
            self.each([1.0, tokens as f64]).map(|(bucket, amount)| (amount - bucket.level) / bucket.per_minute);
        Duration::try_from_secs_f64(minutes.fold(0.0, f64::max) * 60.0).unwrap_or(Duration::MAX)
    }

    /// Gives back what was reserved and not used. A negative amount charges for more.
    pub(crate) fn refund(&mut self, requests: i64, tokens: i64, now: Instant) {
        self.refill(now);
        self.each([requests as f64, tokens as f64]).for_each(|(bucket, amount)| bucket.add(amount));
    }

    pub(crate) fn is_full(&mut self, now: Instant) -> bool {
        self.refill(now);
        self.each([0.0; 2]).all(|(bucket, _)| bucket.level >= bucket.per_minute)
    }

    fn refill(&mut self, now: Instant) {
        let minutes = now.saturating_duration_since(self.filled_at).as_secs_f64() / 60.0;
        self.filled_at = self.filled_at.max(now);
        self.each([minutes; 2]).for_each(|(bucket, minutes)| bucket.add(minutes * bucket.per_minute));
    }

    fn each(&mut self, amounts: [f64; 2]) -> impl Iterator<Item = (&mut Bucket, f64)> {
        let buckets = [self.requests.as_mut(), self.tokens.as_mut()];
        buckets.into_iter().zip(amounts).filter_map(|(bucket, amount)| Some((bucket?, amount)))
    }
}

impl Bucket {
    fn add(&mut self, amount: f64) {
        self.level = (self.level + amount).min(self.per_minute);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FOREVER: Duration = Duration::MAX;

    #[test]
    fn waiters_are_spaced_evenly_once_the_burst_is_spent() {
        let now = Instant::now();
        let mut buckets = Buckets::full(Some(2), None, now);
        let waits: Vec<_> = (0..4).map(|_| buckets.reserve(0, FOREVER, now).unwrap().as_secs()).collect();
        assert_eq!(waits, [0, 0, 30, 60]);
    }

    #[test]
    fn a_refusal_takes_from_neither_bucket() {
        let now = Instant::now();
        let mut buckets = Buckets::full(Some(2), Some(100), now);
        buckets.reserve(100, Duration::ZERO, now).unwrap();
        assert_eq!(buckets.reserve(50, Duration::ZERO, now), Err(Duration::from_secs(30)));
        buckets.refund(0, 50, now);
        assert_eq!(buckets.reserve(50, Duration::ZERO, now), Ok(Duration::ZERO));
    }

    #[test]
    fn idle_time_saves_up_no_more_than_a_minute() {
        let now = Instant::now();
        let mut buckets = Buckets::full(Some(1), None, now);
        let later = now + Duration::from_secs(600);
        assert!(buckets.reserve(0, Duration::ZERO, later).is_ok());
        assert!(buckets.reserve(0, Duration::ZERO, later).is_err());
    }
}
