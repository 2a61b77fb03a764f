//! What happened during a call.

use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::time::Duration;

use serde::{Serialize, Serializer};

use crate::ErrorKind;

/// What happened during one call. Durations serialize as milliseconds, under names that end in `_ms`.
///
/// It shows no prompt and no answer, apart from excerpts in the messages of failed attempts. Its `Display` is a
/// timeline.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The function's `name`.
    pub function: String,
    /// The id of the [tenant](crate::Client::tenant) whose call it was.
    pub tenant: Option<String>,
    /// The caller's own [labels](crate::Client::label).
    pub labels: BTreeMap<String, String>,
    /// The caller dropped the call before it ended. Only `on_report` gets such a report, with the usage known so far.
    pub dropped: bool,
    /// The model that wrote the answer, if one did.
    pub model: Option<String>,
    /// The provider's own name for the model that wrote the answer, such as `claude-haiku-4-5-20251001`, if it gave one.
    pub model_version: Option<String>,
    /// Why that model stopped, in the provider's own word, such as `stop` or `end_turn`.
    pub finish_reason: Option<String>,
    #[serde(skip)]
    pub(crate) reasoning: super::Reasoning,
    /// Where the answer came from.
    pub source: Source,
    /// Why the call failed. For a stale or degraded answer, it is the failure that the answer stands in for.
    #[serde(serialize_with = "kind_name")]
    pub error: Option<ErrorKind>,
    /// The sum over all attempts, since failed ones are billed too.
    pub usage: Usage,
    /// The sum over all attempts: zero if no request was made, and `None` if the cost of any is unknown.
    pub cost: Option<f64>,
    /// Every request, and every model that was skipped, in the order in which they started.
    pub attempts: Vec<Attempt>,
    /// Every pause between attempts.
    pub waits: Vec<Wait>,
    /// What was mended in the answer without asking the model again.
    pub repairs: Vec<Repair>,
    /// The token limit cut the answer off, and `allow_truncated` let it pass.
    pub truncated: bool,
    /// The side effects that started under this call or its idempotency key.
    pub effects: Vec<Effect>,
    /// Each time that the model asked again for one of those effects, with equal arguments. The tool did not run, and
    /// the model was told so.
    pub repeats: Vec<Effect>,
    /// How long the whole call took.
    #[serde(rename = "duration_ms", serialize_with = "millis")]
    pub duration: Duration,
}

impl Report {
    /// What the model showed of its reasoning before the answer, which is often nothing.
    ///
    /// It may quote the prompt, so it is left out when a report is printed or serialized.
    #[must_use]
    pub fn reasoning(&self) -> &str {
        &self.reasoning.0
    }
}

/// Where an answer came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Source {
    /// A model wrote it for this call. The report of a failed call says this too.
    #[default]
    Model,
    /// The cache, or a request shared with a concurrent caller.
    Cache,
    /// An expired entry of the cache, under `stale_if_error`.
    Stale,
    /// The `degrade` expression.
    Degraded,
    /// The journal of an earlier call with the same idempotency key.
    Replay,
}

/// Tokens, as the provider counted them. A count that it did not give is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Usage {
    /// All input, cached tokens included.
    pub input_tokens: u64,
    /// All output, reasoning included.
    pub output_tokens: u64,
    /// The part of the input that was read from the provider's prompt cache.
    pub cached_tokens: u64,
    /// The part of the input that was written to that cache.
    pub cache_write_tokens: u64,
    /// The part of the output that was reasoning.
    pub reasoning_tokens: u64,
}

impl Usage {
    /// Usage with these totals, for providers of your own.
    #[must_use]
    pub fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Self { input_tokens, output_tokens, ..Self::default() }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.cache_write_tokens = self.cache_write_tokens.saturating_add(other.cache_write_tokens);
        self.reasoning_tokens = self.reasoning_tokens.saturating_add(other.reasoning_tokens);
    }
}

