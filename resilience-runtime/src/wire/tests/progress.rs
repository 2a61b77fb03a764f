//! What counts as a token, and when a model is known to be at work.

use super::*;

/// Feeds each event by itself, and checks whether it was a token and whether the model is thinking after it.
fn check(api: Api, steps: &[(Value, bool, bool)]) {
    let mut decoder = decoder(api, 200, &HeaderMap::new());
    for (event, token, thinking) in steps {
        let decoded = decoder.feed(events(std::slice::from_ref(event)).as_bytes()).unwrap();
        assert_eq!((decoded.token, decoded.thinking), (*token, *thinking), "{event}");
        let ping = decoder.feed(b": ping\n\nevent: ping\ndata: {\"type\":\"ping\"}\n\n").unwrap();
        assert_eq!((ping.token, ping.thinking), (false, *thinking), "a ping after {event}");
    }
}

#[test]
fn a_block_or_item_is_thinking_until_it_closes() {
    for kind in ["thinking", "redacted_thinking", "tool_use", "server_tool_use"] {
        let start = json!({ "type": "content_block_start", "index": 0, "content_block": { "type": kind } });
        let blank =
            json!({ "type": "content_block_delta", "index": 0, "delta": { "thinking": "\n", "partial_json": " " } });
        let stop = json!({ "type": "content_block_stop", "index": 0 });
        check(Api::Anthropic, &[(start, true, true), (blank, false, true), (stop, true, false)]);
    }
    for kind in ["reasoning", "function_call", "web_search_call"] {
        let item = |event: &str, index: u8| json!({ "type": format!("response.output_item.{event}"), "output_index": index, "item": { "type": kind } });
        let blank = json!({ "type": "response.function_call_arguments.delta", "output_index": 0, "delta": " " });
        check(
            Api::Responses,
            &[
                (item("added", 0), true, true),
                (blank, false, true),
                (item("added", 1), true, true),
                (item("done", 0), true, true),
                (item("done", 1), true, false),
            ],
        );
    }
}

#[test]
fn reasoning_that_nothing_closes_lasts_until_the_answer() {
    let reasoning = json!({ "type": "response.output_item.added", "item": { "type": "reasoning" } });
    for (api, thought) in [
        (Api::Chat, chunk(json!({ "reasoning_content": "hm" }), None)),
        (Api::Chat, chunk(json!({ "reasoning_details": [{ "type": "reasoning.encrypted", "data": "c2ln" }] }), None)),
        (Api::Gemini, candidate(json!([{ "text": "hm", "thought": true }]), None)),
        (Api::Responses, reasoning),
    ] {
        check(api, &[(thought, true, true), (text_event(api, "\n"), false, true), (text_event(api, "a"), true, false)]);
    }
}

#[test]
fn a_chat_call_is_thinking_until_its_arguments_close() {
    let call = |function: Value| chunk(json!({ "tool_calls": [{ "index": 0, "function": function }] }), None);
    let arguments = |text: &str| call(json!({ "arguments": text }));
    let named = (call(json!({ "name": "f" })), true, true);
    check(
        Api::Chat,
        &[named.clone(), (arguments("{"), true, true), (arguments("\n "), false, true), (arguments("}"), true, false)],
    );
    check(Api::Chat, &[named, (chunk(json!({}), Some("tool_calls")), true, false)]);
}

#[test]
fn white_space_is_no_token_but_stays_in_the_text() {
    for api in APIS {
        let mut decoder = decoder(api, 200, &HeaderMap::new());
        let mut token = |text| decoder.feed(events(&[text_event(api, text)]).as_bytes()).unwrap().token;
        assert_eq!([" \n", "a ", "\u{a0}\t", "é"].map(&mut token), [false, true, false, true]);
        assert_eq!(decoder.text(), " \na \u{a0}\té");
    }
}
