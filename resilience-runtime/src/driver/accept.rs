//! Whether a text is an answer: by its schema here, and then by the caller's type and `validate`.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout_at};

use super::{Job, Log};
use crate::output::Complaint;
use crate::types::{Failure, Message};

/// An answer that passed. Journals and the shared cache store it in this form, so it only ever grows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Accepted {
    pub(super) model: String,
    pub(super) message: Message,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) truncated: bool,
}

/// What the model wrote, once it has passed the schema.
pub(crate) enum Candidate {
    Text(String),
    Json(Value),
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
        let (sender, cases) = mpsc::unbounded_channel();
        (Self(sender), cases)
    }

    /// The caller has gone, so nothing more is validated.
    pub(super) fn is_absent(&self) -> bool {
        self.0.is_closed()
    }

    async fn hear(&self, candidate: Candidate) -> Result<(), Complaint> {
        let (verdict, heard) = oneshot::channel();
        _ = self.0.send(Case { candidate, verdict });
        // If the caller has gone, the request runs on for others, and each of those validates for itself.
        heard.await.unwrap_or(Ok(()))
    }
}

/// The outer error is that `validate` took until `by`.
pub(super) async fn check(job: &Job, text: &str, by: Instant, log: &mut Log) -> Result<Result<(), Complaint>, Failure> {
    if text.trim().is_empty() {
        return Ok(Err(Complaint::new("the answer is empty")));
    }
    let Some(judge) = &job.judge else { return Ok(Ok(())) };
    let (candidate, repairs) = match job.form.map(|form| form.reader.read(text, job.policy().local_repair)) {
        None => (Candidate::Text(text.to_owned()), Vec::new()),
        Some(Ok(reading)) => (Candidate::Json(reading.value), reading.repairs),
        Some(Err(complaint)) => return Ok(Err(complaint)),
    };
    let verdict = timeout_at(by, judge.hear(candidate)).await.map_err(|_| job.out_of_time("`validate` was running"))?;
    match verdict {
        Ok(()) => log.report.repairs = repairs,
        Err(_) => log.caller_objected = true,
    }
    Ok(verdict)
}

/// Whether an answer from a cache or a journal suits this call too.
pub(super) async fn still_valid(job: &Job, stored: &Accepted, by: Instant, log: &mut Log) -> Result<bool, Failure> {
    if stored.truncated && !job.policy().allow_truncated {
        return Ok(false);
    }
    Ok(check(job, &stored.message.text(), by, log).await?.is_ok())
}
