//! The content of `resilience.toml`, or of a client built in code.

pub(crate) mod check;
pub(crate) mod model;
mod rules;
pub(crate) mod url;

use std::collections::BTreeMap;
use std::time::Duration;

pub use self::rules::Rules;
use crate::{Api, Keys, Structured};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config {
    pub default: Option<String>,
    pub models: BTreeMap<String, ModelSpec>,
    pub defaults: Keys,
    pub policies: BTreeMap<String, Keys>,
    pub bulkheads: BTreeMap<String, BulkheadSpec>,
    pub breaker: BreakerKeys,
    /// `None` if nobody wrote one.
    pub retry_budget: Option<RetryBudget>,
    pub limits: Limits,
    pub store: StoreSpec,
    pub rules: Rules,
}

/// One `[models.ALIAS]` table, or what `"provider/name"` stands for.
#[derive(Clone, Default, PartialEq)]
pub struct ModelSpec {
    /// A preset's name or `custom:NAME`, in lower case.
    pub provider: String,
    pub name: String,
    pub api: Option<Api>,
    pub base_url: Option<String>,
    pub api_key_env: Option<String>,
    /// Azure's `api-version`, or Anthropic's `anthropic-version`.
    pub api_version: Option<String>,
    pub stream: Option<bool>,
    pub structured: Option<Structured>,
    pub images: Option<bool>,
    pub pdfs: Option<bool>,
    pub reasoning_effort: Option<String>,
    pub prompt_caching: Option<bool>,
    pub headers: Vec<(String, String)>,
    /// Pairs of a header's name and the variable that holds its secret value.
    pub headers_env: Vec<(String, String)>,
    /// Pairs of a request field's name and its value as JSON text.
    pub body: Vec<(String, String)>,
    /// The most texts in one request for embeddings.
    pub batch_size: Option<u32>,
    pub timeout_first_token: Option<Duration>,
    pub timeout_idle: Option<Duration>,
    pub timeout_thinking: Option<Duration>,
    /// Whether it may think before its first token with no sign of that on the wire.
    pub thinks: Option<bool>,
    /// A cap on the `retries` of any function, for a gateway that retries by itself.
    pub retries: Option<u32>,
    pub requests_per_minute: Option<u32>,
    pub tokens_per_minute: Option<u32>,
    pub breaker: BreakerKeys,
    pub price: Option<Price>,
}

impl std::fmt::Debug for ModelSpec {
    // A URL, header or body field given in code may hold a credential.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ModelSpec").field("provider", &self.provider).field("name", &self.name).finish_non_exhaustive()
    }
}

/// What a million tokens cost, in any one currency.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// Input read from the provider's prompt cache; as `input` when unset.
    pub cached_input: Option<f64>,
    /// Input written to that cache; as `input` when unset.
    pub cache_write: Option<f64>,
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

#[derive(Clone, PartialEq, Eq)]
pub struct StoreSpec {
    pub url: Option<String>,
    pub url_env: Option<String>,
    /// Keeps applications apart on one Redis.
    pub prefix: String,
    pub lease: Duration,
    pub retention: Duration,
    /// Side effects may run on a Redis that can lose its data.
    pub allow_volatile: bool,
}

impl Default for StoreSpec {
    fn default() -> Self {
        Self {
            url: None,
            url_env: None,
            prefix: "resilience".to_owned(),
            lease: Duration::from_secs(10),
            retention: Duration::from_secs(7 * 24 * 60 * 60),
            allow_volatile: false,
        }
    }
}

impl std::fmt::Debug for StoreSpec {
    // A URL given in code may hold a password.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("StoreSpec")
            .field("url_env", &self.url_env)
            .field("prefix", &self.prefix)
            .finish_non_exhaustive()
    }
}
