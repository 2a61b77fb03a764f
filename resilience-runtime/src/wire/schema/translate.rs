//! Rewrites a schema in a dialect, such that an answer which fits the result has the original's structure.

use serde_json::{Value, json};

use super::rules::{Fate, fate};
use super::{Dialect, Node, has_type, merge, referent};

/// Flattening can multiply unions, and a definition can be flattened into itself.
const MAX_NODES: usize = 20_000;
const MAX_DEPTH: usize = 64;

/// `None` if the dialect cannot express the schema, which must be [rooted](super::plain::rooted).
pub(super) fn translate(schema: &Value, dialect: Dialect) -> Option<Value> {
    let mut root = schema.as_object()?.clone();
    let Value::Object(definitions) = root.shift_remove("$defs").unwrap_or_else(|| json!({})) else { return None };
    let mut translator = Translator { dialect, definitions: &definitions, wanted: Vec::new(), nodes: 0, depth: 0 };
    let mut root = translator.schema(&root.into()).filter(|root| root["type"] == "object")?;
    let mut translated = Node::new();
    while let Some(name) = translator.wanted.pop() {
        if !translated.contains_key(&name) {
            let definition = translator.schema(definitions.get(&name)?)?;
            translated.insert(name, definition);
        }
    }
    if !translated.is_empty() {
        root.as_object_mut()?.insert("$defs".to_owned(), translated.into());
    }
    Some(root)
}

/// Moves every `maxItems` of a translated schema into its description.
pub(super) fn describe_item_counts(schema: &mut Value) {
    super::plain::visit(schema, &mut |node| {
        let note = node.shift_remove("maxItems").map(|most| format!("maxItems: {most}"));
        describe(node, note.as_slice());
    });
}

fn describe(node: &mut Node, notes: &[String]) {
    if !notes.is_empty() {
        let written = node.get("description").and_then(Value::as_str).unwrap_or_default();
        let description = format!("{written} ({})", notes.join(", "));
        node.insert("description".to_owned(), description.trim_start().into());
    }
}

struct Translator<'a> {
    dialect: Dialect,
    definitions: &'a Node,
    /// The definitions that references have named.
    wanted: Vec<String>,
    nodes: usize,
    depth: usize,
}

