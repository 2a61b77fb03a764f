use std::time::Duration;

use resilience_policy::{Keys, Value};

use crate::{ErrorKind, InputType, ToolChoice, WhenBusy};

/// The plain keys of [`#[llm_call]`](crate::llm_call), for calls without macros and for a client's defaults.
///
/// Each method is the key of the same name. A policy that the compiler would refuse in an attribute fails its call
/// with `config`, and the same message.
///
/// ```
/// use std::time::Duration;
/// use resilience_runtime::Policy;
///
/// let policy = Policy::new().model("a").fallback(["b"]).retries(1).deadline(Duration::from_secs(20));
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Policy {
    pub(crate) keys: Keys,
}

impl Policy {
    /// A policy that sets no key.
    pub fn new() -> Self {
        Self::default()
    }

    setters! { keys;
        /// An alias of the client, or `"provider/name"`.
        model: impl Into<String>,
        /// The system text.
        system: impl Into<String>,
        /// The sampling temperature.
        temperature: f64,
        /// The share of the likeliest tokens from which the model samples.
        top_p: f64,
        /// Asks the model to sample the same way each time.
        seed: u32,
        /// How hard the model thinks, from `"none"` to `"max"`, in place of its own `reasoning_effort`.
        reasoning_effort: impl Into<String>,
        /// The most tokens that the model may write.
        max_tokens: u32,
        /// Whether text that `max_tokens` cut off counts as an answer.
        allow_truncated: bool,
        /// Whether a stream that has delivered text may start over, with [`Event::Restart`](crate::Event::Restart).
        restart: bool,
        /// The time for an attempt to connect.
        timeout_connect: Duration,
        /// The time from the start of an attempt to its first token.
        timeout_first_token: Duration,
        /// The time between two tokens.
        timeout_idle: Duration,
        /// The longest silence while the provider says that the model is thinking.
        timeout_thinking: Duration,
        /// The time for one whole attempt.
        timeout_attempt: Duration,
        /// The time for the whole call. Without it, a call has 60 seconds of waiting and ten minutes in all.
        deadline: Duration,
        /// Further attempts on each model.
        retries: u32,
        /// The longest wait before the first retry. It doubles for each later one.
        backoff: Duration,
        /// The longest wait before any retry.
        backoff_max: Duration,
        /// Re-asks on each model after invalid output.
        repairs: u32,
        /// Whether messy output that has exactly one reading is mended without asking again.
        local_repair: bool,
        /// The most model turns in a call with tools.
        max_steps: u32,
        /// Whether the last step asks for an answer without tools, where the call would end as `max_steps`.
        answer_on_last_step: bool,
        /// Whether the model must call a tool in the first step, and which.
        tool_choice: ToolChoice,
        /// Whether the model may ask for several tools in one turn. If it does all the same, they run one by one.
        parallel_tools: bool,
        /// How long a request for approval waits before it counts as denied. The default is a week.
        approval_timeout: Duration,
        /// The most calls of this `name` that run at once.
        max_concurrency: u32,
        /// The most calls that wait for a place.
        max_queue: u32,
        /// A bulkhead of the client, shared with other functions.
        bulkhead: impl Into<String>,
        /// A budget of the client, from which the call's requests are paid.
        budget: impl Into<String>,
        /// The most that one call may cost, with its retries, its steps and the calls inside its tools.
        max_cost: f64,
        /// Under `budget` or `max_cost`: the most input that a request can come to, where that cannot be estimated.
        max_input_tokens: u32,
        /// What to do when a bulkhead, breaker, rate limit or retry budget has no room.
        when_busy: WhenBusy,
        /// How long to wait for a first token before racing the next model.
        hedge_after: Duration,
        /// How long an answer is reused.
        cache: Duration,
        /// How long after `cache` an answer may stand in for a failure.
        stale_if_error: Duration,
        /// For embeddings: the length of each vector.
        dimensions: u32,
        /// For embeddings: that the models of the chain, though on other servers or named differently, give
        /// vectors that can be mixed.
        same_vector_space: bool,
        /// For embeddings: whether the texts are queries or documents.
        input_type: InputType,
        /// For embeddings: the most requests that one call has in flight. The default is 4.
        parallel_batches: u32,
        /// A named policy of the client, which these keys override.
        policy: impl Into<String>,
        /// What journals, the cache, bulkheads and telemetry call the function. A call with an idempotency key needs one.
        /// For any other the default is `"unnamed"`.
        name: impl Into<String>,
    }

    /// The models to try next, in order.
    pub fn fallback(mut self, models: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.keys.fallback = Some(models.into_iter().map(Into::into).collect());
        self
    }

    /// Texts at which a plain answer ends. They are no part of it.
    pub fn stop(mut self, sequences: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.keys.stop = Some(sequences.into_iter().map(Into::into).collect());
        self
    }

    /// Adds a field to the body of each request in the first model's protocol, or overrides one.
    pub fn body_field(mut self, name: impl Into<String>, value: impl Into<serde_json::Value>) -> Self {
        set_field(&mut self.keys.body, name.into(), plain_value(value.into()));
        self
    }

    /// Adds a header to each request. Every model of the chain gets it, so it cannot be a credential.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        set_field(&mut self.keys.headers, name.into().to_ascii_lowercase(), Value::Str(value.into()));
        self
    }

    /// Tools that the provider runs by itself: `"web_search"`, or a provider's own definition as JSON.
    pub fn provider_tools(mut self, tools: impl IntoIterator<Item = impl Into<serde_json::Value>>) -> Self {
        self.keys.provider_tools = Some(tools.into_iter().map(|tool| plain_value(tool.into())).collect());
        self
    }

    /// Kinds that move on to the next model, though by default they would stop the call.
    pub fn fallback_on(mut self, kinds: impl IntoIterator<Item = ErrorKind>) -> Self {
        self.keys.fallback_on = Some(kinds.into_iter().collect());
        self
    }

    /// Kinds that stop the call, though by default they would move on to the next model.
    pub fn stop_on(mut self, kinds: impl IntoIterator<Item = ErrorKind>) -> Self {
        self.keys.stop_on = Some(kinds.into_iter().collect());
        self
    }

    /// Frees the call from one of the team's rules, for a reason that must not be blank.
    pub fn exempt(mut self, rule: impl Into<String>, reason: impl Into<String>) -> Self {
        self.keys.exempt.push((rule.into(), reason.into()));
        self
    }
}

fn set_field(fields: &mut Option<Vec<(String, Value)>>, name: String, value: Value) {
    let fields = fields.get_or_insert_default();
    fields.retain(|(earlier, _)| *earlier != name);
    fields.push((name, value));
}

/// JSON as the value of a key.
pub(crate) fn plain_value(json: serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => Value::Bool(flag),
        Json::Number(number) => match number.as_i64() {
            Some(integer) => Value::Int(integer),
            // As a float, a larger integer would lose digits. The key's check refuses a NaN.
            None => Value::Float(number.as_f64().filter(|_| number.is_f64()).unwrap_or(f64::NAN)),
        },
        Json::String(text) => Value::Str(text),
        Json::Array(items) => Value::List(items.into_iter().map(plain_value).collect()),
        Json::Object(fields) => {
            Value::Table(fields.into_iter().map(|(name, value)| (name, plain_value(value))).collect())
        }
    }
}
