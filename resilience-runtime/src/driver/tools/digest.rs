//! The stored digest of a side effect's arguments. Every release must compute the same one, gaps included: `meaning`
//! finds the equal arguments that it misses.

use serde_json::{Map, Value};

use crate::types::Digest;

/// How many references and unions may stand between a value and its schema.
const MAX_HOPS: usize = 8;

/// Equal for arguments that differ, at any depth, only in the order of keys, the form of a number, an absent field
/// against a null or its default, or a field that the type does not have. Journals store it, so it must never change.
pub(super) fn digest(arguments: &Value, schema: &Value) -> String {
    Digest::new("arguments 1").part(canonical(arguments, schema, schema).to_string()).finish()
}

fn canonical(value: &Value, schema: &Value, root: &Value) -> Value {
    const LARGEST_EXACT: f64 = (1_u64 << 53) as f64;
    let schema = branch(value, schema, root, MAX_HOPS).unwrap_or(&Value::Null);
    match value {
        Value::Object(given) => {
            let mut fields = fields(given, schema, root);
            fields.sort_by(|a, b| a.0.cmp(&b.0));
            fields.into_iter().collect()
        }
        Value::Array(items) => {
            let item = |(at, item)| canonical(item, schema["prefixItems"].get(at).unwrap_or(&schema["items"]), root);
            items.iter().enumerate().map(item).collect()
        }
        Value::Number(number) => match number.as_f64().filter(|_| number.is_f64()) {
            Some(float) if float.fract() == 0.0 && float.abs() <= LARGEST_EXACT => (float as i64).into(),
            _ => value.clone(),
        },
        _ => value.clone(),
    }
}

fn fields(given: &Map<String, Value>, schema: &Value, root: &Value) -> Vec<(String, Value)> {
    let declared = schema["properties"].as_object();
    let known = declared.into_iter().flatten().filter_map(|(name, field)| {
        let value = match given.get(name) {
            Some(value) => canonical(value, field, root),
            // Without its schema, since the default of a recursive type would fill itself in for ever.
            None => canonical(&field["default"], &Value::Null, root),
        };
        (!value.is_null()).then(|| (name.clone(), value))
    });
    // Where there is any doubt that the type ignores a key, the key counts: a real second order must not be lost.
    let others =
        ["additionalProperties", "patternProperties", "unevaluatedProperties", "anyOf", "oneOf", "allOf", "$ref"];
    let is_closed =
        declared.is_some() && others.iter().all(|other| matches!(schema[other], Value::Null | Value::Bool(false)));
    let rest =
        given.iter().filter(|(name, _)| !is_closed && declared.is_none_or(|declared| !declared.contains_key(*name)));
    known
        .chain(rest.map(|(name, value)| (name.clone(), canonical(value, &schema["additionalProperties"], root))))
        .collect()
}

/// The one schema that describes a value, behind references and unions; `None` if there could be several.
fn branch<'a>(value: &Value, schema: &'a Value, root: &'a Value, hops: usize) -> Option<&'a Value> {
    if schema.get("properties").is_some() || !(value.is_object() || value.is_array()) {
        return Some(schema);
    }
    if let Some(reference) = schema["$ref"].as_str() {
        return branch(value, root.pointer(reference.strip_prefix('#')?)?, root, hops.checked_sub(1)?);
    }
    let Some(union) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) else { return Some(schema) };
    let branches: Option<Vec<_>> = union.iter().map(|one| branch(value, one, root, hops.checked_sub(1)?)).collect();
    let mut fitting = branches?.into_iter().filter(|one| could_fit(value, one));
    fitting.next().filter(|_| fitting.next().is_none())
}

/// Goes by the type, the required keys and the tag.
fn could_fit(value: &Value, schema: &Value) -> bool {
    let kind = if value.is_object() { "object" } else { "array" };
    let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    schema["type"].as_str().is_none_or(|only| only == kind)
        && required.all(|name| {
            value.get(name).is_some_and(|given| schema["properties"][name].get("const").is_none_or(|tag| tag == given))
        })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[derive(serde::Deserialize, schemars::JsonSchema)]
    #[expect(dead_code)]
    struct Order {
        #[serde(default)]
        lines: Vec<Line>,
        pay: Option<Pay>,
        labels: Option<BTreeMap<String, Option<u64>>>,
    }

    #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
    struct Line {
        name: String,
        #[serde(default)]
        spare: u32,
    }

    #[derive(serde::Deserialize, schemars::JsonSchema)]
    #[serde(tag = "by")]
    #[expect(dead_code)]
    enum Pay {
        Card { tip: Option<f64> },
        Cash { change: Option<f64> },
    }

    fn of(arguments: &str) -> String {
        digest(&serde_json::from_str(arguments).unwrap(), schemars::schema_for!(Order).as_value())
    }

    #[test]
    fn spelling_makes_no_difference() {
        let plain = of(r#"{"lines": [{"name": "eggs"}], "pay": {"by": "Card", "tip": 1}}"#);
        assert_eq!(
            plain,
            of(r#"{"pay": {"tip": 1.0, "by": "Card"}, "labels": null, "lines": [{"spare": 0, "name": "eggs"}]}"#)
        );
        assert_eq!(
            plain,
            of(r#"{"lines": [{"name": "eggs", "why": "x"}], "pay": {"by": "Card", "tip": 1, "change": 2}, "a": 1}"#)
        );
    }

    #[test]
    fn values_do() {
        for (one, other) in [
            (r#"{"labels": {"id": 9007199254740993}}"#, r#"{"labels": {"id": 9007199254740992}}"#),
            (r#"{"labels": {"id": null}}"#, r#"{"labels": {}}"#),
            (r#"{"lines": [{"name": "a"}, {"name": "b"}]}"#, r#"{"lines": [{"name": "b"}, {"name": "a"}]}"#),
            (r#"{"pay": {"by": "Cash", "change": 1}}"#, r#"{"pay": {"by": "Cash", "change": 2}}"#),
        ] {
            assert_ne!(of(one), of(other));
        }
    }
}
