//! The size of a translated schema, by the counts that providers limit, and its recursion.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::plain::visit;
use super::{Node, is_required, referent};

/// A definition counts once for each reference to it, which errs on the side of too large.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Measure {
    /// Levels of objects and arrays.
    pub(super) depth: usize,
    pub(super) properties: usize,
    pub(super) optional: usize,
    pub(super) unions: usize,
    /// The values of enums.
    pub(super) values: usize,
    /// In the names of properties and the values of enums.
    pub(super) characters: usize,
    /// An enum has over 250 values and 15,000 characters.
    pub(super) has_long_enum: bool,
    /// The sum of every `maxItems`.
    pub(super) items: u64,
    pub(super) recursive: bool,
}

impl Measure {
    /// With `required_only`, whatever lies under an optional property is passed over.
    pub(super) fn of(schema: &Value, required_only: bool) -> Self {
        let mut survey = Survey { definitions: &schema["$defs"], required_only, known: BTreeMap::new() };
        let mut measure = survey.schema(schema);
        // A cycle counts even if the way to it is optional.
        for definition in schema["$defs"].as_object().into_iter().flat_map(Node::values) {
            measure.recursive |= survey.schema(definition).recursive;
        }
        measure
    }

    fn add(&mut self, other: Self) {
        self.depth = self.depth.max(other.depth);
        self.properties = self.properties.saturating_add(other.properties);
        self.optional = self.optional.saturating_add(other.optional);
        self.unions = self.unions.saturating_add(other.unions);
        self.values = self.values.saturating_add(other.values);
        self.characters = self.characters.saturating_add(other.characters);
        self.has_long_enum |= other.has_long_enum;
        self.items = self.items.saturating_add(other.items);
        self.recursive |= other.recursive;
    }
}

struct Survey<'a> {
    definitions: &'a Value,
    required_only: bool,
    known: BTreeMap<&'a str, Measure>,
}

impl<'a> Survey<'a> {
    fn schema(&mut self, schema: &'a Value) -> Measure {
        let Some(node) = schema.as_object() else { return Measure::default() };
        if let Some(name) = referent(node) {
            return self.definition(name);
        }
        let list = |keyword: &str| schema[keyword].as_array().into_iter().flatten();
        let mut measure = Measure {
            unions: usize::from(node.contains_key("anyOf") || schema["type"].is_array()),
            values: list("enum").count(),
            characters: list("enum").filter_map(Value::as_str).map(str::len).sum(),
            items: schema["maxItems"].as_u64().unwrap_or_default(),
            ..Measure::default()
        };
        measure.has_long_enum = measure.values > 250 && measure.characters > 15_000;
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let optional = usize::from(!is_required(node, name));
            measure.add(Measure { properties: 1, optional, characters: name.len(), ..Measure::default() });
            if optional == 0 || !self.required_only {
                measure.add(self.schema(property));
            }
        }
        for member in
            list("anyOf").chain(list("prefixItems")).chain([&schema["items"], &schema["additionalProperties"]])
        {
            measure.add(self.schema(member));
        }
        measure.depth += usize::from(node.contains_key("properties") || node.contains_key("items"));
        measure
    }

    fn definition(&mut self, name: &'a str) -> Measure {
        if let Some(known) = self.known.get(name) {
            return *known;
        }
        // Meeting this entry before it is replaced means that the definition contains itself.
        self.known.insert(name, Measure { recursive: true, ..Measure::default() });
        let measure = self.schema(&self.definitions[name]);
        self.known.insert(name, measure);
        measure
    }
}

/// Gemini follows a cycle only through a property that is not required.
pub(super) fn make_recursion_optional(schema: &mut Value) {
    let Some(definitions) = schema.get_mut("$defs").and_then(Value::as_object_mut) else { return };
    let links: BTreeMap<_, _> =
        definitions.iter_mut().map(|(name, schema)| (name.clone(), references(schema))).collect();
    for (name, definition) in definitions {
        visit(definition, &mut |node| {
            let properties = node.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten();
            let cyclic: Vec<String> = properties
                .filter_map(|(property, schema)| leads_to(name, references(schema), &links).then(|| property.clone()))
                .collect();
            if let Some(Value::Array(required)) = node.get_mut("required") {
                required.retain(|property| !cyclic.iter().any(|cyclic| property == cyclic));
            }
        });
    }
}

fn references(schema: &mut Value) -> Vec<String> {
    let mut names = Vec::new();
    visit(schema, &mut |node| names.extend(referent(node).map(str::to_owned)));
    names
}

fn leads_to(goal: &str, mut pending: Vec<String>, links: &BTreeMap<String, Vec<String>>) -> bool {
    let mut seen = BTreeSet::new();
    while let Some(name) = pending.pop() {
        if !seen.contains(&name) {
            pending.extend(links.get(&name).into_iter().flatten().cloned());
            seen.insert(name);
        }
    }
    seen.contains(goal)
}
