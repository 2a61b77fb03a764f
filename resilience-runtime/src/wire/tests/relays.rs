//! Generations that restart, items that repeat, and snapshots where deltas belong.

use super::*;

/// The text and the calls, or the kind of the failure.
fn read(api: Api, stream: &[Value]) -> String {
    match decode(api, &events(stream)) {
        Ok(reply) => reply.calls.iter().fold(reply.text, |all, call| all + &call.name + &call.arguments),
        Err(failure) => failure.kind.to_string(),
    }
}

fn ending(api: Api) -> Value {
    match api {
        Api::Chat => chunk(json!({}), Some("stop")),
        Api::Responses => json!({ "type": "response.completed" }),
        Api::Anthropic => json!({ "type": "message_stop" }),
        Api::Converse => unreachable!("its streams are frames"),
        Api::Gemini => candidate(json!([]), Some("STOP")),
    }
}

fn ended(api: Api, parts: &[&[Value]]) -> String {
    read(api, &[parts.concat(), vec![ending(api)]].concat())
}

/// A generation's start, and then these events under its id.
fn generation(api: Api, id: &str, rest: &[Value]) -> Vec<Value> {
    let start = match api {
        Api::Chat => chunk(json!({ "role": "assistant" }), None),
        Api::Responses => json!({ "type": "response.created", "response": { "id": id } }),
        Api::Anthropic => json!({ "type": "message_start", "message": { "id": id } }),
        Api::Converse => unreachable!("its streams are frames"),
        Api::Gemini => text_event(api, ""),
    };
    let named = |event: &Value| {
        let mut named = json!({ if api == Api::Gemini { "responseId" } else { "id" }: id });
        named.as_object_mut().unwrap().extend(event.as_object().unwrap().clone());
        named
    };
    [start].iter().chain(rest).map(named).collect()
}

/// A call at index 0 whose arguments come in these pieces. Gemini sends the whole call for each.
fn call(api: Api, id: &str, pieces: &[&str]) -> Vec<Value> {
    let start = match api {
        Api::Chat => chunk(json!({ "tool_calls": [{ "index": 0, "id": id, "function": { "name": "f" } }] }), None),
        Api::Responses => json!({ "type": "response.output_item.added", "output_index": 0,
            "item": { "type": "function_call", "call_id": id, "name": "f" } }),
        Api::Anthropic => json!({ "type": "content_block_start", "index": 0,
            "content_block": { "type": "tool_use", "id": id, "name": "f", "input": {} } }),
        Api::Converse => unreachable!("its streams are frames"),
        Api::Gemini => text_event(api, ""),
    };
    let piece = |piece: &&str| match api {
        Api::Chat => chunk(json!({ "tool_calls": [{ "index": 0, "function": { "arguments": piece } }] }), None),
        Api::Responses => {
            json!({ "type": "response.function_call_arguments.delta", "output_index": 0, "delta": piece })
        }
        Api::Anthropic => json!({ "type": "content_block_delta", "index": 0, "delta": { "partial_json": piece } }),
        Api::Converse => unreachable!("its streams are frames"),
        Api::Gemini => candidate(json!([{ "functionCall": { "id": id, "name": "f", "args": piece } }]), None),
    };
    [start].into_iter().chain(pieces.iter().map(piece)).collect()
}

#[test]
fn a_second_generation_fails_the_reply_before_its_text_is_shown() {
    for api in APIS {
        let saying = |id, text| generation(api, id, &[text_event(api, text)]);
        let mut decoder = decoder(api, 200, &HeaderMap::new());
        decoder.feed(events(&saying("a", "Boil the le")).as_bytes()).unwrap();
        assert!(decoder.feed(events(&saying("b", "Roast them.")).as_bytes()).is_err(), "{api:?}");
        let calling = |id, arguments| generation(api, id, &call(api, id, &[arguments]));
        assert_eq!(ended(api, &[&calling("a", "[1]"), &calling("b", "[2]")]), "server", "{api:?}");
        assert_eq!(ended(api, &[&generation(api, "a", &[]), &saying("b", "Roast them.")]), "Roast them.", "{api:?}");
    }
}

#[test]
fn a_chat_server_may_vary_its_ids_and_repeat_its_role() {
    let saying = |id: &str, text| generation(Api::Chat, id, &[text_event(Api::Chat, text)]);
    let under_ids = |ids: [&str; 5]| ended(Api::Chat, &[&ids.map(|id| saying(id, "a").remove(1))]);
    assert_eq!(under_ids(["1", "2", "3", "4", "5"]), "aaaaa");
    assert_eq!(under_ids(["1", "1", "2", "3", "4"]), "aaaaa");
    let [now, later] = ["chatcmpl-1790000000", "chatcmpl-1790000001"];
    assert_eq!(under_ids([now, now, now, later, later]), "aaaaa");
    assert_eq!(ended(Api::Chat, &[&saying("a", "Boil the le"), &saying("a", "eks.")]), "Boil the leeks.");
    assert_eq!(ended(Api::Chat, &[&saying("a", "Boil the le"), &saying("a", "Boil the leeks.")]), "server");
    let summary = chunk(json!({ "content": "Boil the leeks." }), Some("stop"));
    assert_eq!(ended(Api::Chat, &[&saying("a", "Boil the leeks."), &[summary]]), "Boil the leeks.");
}

