//! Request bodies.

use resilience_policy::Parameters;
use std::collections::BTreeMap;

use super::*;
use crate::types::{Attachment, Prompt};

#[test]
fn a_conversation_takes_each_protocols_translation() {
    let messages = [Message::user("a\"\n"), Message::assistant("b"), Message::user("c")];
    let ask = ChatRequest {
        system: Some("s"),
        parameters: &Parameters { temperature: Some(0.5), max_tokens: Some(90), ..Parameters::default() },
        ..ask(&messages)
    };
    let said = |role, content: Value| json!({ "role": role, "content": content });
    let (a, c) = (said("user", json!("a\"\n")), said("user", json!("c")));
    let parts = |role, text| json!({ "role": role, "parts": [{ "text": text }] });
    let expected = [
        json!({ "model": "m", "messages": [said("system", json!("s")), a, said("assistant", json!("b")), c],
            "temperature": 0.5, "max_completion_tokens": 90, "stream": true, "stream_options": { "include_usage": true } }),
        json!({ "model": "m", "instructions": "s", "input": [a, { "type": "message", "role": "assistant", "content": "b" }, c],
            "temperature": 0.5, "max_output_tokens": 90, "stream": true, "store": false }),
        json!({ "model": "m", "system": "s", "messages": [a, said("assistant", json!([{ "type": "text", "text": "b" }])), c],
            "temperature": 0.5, "max_tokens": 90, "stream": true }),
        json!({ "systemInstruction": { "parts": [{ "text": "s" }] },
            "contents": [parts("user", "a\"\n"), parts("model", "b"), parts("user", "c")],
            "generationConfig": { "temperature": 0.5, "maxOutputTokens": 90 } }),
    ];
    assert_eq!(APIS.map(|api| body(&spec_of(api), ask)), expected);
}

#[test]
fn compatible_servers_get_only_fields_that_they_know() {
    let messages = [Message::user("a")];
    let keys = |spec: &ModelSpec| {
        let body = body(
            spec,
            ChatRequest {
                parameters: &Parameters { temperature: None, max_tokens: Some(9), ..Parameters::default() },
                ..ask(&messages)
            },
        );
        body.as_object().unwrap().keys().skip(2).cloned().collect::<Vec<_>>().join(" ")
    };
    let local = ModelSpec { base_url: Some("http://localhost/v1".into()), stream: Some(false), ..spec("openai") };
    assert_eq!(keys(&spec("mistral")), "max_tokens stream");
    assert_eq!(keys(&spec("deepseek")), "max_tokens stream stream_options");
    assert_eq!(keys(&local), "max_tokens stream");
    assert_eq!(keys(&ModelSpec { name: "gpt-5.5".into(), ..local }), "max_completion_tokens stream");
}

#[test]
fn attachments_are_sent_or_the_model_is_refused() {
    let [png, pdf, gif] = [&b"\x89PNG.."[..], b"%PDF-1", b"GIF89a"].map(|bytes| Attachment::new(bytes).unwrap());
    let prompt = Prompt::new().user("look").attach(png.clone()).attach(pdf.clone());
    for spec in APIS.map(spec_of).into_iter().chain([spec("mistral"), ModelSpec { pdfs: Some(true), ..spec("vllm") }]) {
        let sent = body(&spec, ask(prompt.messages())).to_string();
        assert!(
            ["look", "image/png", png.base64(), "application/pdf", pdf.base64()].iter().all(|part| sent.contains(part))
        );
    }
    for (provider, attachment, reason) in [("deepseek", png, "images"), ("ollama", pdf, "PDFs"), ("gemini", gif, "GIF")]
    {
        let prompt = Prompt::new().attach(attachment);
        let failure = endpoint(&spec(provider)).encode(&ModelRequest::Chat(ask(prompt.messages()))).unwrap_err();
        assert!(failure.kind == ErrorKind::InvalidRequest && failure.message.contains(reason), "{failure:?}");
    }
}

