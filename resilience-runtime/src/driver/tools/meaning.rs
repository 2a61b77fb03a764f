//! What a side effect's arguments mean, however the model spelled them.
//!
//! Two spellings are merged only where the schema shows that the tool gets the same value from both. Wherever it
//! leaves a doubt they stay apart, since a real second order must not be lost.

mod ignored;
mod scalars;
#[cfg(test)]
mod tests;

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

pub(super) use self::ignored::without_ignored_keys;
use crate::types::Digest;

/// How many references and unions are followed to find the schemas of one value.
const MAX_HOPS: usize = 8;

/// A digest that equal values share. It is never stored.
pub(super) fn meaning(arguments: &Value, schema: &Value) -> String {
    let value = Normalizer { root: schema, fills_defaults: true }.value(arguments, schema);
    Digest::new("meaning").part(value.to_string()).finish()
}

#[derive(Clone, Copy)]
struct Normalizer<'a> {
    root: &'a Value,
    /// False inside a default, since that of a recursive type would fill itself in for ever.
    fills_defaults: bool,
}

/// The schemas that certainly describe one value.
#[derive(Default)]
struct Schemas<'a> {
    found: Vec<&'a Value>,
    /// Others may describe it too.
    incomplete: bool,
}

impl<'a> Schemas<'a> {
    fn keyword(&self, name: &str) -> &'a Value {
        self.found.iter().find_map(|schema| schema.get(name)).unwrap_or(&Value::Null)
    }

    fn properties(&self) -> impl Iterator<Item = (&'a String, &'a Value)> {
        self.found.iter().filter_map(|schema| schema["properties"].as_object()).flatten()
    }

    /// Whether the type is known to ignore every key that it does not declare.
    fn ignores_other_keys(&self) -> bool {
        let takes_others = |schema: &&Value| {
            let keywords = ["additionalProperties", "patternProperties", "unevaluatedProperties"];
            keywords.iter().any(|keyword| !matches!(schema[keyword], Value::Null | Value::Bool(false)))
        };
        !self.incomplete && self.keyword("properties").is_object() && !self.found.iter().any(takes_others)
    }

    /// Goes by the type, the required keys and the tag.
    fn could_fit(&self, value: &Value) -> bool {
        let is_kind = |kind: &Value| match kind.as_str() {
            Some("object") => value.is_object(),
            Some("array") => value.is_array(),
            Some("string") => value.is_string(),
            Some("number" | "integer") => value.is_number(),
            Some("boolean") => value.is_boolean(),
            Some("null") => value.is_null(),
            _ => true,
        };
        self.found.iter().all(|schema| {
            let has = |name: &str| {
                let tag = schema["properties"][name].get("const").filter(|tag| tag.is_string());
                value.get(name).is_some_and(|given| tag.is_none_or(|tag| tag == given))
            };
            let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            schema["type"].as_array().map_or_else(|| is_kind(&schema["type"]), |kinds| kinds.iter().any(is_kind))
                && (!value.is_object() || required.all(has))
        })
    }
}

impl<'a> Normalizer<'a> {
    fn value(self, value: &Value, schema: &'a Value) -> Value {
        let schemas = self.schemas(value, schema, MAX_HOPS);
        match value {
            Value::Object(given) => self.object(given, &schemas),
            Value::Array(items) => {
                let (first, rest) = (schemas.keyword("prefixItems"), schemas.keyword("items"));
                let normal = |(at, item)| self.value(item, first.get(at).unwrap_or(rest));
                let mut items: Vec<Value> = items.iter().enumerate().map(normal).collect();
                if schemas.keyword("uniqueItems") == true && first.is_null() {
                    items.sort_by_cached_key(Value::to_string);
                }
                items.into()
            }
            _ => scalars::normal(value, |name| schemas.keyword(name)).unwrap_or_else(|| value.clone()),
        }
    }

    fn object(self, given: &Map<String, Value>, schemas: &Schemas<'a>) -> Value {
        let mut fields = Map::new();
        for (name, field) in schemas.properties() {
            let value = match (given.get(name), field.get("default")) {
                (Some(value), _) => self.value(value, field),
                (None, Some(default)) if self.fills_defaults => {
                    Self { fills_defaults: false, ..self }.value(default, field)
                }
                (None, _) => Value::Null,
            };
            fields.insert(name.clone(), value);
        }
        if !schemas.ignores_other_keys() {
            let others = schemas.keyword("additionalProperties");
            // The values of a map with integer keys are described here.
            let patterns = schemas.keyword("patternProperties").as_object().filter(|_| !others.is_object());
            let only_pattern = patterns.filter(|patterns| patterns.len() == 1).and_then(|one| one.values().next());
            let schema = only_pattern.filter(|_| others == false).unwrap_or(others);
            for (name, value) in given {
                fields.entry(name).or_insert_with(|| self.value(value, schema));
            }
        }
        fields.sort_keys();
        fields.into()
    }

    /// `schema`, what it refers to, and the one branch of each union that the value can belong to.
    fn schemas(self, value: &Value, schema: &'a Value, hops: usize) -> Schemas<'a> {
        let mut all = Schemas { found: vec![schema], incomplete: false };
        let follow = |schema| hops.checked_sub(1).map(|hops| self.schemas(value, schema, hops));
        let mut add = |more: Option<Schemas<'a>>| {
            all.incomplete |= more.as_ref().is_none_or(|more| more.incomplete);
            all.found.extend(more.into_iter().flat_map(|more| more.found));
        };
        if let Some(reference) = schema["$ref"].as_str() {
            add(self.resolve(reference).and_then(follow));
        }
        schema["allOf"].as_array().into_iter().flatten().for_each(|part| add(follow(part)));
        for union in ["anyOf", "oneOf"].iter().filter_map(|keyword| schema[keyword].as_array()) {
            let mut fitting =
                union.iter().map(follow).filter(|one| one.as_ref().is_none_or(|one| one.could_fit(value)));
            add(fitting.next().flatten().filter(|_| fitting.next().is_none()));
        }
        all
    }

    /// A reference is a URI, so a name that is not ASCII stands in it percent-encoded.
    fn resolve(self, reference: &str) -> Option<&'a Value> {
        self.root.pointer(&percent_decode_str(reference.strip_prefix('#')?).decode_utf8_lossy())
    }
}
