//! Calls to language models that survive hangs, rate limits, outages and malformed output.
//!
//! Put [`#[llm_call]`](llm_call) on a function whose body builds the prompt. The compiler checks the policy,
//! and the runtime carries it out.
//!
//! ```
//! use resilience_runtime::{Error, llm_call};
//!
//! #[llm_call(
//!     model = "gemini/gemini-3.5-flash-lite",
//!     fallback = ["anthropic/claude-haiku-4-5"],
//!     timeout_first_token = "3s",
//!     degrade = vec!["omelet".to_owned()],
//! )]
//! async fn dinners(fridge: &str) -> Result<Vec<String>, Error> {
//!     format!("Name three dinners made from: {fridge}")
//! }
//! ```
//!
//! | To | See |
//! | --- | --- |
//! | know what happened | [`Answer`], [`Report`], [`Error`] |
//! | send history, examples or files | [`Prompt`] |
//! | show text, or the items of a list, as they are written | [`Streamed`], [`StreamedList`] |
//! | call from code that is not async | the attribute on a plain `fn`, [`block_on`], [`Client::in_scope`] |
//! | let the model act, once | [`#[tool]`](macro@tool), [`Client::in_doubt`] |
//! | wait for a person before it does | [`Client::approvals`], [`Client::decide`] |
//! | make tools at run time | [`DynamicTool`], [`Toolset`] |
//! | get embeddings | [`#[llm_embed]`](llm_embed), [`Corpus`] |
//! | configure models in code, serve tenants, or do without macros | [`Client`], [`load_config!`] |
//! | redact, veto or audit requests | [`interceptor`] |
//! | run inside a service | [`Client::reload`], [`Client::shutdown`], [`Client::health`] |
//! | add a provider | [`provider`] |
//!
//! | Cargo feature | Adds |
//! | --- | --- |
//! | `sqlite` | journals in a file |
//! | `postgres` | journals on PostgreSQL |
//! | `aws`, `gcp` | the machine's own credentials, for Bedrock and Vertex AI |
//! | `redis` | journals, breakers, rate limits and the cache on Redis or Valkey |
//! | `mcp` | the module `mcp`: the tools of MCP servers |
//! | `testing` | the modules `testing` and `rehearse`: scripted providers, recordings, game days and evals |
//! | `metrics` | counters and histograms through the `metrics` facade |
//! | `prices` | a built-in price list, for costs and budgets |
//! | `chaos` | the variable `RESILIENCE_CHAOS`, which blocks or slows a model in staging |

#![warn(missing_docs)]

#[doc(hidden)]
#[path = "expansion/mod.rs"]
pub mod __private;
mod api;
mod backend;
mod client;
mod decide;
mod driver;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;
mod guard;
pub mod interceptor;
mod macros;
#[cfg(feature = "mcp")]
pub mod mcp;
mod observe;
mod output;
#[cfg(all(test, feature = "testing"))]
mod proof;
pub mod provider;
#[cfg(feature = "testing")]
pub mod rehearse;
mod store;
#[cfg(feature = "testing")]
pub mod testing;
mod tls;
mod transport;
mod types;
mod wire;

pub use api::{
    Call, Checkup, CheckupReport, DynamicTool, Embed, Event, ModelCheckup, Streamed, StreamedList, Tool, Toolset,
    block_on,
};
pub use backend::ApiKey;
pub use client::{
    Breaker, Budget, Client, ClientBuilder, Model, Policy, Price, Rules, Spending, StructuredMode, TenantLimits,
    Unfinished,
};
pub use driver::journal::{Decision, InDoubt, Settlement};
pub use macros::{llm_call, llm_embed, tool};
pub use observe::{Alert, AlertKind, stats};
pub use resilience_policy::{ErrorKind, InputType, Period, ToolChoice, WhenBusy};
pub use types::{
    Adaptation, Adaptations, Answer, Approval, Attachment, Attempt, Citation, Corpus, Effect, EffectState, Error,
    IdempotencyKey, Message, Outcome, Part, Prompt, Repair, Report, Role, Source, ToolCall, ToolError, ToolOutcome,
    ToolOutput, ToolResult, Usage, Wait, WaitCause,
};
