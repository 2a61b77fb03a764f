//! Amazon Bedrock's Converse, and the binary frames of its stream.

use serde_json::{Value, json};

use super::events::{Events, PIECE};
use super::{Kind, Turn};

pub(super) fn whole(turn: &Turn<'_>) -> Value {
    let content = turn.blocks.iter().enumerate().map(|(index, block)| match block.kind {
        Kind::Text | Kind::Refusal => json!({"text": block.text}),
        Kind::Reasoning => {
            json!({"reasoningContent": {"reasoningText": {"text": block.text, "signature": turn.signature()}}})
        }
        Kind::Call(name) => {
            json!({"toolUse": {"toolUseId": turn.id("tooluse", index), "name": name, "input": block.arguments()}})
        }
    });
    let message = json!({"role": "assistant", "content": Value::from_iter(content)});
    json!({"output": {"message": message}, "stopReason": stop_reason(turn), "usage": usage(turn)})
}

/// Each event is an object with one member: its name, and its payload.
pub(super) fn stream(turn: &Turn<'_>, events: &mut Events) {
    events.lead(&json!({"messageStart": {"role": "assistant"}}));
    for (index, block) in turn.blocks.iter().enumerate() {
        let delta = |delta: Value| json!({"contentBlockDelta": {"contentBlockIndex": index, "delta": delta}});
        let piece = match block.kind {
            Kind::Text | Kind::Refusal => json!({"text": PIECE}),
            Kind::Reasoning => json!({"reasoningContent": {"text": PIECE}}),
            Kind::Call(name) => {
                let start = json!({"toolUse": {"toolUseId": turn.id("tooluse", index), "name": name}});
                events.push(&json!({"contentBlockStart": {"contentBlockIndex": index, "start": start}}));
                json!({"toolUse": {"input": PIECE}})
            }
        };
        events.deltas(block, &delta(piece));
        if block.kind == Kind::Reasoning {
            events.push(&delta(json!({"reasoningContent": {"signature": turn.signature()}})));
        }
        events.push(&json!({"contentBlockStop": {"contentBlockIndex": index}}));
    }
    events.push(&json!({"messageStop": {"stopReason": stop_reason(turn)}}));
    events.push(&json!({"metadata": {"usage": usage(turn), "metrics": {"latencyMs": 0}}}));
}

/// The frame of an event that [`stream`] describes, or of an exception in the same form.
pub(super) fn frame(event: &str) -> Vec<u8> {
    let member = event.strip_prefix("{\"").and_then(|rest| rest.strip_suffix('}')?.split_once("\":"));
    let (name, payload) = member.unwrap_or_default();
    let (kind, label) =
        if name.ends_with("Exception") { ("exception", ":exception-type") } else { ("event", ":event-type") };
    let mut headers = Vec::new();
    for (name, value) in [(label, name), (":content-type", "application/json"), (":message-type", kind)] {
        const STRING: u8 = 7;
        let length = (value.len() as u16).to_be_bytes();
        headers.extend([&[name.len() as u8], name.as_bytes(), &[STRING], &length, value.as_bytes()].concat());
    }
    let seal = |mut bytes: Vec<u8>| {
        bytes.extend(crc32fast::hash(&bytes).to_be_bytes());
        bytes
    };
    let lengths = [headers.len() + payload.len() + 16, headers.len()].map(|length| (length as u32).to_be_bytes());
    seal([&seal(lengths.concat()), &headers, payload.as_bytes()].concat())
}

fn usage(turn: &Turn<'_>) -> Value {
    json!({"inputTokens": turn.input_tokens, "outputTokens": turn.output_tokens, "totalTokens": turn.total_tokens()})
}

fn stop_reason(turn: &Turn<'_>) -> &'static str {
    match turn.first_call() {
        _ if turn.has(Kind::Refusal) => "content_filtered",
        _ if turn.truncated => "max_tokens",
        Some(_) => "tool_use",
        None => "end_turn",
    }
}
