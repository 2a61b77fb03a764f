//! OpenAI Responses.

use serde_json::{Value, json};

use super::events::{Events, PIECE};
use super::{Block, Kind, Turn};

pub(super) fn whole(turn: &Turn<'_>) -> Value {
    let mut response = begun(turn);
    response["status"] = if turn.truncated { "incomplete" } else { "completed" }.into();
    response["incomplete_details"] = turn.truncated.then(|| json!({"reason": "max_output_tokens"})).into();
    response["output"] = turn.blocks.iter().enumerate().map(|(index, block)| item(turn, index, block, true)).collect();
    response["usage"] = json!({
        "input_tokens": turn.input_tokens,
        "output_tokens": turn.output_tokens,
        "total_tokens": turn.total_tokens(),
    });
    response
}

pub(super) fn stream(turn: &Turn<'_>, events: &mut Events) {
    for name in ["response.created", "response.in_progress"] {
        events.lead(&json!({"type": name, "response": begun(turn)}));
    }
    for (index, block) in turn.blocks.iter().enumerate() {
        stream_item(turn, index, block, events);
    }
    let name = if turn.truncated { "response.incomplete" } else { "response.completed" };
    events.push(&json!({"type": name, "response": whole(turn)}));
}

/// The `error` event is flat, unlike the body of an error status.
pub(super) fn error_event(body: &Value) -> Value {
    json!({"type": "error", "code": body["error"]["code"], "message": body["error"]["message"], "param": null})
}

fn stream_item(turn: &Turn<'_>, index: usize, block: &Block<'_>, events: &mut Events) {
    let (topic, done_field, part_events) = match block.kind {
        Kind::Text => ("output_text", "text", Some(("content_part", "content_index"))),
        Kind::Refusal => ("refusal", "refusal", Some(("content_part", "content_index"))),
        Kind::Reasoning => ("reasoning_summary_text", "text", Some(("reasoning_summary_part", "summary_index"))),
        Kind::Call(_) => ("function_call_arguments", "arguments", None),
    };
    let added = item(turn, index, block, false);
    let inside = |topic: &str, phase: &str, field: &str, value: Value| {
        let mut event =
            json!({"type": format!("response.{topic}.{phase}"), "item_id": added["id"], "output_index": index});
        if let Some((_, part_index)) = part_events {
            event[part_index] = 0.into();
        }
        event[field] = value;
        event
    };
    events.push(&json!({"type": "response.output_item.added", "output_index": index, "item": added}));
    if let Some((part_topic, _)) = part_events {
        events.push(&inside(part_topic, "added", "part", part(block.kind, "")));
    }
    events.deltas(block, &inside(topic, "delta", "delta", PIECE.into()));
    events.push(&inside(topic, "done", done_field, block.text.into()));
    if let Some((part_topic, _)) = part_events {
        events.push(&inside(part_topic, "done", "part", part(block.kind, block.text)));
    }
    let done = item(turn, index, block, true);
    events.push(&json!({"type": "response.output_item.done", "output_index": index, "item": done}));
}

fn begun(turn: &Turn<'_>) -> Value {
    json!({
        "id": turn.id("resp", 0), "object": "response", "created_at": 0, "model": turn.asked.model,
        "status": "in_progress", "error": null, "incomplete_details": null, "output": [], "usage": null,
    })
}

/// An output item, either finished or as it is first announced.
fn item(turn: &Turn<'_>, index: usize, block: &Block<'_>, done: bool) -> Value {
    let status = if done { "completed" } else { "in_progress" };
    let parts = || Value::from_iter(done.then(|| part(block.kind, block.text)));
    match block.kind {
        Kind::Text | Kind::Refusal => json!({
            "type": "message", "id": turn.id("msg", index), "status": status, "role": "assistant", "content": parts(),
        }),
        Kind::Reasoning => json!({
            "type": "reasoning", "id": turn.id("rs", index), "summary": parts(),
            "encrypted_content": done.then(|| turn.signature()),
        }),
        Kind::Call(name) => json!({
            "type": "function_call", "id": turn.id("fc", index), "status": status, "call_id": turn.id("call", index),
            "name": name, "arguments": if done { block.text } else { "" },
        }),
    }
}

fn part(kind: Kind<'_>, text: &str) -> Value {
    match kind {
        Kind::Reasoning => json!({"type": "summary_text", "text": text}),
        Kind::Refusal => json!({"type": "refusal", "refusal": text}),
        _ => json!({"type": "output_text", "text": text, "annotations": []}),
    }
}
