//! What a request cost, when that can be known.

use resilience_policy::{ErrorKind, Link, ListPrices, Tokens};

use crate::types::{Attempt, Clock, Failure, Origin, Usage};

/// A gateway gave up waiting, and the model behind it may have gone on to answer.
const GATEWAY_TIMEOUTS: [u16; 2] = [504, 524];

/// `ended` is `None` if we hung up.
#[inline]
pub(crate) fn of_request(link: &Link, attempt: &Attempt, ended: Option<Result<(), &Failure>>) -> Option<f64> {
    let is_known = match ended? {
        // Every request has input, so none means that the provider did not count.
        Ok(()) => attempt.usage.input_tokens > 0,
        // A reply that broke off is billed for more than its usage has shown so far.
        Err(failure) => was_turned_away(attempt, failure),
    };
    if is_known { of_usage(link, &attempt.usage) } else { None }
}

fn was_turned_away(attempt: &Attempt, failure: &Failure) -> bool {
    use ErrorKind::{Auth, Config, ContextLength, InvalidRequest, ModelNotFound, Overloaded, Quota, RateLimited};
    if let Some(status) = attempt.status.filter(|status| *status >= 300) {
        return !GATEWAY_TIMEOUTS.contains(&status);
    }
    // A custom provider gives no status, and a gateway may answer 200 before it passes on a refusal.
    let is_refusal = matches!(
        failure.kind,
        Auth | Config | ContextLength | InvalidRequest | ModelNotFound | Overloaded | Quota | RateLimited
    );
    let has_begun = attempt.first_token.is_some() || (attempt.status.is_some() && attempt.usage.input_tokens > 0);
    (is_refusal && !has_begun)
        || failure.never_connected
        || failure.origin == Origin::Unprocessed
        || failure.expired == Some(Clock::Connect)
}

/// `None` if the model has no price.
#[inline]
pub(crate) fn of_usage(link: &Link, usage: &Usage) -> Option<f64> {
    let spec = link.spec.as_ref().ok()?;
    let Some(price) = &spec.price else {
        let Usage { input_tokens: input, cached_tokens: cached, cache_write_tokens: cache_write, .. } = *usage;
        let tokens = Tokens { input, cached, cache_write, output: usage.output_tokens };
        return if link.list_prices == ListPrices::Never { None } else { spec.listed_cost(tokens) };
    };
    let plain = usage.input_tokens.saturating_sub(usage.cached_tokens).saturating_sub(usage.cache_write_tokens);
    let millionths = plain as f64 * price.input
        + usage.cached_tokens as f64 * price.cached_input.unwrap_or(price.input)
        + usage.cache_write_tokens as f64 * price.cache_write.unwrap_or(price.input)
        + usage.output_tokens as f64 * price.output;
    Some(millionths / 1e6)
}

/// What so many tokens cost at the dearest rate that could apply to them.
pub(crate) fn at_most(link: &Link, input: u64, output: u64) -> Option<f64> {
    let plain = Usage::new(input, output);
    let ways = [plain, Usage { cache_write_tokens: input, ..plain }, Usage { cached_tokens: input, ..plain }];
    ways.iter().filter_map(|usage| of_usage(link, usage)).reduce(f64::max)
}
