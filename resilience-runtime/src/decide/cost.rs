//! What a request cost, when that can be known.

use resilience_policy::Price;

use crate::types::{Attempt, Clock, Failure, Usage};

/// A gateway gave up waiting, and the model behind it may have gone on to answer.
const GATEWAY_TIMEOUTS: [u16; 2] = [504, 524];

/// `ended` is `None` if we hung up.
pub(crate) fn of_request(price: &Price, attempt: &Attempt, ended: Option<Result<(), &Failure>>) -> Option<f64> {
    match ended? {
        // Every request has input, so none means that the provider did not count.
        Ok(()) => (attempt.usage.input_tokens > 0).then(|| of_usage(price, &attempt.usage)),
        // A reply that broke off is billed for more than its usage has shown so far.
        Err(failure) => {
            let was_refused = attempt.status.is_some_and(|status| status >= 400 && !GATEWAY_TIMEOUTS.contains(&status));
            (was_refused || failure.expired == Some(Clock::Connect)).then(|| of_usage(price, &attempt.usage))
        }
    }
}

fn of_usage(price: &Price, usage: &Usage) -> f64 {
    let plain = usage.input_tokens.saturating_sub(usage.cached_tokens).saturating_sub(usage.cache_write_tokens);
    let millionths = plain as f64 * price.input
        + usage.cached_tokens as f64 * price.cached_input.unwrap_or(price.input)
        + usage.cache_write_tokens as f64 * price.cache_write.unwrap_or(price.input)
        + usage.output_tokens as f64 * price.output;
    millionths / 1e6
}
