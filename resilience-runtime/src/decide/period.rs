//! The period of a budget that a moment falls in.

use std::ops::Range;

use resilience_policy::Period;

const DAY: i64 = 86_400_000;

/// All times are milliseconds since the start of 1970, UTC.
pub(crate) fn around(period: Period, now: i64) -> Range<i64> {
    let length = match period {
        Period::Month => return month_around(now),
        Period::Every(length) => i64::try_from(length.as_millis()).unwrap_or(DAY).max(1),
        _ => DAY,
    };
    let start = now - now.rem_euclid(length);
    start..start + length
}

fn month_around(now: i64) -> Range<i64> {
    // No month is longer than 31 days, so this guess is never late.
    let mut month = now / (31 * DAY);
    while first_day(month + 1) * DAY <= now {
        month += 1;
    }
    first_day(month) * DAY..first_day(month + 1) * DAY
}

/// Days and months both count from January 1970.
fn first_day(month: i64) -> i64 {
    // Years that start in March have their leap day last.
    let from_march = month + 1970 * 12 - 2;
    let (year, month) = (from_march / 12, from_march % 12);
    year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 - 719_468
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn months_follow_the_calendar() {
        let days = |now: i64| {
            let month = around(Period::Month, now);
            (month.start / DAY, (month.end - month.start) / DAY)
        };
        // January 1970; the last moment of February 2028, and the next; February 2100.
        assert_eq!(
            [0, 21_244 * DAY - 1, 21_244 * DAY, 47_520 * DAY].map(days),
            [(0, 31), (21_215, 29), (21_244, 31), (47_513, 28)]
        );
    }
}
