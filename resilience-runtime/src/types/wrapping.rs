//! Providers want an object at the root of a schema, so any other type travels as `{"value": ...}`.

use serde_json::Value;

/// The one property of the wrapper.
pub(crate) const KEY: &str = "value";

/// Whether a type with this schema is wrapped on the wire. `allOf` holds the unions of several flattened enums.
pub(crate) fn is_needed(schema: &Value) -> bool {
    schema["type"] != "object" || ["anyOf", "oneOf", "allOf"].iter().any(|keyword| schema.get(keyword).is_some())
}
