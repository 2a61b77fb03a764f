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

/// Limits on a schema that was given as JSON. Providers refuse far smaller ones.
const MAX_DEPTH: usize = 64;
const MAX_BYTES: usize = 1 << 20;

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

    /// For a schema that stands for no Rust type. `whose` completes "the schema of ...".
    pub(crate) fn from_document(schema: Value, whose: &str) -> Result<Arc<Self>, Failure> {
        let refuse = |why: &str| Failure::config(format!("the schema of {whose} {why}"));
        if !schema.is_object() {
            return Err(refuse("must be a JSON object"));
        }
        if nests_deeper(&schema, MAX_DEPTH) || schema.to_string().len() > MAX_BYTES {
            return Err(refuse("is over the limit of 1 MiB and 64 levels"));
        }
        let compiled = Self::new(schema, Reader::new).map(|it| Self { shape: it.shape.keeping_optional(), ..it });
        compiled.map(Arc::new).map_err(|failure| refuse(&format!("does not compile: {}", failure.message)))
    }

    fn new(schema: Value, reader: fn(&Value) -> Result<Reader, Failure>) -> Result<Self, Failure> {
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

fn nests_deeper(value: &Value, levels: usize) -> bool {
    let is_too_deep = |inner| levels == 0 || nests_deeper(inner, levels - 1);
    match value {
        Value::Array(items) => items.iter().any(is_too_deep),
        Value::Object(members) => members.values().any(is_too_deep),
        _ => false,
    }
}
