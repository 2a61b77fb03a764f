//! Durations as people type them.

use std::time::Duration;

use super::shown;

pub(crate) const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// No duration is longer, so that adding one to an `Instant` cannot overflow.
pub(crate) const LONGEST: Duration = DAY.saturating_mul(3650);

const SECOND: u128 = 1_000_000_000;

/// Each unit in nanoseconds, with its spellings. The first spelling is the one shown.
const UNITS: [(u128, &[&str]); 7] = [
    (86_400 * SECOND, &["d", "day", "days"]),
    (3_600 * SECOND, &["h", "hr", "hrs", "hour", "hours"]),
    (60 * SECOND, &["m", "min", "mins", "minute", "minutes"]),
    (SECOND, &["s", "sec", "secs", "second", "seconds"]),
    (1_000_000, &["ms", "msec", "msecs", "millis", "millisecond", "milliseconds"]),
    (1_000, &["us", "µs", "microsecond", "microseconds"]),
    (1, &["ns", "nanosecond", "nanoseconds"]),
];

/// Reads a duration such as `"1.5s"`, `"500 ms"`, `"1m30s"` or `"2 minutes"`.
///
/// # Errors
/// A message with the fix, when the text is malformed, has no unit, is zero or is over ten years.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let refuse = |why: &str| format!("\"{}\" is not a usable duration: {why}", shown(text));
    let malformed = || refuse("write a number and a unit (ms, s, m, h or d), as in \"500ms\", \"1.5s\" or \"1m30s\"");
    let text = text.trim();
    if !text.is_empty() && scaled(text, SECOND).is_some() {
        return Err(refuse(&format!("it needs a unit, as in \"{}s\"", shown(text))));
    }
    let (nanos, rest) = leading_nanos(text);
    if split_while(split_while(rest, is_in_number).1, char::is_alphabetic).0 == "M" {
        return Err(refuse("`M` could be minutes or months; write `m` for minutes, or days as in \"30d\""));
    }
    if text.is_empty() || !rest.is_empty() {
        return Err(malformed());
    }
    match u64::try_from(nanos).map(Duration::from_nanos) {
        Ok(Duration::ZERO) => Err(refuse("it is zero; write a longer one, or leave the key out")),
        Ok(duration) if duration <= LONGEST => Ok(duration),
        _ => Err(refuse("it is over ten years; write a shorter one")),
    }
}

/// The duration with which a text begins, as in `37 seconds, please`. It is zero if there is none.
#[must_use]
pub fn leading_duration(text: &str) -> Duration {
    u64::try_from(leading_nanos(text.trim_start()).0).map_or(LONGEST, Duration::from_nanos)
}

/// The sum of the numbers with units at the start of a text, and what follows them.
fn leading_nanos(mut text: &str) -> (u128, &str) {
    let mut nanos = 0_u128;
    loop {
        let (number, rest) = split_while(text, is_in_number);
        let (unit, rest) = split_while(rest, char::is_alphabetic);
        let known = UNITS.iter().find(|(_, names)| unit != "M" && names.contains(&unit.to_lowercase().as_str()));
        let Some(more) = known.and_then(|(size, _)| scaled(number, *size)) else { return (nanos, text) };
        (nanos, text) = (nanos.saturating_add(more), rest);
    }
}

fn is_in_number(c: char) -> bool {
    c.is_ascii_digit() || c == '.'
}

/// The leading characters that pass, and the rest without its leading space.
pub(crate) fn split_while(text: &str, passes: impl Fn(char) -> bool) -> (&str, &str) {
    let (head, rest) = text.split_at(text.find(|c| !passes(c)).unwrap_or(text.len()));
    (head, rest.trim_start())
}

/// A decimal number times `unit`, without the rounding of floating point.
pub(crate) fn scaled(number: &str, unit: u128) -> Option<u128> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let digit = |c: char| c.to_digit(10).map(u128::from);
    let whole = whole.chars().try_fold(0_u128, |sum, c| Some(sum.saturating_mul(10).saturating_add(digit(c)?)))?;
    let fraction = fraction.chars().rev().try_fold(0, |sum, c| Some((sum + digit(c)? * unit) / 10))?;
    Some(whole.saturating_mul(unit).saturating_add(fraction))
}

/// Writes a duration exactly, in a form that [`parse_duration`] reads.
#[must_use]
pub fn show_duration(duration: Duration) -> String {
    if duration.is_zero() {
        return "0s".to_owned();
    }
    if duration.as_secs() == 0 {
        return decimal(duration.as_nanos(), 6) + "ms";
    }
    let mut rest = duration.as_nanos();
    let mut parts = Vec::new();
    // Below two minutes, "90s" reads better than "1m30s".
    if duration.as_secs() >= 120 {
        for (size, names) in &UNITS[..3] {
            if rest >= *size {
                parts.push(format!("{}{}", rest / size, names[0]));
                rest %= size;
            }
        }
    }
    if rest > 0 {
        parts.push(decimal(rest, 9) + "s");
    }
    parts.concat()
}

/// Writes a measured time, whose last digits mean nothing.
#[must_use]
pub fn rounded_time(duration: Duration) -> String {
    let step = match duration.as_secs() {
        0 => 1,
        1..100 => 10,
        _ => 1000,
    };
    show_duration(Duration::from_millis(u64::try_from(duration.as_millis() / step * step).unwrap_or(u64::MAX)))
}

fn decimal(value: u128, places: u32) -> String {
    let unit = 10_u128.pow(places);
    let text = format!("{}.{:0width$}", value / unit, value % unit, width = places as usize);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}
