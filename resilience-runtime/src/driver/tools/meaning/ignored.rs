//! Takes out of a tool's arguments the keys that its type ignores.
//!
//! A model can add `"dry_run": true` to a refund that has no such parameter. Whoever approves it must not be shown that.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;

use super::{MAX_HOPS, Normalizer, Schemas};
use crate::output::ValidJson;

/// `None` if there is no such key. It works on the text, so that every number keeps its digits.
pub(in crate::driver::tools) fn without_ignored_keys(arguments: &ValidJson, schema: &Value) -> Option<String> {
    let raw: Box<RawValue> = arguments.deserialize().ok()?;
    let json = raw.get();
    let normalizer = Normalizer { root: schema, fills_defaults: false };
    let mut writer = Writer { normalizer, out: String::with_capacity(json.len()), has_dropped: false };
    writer.value(json, &serde_json::from_str(json).ok()?, schema)?;
    writer.has_dropped.then_some(writer.out)
}

struct Writer<'a> {
    normalizer: Normalizer<'a>,
    out: String,
    has_dropped: bool,
}

impl<'a> Writer<'a> {
    /// `value` is what `json` parses to.
    fn value(&mut self, json: &str, value: &Value, schema: &'a Value) -> Option<()> {
        match value {
            Value::Object(members) => {
                let schemas = self.normalizer.schemas(value, schema, MAX_HOPS);
                let texts: BTreeMap<String, &RawValue> = serde_json::from_str(json).ok()?;
                let drops_others = schemas.ignores_other_keys() && !is_only_a_tag(&schemas);
                self.out.push('{');
                for (name, member) in members {
                    let field = schemas.properties().find(|(declared, _)| *declared == name).map(|(_, field)| field);
                    if field.is_none() && drops_others {
                        self.has_dropped = true;
                        continue;
                    }
                    self.separate();
                    self.out.extend([&serde_json::to_string(name).ok()?, ":"]);
                    self.value(
                        texts.get(name)?.get(),
                        member,
                        field.unwrap_or(schemas.keyword("additionalProperties")),
                    )?;
                }
                self.out.push('}');
            }
            Value::Array(items) => {
                let schemas = self.normalizer.schemas(value, schema, MAX_HOPS);
                let (first, rest) = (schemas.keyword("prefixItems"), schemas.keyword("items"));
                let texts: Vec<&RawValue> = serde_json::from_str(json).ok()?;
                self.out.push('[');
                for (at, (item, text)) in items.iter().zip(texts).enumerate() {
                    self.separate();
                    self.value(text.get(), item, first.get(at).unwrap_or(rest))?;
                }
                self.out.push(']');
            }
            _ => self.out.push_str(json),
        }
        Some(())
    }

    fn separate(&mut self) {
        if !self.out.ends_with(['{', '[']) {
            self.out.push(',');
        }
    }
}

/// A tagged variant that wraps a `Value` declares only its tag, and still reads every key.
fn is_only_a_tag(schemas: &Schemas<'_>) -> bool {
    schemas.properties().all(|(_, field)| field.get("const").is_some())
}
