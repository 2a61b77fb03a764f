//! The schema as a guide for repair: every place in a value, as the list of forms it may take.
//!
//! A shape admits all that its schema does, and may admit more. The full schema always has the last word.

mod compile;
mod limits;

use std::sync::Arc;

use serde_json::Value;

pub(super) use limits::{Limits, validator};

use super::syntax::is_blank;

/// A shape, as an index into [`Shapes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct ShapeId(usize);

impl ShapeId {
    pub(super) const ANY: Self = Self(0);
}

pub(super) struct Shapes {
    forms: Vec<Vec<Form>>,
    pub(super) root: ShapeId,
}

impl Shapes {
    pub(super) fn forms(&self, id: ShapeId) -> &[Form] {
        &self.forms[id.0]
    }

    pub(super) fn root_forms(&self) -> &[Form] {
        self.forms(self.root)
    }

    pub(super) fn takes(&self, id: ShapeId, kinds: Kinds) -> bool {
        self.forms(id).iter().any(|form| form.takes(kinds))
    }

    /// Whether some list or object could be meant as more than one form.
    pub(super) fn has_forks(&self) -> bool {
        self.forms.iter().any(|forms| forms.iter().filter(|form| form.takes(Kinds::CONTAINER)).count() > 1)
    }

    /// The string that a property always holds, as the tag of an enum's variant does.
    pub(super) fn tag(&self, property: &Property) -> Option<&str> {
        match self.forms(property.shape) {
            [Form { constants: Some(constants), .. }] if constants.len() == 1 => constants[0].as_str(),
            _ => None,
        }
    }
}

/// A set of JSON types.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Kinds(u8);

impl Kinds {
    pub(super) const NULL: Self = Self(1);
    pub(super) const BOOL: Self = Self(2);
    pub(super) const INTEGER: Self = Self(4);
    pub(super) const FRACTION: Self = Self(8);
    pub(super) const STRING: Self = Self(16);
    pub(super) const LIST: Self = Self(32);
    pub(super) const OBJECT: Self = Self(64);
    pub(super) const NUMBER: Self = Self(Self::INTEGER.0 | Self::FRACTION.0);
    pub(super) const CONTAINER: Self = Self(Self::LIST.0 | Self::OBJECT.0);
    pub(super) const ALL: Self = Self(127);
    pub(super) const SCALAR: Self = Self(Self::ALL.0 & !Self::CONTAINER.0);
}

/// One alternative of a shape, with references followed and `allOf` merged in.
#[derive(Clone)]
pub(super) struct Form {
    pub(super) kinds: Kinds,
    pub(super) constants: Option<Vec<Value>>,
    pub(super) limits: Vec<Arc<Limits>>,
    pub(super) properties: Vec<Property>,
    pub(super) other_keys: OtherKeys,
    /// The leading items, for a tuple.
    positions: Vec<ShapeId>,
    items: ShapeId,
    pub(super) min_items: usize,
    pub(super) max_items: usize,
}

#[derive(Clone)]
pub(super) struct Property {
    pub(super) name: String,
    folded: String,
    pub(super) shape: ShapeId,
    pub(super) required: bool,
}

/// What an object does with a key that is none of its properties.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OtherKeys {
    Ignored,
    Forbidden,
    Entries(ShapeId),
}

impl Form {
    pub(super) fn takes(&self, kinds: Kinds) -> bool {
        self.kinds.0 & kinds.0 != 0
    }

    pub(super) fn item(&self, index: usize) -> ShapeId {
        self.positions.get(index).copied().unwrap_or(self.items)
    }

    /// The property of that name, or else the only one that differs from it just in letter case.
    pub(super) fn property(&self, key: &str) -> Option<&Property> {
        self.properties.iter().find(|property| property.name == key).or_else(|| {
            let folded = self.properties.first().map(|_| fold(key))?;
            only(self.properties.iter().filter(|property| property.folded == folded))
        })
    }

    /// The string constant spelled so, or else the only one that differs from it just in letter case.
    pub(super) fn constant(&self, text: &str) -> Option<&str> {
        let constants = self.constants.as_ref()?.iter().filter_map(Value::as_str);
        constants.clone().find(|&constant| constant == text).or_else(|| {
            let folded = fold(text);
            only(constants.filter(|constant| fold(constant) == folded))
        })
    }
}

/// A name without its letter case, so that `cookTime`, `Cook time` and `COOK_TIME` are one.
/// Separators count except between letters, which keeps `_id` from `id` and `1-2` from `12`.
pub(super) fn fold(name: &str) -> String {
    let mut folded = String::with_capacity(name.len());
    let mut chars = name.trim_matches(is_blank).chars().peekable();
    while let Some(c) = chars.next() {
        let joins_words = matches!(c, '_' | '-' | ' ')
            && folded.ends_with(char::is_alphabetic)
            && chars.peek().is_some_and(|next| next.is_alphabetic());
        if !joins_words {
            folded.extend(c.to_lowercase());
        }
    }
    folded
}

pub(super) fn only<T>(mut all: impl Iterator<Item = T>) -> Option<T> {
    all.next().filter(|_| all.next().is_none())
}