#[test]
fn a_text_that_comes_again_may_only_repeat_or_extend_itself() {
    let item = |text| json!({ "type": "message", "id": "m", "content": [{ "text": text }] });
    let block = json!({ "type": "content_block_start", "index": 1, "content_block": { "type": "text" } });
    let added = json!({ "type": "response.output_item.added", "item": item("") });
    let done = |text| json!({ "type": "response.output_item.done", "item": item(text) });
    for (again, expected) in [("Leek", "Leek"), ("Leek soup", "Leek soup"), ("Le", "server"), ("Kale", "server")] {
        for (api, start) in [(Api::Anthropic, &block), (Api::Responses, &added)] {
            let telling = |text| [start.clone(), text_event(api, text)];
            assert_eq!(ended(api, &[&telling("Leek"), &telling(again)]), expected, "{api:?}");
        }
        assert_eq!(
            ended(Api::Responses, &[&[text_event(Api::Responses, "Leek"), done("Leek"), done(again)]]),
            expected
        );
        let listed = json!({ "type": "response.completed", "response": { "output": [item("Leek"), item(again)] } });
        assert_eq!(read(Api::Responses, &[listed]), expected);
    }
    let deltas = |texts: [&str; 2]| texts.map(|text| text_event(Api::Responses, text));
    assert_eq!(ended(Api::Responses, &[&deltas(["Le", "ek"]), &[done("Leek soup")]]), "Leek soup");
    assert_eq!(ended(Api::Responses, &[&deltas(["Kale", "Leek"]), &[done("Leek")]]), "server");
}

#[test]
fn a_numbered_delta_is_read_once() {
    let numbered = |deltas: [(u8, &str); 3]| {
        let delta =
            |(number, text)| json!({ "type": "response.output_text.delta", "sequence_number": number, "delta": text });
        ended(Api::Responses, &[&deltas.map(delta)])
    };
    assert_eq!(numbered([(4, "a"), (4, "a"), (5, "a")]), "aa");
    assert_eq!(numbered([(0, "a"), (0, "a"), (0, "a")]), "aaa");
    assert_eq!(numbered([(4, "a"), (5, "b"), (4, "c")]), "server");
}

