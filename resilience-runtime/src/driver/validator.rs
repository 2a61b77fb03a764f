//! The channel over which the driver asks the caller's side whether an answer is valid.

use tokio::sync::{mpsc, oneshot};

use crate::output::{ValidJson, ValidationError};

/// What the model wrote, once it has passed the schema.
pub(crate) enum Candidate {
    Text(String),
    Json(ValidJson),
}

/// The way to the caller's side of a call, where the typed value is made, checked and kept.
///
/// A channel rather than a callback, so that hooks may borrow the function's arguments and need not be `Send`.
#[derive(Clone)]
pub(crate) struct Validator(mpsc::UnboundedSender<ValidationRequest>);

pub(crate) struct ValidationRequest {
    pub(crate) candidate: Candidate,
    pub(crate) verdict: oneshot::Sender<Result<(), ValidationError>>,
}

impl Validator {
    pub(crate) fn new() -> (Self, mpsc::UnboundedReceiver<ValidationRequest>) {
        let (sender, requests) = mpsc::unbounded_channel();
        (Self(sender), requests)
    }

    /// The caller has gone, so nothing more is validated.
    pub(super) fn is_absent(&self) -> bool {
        self.0.is_closed()
    }

    pub(super) async fn validate(&self, candidate: Candidate) -> Result<(), ValidationError> {
        let (verdict, answer) = oneshot::channel();
        _ = self.0.send(ValidationRequest { candidate, verdict });
        // If the caller has gone, the request runs on for others, and each of those validates for itself.
        answer.await.unwrap_or(Ok(()))
    }
}
