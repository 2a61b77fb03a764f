//! The parts of a schema that `jsonschema` checks for us.

use std::sync::OnceLock;

use jsonschema::{PatternOptions, PatternSyntax, ValidationError};
use serde_json::{Map, Value};

use super::instance::Nodes;
use crate::output::syntax::Node;

pub(in crate::output) type Validator = jsonschema::Validator<Nodes>;

/// Where a schema came from, which decides what its patterns and formats mean.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::output) enum Origin {
    /// Written as JSON Schema, so the standard applies.
    Document,
    /// Derived from a type. Its patterns are Rust's, and its formats stand for what Rust's crates parse.
    RustType,
}

/// Compiles a schema without touching the network or the disk.
pub(in crate::output) fn validator(schema: &Value, origin: Origin) -> Result<Validator, ValidationError<'static>> {
    let mut options = jsonschema::options_for::<Nodes>()
        .offline()
        .should_validate_formats(true)
        // Deserializing would turn a number past the range of `f32` into infinity.
        .with_number_format("float", |number| number.as_f64().is_some_and(|float| (float as f32).is_finite()));
    if origin == Origin::RustType {
        options = options.with_format("uri", is_url).with_format("duration", is_duration);
        let patterns = PatternOptions::fancy_regex().syntax(PatternSyntax::Engine);
        // A pattern that Rust cannot compile was written for JSON Schema.
        if let Ok(validator) = options.clone().with_pattern_options(patterns).build(schema) {
            return Ok(validator);
        }
    }
    options.build(schema)
}

/// What `url::Url` takes, which includes letters outside ASCII. It would strip or encode white space, and so hide prose.
fn is_url(text: &str) -> bool {
    !text.contains(char::is_whitespace) && url::Url::parse(text).is_ok()
}

/// ISO 8601, as jiff writes it. JSON Schema's own format has no sign or fraction, and cannot skip a unit.
fn is_duration(text: &str) -> bool {
    let has_units = |mut text: &str, units: &str| {
        for unit in units.chars() {
            if let Some((amount, rest)) = text.split_once(unit) {
                let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
                if !amount.splitn(2, ['.', ',']).all(is_digits) {
                    return false;
                }
                text = rest;
            }
        }
        text.is_empty()
    };
    let Some(units) = text.strip_prefix(['-', '+']).unwrap_or(text).strip_prefix('P') else { return false };
    let (date, time) = units.split_once('T').unwrap_or((units, ""));
    !text.ends_with(['P', 'T']) && has_units(date, "YMWD") && has_units(time, "HMS")
}

/// The range, length, pattern and format of one number or string.
pub(in crate::output) struct Limits {
    schema: Value,
    origin: Origin,
    /// Only unions and error messages need it.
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

    pub(super) fn of(schema: &Value, origin: Origin) -> Option<Self> {
        let keywords: Map<_, _> =
            Self::KEYWORDS.iter().filter_map(|&key| Some((key.to_owned(), schema.get(key)?.clone()))).collect();
        (!keywords.is_empty()).then(|| Self { schema: keywords.into(), origin, validator: OnceLock::new() })
    }

    pub(in crate::output) fn violation<'v>(&'v self, value: Node<'v>) -> Option<ValidationError<'v>> {
        self.validator.get_or_init(|| validator(&self.schema, self.origin).ok()).as_ref()?.validate(value).err()
    }
}
