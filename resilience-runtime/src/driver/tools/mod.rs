//! What a tool is, and when two sets of its arguments are equal. `turn` runs tools.

mod call;
mod definition;
mod digest;
mod meaning;
#[cfg(feature = "testing")]
mod rehearsal;

pub(super) use call::{Valid, find};
pub use definition::{BoundTool, ToolInfo};

use crate::types::Failure;
use crate::wire::ToolSpec;

pub(super) fn have_side_effects(tools: &[BoundTool]) -> bool {
    tools.iter().any(|tool| tool.info.side_effect)
}

pub(super) fn specs(tools: &[BoundTool]) -> Result<Vec<ToolSpec<'_>>, Failure> {
    let mut specs: Vec<ToolSpec<'_>> = Vec::with_capacity(tools.len());
    for tool in tools {
        let ToolInfo { name, description, .. } = &tool.info;
        if specs.iter().any(|spec| spec.name == name) {
            return Err(Failure::config(format!("two tools are named `{name}`; give one another `name`")));
        }
        specs.push(ToolSpec { name, description, parameters: &tool.schema()?.shape });
    }
    Ok(specs)
}
