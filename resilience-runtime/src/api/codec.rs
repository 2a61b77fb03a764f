use std::any::{Any, TypeId};
use std::fmt::Display;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::driver::{Candidate, CompiledSchema};
use crate::output::ValidationError;
use crate::types::Failure;

type CompileSchema = fn() -> Result<Arc<CompiledSchema>, Failure>;

/// How a model's output becomes a `T`.
pub struct Codec<T> {
    /// `None` for plain text.
    pub(super) schema: Option<CompileSchema>,
    pub(super) decode: fn(Candidate) -> Result<T, ValidationError>,
}

impl<T: 'static> Codec<T> {
    /// The model writes an `X`, which is plain text if it is `String`.
    #[must_use]
    pub fn of<X: DeserializeOwned + JsonSchema + 'static>() -> Self
    where
        T: TryFrom<X, Error: Display>,
    {
        let decode = |candidate| {
            let written: X = match candidate {
                Candidate::Json(json) => json.deserialize()?,
                Candidate::Text(text) => cast(text).ok_or_else(|| ValidationError::new("the answer is not JSON"))?,
            };
            T::try_from(written).map_err(ValidationError::new)
        };
        Self { schema: (!is_string::<X>()).then_some(CompiledSchema::of::<X>), decode }
    }

    /// Whether every text decodes, so that the driver need not ask.
    pub(super) fn takes_any_text(&self) -> bool {
        self.schema.is_none() && is_string::<T>()
    }
}

fn is_string<T: 'static>() -> bool {
    TypeId::of::<T>() == TypeId::of::<String>()
}

/// The text itself, if `X` is `String`.
fn cast<X: 'static>(text: String) -> Option<X> {
    (&mut Some(text) as &mut dyn Any).downcast_mut::<Option<X>>()?.take()
}

impl<T> Clone for Codec<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Codec<T> {}
