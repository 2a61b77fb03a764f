//! The body fields and headers that a function adds to its requests.

use crate::Value;
use crate::text::{secret, shown};

pub(crate) const RESERVED_BODY_FIELDS: [&str; 5] = ["model", "messages", "input", "contents", "stream"];
/// Headers that frame a request, or that the runtime writes.
pub const RESERVED_HEADERS: [&str; 7] = [
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "host",
    "idempotency-key",
    "transfer-encoding",
];
const SHORTEST_CREDENTIAL: usize = 16;
const MOST_HEADERS: usize = 64;
const LONGEST_HEADER: usize = 8 << 10;

pub(super) fn check_body(key: &str, fields: &[(String, Value)]) -> Option<String> {
    fields.iter().find_map(|(name, value)| {
        if RESERVED_BODY_FIELDS.contains(&name.as_str()) {
            return Some(format!("`{name}` is written by the runtime: remove it from `{key}`"));
        }
        if matches!(value, Value::Str(_)) && secret::names_a_secret(name) {
            return Some(holds_secret(key));
        }
        unfit_for_json(key, value)
    })
}

pub(super) fn unfit_for_json(key: &str, value: &Value) -> Option<String> {
    // A short value under a name such as `key` is ordinary data.
    let is_credential = |(name, value): &(String, Value)| {
        secret::names_a_secret(name) && matches!(value, Value::Str(text) if text.len() >= SHORTEST_CREDENTIAL)
    };
    let has_secret = |inner: &Value| match inner {
        Value::Str(text) => secret::is_key(text),
        Value::Table(fields) => fields.iter().any(is_credential),
        _ => false,
    };
    if value.contains(&has_secret) {
        return Some(holds_secret(key));
    }
    value
        .contains(&|inner| matches!(inner, Value::Float(number) if !number.is_finite()))
        .then(|| format!("`{key}` holds a number that is not finite, or an integer that no `i64` holds"))
}

pub(super) fn check_headers(key: &str, headers: &[(String, Value)]) -> Option<String> {
    if headers.len() > MOST_HEADERS {
        return Some(format!("`{key}` has {} headers, but takes at most {MOST_HEADERS}", headers.len()));
    }
    headers.iter().find_map(|(name, value)| bad_header_name(name).or_else(|| bad_header(key, name, value)))
}

fn bad_header(key: &str, name: &str, value: &Value) -> Option<String> {
    let text = match value.text(&shown(name)) {
        Ok(text) => text,
        Err(message) => return Some(message),
    };
    if RESERVED_HEADERS.iter().any(|reserved| name.eq_ignore_ascii_case(reserved)) {
        return Some(format!("`{name}` is written by the runtime: remove it from `{key}`"));
    }
    if secret::names_a_secret(name) || secret::is_key(&text) || text.to_ascii_lowercase().starts_with("bearer ") {
        return Some(holds_secret(key));
    }
    (name.len() + text.len() > LONGEST_HEADER || text.contains(|c: char| c.is_control() && c != '\t'))
        .then(|| format!("the header `{}` must be one line of at most 8 KiB", shown(name)))
}

pub(crate) fn bad_header_name(name: &str) -> Option<String> {
    let is_token = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
    (name.is_empty() || !name.chars().all(is_token))
        .then(|| format!("`{}` is not the name of a header: use letters, digits and hyphens", shown(name)))
}

fn holds_secret(key: &str) -> String {
    format!(
        "`{key}` holds a secret, which the other models of the chain would be sent too: give it to one model, with \
         `api_key_env` or `headers_env`"
    )
}

/// Adds the fields of an earlier layer that a later one has not written.
pub(crate) fn inherit(later: &mut Option<Vec<(String, Value)>>, earlier: Option<Vec<(String, Value)>>) {
    if let Some(later) = later {
        add_missing(later, earlier.unwrap_or_default());
    }
}

fn add_missing(later: &mut Vec<(String, Value)>, earlier: Vec<(String, Value)>) {
    for (name, value) in earlier {
        match (later.iter_mut().find(|(written, _)| written.eq_ignore_ascii_case(&name)), value) {
            (Some((_, Value::Table(later))), Value::Table(earlier)) => add_missing(later, earlier),
            (Some(_), _) => {}
            (None, value) => later.push((name, value)),
        }
    }
}
