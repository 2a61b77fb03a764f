//! The `schema` key: a schema that is made at run time.

use std::sync::{Arc, LazyLock};

use serde_json::Value;

use super::Tag;
use crate::api::Invocation;

#[diagnostic::on_unimplemented(
    message = "`schema` takes a JSON Schema as a value, but this is `{Self}`",
    label = "not a `serde_json::Value`",
    note = "build one with `serde_json::json!`, or parse a text with `serde_json::from_str`"
)]
pub trait Document {
    fn document(&self) -> &Value;
}

#[diagnostic::do_not_recommend]
impl Document for Value {
    fn document(&self) -> &Value {
        self
    }
}

#[diagnostic::do_not_recommend]
impl Document for schemars::Schema {
    fn document(&self) -> &Value {
        self.as_value()
    }
}

macro_rules! document_behind {
    ($($pointer:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Document> Document for $pointer {
            fn document(&self) -> &Value {
                T::document(self)
            }
        }
    )*};
}

document_behind!(&T, Arc<T>, LazyLock<T>);

pub fn set_schema<T: Document>(call: &mut Invocation, schema: &T) {
    call.schema(schema.document().clone());
}

#[diagnostic::on_unimplemented(
    message = "with `schema`, the answer is a `serde_json::Value`, but the model is asked for `{Self}`",
    label = "this type has a schema of its own",
    note = "return `serde_json::Value`, or convert from one with `output = serde_json::Value`, or remove `schema`"
)]
pub trait AnyJson {}

#[diagnostic::do_not_recommend]
impl AnyJson for Value {}

pub fn require_json<X: AnyJson>(_: Tag<X>) {}
