//! Which constraints each dialect takes.

use serde_json::Value;

use super::Dialect;

const FORMATS: [&str; 9] = ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];

/// A grammar spells out each repetition, and servers refuse one that is too large.
const GRAMMAR_LENGTH: u64 = 500;

/// What becomes of a keyword that is not part of a schema's structure.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Keep,
    /// The model is told in the description, and the reply is checked here.
    Describe,
    Drop,
}

pub(super) fn fate(dialect: Dialect, keyword: &str, value: &Value) -> Fate {
    use Dialect::{Anthropic, Gemini, Grammar, OpenAi};
    let is_kept = match (keyword, dialect) {
        ("title" | "description" | "type", _) => true,
        ("readOnly" | "writeOnly" | "unevaluatedProperties", _) => return Fate::Drop,
        ("default", _) if value.is_null() => return Fate::Drop,
        _ if keyword.starts_with('$') || keyword.starts_with("x-") => return Fate::Drop,
        ("minLength" | "maxLength", Grammar) => value.as_u64().is_some_and(|length| length <= GRAMMAR_LENGTH),
        (_, Grammar) => return fate(OpenAi, keyword, value),
        ("format", Anthropic) if value == "uri" => true,
        ("format", OpenAi | Anthropic | Gemini) => FORMATS.iter().any(|format| value == format),
        ("minimum" | "maximum" | "minItems" | "maxItems", OpenAi | Gemini) => true,
        ("exclusiveMinimum" | "exclusiveMaximum" | "multipleOf", OpenAi) => true,
        ("pattern", OpenAi) => value.as_str().is_some_and(is_portable_pattern),
        ("minItems", Anthropic) => value == 0 || value == 1,
        _ => false,
    };
    if is_kept { Fate::Keep } else { Fate::Describe }
}

/// OpenAI has no lookaround, and the grammars of local servers want both anchors and know few escapes. Nested
/// classes and their operators are Rust's alone.
fn is_portable_pattern(pattern: &str) -> bool {
    let is_foreign = ["(?", "\\", "[:", "[[", "&&", "--", "~~"].iter().any(|syntax| pattern.contains(syntax));
    pattern.starts_with('^') && pattern.ends_with('$') && !is_foreign
}
