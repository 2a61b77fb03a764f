use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use arc_swap::ArcSwap;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::output::Reader;
use crate::types::{Digest, Failure};
use crate::wire::Shape;

/// A type's schema, prepared once: for providers to follow, and for their output to be checked against.
pub(crate) struct Form {
    pub(crate) shape: Shape,
    pub(crate) reader: Reader,
    pub(super) digest: String,
    /// The length of the schema's text, for estimates of tokens.
    pub(super) bytes: usize,
}

impl Form {
    pub(crate) fn of<T: DeserializeOwned + JsonSchema + 'static>() -> Result<&'static Self, Failure> {
        Self::of_type(TypeId::of::<T>(), || schemars::schema_for!(T).to_value(), Reader::of_type::<T>)
    }

    // By `TypeId`, since two types can have the same schema name.
    fn of_type(
        id: TypeId,
        schema: fn() -> Value,
        reader: fn(&Value) -> Result<Reader, Failure>,
    ) -> Result<&'static Self, Failure> {
        static FORMS: LazyLock<ArcSwap<BTreeMap<TypeId, &'static Form>>> = LazyLock::new(ArcSwap::default);
        if let Some(form) = FORMS.load().get(&id) {
            return Ok(form);
        }
        let schema = schema();
        let text = schema.to_string();
        let digest = Digest::new("schema 1").part(&text).finish();
        let form: &'static Self = Box::leak(Box::new(Self {
            reader: reader(&schema)?,
            shape: Shape::new(schema),
            digest,
            bytes: text.len(),
        }));
        FORMS.rcu(|forms| {
            let mut forms = BTreeMap::clone(forms);
            forms.insert(id, form);
            forms
        });
        Ok(form)
    }
}
