//! From a JSON Schema to [`Shapes`].

use std::collections::HashMap;
use std::ptr;
use std::sync::Arc;

use serde_json::Value;

use super::{Branch, Constants, Kinds, Limits, Origin, OtherKeys, Property, ShapeId, Shapes, fold};

/// Several flattened enums multiply their variants. Past this many, the further ones guide no repair.
const MAX_FORMS: usize = 1024;

impl Shapes {
    pub(in crate::output) fn new(schema: &Value, origin: Origin) -> Self {
        let mut compiler =
            Compiler { root: schema, origin, ids: HashMap::new(), queue: Vec::new(), following: Vec::new() };
        let root = compiler.id(schema);
        let mut branches = vec![vec![Branch::any()]];
        while let Some(&next) = compiler.queue.get(branches.len() - 1) {
            branches.push(with_labels_joined(compiler.branches(next)));
        }
        Self { recursive: recursive(&branches), branches, root }
    }
}

/// An enum whose variants have doc comments is a union of one constant each. As one branch, a label is one look-up.
fn with_labels_joined(mut branches: Vec<Branch>) -> Vec<Branch> {
    let is_labels =
        |branch: &Branch| branch.kinds == Kinds::STRING && branch.constants.is_some() && branch.limits.is_empty();
    if let Some(first) = branches.iter().position(is_labels) {
        let later: Vec<_> = branches.extract_if(first + 1.., |branch| is_labels(branch)).collect();
        let all = [&branches[first]].into_iter().chain(&later).flat_map(|branch| &branch.constants);
        let values = all.flat_map(|constants| constants.values.iter().cloned()).collect();
        branches[first].constants = Some(Arc::new(Constants::new(values)));
    }
    branches
}

/// A shape is finite once all its parts are known to be. Those that remain lead to a cycle.
fn recursive(shapes: &[Vec<Branch>]) -> Vec<bool> {
    let mut recursive = vec![true; shapes.len()];
    recursive[ShapeId::ANY.0] = false;
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (id, branches) in shapes.iter().enumerate().rev() {
            if recursive[id] && !branches.iter().flat_map(Branch::parts).any(|part| recursive[part.0]) {
                (recursive[id], changed) = (false, true);
            }
        }
    }
    recursive
}

struct Compiler<'s> {
    root: &'s Value,
    origin: Origin,
    ids: HashMap<*const Value, ShapeId>,
    /// Every schema that has an id, in the order of the ids.
    queue: Vec<&'s Value>,
    /// The references being followed, to stop at one that leads back to itself.
    following: Vec<&'s Value>,
}

impl<'s> Compiler<'s> {
    fn id(&mut self, schema: &'s Value) -> ShapeId {
        if *schema == true {
            return ShapeId::ANY;
        }
        let only_refers = |key: &String| matches!(key.as_str(), "$ref" | "description" | "title" | "default");
        let is_alias = schema.as_object().is_some_and(|keywords| keywords.keys().all(only_refers));
        let schema = self.target(schema).filter(|_| is_alias).unwrap_or(schema);
        *self.ids.entry(ptr::from_ref(schema)).or_insert_with(|| {
            self.queue.push(schema);
            ShapeId(self.queue.len())
        })
    }

    fn target(&self, schema: &Value) -> Option<&'s Value> {
        let pointer = schema["$ref"].as_str()?.strip_prefix('#')?;
        self.root.pointer(&jsonschema::uri::EncodedString::new(pointer)?.decode().to_string_lossy())
    }

    fn branches(&mut self, schema: &'s Value) -> Vec<Branch> {
        if *schema == false {
            return Vec::new();
        }
        let mut branches = vec![self.own_branch(schema)];
        if let Some(target) = self.target(schema).filter(|&target| !self.following.iter().any(|&f| ptr::eq(f, target)))
        {
            self.following.push(target);
            branches = both(branches, &self.branches(target));
            self.following.pop();
        }
        for part in list(&schema["allOf"]) {
            branches = both(branches, &self.branches(part));
        }
        for union in ["anyOf", "oneOf"].into_iter().filter(|&union| schema.get(union).is_some()) {
            let members = list(&schema[union]);
            // schemars writes `anyOf` for an untagged enum, and for an `Option`.
            let is_untagged = union == "anyOf" && members.iter().filter(|branch| branch["type"] != "null").count() > 1;
            let mut variants: Vec<_> = members.iter().flat_map(|branch| self.branches(branch)).collect();
            variants.iter_mut().for_each(|variant| variant.is_untagged |= is_untagged);
            branches = both(branches, &variants);
        }
        branches
    }

    fn own_branch(&mut self, schema: &'s Value) -> Branch {
        let constants = schema.get("const").map(|one| vec![one.clone()]).or_else(|| schema["enum"].as_array().cloned());
        let count = |keyword: &str| schema[keyword].as_u64().and_then(|count| usize::try_from(count).ok());
        // Drafts before 2020-12 list a tuple under `items`.
        let (positions, items) = match &schema["items"] {
            Value::Array(positions) => (positions.as_slice(), None),
            _ => (list(&schema["prefixItems"]), schema.get("items")),
        };
        Branch {
            kinds: kinds(schema, constants.as_deref()),
            constants: constants.map(|values| Arc::new(Constants::new(values))),
            limits: Limits::of(schema, self.origin).map(Arc::new).into_iter().collect(),
            properties: self.properties(schema),
            other_keys: self.other_keys(schema),
            positions: positions.iter().map(|position| self.id(position)).collect(),
            items: items.map_or(ShapeId::ANY, |items| self.id(items)),
            min_items: count("minItems").unwrap_or(0),
            max_items: count("maxItems").unwrap_or(usize::MAX),
            annotations: ["title", "description"]
                .into_iter()
                .filter_map(|keyword| Some((keyword, schema[keyword].as_str()?.to_owned())))
                .collect(),
            is_decimal: self.origin == Origin::RustType && is_decimal(schema),
            is_token: ["date", "date-time", "uuid"].iter().any(|format| schema["format"] == *format),
            is_untagged: false,
            aliases_known: false,
        }
    }

    fn properties(&mut self, schema: &'s Value) -> Vec<Property> {
        let new = |name: &str, shape, required| Property {
            name: name.to_owned(),
            folded: fold(name),
            aliases: Vec::new(),
            shape,
            required,
        };
        let declared = schema["properties"].as_object().into_iter().flatten();
        let mut properties: Vec<_> = declared.map(|(name, schema)| new(name, self.id(schema), false)).collect();
        for name in list(&schema["required"]).iter().filter_map(Value::as_str) {
            add_property(&mut properties, &new(name, ShapeId::ANY, true));
        }
        properties
    }

    fn other_keys(&mut self, schema: &'s Value) -> OtherKeys {
        let patterns: Vec<_> =
            schema["patternProperties"].as_object().into_iter().flat_map(|all| all.values()).collect();
        match (patterns.as_slice(), schema.get("additionalProperties")) {
            ([], Some(Value::Bool(false))) => OtherKeys::Forbidden,
            (&[], Some(values)) | (&[values], Some(Value::Bool(false))) => OtherKeys::Entries(self.id(values)),
            ([], None) if schema.get("unevaluatedProperties").is_none_or(|rest| *rest == false) => OtherKeys::Ignored,
            _ => OtherKeys::Entries(ShapeId::ANY),
        }
    }
}

