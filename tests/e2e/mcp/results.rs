//! What a model is told of a result.

use super::*;

/// A PNG of one pixel.
const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// The call of `give` that has the server answer with `result`.
fn give(result: &Value) -> (&'static str, Value) {
    ("give", json!({"text": result.to_string()}))
}

#[tokio::test]
async fn each_kind_of_content_reaches_the_model_once() {
    let scripted = Scripted::stateless();
    let (agent, tools) = (Agent::new(), all_tools(scripted.stdio().connect().await).await);
    let left_out = |label| format!("[Left out, since it is not text or a PNG, JPEG, GIF or WebP image: {label}]");
    for (result, told) in [
        (json!({"content": [text("one"), text("two")]}), "one\ntwo"),
        (json!({"content": []}), "It gave an empty result."),
        (json!({"content": [], "structuredContent": {"rows": []}}), r#"{"rows":[]}"#),
        (json!({"content": [text("a\nb")], "structuredContent": {"result": "a\nb"}}), "a\nb"),
        (json!({"content": [text(r#"{"s": "\u00e9\n"}"#)], "structuredContent": {"s": "é\n"}}), r#"{"s": "\u00e9\n"}"#),
        (json!({"content": [text("2 rows")], "structuredContent": {"ids": [2, 7]}}), "2 rows\n{\"ids\":[2,7]}"),
        (json!({"content": [{"type": "resource_link", "name": "a", "uri": "file:///a"}]}), "[a](file:///a)"),
        (json!({"content": [{"type": "resource", "resource": {"uri": "file:///a", "text": "hi"}}]}), "file:///a:\nhi"),
        (json!({"content": [{"type": "audio", "data": "AAAA", "mimeType": "audio/wav"}]}), &left_out("audio/wav")),
        (json!({"content": [{"type": "image", "data": "AAAA", "mimeType": "image/png"}]}), &left_out("image/png")),
    ] {
        let (tool, arguments) = give(&result);
        assert_eq!(agent.run(&tools, tool, arguments).await.unwrap(), told, "{result}");
    }
}

#[tokio::test]
async fn is_error_goes_to_the_model_and_counts_as_an_effect_that_happened() {
    let scripted = Scripted::new();
    let (agent, tools) = (Agent::new(), all_tools(scripted.stdio().connect().await).await);
    let call = give(&json!({"content": [text("card declined")], "isError": true}));
    assert_has(agent.steps(&tools, "order 1", &[call.clone(), call]).await.unwrap(), "card declined");
    assert_eq!(scripted.runs(), ["give"]);
    assert!(agent.client.in_doubt().await.unwrap().is_empty());
}

#[tokio::test]
async fn a_long_result_is_left_out_and_an_endless_one_is_not_read() {
    let (piped, posted, streamed) = (Scripted::new(), Scripted::new(), Scripted::new());
    streamed.set("events", "");
    for server in [
        piped.stdio().connect().await,
        posted.listen().http().connect().await,
        streamed.listen().http().connect().await,
    ] {
        let (agent, tools) = (Agent::new(), all_tools(server).await);
        assert_has(
            agent.run(&tools, "huge", json!({"count": 1 << 20})).await.unwrap(),
            "It succeeded. Its result is left out",
        );
        assert_eq!(agent.run(&tools, "huge", json!({"count": 17 << 20})).await.unwrap_err().kind(), ErrorKind::Tool);
        assert_eq!(agent.told(&tools, "pay").await, "pay got {}");
    }
}

#[tokio::test]
async fn an_image_is_sent_as_the_type_that_its_bytes_show() {
    let scripted = Scripted::new();
    let (agent, tools) = (Agent::new(), all_tools(scripted.stdio().connect().await).await);
    let wrapped = format!("{}\n{}", &PIXEL[..40], &PIXEL[40..]);
    let (tool, arguments) =
        give(&json!({"content": [text("a dot"), {"type": "image", "data": wrapped, "mimeType": "image/jpeg"}]}));
    assert_has(agent.run(&tools, tool, arguments).await.unwrap(), "a dot");
    assert_has(agent.model.requests()[1].body(), &format!("data:image/png;base64,{PIXEL}"));
}
