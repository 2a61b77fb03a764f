//! What the code that the macros generate refers to. It is public for that alone, and may change in any release.
//!
//! A macro sees spelling, not types. So every question about a type is a trait bound here, with its own message, on
//! one plain function: the compiler then reports a mistake once, in our words.

mod embed;
mod hooks;
mod idempotency;
mod keys;
mod output;
mod schema;
mod shape;
mod tools;

pub use embed::{Texts, Vectors, texts, vectors};
pub use hooks::{Abandoned, Candidate, Verdict, degrader, no_degrader, no_validator, substitute, validator, verdict};
pub use idempotency::{SuitsTools, require_suitable_key, set_key};
pub use keys::*;
pub use output::{FromOutput, IntoPrompt, Output, PlainText, codec, converting_codec, prompt, require_text};
pub use resilience_macros::embedded_files;
pub use resilience_policy::{Keys, Value};
pub use schema::{AnyJson, Document, require_json, set_schema};
pub use shape::{CallError, Converts, Returns, Tag, absent, blocking, require_conversion, returning};
pub use tools::{
    Declared, Lends, NoContext, Outcome, ToolReply, Tools, bind, has_tool, repeats_a_name, set_toolset, share,
    tool_reply,
};
pub use {inventory, schemars, serde};

pub use crate::api::{Invocation, Tool};
pub use crate::client::{Annotated, AnnotatedTools, Embedded, EmbeddedFile, Site};
pub use crate::driver::{BoundTool, NeedsApproval, ToolInfo};
use crate::{ClientBuilder, Error};

/// Whether the tool at `at` needs its call to have a key, and no earlier one does. One that may need approval always
/// does, and a side effect does if `effects_do`.
#[must_use]
pub const fn is_first_to_need_a_key(tools: &[ToolInfo], at: usize, effects_do: bool) -> bool {
    let mut first = 0;
    while first < tools.len() && !(may_need_approval(&tools[first]) || (effects_do && tools[first].side_effect)) {
        first += 1;
    }
    first == at
}

/// Whether any call of the tool waits for a decision.
#[must_use]
pub const fn may_need_approval(tool: &ToolInfo) -> bool {
    !matches!(tool.needs_approval, NeedsApproval::Never)
}

/// Whether the tool has a side effect that some call could run without a decision.
#[must_use]
pub const fn can_act_unapproved(tool: &ToolInfo) -> bool {
    tool.side_effect && !matches!(tool.needs_approval, NeedsApproval::Always)
}

/// Whether any of the tools has a side effect.
#[must_use]
pub const fn has_side_effects(tools: &[ToolInfo]) -> bool {
    let mut at = 0;
    while at < tools.len() && !tools[at].side_effect {
        at += 1;
    }
    at < tools.len()
}

/// What `load_config!()` gives.
pub fn embedded_builder(files: Embedded) -> Result<ClientBuilder, Error> {
    ClientBuilder::embedded(files)
}
