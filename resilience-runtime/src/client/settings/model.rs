use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use resilience_policy::{Api, BreakerKeys, ModelSpec, Structured, Value};

use crate::backend::ApiKey;
use crate::transport::Transport;

/// One model of a client: a `[models.ALIAS]` table, in code. Each method is the key of the same name.
///
/// ```
/// use resilience_runtime::Model;
///
/// let model = Model::new("anthropic", "claude-haiku-5-5").api_key_env("CLAUDE_KEY").requests_per_minute(500);
/// ```
#[derive(Clone)]
#[must_use]
pub struct Model {
    pub(crate) spec: ModelSpec,
    pub(crate) key: Option<ApiKey>,
    pub(crate) transport: Option<Arc<dyn Transport>>,
}

impl Model {
    /// `provider` is a built-in name such as `"openai"`, or `"custom:NAME"`. `name` is what it calls the model.
    pub fn new(provider: &str, name: impl Into<String>) -> Self {
        let spec = ModelSpec { provider: provider.trim().to_lowercase(), name: name.into(), ..ModelSpec::default() };
        Self { spec, key: None, transport: None }
    }

    setters! { spec;
        /// Its family in the catalogue, such as `"gpt-6-luna"`, where its name does not show it. `"none"` is none.
        family: impl Into<String>,
        /// Whether options that the model refuses are left out or changed. They are by default.
        adapt: bool,
        /// The address, as that provider's own SDK takes it.
        base_url: impl Into<String>,
        /// Bedrock's region, such as `"us-east-1"`.
        region: impl Into<String>,
        /// The Google Cloud project, for Vertex AI.
        project: impl Into<String>,
        /// Vertex AI's location, such as `"global"` or `"europe-west4"`.
        location: impl Into<String>,
        /// A PEM file of certificate authorities that this model's connections trust, beside the system's.
        ca_file: impl Into<String>,
        /// The variable that holds the key, in place of the provider's usual one.
        api_key_env: impl Into<String>,
        /// Azure's `api-version`, or Anthropic's `anthropic-version`.
        api_version: impl Into<String>,
        /// Whether to stream on the wire. Without it the whole reply must come within `timeout_first_token`.
        stream: bool,
        /// Whether the model takes images. One that does not is skipped for a prompt that has any.
        images: bool,
        /// Whether the model takes PDFs. One that does not is skipped for a prompt that has any.
        pdfs: bool,
        /// How hard the model should think, in its provider's word, such as `"low"`.
        reasoning_effort: impl Into<String>,
        /// Whether to ask the provider to cache the prompt.
        prompt_caching: bool,
        /// The most texts in one request for embeddings.
        batch_size: u32,
        /// Whether the model may think before its first token with no sign on the wire. If so, its built-in
        /// `timeout_first_token` is `timeout_thinking`.
        thinks: bool,
        /// A `timeout_first_token` that holds where a function's is shorter.
        timeout_first_token: Duration,
        /// A `timeout_idle` that holds where a function's is shorter.
        timeout_idle: Duration,
        /// A `timeout_thinking` that holds where a function's is shorter.
        timeout_thinking: Duration,
        /// A cap on any function's `retries`: 0 for a gateway that retries by itself.
        retries: u32,
        /// A limit on requests, for each key.
        requests_per_minute: u32,
        /// A limit on input and output tokens together, for each key.
        tokens_per_minute: u32,
    }

    /// The key itself, or [a callback](ApiKey::from_fn) for tokens that expire.
    pub fn api_key(mut self, key: impl Into<ApiKey>) -> Self {
        self.key = Some(key.into());
        self
    }

    /// The best way in which the model can be told a schema, in place of its provider's usual one.
    pub fn structured(mut self, mode: StructuredMode) -> Self {
        self.spec.structured = Some(match mode {
            StructuredMode::Schema => Structured::Schema,
            StructuredMode::Json => Structured::Json,
            StructuredMode::Prompt => Structured::Prompt,
        });
        self
    }

