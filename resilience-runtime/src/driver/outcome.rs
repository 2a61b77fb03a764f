//! How a call ends.

use super::Job;
use crate::types::{Citation, Error, Message, Report};

/// A call that has an answer. Its last message is that answer.
pub(crate) struct Completed {
    pub(crate) report: Report,
    pub(crate) messages: Vec<Message>,
    pub(crate) citations: Vec<Citation>,
}

/// A call that has none.
pub(crate) struct Stopped {
    pub(crate) error: Error,
    pub(crate) may_degrade: bool,
    pub(crate) messages: Vec<Message>,
    /// To observe the call's end, once `degrade` has had its turn.
    pub(crate) job: Option<Box<Job>>,
}

impl From<Error> for Stopped {
    /// For a call that was refused before it began.
    fn from(error: Error) -> Self {
        Self { error, may_degrade: false, messages: Vec::new(), job: None }
    }
}
