//! The protocols, tested through the interface that the driver uses.

mod clouds;
mod dialects;
mod embeddings;
mod endpoints;
mod errors;
mod frames;
mod framing;
mod progress;
mod relays;
mod replies;
mod requests;
mod stored;
mod tools;
mod wordings;

use http::HeaderMap;
use resilience_policy::{Api, ModelSpec};
use schemars::JsonSchema;
use serde_json::{Value, json};

use super::{ChatRequest, Decoder, Endpoint, ModelRequest, Phase, Reply, Shape, Stop, ToolSpec};
use crate::ErrorKind;
use crate::types::{Failure, Message};

const APIS: [Api; 4] = [Api::Chat, Api::Responses, Api::Anthropic, Api::Gemini];
const LIMIT: usize = 1 << 20;

fn spec(provider: &str) -> ModelSpec {
    let at = |cloud: &str, value: &str| (provider == cloud).then(|| value.to_owned());
    let (region, project, location) = (at("bedrock", "us-east-1"), at("vertex", "p"), at("vertex", "global"));
    ModelSpec { provider: provider.to_owned(), name: "m".to_owned(), region, project, location, ..ModelSpec::default() }
}

fn endpoint(spec: &ModelSpec) -> Endpoint {
    Endpoint::new(spec, &|_| None).unwrap()
}

/// A model at the protocol's own vendor.
fn spec_of(api: Api) -> ModelSpec {
    let provider = match api {
        Api::Chat | Api::Responses => "openai",
        Api::Anthropic => "anthropic",
        Api::Gemini => "gemini",
        Api::Converse => "bedrock",
    };
    ModelSpec { api: Some(api), ..spec(provider) }
}

fn shape<T: JsonSchema>() -> Shape {
    Shape::new(schemars::schema_for!(T).to_value())
}

fn ask(messages: &[Message]) -> ChatRequest<'_> {
    ChatRequest { messages, ..ChatRequest::default() }
}

fn body(spec: &ModelSpec, ask: ChatRequest<'_>) -> Value {
    serde_json::from_slice(&endpoint(spec).encode(&ModelRequest::Chat(ask)).unwrap().bytes).unwrap()
}

/// A decoder for a request that had a tool.
fn decoder(api: Api, status: u16, headers: &HeaderMap) -> Decoder {
    let tools = [ToolSpec { name: "f", description: "", parameters: &shape::<u8>() }];
    endpoint(&spec_of(api)).decoder(
        &ModelRequest::Chat(ChatRequest { tools: &tools, ..ChatRequest::default() }),
        status,
        headers,
        LIMIT,
    )
}

fn drive<'a>(decoder: &mut Decoder, pieces: impl IntoIterator<Item = &'a [u8]>) -> Result<Reply, Failure> {
    for piece in pieces {
        if decoder.feed(piece)?.phase == Phase::Ended {
            break;
        }
    }
    decoder.finish()
}

fn decode(api: Api, body: &str) -> Result<Reply, Failure> {
    drive(&mut decoder(api, 200, &HeaderMap::new()), [body.as_bytes()])
}

fn events(events: &[Value]) -> String {
    let name = |event: &Value| event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
    events.iter().map(|event| format!("{}data: {event}\n\n", name(event))).collect()
}

fn chunk(delta: Value, finish: Option<&str>) -> Value {
    json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": finish }] })
}

fn candidate(parts: Value, finish: Option<&str>) -> Value {
    json!({ "candidates": [{ "content": { "role": "model", "parts": parts }, "finishReason": finish }] })
}

fn text_event(api: Api, text: &str) -> Value {
    match api {
        Api::Chat => chunk(json!({ "content": text }), None),
        Api::Responses => json!({ "type": "response.output_text.delta", "delta": text }),
        Api::Anthropic => json!({ "type": "content_block_delta", "index": 1, "delta": { "text": text } }),
        Api::Converse => unreachable!("its streams are frames"),
        Api::Gemini => candidate(json!([{ "text": text }]), None),
    }
}

const TEXT: [&str; 2] = ["crème \"brûlée\"\n", "🍮 寿司"];
const ARGUMENTS: &str = r#"{"item":"rice"}"#;

