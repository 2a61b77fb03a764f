use std::time::Duration;

/// The team's `[rules]`, which bind every call unless it is exempted with a reason.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Rules(pub(crate) resilience_policy::Rules);

impl Rules {
    /// No rules beyond the default one, `require_idempotency_key`.
    pub fn new() -> Self {
        Self::default()
    }

    setters! { 0;
        /// The longest `deadline`.
        max_deadline: Duration,
        /// The most requests in one step: models × (1 + `retries` + `repairs`).
        max_attempts: u32,
    }

    /// Every chain has a fallback.
    pub fn require_fallback(mut self) -> Self {
        self.0.require_fallback = true;
        self
    }

    /// Every call has a `degrade`.
    pub fn require_degrade(mut self) -> Self {
        self.0.require_degrade = true;
        self
    }

    /// Every call with a side effect has an `idempotency_key`. That is the default; this overrides a file that turns it off.
    pub fn require_idempotency_key(mut self) -> Self {
        self.0.require_idempotency_key = Some(true);
        self
    }

    /// Every tool with a side effect has `needs_approval`, with no condition.
    pub fn require_approval(mut self) -> Self {
        self.0.require_approval = true;
        self
    }

    /// Every chain spans two providers.
    pub fn distinct_providers(mut self) -> Self {
        self.0.distinct_providers = true;
        self
    }

    /// No model of any chain retires on or before this day, which is written as in `"2027-06-01"`.
    pub fn forbid_retired_by(mut self, date: impl Into<String>) -> Self {
        self.0.forbid_retired_by = Some(date.into());
        self
    }

    /// No call has a `temperature`, `max_tokens` or `reasoning_effort` that a model of its chain is known to refuse.
    pub fn forbid_adaptation(mut self) -> Self {
        self.0.forbid_adaptation = true;
        self
    }

    /// The only providers that prompts may go to.
    pub fn allowed_providers(mut self, providers: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.0.allowed_providers = Some(providers.into_iter().map(|name| name.into().to_lowercase()).collect());
        self
    }
}
