//! OpenAI Chat Completions.

use serde_json::{Value, json};

use super::events::{Events, PIECE};
use super::{Kind, Turn};

pub(super) fn whole(turn: &Turn<'_>) -> Value {
    let mut message = json!({"role": "assistant", "content": null});
    let mut calls = Vec::new();
    for (index, block) in turn.blocks.iter().enumerate() {
        match block.kind {
            Kind::Call(name) => calls.push(call(turn, index, name, block.text)),
            kind => message[field(kind)] = block.text.into(),
        }
    }
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    let choice = json!({"index": 0, "message": message, "finish_reason": finish_reason(turn)});
    with_usage(turn, envelope(turn, "chat.completion", vec![choice]))
}

pub(super) fn stream(turn: &Turn<'_>, events: &mut Events) {
    let chunk = |choices| envelope(turn, "chat.completion.chunk", choices);
    let delta =
        |delta: Value, finish: Option<&str>| chunk(vec![json!({"index": 0, "delta": delta, "finish_reason": finish})]);
    events.lead(&delta(json!({"role": "assistant", "content": ""}), None));
    let mut calls = 0;
    for (index, block) in turn.blocks.iter().enumerate() {
        let piece = match block.kind {
            Kind::Call(name) => {
                let mut opening = call(turn, index, name, "");
                opening["index"] = calls.into();
                events.push(&delta(json!({"tool_calls": [opening]}), None));
                let piece = json!({"tool_calls": [{"index": calls, "function": {"arguments": PIECE}}]});
                calls += 1;
                piece
            }
            kind => json!({field(kind): PIECE}),
        };
        events.deltas(block, &delta(piece, None));
    }
    events.push(&delta(json!({}), Some(finish_reason(turn))));
    if turn.asked.usage_in_stream {
        events.push(&with_usage(turn, chunk(Vec::new())));
    }
    events.done();
}

fn envelope(turn: &Turn<'_>, object: &str, choices: Vec<Value>) -> Value {
    let mut body = json!({"id": turn.id("chatcmpl", 0), "object": object, "created": 0, "model": turn.asked.model});
    body["choices"] = choices.into();
    body
}

fn with_usage(turn: &Turn<'_>, mut body: Value) -> Value {
    body["usage"] = json!({
        "prompt_tokens": turn.input_tokens,
        "completion_tokens": turn.output_tokens,
        "total_tokens": turn.total_tokens(),
    });
    body
}

fn call(turn: &Turn<'_>, index: usize, name: &str, arguments: &str) -> Value {
    json!({"id": turn.id("call", index), "type": "function", "function": {"name": name, "arguments": arguments}})
}

fn field(kind: Kind<'_>) -> &'static str {
    match kind {
        Kind::Reasoning => "reasoning_content",
        Kind::Refusal => "refusal",
        _ => "content",
    }
}

fn finish_reason(turn: &Turn<'_>) -> &'static str {
    match turn.first_call() {
        _ if turn.truncated => "length",
        Some(_) => "tool_calls",
        None => "stop",
    }
}
