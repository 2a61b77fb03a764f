//! Prompts and answers as the JSON that OpenTelemetry's conventions describe.

use serde_json::{Value, json};

use super::names;
use crate::types::{Message, Part, ToolCall};
use crate::wire::Reply;

pub(super) fn system(instructions: &str) -> String {
    json!([text(instructions)]).to_string()
}

pub(super) fn input<'a>(messages: impl Iterator<Item = &'a Message>) -> String {
    let message = |said: &Message| json!({"role": said.role, "parts": Value::from_iter(said.parts.iter().map(part))});
    Value::from_iter(messages.map(message)).to_string()
}

pub(super) fn texts(texts: &[String]) -> String {
    json!([{"role": "user", "parts": Value::from_iter(texts.iter().map(|each| text(each)))}]).to_string()
}

pub(super) fn output(reply: &Reply) -> String {
    let said = (!reply.text.is_empty()).then(|| text(&reply.text));
    let parts = Value::from_iter(said.into_iter().chain(reply.calls.iter().map(tool_call)));
    json!([{"role": "assistant", "parts": parts, "finish_reason": names::finish_reason(reply)}]).to_string()
}

fn part(part: &Part) -> Value {
    match part {
        Part::Text(content) => text(content),
        // Its bytes would dwarf the rest of the trace.
        Part::Attachment(attachment) => json!({"type": "attachment", "mime_type": attachment.media_type()}),
        Part::ToolCall(call) => tool_call(call),
        Part::ToolResult(result) => json!({"type": "tool_call_response", "id": result.id, "response": result.content}),
    }
}

fn text(content: &str) -> Value {
    json!({"type": "text", "content": content})
}

fn tool_call(call: &ToolCall) -> Value {
    json!({"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments})
}
