//! Writes JSON straight into one buffer.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::types::Attachment;

pub(super) struct Json(Vec<u8>);

impl Json {
    pub(super) fn with_capacity(bytes: usize) -> Self {
        Self(Vec::with_capacity(bytes))
    }

    pub(super) fn into_bytes(self) -> Vec<u8> {
        self.0
    }

    /// Appends text that is already JSON.
    pub(super) fn raw(&mut self, json: &str) -> &mut Self {
        self.0.extend_from_slice(json.as_bytes());
        self
    }

    /// Starts the next member of an object or an array, with a comma unless it is the first.
    pub(super) fn next(&mut self, json: &str) -> &mut Self {
        if !matches!(self.0.last(), None | Some(b'{' | b'[')) {
            self.0.push(b',');
        }
        self.raw(json)
    }

    pub(super) fn value(&mut self, value: &(impl Serialize + ?Sized)) -> &mut Self {
        // Strings, numbers and `Value`s cannot fail to serialize, nor a vector to be written.
        let _ = serde_json::to_writer(&mut self.0, value);
        self
    }

    /// A member, if it has a value. `key` is quoted and ends in its colon.
    pub(super) fn optional(&mut self, key: &str, value: Option<impl Serialize>) -> &mut Self {
        match value {
            Some(value) => self.next(key).value(&value),
            None => self,
        }
    }

    /// Puts `json` in front of `end`, if what has been written ends with that.
    pub(super) fn insert_before(&mut self, end: &str, json: &str) {
        if self.0.ends_with(end.as_bytes()) {
            self.0.truncate(self.0.len() - end.len());
            self.raw(json).raw(end);
        }
    }

    /// The attachment's own URL, or else a `data:` URL of its bytes.
    pub(super) fn file_url(&mut self, attachment: &Attachment) -> &mut Self {
        if let Some(url) = attachment.url() {
            return self.value(url);
        }
        self.value(&format_args!("data:{};base64,{}", attachment.media_type(), attachment.base64()))
    }

    /// Writes `ours` with the user's fields over it. Objects merge, and `null` removes a field.
    pub(super) fn merged(&mut self, ours: &[u8], theirs: &Map<String, Value>) {
        let mut ours: BTreeMap<&str, &RawValue> = serde_json::from_slice(ours).unwrap_or_default();
        self.raw("{");
        for (key, value) in theirs {
            let replaced = ours.remove(key.as_str());
            match (value, replaced) {
                (Value::Null, _) => {}
                (Value::Object(fields), Some(old)) => self.key(key).merged(old.get().as_bytes(), fields),
                _ => _ = self.key(key).value(value),
            }
        }
        for (key, value) in ours {
            self.key(key).raw(value.get());
        }
        self.raw("}");
    }

    pub(super) fn key(&mut self, key: &str) -> &mut Self {
        self.next("").value(key).raw(":")
    }
}
