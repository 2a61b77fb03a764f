//! The schema as a guide for repair: every place in a value, as the list of branches it may take.
//!
//! A shape admits all that its schema does, and may admit more. Every value is validated against the full schema afterwards.

mod compile;
mod constants;
mod instance;
mod limits;

use std::sync::Arc;

pub(super) use constants::Constants;
pub(super) use limits::{Limits, Origin, Validator, validator};

use super::syntax::is_blank;

/// A shape, as an index into [`Shapes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct ShapeId(usize);

impl ShapeId {
    pub(super) const ANY: Self = Self(0);
}

pub(super) struct Shapes {
    branches: Vec<Vec<Branch>>,
    /// For each shape, whether its values can nest without end.
    recursive: Vec<bool>,
    pub(super) root: ShapeId,
}

impl Shapes {
    pub(super) fn branches(&self, id: ShapeId) -> &[Branch] {
        &self.branches[id.0]
    }

    pub(super) fn root_branches(&self) -> &[Branch] {
        self.branches(self.root)
    }

    pub(super) fn takes(&self, id: ShapeId, kinds: Kinds) -> bool {
        self.branches(id).iter().any(|branch| branch.takes(kinds))
    }

    pub(super) fn all_branches(&self) -> impl Iterator<Item = &Branch> {
        self.branches.iter().flatten()
    }

    pub(super) fn is_recursive(&self, id: ShapeId) -> bool {
        self.recursive[id.0]
    }

    /// Records serde's names for the fields or variants of a shape. Each group names one of them.
    pub(super) fn add_aliases(&mut self, id: ShapeId, groups: &[Vec<&str>]) {
        for branch in &mut self.branches[id.0] {
            branch.aliases_known = true;
            for names in groups.iter().filter(|names| names.len() > 1) {
                if let Some(constants) = &mut branch.constants {
                    Arc::make_mut(constants).add_aliases(names);
                }
                if let Some(property) = branch.properties.iter_mut().find(|known| names.contains(&known.name.as_str()))
                {
                    property.aliases = names.iter().map(|&name| (name.to_owned(), fold(name))).collect();
                }
            }
        }
    }

    /// Whether some list or object could be meant as more than one branch.
    pub(super) fn has_container_unions(&self) -> bool {
        self.branches.iter().any(|branches| branches.iter().filter(|branch| branch.takes(Kinds::CONTAINER)).count() > 1)
    }

    /// The string that a property always holds, as the tag of an enum's variant does.
    pub(super) fn tag(&self, property: &Property) -> Option<&str> {
        match self.branches(property.shape) {
            [Branch { constants: Some(constants), .. }] if constants.values.len() == 1 => constants.values[0].as_str(),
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
pub(super) struct Branch {
    pub(super) kinds: Kinds,
    pub(super) constants: Option<Arc<Constants>>,
    pub(super) limits: Vec<Arc<Limits>>,
    pub(super) properties: Vec<Property>,
    pub(super) other_keys: OtherKeys,
    /// The leading items, for a tuple.
    positions: Vec<ShapeId>,
    items: ShapeId,
    pub(super) min_items: usize,
    pub(super) max_items: usize,
    /// The schema's own `title` and `description`, by which an echo of it is known.
    pub(super) annotations: Vec<(&'static str, String)>,
    /// A decimal type, which takes a number or its digits in a string.
    pub(super) is_decimal: bool,
    /// A string in a format so strict that it needs no quotes, such as a date.
    pub(super) is_token: bool,
    /// A variant that serde finds by trying each in turn.
    pub(super) is_untagged: bool,
    /// serde has told us every alias of the properties.
    pub(super) aliases_known: bool,
}

#[derive(Clone)]
pub(super) struct Property {
    pub(super) name: String,
    folded: String,
    /// Each as written, and folded.
    aliases: Vec<(String, String)>,
    pub(super) shape: ShapeId,
    pub(super) required: bool,
}

impl Property {
    /// Whether the key is its name or an alias, letter for letter.
    pub(super) fn is_named(&self, key: &str) -> bool {
        self.name == key || self.aliases.iter().any(|(alias, _)| alias == key)
    }
}

/// What an object does with a key that is none of its properties.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OtherKeys {
    Ignored,
    Forbidden,
    Entries(ShapeId),
}

impl Branch {
    pub(super) fn takes(&self, kinds: Kinds) -> bool {
        self.kinds.0 & kinds.0 != 0
    }

    pub(super) fn item(&self, index: usize) -> ShapeId {
        self.positions.get(index).copied().unwrap_or(self.items)
    }

    /// The shapes of all that a list or object of this branch can hold.
    pub(super) fn parts(&self) -> impl Iterator<Item = ShapeId> {
        let entries = if let OtherKeys::Entries(shape) = self.other_keys { shape } else { ShapeId::ANY };
        let properties = self.properties.iter().map(|property| property.shape);
        properties.chain(self.positions.iter().copied()).chain([self.items, entries])
    }

    /// The property of that name or alias, or else the only one that differs from it just in letter case.
    pub(super) fn property(&self, key: &str) -> Option<&Property> {
        self.properties.iter().find(|property| property.is_named(key)).or_else(|| {
            let folded = self.properties.first().map(|_| fold(key))?;
            let matches = |known: &&Property| known.folded == folded || known.aliases.iter().any(|it| it.1 == folded);
            only(self.properties.iter().filter(matches))
        })
    }

    /// The shape of what an object of this branch holds under a key.
    pub(super) fn member(&self, key: &str) -> ShapeId {
        match (self.properties.iter().find(|property| property.name == key), self.other_keys) {
            (Some(property), _) => property.shape,
            (None, OtherKeys::Entries(shape)) => shape,
            (None, _) => ShapeId::ANY,
        }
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
