//! What each protocol's replies mean.

use super::*;
use crate::types::Usage;

#[test]
fn every_protocol_gives_text_reasoning_calls_and_usage() {
    for api in APIS {
        let mut decoder = decoder(api, 200, &HeaderMap::new());
        let reply = drive(&mut decoder, [events(&turn(api)).as_bytes()]).unwrap();
        let [call] = &reply.calls[..] else { panic!("{reply:?}") };
        assert_eq!((&*reply.text, &*reply.reasoning, &reply.stop), (&*TEXT.concat(), "hm", &Stop::Done), "{api:?}");
        assert_eq!((&*call.name, &*call.arguments), ("f", ARGUMENTS));
        assert_eq!(decoder.usage(), Usage { cached_tokens: 3, reasoning_tokens: 2, ..Usage::new(11, 7) }, "{api:?}");
    }
}

fn whole(api: Api, reason: Option<&str>) -> String {
    let reply = match api {
        Api::Chat => json!({ "choices": [{ "message": { "content": "hi" }, "finish_reason": reason }] }),
        Api::Responses => json!({ "status": reason.map(|_| "incomplete"), "incomplete_details": { "reason": reason },
            "output": [{ "type": "message", "content": [{ "type": "output_text", "text": "hi" }] }], "error": null }),
        Api::Anthropic => json!({ "content": [{ "type": "text", "text": "hi" }], "stop_reason": reason }),
        Api::Gemini => candidate(json!([{ "text": "hi" }]), reason),
    };
    format!("\n\n{reply:#}")
}

#[test]
fn whole_replies_need_no_finish_reason() {
    for api in APIS {
        assert_eq!(decode(api, &whole(api, None)).unwrap().text, "hi");
    }
    let array = Value::from(turn(Api::Gemini)).to_string();
    assert_eq!(decode(Api::Gemini, &array), decode(Api::Gemini, &events(&turn(Api::Gemini))));
    let last = turn(Api::Responses).pop().unwrap();
    assert_eq!(
        decode(Api::Responses, &last["response"].to_string()),
        decode(Api::Responses, &events(&turn(Api::Responses)))
    );
}

#[test]
fn finish_reasons_have_their_meanings() {
    let cases = [
        (Api::Chat, "stop eos something_new", "done"),
        (Api::Chat, "length model_length", "length"),
        (Api::Chat, "content_filter", "filtered"),
        (Api::Chat, "error abort insufficient_system_resource", "server"),
        (Api::Responses, "max_output_tokens reasoning_deadline_exceeded", "length"),
        (Api::Responses, "content_filter", "filtered"),
        (Api::Anthropic, "end_turn stop_sequence something_new", "done"),
        (Api::Anthropic, "max_tokens model_context_window_exceeded pause_turn", "length"),
        (Api::Anthropic, "refusal", "filtered"),
        (Api::Anthropic, "schema_enforcement_failed", "server"),
        (Api::Gemini, "STOP SOMETHING_NEW", "done"),
        (Api::Gemini, "MAX_TOKENS CONTINUATION", "length"),
        (Api::Gemini, "SAFETY RECITATION IMAGE_SAFETY MODEL_ARMOR", "filtered"),
        (Api::Gemini, "MALFORMED_FUNCTION_CALL OTHER", "server"),
        (Api::Gemini, "MISSING_THOUGHT_SIGNATURE", "invalid_request"),
        (Api::Gemini, "PUP_LIMITED_DISABLED", "auth"),
    ];
    for (api, reasons, expected) in cases {
        for reason in reasons.split(' ') {
            let meaning = match decode(api, &whole(api, Some(reason))).map(|reply| reply.stop) {
                Ok(Stop::Done) => "done",
                Ok(Stop::Length) => "length",
                Ok(Stop::Filtered(_)) => "filtered",
                Err(failure) => failure.kind.as_str(),
            };
            assert_eq!(meaning, expected, "{reason}");
        }
    }
}

#[test]
fn a_refusal_is_filtered_and_quoted() {
    let chat = [chunk(json!({ "refusal": "I can" }), None), chunk(json!({ "refusal": "not." }), Some("stop"))];
    let responses =
        json!({ "output": [{ "type": "message", "content": [{ "type": "refusal", "refusal": "I cannot." }] }] });
    for reply in [decode(Api::Chat, &events(&chat)), decode(Api::Responses, &responses.to_string())] {
        assert_eq!(reply.unwrap().stop, Stop::Filtered("the model refused: I cannot.".to_owned()));
    }
}

#[test]
fn the_final_answer_starts_after_the_commentary() {
    let message = |phase, text| json!({ "type": "message", "phase": phase, "content": [{ "text": text }] });
    let output = json!({ "output": [message("commentary", "Let me see."), message("final_answer", "{}")] });
    let reply = decode(Api::Responses, &output.to_string()).unwrap();
    assert_eq!((&*reply.text, &reply.text[reply.answer_from..]), ("Let me see.{}", "{}"));
}

#[test]
fn responses_are_read_whichever_of_their_three_tellings_arrive() {
    let full = turn(Api::Responses);
    let expected = decode(Api::Responses, &events(&full)).unwrap();
    let bare_ending = json!({ "type": "response.completed", "response": { "output": [] } });
    for (left_out, bare) in [(".delta", false), (".delta", true), (".done", false), (".done", true), (".added", false)]
    {
        let mut stream = full.clone();
        stream.retain(|event| !event["type"].as_str().unwrap().ends_with(left_out));
        if bare {
            *stream.last_mut().unwrap() = bare_ending.clone();
        }
        let reply = decode(Api::Responses, &events(&stream)).unwrap();
        assert_eq!((&reply.text, &reply.calls), (&expected.text, &expected.calls), "{left_out}");
    }
}

#[test]
fn novelties_and_odd_types_do_not_fail_a_good_reply() {
    for api in APIS {
        let mut stream = turn(api);
        for event in &mut stream {
            (event["id"], event["novel"], event["error"]) = (json!(7), json!([[{ "a": null }]]), Value::Null);
        }
        stream.insert(
            2,
            json!({ "type": "response.novel", "delta": 1, "item": "x", "message": 2, "usage": "none", "error": {} }),
        );
        assert_eq!(decode(api, &events(&stream)), decode(api, &events(&turn(api))), "{api:?}");
    }
}

#[test]
fn compatible_servers_are_read_in_their_own_ways() {
    let blocks = json!([{ "type": "thinking", "thinking": [{ "type": "text", "text": "hm" }] }, { "type": "text", "text": "a" }]);
    let usage = json!({ "prompt_tokens": "4", "completion_tokens": 2.0, "total_tokens": 9,
        "completion_tokens_details": { "reasoning_tokens": 3 }, "prompt_tokens_details": [] });
    let stream = [
        chunk(json!({ "content": blocks }), Some("")),
        json!({ "choices": [{ "index": 1, "delta": { "content": "another answer" }, "finish_reason": "length" }] }),
        json!({ "choices": [{ "delta": { "content": "b" }, "message": { "content": "ab" }, "finish_reason": "stop" }] }),
        json!({ "choices": null, "x_groq": { "id": "req_1", "usage": usage } }),
    ];
    let mut decoder = decoder(Api::Chat, 200, &HeaderMap::new());
    let reply = drive(&mut decoder, [events(&stream).as_bytes()]).unwrap();
    assert_eq!((&*reply.text, &*reply.reasoning, reply.stop), ("ab", "hm", Stop::Done));
    assert_eq!(decoder.usage(), Usage { reasoning_tokens: 3, ..Usage::new(4, 5) });
    assert_eq!(decoder.take_request_id().as_deref(), Some("req_1"));
}