/// One request to a model, or one model that was skipped.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Attempt {
    /// The alias, or `"provider/name"`.
    pub model: String,
    /// How it ended.
    pub outcome: Outcome,
    /// Why it failed or was skipped.
    #[serde(serialize_with = "kind_name")]
    pub error: Option<ErrorKind>,
    /// The cause in words.
    pub message: Option<String>,
    /// The provider's code or type for the error, if it gave one.
    pub code: Option<String>,
    /// The HTTP status, if one arrived.
    pub status: Option<u16>,
    /// The provider's name for the request, to quote to its support.
    pub request_id: Option<String>,
    /// It was sent with the tenant's own key, so the provider bills the tenant and not the operator.
    pub tenant_key: bool,
    /// What was left out or changed in the request, to suit the model.
    pub adaptations: super::Adaptations,
    /// The tokens of this attempt alone.
    pub usage: Usage,
    /// Its tokens at the model's `price`: zero for a skip, or a request that was turned away. It is `None` for any
    /// request to a model with no price, and for one that broke off or brought no usage.
    pub cost: Option<f64>,
    /// For a request that was abandoned, broke off in mid-answer or brought no usage: the provider's counts so far,
    /// filled in at four bytes of text a token. Thinking that was not shown is missing from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimated_usage: Option<Box<Usage>>,
    /// That estimate at the model's `price`. It is set only where `cost` is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimated_cost: Option<f64>,
    /// When it started, from the start of the call.
    #[serde(rename = "start_ms", serialize_with = "millis")]
    pub start: Duration,
    /// How long the first token took, if one arrived.
    #[serde(rename = "first_token_ms", serialize_with = "optional_millis")]
    pub first_token: Option<Duration>,
    /// The longest time between two tokens.
    #[serde(rename = "longest_gap_ms", serialize_with = "millis")]
    pub longest_gap: Duration,
    /// How long it took.
    #[serde(rename = "duration_ms", serialize_with = "millis")]
    pub duration: Duration,
}

/// How an [`Attempt`] ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// The model gave an answer or asked for tools.
    #[default]
    Answered,
    /// The request was made, and failed.
    Failed,
    /// No request was made.
    Skipped,
    /// The request was dropped: it lost a hedged race, or its caller had gone.
    Abandoned,
}

/// A pause during a call.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Wait {
    /// What the call was waiting for.
    pub cause: WaitCause,
    /// The model that the wait concerns, if any.
    pub model: Option<String>,
    /// When it started, from the start of the call.
    #[serde(rename = "start_ms", serialize_with = "millis")]
    pub start: Duration,
    /// How long it took.
    #[serde(rename = "duration_ms", serialize_with = "millis")]
    pub duration: Duration,
}

/// What a [`Wait`] was for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WaitCause {
    /// The jittered pause before a retry.
    Backoff,
    /// A provider's retry hint, given to this call or another.
    Hint,
    /// A place in the bulkhead.
    Bulkhead,
    /// An open breaker.
    Breaker,
    /// A rate limit, configured or learned.
    RateLimit,
    /// Money that other requests hold of a budget.
    Budget,
    /// The retry budget.
    RetryBudget,
    /// A concurrent call with the same idempotency key or cache key.
    Duplicate,
    /// A server that is loading its model.
    Loading,
    /// The tools of one turn.
    Tools,
}

/// A kind of mess that was mended locally.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Repair {
    /// A code fence, tags or prose stood around the value.
    Surroundings,
    /// A block of reasoning stood before the value.
    Reasoning,
    /// The value was not strict JSON: quotes, commas, comments and the like.
    Syntax,
    /// The value, or one of its keys, stood twice with the same content.
    Repetition,
    /// A lone list or object was wrapped around the value.
    Wrapper,
    /// JSON stood inside a string.
    DoubleEncoding,
    /// A number or a boolean was written in another form, such as `"15"` or `15.0` for 15.
    Scalar,
    /// A key or an enum's value had another letter case.
    LetterCase,
}

/// A side effect that started.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Effect {
    /// The tool's name.
    pub tool: String,
    /// The effect's [`IdempotencyKey`](crate::IdempotencyKey).
    pub key: String,
    /// Whether it is known to have happened.
    pub state: EffectState,
}

/// What is known of an [`Effect`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EffectState {
    /// The tool returned a result.
    Done,
    /// The tool started and gave no result, so it may or may not have happened.
    InDoubt,
}

pub(crate) fn millis<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(duration.as_micros() as f64 / 1000.0)
}

pub(crate) fn optional_millis<S: Serializer>(duration: &Option<Duration>, serializer: S) -> Result<S::Ok, S::Error> {
    match duration {
        Some(duration) => millis(duration, serializer),
        None => serializer.serialize_none(),
    }
}

pub(crate) fn kind_name<S: Serializer>(kind: &Option<ErrorKind>, serializer: S) -> Result<S::Ok, S::Error> {
    kind.map(ErrorKind::as_str).serialize(serializer)
}
