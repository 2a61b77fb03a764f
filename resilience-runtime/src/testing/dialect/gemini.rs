//! Google Gemini.

use serde_json::{Value, json};

use super::events::{Events, PIECE};
use super::{Block, Kind, Turn};

pub(super) fn whole(turn: &Turn<'_>) -> Value {
    let parts = turn.blocks.iter().enumerate().map(|(index, block)| part(turn, index, block, block.text));
    finished(turn, parts.collect())
}

pub(super) fn stream(turn: &Turn<'_>, events: &mut Events) {
    for (index, block) in turn.blocks.iter().enumerate() {
        let event = response(turn, vec![part(turn, index, block, PIECE)]);
        match block.kind {
            Kind::Call(_) => events.token(&event),
            _ => events.deltas(block, &event),
        }
    }
    events.push(&finished(turn, vec![json!({"text": ""})]));
}

/// A call is always whole, and ignores `text`.
fn part(turn: &Turn<'_>, index: usize, block: &Block<'_>, text: &str) -> Value {
    let mut part = match block.kind {
        Kind::Text | Kind::Refusal => json!({"text": text}),
        Kind::Reasoning => json!({"text": text, "thought": true}),
        Kind::Call(name) => {
            json!({"functionCall": {"id": turn.id("call", index), "name": name, "args": block.arguments()}})
        }
    };
    if turn.first_call() == Some(index) {
        sign(turn, &mut part);
    }
    part
}

fn sign(turn: &Turn<'_>, part: &mut Value) {
    if turn.has(Kind::Reasoning) {
        part["thoughtSignature"] = turn.signature().into();
    }
}

fn response(turn: &Turn<'_>, parts: Vec<Value>) -> Value {
    json!({
        "candidates": [{"content": {"role": "model", "parts": parts}, "index": 0}],
        "modelVersion": turn.asked.model,
        "responseId": format!("req_{}", turn.number),
    })
}

fn finished(turn: &Turn<'_>, mut parts: Vec<Value>) -> Value {
    // The signature rides on the first call or, without one, on the last part.
    if turn.first_call().is_none()
        && let Some(last) = parts.last_mut()
    {
        sign(turn, last);
    }
    let mut body = response(turn, parts);
    let reason = match turn.truncated {
        _ if turn.has(Kind::Refusal) => "SAFETY",
        true => "MAX_TOKENS",
        false => "STOP",
    };
    body["candidates"][0]["finishReason"] = reason.into();
    body["usageMetadata"] = json!({
        "promptTokenCount": turn.input_tokens,
        "candidatesTokenCount": turn.output_tokens,
        "totalTokenCount": turn.total_tokens(),
    });
    body
}
