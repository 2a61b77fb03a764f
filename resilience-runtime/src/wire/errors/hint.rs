//! How long a provider asks us to wait.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::HeaderMap;

use crate::types::Allowance;

const MAX_SECONDS: f64 = 3.0 * 24.0 * 3600.0;

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().map(str::trim)
}

pub(super) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let in_millis = header(headers, "retry-after-ms").or_else(|| header(headers, "x-amz-retry-after"));
    let in_millis = in_millis.and_then(|millis| seconds(millis.parse::<f64>().ok()? / 1000.0));
    in_millis.or_else(|| {
        let value = header(headers, "retry-after")?;
        match value.parse() {
            Ok(count) => seconds(count),
            Err(_) => until(since_epoch(httpdate::parse_http_date(value).ok()?), headers),
        }
    })
}

/// The time until every limit that has run out is full again.
pub(super) fn refill(headers: &HeaderMap) -> Option<Duration> {
    let resets =
        headers.keys().map(|name| name.as_str()).filter(|name| name.contains("ratelimit") && name.contains("reset"));
    let spent = resets.filter(|name| header(headers, &name.replace("reset", "remaining")) == Some("0"));
    spent.filter_map(|name| reset(header(headers, name)?, headers)).max()
}

/// Each rate limit for which the headers give all of its size, what is left and when it is full again.
pub(crate) fn allowances(headers: &HeaderMap) -> Vec<Allowance> {
    let allowance = |name: &str| {
        let number = |word| header(headers, &name.replace("reset", word))?.parse::<u32>().ok().map(f64::from);
        let full_in = reset(header(headers, name)?, headers).filter(|time| !time.is_zero())?;
        let (limit, left) = (number("limit").filter(|limit| *limit > 0.0)?, number("remaining")?);
        Some(Allowance { counts_tokens: name.contains("tokens"), limit, left, full_in })
    };
    let names = headers.keys().map(|name| name.as_str());
    names.filter(|name| name.contains("ratelimit") && name.contains("reset")).filter_map(allowance).collect()
}

fn reset(value: &str, headers: &HeaderMap) -> Option<Duration> {
    match value.parse::<f64>() {
        Ok(millis) if millis > 1e12 => until(millis / 1000.0, headers),
        Ok(instant) if instant > 1e9 => until(instant, headers),
        Ok(count) => seconds(count),
        Err(_) => rfc3339(value).map_or_else(|| duration(value), |instant| until(instant, headers)),
    }
}

pub(super) fn in_text(message: &str) -> Option<Duration> {
    let message = message.to_lowercase();
    let leads = ["try again in ", "retry in ", "retry after ", "try again after "];
    leads.iter().find_map(|lead| duration(message.split_once(lead)?.1))
}

/// Reads a duration at the start of a text, such as `322ms`, `1m26.4s` or `37 seconds`.
pub(super) fn duration(text: &str) -> Option<Duration> {
    seconds(resilience_policy::leading_duration(text).as_secs_f64())
}

/// Zero, a negative number and what is no number leave the wait to the backoff.
fn seconds(count: f64) -> Option<Duration> {
    (count.is_finite() && count > 0.0).then(|| Duration::from_micros((count.min(MAX_SECONDS) * 1e6).round() as u64))
}

/// Counts from the server's own clock where it gives it, since ours may differ.
fn until(instant: f64, headers: &HeaderMap) -> Option<Duration> {
    let date = header(headers, "date").and_then(|date| httpdate::parse_http_date(date).ok());
    seconds(instant - since_epoch(date.unwrap_or_else(SystemTime::now)))
}

fn since_epoch(time: SystemTime) -> f64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

/// Seconds since the epoch of a time such as `2026-12-01T12:01:00Z` or `2026-12-01T13:01:00+01:00`.
fn rfc3339(text: &str) -> Option<f64> {
    let (text, minutes_ahead) = text.strip_suffix('Z').map(|utc| (utc, 0)).or_else(|| split_offset(text))?;
    let (whole, second) = text.rsplit_once(':')?;
    let fields = whole.split(['-', 'T', ':']).map(|field| field.parse::<u16>().ok().map(i64::from));
    let [year, month, day, hour, minute] = fields.collect::<Option<Vec<_>>>()?[..] else { return None };
    // Years that start in March have their leap day last.
    let (year, month) = if month < 3 { (year - 1, month + 9) } else { (year, month - 3) };
    let days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day - 719_469;
    Some(((days * 24 + hour) * 60 + minute - minutes_ahead) as f64 * 60.0 + second.parse::<f64>().ok()?)
}

fn split_offset(text: &str) -> Option<(&str, i64)> {
    let (local, offset) = text.split_at(text.rfind(['+', '-'])?);
    let (hours, minutes) = offset[1..].split_once(':')?;
    let size = i64::from(hours.parse::<u8>().ok()?) * 60 + i64::from(minutes.parse::<u8>().ok()?);
    Some((local, if offset.starts_with('-') { -size } else { size }))
}