#[test]
fn what_a_provider_would_refuse_is_not_sent() {
    let refusal = |api, ask| endpoint(&spec_of(api)).encode(&ModelRequest::Chat(ask)).unwrap_err().kind;
    let (blank, huge) = ([Message::user(" ")], [Message::user("a".repeat(32_000_000))]);
    assert_eq!(refusal(Api::Chat, ask(&[])), ErrorKind::InvalidRequest);
    assert_eq!(refusal(Api::Gemini, ask(&blank)), ErrorKind::InvalidRequest);
    assert_eq!(refusal(Api::Anthropic, ask(&huge)), ErrorKind::ContextLength);
}

#[test]
fn extra_fields_override_and_merge_without_duplicates() {
    let fields = [("generationConfig", r#"{"temperature":null,"maxOutputTokens":1,"topK":3}"#), ("a\"b", "[1]")];
    let spec = ModelSpec { body: fields.map(|(name, json)| (name.into(), json.into())).into(), ..spec("gemini") };
    let (messages, output) = ([Message::user("a")], shape::<bool>());
    let ask = ChatRequest {
        parameters: &Parameters { temperature: Some(1.0), max_tokens: Some(9), ..Parameters::default() },
        output: Some(&output),
        ..ask(&messages)
    };
    let sent = body(&spec, ask);
    let config = &sent["generationConfig"];
    assert_eq!(json!([config["maxOutputTokens"], config["topK"], sent["a\"b"]]), json!([1, 3, [1]]));
    assert!(config.get("temperature").is_none() && config["responseJsonSchema"].is_object());
    assert_eq!(endpoint(&spec).encode(&ModelRequest::Chat(ask)).unwrap().bytes, sent.to_string());
}

#[test]
fn effort_and_caching_reach_each_protocols_field() {
    let messages = [Message::user("a")];
    let cases = [
        (Api::Chat, "/reasoning_effort", "low"),
        (Api::Responses, "/reasoning/effort", "low"),
        (Api::Anthropic, "/output_config/effort", "low"),
        (Api::Anthropic, "/system/0/cache_control/type", "ephemeral"),
        (Api::Anthropic, "/cache_control/type", "ephemeral"),
        (Api::Gemini, "/generationConfig/thinkingConfig/thinkingLevel", "LOW"),
    ];
    for (api, path, value) in cases {
        let spec = ModelSpec { reasoning_effort: Some("Low".into()), prompt_caching: Some(true), ..spec_of(api) };
        assert_eq!(body(&spec, ChatRequest { system: Some("s"), ..ask(&messages) }).pointer(path), Some(&json!(value)));
    }
}

#[test]
fn a_schema_goes_in_the_prompt_wherever_the_model_would_not_see_it() {
    let (messages, list, map) = ([Message::user("a")], shape::<Vec<u8>>(), shape::<BTreeMap<String, u8>>());
    let tools = [ToolSpec { name: "f", description: "", parameters: &list }];
    let local = ModelSpec { base_url: Some("http://localhost/v1".into()), ..spec("openai") };
    let old_gemini = ModelSpec { name: "gemini-2.5-flash".into(), ..spec("gemini") };
    let cases = [
        (spec_of(Api::Chat), &list, &tools[..], "json_schema"),
        (spec_of(Api::Chat), &map, &[], "json_object prompt"),
        (spec_of(Api::Responses), &map, &[], "json_object prompt"),
        (local.clone(), &list, &[], "json_schema"),
        (local.clone(), &map, &[], "json_schema prompt"),
        (local, &list, &tools, "prompt"),
        (spec("llamacpp"), &list, &[], "json_schema prompt"),
        (spec("deepseek"), &list, &[], "json_object prompt"),
        (spec("anthropic"), &list, &tools, "json_schema"),
        (spec("anthropic"), &map, &[], "prompt"),
        (spec("gemini"), &map, &tools, "responseJsonSchema"),
        (old_gemini, &map, &tools, "prompt"),
    ];
    for (spec, output, tools, expected) in cases {
        let sent = body(&spec, ChatRequest { output: Some(output), tools, ..ask(&messages) }).to_string();
        let sent = sent.replace("matches this JSON Schema", "prompt");
        let ways =
            ["json_schema", "json_object", "responseJsonSchema", "prompt"].into_iter().filter(|way| sent.contains(way));
        assert_eq!(ways.collect::<Vec<_>>().join(" "), expected, "{sent}");
    }
}
