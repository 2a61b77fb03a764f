//! Why a reply could not be read.

use super::MAX_CALLS;
use crate::types::{Failure, excerpt};
use crate::wire::errors::ErrorBody;
use crate::wire::{EXCERPT, Stop};

/// Why a reply is no good. The large variants are boxed, since every event returns a `Result` of this.
pub(super) enum DecodeError {
    Garbled(serde_json::Error),
    /// What is over the limit on bytes.
    TooLarge(&'static str),
    /// The provider reported an error.
    Reported(Box<ErrorBody>),
    Failed(Box<Failure>),
}

impl DecodeError {
    pub(super) fn server(message: impl Into<String>) -> Self {
        Failure::server(message).into()
    }

    /// For JSON that is known to be an error, or to be no reply.
    pub(super) fn reported(json: &str) -> Self {
        Self::Reported(Box::new(ErrorBody::of_body(json.as_bytes())))
    }

    /// Fails if the JSON is an error in any vendor's shape.
    pub(super) fn check(json: &str) -> Result<(), Self> {
        ErrorBody::within(json).map_or(Ok(()), |error_body| Err(Self::Reported(Box::new(error_body))))
    }

    pub(super) fn stopped(reason: &str, detail: &str) -> Self {
        Self::server(explained("the model stopped with", reason, detail))
    }

    pub(super) fn too_many_calls() -> Self {
        Self::server(format!("the reply has more than {MAX_CALLS} tool calls"))
    }
}

impl From<serde_json::Error> for DecodeError {
    fn from(error: serde_json::Error) -> Self {
        Self::Garbled(error)
    }
}

impl From<Failure> for DecodeError {
    fn from(failure: Failure) -> Self {
        Self::Failed(Box::new(failure))
    }
}

pub(super) fn explained(lead: &str, reason: &str, detail: &str) -> String {
    let colon = if detail.is_empty() { "" } else { ": " };
    excerpt(&format!("{lead} `{reason}`{colon}{detail}"), EXCERPT)
}

pub(super) fn filtered(reason: &str, detail: &str) -> Stop {
    Stop::Filtered(explained("the provider stopped the answer with", reason, detail))
}
