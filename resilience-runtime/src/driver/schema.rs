use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use arc_swap::ArcSwap;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::output::Reader;
use crate::types::{Digest, Failure};
use crate::wire::Shape;

/// A type's schema, prepared once: for providers to follow, and for their output to be checked against.
pub(crate) struct CompiledSchema {
    pub(crate) shape: Shape,
    pub(crate) reader: Reader,
    pub(super) digest: String,
    /// The length of the schema's text, for estimates of tokens.
    pub(super) bytes: usize,
}

impl CompiledSchema {
    /// Compiled once for each type. Types are told apart by `TypeId`, since two can have the same schema name.
    pub(crate) fn of<T: DeserializeOwned + JsonSchema + 'static>() -> Result<Arc<Self>, Failure> {
        Self::of_type(TypeId::of::<T>(), || Self::new(schemars::schema_for!(T).to_value(), Reader::of_type::<T>))
    }

    pub(crate) fn new(schema: Value, reader: fn(&Value) -> Result<Reader, Failure>) -> Result<Self, Failure> {
        let text = schema.to_string();
        let digest = Digest::new("schema 1").part(&text).finish();
        Ok(Self { reader: reader(&schema)?, shape: Shape::new(schema), digest, bytes: text.len() })
    }

    fn of_type(id: TypeId, compile: fn() -> Result<Self, Failure>) -> Result<Arc<Self>, Failure> {
        static BY_TYPE: LazyLock<ArcSwap<BTreeMap<TypeId, Arc<CompiledSchema>>>> = LazyLock::new(ArcSwap::default);
        if let Some(known) = BY_TYPE.load().get(&id) {
            return Ok(Arc::clone(known));
        }
        let compiled = Arc::new(compile()?);
        BY_TYPE.rcu(|known| {
            let mut known = BTreeMap::clone(known);
            known.insert(id, Arc::clone(&compiled));
            known
        });
        Ok(compiled)
    }
}
