//! The keys of `#[llm_call]`, the format of `resilience.toml`, and the checks on both.
//!
//! The macros and the runtime share this crate, so that a policy meets the same checks whether it is written in an
//! attribute, loaded from a file or built in code. It is internal to them, and its API may change in any release.

mod catalogue;
mod config;
mod describe;
mod file;
mod keys;
mod kind;
mod parameters;
mod policy;
mod presets;
mod prices;
mod problem;
mod range;
mod resolve;
#[cfg(test)]
mod tests;
mod text;
mod value;

pub use catalogue::{
    Date, Effort, Efforts, Facts, LEAST_OUTPUT_ON_RESPONSES, OnChat, Sampling, SchemaDialect, ThinkingMode,
    ThinkingModes,
};
pub use config::{AMOUNTS, BudgetSpec, Period, PoolSpec};
pub use config::{
    BreakerKeys, BreakerSettings, BulkheadSpec, Config, Limits, ModelSpec, Price, RetryBudget, Rules, StoreSpec,
};
pub use file::read_file;
pub use keys::extras::RESERVED_HEADERS;
pub use keys::names::unknown_key;
pub use keys::provider_tools::ProviderTool;
pub use keys::tools::{refused_tool_name, unkeyed_approval};
pub use keys::{InputType, Keys, Mode, ToolChoice, Traits, WhenBusy};
pub use kind::{ERROR_KINDS, ErrorKind, ends_the_call, is_never_hidden, is_own_mistake, is_transient};
pub use parameters::Parameters;
pub use policy::{Bulkhead, Clocks, Deadline, Link, Member, Policy};
pub use presets::*;
pub use prices::{ListPrices, Tokens};
pub use problem::Problem;
pub use resolve::{
    Context, CostLimits, Stage, resolve, resolve_in_dependency, unapproved_side_effect, unkeyed_side_effect,
};
pub use text::duration::{leading_duration, parse_duration, rounded_time, show_duration};
pub use text::excerpt;
pub use text::secret::names_a_secret;
pub use text::suggest::nearest;
pub use value::Value;
