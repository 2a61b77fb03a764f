//! What is said about a model once, however many calls meet it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::SystemTime;

use resilience_policy::Date;

use crate::types::Adaptations;

/// How many days before a model retires its use raises an alert.
const WARNING_DAYS: i64 = 60;

pub(crate) struct Notices {
    retires: Option<Date>,
    told_retirement: AtomicBool,
    told_adaptations: AtomicU32,
}

impl Notices {
    pub(super) fn new(retires: Option<Date>) -> Self {
        Self { retires, told_retirement: AtomicBool::new(false), told_adaptations: AtomicU32::new(0) }
    }

    /// Whether a request with these adaptations could have anything to tell. It only reads.
    #[inline]
    pub(crate) fn may_be_due(&self, adaptations: Adaptations) -> bool {
        (self.retires.is_some() && !self.told_retirement.load(Relaxed))
            || adaptations.0 & !self.told_adaptations.load(Relaxed) != 0
    }

    /// Those of `adaptations` that no caller has been given before.
    pub(crate) fn take_adaptations(&self, adaptations: Adaptations) -> Adaptations {
        match adaptations.is_empty() {
            true => adaptations,
            false => Adaptations(adaptations.0 & !self.told_adaptations.fetch_or(adaptations.0, Relaxed)),
        }
    }

    /// The day of the model's retirement and the days until then, for the first caller to ask once it is near.
    pub(crate) fn take_retirement(&self, now: SystemTime) -> Option<(Date, i64)> {
        let (day, days) = self.retires.map(|day| (day, day.days_from(now)))?;
        (days <= WARNING_DAYS && !self.told_retirement.swap(true, Relaxed)).then_some((day, days))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_process_that_started_early_is_told_once_the_day_is_near() {
        let notices = Notices::new(Date::parse("1970-04-11"));
        let on = |day: u64| notices.take_retirement(SystemTime::UNIX_EPOCH + Duration::from_secs(day * 86_400));
        assert_eq!([39, 40, 41].map(|day| on(day).map(|(_, days)| days)), [None, Some(60), None]);
    }
}
