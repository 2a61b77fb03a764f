//! What one attempt says about a model's health.

use std::time::Duration;

use resilience_policy::{Clocks, ErrorKind, is_transient};
use serde::{Deserialize, Serialize};

use crate::decide::progress::Progress;
use crate::types::{Clock, Failure, Origin};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Success,
    Failure(Evidence),
    /// The attempt is left out, as if it had never been made.
    Nothing,
}

/// What the breaker knows of a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Evidence {
    pub(crate) cause: Cause,
    /// The progress at which another attempt has got further than this one.
    pub(crate) bar: Progress,
    /// How long the attempt ran before the provider failed it. `None` if one of our timeouts ended it.
    pub(crate) lasted: Option<Duration>,
    pub(crate) weight: Weight,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Weight {
    One,
    /// It counts once together with the other connections that break in the same moment.
    BrokenConnection,
    /// No later attempt will do better, as when the quota is spent.
    OpensAtOnce,
}

/// Why attempts failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    /// At least one failed by the provider's doing.
    #[default]
    Fault,
    /// Only our own timeouts ran out. These are the longest that did, indexed by [`Clock`], and zero for none.
    Timeouts([Duration; 5]),
}

impl Verdict {
    /// For an attempt that had `clocks`, and failed after it had `lasted` so long and `reached` so far.
    pub(crate) fn of_failure(failure: &Failure, clocks: &Clocks, reached: Progress, lasted: Duration) -> Self {
        let weight = match (failure.kind, failure.origin, failure.expired) {
            (_, Origin::ThisProcess | Origin::ClosingConnection | Origin::Unprocessed, _) => return Self::Nothing,
            (_, Origin::EarlierReasoning | Origin::Loading, _) => return Self::Nothing,
            (_, Origin::Throttled, _) => return Self::Nothing,
            (_, _, Some(clock)) => return Self::of_timeout(clock, lengths(clocks)[clock as usize], reached),
            (ErrorKind::InvalidOutput, ..) => return Self::Success,
            (ErrorKind::RateLimited, ..) if failure.hint.is_some() => return Self::Nothing,
            (ErrorKind::Quota | ErrorKind::ModelNotFound, Origin::Account, _) => Weight::OpensAtOnce,
            (ErrorKind::Quota | ErrorKind::ModelNotFound, ..) => Weight::One,
            (ErrorKind::Connection, Origin::BrokenConnection, _) => Weight::BrokenConnection,
            (kind, ..) if is_transient(kind) => Weight::One,
            _ => return Self::Nothing,
        };
        Self::Failure(Evidence { cause: Cause::Fault, bar: reached.next(), lasted: Some(lasted), weight })
    }

    pub(crate) fn of_timeout(clock: Clock, length: Duration, reached: Progress) -> Self {
        let bar = match clock {
            Clock::Connect => Progress::ACCEPTED,
            // A server that hangs often sends its headers first.
            _ if reached < Progress::FIRST_TOKEN => Progress::FIRST_TOKEN,
            Clock::Attempt => Progress::COMPLETE,
            Clock::FirstToken | Clock::Idle | Clock::Thinking => reached.next(),
        };
        let mut expired = [Duration::ZERO; 5];
        expired[clock as usize] = length;
        Self::Failure(Evidence { cause: Cause::Timeouts(expired), bar, lasted: None, weight: Weight::One })
    }
}

impl Cause {
    pub(super) fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Timeouts(a), Self::Timeouts(b)) => Self::Timeouts(std::array::from_fn(|at| a[at].max(b[at]))),
            _ => Self::Fault,
        }
    }

    /// Whether a function with these timeouts, and `deadline` in all, is so much more patient that the failures say
    /// nothing about it.
    pub(crate) fn spares(self, clocks: &Clocks, deadline: Duration) -> bool {
        let Self::Timeouts(expired) = self else { return false };
        let whole = clocks.attempt.unwrap_or(deadline).min(deadline);
        lengths(clocks).iter().zip(expired).all(|(own, expired)| whole.min(*own) > expired.saturating_mul(2))
    }
}

/// Indexed by [`Clock`].
fn lengths(clocks: &Clocks) -> [Duration; 5] {
    [clocks.connect, clocks.first_token, clocks.idle, clocks.thinking, clocks.attempt.unwrap_or(Duration::MAX)]
}
