//! What a tool is, and when two sets of its arguments are equal. `turn` runs tools.

mod call;
mod check;
mod choice;
mod definition;
mod digest;
mod document;
mod meaning;
#[cfg(feature = "testing")]
mod rehearsal;

pub(super) use call::{Valid, find};
pub(crate) use check::check_tools;
pub(super) use choice::{check_choice, tool_use, unmet};
pub use definition::{BoundTool, NeedsApproval, ToolInfo};

use crate::types::Failure;
use crate::wire::ToolSpec;

pub(super) fn have_side_effects(tools: &[BoundTool]) -> bool {
    tools.iter().any(|tool| tool.info.side_effect)
}

/// Whether a restart must not forget the journal of a call with these tools.
pub(super) fn need_a_store(tools: &[BoundTool]) -> bool {
    have_side_effects(tools) || tools.iter().any(|tool| tool.info.needs_approval != NeedsApproval::Never)
}

pub(super) fn specs(tools: &[BoundTool]) -> Result<Vec<ToolSpec<'_>>, Failure> {
    let mut specs: Vec<ToolSpec<'_>> = Vec::with_capacity(tools.len());
    for tool in tools {
        let ToolInfo { name, description, .. } = &tool.info;
        specs.push(ToolSpec { name, description, parameters: &tool.schema()?.shape });
    }
    Ok(specs)
}
