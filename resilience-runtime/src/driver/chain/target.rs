//! What one step of a call knows about one model.

use resilience_policy::Link;
use tokio::time::Instant;

use super::adapt::Adapting;
use crate::backend::Encoded;
use crate::client::Route;
use crate::decide::admission::{Purpose, SkipReason};
use crate::decide::next::Used;
use crate::guard::Reservation;
use crate::types::{Failure, Message, WaitCause};

/// Names a model of a plan, whatever the order in which the models get their turns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::driver) struct TargetId(pub(in crate::driver) usize);

pub(super) struct Target<'a> {
    pub(super) id: TargetId,
    pub(super) link: &'a Link,
    pub(super) route: Result<&'a Route, &'a Failure>,
    /// The encoded request and its `Idempotency-Key`, kept for retries.
    pub(super) encoded: Option<(Encoded, String)>,
    /// The model's invalid answers, each followed by what was wrong with it.
    pub(super) corrections: Vec<Message>,
    /// The latest of them was empty.
    pub(super) answered_nothing: bool,
    /// The next request as the interceptors have left it, until it is sent.
    pub(super) intercepted: Option<Box<super::intercepted::Intercepted>>,
    pub(super) used: Used,
    pub(super) adapting: Option<Box<Adapting>>,
    /// A failure that the chain has not yet acted on.
    pub(super) failed: Option<Box<Failed>>,
    pub(super) next: NextAttempt,
    /// It was passed over, and the call comes back to it if no other model answers.
    pub(super) is_last_resort: bool,
    /// Why it was passed over, until the report has been told.
    pub(super) unreported_skip: Option<SkipReason>,
    /// In a pool: zero if it has not failed this step, and otherwise higher the later it did.
    pub(super) last_failure: u32,
    /// In a pool: its siblings go on without it.
    pub(super) is_dropped: bool,
    /// It was dropped for a reason that would have stopped the call, had it been alone.
    pub(super) would_stop_call: bool,
}

/// The attempt that the model gets next, once it is admitted.
pub(super) struct NextAttempt {
    pub(super) purpose: Purpose,
    pub(super) not_before: Option<(Instant, WaitCause)>,
    /// Room under the rate limit, and from when it may be used.
    pub(super) reservation: Option<(Reservation, Instant)>,
    pub(super) has_waited: bool,
    /// It has waited under a learned limit.
    pub(super) has_queued: bool,
    pub(super) has_heeded_hint: bool,
}

pub(super) struct Failed {
    pub(super) failure: Failure,
    /// It was the breaker's trial, and its failure started another cooldown.
    pub(super) started_cooldown: bool,
    pub(super) broke_with_others: bool,
}

impl NextAttempt {
    pub(super) fn new(purpose: Purpose) -> Self {
        Self {
            purpose,
            not_before: None,
            reservation: None,
            has_waited: false,
            has_queued: false,
            has_heeded_hint: false,
        }
    }
}

impl<'a> Target<'a> {
    pub(super) fn new(id: TargetId, link: &'a Link, route: Result<&'a Route, &'a Failure>) -> Self {
        Self {
            id,
            link,
            route,
            encoded: None,
            corrections: Vec::new(),
            answered_nothing: false,
            intercepted: None,
            used: Used::default(),
            adapting: None,
            failed: None,
            next: NextAttempt::new(Purpose::First),
            is_last_resort: false,
            unreported_skip: None,
            last_failure: 0,
            is_dropped: false,
            would_stop_call: false,
        }
    }

    pub(super) fn is_fallback(&self) -> bool {
        self.link.turn > 0
    }

    /// Whether a mistake in its settings is alerted and passed over, since the call can go on without it.
    pub(super) fn is_spare(&self, failure: &Failure) -> bool {
        self.is_fallback() || (self.link.member.is_some() && super::pool::is_members_own(failure.kind))
    }
}
