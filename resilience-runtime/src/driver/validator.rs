//! The channel over which the driver asks the caller's side whether an answer is valid.

use tokio::sync::{mpsc, oneshot};

use crate::output::{Complaint, ValidJson};

/// What the model wrote, once it has passed the schema.
pub(crate) enum Candidate {
    Text(String),
    Json(ValidJson),
}

/// The way to the caller's side of a call, where the typed value is made, checked and kept.
///
/// A channel rather than a callback, so that hooks may borrow the function's arguments and need not be `Send`.
#[derive(Clone)]
pub(crate) struct Judge(mpsc::UnboundedSender<Case>);

pub(crate) struct Case {
    pub(crate) candidate: Candidate,
    pub(crate) verdict: oneshot::Sender<Result<(), Complaint>>,
}

impl Judge {
    pub(crate) fn new() -> (Self, mpsc::UnboundedReceiver<Case>) {
        let (sender, requests) = mpsc::unbounded_channel();
        (Self(sender), requests)
    }

    /// The caller has gone, so nothing more is validated.
    pub(super) fn is_absent(&self) -> bool {
        self.0.is_closed()
    }

    pub(super) async fn validate(&self, candidate: Candidate) -> Result<(), Complaint> {
        let (verdict, answer) = oneshot::channel();
        _ = self.0.send(Case { candidate, verdict });
        // If the caller has gone, the request runs on for others, and each of those validates for itself.
        answer.await.unwrap_or(Ok(()))
    }
}
