//! Calls to language models that survive hangs, rate limits, outages and malformed output.

#[doc(hidden)]
#[path = "expansion/mod.rs"]
pub mod __private;
mod api;
mod backend;
mod client;
mod decide;
mod driver;
mod guard;
mod macros;
mod output;
pub mod provider;
mod store;
#[cfg(feature = "testing")]
pub mod testing;
mod transport;
mod types;
mod wire;

pub use api::{Call, Embed, Event, Streamed, Tool};
pub use backend::ApiKey;
pub use client::{Breaker, Client, ClientBuilder, Model, Policy, Price, Rules, StructuredMode};
pub use driver::journal::{InDoubt, Settlement};
pub use macros::{llm_call, llm_embed, tool};
pub use resilience_policy::{ErrorKind, WhenBusy};
pub use types::{
    Answer, Attachment, Attempt, Effect, EffectState, Error, IdempotencyKey, Message, Outcome, Part, Prompt, Repair,
    Report, Role, Source, ToolCall, ToolError, ToolResult, Usage, Wait, WaitCause,
};
