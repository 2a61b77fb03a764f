//! Reads a model's text as a value of a schema.

mod complaint;

use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) use complaint::Complaint;

use crate::types::{Failure, Repair, wrapping};

/// Reads answers of one type. Built once, since it compiles the schema.
pub(crate) struct Reader {
    validator: jsonschema::Validator,
    wrapped: bool,
}

/// The one reading of an answer.
#[derive(Debug)]
pub(crate) struct Reading {
    /// Without the wire's wrapper, and valid by the full schema.
    pub(crate) value: Value,
    /// Sorted, each kind once.
    pub(crate) repairs: Vec<Repair>,
}

impl Reader {
    pub(crate) fn new(schema: &Value) -> Result<Self, Failure> {
        let validator = jsonschema::options().offline().should_validate_formats(true).build(schema);
        let validator = validator.map_err(|error| Failure::config(format!("the schema does not compile: {error}")))?;
        Ok(Self { validator, wrapped: wrapping::is_needed(schema) })
    }

    pub(crate) fn read(&self, text: &str, _local_repair: bool) -> Result<Reading, Complaint> {
        let mut value: Value = serde_json::from_str(text).map_err(Complaint::new)?;
        if let Some(inner) = value.get_mut(wrapping::KEY).filter(|_| self.wrapped) {
            value = inner.take();
        }
        self.validator.validate(&value).map_err(|error| Complaint::at(format!("${}", error.instance_path()), error))?;
        Ok(Reading { value, repairs: Vec::new() })
    }

    pub(crate) fn so_far(&self, text: &str) -> Option<Value> {
        self.read(text, true).ok().map(|reading| reading.value)
    }
}

/// Deserializes a validated value. Tracking the path costs time, so it is done only after a failure.
pub(crate) fn deserialize<T: DeserializeOwned>(value: &Value) -> Result<T, Complaint> {
    T::deserialize(value).or_else(|_| serde_path_to_error::deserialize(value)).map_err(|error| {
        let path = match error.path().to_string() {
            root if root == "." => "$".to_owned(),
            indexed if indexed.starts_with('[') => format!("${indexed}"),
            named => format!("$.{named}"),
        };
        Complaint::at(path, error.inner())
    })
}
