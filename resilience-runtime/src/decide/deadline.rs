//! When a call runs out of time.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tokio::time::Instant;

/// A moment that moves later while a model is at work, but never past `limit`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Bound {
    pub(crate) at: Instant,
    pub(crate) limit: Instant,
}

/// A written deadline is fixed. A built-in one moves later while a model is at work, up to a limit.
#[derive(Debug)]
pub(crate) struct Deadline {
    setting: resilience_policy::Deadline,
    started: Instant,
    limit: Instant,
    /// Where it stands now, in nanoseconds from `started`. It is atomic because a call's parts share it by reference.
    due: AtomicU64,
}

impl Deadline {
    /// `outer` is the deadline of the call whose tool makes this one.
    pub(crate) fn start(setting: resilience_policy::Deadline, outer: Option<Instant>, now: Instant) -> Self {
        let own = now + setting.limit();
        let limit = outer.map_or(own, |outer| outer.min(own));
        Self { setting, started: now, limit, due: nanos(setting.waiting()).into() }
    }

    /// When the call ends, unless a model starts to answer or think before then.
    pub(crate) fn at(&self) -> Instant {
        self.limit.min(self.started + Duration::from_nanos(self.due.load(Relaxed)))
    }

    pub(crate) fn bound(&self) -> Bound {
        Bound { at: self.at(), limit: self.limit }
    }

    /// How much of the step's time has gone by `now`.
    pub(crate) fn spent(&self, now: Instant) -> Duration {
        self.step_length().saturating_sub(self.at() - now)
    }

    /// When the call ends in any case.
    pub(crate) fn limit(&self) -> Instant {
        self.limit
    }

    /// The time from the call's start to its limit.
    pub(crate) fn whole_length(&self) -> Duration {
        self.limit - self.started
    }

    /// The time that one step has while no model is at work.
    pub(crate) fn step_length(&self) -> Duration {
        self.setting.waiting().min(self.whole_length())
    }

    /// Moves a built-in deadline later, for time that does not count: while a model or a tool is at work.
    pub(crate) fn extend(&self, by: Duration) {
        self.due.store(self.due.load(Relaxed).saturating_add(nanos(by)), Relaxed);
    }

    /// Starts a built-in deadline afresh, for the next step.
    pub(crate) fn renew(&self, now: Instant) {
        self.due.store(nanos(now - self.started + self.setting.waiting()), Relaxed);
    }

    /// The deadline of one batch of embeddings. A built-in one starts afresh, so that it bounds no corpus.
    pub(crate) fn for_batch(&self, outer: Option<Instant>, now: Instant) -> Self {
        match self.setting {
            resilience_policy::Deadline::Written(_) => self.clone(),
            setting => Self::start(setting, outer, now),
        }
    }

    /// Names the deadline that has passed by `now`, for a message.
    pub(crate) fn describe(&self, now: Instant) -> String {
        let show = resilience_policy::show_duration;
        match self.setting {
            _ if now < self.limit => format!("the built-in `deadline` of {}", show(self.setting.waiting())),
            _ if self.whole_length() < self.setting.limit() => {
                "the deadline of the call whose tool made this one".to_owned()
            }
            resilience_policy::Deadline::Written(length) => format!("the `deadline` of {}", show(length)),
            resilience_policy::Deadline::BuiltIn { limit, .. } => {
                format!("the limit of {} for a call with no written `deadline`", show(limit))
            }
        }
    }
}

impl Clone for Deadline {
    fn clone(&self) -> Self {
        Self { due: self.due.load(Relaxed).into(), ..*self }
    }
}

fn nanos(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}
