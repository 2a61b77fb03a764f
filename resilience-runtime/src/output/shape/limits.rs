//! The parts of a schema that `jsonschema` checks for us.

use std::sync::OnceLock;

use jsonschema::{ValidationError, Validator};
use serde_json::{Map, Value};

/// Compiles a schema without touching the network or the disk.
pub(in crate::output) fn validator(schema: &Value) -> Result<Validator, ValidationError<'static>> {
    jsonschema::options()
        .offline()
        .should_validate_formats(true)
        // Deserializing would turn a number past the range of `f32` into infinity.
        .with_number_format("float", |number| number.as_f64().is_some_and(|float| (float as f32).is_finite()))
        .build(schema)
}

/// The range, length, pattern and format of one number or string.
pub(in crate::output) struct Limits {
    schema: Value,
    /// Only unions and complaints need it.
    validator: OnceLock<Option<Validator>>,
}

impl Limits {
    const KEYWORDS: [&str; 9] = [
        "minimum",
        "maximum",
        "exclusiveMinimum",
        "exclusiveMaximum",
        "multipleOf",
        "minLength",
        "maxLength",
        "pattern",
        "format",
    ];

    pub(super) fn of(schema: &Value) -> Option<Self> {
        let keywords: Map<_, _> =
            Self::KEYWORDS.iter().filter_map(|&key| Some((key.to_owned(), schema.get(key)?.clone()))).collect();
        (!keywords.is_empty()).then(|| Self { schema: keywords.into(), validator: OnceLock::new() })
    }

    pub(in crate::output) fn breach<'v>(&'v self, value: &'v Value) -> Option<ValidationError<'v>> {
        self.validator.get_or_init(|| validator(&self.schema).ok()).as_ref()?.validate(value).err()
    }
}
