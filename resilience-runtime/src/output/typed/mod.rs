//! What serde needs and knows beyond the schema: aliases, decimals, and the cost of untagged enums.

mod aliases;
mod hidden_aliases;
mod input;

use serde::de::DeserializeOwned;
use serde_json::Value;

pub(super) use aliases::learn_aliases;
pub(super) use hidden_aliases::resolve_aliases;
pub(super) use input::{for_serde, needs_preparing};

use super::ValidationError;

/// Deserializes a JSON text as the type, and drops the value.
pub(super) type DryRun = fn(&str) -> serde_json::Result<()>;

/// A value that has passed its schema. It stays text, which takes far less memory than a [`Value`] and keeps every
/// digit of a number.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ValidJson {
    pub(super) json: String,
    /// The same value as serde is to see it, where that differs.
    pub(super) for_serde: Option<String>,
}

impl ValidJson {
    #[cfg(test)]
    pub(crate) fn of(value: &Value) -> Self {
        Self { json: value.to_string(), for_serde: None }
    }

    /// The value with its numbers as floats and integers.
    pub(crate) fn to_value(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }

    /// The value as serde sees it, in which a decimal whose digits a float would change is a string.
    pub(crate) fn to_exact_value(&self) -> Value {
        serde_json::from_str(self.for_serde.as_ref().unwrap_or(&self.json)).unwrap_or_default()
    }

    /// Tracking the path costs time, so it is done only after a failure.
    pub(crate) fn deserialize<T: DeserializeOwned>(&self) -> Result<T, ValidationError> {
        let json = self.for_serde.as_ref().unwrap_or(&self.json);
        let with_path = |_| serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json));
        serde_json::from_str(json).or_else(with_path).map_err(|error| {
            let path = match error.path().to_string() {
                root if root == "." => "$".to_owned(),
                indexed if indexed.starts_with('[') => format!("${indexed}"),
                named => format!("$.{named}"),
            };
            ValidationError::at(path, message(error.inner()))
        })
    }
}

/// Without the line and column, which are those of our text and not of the model's.
fn message(error: &serde_json::Error) -> String {
    let mut message = error.to_string();
    if let Some(at) = message.rfind(" at line ").filter(|_| error.line() > 0) {
        message.truncate(at);
    }
    message
}
