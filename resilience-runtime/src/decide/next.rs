//! What a call does after a failure.

use std::time::Duration;

use resilience_policy::{
    ErrorKind, Link, Policy, WhenBusy, ends_the_call, is_never_hidden, is_own_mistake, is_transient,
};

use super::admission::Purpose;
use crate::types::{Failure, Origin, WaitCause};

/// What a call has used of its allowance on one model.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Used {
    pub(crate) retries: u32,
    pub(crate) repairs: u32,
    /// 429s that only showed a rate to keep to, and so used no retry.
    pub(crate) throttled: u32,
    /// It has sent a request again that the server had not processed, which is free once.
    pub(crate) resent: bool,
}

/// Where a call stands on the model that failed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RetryContext {
    pub(crate) used: Used,
    /// The attempt was the breaker's trial, and its failure started another cooldown.
    pub(crate) started_cooldown: bool,
    /// Its connection broke in the same moment as others.
    pub(crate) broke_with_others: bool,
    pub(crate) another_remains: bool,
    /// The longest wait after which an attempt still fits above the reserve; `None` if none fits even now.
    pub(crate) longest_wait: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Next {
    /// Send the same request again after the wait. `counts` says whether that uses one of `retries`.
    Retry {
        wait: Duration,
        cause: WaitCause,
        counts: bool,
        purpose: Purpose,
    },
    /// Send it again at once, since the server never had it.
    Resend,
    ReAsk,
    /// This model has had its turn.
    Leave,
}

/// `jitter` is uniform in `0..1`.
pub(crate) fn after(failure: &Failure, policy: &Policy, link: &Link, context: RetryContext, jitter: f64) -> Next {
    let Some(longest_wait) = context.longest_wait else { return Next::Leave };
    if failure.kind == ErrorKind::InvalidOutput && context.used.repairs < policy.repairs {
        return Next::ReAsk;
    }
    if !is_transient(failure.kind) || failure.no_retry {
        return Next::Leave;
    }
    if failure.origin == Origin::Unprocessed && !context.used.resent {
        return Next::Resend;
    }
    let patient = policy.when_busy == WhenBusy::Wait;
    let hint = failure.hint.unwrap_or_default();
    let was_never_answered = matches!(failure.origin, Origin::ClosingConnection | Origin::Unprocessed);
    let (wait, cause, counts) = if failure.origin == Origin::Throttled {
        let wait = failure.hint.map_or(
            (backoff(policy.backoff, policy.backoff_max, context.used.throttled, jitter), WaitCause::Backoff),
            |hint| (hint, WaitCause::Hint),
        );
        (wait.0, wait.1, false)
    } else if patient && context.started_cooldown {
        // The cooldown paces the next attempt.
        (hint, WaitCause::Hint, false)
    } else if context.used.retries < link.retries {
        match failure.hint {
            Some(hint) if !should_wait_for_hint(hint, policy, context.another_remains) => return Next::Leave,
            Some(hint) => (hint, WaitCause::Hint, true),
            None if was_never_answered => (Duration::ZERO, WaitCause::Backoff, true),
            None => {
                (backoff(policy.backoff, policy.backoff_max, context.used.retries, jitter), WaitCause::Backoff, true)
            }
        }
    } else if patient && !context.another_remains {
        // The first items of a batch spend their retries before the breaker opens, and must not be lost for that.
        (hint.max(link.breaker.cooldown), WaitCause::Breaker, false)
    } else {
        return Next::Leave;
    };
    // The retry budget is there for a provider that is struggling, and lost connections do not show that.
    let is_free = cause != WaitCause::Backoff || !counts || was_never_answered || context.broke_with_others;
    let purpose = if is_free { Purpose::Free } else { Purpose::Retry };
    if wait > longest_wait { Next::Leave } else { Next::Retry { wait, cause, counts, purpose } }
}

/// Whether a provider's hint is worth waiting for, rather than trying the next model.
pub(crate) fn should_wait_for_hint(hint: Duration, policy: &Policy, another_remains: bool) -> bool {
    hint <= policy.backoff_max || !another_remains || policy.when_busy == WhenBusy::Wait
}

/// Full jitter, with the cap applied before it so that no wait exceeds `most`.
pub(crate) fn backoff(base: Duration, most: Duration, retry: u32, jitter: f64) -> Duration {
    base.saturating_mul(2_u32.saturating_pow(retry)).min(most).mul_f64(jitter)
}

/// Whether leaving a model for this reason ends the call, rather than moving on to the next model.
pub(crate) fn stops(kind: ErrorKind, policy: &Policy, is_fallback: bool) -> bool {
    ends_the_call(kind) || policy.stop_on.contains(&kind) || (!is_fallback && !may_substitute(kind, policy))
}

/// Whether a stale answer or `degrade` may stand in for a failure of this kind.
pub(crate) fn may_substitute(kind: ErrorKind, policy: &Policy) -> bool {
    !is_never_hidden(kind) && (!is_own_mistake(kind) || policy.fallback_on.contains(&kind))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backoff_doubles_up_to_its_cap_and_never_overflows() {
        let half = |retry| backoff(Duration::from_millis(500), Duration::from_secs(8), retry, 0.5).as_millis();
        assert_eq!([0, 1, 2, 4, 5, 1000].map(half), [250, 500, 1000, 4000, 4000, 4000]);
    }
}
