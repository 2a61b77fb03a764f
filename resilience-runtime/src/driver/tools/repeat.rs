//! Tells when a model asks for the same effect again, however it spells the arguments.

use serde_json::Value;

use crate::types::Digest;

/// Equal for arguments that differ only in the order of keys, the form of a number, an absent field against a null
/// or its default, or a parameter that the tool does not have. Journals store it, so it must never change.
pub(super) fn digest(arguments: &Value, schema: &Value) -> String {
    let parameters = schema["properties"].as_object().into_iter().flatten();
    let given = parameters
        .map(|(name, parameter)| (name.clone(), arguments.get(name).unwrap_or(&parameter["default"]).clone()));
    Digest::new("arguments 1").part(canonical(given.collect()).to_string()).finish()
}

fn canonical(value: Value) -> Value {
    const LARGEST_EXACT: f64 = (1_u64 << 53) as f64;
    match value {
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.into_iter().filter(|(_, value)| !value.is_null()).collect();
            fields.sort_by(|a, b| a.0.cmp(&b.0));
            fields.into_iter().map(|(name, value)| (name, canonical(value))).collect()
        }
        Value::Array(items) => items.into_iter().map(canonical).collect(),
        Value::Number(number) => match number.as_f64().filter(|_| number.is_f64()) {
            Some(float) if float.fract() == 0.0 && float.abs() <= LARGEST_EXACT => (float as i64).into(),
            _ => number.into(),
        },
        scalar => scalar,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn of(arguments: &str) -> String {
        let schema = json!({"properties": {"item": {}, "count": {"default": 1}, "note": {}}});
        digest(&serde_json::from_str(arguments).unwrap(), &schema)
    }

    #[test]
    fn spelling_makes_no_difference() {
        let plain = of(r#"{"item": {"a": 1, "b": 2}, "count": 1}"#);
        assert_eq!(plain, of(r#"{"count": 1.0, "note": null, "item": {"b": 2, "a": 1e0}, "why": "again"}"#));
        assert_eq!(plain, of(r#"{"item": {"a": 1, "b": 2}}"#));
    }

    #[test]
    fn values_do() {
        assert_ne!(of(r#"{"count": 9007199254740993}"#), of(r#"{"count": 9007199254740992}"#));
        assert_ne!(of(r#"{"item": ["a", "b"]}"#), of(r#"{"item": ["b", "a"]}"#));
    }
}