/// A turn that thinks "hm", says [`TEXT`] and calls `f` with [`ARGUMENTS`] under the signature "c2ln". It reads 11
/// tokens, 3 of them cached, and writes 7, 2 of them reasoning.
fn turn(api: Api) -> Vec<Value> {
    let [first, second] = TEXT.map(|text| text_event(api, text));
    let (head, tail) = ARGUMENTS.split_at(5);
    match api {
        Api::Chat => {
            let detail = |key: &str, value: &str| json!([{ "type": "reasoning.text", "index": 0, key: value }]);
            let call = json!({ "index": 0, "id": "own.1", "function": { "name": "f", "arguments": head } });
            let usage = json!({ "prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18,
                "prompt_tokens_details": { "cached_tokens": 3 }, "completion_tokens_details": { "reasoning_tokens": 2 } });
            vec![
                chunk(json!({ "role": "assistant", "content": "" }), None),
                chunk(json!({ "reasoning": "h", "reasoning_details": detail("text", "h") }), None),
                chunk(json!({ "reasoning": "m", "reasoning_details": detail("text", "m") }), None),
                chunk(json!({ "reasoning_details": detail("signature", "c2ln") }), None),
                first,
                second,
                chunk(json!({ "tool_calls": [call] }), None),
                chunk(json!({ "tool_calls": [{ "index": 0, "function": { "arguments": tail } }] }), None),
                chunk(json!({}), Some("tool_calls")),
                json!({ "choices": [], "usage": usage }),
            ]
        }
        Api::Responses => {
            let item = |event: &str, index: u8, item: &Value| json!({ "type": format!("response.output_item.{event}"), "output_index": index, "item": item });
            let summary = json!([{ "type": "summary_text", "text": "hm" }]);
            let thought = json!({ "type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "c2ln" });
            let message = json!({ "type": "message", "phase": "commentary", "content": [{ "text": TEXT.concat() }] });
            let call =
                |arguments| json!({ "type": "function_call", "call_id": "own.1", "name": "f", "arguments": arguments });
            let fragment =
                |delta| json!({ "type": "response.function_call_arguments.delta", "output_index": 2, "delta": delta });
            let usage = json!({ "input_tokens": 11, "output_tokens": 7,
                "input_tokens_details": { "cached_tokens": 3 }, "output_tokens_details": { "reasoning_tokens": 2 } });
            let response =
                json!({ "status": "completed", "output": [thought, message, call(ARGUMENTS)], "usage": usage });
            vec![
                json!({ "type": "response.created", "response": { "status": "in_progress" } }),
                json!({ "type": "response.reasoning_summary_text.delta", "delta": "hm" }),
                item("done", 0, &thought),
                item("added", 1, &json!({ "type": "message", "phase": "commentary" })),
                first,
                second,
                item("done", 1, &message),
                item("added", 2, &call("")),
                fragment(head),
                fragment(tail),
                item("done", 2, &call(ARGUMENTS)),
                json!({ "type": "response.completed", "response": response }),
            ]
        }
        Api::Anthropic => {
            let start = |index: u8, block: Value| json!({ "type": "content_block_start", "index": index, "content_block": block });
            let delta =
                |index: u8, delta: Value| json!({ "type": "content_block_delta", "index": index, "delta": delta });
            let input = json!({ "input_tokens": 8, "cache_read_input_tokens": 3, "output_tokens": 1 });
            let output = json!({ "output_tokens": 7, "output_tokens_details": { "thinking_tokens": 2 } });
            vec![
                json!({ "type": "message_start", "message": { "content": [], "usage": input } }),
                start(0, json!({ "type": "thinking", "thinking": "", "signature": "" })),
                delta(0, json!({ "thinking": "hm" })),
                delta(0, json!({ "signature": "c2ln" })),
                json!({ "type": "content_block_stop", "index": 0 }),
                start(1, json!({ "type": "text", "text": "" })),
                first,
                second,
                start(2, json!({ "type": "tool_use", "id": "own.1", "name": "f", "input": {} })),
                delta(2, json!({ "partial_json": head })),
                delta(2, json!({ "partial_json": tail })),
                json!({ "type": "message_delta", "delta": { "stop_reason": "tool_use" }, "usage": output }),
                json!({ "type": "message_stop" }),
            ]
        }
        Api::Converse => unreachable!("its streams are frames"),
        Api::Gemini => {
            let call =
                json!({ "functionCall": { "name": "f", "args": { "item": "rice" } }, "thoughtSignature": "c2ln" });
            let mut last = candidate(json!([call]), Some("STOP"));
            last["usageMetadata"] = json!({ "promptTokenCount": 11, "cachedContentTokenCount": 3,
                "candidatesTokenCount": 5, "thoughtsTokenCount": 2 });
            let thought = candidate(json!([{ "text": "hm", "thought": true }]), None);
            vec![text_event(api, ""), thought, first, second, last]
        }
    }
}
