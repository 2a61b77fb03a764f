//! Keeps credentials out of a recording. Headers and addresses are not written, but a body may repeat what they held.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use resilience_policy::names_a_secret;
use serde_json::Value;
use serde_json::value::to_raw_value;

use super::file::Reply;
use crate::transport::Request;
use crate::types::Secret;

const MARK: &str = "[redacted]";
/// A shorter key is a placeholder such as `test`, which a prompt or an answer may hold as an ordinary word.
const SHORTEST: usize = 8;
/// From this length on a secret is random, so even the start of it is no ordinary text.
const RANDOM_FROM: usize = 20;
/// The fields of a request that hold the prompt, where `key` may mean anything.
const PROMPT_FIELDS: [&str; 4] = ["messages", "input", "contents", "requests"];

/// Every credential that a run has sent.
#[derive(Default)]
pub(super) struct Secrets(HashSet<Secret>);

impl Secrets {
    pub(super) fn add(&mut self, secret: &str) {
        // A provider may echo a token without the scheme before it.
        let forms = [Some(secret), secret.split_once(' ').map(|(_, token)| token)];
        self.0.extend(forms.into_iter().flatten().map(Secret::new));
    }

    /// The request's body as it may be written. Its credentials are noted.
    pub(super) fn clean_request(&mut self, request: &Request) -> Value {
        let headers =
            request.headers.iter().filter(|(name, value)| value.is_sensitive() || names_a_secret(name.as_str()));
        headers.for_each(|(_, value)| self.add(&String::from_utf8_lossy(value.as_bytes())));
        request.url.query_pairs().filter(|(name, _)| names_a_secret(name)).for_each(|(_, value)| self.add(&value));
        let mut body = without_secret_fields(&request.body, &mut |secret| self.add(secret));
        let mut texts = BTreeMap::new();
        gather_texts(&mut body, String::new(), &mut texts);
        texts.into_values().flatten().for_each(|text| self.remove_from(&mut [text]));
        body
    }

    pub(super) fn clean_reply(&self, reply: &mut Reply) {
        let is_error = reply.status.is_some_and(|status| status >= 400);
        let partial: Vec<_> = self.0.iter().filter(|it| is_error || it.expose().len() >= RANDOM_FROM).collect();
        let clean = |pieces: &mut [&mut String]| {
            self.remove_from(pieces);
            pieces.iter_mut().for_each(|piece| partial.iter().for_each(|secret| secret.redact(piece)));
        };
        reply.headers.values_mut().for_each(|value| clean(&mut [value]));

        let parts: Vec<_> = reply.json.iter_mut().chain(&mut reply.lines).collect();
        // What is nested too deeply to be read is searched as text.
        let read = |raw: &str| serde_json::from_str(raw).unwrap_or_else(|_| Value::from(raw));
        let before: Vec<Value> = parts.iter().map(|part| read(part.get())).collect();
        let (mut after, mut texts) = (before.clone(), BTreeMap::new());
        for value in &mut after {
            let event = value["type"].to_string();
            gather_texts(value, event, &mut texts);
        }
        texts.values_mut().for_each(|pieces| clean(pieces));
        for ((part, before), after) in parts.into_iter().zip(before).zip(after) {
            if before != after {
                *part = to_raw_value(&after).unwrap_or_default();
            }
        }

        // Binary frames have checksums, so one cannot be edited.
        reply.base64.take_if(|encoded| {
            let text = String::from_utf8_lossy(&BASE64_STANDARD.decode(encoded).unwrap_or_default()).into_owned();
            let mut cleaned = text.clone();
            clean(&mut [&mut cleaned]);
            cleaned != text
        });
    }

    /// Removes each whole secret from a text, which a stream may have cut anywhere.
    fn remove_from(&self, pieces: &mut [&mut String]) {
        let whole: String = pieces.iter().map(|piece| piece.as_str()).collect();
        let secrets = self.0.iter().map(Secret::expose).filter(|secret| secret.len() >= SHORTEST);
        let found: Vec<Range<usize>> =
            secrets.flat_map(|secret| whole.match_indices(secret)).map(|(at, secret)| at..at + secret.len()).collect();
        if found.is_empty() {
            return;
        }
        let (mut at, mut was_secret) = (0, false);
        for piece in pieces {
            for c in std::mem::take(*piece).chars() {
                let is_secret = found.iter().any(|range| range.contains(&at));
                match (is_secret, was_secret) {
                    (true, false) => piece.push_str(MARK),
                    (true, true) => {}
                    (false, _) => piece.push(c),
                }
                (at, was_secret) = (at + c.len_utf8(), is_secret);
            }
        }
    }
}

/// Groups the strings by their place, so that the pieces of one streamed text come together.
fn gather_texts<'a>(value: &'a mut Value, place: String, texts: &mut BTreeMap<String, Vec<&'a mut String>>) {
    match value {
        Value::String(text) => texts.entry(place).or_default().push(text),
        Value::Array(items) => items.iter_mut().for_each(|item| gather_texts(item, place.clone(), texts)),
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(name, field)| gather_texts(field, format!("{place}/{name}"), texts));
        }
        _ => {}
    }
}

/// A request's body without the credentials that some gateways take there. A replay compares bodies in this form.
pub(super) fn without_secret_fields(body: &[u8], found: &mut impl FnMut(&str)) -> Value {
    let mut body = serde_json::from_slice(body).unwrap_or_else(|_| String::from_utf8_lossy(body).into());
    remove_secret_fields(&mut body, found);
    remove_signatures(&mut body, found);
    body
}

/// A signed URL loses its whole query, which differs each time that it is signed.
fn remove_signatures(value: &mut Value, found: &mut impl FnMut(&str)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| remove_signatures(item, found)),
        Value::Object(fields) => fields.values_mut().for_each(|field| remove_signatures(field, found)),
        Value::String(url) if url.starts_with("http") && !url.contains(char::is_whitespace) => {
            let secrets: Vec<_> = Secret::in_url(url).collect();
            secrets.iter().for_each(|secret| found(secret.expose()));
            if let Some(query) = url.find('?').filter(|_| !secrets.is_empty()) {
                url.replace_range(query + 1.., MARK);
            }
        }
        _ => {}
    }
}

fn remove_secret_fields(value: &mut Value, found: &mut impl FnMut(&str)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| remove_secret_fields(item, found)),
        Value::Object(fields) => {
            for (name, field) in fields.iter_mut().filter(|(name, _)| !PROMPT_FIELDS.contains(&name.as_str())) {
                match field {
                    Value::String(secret) if names_a_secret(name) => found(&std::mem::replace(secret, MARK.to_owned())),
                    _ => remove_secret_fields(field, found),
                }
            }
        }
        _ => {}
    }
}

/// An address with only its host and the plain words of its path, such as `v1`. A gateway may take a key anywhere else.
pub(super) fn plain_address(address: &str) -> String {
    let address = address.trim().split(['?', '#']).next().unwrap_or_default();
    let host_at = address.find("://").map_or(0, |at| at + "://".len());
    let mut parts = address[host_at..].split('/');
    let host = parts.next().and_then(|host| host.rsplit('@').next()).unwrap_or_default();
    let is_plain = |part: &str| {
        let word =
            part.strip_prefix('v').map_or(part, |version| version.trim_start_matches(|c: char| c.is_ascii_digit()));
        part.len() <= 12 && word.bytes().all(|byte| byte.is_ascii_lowercase())
    };
    let path = parts.flat_map(|part| ["/", if is_plain(part) { part } else { "redacted" }]);
    [&address[..host_at], host].into_iter().chain(path).collect()
}
