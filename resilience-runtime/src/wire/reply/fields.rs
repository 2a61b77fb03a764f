//! Field types that borrow from the reply, bound their memory, and tolerate what servers really send.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// An element of a list can take far more memory than its two bytes of JSON.
const MAX_ELEMENTS: usize = 1 << 16;

/// JSON that is parsed only if it turns out to matter.
pub(super) type Raw<'a> = Option<&'a RawValue>;

/// Parses a field that the answer does not depend on. An unexpected form gives `None`, not an error.
pub(super) fn optional<'a, T: Deserialize<'a>>(raw: Raw<'a>) -> Option<T> {
    serde_json::from_str(raw?.get()).ok()
}

/// A string. Any other JSON reads as an empty one.
#[derive(Default)]
pub(super) struct Text<'a>(Cow<'a, str>);

impl Text<'_> {
    pub(super) fn non_empty(&self) -> Option<&str> {
        (!self.is_empty()).then_some(self)
    }
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match Loose::<IgnoredAny>::deserialize(deserializer)? {
            Loose::Text(text) => text,
            _ => Text::default(),
        })
    }
}

/// A count or an index, which may be missing or come as `7.0` or `"7"`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Count(pub(super) Option<u64>);

impl Count {
    pub(super) fn or_zero(self) -> u64 {
        self.0.unwrap_or(0)
    }
}

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(match Loose::<IgnoredAny>::deserialize(deserializer)? {
            Loose::Count(count) => Some(count),
            Loose::Text(text) => text.parse().ok(),
            _ => None,
        }))
    }
}

/// Any JSON. An array holds `T`s, and an object is one `T`.
#[derive(Default)]
pub(super) enum Loose<'a, T> {
    #[default]
    Null,
    Text(Text<'a>),
    Count(u64),
    List(Vec<T>),
    Other,
}

impl<'de: 'a, 'a, T: Deserialize<'de>> Deserialize<'de> for Loose<'a, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(LooseVisitor(PhantomData))
    }
}

struct LooseVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for LooseVisitor<T> {
    type Value = Loose<'de, T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON")
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(Loose::Text(Text(Cow::Borrowed(text))))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Loose::Text(Text(Cow::Owned(text.to_owned()))))
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Loose::Null)
    }

    fn visit_u64<E>(self, count: u64) -> Result<Self::Value, E> {
        Ok(Loose::Count(count))
    }

    fn visit_f64<E>(self, count: f64) -> Result<Self::Value, E> {
        Ok(if count >= 0.0 { Loose::Count(count as u64) } else { Loose::Other })
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self::Value, E> {
        Ok(Loose::Other)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self::Value, E> {
        Ok(Loose::Other)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, elements: A) -> Result<Self::Value, A::Error> {
        rest_of(elements).map(Loose::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<Self::Value, A::Error> {
        Ok(Loose::List(vec![T::deserialize(MapAccessDeserializer::new(members))?]))
    }
}

/// An array or `null`. It allocates only from the second element on.
pub(super) struct List<T> {
    first: Option<T>,
    rest: Vec<T>,
}

impl<T> List<T> {
    pub(super) fn iter(&self) -> impl Iterator<Item = &T> {
        self.first.iter().chain(&self.rest)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.first.is_none()
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self { first: None, rest: Vec::new() }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ListVisitor(PhantomData))
    }
}

struct ListVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for ListVisitor<T> {
    type Value = List<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(List::default())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Self::Value, A::Error> {
        let first = elements.next_element()?;
        let rest = if first.is_some() { rest_of(elements)? } else { Vec::new() };
        Ok(List { first, rest })
    }
}

fn rest_of<'de, T: Deserialize<'de>, A: SeqAccess<'de>>(mut elements: A) -> Result<Vec<T>, A::Error> {
    let mut rest = Vec::new();
    while let Some(element) = elements.next_element()? {
        if rest.len() == MAX_ELEMENTS {
            return Err(de::Error::custom(format_args!("an array has more than {MAX_ELEMENTS} elements")));
        }
        rest.push(element);
    }
    Ok(rest)
}

/// A tool's arguments as text, whether they came as a string of JSON or as the JSON itself.
pub(super) fn arguments(raw: Raw<'_>) -> Result<Cow<'_, str>, serde_json::Error> {
    match raw.map(RawValue::get) {
        Some(json) if json.starts_with('"') => serde_json::from_str::<Text<'_>>(json).map(|text| text.0),
        json => Ok(json.unwrap_or_default().into()),
    }
}
