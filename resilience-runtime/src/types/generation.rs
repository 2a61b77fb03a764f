//! What a model said beside its answer.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Citation;

/// Journals and the shared cache store it with the answer, so fields may only be added.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Generation {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) model_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) finish_reason: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) citations: Vec<Citation>,
}

/// It may quote the prompt, and reports are logged, so its `Debug` shows only its length.
#[derive(Clone, Default)]
pub(crate) struct Reasoning(pub(crate) String);

impl Generation {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl fmt::Debug for Reasoning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({} bytes)", self.0.len())
    }
}
