use std::time::Duration;

/// One of a provider's rate limits, as the headers of a reply give it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Allowance {
    /// Otherwise it counts requests.
    pub(crate) counts_tokens: bool,
    pub(crate) limit: f64,
    pub(crate) left: f64,
    /// Never zero.
    pub(crate) full_in: Duration,
}
