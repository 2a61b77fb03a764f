//! What processes share about their models. `model` and a cache `key` are 32 hex digits.

use std::time::Duration;

use futures_util::future::BoxFuture;

use super::Fut;

/// An unknown model has the default: version 0, closed.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct SharedHealth {
    pub(crate) version: u64,
    pub(crate) open: Option<SharedOpen>,
    /// What is left of a provider's retry hint.
    pub(crate) hold: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SharedOpen {
    pub(crate) cooldown_left: Duration,
    /// Opaque to the store.
    pub(crate) reason: String,
}

/// Limits for one minute.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Rate {
    pub(crate) requests: Option<u32>,
    pub(crate) tokens: Option<u32>,
}

/// Every operation but `health` ends within 80 ms, and fails at once while the server is known to be down.
pub(crate) trait Fleet: Send + Sync {
    /// Runs `work` on the store's own thread, where it goes on though the caller's runtime idles or ends.
    fn spawn(&self, work: BoxFuture<'static, ()>);

    /// For polling in the background: it may take a second, and a prompt reply shows that the server is back.
    fn health<'a>(&'a self, models: &'a [String]) -> Fut<'a, Vec<SharedHealth>>;

    /// If the version is still `seen`, sets the state, raises the version by one and frees the trial. Returns the
    /// state now, either way. State that nobody changes is forgotten an hour after its cooldown.
    fn set_breaker<'a>(&'a self, model: &'a str, seen: u64, open: Option<SharedOpen>) -> Fut<'a, SharedHealth>;

    /// True if the breaker is open, has cooled down, and no other token's trial is live. The holder extends its own.
    fn claim_trial<'a>(&'a self, model: &'a str, token: &'a str, ttl: Duration) -> Fut<'a, (bool, SharedHealth)>;

    /// True for one caller in each `interval`.
    fn claim_early_trial<'a>(&'a self, model: &'a str, interval: Duration) -> Fut<'a, bool>;

    fn release_trial<'a>(&'a self, model: &'a str, token: &'a str) -> Fut<'a, ()>;

    /// Only ever lengthens the hold.
    fn hold<'a>(&'a self, model: &'a str, wait: Duration) -> Fut<'a, ()>;

    /// Draws on two buckets that each hold a minute's worth, start full and refill evenly. The wait is the time until
    /// both cover one request and `tokens`. Within `max_wait` they are taken now, into debt, and the wait is `Ok`.
    /// Otherwise nothing is taken and it is `Err`.
    fn reserve<'a>(
        &'a self,
        model: &'a str,
        rate: Rate,
        tokens: u64,
        max_wait: Duration,
    ) -> Fut<'a, Result<Duration, Duration>>;

    /// Gives back, up to a full bucket. A negative amount charges more.
    fn refund<'a>(&'a self, model: &'a str, rate: Rate, requests: i64, tokens: i64) -> Fut<'a, ()>;

    /// The value and its age.
    fn cache_get<'a>(&'a self, key: &'a str) -> Fut<'a, Option<(String, Duration)>>;

    fn cache_put<'a>(&'a self, key: &'a str, value: &'a str, keep: Duration) -> Fut<'a, ()>;
}
