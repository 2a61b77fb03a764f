//! One spelling for each number, decimal, UUID, time and address.

use std::net::IpAddr;

use serde_json::Value;

/// `None` if the value stays as it is. `keyword` looks into its schema.
pub(super) fn normal<'a>(value: &Value, keyword: impl Fn(&str) -> &'a Value) -> Option<Value> {
    let format = keyword("format").as_str().unwrap_or_default();
    // A string of digits that cannot be a number too may be a version, where 1.10 is not 1.1.
    let takes = |kind| keyword("type").as_array().is_some_and(|kinds| kinds.iter().any(|one| one == kind));
    let is_decimal = format == "decimal"
        || (takes("string") && takes("number") && keyword("pattern").as_str().is_some_and(is_decimal_pattern));
    let text = match (value, format) {
        (Value::Number(number), _) if is_decimal => decimal(&number.to_string())?,
        (Value::String(text), _) if is_decimal => decimal(text)?,
        (Value::Number(number), "float") => return Some((number.as_f64()? as f32 + 0.0).into()),
        (Value::Number(number), _) => return number.as_f64().filter(|_| number.is_f64()).and_then(whole),
        (Value::String(text), "uuid") => uuid(text)?,
        (Value::String(text), "date-time") => instant(text)?,
        (Value::String(text), "partial-date-time" | "partial-time") => without_trailing_zeros(text).to_owned(),
        (Value::String(text), "uri") => url::Url::parse(text).ok()?.into(),
        (Value::String(text), "ip" | "ipv6") => text.parse::<IpAddr>().ok()?.to_string(),
        _ => return None,
    };
    Some(text.into())
}

fn is_decimal_pattern(pattern: &str) -> bool {
    pattern.replace("[0-9]", r"\d").starts_with(r"^-?\d+(\.\d+)?")
}

fn whole(float: f64) -> Option<Value> {
    const LARGEST_EXACT: f64 = (1_u64 << 53) as f64;
    (float.fract() == 0.0 && float.abs() <= LARGEST_EXACT).then(|| (float as i64).into())
}

/// The significant digits and the power of ten, with no pass through a float.
fn decimal(text: &str) -> Option<String> {
    let (sign, text) = text.strip_prefix('-').map_or(("", text), |rest| ("-", rest));
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{integer}{fraction}");
    if digits.is_empty() || !digits.bytes().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let significant = digits.trim_end_matches('0');
    let exponent = i64::from(exponent.parse::<i32>().ok()?) + integer.len() as i64 - significant.len() as i64;
    Some(match significant.trim_start_matches('0') {
        "" => "0".to_owned(),
        significant => format!("{sign}{significant}e{exponent}"),
    })
}

fn uuid(text: &str) -> Option<String> {
    let digits = text.to_ascii_lowercase().trim_start_matches("urn:uuid:").replace(['-', '{', '}'], "");
    (digits.len() == 32 && digits.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(digits)
}

/// `10:00:00.500` as `10:00:00.5`, and `10:00:00.0` as `10:00:00`.
fn without_trailing_zeros(time: &str) -> &str {
    if time.contains('.') { time.trim_end_matches('0').trim_end_matches('.') } else { time }
}

/// A time of RFC 3339 as its minute in UTC, counted from the year 0, and its seconds.
fn instant(text: &str) -> Option<String> {
    let number = |digits: &str| digits.parse::<u16>().ok().map(i64::from);
    let minutes = |clock: &str| clock.split_once(':').and_then(|(h, m)| Some(number(h)? * 60 + number(m)?));
    let (date, time) = text.split_once(['T', 't', ' '])?;
    let (time, zone) = time.split_at(time.find(['Z', 'z', '+', '-'])?);
    let offset = match zone.split_at(1) {
        ("Z" | "z", "") => 0,
        ("+", offset) => minutes(offset)?,
        ("-", offset) => -minutes(offset)?,
        _ => return None,
    };
    let (year, rest) = date.split_once('-')?;
    let (month, day) = rest.split_once('-')?;
    // With years that begin in March, the leap day comes last.
    let months = number(year)? * 12 + number(month)? - 3;
    let (year, month) = (months.div_euclid(12), months.rem_euclid(12));
    let days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + number(day)?;
    let (clock, seconds) = time.split_at_checked("hh:mm".len())?;
    let seconds = if seconds.is_empty() { ":00" } else { without_trailing_zeros(seconds) };
    Some(format!("@{}{seconds}", days * 24 * 60 + minutes(clock)? - offset))
}
