//! Reads a model's text as a value of a schema, and repairs it only where it has exactly one reading.
//!
//! `search` finds the candidates and compares them, `syntax` parses each leniently, and `coerce` gives it the types
//! that `shape` draws from the schema. Nothing is returned that has not passed the full schema. `typed` hands the
//! result to serde.

mod coerce;
mod invalid;
mod list;
mod preview;
mod repairs;
mod search;
mod shape;
mod syntax;
#[cfg(test)]
mod tests;
mod typed;

use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) use invalid::ValidationError;
pub(crate) use list::{ItemSplitter, ListPrefix};
pub(crate) use typed::ValidJson;

use self::coerce::Coerced;
use self::search::Search;
use self::shape::{Origin, Shapes, Validator};
use self::syntax::{Cursor, Fuel, Node};
use crate::types::{Failure, Repair, wrapping};

/// Reads answers of one type. Built once, since it compiles the schema.
pub(crate) struct Reader {
    validator: Validator,
    shapes: Shapes,
    wrapped: bool,
    /// The type's name, without letter case.
    title: Option<String>,
    /// Set for a Rust type.
    dry_run: Option<typed::DryRun>,
    /// Whether serde must get the value in another spelling.
    prepares_input: bool,
}

/// The one reading of an answer.
#[derive(Debug)]
pub(crate) struct Reading {
    /// Without the wire's wrapper, and valid by the full schema.
    pub(crate) json: ValidJson,
    /// Sorted, each kind once.
    pub(crate) repairs: Vec<Repair>,
}

impl Reader {
    /// For a schema that stands for no Rust type.
    pub(crate) fn new(schema: &Value) -> Result<Self, Failure> {
        Self::compile(schema, Origin::Document)
    }

    /// For the schema that schemars gives `T`.
    pub(crate) fn of_type<T: DeserializeOwned>(schema: &Value) -> Result<Self, Failure> {
        let mut reader = Self::compile(schema, Origin::RustType)?;
        typed::learn_aliases::<T>(&mut reader.shapes);
        reader.dry_run = Some(|json| serde_json::from_str::<T>(json).map(drop));
        reader.prepares_input = typed::needs_preparing(&reader.shapes);
        Ok(reader)
    }

    fn compile(schema: &Value, origin: Origin) -> Result<Self, Failure> {
        let title = schema["title"].as_str();
        let validator = shape::validator(schema, origin).map_err(|error| {
            if matches!(origin, Origin::Document) {
                return Failure::config(error.to_string());
            }
            let name = title.unwrap_or("the type");
            Failure::config(format!(
                "the schema of {name} does not compile: {error}; check its `JsonSchema` attributes"
            ))
        })?;
        Ok(Self {
            validator,
            shapes: Shapes::new(schema, origin),
            wrapped: wrapping::is_needed(schema),
            title: title.map(shape::fold),
            dry_run: None,
            prepares_input: false,
        })
    }

    /// Without `local_repair`, whatever would have been repaired is a validation error.
    pub(crate) fn read(&self, text: &str, local_repair: bool) -> Result<Reading, ValidationError> {
        if text.chars().all(syntax::is_blank) {
            return Err(ValidationError::new("the answer is empty"));
        }
        if text.len() > syntax::MAX_TEXT_BYTES {
            return Err(ValidationError::new("the answer is longer than 1 GiB"));
        }
        let fuel = Fuel::for_text(text);
        let search = Search::new(self, &fuel);
        let Coerced { json, repairs, .. } = match self.read_strictly(&search, &fuel, text, local_repair)? {
            Some(answer) => answer,
            None => search.find(text)?,
        };
        let for_serde = self.prepares_input.then(|| typed::for_serde(&self.shapes, &json)).transpose()?;
        Ok(Reading { json: ValidJson { json, for_serde }, repairs: repairs.to_vec() })
    }

    /// The answer, if the whole text is strict JSON that reads as one. `None` leaves it to the search.
    fn read_strictly(
        &self,
        search: &Search<'_>,
        fuel: &Fuel,
        text: &str,
        local_repair: bool,
    ) -> Result<Option<Coerced>, ValidationError> {
        let strict = syntax::parse_whole(text, fuel).filter(|whole| !whole.loose);
        match (strict.as_ref().and_then(|whole| search.reading(whole.tree.root())), strict) {
            (Some(read), _) if local_repair || read.repairs.is_empty() => Ok(Some(read)),
            _ if local_repair => Ok(None),
            (_, Some(whole)) => Err(search.explain(whole.tree.root(), search::ROOT, true)),
            (_, None) => Err(not_json(text, fuel)),
        }
    }

    /// A preview of an unfinished answer, which is not validated. Open strings are shown; a number, literal, key or
    /// enum value that is still being written is left out.
    pub(crate) fn so_far(&self, text: &str) -> Option<Value> {
        preview::preview(self, text)
    }

    /// What the wire's wrapper holds, if this type has one and the node is it.
    fn wire_content<'t>(&self, node: Node<'t>) -> Option<Node<'t>> {
        let Node::Object(mut members) = node else { return None };
        let (_, content) = members.next().filter(|(key, _)| self.wrapped && *key == wrapping::KEY)?;
        members.all(|(key, copy)| key == wrapping::KEY && copy.same(content)).then_some(content)
    }
}

fn not_json(text: &str, fuel: &Fuel) -> ValidationError {
    match (serde_json::from_str::<serde::de::IgnoredAny>(text), syntax::parse(Cursor { rest: text, fuel })) {
        (Err(error), _) => ValidationError::new(format_args!("the answer is not valid JSON: {error}")),
        // Too deep, or with an escape that is in doubt.
        (Ok(_), Err(broken)) => search::syntax_error(&broken),
        (Ok(_), Ok(_)) => ValidationError::new("the answer is not valid JSON"),
    }
}
