//! Tool calls: joining their fragments, and sending them back.

use super::*;
use crate::types::{Part, Role, ToolCall, ToolResult};

/// Each fragment is an index (negative for none), an id, a name and arguments.
fn joined(fragments: &[(i8, &str, &str, &str)]) -> String {
    let event = |&(index, id, name, arguments): &(i8, &str, &str, &str)| {
        let call = json!({ "index": (index >= 0).then_some(index), "id": id, "function": { "name": name, "arguments": arguments } });
        chunk(json!({ "tool_calls": [call] }), None)
    };
    let stream = events(&fragments.iter().map(event).collect::<Vec<_>>()) + "data: [DONE]\n\n";
    let calls = decode(Api::Chat, &stream).unwrap().calls;
    assert!(
        calls.iter().all(|call| !call.id.is_empty() && calls.iter().filter(|other| other.id == call.id).count() == 1)
    );
    calls.iter().map(|call| format!("{}{}", call.name, call.arguments)).collect::<Vec<_>>().join(" ")
}

#[test]
fn fragments_are_joined_however_a_server_labels_them() {
    let two = "f[1] g[2]";
    assert_eq!(joined(&[(0, "a", "f", "["), (1, "b", "g", "["), (0, "", "", "1]"), (1, "", "", "2]")]), two);
    assert_eq!(joined(&[(0, "a", "f", "["), (0, "", "", "1]"), (0, "b", "g", ""), (0, "", "", "[2]")]), two);
    assert_eq!(joined(&[(0, "a", "f", "["), (0, "b", "g", "["), (0, "a", "", "1]"), (0, "b", "", "2]")]), two);
    assert_eq!(joined(&[(-1, "a", "f", "["), (-1, "", "", "1]"), (-1, "b", "g", "[2]")]), two);
    assert_eq!(joined(&[(0, "a", "f", "[1]"), (1, "a", "g", "[2]")]), two);
    assert_eq!(joined(&[(0, "", "f", "[1]"), (0, "", "g", "[2]"), (1, "", "", "")]), two);
    assert_eq!(joined(&[(0, "a", "f", "[1]"), (0, "b", "", ""), (0, "", "g", "[2]")]), two);
    assert_eq!(joined(&[(0, "a", "f", "["), (0, "a", "f", "1]"), (0, "a", "f", "")]), "f[1]");
    assert_eq!(joined(&[(0, "a", "f", "["), (0, "b", "", "1"), (0, "c", "", "]")]), "f[1]");
    assert_eq!(joined(&[(0, "a", "f", "["), (0, "", "", "1]"), (0, "a", "f", "[1]")]), "f[1]");
    assert_eq!(joined(&[(0, "a", "f", "[1]"), (1, "a", "f", "[2]")]), "f[1] f[2]");
    assert_eq!(joined(&[(0, "", "f", "[1]"), (0, "", "f", "[2,1]")]), "f[1] f[2,1]");
    assert_eq!(joined(&[(0, "", "f", "[1]"), (0, "", "f", ""), (0, "", "", "[2]")]), "f[1] f[2]");
    assert_eq!(joined(&[(0, "a", "f", "{}"), (0, "", "", "{\"a\":1}")]), "f{\"a\":1}");
    assert_eq!(joined(&[(0, "a", "look", ""), (0, "", "up", ""), (1, "b", "g", "null")]), "lookup{} g{}");
}

/// The turn and its results, as a journal would give them back.
fn recorded(reply: Reply) -> [Message; 2] {
    let result = |call: &ToolCall| {
        Part::ToolResult(ToolResult {
            images: Vec::new(),
            id: call.id.clone(),
            name: call.name.clone(),
            content: "3 jars".into(),
            is_error: false,
        })
    };
    let results = Message::new(Role::Tool, reply.calls.iter().map(result).collect());
    let parts = [Part::Text(reply.text)].into_iter().chain(reply.calls.into_iter().map(Part::ToolCall)).collect();
    let turn = Message { native: reply.native, ..Message::new(Role::Assistant, parts) };
    serde_json::from_value(json!([turn, results])).unwrap()
}

