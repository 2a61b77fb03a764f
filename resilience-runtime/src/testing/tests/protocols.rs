use super::*;

fn busy_turn() -> Reply {
    Reply::text("ok").reasoning("hmm").and_tool_call("f", json!({"a": 1})).and_tool_call("g", json!({})).usage(7, 9)
}

#[tokio::test]
async fn any_text_survives_any_number_of_chunks() {
    let mut rng = fastrand::Rng::with_seed(1);
    let alphabet = ["a", "é", "🥚", "\"", "\\", "\n", "\r", "\0piece"];
    for _ in 0..50 {
        let text: String = (0..rng.usize(..12)).map(|_| rng.choice(alphabet).unwrap()).collect();
        let chunks = rng.choice([0, 1, 2, 3, 7, usize::MAX]).unwrap();
        for (path, pointer) in STREAMS {
            let pieces = Seen::of(Reply::text(&text).chunks(chunks), path, true).await.pieces(pointer);
            assert_eq!(pieces.concat(), text, "{path}");
            assert!(pieces.len() <= chunks.max(1));
        }
    }
}

#[tokio::test]
async fn chat_numbers_its_calls_and_ends_with_usage() {
    let seen = Seen::of(busy_turn(), CHAT, true).await;
    assert_eq!(seen.pieces("/choices/0/delta/reasoning_content").concat(), "hmm");
    assert_eq!(seen.pieces("/choices/0/delta/tool_calls/0/function/arguments").concat(), r#"{"a":1}{}"#);
    assert_eq!(seen.pieces("/choices/0/finish_reason"), ["tool_calls"]);
    let events = seen.events();
    let opened = events.iter().map(|event| &event["choices"][0]["delta"]["tool_calls"][0]);
    let indexes: Vec<_> = opened.filter(|call| call["id"].is_string()).map(|call| &call["index"]).collect();
    assert_eq!(indexes, [0, 1]);
    assert_eq!(events.last().unwrap()["usage"]["total_tokens"], 16);
    assert!(seen.body.ends_with("data: [DONE]\n\n"));

    let whole = Seen::of(busy_turn(), CHAT, false).await.json();
    assert_eq!(whole["choices"][0]["message"]["content"], "ok");
    assert_eq!(whole["choices"][0]["message"]["tool_calls"][1]["function"], json!({"name": "g", "arguments": "{}"}));
}

#[tokio::test]
async fn chat_streams_usage_only_when_asked() {
    let request = post_to("http://fake.invalid", CHAT, &json!({"stream": true}));
    assert!(!Seen::read(Reply::text("ok").respond(request).await.unwrap()).await.body.contains("usage"));
}

#[tokio::test]
async fn responses_numbers_its_events_and_ends_with_the_whole_reply() {
    let seen = Seen::of(busy_turn(), RESPONSES, true).await;
    let events = seen.events();
    assert!(events.iter().enumerate().all(|(index, event)| event["sequence_number"] == index));
    assert!(seen.body.starts_with("event: response.created\ndata: "));
    assert_eq!(seen.pieces("/item/encrypted_content"), ["fake-signature-0"]);

    let whole = Seen::of(busy_turn(), RESPONSES, false).await.json();
    assert_eq!(events.last().unwrap()["type"], "response.completed");
    assert_eq!(events.last().unwrap()["response"], whole);
    assert_eq!(whole["output"][1]["content"][0]["text"], "ok");
    assert_eq!(whole["output"][2]["arguments"], r#"{"a":1}"#);
}

#[tokio::test]
async fn anthropic_signs_its_thinking() {
    let seen = Seen::of(busy_turn(), ANTHROPIC, true).await;
    assert_eq!(seen.pieces("/content_block/type"), ["thinking", "text", "tool_use", "tool_use"]);
    assert_eq!(seen.pieces("/delta/signature"), ["fake-signature-0"]);
    assert_eq!(seen.pieces("/delta/stop_reason"), ["tool_use"]);
    assert!(seen.body.ends_with("event: message_stop\ndata: {\"type\":\"message_stop\"}\n\n"));

    let whole = Seen::of(busy_turn(), ANTHROPIC, false).await.json();
    assert_eq!(whole["content"][0], json!({"type": "thinking", "thinking": "hmm", "signature": "fake-signature-0"}));
    assert_eq!(whole["content"][2]["input"], json!({"a": 1}));
    assert_eq!(whole["usage"], json!({"input_tokens": 7, "output_tokens": 9}));
}

#[tokio::test]
async fn gemini_signs_only_the_first_call() {
    let seen = Seen::of(busy_turn(), GEMINI, false).await;
    assert_eq!(seen.pieces("/candidates/0/content/parts/0/functionCall/name"), ["f", "g"]);
    assert_eq!(seen.body.matches("thoughtSignature").count(), 1);

    let whole = Seen::of(busy_turn(), GEMINI_WHOLE, true).await.json();
    let parts = &whole["candidates"][0]["content"]["parts"];
    assert_eq!((&parts[0]["thought"], &parts[2]["thoughtSignature"]), (&json!(true), &json!("fake-signature-0")));
    assert_eq!((&whole["candidates"][0]["finishReason"], &whole["modelVersion"]), (&json!("STOP"), &json!("m")));
}

#[tokio::test]
async fn truncation_and_refusal_use_each_protocols_words() {
    for (path, truncated, refused) in [
        (CHAT, r#""finish_reason":"length""#, r#""refusal":"no""#),
        (RESPONSES, r#""reason":"max_output_tokens""#, r#""refusal":"no""#),
        (ANTHROPIC, r#""stop_reason":"max_tokens""#, r#""stop_reason":"refusal""#),
        (GEMINI, "MAX_TOKENS", "SAFETY"),
        (GEMINI_WHOLE, "MAX_TOKENS", "SAFETY"),
    ] {
        for stream in [false, true] {
            assert!(Seen::of(Reply::text("a").truncated(), path, stream).await.body.contains(truncated), "{path}");
            assert!(Seen::of(Reply::refusal("no").chunks(1), path, stream).await.body.contains(refused), "{path}");
        }
    }
}

#[tokio::test]
async fn broken_arguments_arrive_unchanged() {
    let reply = Reply::raw_tool_call("f", "{oops");
    assert_eq!(Seen::of(reply.clone(), ANTHROPIC, true).await.pieces("/delta/partial_json").concat(), "{oops");
    assert_eq!(Seen::of(reply, ANTHROPIC, false).await.json()["content"][0]["input"], "{oops");
}

#[tokio::test]
async fn embeddings_take_the_form_that_was_asked_for() {
    let reply = Reply::embeddings([[1.0, 0.5], [0.0, 2.0]]);
    for (path, pointer, expected) in [
        ("/v1/embeddings", "/data/1/embedding", [0.0, 2.0]),
        ("/v1beta/models/m:batchEmbedContents", "/embeddings/1/values", [0.0, 2.0]),
        ("/v1beta/models/m:embedContent", "/embedding/values", [1.0, 0.5]),
    ] {
        assert_eq!(Seen::of(reply.clone(), path, false).await.json().pointer(pointer), Some(&json!(expected)));
    }
    let request = post_to("http://fake.invalid", "/v1/embeddings", &json!({"encoding_format": "base64"}));
    assert_eq!(Seen::read(reply.respond(request).await.unwrap()).await.json()["data"][0]["embedding"], "AACAPwAAAD8=");
}
