//! What someone wrote about one function: in its attribute, a named policy, `[defaults]` or a builder.

pub(crate) mod extras;
pub(crate) mod names;
pub(crate) mod provider_tools;
pub(crate) mod table;
pub(crate) mod tools;

use std::time::Duration;

use crate::{ErrorKind, Value};

/// The keys that hold plain values. `None` means that nobody wrote the key.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Keys {
    pub model: Option<String>,
    pub fallback: Option<Vec<String>>,
    pub fallback_on: Option<Vec<ErrorKind>>,
    pub stop_on: Option<Vec<ErrorKind>>,
    pub system: Option<String>,
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub stop: Option<Vec<String>>,
    pub seed: Option<u32>,
    pub reasoning_effort: Option<String>,
    pub max_tokens: Option<u32>,
    pub body: Option<Vec<(String, Value)>>,
    pub headers: Option<Vec<(String, Value)>>,
    /// Each is the name of a tool that every protocol has a form of, or one provider's definition.
    pub provider_tools: Option<Vec<Value>>,
    pub allow_truncated: Option<bool>,
    pub restart: Option<bool>,
    pub timeout_connect: Option<Duration>,
    pub timeout_first_token: Option<Duration>,
    pub timeout_idle: Option<Duration>,
    pub timeout_thinking: Option<Duration>,
    pub timeout_attempt: Option<Duration>,
    pub deadline: Option<Duration>,
    pub retries: Option<u32>,
    pub backoff: Option<Duration>,
    pub backoff_max: Option<Duration>,
    pub repairs: Option<u32>,
    pub local_repair: Option<bool>,
    pub max_steps: Option<u32>,
    pub answer_on_last_step: Option<bool>,
    pub tool_choice: Option<ToolChoice>,
    pub parallel_tools: Option<bool>,
    pub approval_timeout: Option<Duration>,
    pub max_concurrency: Option<u32>,
    pub max_queue: Option<u32>,
    pub bulkhead: Option<String>,
    pub budget: Option<String>,
    pub max_cost: Option<f64>,
    pub max_input_tokens: Option<u32>,
    pub when_busy: Option<WhenBusy>,
    pub hedge_after: Option<Duration>,
    pub cache: Option<Duration>,
    pub stale_if_error: Option<Duration>,
    pub dimensions: Option<u32>,
    pub same_vector_space: Option<bool>,
    pub input_type: Option<InputType>,
    pub parallel_batches: Option<u32>,
    pub policy: Option<String>,
    pub name: Option<String>,
    /// Pairs of a rule's name and the reason why it does not bind this function.
    pub exempt: Vec<(String, String)>,
}

/// What a call does when a bulkhead, breaker, rate limit or retry budget has no room for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WhenBusy {
    /// Try the next model, or fail at once. Right when a person is waiting.
    #[default]
    MoveOn,
    /// Wait for room, within the deadline. Right for batch work.
    Wait,
}

/// Whether the model must call a tool. The key `tool_choice` says so for the first step of a call.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolChoice {
    /// The model decides.
    #[default]
    Auto,
    /// It must call one of the tools.
    Required,
    /// It must answer without any.
    None,
    /// It must call the tool of this name.
    Named(String),
}

/// What texts are embedded for. Some models give better vectors for a search when they are told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InputType {
    /// A text to search with.
    Query,
    /// A text to be found.
    Document,
}

/// What the checks need to know of a function beyond its plain keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Traits {
    pub mode: Mode,
    /// The output is known to be something other than plain text.
    pub structured: bool,
    pub degrade: bool,
    pub tools: bool,
    /// One of the tools is known to have a side effect.
    pub side_effects: bool,
    /// One of the tools is known to have a side effect that can run without approval.
    pub unapproved_effects: bool,
    pub idempotency_key: bool,
}

/// What the function returns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Mode {
    #[default]
    Value,
    Stream,
    Embed,
}