#[test]
fn a_call_that_comes_twice_or_in_snapshots_is_one_call() {
    let (eggs, both, other) = (r#"{"a":["eggs"]}"#, r#"{"a":["eggs","milk"]}"#, r#"{"a":["rice"]}"#);
    for api in APIS {
        for (again, expected) in [(eggs, format!("f{eggs}")), (both, format!("f{both}")), (other, "server".into())] {
            assert_eq!(ended(api, &[&call(api, "c", &[eggs]), &call(api, "c", &[again])]), expected, "{api:?}");
            assert_eq!(ended(api, &[&call(api, "c", &[eggs, again])]), expected, "{api:?}");
        }
        assert_eq!(ended(api, &[&call(api, "c", &[&both[..3], &both[..9], both])]), format!("f{both}"), "{api:?}");
    }
    for api in [Api::Chat, Api::Responses, Api::Anthropic] {
        assert_eq!(ended(api, &[&call(api, "c", &[r#"{"a":"#, r#"{"a":1}"#, "}"])]), r#"f{"a":{"a":1}}"#);
    }
}

#[test]
fn a_final_response_settles_which_calls_there_were() {
    let item = |id, arguments| json!({ "type": "function_call", "call_id": id, "name": "f", "arguments": arguments });
    let listing = |output: &[Value]| vec![json!({ "type": "response.completed", "response": { "output": output } })];
    let (a, b) = (call(Api::Responses, "a", &["[1]"]), call(Api::Responses, "b", &["[2]"]));
    let read = |parts: &[&[Value]]| read(Api::Responses, &parts.concat());
    assert_eq!(read(&[&a, &a, &b, &listing(&[item("a", "[1]"), item("b", "[2]")])]), "f[1]f[2]");
    assert_eq!(read(&[&listing(&[item("a", "[1]"), item("a", "[1]")])]), "f[1]");
    assert_eq!(read(&[&a, &b, &listing(&[item("b", "[2]")])]), "server");
}

#[test]
fn items_that_come_twice_go_back_once() {
    let once = turn(Api::Responses);
    let copies = |event: &Value| vec![event.clone(); if event["type"] == "response.output_item.done" { 2 } else { 1 }];
    let twice: Vec<_> = once.iter().flat_map(copies).collect();
    let [once, twice] = [once, twice].map(|stream| decode(Api::Responses, &events(&stream)).unwrap());
    assert_eq!((twice.text, twice.calls, twice.native), (once.text, once.calls, once.native));
}

#[test]
fn a_restart_under_the_same_id_shows_in_what_follows_the_role_or_the_finish_reason() {
    let (role, stop) = ([chunk(json!({ "role": "assistant" }), None)], [ending(Api::Chat)]);
    let text = |text| [text_event(Api::Chat, text)];
    assert_eq!(ended(Api::Chat, &[&role, &text("Boil."), &stop, &role, &text("Roast.")]), "server");
    assert_eq!(ended(Api::Chat, &[&role, &text("Boil."), &stop, &role]), "Boil.");
    let (first, second) = (call(Api::Chat, "a", &["[1]"]), call(Api::Chat, "b", &["[2]"]));
    assert_eq!(ended(Api::Chat, &[&role, &first, &role, &second]), "server");
    assert_eq!(ended(Api::Chat, &[&role, &first, &second]), "f[1]f[2]");
    for api in [Api::Chat, Api::Gemini] {
        let around_ending = |a, b| ended(api, &[&[text_event(api, a), ending(api), text_event(api, b)]]);
        assert_eq!(around_ending("Boil them.", "Boil them."), "server");
        assert_eq!(around_ending("Boil ", "them."), "Boil them.");
    }
}

#[test]
fn snapshots_of_a_text_are_never_joined() {
    for api in APIS {
        let saying = |pieces: &[&str]| ended(api, &[&pieces.iter().map(|it| text_event(api, it)).collect::<Vec<_>>()]);
        assert_eq!(saying(&["Boil", "Boil the", "Boil the leeks."]), "server");
        assert_eq!(saying(&["Boil the le", "Boil the leeks."]), "server");
        assert_eq!(saying(&["very ", "very good"]), "very very good");
        assert_eq!(saying(&["ha ha ha ", "ha ha ha ha"]), "ha ha ha ha ha ha ha");
    }
}

#[test]
fn arguments_that_may_be_a_snapshot_or_another_call_run_nothing() {
    let whole = |index: u8, id: &str, item: &str| {
        let call = json!({ "index": index, "id": id, "function": { "name": "f", "arguments": [item] } });
        chunk(json!({ "tool_calls": [call] }), None)
    };
    assert_eq!(ended(Api::Chat, &[&[whole(0, "", "egg"), whole(0, "", "eggplant")]]), "server");
    assert_eq!(ended(Api::Chat, &[&[whole(0, "a", "egg"), whole(1, "a", "eggplant")]]), "server");
    assert_eq!(ended(Api::Chat, &[&[whole(0, "", "egg"), whole(1, "", "eggplant")]]), r#"f["egg"]f["eggplant"]"#);
}

#[test]
fn a_call_without_an_id_is_a_repeat_under_its_signature_or_after_the_finish_reason() {
    let calling = |signature: &str, finish| {
        candidate(json!([{ "functionCall": { "name": "f", "args": [1] }, "thoughtSignature": signature }]), finish)
    };
    assert_eq!(ended(Api::Gemini, &[&[calling("s", None), calling("s", None)]]), "f[1]");
    assert_eq!(read(Api::Gemini, &[calling("", Some("STOP")), calling("", Some("STOP"))]), "f[1]");
    assert_eq!(ended(Api::Gemini, &[&[calling("s", None), calling("", None)]]), "f[1]f[1]");
}

#[test]
fn calls_that_come_only_in_a_last_message_are_read() {
    let message = json!({ "content": "Yes.", "tool_calls": [{ "function": { "name": "f", "arguments": "[1]" } }] });
    let last = json!({ "choices": [{ "message": message, "finish_reason": "stop" }] });
    assert_eq!(read(Api::Chat, &[text_event(Api::Chat, "Yes."), last]), "Yes.f[1]");
}

#[test]
fn the_three_tellings_of_a_response_must_agree() {
    let api = Api::Responses;
    let done =
        |index: u8, item: &Value| json!({ "type": "response.output_item.done", "output_index": index, "item": item });
    let listing = |item: &Value| json!({ "type": "response.completed", "response": { "output": [item] } });
    let message = |id, text| json!({ "type": "message", "id": id, "content": [{ "text": text }] });
    let after = |deltas: &[&str]| {
        let deltas: Vec<_> = deltas.iter().map(|text| text_event(api, text)).collect();
        ended(api, &[&deltas, &[done(0, &message("m", "Do not eat."))]])
    };
    assert_eq!([after(&["Do ", "eat."]), after(&["Do ", "not ", "not ", "eat."])], ["server"; 2]);
    assert_eq!(after(&["\n", "Do not eat.", "\n"]), "\nDo not eat.\n");
    let both = |listed| {
        read(api, &[done(0, &message("a", "Boil.")), done(1, &message("b", "Eat.")), listing(&message("b", listed))])
    };
    assert_eq!([both("Eat."), both("Boil. Eat.")], ["server", "Boil.Eat."]);
    let call = |id, arguments| json!({ "type": "function_call", "id": "i", "call_id": id, "name": "f", "arguments": arguments });
    assert_eq!(ended(api, &[&[done(0, &call("a", "[1]")), done(0, &call("b", "[1]"))]]), "f[1]");
    assert_eq!(read(api, &[done(0, &call("a", "[1]")), listing(&call("b", "[2]"))]), "server");
    assert_eq!(read(api, &[done(0, &call("a", "[1]")), listing(&call("b", "[ 1 ]"))]), "f[ 1 ]");
}