/// The request after `writer` has answered each of `replies`, as `reader` is sent it.
fn continued(writer: &ModelSpec, replies: &[&[Value]], reader: &ModelSpec, system: Option<&str>) -> Value {
    let tools = [ToolSpec { name: "f", description: "d", parameters: &shape::<u8>() }];
    let mut messages = vec![Message::user("a")];
    for reply in replies {
        let model_request = ModelRequest::Chat(ChatRequest { tools: &tools, ..ask(&messages) });
        let mut decoder = endpoint(writer).decoder(&model_request, 200, &HeaderMap::new(), LIMIT);
        messages.extend(recorded(drive(&mut decoder, [events(reply).as_bytes()]).unwrap()));
    }
    body(reader, ChatRequest { tools: &tools, system, ..ask(&messages) })
}

#[test]
fn a_model_gets_its_own_turn_back_as_it_wrote_it() {
    let (text, input) = (TEXT.concat(), json!({ "item": "rice" }));
    let expected = [
        json!([{ "role": "assistant", "content": text,
                 "reasoning_details": [{ "type": "reasoning.text", "index": 0, "text": "hm", "signature": "c2ln" }],
                 "tool_calls": [{ "id": "own.1", "type": "function", "function": { "name": "f", "arguments": ARGUMENTS } }] },
               { "role": "tool", "tool_call_id": "own.1", "content": "3 jars" }]),
        json!([{ "type": "reasoning", "id": "rs_1", "summary": [{ "type": "summary_text", "text": "hm" }], "encrypted_content": "c2ln" },
               { "type": "message", "role": "assistant", "content": text, "phase": "commentary" },
               { "type": "function_call", "call_id": "own.1", "name": "f", "arguments": ARGUMENTS },
               { "type": "function_call_output", "call_id": "own.1", "output": "3 jars" }]),
        json!([{ "role": "assistant", "content": [{ "type": "thinking", "thinking": "hm", "signature": "c2ln" },
                    { "type": "text", "text": text }, { "type": "tool_use", "id": "own.1", "name": "f", "input": input }] },
               { "role": "user", "content": [{ "type": "tool_result", "tool_use_id": "own.1", "content": "3 jars" }] }]),
        json!([{ "role": "model", "parts": [{ "text": text }, { "functionCall": { "name": "f", "args": input }, "thoughtSignature": "c2ln" }] },
               { "role": "user", "parts": [{ "functionResponse": { "name": "f", "response": { "output": "3 jars" } } }] }]),
    ];
    for ((api, field), expected) in APIS.into_iter().zip(["messages", "input", "messages", "contents"]).zip(expected) {
        let sent = continued(&spec_of(api), &[&turn(api)], &spec_of(api), None);
        assert_eq!(json!(sent[field].as_array().unwrap()[1..]), expected);
    }
}

#[test]
fn another_model_gets_new_ids_and_no_signature() {
    for (writer, reader) in APIS.into_iter().flat_map(|writer| APIS.map(|reader| (writer, reader))) {
        let other = ModelSpec { name: "other".into(), ..spec_of(reader) };
        let sent = continued(&spec_of(writer), &[&turn(writer), &turn(writer)], &other, None).to_string();
        let counts = ["c2ln", "own.1", "call00001", "call00002", "3 jars"].map(|part| sent.matches(part).count());
        assert_eq!(counts, [0, 0, 2, 2, 2], "{sent}");
        assert_eq!(sent.matches("skip_thought_signature_validator").count(), if reader == Api::Gemini { 2 } else { 0 });
    }
}

#[test]
fn an_id_that_a_model_reuses_is_rewritten() {
    let (spec, turn) = (spec_of(Api::Chat), turn(Api::Chat));
    assert_eq!(continued(&spec, &[&turn, &turn], &spec, None).to_string().matches("own.1").count(), 2);
}

#[test]
fn thinking_is_left_out_once_what_it_was_bound_to_has_changed() {
    let (spec, turn) = (spec_of(Api::Anthropic), turn(Api::Anthropic));
    let signatures = |system| continued(&spec, &[&turn, &turn], &spec, system).to_string().matches("c2ln").count();
    assert_eq!([signatures(None), signatures(Some("edited"))], [2, 0]);
}

