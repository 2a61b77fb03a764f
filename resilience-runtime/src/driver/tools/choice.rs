//! Which tools a step may call. Some providers ignore or refuse the option, so the reply is checked too.

use resilience_policy::{Policy, ToolChoice};

use super::BoundTool;
use crate::output::ValidationError;
use crate::types::{Failure, ToolCall};
use crate::wire::ToolUse;

/// What holds for the step that follows `turns` turns of tools.
pub(in crate::driver) fn tool_use(policy: &Policy, turns: usize) -> ToolUse<'_> {
    let choice = match turns {
        _ if policy.answer_on_last_step && turns + 1 >= policy.max_steps as usize => Some(&ToolChoice::None),
        0 => Some(&policy.tool_choice).filter(|choice| **choice != ToolChoice::Auto),
        _ => None,
    };
    ToolUse { choice, one_at_a_time: !policy.parallel_tools }
}

/// Refuses a choice that these tools cannot meet.
pub(in crate::driver) fn check_choice(choice: &ToolChoice, tools: &[BoundTool]) -> Result<(), Failure> {
    match choice {
        ToolChoice::Required if tools.is_empty() => {
            Err(Failure::config("`tool_choice` requires a tool, and the `toolset` is empty"))
        }
        ToolChoice::Named(name) if tools.iter().all(|tool| tool.info.name != *name) => {
            Err(Failure::config(format!("`tool_choice` names `{name}`, and the call has no such tool")))
        }
        _ => Ok(()),
    }
}

/// What to tell a model whose `calls` do not meet the choice.
pub(in crate::driver) fn unmet(choice: &ToolChoice, calls: &[ToolCall]) -> Option<ValidationError> {
    let instruction = match choice {
        ToolChoice::None if !calls.is_empty() => "Call no tool now. Answer with what you already know.".to_owned(),
        ToolChoice::Required if calls.is_empty() => "Call one of the tools before you answer.".to_owned(),
        ToolChoice::Named(name) if calls.iter().all(|call| call.name != *name) => format!("Call `{name}` first."),
        _ => return None,
    };
    Some(ValidationError::with_instruction("the model did not keep to the choice of tools", instruction))
}