/// The schema that schemars gives `Decimal` and `BigDecimal`.
fn is_decimal(schema: &Value) -> bool {
    ["string", "number"].iter().all(|kind| list(&schema["type"]).iter().any(|named| named == kind))
        && schema["pattern"].as_str().is_some_and(|pattern| pattern.starts_with(r"^-?\d+(\.\d+)?"))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn kinds(schema: &Value, constants: Option<&[Value]>) -> Kinds {
    let named = |name: &Value| match name.as_str() {
        Some("null") => Kinds::NULL,
        Some("boolean") => Kinds::BOOL,
        Some("integer") => Kinds::INTEGER,
        Some("number") => Kinds::NUMBER,
        Some("string") => Kinds::STRING,
        Some("array") => Kinds::LIST,
        Some("object") => Kinds::OBJECT,
        _ => Kinds::ALL,
    };
    let of = |constant: &Value| match constant {
        Value::Null => Kinds::NULL,
        Value::Bool(_) => Kinds::BOOL,
        Value::Number(number) if number.is_f64() => Kinds::NUMBER,
        Value::Number(_) => Kinds::INTEGER,
        Value::String(_) => Kinds::STRING,
        Value::Array(_) => Kinds::LIST,
        Value::Object(_) => Kinds::OBJECT,
    };
    let union = |all: Kinds, next: Kinds| Kinds(all.0 | next.0);
    match (&schema["type"], constants) {
        (Value::Array(names), _) => names.iter().map(named).fold(Kinds(0), union),
        (Value::Null, Some(constants)) => constants.iter().map(of).fold(Kinds(0), union),
        (name, _) => named(name),
    }
}

/// The branches that satisfy one of `left` and one of `right`.
fn both(left: Vec<Branch>, right: &[Branch]) -> Vec<Branch> {
    if left.len() > 1 && left.len().saturating_mul(right.len()) > MAX_FORMS {
        return left;
    }
    let pairs = left.iter().flat_map(|first| right.iter().map(move |second| first.merged(second)));
    pairs.filter(|branch| branch.takes(Kinds::ALL)).collect()
}

fn add_property(properties: &mut Vec<Property>, new: &Property) {
    match properties.iter_mut().find(|known| known.name == new.name) {
        Some(known) => {
            known.required |= new.required;
            known.shape = narrower(known.shape, new.shape);
        }
        None => properties.push(new.clone()),
    }
}

fn narrower(first: ShapeId, second: ShapeId) -> ShapeId {
    if second == ShapeId::ANY { first } else { second }
}

impl Branch {
    fn any() -> Self {
        Self {
            kinds: Kinds::ALL,
            constants: None,
            limits: Vec::new(),
            properties: Vec::new(),
            other_keys: OtherKeys::Entries(ShapeId::ANY),
            positions: Vec::new(),
            items: ShapeId::ANY,
            min_items: 0,
            max_items: usize::MAX,
            annotations: Vec::new(),
            is_decimal: false,
            is_token: false,
            is_untagged: false,
            aliases_known: false,
        }
    }

    /// Where both branches say something of one part, the second is kept: either admits all that the two do together.
    fn merged(&self, other: &Self) -> Self {
        let mut properties = self.properties.clone();
        other.properties.iter().for_each(|property| add_property(&mut properties, property));
        Self {
            kinds: Kinds(self.kinds.0 & other.kinds.0),
            constants: other.constants.clone().or_else(|| self.constants.clone()),
            limits: [&self.limits[..], &other.limits[..]].concat(),
            properties,
            other_keys: if other.other_keys == OtherKeys::Ignored { self.other_keys } else { other.other_keys },
            positions: if other.positions.is_empty() { &self.positions } else { &other.positions }.clone(),
            items: narrower(self.items, other.items),
            min_items: self.min_items.max(other.min_items),
            max_items: self.max_items.min(other.max_items),
            annotations: [&self.annotations[..], &other.annotations[..]].concat(),
            is_decimal: self.is_decimal || other.is_decimal,
            is_token: self.is_token || other.is_token,
            is_untagged: self.is_untagged || other.is_untagged,
            aliases_known: false,
        }
    }
}
