//! Anthropic Messages.

use serde_json::{Value, json};

use super::events::{Events, PIECE};
use super::{Block, Kind, Turn};

pub(super) fn whole(turn: &Turn<'_>) -> Value {
    let content = turn.blocks.iter().enumerate().map(|(index, block)| content_block(turn, index, block, true));
    message(turn, content.collect(), Some(stop_reason(turn)), turn.output_tokens)
}

pub(super) fn stream(turn: &Turn<'_>, events: &mut Events) {
    let begun = message(turn, json!([]), None, turn.output_tokens.min(1));
    events.lead(&json!({"type": "message_start", "message": begun}));
    for (index, block) in turn.blocks.iter().enumerate() {
        let delta = |delta: Value| json!({"type": "content_block_delta", "index": index, "delta": delta});
        let empty = content_block(turn, index, block, false);
        events.push(&json!({"type": "content_block_start", "index": index, "content_block": empty}));
        let piece = match block.kind {
            Kind::Text | Kind::Refusal => json!({"type": "text_delta", "text": PIECE}),
            Kind::Reasoning => json!({"type": "thinking_delta", "thinking": PIECE}),
            Kind::Call(_) => json!({"type": "input_json_delta", "partial_json": PIECE}),
        };
        events.deltas(block, &delta(piece));
        if block.kind == Kind::Reasoning {
            events.push(&delta(json!({"type": "signature_delta", "signature": turn.signature()})));
        }
        events.push(&json!({"type": "content_block_stop", "index": index}));
    }
    events.push(&json!({
        "type": "message_delta",
        "delta": {"stop_reason": stop_reason(turn), "stop_sequence": null},
        "usage": {"output_tokens": turn.output_tokens},
    }));
    events.push(&json!({"type": "message_stop"}));
}

fn message(turn: &Turn<'_>, content: Value, stop_reason: Option<&str>, output_tokens: u64) -> Value {
    json!({
        "id": turn.id("msg", 0), "type": "message", "role": "assistant", "model": turn.asked.model,
        "content": content, "stop_reason": stop_reason, "stop_sequence": null,
        "usage": {"input_tokens": turn.input_tokens, "output_tokens": output_tokens},
    })
}

/// A content block, either filled or as it starts a stream.
fn content_block(turn: &Turn<'_>, index: usize, block: &Block<'_>, filled: bool) -> Value {
    let text = if filled { block.text } else { "" };
    match block.kind {
        Kind::Text | Kind::Refusal => json!({"type": "text", "text": text}),
        Kind::Reasoning => {
            let signature = if filled { turn.signature() } else { String::new() };
            json!({"type": "thinking", "thinking": text, "signature": signature})
        }
        Kind::Call(name) => {
            let input = if filled { block.arguments() } else { json!({}) };
            json!({"type": "tool_use", "id": turn.id("toolu", index), "name": name, "input": input})
        }
    }
}

fn stop_reason(turn: &Turn<'_>) -> &'static str {
    match turn.first_call() {
        _ if turn.has(Kind::Refusal) => "refusal",
        _ if turn.truncated => "max_tokens",
        Some(_) => "tool_use",
        None => "end_turn",
    }
}
