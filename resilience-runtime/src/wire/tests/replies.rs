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
        Api::Converse => unreachable!("its streams are frames"),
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

#[test]
fn any_vendors_finish_reason_means_the_same_in_every_protocol() {
    for api in APIS {
        for reason in ["PROHIBITED_CONTENT", "content_filtered", "guardrail_intervened", "ERROR_TOXIC", "SPII", "nsfw"]
        {
            assert!(matches!(decode(api, &whole(api, Some(reason))).unwrap().stop, Stop::Filtered(_)), "{reason}");
        }
        for reason in ["error_finish", "upstream_failure", "malformed_tool_use", "CANCELLED", "timeout", "crashed"] {
            assert_eq!(decode(api, &whole(api, Some(reason))).unwrap_err().kind, ErrorKind::Server, "{reason}");
        }
    }
    let masked = json!({ "choices": [{ "message": {}, "finish_reason": "stop", "native_finish_reason": "SAFETY" }] });
    assert!(matches!(decode(Api::Chat, &masked.to_string()).unwrap().stop, Stop::Filtered(_)));
}

#[test]
fn a_turn_that_ends_for_tools_needs_a_call() {
    for (api, reason) in
        [(Api::Chat, "tool_calls"), (Api::Chat, "function_call"), (Api::Chat, "tools"), (Api::Anthropic, "tool_use")]
    {
        let reply = whole(api, Some(reason));
        assert_eq!(decode(api, &reply).unwrap_err().kind, ErrorKind::Server);
        let typed = ModelRequest::Chat(ChatRequest { output: Some(&shape::<u8>()), ..ChatRequest::default() });
        let mut decoder = endpoint(&spec_of(api)).decoder(&typed, 200, &HeaderMap::new(), LIMIT);
        assert_eq!(drive(&mut decoder, [reply.as_bytes()]).unwrap().text, "hi");
    }
}

#[test]
fn using_every_token_is_truncation_wherever_the_server_may_not_say_so() {
    let stop = |base_url: Option<&str>, max_tokens, text: &str, output: Option<&Shape>| {
        let reply = json!({ "status": "completed", "usage": { "input_tokens": 9, "output_tokens": 20 },
            "output": [{ "type": "message", "content": [{ "text": text }] }] });
        let spec = ModelSpec { base_url: base_url.map(str::to_owned), ..spec_of(Api::Responses) };
        let parameters = &resilience_policy::Parameters { max_tokens, ..Default::default() };
        let model_request = ModelRequest::Chat(ChatRequest { parameters, output, ..ChatRequest::default() });
        drive(
            &mut endpoint(&spec).decoder(&model_request, 200, &HeaderMap::new(), LIMIT),
            [reply.to_string().as_bytes()],
        )
        .unwrap()
        .stop
    };
    let (compatible, list) = (Some("http://h/v1"), shape::<Vec<u8>>());
    assert_eq!(stop(compatible, Some(20), "Once upon a", None), Stop::Length);
    assert_eq!(stop(compatible, Some(20), "[1,", Some(&list)), Stop::Length);
    assert_eq!(stop(compatible, Some(20), "[1]", Some(&list)), Stop::Done);
    assert_eq!(stop(compatible, Some(21), "The end.", None), Stop::Done);
    assert_eq!(stop(None, Some(20), "The end.", None), Stop::Done);
}

#[test]
fn cached_input_is_counted_once_under_any_name() {
    let counts = |api, stream: &[Value]| {
        let mut decoder = decoder(api, 200, &HeaderMap::new());
        decoder.feed(events(stream).as_bytes()).unwrap();
        let usage = decoder.usage();
        [usage.input_tokens, usage.cached_tokens, usage.cache_write_tokens]
    };
    for usage in [
        json!({ "prompt_tokens": 100, "cache_read_input_tokens": 30, "cache_creation_input_tokens": 60,
            "prompt_tokens_details": { "cached_tokens": 0, "cache_creation_tokens": 60 } }),
        json!({ "prompt_tokens": 100, "cached_tokens": 30, "cache_write_tokens": 60 }),
        json!({ "prompt_tokens": 100, "cacheReadInputTokens": 30, "cacheWriteInputTokens": 60 }),
        json!({ "prompt_tokens": 100, "prompt_token_details": { "cached_tokens": 30, "cache_write_tokens": 60 } }),
        json!({ "prompt_tokens": 10, "cache_read_input_tokens": 30, "cache_creation_input_tokens": 60 }),
        json!({ "prompt_tokens": 40, "prompt_tokens_details": { "cached_tokens": 30 }, "cache_creation_input_tokens": 60 }),
    ] {
        assert_eq!(counts(Api::Chat, &[json!({ "usage": usage })]), [100, 30, 60], "{usage}");
    }
    let excluded = json!({ "prompt_tokens": 70, "completion_tokens": 5, "total_tokens": 105, "cached_tokens": 30 });
    assert_eq!(counts(Api::Chat, &[json!({ "usage": excluded })]), [100, 30, 0]);
    let anthropic = |first: Value, last: Value| {
        let start = json!({ "type": "message_start", "message": { "usage": first } });
        counts(Api::Anthropic, &[start, json!({ "type": "message_delta", "usage": last })])
    };
    let usage = |input, read| json!({ "input_tokens": input, "cache_read_input_tokens": read });
    assert_eq!(anthropic(usage(100, 0), usage(0, 100)), [100, 100, 0]);
    assert_eq!(anthropic(usage(10, 90), usage(0, 90)), [100, 90, 0]);
    assert_eq!(anthropic(usage(100, 0), usage(10, 90)), [100, 90, 0]);
}
