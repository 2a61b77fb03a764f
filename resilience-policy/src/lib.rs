//! The keys of `#[llm_call]`, the format of `resilience.toml`, and the checks on both.
//!
//! The macros and the runtime share this crate, so that a policy meets the same checks whether it is written in an
//! attribute, loaded from a file or built in code. It is internal to them, and its API may change in any release.

mod config;
mod keys;
mod kind;
mod policy;
mod presets;

pub use config::{
    BreakerKeys, BreakerSettings, BulkheadSpec, Config, Limits, ModelSpec, Price, RetryBudget, Rules, StoreSpec,
};
pub use keys::{Keys, Mode, Traits, WhenBusy};
pub use kind::{ERROR_KINDS, ErrorKind, ends_the_call, is_own_mistake, is_transient};
pub use policy::{Bulkhead, Clocks, Link, Policy};
pub use presets::*;
