//! What a failure means: for the call, and for the breaker.

use std::time::Duration;

use resilience_policy::{Clocks, ErrorKind, Link, Policy, WhenBusy, ends_the_call, is_own_mistake, is_transient};

use super::breaker::{Cause, Verdict};
use crate::types::{Failure, WaitCause};

/// What a call has used of its allowance on one model.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Used {
    pub(crate) retries: u32,
    pub(crate) repairs: u32,
}

/// Where a call stands on the model that failed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Standing {
    pub(crate) used: Used,
    pub(crate) was_trial: bool,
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
    },
    ReAsk,
    /// This model has had its turn.
    Leave,
}

/// `jitter` is uniform in `0..1`.
pub(crate) fn after(failure: &Failure, policy: &Policy, link: &Link, standing: Standing, jitter: f64) -> Next {
    let Some(longest_wait) = standing.longest_wait else { return Next::Leave };
    if failure.kind == ErrorKind::InvalidOutput && standing.used.repairs < policy.repairs {
        return Next::ReAsk;
    }
    if !is_transient(failure.kind) || failure.no_retry {
        return Next::Leave;
    }
    let patient = policy.when_busy == WhenBusy::Wait;
    let hint = failure.hint.unwrap_or_default();
    let (wait, cause, counts) = if patient && standing.was_trial {
        // The breaker is open again, and its cooldown paces the next attempt.
        (hint, WaitCause::Hint, false)
    } else if standing.used.retries < link.retries {
        match failure.hint {
            Some(hint) if !sits_out(hint, policy, standing.another_remains) => return Next::Leave,
            Some(hint) => (hint, WaitCause::Hint, true),
            None => {
                (backoff(policy.backoff, policy.backoff_max, standing.used.retries, jitter), WaitCause::Backoff, true)
            }
        }
    } else if patient && !standing.another_remains {
        // The first items of a batch spend their retries before the breaker opens, and must not be lost for that.
        (hint.max(link.breaker.cooldown), WaitCause::Breaker, false)
    } else {
        return Next::Leave;
    };
    if wait > longest_wait { Next::Leave } else { Next::Retry { wait, cause, counts } }
}

/// Whether a provider's hint is worth waiting for, rather than trying the next model.
pub(crate) fn sits_out(hint: Duration, policy: &Policy, another_remains: bool) -> bool {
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
    !is_own_mistake(kind) || policy.fallback_on.contains(&kind)
}

pub(crate) fn verdict(failure: &Failure, clocks: &Clocks) -> Verdict {
    match (failure.kind, failure.expired) {
        (_, Some(clock)) => Verdict::Failure(Cause::clock(clock, clocks)),
        (ErrorKind::RateLimited, _) if failure.hint.is_some() => Verdict::Nothing,
        (kind, _) if is_transient(kind) => Verdict::Failure(Cause::Fault),
        (ErrorKind::Quota | ErrorKind::ModelNotFound, _) => Verdict::Hopeless,
        (ErrorKind::InvalidOutput, _) => Verdict::Success,
        _ => Verdict::Nothing,
    }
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
