//! A function's policy with every layer merged and every default filled in.

use std::time::Duration;

use crate::{BreakerSettings, CostLimits, ErrorKind, ModelSpec, Parameters, ToolChoice, WhenBusy};

#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    /// The first model, then the fallbacks. A pool is there as its members. Never empty.
    pub chain: Vec<Link>,
    pub fallback_on: Vec<ErrorKind>,
    pub stop_on: Vec<ErrorKind>,
    pub system: Option<String>,
    pub parameters: Parameters,
    pub allow_truncated: bool,
    /// A stream of text may start over after it has delivered some.
    pub restart: bool,
    pub deadline: Deadline,
    pub backoff: Duration,
    pub backoff_max: Duration,
    pub repairs: u32,
    pub local_repair: bool,
    /// 1 without tools.
    pub max_steps: u32,
    /// The last step asks for an answer without tools.
    pub answer_on_last_step: bool,
    /// For the first step.
    pub tool_choice: ToolChoice,
    /// The model may ask for several tools in a turn, and those that only read run together.
    pub parallel_tools: bool,
    pub approval_timeout: Duration,
    pub bulkhead: Option<Bulkhead>,
    pub cost_limits: CostLimits,
    pub when_busy: WhenBusy,
    pub hedge_after: Option<Duration>,
    pub cache: Option<Duration>,
    pub stale_if_error: Option<Duration>,
    pub dimensions: Option<u32>,
    /// The most requests for embeddings that one call has in flight.
    pub parallel_batches: u32,
    pub name: Option<String>,
}

/// One model of a chain, with the clocks that this function has on it.
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    /// The alias, or `"provider/name"`.
    pub label: String,
    /// The model, or a message that says why there is none and how to mend that.
    pub spec: Result<ModelSpec, String>,
    pub clocks: Clocks,
    pub retries: u32,
    pub breaker: BreakerSettings,
    /// Its place in the chain, from 0. The members of a pool share one.
    pub turn: usize,
    pub member: Option<Member>,
    pub list_prices: crate::ListPrices,
}

/// A model's place in a pool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub pool: String,
    pub weight: u32,
}

/// How long a whole call may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deadline {
    /// Someone wrote it, and it always runs.
    Written(Duration),
    /// `waiting` stands still while a model answers or thinks, and starts afresh with each step. `limit` always runs.
    BuiltIn { waiting: Duration, limit: Duration },
}

impl Deadline {
    /// The time that a step has while no model is answering or thinking.
    #[must_use]
    pub fn waiting(self) -> Duration {
        match self {
            Self::Written(waiting) | Self::BuiltIn { waiting, .. } => waiting,
        }
    }

    /// The time after which the call ends in any case.
    #[must_use]
    pub fn limit(self) -> Duration {
        match self {
            Self::Written(limit) | Self::BuiltIn { limit, .. } => limit,
        }
    }
}

/// The timeouts of one attempt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Clocks {
    pub connect: Duration,
    pub first_token: Duration,
    pub idle: Duration,
    /// Bounds silence while the provider says that it is at work.
    pub thinking: Duration,
    pub attempt: Option<Duration>,
    /// The model works with no sign on the wire, so the wait for its first token counts as thinking.
    pub starts_silent: bool,
    /// What `first_token` becomes if only the model's address shows that it starts silent.
    pub first_token_if_silent: Option<Duration>,
    /// For embeddings with no written timeout: the most that a large batch may raise it to.
    pub batch_limit: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bulkhead {
    /// Set when the bulkhead is a named one that functions share.
    pub shared: Option<String>,
    pub max_concurrency: u32,
    pub max_queue: u32,
}
