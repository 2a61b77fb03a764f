//! The form from which every dialect starts: an object at the root, and every reference into `$defs`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Node, has_type};
use crate::types::wrapping;

pub(super) fn rooted(original: &Value) -> Value {
    let mut schema = original.clone();
    let mut definitions = Node::new();
    if let Some(root) = schema.as_object_mut() {
        root.retain(|key, _| key != "$schema" && key != "$id");
        if let Some(Value::Object(found)) = root.shift_remove("$defs") {
            definitions = found;
        }
    }
    // A reference to the root would mean the wrapper, and some servers cannot follow one at all.
    let mut names = Names::of(&definitions);
    let mut tidy = |node: &mut Node| {
        names.rewrite(node);
        if has_type(node, "integer") || has_type(node, "number") {
            node.shift_remove("format");
        }
        ask_for_decimal_as_string(node);
        explain_format(node);
    };
    visit(&mut schema, &mut tidy);
    definitions.values_mut().for_each(|definition| visit(definition, &mut tidy));
    let mut definitions: Node =
        definitions.into_iter().map(|(name, definition)| (names.safe(&name), definition)).collect();
    if names.root_is_used {
        definitions.insert(names.root, schema.clone());
    }
    if wrapping::is_needed(original) {
        let properties = json!({ wrapping::KEY: schema });
        schema = json!({ "type": "object", "properties": properties, "required": [wrapping::KEY] });
    }
    if let Some(root) = schema.as_object_mut() {
        root.entry("properties").or_insert_with(|| json!({}));
        if !definitions.is_empty() {
            root.insert("$defs".to_owned(), definitions.into());
        }
    }
    schema
}

/// A decimal takes a number too, but some providers pass a tool's numbers through a float before we see them.
fn ask_for_decimal_as_string(node: &mut Node) {
    let is_digits = node.get("pattern").and_then(Value::as_str).is_some_and(|it| it.starts_with(r"^-?\d+(\.\d+)?"));
    if !(is_digits && has_type(node, "string") && has_type(node, "number")) {
        return;
    }
    let kind = if has_type(node, "null") { json!(["string", "null"]) } else { json!("string") };
    node.insert("type".to_owned(), kind);
    // Without escapes, a provider can enforce it.
    node.insert("pattern".to_owned(), r"^-?[0-9]+([.][0-9]+)?$".into());
    add_note(node, "a decimal number");
    for bound in ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"] {
        if let Some(value) = node.shift_remove(bound) {
            add_note(node, &format!("{bound}: {value}"));
        }
    }
}

/// schemars has names of its own for the formats of chrono and jiff, which mean nothing to a model.
fn explain_format(node: &mut Node) {
    let example = match node.get("format").and_then(Value::as_str) {
        Some("partial-time") => "a time with no offset, such as 14:30:00",
        Some("partial-date-time") => "a date and time with no offset, such as 2001-12-31T14:30:00",
        Some("zoned-date-time") => "a date and time with its zone, such as 2001-12-31T14:30:00+01:00[Europe/Paris]",
        _ => return,
    };
    node.shift_remove("format");
    add_note(node, example);
}

fn add_note(node: &mut Node, note: &str) {
    let written = node.get("description").and_then(Value::as_str).unwrap_or_default();
    let description = format!("{written} ({note})");
    node.insert("description".to_owned(), description.trim_start().into());
}

/// Gives each array `items`, without which OpenAI refuses a tool even when it is not strict.
pub(super) fn with_items(mut schema: Value) -> Value {
    visit(&mut schema, &mut |node| {
        if has_type(node, "array") && !node.contains_key("items") {
            let items = node.get("prefixItems").map_or_else(|| json!({}), |members| json!({ "anyOf": members }));
            node.insert("items".to_owned(), items);
        }
    });
    schema
}

/// Names for definitions that need no escaping in a reference.
struct Names {
    renamed: BTreeMap<String, String>,
    root: String,
    root_is_used: bool,
}

impl Names {
    fn of(definitions: &Node) -> Self {
        let mut unused = (1..).map(|number| format!("Type{number}")).filter(|name| !definitions.contains_key(name));
        let root = unused.next().unwrap_or_default();
        let awkward = definitions.keys().filter(|name| !name.bytes().all(is_plain));
        Self { renamed: awkward.cloned().zip(unused).collect(), root, root_is_used: false }
    }

    fn safe(&self, name: &str) -> String {
        self.renamed.get(name).map_or(name, String::as_str).to_owned()
    }

    fn rewrite(&mut self, node: &mut Node) {
        let Some(Value::String(reference)) = node.get_mut("$ref") else { return };
        if reference == "#" {
            self.root_is_used = true;
            *reference = format!("#/$defs/{}", self.root);
        } else if let Some(safe) = reference.strip_prefix("#/$defs/").and_then(|name| self.renamed.get(&unescape(name)))
        {
            *reference = format!("#/$defs/{safe}");
        }
    }
}

fn is_plain(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.".contains(&byte)
}

/// Undoes the escapes of a URL's fragment, then those of a JSON Pointer.
fn unescape(name: &str) -> String {
    percent_encoding::percent_decode_str(name).decode_utf8_lossy().replace("~1", "/").replace("~0", "~")
}

/// Calls `action` on a schema and on every schema within it, and never on data or on a map of property names.
pub(super) fn visit(schema: &mut Value, action: &mut dyn FnMut(&mut Node)) {
    // Few servers read `true` as a schema.
    if *schema == true {
        *schema = json!({});
    }
    let Some(node) = schema.as_object_mut() else { return };
    action(node);
    for (keyword, value) in node {
        match (keyword.as_str(), value) {
            ("properties" | "patternProperties" | "dependentSchemas" | "$defs", Value::Object(members)) => {
                members.values_mut().for_each(|member| visit(member, action));
            }
            ("anyOf" | "oneOf" | "allOf" | "prefixItems", Value::Array(members)) => {
                members.iter_mut().for_each(|member| visit(member, action));
            }
            ("additionalProperties" | "unevaluatedProperties", value @ Value::Object(_))
            | ("items" | "contains" | "propertyNames" | "not" | "if" | "then" | "else", value) => visit(value, action),
            _ => {}
        }
    }
}
