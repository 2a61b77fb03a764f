//! A tool's schema that was given as JSON, with no Rust type behind it.

use std::sync::Arc;

use serde_json::Value;

use crate::driver::CompiledSchema;
use crate::types::{Failure, excerpt};

pub(super) fn compile(mut schema: Value, tool: &str) -> Result<Arc<CompiledSchema>, Failure> {
    let whose = format!("the tool `{}`", excerpt(tool, 100));
    if !schema.as_object_mut().is_some_and(|root| *root.entry("type").or_insert("object".into()) == "object") {
        return Err(Failure::config(format!(
            "the schema of {whose} must describe an object, whose properties are the arguments; write \
             `{{\"type\": \"object\", \"properties\": {{..}}}}`"
        )));
    }
    let mut compiled = CompiledSchema::from_document(schema, &whose)?;
    if let Some(compiled) = Arc::get_mut(&mut compiled) {
        compiled.shape.keep_optional_properties();
    }
    Ok(compiled)
}

/// The schema with its objects marked as taking undeclared keys. A Rust type drops those and a closure gets them, so
/// here they make two sets of arguments differ.
pub(super) fn opened(schema: &Value) -> Value {
    let Value::Object(node) = schema else { return schema.clone() };
    let member = |(keyword, value): (&String, &Value)| {
        let value = match (keyword.as_str(), value) {
            ("const" | "default" | "enum" | "examples", _) => value.clone(),
            ("properties" | "patternProperties" | "$defs" | "definitions", Value::Object(named)) => {
                named.iter().map(|(name, schema)| (name.clone(), opened(schema))).collect()
            }
            (_, Value::Array(schemas)) => schemas.iter().map(opened).collect(),
            _ => opened(value),
        };
        (keyword.clone(), value)
    };
    let mut node: serde_json::Map<_, _> = node.iter().map(member).collect();
    if node.contains_key("properties") {
        node.entry("additionalProperties").or_insert(true.into());
    }
    node.into()
}
