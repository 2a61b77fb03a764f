//! The choice of tools, in each protocol. It follows the list of tools.

use resilience_policy::{Api, ToolChoice};
use serde_json::json;

use super::Json;
use crate::wire::ToolUse;
use crate::wire::capabilities::Capabilities;

/// The part of `wanted` that the model takes. The driver holds its reply to the rest.
pub(super) fn taken<'a>(wanted: ToolUse<'a>, capabilities: &Capabilities) -> ToolUse<'a> {
    let takes = |choice: &&ToolChoice| match choice {
        ToolChoice::None => capabilities.forbids_tools,
        _ => capabilities.forces_tools,
    };
    ToolUse {
        choice: wanted.choice.filter(takes),
        one_at_a_time: wanted.one_at_a_time && capabilities.limits_tool_calls,
    }
}

pub(super) fn encode(api: Api, wanted: ToolUse<'_>, capabilities: &Capabilities, json: &mut Json) {
    let ToolUse { choice, one_at_a_time } = taken(wanted, capabilities);
    match api {
        Api::Chat | Api::Responses => {
            let choice = choice.map(|choice| match choice {
                ToolChoice::Named(name) if api == Api::Chat => json!({"type": "function", "function": {"name": name}}),
                ToolChoice::Named(name) => json!({"type": "function", "name": name}),
                ToolChoice::None => json!("none"),
                _ => json!("required"),
            });
            json.optional(r#""tool_choice":"#, choice)
                .optional(r#""parallel_tool_calls":"#, one_at_a_time.then_some(false));
        }
        Api::Anthropic => {
            let mut field = match choice {
                None if !one_at_a_time => return,
                None => json!({"type": "auto"}),
                Some(ToolChoice::Named(name)) => json!({"type": "tool", "name": name}),
                Some(ToolChoice::None) => json!({"type": "none"}),
                Some(_) => json!({"type": "any"}),
            };
            if one_at_a_time && choice != Some(&ToolChoice::None) {
                field["disable_parallel_tool_use"] = true.into();
            }
            json.next(r#""tool_choice":"#).value(&field);
        }
        Api::Gemini => {
            let config = choice.map(|choice| match choice {
                ToolChoice::Named(name) => json!({"mode": "ANY", "allowedFunctionNames": [name]}),
                ToolChoice::None => json!({"mode": "NONE"}),
                _ => json!({"mode": "ANY"}),
            });
            json.optional(r#""toolConfig":"#, config.map(|config| json!({"functionCallingConfig": config})));
        }
        Api::Converse => {
            let choice = choice.and_then(|choice| match choice {
                ToolChoice::Named(name) => Some(json!({"tool": {"name": name}})),
                // It has no such choice, so the encoder leaves the tools out.
                ToolChoice::None => None,
                _ => Some(json!({"any": {}})),
            });
            json.optional(r#""toolChoice":"#, choice);
        }
    }
}
