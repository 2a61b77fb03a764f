//! Calls to language models that survive hangs, rate limits, outages and malformed output.

mod output;
mod store;
#[cfg(feature = "testing")]
pub mod testing;
mod transport;
mod types;
mod wire;

pub use resilience_policy::{ErrorKind, WhenBusy};
pub use types::{
    Answer, Attachment, Attempt, Effect, EffectState, Error, IdempotencyKey, Message, Outcome, Part, Prompt, Repair,
    Report, Role, Source, ToolCall, ToolError, ToolResult, Usage, Wait, WaitCause,
};
