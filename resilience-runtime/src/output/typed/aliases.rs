//! Learns a type's `#[serde(alias)]` names, which its schema does not have.
//!
//! A derived `Deserialize` passes all its names, aliases included, to `deserialize_struct` or `deserialize_enum`, and
//! turns each into a variant of a private enum. Names that give the same variant are one field. A probe steers the
//! type down one path at a time, notes the names at its end, and fails.

use std::collections::{BTreeSet, VecDeque};
use std::mem::{self, Discriminant};

use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};
use serde::de::{self, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};

use crate::output::shape::{Kinds, OtherKeys, ShapeId, Shapes};

/// `struct Chain(Option<Box<Chain>>)` would be entered for ever.
const MAX_WRAPPERS: usize = 16;

/// Tried in turn as the key of a map: each suits a string, and one a UUID or a date.
const MAP_KEYS: [&str; 2] = ["00000000-0000-0000-0000-000000000000", "2000-01-01"];

type Groups = Vec<Vec<&'static str>>;

#[derive(Clone)]
enum Step {
    Key(String),
    FirstItem,
}

pub(in crate::output) fn learn_aliases<T: de::DeserializeOwned>(shapes: &mut Shapes) {
    learn(shapes, |probe| _ = T::deserialize(probe));
}

fn learn(shapes: &mut Shapes, run: fn(Probe<'_>)) {
    let mut queue = VecDeque::from([(shapes.root, Vec::new())]);
    let mut done = BTreeSet::from([ShapeId::ANY]);
    while let Some((shape, path)) = queue.pop_front() {
        let mut found = Found::default();
        if !done.contains(&shape) {
            run(Probe { path: &path, found: &mut found, wrappers: 0 });
        }
        // Flattened fields and the content of untagged or internally tagged enums cannot be reached.
        if !found.reached {
            continue;
        }
        done.insert(shape);
        if let Some(groups) = found.groups {
            shapes.add_aliases(shape, &groups);
        }
        let mut visit = |shape, step| queue.push_back((shape, [&path[..], &[step]].concat()));
        for branch in shapes.branches(shape) {
            branch.properties.iter().for_each(|property| visit(property.shape, Step::Key(property.name.clone())));
            if let OtherKeys::Entries(values) = branch.other_keys {
                MAP_KEYS.iter().for_each(|&key| visit(values, Step::Key(key.to_owned())));
            }
            if branch.takes(Kinds::LIST) {
                visit(branch.item(0), Step::FirstItem);
            }
        }
    }
}

#[derive(Default)]
struct Found {
    reached: bool,
    groups: Option<Groups>,
}

struct Probe<'p> {
    path: &'p [Step],
    found: &'p mut Found,
    wrappers: usize,
}

fn stop<T>() -> Result<T, Error> {
    Err(de::Error::custom("the probe ends here"))
}

impl<'p> Probe<'p> {
    fn with_names(self, names: &'static [&'static str]) -> Access<'p> {
        self.found.reached |= self.path.is_empty();
        Access { probe: Some(self), names }
    }

    fn unwrapped(self) -> Result<Self, Error> {
        if self.wrappers < MAX_WRAPPERS { Ok(Self { wrappers: self.wrappers + 1, ..self }) } else { stop() }
    }

    fn next(self) -> Self {
        Self { path: self.path.get(1..).unwrap_or_default(), wrappers: 0, ..self }
    }
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        stop()
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self.unwrapped()?)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self.unwrapped()?)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(self.with_names(&[]))
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(self.with_names(&[]))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_map(self.with_names(fields))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_enum(self.with_names(variants))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct
        tuple_struct identifier ignored_any
    }
}

/// A list, map, struct or enum that holds only the next step of the path.
struct Access<'p> {
    probe: Option<Probe<'p>>,
    names: &'static [&'static str],
}

impl<'p> Access<'p> {
    /// At the end of the path, groups the names by what they deserialize to.
    fn note_names<'de, K: Deserialize<'de>>(&mut self) {
        let Some(probe) = self.probe.as_mut().filter(|probe| probe.path.is_empty()) else { return };
        // A visitor that was written by hand may take its keys as strings, which all have one discriminant.
        if self.names.is_empty() || !std::any::type_name::<K>().contains("__Field") {
            return;
        }
        let mut groups: Vec<(Discriminant<K>, Vec<&'static str>)> = Vec::new();
        for &name in self.names {
            let Ok(field) = K::deserialize(StrDeserializer::<Error>::new(name)) else { return };
            // serde lists the names of one field together.
            match groups.last_mut().filter(|(last, _)| *last == mem::discriminant(&field)) {
                Some((_, names)) => names.push(name),
                None => groups.push((mem::discriminant(&field), vec![name])),
            }
        }
        probe.found.groups = Some(groups.into_iter().map(|(_, names)| names).collect());
    }

    fn key<'de, K: DeserializeSeed<'de>>(&self, seed: K) -> Result<K::Value, Error> {
        match self.probe.as_ref().and_then(|probe| probe.path.first()) {
            Some(Step::Key(key)) => seed.deserialize(StrDeserializer::new(key)),
            _ => stop(),
        }
    }

    fn inner(&mut self) -> Result<Probe<'p>, Error> {
        self.probe.take().filter(|probe| !probe.path.is_empty()).map_or_else(stop, |probe| Ok(probe.next()))
    }
}

impl<'de> SeqAccess<'de> for Access<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        seed.deserialize(self.inner()?).map(Some)
    }
}

impl<'de> MapAccess<'de> for Access<'_> {
    type Error = Error;

    fn next_key<K: Deserialize<'de>>(&mut self) -> Result<Option<K>, Error> {
        self.note_names::<K>();
        self.next_key_seed(std::marker::PhantomData)
    }

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        self.key(seed).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self.inner()?)
    }
}

impl<'de, 'p> EnumAccess<'de> for Access<'p> {
    type Error = Error;
    type Variant = Probe<'p>;

    fn variant<K: Deserialize<'de>>(mut self) -> Result<(K, Probe<'p>), Error> {
        self.note_names::<K>();
        self.variant_seed(std::marker::PhantomData)
    }

    fn variant_seed<S: DeserializeSeed<'de>>(mut self, seed: S) -> Result<(S::Value, Probe<'p>), Error> {
        Ok((self.key(seed)?, self.inner()?))
    }
}

impl<'de> VariantAccess<'de> for Probe<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        stop()
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_seq(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: &'static [&'static str], visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(self.with_names(fields))
    }
}
