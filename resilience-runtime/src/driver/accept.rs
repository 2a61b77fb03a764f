//! Whether a text is an answer: by its schema here, and then by the caller's type and `validate`.

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout_at};

use super::{CallState, Candidate, Job};
use crate::output::ValidationError;
use crate::types::{Failure, Generation, Message};

/// The longest text that is read on the call's own task.
const INLINE_BYTES: usize = 16 << 10;

/// An answer that passed. Journals and the shared cache store it in this form, so fields may only be added.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Accepted {
    pub(super) model: String,
    pub(super) message: Message,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) truncated: bool,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(super) reasoning: String,
    #[serde(default, skip_serializing_if = "Generation::is_empty")]
    pub(super) generation: Generation,
}

/// Runs `read` on a model's text. A long text is read on a blocking thread, so that it holds up no other task and the
/// call can end at `by`. Tokio's paused clock stands still while that thread works.
pub(super) async fn read_in_time<T: Send + 'static>(
    job: &Job,
    text: &str,
    by: Instant,
    read: impl FnOnce(&str) -> T + Send + 'static,
) -> Result<T, Failure> {
    if text.len() <= INLINE_BYTES {
        return Ok(read(text));
    }
    let text = text.to_owned();
    let mut task = tokio::task::spawn_blocking(move || read(&text));
    match timeout_at(by, &mut task).await {
        Ok(Ok(value)) => Ok(value),
        // A `Deserialize` of the user's panicked, as it would have inline.
        Ok(Err(error)) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // Otherwise it was cancelled, which only a runtime that shuts down does.
        Ok(Err(_)) | Err(_) => {
            task.abort();
            Err(job.out_of_time("the model's output was being read"))
        }
    }
}

/// Checks an answer. The inner error says why it is invalid. The outer one means that there was no verdict by `by`.
pub(super) async fn check(
    job: &Job,
    text: &str,
    by: Instant,
    call_state: &mut CallState,
) -> Result<Result<(), ValidationError>, Failure> {
    if text.trim().is_empty() {
        return Ok(Err(ValidationError::new("the answer is empty")));
    }
    let Some(validator) = &job.validator else { return Ok(Ok(())) };
    let (candidate, repairs) = match job.schema.clone() {
        None => (Candidate::Text(text.to_owned()), Vec::new()),
        Some(schema) => {
            let local_repair = job.policy().local_repair;
            match read_in_time(job, text, by, move |text| schema.reader.read(text, local_repair)).await? {
                Ok(reading) if job.sink.as_ref().is_some_and(|sink| !sink.reconcile(&reading.json)) => {
                    return Ok(Err(ValidationError::new("the list does not begin with the items that came before")));
                }
                Ok(reading) => (Candidate::Json(reading.json), reading.repairs),
                Err(invalid) => return Ok(Err(invalid)),
            }
        }
    };
    let verdict =
        timeout_at(by, validator.validate(candidate)).await.map_err(|_| job.out_of_time("`validate` was running"))?;
    match verdict {
        Ok(()) => call_state.report.repairs = repairs,
        Err(_) => call_state.caller_objected = true,
    }
    Ok(verdict)
}

/// Whether an answer from a cache or a journal suits this call too.
pub(super) async fn still_valid(
    job: &Job,
    stored: &Accepted,
    by: Instant,
    call_state: &mut CallState,
) -> Result<bool, Failure> {
    if stored.truncated && !job.policy().allow_truncated {
        return Ok(false);
    }
    Ok(check(job, &stored.message.text(), by, call_state).await?.is_ok())
}
