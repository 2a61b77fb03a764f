//! A day in UTC.

use std::fmt;
use std::time::SystemTime;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Date {
    year: u16,
    month: u8,
    day: u8,
}

impl Date {
    /// Reads `YYYY-MM-DD`, from 1970 on.
    #[must_use]
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.trim().splitn(3, '-');
        let (year, month, day) =
            (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
        let exists = (1970..=9999).contains(&year) && (1..=12).contains(&month);
        (exists && (1..=days_in(year, month)).contains(&day)).then_some(Self { year, month, day })
    }

    /// Whole days from `now` to this day, which is negative once it has passed.
    #[must_use]
    pub fn days_from(self, now: SystemTime) -> i64 {
        let today = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs() / 86_400;
        let earlier = i64::from(self.year) - 1;
        let leap_days = (earlier / 4 - earlier / 100 + earlier / 400) - (1969 / 4 - 1969 / 100 + 1969 / 400);
        let in_year: i64 = (1..self.month).map(|month| i64::from(days_in(self.year, month))).sum();
        (earlier - 1969) * 365 + leap_days + in_year + i64::from(self.day) - 1 - i64::try_from(today).unwrap_or(0)
    }
}

/// The date in `text`, or a message for the key that holds it.
pub(crate) fn read(key: &str, text: &str) -> Result<Date, String> {
    Date::parse(text).ok_or_else(|| format!("`{key}` takes a date that exists, written as in \"2027-06-01\""))
}

fn days_in(year: u16, month: u8) -> u8 {
    match month {
        2 => 28 + u8::from(year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400))),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:02}-{:02}", self.year, self.month, self.day)
    }
}
