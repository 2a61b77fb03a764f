//! What [`Client::stats`](crate::Client::stats) returns. All of it is `Serialize`, for a health route.
//!
//! Every figure covers the time since the client was built, and all of its tenants.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use crate::ErrorKind;
use crate::types::{Usage, optional_millis};

/// A client's figures at one moment.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// The sums over all functions.
    pub totals: Totals,
    /// Each function that has finished a call, by its `name`. Those after the first 256 share `"other"`.
    pub functions: BTreeMap<String, FunctionStats>,
    /// Each alias, and each `"provider/name"` in use. Once there are 64, more of the latter share `"other"`.
    pub models: BTreeMap<String, ModelStats>,
    /// Reports that an `on_report` hook never got, because its queue was full.
    pub dropped_reports: u64,
    /// Alerts that an `on_alert` hook never got, because its queue was full. They were still logged.
    pub dropped_alerts: u64,
    /// How often a hook has panicked.
    pub hook_panics: u64,
}

/// The sums of the fields of [`FunctionStats`] that have these names.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Totals {
    /// Calls that have ended, dropped ones included.
    pub calls: u64,
    /// Calls that returned an error.
    pub errors: u64,
    /// Calls that their caller dropped.
    pub dropped: u64,
    /// The tokens of all their attempts.
    pub usage: Usage,
    /// The cost of the attempts whose cost is known.
    pub cost: f64,
    /// Calls with an attempt whose cost is not known. With any, `cost` is a lower bound.
    pub unknown_costs: u64,
}

impl Totals {
    pub(super) fn of(functions: &BTreeMap<String, FunctionStats>) -> Self {
        let mut totals = Self::default();
        for function in functions.values() {
            totals.calls += function.calls;
            totals.errors += function.errors;
            totals.dropped += function.dropped;
            totals.usage += function.usage;
            totals.cost += function.cost;
            totals.unknown_costs += function.unknown_costs;
        }
        totals
    }
}

/// How one function's calls have ended. Each rate is a share, from 0 to 1, of the calls that were not dropped.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FunctionStats {
    /// The share that gave their caller a value, a stale or degraded one included.
    pub availability: f64,
    /// The share of `fallbacks`.
    pub fallback_rate: f64,
    /// The share of `repaired`.
    pub repair_rate: f64,
    /// The share of `degraded` and `stale` together.
    pub degraded_rate: f64,
    /// Calls that have ended, dropped ones included.
    pub calls: u64,
    /// Calls that their caller dropped.
    pub dropped: u64,
    /// Calls that returned an error.
    pub errors: u64,
    /// Calls that a model other than the first answered.
    pub fallbacks: u64,
    /// Calls in which a model's output was mended locally or refused as invalid.
    pub repaired: u64,
    /// Calls that returned the value of `degrade`.
    pub degraded: u64,
    /// Calls that returned an expired answer, under `stale_if_error`.
    pub stale: u64,
    /// Calls that the cache or an identical call answered.
    pub cached: u64,
    /// Calls that a journal answered.
    pub replayed: u64,
    /// The tokens of all their attempts.
    pub usage: Usage,
    /// The cost of the attempts whose cost is known.
    pub cost: f64,
    /// Calls with an attempt whose cost is not known. With any, `cost` is a lower bound.
    pub unknown_costs: u64,
}

/// How one model has done, for all functions together.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ModelStats {
    /// The breaker for the key of the client that was asked. `None` if that client cannot reach the model.
    pub breaker: Option<BreakerState>,
    /// Requests that have ended.
    pub requests: u64,
    /// Requests that failed, or whose reply was refused.
    pub failures: u64,
    /// Turns on which the model was passed over without a request.
    pub skips: u64,
    /// From the start of a request to its first token. Embeddings have none.
    pub first_token: Percentiles,
    /// The longest time between two tokens of a reply. Embeddings have none.
    pub longest_gap: Percentiles,
    /// From the start of a request to the end of its reply.
    pub total: Percentiles,
    /// Timeouts that suit these times.
    pub timeouts: Timeouts,
}

/// Whether one function can be served now: see [`Client::health`](crate::Client::health).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Health {
    /// Nothing stands in the way of a call, or only open breakers do and the function has a `degrade`.
    pub ready: bool,
    /// Why no model would answer: `shutdown`, `config` (an unknown function too), `store` or `breaker_open`.
    #[serde(serialize_with = "kind_name")]
    pub reason: Option<ErrorKind>,
    /// The breaker of each model of its chain. `None` if the model is not set up.
    pub models: BTreeMap<String, Option<BreakerState>>,
    /// Whether the store answered. `None` if the function needs none.
    pub store: Option<bool>,
}

fn kind_name<S: serde::Serializer>(kind: &Option<ErrorKind>, serializer: S) -> Result<S::Ok, S::Error> {
    kind.map(ErrorKind::as_str).serialize(serializer)
}

/// The state of a circuit breaker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BreakerState {
    /// Requests go through.
    Closed,
    /// The model is passed over until the cooldown ends.
    Open,
    /// The cooldown has ended, and a trial is due or under way.
    HalfOpen,
}

/// How long something took, rounded up by at most a millisecond and 1/32. Durations serialize as milliseconds.
///
/// A percentile is `None` when there are no samples, or when so many requests were cut off that it lies beyond them.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Percentiles {
    /// How many times were measured to their end.
    pub samples: u64,
    /// How many were cut off by a timeout, a deadline or a hedge. Each counts as "longer than that".
    pub cut_off: u64,
    /// The median.
    #[serde(rename = "p50_ms", serialize_with = "optional_millis")]
    pub p50: Option<Duration>,
    /// The 90th percentile.
    #[serde(rename = "p90_ms", serialize_with = "optional_millis")]
    pub p90: Option<Duration>,
    /// The 99th percentile.
    #[serde(rename = "p99_ms", serialize_with = "optional_millis")]
    pub p99: Option<Duration>,
    /// The longest of the `samples`.
    #[serde(rename = "max_ms", serialize_with = "optional_millis")]
    pub max: Option<Duration>,
}

/// Suggested timeouts: twice the 99th percentile, rounded up, and at least a second.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Timeouts {
    /// Lines such as `timeout_idle = "2s"`. Join them with `", "` for an attribute, or with `"\n"` for `[defaults]` or
    /// `[policies.NAME]`.
    pub lines: Vec<String>,
    /// Why a key has no line: too few samples, or too many requests cut off.
    pub notes: Vec<String>,
}
