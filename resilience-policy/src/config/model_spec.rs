//! What is written of one model.

use std::time::Duration;

use crate::{Api, BreakerKeys, Structured, Value};

/// One `[models.ALIAS]` table, or what `"provider/name"` stands for.
#[derive(Clone, Default, PartialEq)]
pub struct ModelSpec {
    /// A preset's name or `custom:NAME`, in lower case.
    pub provider: String,
    pub name: String,
    /// Its family in the catalogue, where `name` does not show it.
    pub family: Option<String>,
    /// Keys of the catalogue that the table sets for itself.
    pub overrides: Vec<(&'static str, Value)>,
    /// Whether options may be left out or changed to suit the model. They may unless this says no.
    pub adapt: Option<bool>,
    pub api: Option<Api>,
    pub base_url: Option<String>,
    /// Bedrock's region.
    pub region: Option<String>,
    /// Vertex AI's project and location.
    pub project: Option<String>,
    pub location: Option<String>,
    /// A PEM file of authorities to trust beside the system's.
    pub ca_file: Option<String>,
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
