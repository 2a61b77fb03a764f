use resilience_runtime::{Citation, ErrorKind, Source};
use serde_json::json;

use super::*;
use crate::rig::{once, secs};

const URL: &str = "https://x.invalid/feta";

fn searching() -> Policy {
    once().provider_tools(["web_search"])
}

fn cited(citations: &[Citation]) -> Vec<[Option<&str>; 4]> {
    citations.iter().map(|it| [&it.url, &it.title, &it.quote, &it.passage].map(Option::as_deref)).collect()
}

#[tokio::test(start_paused = true)]
async fn web_search_is_asked_for_in_each_protocols_words() {
    for (model, path, value) in [
        (RESPONSES, "/tools/0/type", json!("web_search")),
        (CLAUDE, "/tools/0/name", json!("web_search")),
        (GEMINI, "/tools/0/googleSearch", json!({})),
        ("openrouter/meta/llama", "/plugins/0/id", json!("web")),
    ] {
        let pair = Pair::new(model);
        pair.ask("hi", searching()).await.unwrap();
        assert_eq!(pair.sent().pointer(path), Some(&value), "{model}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_model_that_cannot_search_does_not_answer_from_memory() {
    for model in [CHAT, BEDROCK] {
        let pair = Pair::with(model, CLAUDE, "");
        assert_eq!(pair.ask("hi", searching()).await.unwrap().value, "from b");
        assert_eq!(pair.a.hits(), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn each_model_gets_the_definitions_that_are_in_its_protocol() {
    let tools =
        [json!({ "type": "code_interpreter" }), json!({ "type": "code_execution_20250825", "name": "code_execution" })];
    let pair = Pair::with(RESPONSES, CLAUDE, "");
    pair.a.script([Reply::status(500)]);
    pair.ask("hi", once().provider_tools(tools.clone())).await.unwrap();
    assert_eq!(
        (&pair.sent()["tools"], &pair.b.requests()[0].json()["tools"]),
        (&json!([tools[0]]), &json!([tools[1]]))
    );
}

#[tokio::test(start_paused = true)]
async fn a_tool_whose_effects_a_retry_would_repeat_is_refused() {
    let pair = Pair::new(RESPONSES);
    for tool in [
        json!({ "type": "mcp" }),
        json!({ "type": "bash_20250124" }),
        json!({ "functionDeclarations": [] }),
        json!("search"),
    ] {
        assert_eq!(pair.ask("hi", Policy::new().provider_tools([tool])).await.unwrap_err().kind(), ErrorKind::Config);
    }
}

#[tokio::test(start_paused = true)]
async fn citations_are_read_from_each_protocol_and_kept_with_a_cached_answer() {
    let link = json!({ "url": URL, "title": "Feta", "start_index": 3, "end_index": 9 });
    let mut annotation = link.clone();
    annotation["type"] = "url_citation".into();
    let message = json!({ "type": "message", "content": [{ "text": "Ä: Greek.", "annotations": [annotation] }] });
    let claude = [
        json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "text", "text": "Ä: " } }),
        json!({ "type": "content_block_start", "index": 1, "content_block": { "type": "text", "text": "" } }),
        json!({ "type": "content_block_delta", "index": 1, "delta": { "citation": { "url": URL, "title": "Feta", "cited_text": "From Greece" } } }),
        json!({ "type": "content_block_delta", "index": 1, "delta": { "text": "Greek." } }),
        json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" } }),
    ];
    let grounding = json!({
        "groundingChunks": [{ "web": { "uri": URL, "title": "Feta" } }],
        "groundingSupports": [{ "segment": { "text": "Greek." }, "groundingChunkIndices": [0, 9] }],
    });
    let gemini = json!({ "content": { "parts": [{ "text": "Ä: Greek." }] }, "finishReason": "STOP", "groundingMetadata": grounding });
    let delta = json!({ "content": "Ä: Greek.", "annotations": [{ "type": "url_citation", "url_citation": link }] });
    let responses = [
        json!({ "type": "response.output_item.done", "output_index": 1, "item": message }),
        json!({ "type": "response.completed", "response": { "status": "completed", "output": [message] } }),
    ];
    for (model, reply, quote) in [
        (RESPONSES, events(&responses), None),
        (CLAUDE, events(&claude), Some("From Greece")),
        (GEMINI, events(&[json!({ "candidates": [gemini] })]), None),
        ("openrouter/meta/llama", events(&[json!({ "choices": [{ "delta": delta, "finish_reason": "stop" }] })]), None),
    ] {
        let pair = Pair::new(model);
        pair.a.script([reply]);
        for source in [Source::Model, Source::Cache] {
            let answer = pair.ask("hi", searching().cache(secs(60))).await.unwrap();
            assert_eq!((&*answer.value, answer.report.source), ("Ä: Greek.", source));
            assert_eq!(cited(&answer.citations), [[Some(URL), Some("Feta"), quote, Some("Greek.")]], "{model}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_citation_cannot_be_a_script_or_point_outside_the_answer() {
    let pair = Pair::new("openrouter/meta/llama");
    let link = json!({ "url": "javascript:alert(1)", "title": "Feta", "start_index": 90, "end_index": 2 });
    let delta = json!({ "content": "Greek.", "annotations": [{ "url_citation": link }, 7, { "url_citation": {} }] });
    pair.a.script([events(&[json!({ "choices": [{ "delta": delta, "finish_reason": "stop" }] })])]);
    assert_eq!(cited(&pair.ask("hi", searching()).await.unwrap().citations), [[None, Some("Feta"), None, None]]);
}

#[tokio::test(start_paused = true)]
async fn claude_gives_a_typed_answer_after_its_search() {
    let pair = Pair::new(CLAUDE);
    let content = json!([
        { "type": "text", "text": "I will look up [1] first." },
        { "type": "server_tool_use", "id": "s", "name": "web_search", "input": {} },
        { "type": "web_search_tool_result", "content": [] },
        { "type": "text", "text": r#"{"value":[2]}"# },
    ]);
    pair.a.script([Reply::raw(
        200,
        "application/json",
        json!({ "content": content, "stop_reason": "end_turn" }).to_string(),
    )]);
    assert_eq!(pair.client.call::<Vec<u8>>("hi").policy(searching()).send().await.unwrap().value, [2]);
    assert!(pair.sent().get("output_config").is_none() && pair.sent()["system"].to_string().contains("JSON Schema"));
}

#[tokio::test(start_paused = true)]
async fn a_list_in_the_body_does_not_replace_the_search() {
    let pair = Pair::with("openrouter/meta/llama", CHAT, "body = { plugins = [{ id = 'file-parser' }] }");
    pair.ask("hi", searching()).await.unwrap();
    assert_eq!(pair.sent()["plugins"], json!([{ "id": "file-parser" }, { "id": "web" }]));
}

#[tokio::test(start_paused = true)]
async fn a_local_server_is_not_sent_a_definition_that_it_could_ignore() {
    let pair = Pair::with("ollama/llama3", RESPONSES, "");
    let answer = pair.ask("hi", once().provider_tools([json!({ "type": "code_interpreter" })])).await.unwrap();
    assert_eq!((&*answer.value, pair.a.hits()), ("from b", 0));
}

#[tokio::test(start_paused = true)]
async fn the_answer_of_a_tool_loop_has_the_citations_of_every_step() {
    let pair = Pair::new("openrouter/meta/llama");
    let call = json!({ "index": 0, "id": "c", "function": { "name": "stock", "arguments": "{}" } });
    let delta =
        json!({ "content": "Greek.", "annotations": [{ "url_citation": { "url": URL } }], "tool_calls": [call] });
    pair.a.script([
        events(&[json!({ "choices": [{ "delta": delta, "finish_reason": "tool_calls" }] })]),
        Reply::text("ok"),
    ]);
    let answer = pair.client.call::<String>("hi").policy(searching()).tool::<history::stock>().send().await.unwrap();
    assert_eq!((&*answer.value, cited(&answer.citations)), ("ok", vec![[Some(URL), None, None, None]]));
}