#[test]
fn deepseek_gets_its_own_reasoning_or_a_placeholder() {
    let mut reply = turn(Api::Chat);
    reply.splice(1..4, [chunk(json!({ "reasoning_content": "hm" }), None)]);
    let reasoning = |writer| {
        continued(&spec(writer), &[&reply], &spec("deepseek"), None)["messages"][1]["reasoning_content"].clone()
    };
    assert_eq!([reasoning("deepseek"), reasoning("vllm")], ["hm", " "]);
}

#[test]
fn a_broken_call_is_legal_in_a_history_without_tools() {
    let call = ToolCall { id: "a".into(), name: "no such.tool".into(), arguments: r#"{"items": ["eg"#.into() };
    let messages = [&[Message::user("a")][..], &recorded(Reply { calls: vec![call], ..Reply::default() })].concat();
    for api in APIS {
        let sent = body(&spec_of(api), ask(&messages)).to_string();
        assert!(
            sent.contains("invalid_arguments") && sent.contains("no_such_tool") && !sent.contains("no such"),
            "{sent}"
        );
    }
}

#[test]
fn tools_are_strict_while_anthropics_allowance_lasts() {
    let (messages, plain, optional) = ([Message::user("a")], shape::<u8>(), shape::<Option<u8>>());
    for (parameters, allowed) in [(&plain, 20), (&optional, 16)] {
        let tools = [ToolSpec { name: "f", description: "", parameters }; 30];
        let sent = body(&spec("anthropic"), ChatRequest { tools: &tools, ..ask(&messages) });
        assert_eq!(sent["tools"].as_array().unwrap().iter().filter(|tool| tool["strict"] == true).count(), allowed);
    }
}

#[test]
fn roles_alternate_whatever_the_conversation() {
    let [call, result] = recorded(decode(Api::Chat, &events(&turn(Api::Chat))).unwrap());
    let messages = [Message::user("a"), Message::assistant(" "), Message::user("b"), call, result, Message::user("c")];
    let expected = [
        ("messages", "user assistant tool assistant user"),
        ("input", "user assistant - - assistant user"),
        ("messages", "user assistant user assistant user"),
        ("contents", "user model user model user"),
    ];
    for (api, (field, expected)) in APIS.into_iter().zip(expected) {
        let sent = body(&ModelSpec { name: "other".into(), ..spec_of(api) }, ask(&messages));
        let roles: Vec<_> =
            sent[field].as_array().unwrap().iter().map(|turn| turn["role"].as_str().unwrap_or("-")).collect();
        assert_eq!(roles.join(" "), expected);
        assert!(sent[field][0].to_string().contains(r"a\n\nb"));
    }
}

#[test]
fn thinking_stays_bound_when_earlier_turns_are_merged() {
    let tools = [ToolSpec { name: "f", description: "d", parameters: &shape::<u8>() }];
    let (spec, mut messages) = (spec_of(Api::Anthropic), vec![Message::user("a"), Message::user("b")]);
    let model_request = ModelRequest::Chat(ChatRequest { tools: &tools, ..ask(&messages) });
    let mut decoder = endpoint(&spec).decoder(&model_request, 200, &HeaderMap::new(), LIMIT);
    messages.extend(recorded(drive(&mut decoder, [events(&turn(Api::Anthropic)).as_bytes()]).unwrap()));
    assert!(body(&spec, ChatRequest { tools: &tools, ..ask(&messages) }).to_string().contains("c2ln"));
}

#[test]
fn reasoning_that_is_not_taken_back_is_no_mistake_of_the_callers() {
    for (api, message) in [
        (Api::Responses, "The encrypted content could not be verified."),
        (Api::Anthropic, "messages.1.content.0: Invalid `signature` in `thinking` block"),
        (Api::Gemini, "Corrupted thought signature."),
    ] {
        let turn = recorded(decode(api, &events(&turn(api))).unwrap());
        let fail = |messages: &[Message], message: &str| {
            let model_request = ModelRequest::Chat(ask(messages));
            let mut decoder = endpoint(&spec_of(api)).decoder(&model_request, 400, &HeaderMap::new(), LIMIT);
            let failure = drive(&mut decoder, [json!({ "message": message }).to_string().as_bytes()]).unwrap_err();
            (failure.kind, failure.no_retry)
        };
        assert_eq!(fail(&turn, message), (ErrorKind::Server, true));
        assert_eq!([fail(&[], message).0, fail(&turn, "Unknown field.").0], [ErrorKind::InvalidRequest; 2]);
    }
}
