//! Reads a model's text as a value of a schema, and repairs it only where it has exactly one reading.
//!
//! `search` finds the candidates and weighs them, `syntax` parses each leniently, and `coerce` gives it the types
//! that `shape` draws from the schema. Nothing is returned that has not passed the full schema.

mod coerce;
mod complaint;
mod preview;
mod repairs;
mod search;
mod shape;
mod syntax;
#[cfg(test)]
mod tests;

use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) use complaint::Complaint;

use self::coerce::Coerced;
use self::search::Search;
use self::shape::Shapes;
use self::syntax::{Fuel, Node};
use crate::types::{Failure, Repair, wrapping};

/// Reads answers of one type. Built once, since it compiles the schema.
pub(crate) struct Reader {
    validator: jsonschema::Validator,
    shapes: Shapes,
    wrapped: bool,
    /// The type's name, without letter case.
    title: Option<String>,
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
        let title = schema["title"].as_str();
        let validator = shape::validator(schema).map_err(|error| {
            let name = title.unwrap_or("the type");
            Failure::config(format!(
                "the schema of {name} does not compile: {error}; check its `JsonSchema` attributes"
            ))
        })?;
        Ok(Self {
            validator,
            shapes: Shapes::new(schema),
            wrapped: wrapping::is_needed(schema),
            title: title.map(shape::fold),
        })
    }

    /// Without `local_repair`, whatever would have been repaired is a complaint.
    pub(crate) fn read(&self, text: &str, local_repair: bool) -> Result<Reading, Complaint> {
        if text.chars().all(syntax::is_blank) {
            return Err(Complaint::new("the answer is empty"));
        }
        let fuel = Fuel::for_text(text);
        let search = Search::new(self, &fuel);
        let strict = syntax::parse_whole(text, &fuel).filter(|whole| !whole.loose);
        let Coerced { value, repairs } = match (strict.as_ref().and_then(|whole| search.reading(&whole.node)), strict) {
            (Some(read), _) if local_repair || read.repairs.is_empty() => read,
            _ if local_repair => search.find(text)?,
            (_, Some(whole)) => return Err(search.explain(&whole.node, search::ROOT, true)),
            (_, None) => return Err(not_json(text)),
        };
        Ok(Reading { value, repairs: repairs.to_vec() })
    }

    /// A preview of an unfinished answer, which is not validated. Open strings are shown; a number, literal, key or
    /// enum value that is still being written is left out.
    pub(crate) fn so_far(&self, text: &str) -> Option<Value> {
        preview::preview(self, text)
    }

    /// What the wire's wrapper holds, if this type has one and the node is it.
    fn wire_content<'n, 'a>(&self, node: &'n Node<'a>) -> Option<&'n Node<'a>> {
        match node {
            Node::Object(members) if self.wrapped => {
                shape::only(members.iter()).filter(|(key, _)| key == wrapping::KEY).map(|(_, content)| content)
            }
            _ => None,
        }
    }
}

fn not_json(text: &str) -> Complaint {
    match serde_json::from_str::<serde::de::IgnoredAny>(text) {
        Err(error) => Complaint::new(format_args!("the answer is not valid JSON: {error}")),
        Ok(_) => Complaint::new(format_args!(
            "the JSON is nested more than {} levels deep, or has half of a surrogate pair in a string",
            syntax::MAX_DEPTH
        )),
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