impl Translator<'_> {
    fn schema(&mut self, schema: &Value) -> Option<Value> {
        self.nodes += 1;
        if self.nodes > MAX_NODES || self.depth > MAX_DEPTH {
            return None;
        }
        self.depth += 1;
        let node = self.node(merge::flatten(schema.as_object()?.clone(), self.definitions)?)?;
        self.depth -= 1;
        Some(node.into())
    }

    fn list(&mut self, schemas: &Value) -> Option<Value> {
        schemas.as_array()?.iter().map(|schema| self.schema(schema)).collect()
    }

    fn node(&mut self, mut node: Node) -> Option<Node> {
        let mut structure = Node::new();
        if node.contains_key("$ref") {
            self.wanted.push(referent(&node)?.to_owned());
            node.retain(|keyword, _| keyword != "type" && keyword != "title");
            structure.extend(node.shift_remove_entry("$ref"));
        } else if let Some(branches) = node.shift_remove("anyOf") {
            structure.insert("anyOf".to_owned(), self.list(&branches)?);
        } else if node.contains_key("enum") || node.contains_key("const") {
            self.choices(&mut node, &mut structure)?;
        } else if !node.contains_key("type") && self.dialect != Dialect::Gemini {
            return None;
        }
        if has_type(&node, "object") {
            self.object(&mut node, &mut structure)?;
        }
        if has_type(&node, "array") {
            self.array(&mut node, &mut structure)?;
        }
        let mut result = self.constraints(node, structure.contains_key("$ref"));
        // A reference may have no siblings, but a union of one may.
        if structure.contains_key("$ref") && !result.is_empty() && self.dialect != Dialect::Anthropic {
            structure = Node::from_iter([("anyOf".to_owned(), json!([structure]))]);
        }
        result.append(&mut structure);
        Some(result)
    }

    /// Keeps the keywords that the dialect takes, and moves the rest into the description.
    fn constraints(&self, node: Node, beside_reference: bool) -> Node {
        let (mut kept, mut notes) = (Node::new(), Vec::new());
        for (keyword, value) in node {
            match fate(self.dialect, &keyword, &value) {
                Fate::Keep if !beside_reference || keyword == "description" => _ = kept.insert(keyword, value),
                Fate::Drop => {}
                _ => notes
                    .push(format!("{keyword}: {}", value.as_str().map_or_else(|| value.to_string(), str::to_owned))),
            }
        }
        describe(&mut kept, &notes);
        kept
    }

    /// Writes `const` and `enum` as an `enum` of scalars.
    fn choices(&self, node: &mut Node, structure: &mut Node) -> Option<()> {
        let mut values = match node.get("const") {
            Some(only) => vec![only.clone()],
            None => node.get("enum")?.as_array()?.clone(),
        };
        let mut types = values.iter().map(scalar_type).collect::<Option<Vec<_>>>()?;
        types.sort_unstable();
        types.dedup();
        let named = |types: &[&str]| if let [only] = types { json!(only) } else { json!(types) };
        node.insert("type".to_owned(), named(&types));
        if self.dialect == Dialect::Gemini && (types.contains(&"boolean") || types == ["null"]) {
            return Some(());
        }
        node.retain(|keyword, _| keyword != "const" && keyword != "enum");
        if self.dialect == Dialect::Gemini && types.contains(&"null") {
            values.retain(|value| !value.is_null());
            types.retain(|name| *name != "null");
            node.shift_remove("type");
            structure
                .insert("anyOf".to_owned(), json!([{ "type": named(&types), "enum": values }, { "type": "null" }]));
            return Some(());
        }
        if self.dialect == Dialect::Anthropic && types.len() > 1 {
            node.shift_remove("type");
        }
        structure.insert("enum".to_owned(), values.into());
        (!types.is_empty()).then_some(())
    }

    fn object(&mut self, node: &mut Node, structure: &mut Node) -> Option<()> {
        let properties = node.shift_remove("properties");
        let required = node.shift_remove("required");
        let others = node.shift_remove("additionalProperties").or_else(|| node.shift_remove("unevaluatedProperties"));
        let others = match node.shift_remove("patternProperties") {
            // A map with keys of one form, such as integers.
            Some(Value::Object(patterns)) => {
                let (pattern, values) = patterns.iter().next().filter(|_| patterns.len() == 1)?;
                node.insert("keys match".to_owned(), pattern.as_str().into());
                Some(values.clone())
            }
            _ => others,
        };
        let is_open = others.as_ref().map_or(properties.is_none(), |others| *others != false);
        if is_open && self.dialect != Dialect::Gemini {
            return None;
        }
        let requires_all = self.dialect.requires_all_properties();
        // The model would have to invent an entry for every variant.
        if requires_all && others.is_some() && required.is_none() && properties.as_ref().is_some_and(is_enum_map) {
            return None;
        }
        let mut translated = Node::new();
        for (name, schema) in properties.as_ref().and_then(Value::as_object).into_iter().flatten() {
            translated.insert(name.clone(), self.schema(schema)?);
        }
        // A field that may be absent but not null stays so, since `null` would fail the original.
        let required = if requires_all { Some(translated.keys().cloned().collect()) } else { required };
        if !is_open || !translated.is_empty() {
            structure.insert("properties".to_owned(), translated.into());
        }
        structure.extend(required.map(|names| ("required".to_owned(), names)));
        let others = match others {
            Some(values @ Value::Object(_)) => self.schema(&values)?,
            _ => is_open.into(),
        };
        structure.insert("additionalProperties".to_owned(), others);
        Some(())
    }

    fn array(&mut self, node: &mut Node, structure: &mut Node) -> Option<()> {
        let is_gemini = self.dialect == Dialect::Gemini;
        if let Some(members) = node.shift_remove("prefixItems") {
            structure.insert("prefixItems".to_owned(), self.list(&members).filter(|_| is_gemini)?);
        }
        match node.shift_remove("items").filter(Value::is_object) {
            Some(items) => _ = structure.insert("items".to_owned(), self.schema(&items)?),
            None if is_gemini => {}
            None => return None,
        }
        Some(())
    }
}

/// Whether optional properties are the keys of a map: all alike, with neither a default nor null to stand for none.
fn is_enum_map(properties: &Value) -> bool {
    let mut values = properties.as_object().into_iter().flat_map(Node::values);
    let Some(first) = values.next() else { return false };
    let is_null = |schema: &Value| schema.as_object().is_some_and(|node| has_type(node, "null"));
    let is_nullable = is_null(first) || first["anyOf"].as_array().is_some_and(|branches| branches.iter().any(is_null));
    !is_nullable && first.get("default").is_none() && values.all(|value| value == first)
}

fn scalar_type(value: &Value) -> Option<&'static str> {
    match value {
        Value::Null => Some("null"),
        Value::Bool(_) => Some("boolean"),
        Value::Number(number) => Some(if number.is_f64() { "number" } else { "integer" }),
        Value::String(_) => Some("string"),
        Value::Array(_) | Value::Object(_) => None,
    }
}
