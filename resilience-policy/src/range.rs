//! The bounds on values, whether they were read from text or set in code. Each check gives the mistake, if any.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use crate::show_duration;
use crate::text::duration::DAY;

pub(crate) const LONGEST_CLOCK: Duration = DAY;
pub(crate) const LONGEST_DEADLINE: Duration = DAY.saturating_mul(7);
pub(crate) const LONGEST_CACHE: Duration = DAY.saturating_mul(365);
pub(crate) const RETRIES: RangeInclusive<u32> = 0..=100;
pub(crate) const CONCURRENCY: RangeInclusive<u32> = 1..=1_000_000;
pub(crate) const QUEUE: RangeInclusive<u32> = 0..=10_000_000;
pub(crate) const POSITIVE: RangeInclusive<u32> = 1..=u32::MAX;

pub(crate) fn within<T: PartialOrd + Display>(key: &str, value: &T, range: &RangeInclusive<T>) -> Option<String> {
    (!range.contains(value))
        .then(|| format!("`{key}` is {value}, but must be from {} to {}", range.start(), range.end()))
}

pub(crate) fn at_most(key: &str, value: &Duration, most: Duration) -> Option<String> {
    if value.is_zero() {
        return Some(format!("`{key}` is zero: give a longer duration, or leave the key out"));
    }
    (*value > most).then(|| {
        format!("`{key}` is {}, but the longest duration it takes is {}", show_duration(*value), show_duration(most))
    })
}

pub(crate) fn not_blank(key: &str, value: &str) -> Option<String> {
    value.trim().is_empty().then(|| format!("`{key}` is empty: give it a value"))
}
