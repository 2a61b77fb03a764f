//! The content of `resilience.toml`, or of a client built in code.

mod budget;
pub(crate) mod check;
mod cloud;
pub(crate) mod model;
mod model_spec;
mod pool;
mod rules;
mod store;
pub(crate) mod url;

use std::collections::BTreeMap;
use std::time::Duration;

pub use self::budget::{AMOUNTS, BudgetSpec, Period};
pub use self::model_spec::{ModelSpec, Price};
pub use self::pool::PoolSpec;
pub use self::rules::Rules;
pub use self::store::StoreSpec;
use crate::Keys;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config {
    pub default: Option<String>,
    pub models: BTreeMap<String, ModelSpec>,
    pub pools: BTreeMap<String, PoolSpec>,
    pub budgets: BTreeMap<String, BudgetSpec>,
    /// What the written prices are in.
    pub currency: Option<String>,
    pub defaults: Keys,
    pub policies: BTreeMap<String, Keys>,
    /// The operator's keys for one function, by its name. They override its attribute.
    pub functions: BTreeMap<String, Keys>,
    pub bulkheads: BTreeMap<String, BulkheadSpec>,
    pub breaker: BreakerKeys,
    /// `None` if nobody wrote one.
    pub retry_budget: Option<RetryBudget>,
    pub limits: Limits,
    pub store: StoreSpec,
    pub rules: Rules,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BulkheadSpec {
    pub max_concurrency: u32,
    pub max_queue: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BreakerKeys {
    pub enabled: Option<bool>,
    pub consecutive: Option<u32>,
    pub window: Option<u32>,
    pub failure_rate: Option<f64>,
    pub cooldown: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BreakerSettings {
    pub enabled: bool,
    pub consecutive: u32,
    pub window: u32,
    pub failure_rate: f64,
    pub cooldown: Duration,
    /// A cooldown that someone wrote is kept to the letter. The built-in one lets calls make trials sooner.
    pub cooldown_is_written: bool,
}

impl BreakerKeys {
    /// These keys, and `other`'s where these are unset.
    #[must_use]
    pub fn or(&self, other: &Self) -> Self {
        Self {
            enabled: self.enabled.or(other.enabled),
            consecutive: self.consecutive.or(other.consecutive),
            window: self.window.or(other.window),
            failure_rate: self.failure_rate.or(other.failure_rate),
            cooldown: self.cooldown.or(other.cooldown),
        }
    }

    /// A model's own keys, over the client's, over the built-in values.
    #[must_use]
    pub fn over(&self, client: &Self) -> BreakerSettings {
        let keys = self.or(client);
        BreakerSettings {
            enabled: keys.enabled.unwrap_or(true),
            consecutive: keys.consecutive.unwrap_or(5),
            window: keys.window.unwrap_or(20),
            failure_rate: keys.failure_rate.unwrap_or(0.5),
            cooldown: keys.cooldown.unwrap_or(Duration::from_secs(30)),
            cooldown_is_written: keys.cooldown.is_some(),
        }
    }
}

/// The retries and hedges that a model may get in ten seconds: `base`, plus `ratio` of its first attempts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RetryBudget {
    pub base: u32,
    pub ratio: f64,
}

impl Default for RetryBudget {
    fn default() -> Self {
        Self { base: 20, ratio: 0.2 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The most in one event, answer or error body.
    pub reply_bytes: usize,
    /// The most in one tool's result.
    pub tool_result_bytes: usize,
    /// The most that the cache of answers holds in this process.
    pub cache_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { reply_bytes: 16 << 20, tool_result_bytes: 256 << 10, cache_bytes: 64 << 20 }
    }
}