    /// The values of `reasoning_effort` that the model takes, in place of the catalogue's.
    pub fn efforts<'a>(self, efforts: impl IntoIterator<Item = &'a str>) -> Self {
        self.overriding("efforts", Value::List(efforts.into_iter().map(text).collect()))
    }

    /// Those that it has of `"adaptive"`, `"budget"`, `"disabled"` and `"between_tools"`.
    pub fn thinking_modes<'a>(self, modes: impl IntoIterator<Item = &'a str>) -> Self {
        self.overriding("thinking_modes", Value::List(modes.into_iter().map(text).collect()))
    }

    /// Whether its thinking is streamed on Chat Completions.
    pub fn shows_thinking(self, shows: bool) -> Self {
        self.overriding("shows_thinking", Value::Bool(shows))
    }

    /// When it takes a temperature: `"always"`, `"without_thinking"` or `"never"`.
    pub fn sampling(self, when: &str) -> Self {
        self.overriding("sampling", text(when))
    }

    /// The highest `max_tokens` that it takes.
    pub fn output_limit(self, tokens: u32) -> Self {
        self.overriding("output_limit", Value::Int(tokens.into()))
    }

    /// Whose subset of JSON Schema it enforces: `"openai"`, `"anthropic"` or `"gemini"`.
    pub fn schema_dialect(self, dialect: &str) -> Self {
        self.overriding("schema_dialect", text(dialect))
    }

    /// What it does on Chat Completions: `"everything"`, `"tools_without_thinking"`, `"no_tools"` or `"nothing"`.
    pub fn on_chat(self, what: &str) -> Self {
        self.overriding("on_chat", text(what))
    }

    /// The day on which it retires, as in `"2027-06-01"`, or `"never"`.
    pub fn retires(self, date: &str) -> Self {
        self.overriding("retires", text(date))
    }

    fn overriding(mut self, key: &'static str, value: Value) -> Self {
        self.spec.overrides.retain(|(earlier, _)| *earlier != key);
        self.spec.overrides.push((key, value));
        self
    }

    /// Speaks Chat Completions, whatever the address: `api = "chat"`.
    pub fn chat_api(mut self) -> Self {
        self.spec.api = Some(Api::Chat);
        self
    }

    /// Speaks Responses, whatever the address: `api = "responses"`.
    pub fn responses_api(mut self) -> Self {
        self.spec.api = Some(Api::Responses);
        self
    }

    /// Adds a header to each request.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.spec.headers.push((name.into(), value.into()));
        self
    }

    /// Adds a header whose value is a secret in this variable, and is kept out of errors as a key is.
    pub fn header_env(mut self, name: impl Into<String>, variable: impl Into<String>) -> Self {
        self.spec.headers_env.push((name.into(), variable.into()));
        self
    }

    /// Adds a field to each request's body, or overrides one.
    pub fn body_field(mut self, name: impl Into<String>, value: impl Into<serde_json::Value>) -> Self {
        let name = name.into();
        self.spec.body.retain(|(earlier, _)| *earlier != name);
        self.spec.body.push((name, value.into().to_string()));
        self
    }

    /// Breaker settings that override the client's for this model.
    pub fn breaker(mut self, breaker: Breaker) -> Self {
        self.spec.breaker = breaker.0;
        self
    }

    /// What its tokens cost, for the `cost` in reports.
    pub fn price(mut self, price: Price) -> Self {
        self.spec.price = Some(price.0);
        self
    }
}

fn text(text: &str) -> Value {
    Value::Str(text.to_owned())
}

impl fmt::Debug for Model {
    // Headers and the address may hold secrets when they are given in code.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ModelSpec { provider, name, .. } = &self.spec;
        f.debug_struct("Model").field("provider", provider).field("name", name).finish_non_exhaustive()
    }
}

/// What a million tokens cost, in any one currency.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Price(resilience_policy::Price);

impl Price {
    /// The prices of a million tokens of input, and of output.
    pub fn per_million(input: f64, output: f64) -> Self {
        Self(resilience_policy::Price { input, output, cached_input: None, cache_write: None })
    }

    setters! { 0;
        /// The price of input that was read from the provider's prompt cache. The default is that of other input.
        cached_input: f64,
        /// The price of input that was written to that cache. The default is that of other input.
        cache_write: f64,
    }
}

/// How a model is told the schema of its answer. The answer is validated locally in every mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StructuredMode {
    /// The provider takes a JSON Schema.
    Schema,
    /// The provider has a JSON mode, and the schema goes into the prompt.
    Json,
    /// The schema goes into the prompt.
    Prompt,
}

/// When a model's circuit breaker opens, and for how long: a `[breaker]` table, in code.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Breaker(pub(crate) BreakerKeys);

impl Breaker {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    setters! { 0;
        /// Whether there is a breaker at all.
        enabled: bool,
        /// It opens after this many failed attempts in a row. The default is 5.
        consecutive: u32,
        /// How many of the latest attempts `failure_rate` looks at. The default is 20.
        window: u32,
        /// It opens when more than this share of the window failed. The default is 0.5.
        failure_rate: f64,
        /// How long it stays open before one trial goes through. The default is 30 seconds, during which a call
        /// that has no other model left may make a trial. A written one is kept to the letter.
        cooldown: Duration,
    }
}
