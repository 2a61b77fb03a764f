//! The kinds of failure, and what the runtime does about each by default.

use std::fmt;

macro_rules! kinds {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// Why an attempt or a call failed.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum ErrorKind {
            $($(#[$doc])* $variant,)*
        }

        /// Every kind, in the order of the documentation.
        pub const ERROR_KINDS: &[ErrorKind] = &[$(ErrorKind::$variant),*];

        impl ErrorKind {
            /// The name that `fallback_on`, `stop_on`, reports and metrics use, such as `"rate_limited"`.
            #[must_use]
            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

kinds! {
    /// The connection could not be made, or broke.
    Connection = "connection",
    /// A clock of one attempt ran out, here or at the provider.
    Timeout = "timeout",
    /// The provider failed, or its reply was garbled.
    Server = "server",
    /// The provider has no capacity at the moment.
    Overloaded = "overloaded",
    /// Too many requests or tokens, by the provider's limit or a configured one.
    RateLimited = "rate_limited",
    /// The account's money or allowance is spent.
    Quota = "quota",
    /// The provider does not have the model, or has retired it.
    ModelNotFound = "model_not_found",
    /// The request is too large for the model.
    ContextLength = "context_length",
    /// The provider filtered the prompt or the answer, or the model refused.
    ContentFilter = "content_filter",
    /// The token limit cut the answer off.
    Truncated = "truncated",
    /// The answer was empty, or failed its schema, its conversion or `validate`.
    InvalidOutput = "invalid_output",
    /// The model's circuit breaker is open, so it was not asked.
    BreakerOpen = "breaker_open",
    /// The provider refused the credential.
    Auth = "auth",
    /// The request is malformed, or holds something that the model cannot take.
    InvalidRequest = "invalid_request",
    /// A setting is missing or wrong, such as an unknown model or an unset key.
    Config = "config",
    /// The whole call ran out of time.
    Deadline = "deadline",
    /// The bulkhead and its queue are full.
    BulkheadFull = "bulkhead_full",
    /// A side effect started, and whether it happened is not known.
    Tool = "tool",
    /// The model still asked for tools on the last step.
    MaxSteps = "max_steps",
    /// The idempotency key has been used with other messages.
    IdempotencyConflict = "idempotency_conflict",
    /// The journal could not be read or written.
    Store = "store",
    /// The client is shutting down, and takes no new call.
    Shutdown = "shutdown",
    /// An interceptor refused the request, failed or panicked, so it was not sent.
    Interceptor = "interceptor",
    /// A side effect waits for a person's decision. The same call, made again afterwards, goes on.
    AwaitingApproval = "awaiting_approval",
    /// The request could cost more than is left of its budget, or of `max_cost`.
    OverBudget = "over_budget",
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

// These are functions rather than methods because the runtime exports `ErrorKind` to users.

/// Whether the same request to the same model may succeed soon.
#[must_use]
pub const fn is_transient(kind: ErrorKind) -> bool {
    use ErrorKind::{Connection, Overloaded, RateLimited, Server, Timeout};
    matches!(kind, Connection | Timeout | Server | Overloaded | RateLimited)
}

/// Whether the caller has something to mend, so that no substitute answer should hide it.
#[must_use]
pub const fn is_own_mistake(kind: ErrorKind) -> bool {
    use ErrorKind::{Auth, Config, IdempotencyConflict, InvalidRequest};
    matches!(kind, Auth | InvalidRequest | Config | IdempotencyConflict)
}

/// Whether the caller must always hear of it, whatever `fallback_on` says: a substitute would pass for the outcome.
#[must_use]
pub const fn is_never_hidden(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::Shutdown | ErrorKind::Interceptor | ErrorKind::AwaitingApproval)
}

/// Whether the failure belongs to the call as a whole, so that no other model could help.
#[must_use]
pub const fn ends_the_call(kind: ErrorKind) -> bool {
    use ErrorKind::{BulkheadFull, Deadline, IdempotencyConflict, MaxSteps, Store, Tool};
    matches!(kind, Deadline | BulkheadFull | Tool | MaxSteps | IdempotencyConflict | Store) || is_never_hidden(kind)
}
