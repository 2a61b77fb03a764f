//! The vocabulary that every other module speaks: plain data, with no I/O and no decisions.

mod adaptation;
mod advice;
mod allowance;
mod answer;
mod approval;
mod attachment;
mod citation;
mod corpus;
mod digest;
mod error;
mod failure;
mod generation;
mod message;
mod money;
mod prompt;
mod report;
mod secret;
mod table;
mod tool;
pub(crate) mod wrapping;

pub use adaptation::{Adaptation, Adaptations};
pub(crate) use allowance::Allowance;
pub use answer::Answer;
pub use approval::Approval;
pub(crate) use approval::{serialize_time, unix_millis};
pub use attachment::Attachment;
pub(crate) use attachment::Media;
pub use citation::Citation;
pub use corpus::Corpus;
pub(crate) use digest::{Digest, unique_id};
pub use error::Error;
pub(crate) use failure::{Clock, Failure, Origin};
pub(crate) use generation::{Generation, Reasoning};
pub(crate) use message::Native;
pub use message::{Message, Part, Role, ToolCall, ToolResult};
pub(crate) use money::Money;
pub(crate) use prompt::Prefix;
pub use prompt::Prompt;
#[cfg(feature = "testing")]
pub(crate) use report::millis;
pub use report::{Attempt, Effect, EffectState, Outcome, Repair, Report, Source, Usage, Wait, WaitCause};
pub(crate) use report::{kind_name, optional_millis};
pub(crate) use resilience_policy::excerpt;
pub(crate) use secret::Secret;
pub(crate) use table::write_table;
pub use tool::{IdempotencyKey, ToolError, ToolOutcome, ToolOutput};

/// Locks a mutex whose data stays sound if a holder panicked, which is true of all of ours.
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
