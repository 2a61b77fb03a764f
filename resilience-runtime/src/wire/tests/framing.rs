//! Streams as servers and proxies really cut, pad and break them.

use super::*;

#[test]
fn a_reply_is_the_same_however_it_is_framed_and_cut() {
    let mut rng = fastrand::Rng::with_seed(1);
    for api in APIS {
        let plain = events(&turn(api)) + "data: [DONE]\n\n";
        let expected = decode(api, &plain).unwrap();
        let translations = [
            plain.replace('\n', "\r\n"),
            plain.replace('\n', "\r"),
            plain.replace("data: ", "data:"),
            plain.replace("\n\n", "\n"),
            plain.replace("\n\n", "\r\nevent: ping\r\ndata: not json\r\n"),
            plain.replace("data: {", "id: 1\n: ping\ndata: {\ndata: "),
            plain.replace("\n\n", "\n\nevent: ping\ndata: not json\n\n\n: more\n\ndata:\n\n"),
            format!("\u{feff}\n \n{plain}"),
            events(&turn(api)).trim_end().to_owned(),
            plain,
        ];
        for (translation, longest) in
            translations.iter().flat_map(|translation| [1, 2, 7, 90, 4000].map(|longest| (translation, longest)))
        {
            let pieces = random_pieces(translation.as_bytes(), longest, &mut rng);
            assert_eq!(
                drive(&mut decoder(api, 200, &HeaderMap::new()), pieces).as_ref(),
                Ok(&expected),
                "{translation}"
            );
        }
    }
}

#[test]
fn damaged_streams_never_panic_and_do_not_depend_on_their_cuts() {
    let mut rng = fastrand::Rng::with_seed(2);
    for api in APIS {
        let intact = events(&turn(api));
        for _ in 0..300 {
            let mut bytes = intact.clone().into_bytes();
            for _ in 0..rng.usize(1..4) {
                let at = rng.usize(..bytes.len());
                bytes[at] = rng.choice(*b"\n\r{}[]\":\\ 0\xff").unwrap();
            }
            bytes.truncate(rng.usize(..bytes.len() * 2));
            let whole = drive(&mut decoder(api, 200, &HeaderMap::new()), [&bytes[..]]);
            let pieces = random_pieces(&bytes, 30, &mut rng);
            let cut = drive(&mut decoder(api, 200, &HeaderMap::new()), pieces);
            assert_eq!(whole, cut, "{}", String::from_utf8_lossy(&bytes));
        }
    }
}

fn random_pieces<'a>(mut bytes: &'a [u8], longest: usize, rng: &mut fastrand::Rng) -> Vec<&'a [u8]> {
    std::iter::from_fn(
        || if bytes.is_empty() { None } else { bytes.split_off(..rng.usize(0..=longest).min(bytes.len())) },
    )
    .collect()
}

#[test]
fn a_stream_that_stops_before_its_finish_reason_has_failed() {
    for api in APIS {
        let half = events(&turn(api)[..4]);
        for body in [&half, &half[..half.len() - 9], "", ": ping\n\n", "upstream connect error"] {
            assert_eq!(decode(api, body).unwrap_err().kind, ErrorKind::Server, "{api:?} {body}");
        }
        assert_eq!(decode(api, &(half + "data: [DONE]\n\n")).is_ok(), api == Api::Chat);
    }
}

#[test]
fn a_cut_after_the_finish_reason_loses_only_usage() {
    let stream = events(&turn(Api::Chat));
    assert_eq!(decode(Api::Chat, &stream[..stream.len() - 20]), decode(Api::Chat, &stream));
}

#[test]
fn only_output_is_a_token() {
    let idle = [
        (Api::Chat, json!({ "choices": [], "prompt_filter_results": [] })),
        (Api::Chat, json!({ "choices": [{ "index": 0, "content_filter_results": { "error": { "code": "x" } } }] })),
        (Api::Chat, chunk(json!({ "reasoning": "", "tool_calls": [{ "index": 0 }], "reasoning_details": [{}] }), None)),
        (Api::Responses, json!({ "type": "keepalive" })),
        (Api::Anthropic, json!({ "type": "ping" })),
        (Api::Anthropic, json!({ "type": "content_block_start", "content_block": { "type": "text", "text": "" } })),
        (Api::Gemini, json!({ "usageMetadata": { "promptTokenCount": 1 } })),
    ];
    for (api, event) in idle {
        let mut decoder = decoder(api, 200, &HeaderMap::new());
        let mut token = |text: &str| decoder.feed(text.as_bytes()).unwrap().token;
        let quiet = events(&[event, text_event(api, "")]) + ": ping\n\n";
        assert!(!token(&events(&turn(api)[..1])));
        assert_eq!(
            [token(&quiet), token(&events(&[text_event(api, "a")])), token(&quiet)],
            [false, true, false],
            "{quiet}"
        );
    }
}

#[test]
fn phases_follow_the_finish_reason_and_the_end_marker() {
    let mut decoder = decoder(Api::Chat, 200, &HeaderMap::new());
    let steps = [
        events(&[text_event(Api::Chat, "a")]),
        events(&[chunk(json!({}), Some("stop"))]),
        "data: [DONE]\n\ndata: junk\n\n".into(),
    ];
    let phases = steps.map(|step| decoder.feed(step.as_bytes()).unwrap().phase);
    assert_eq!((phases, decoder.text()), ([Phase::Open, Phase::Complete, Phase::Ended], "a"));
}

#[test]
fn what_is_no_reply_is_a_server_failure() {
    let deep = format!(r#"{{"choices":[{{"delta":{{"content":{}"#, r#"[{"thinking":"#.repeat(50_000));
    for api in APIS {
        let garbled = format!("data: {{\"type\n\n{}", events(&turn(api)));
        for body in [
            "<html>Please sign in</html>",
            "{}",
            "[]",
            r#"{"status":"ok"}"#,
            r#"{"choices":[]}"#,
            &garbled,
            &deep,
            &"[".repeat(200_000),
        ] {
            assert_eq!(decode(api, body).unwrap_err().kind, ErrorKind::Server, "{api:?} {:.40}", body);
        }
    }
}

#[test]
fn floods_end_at_the_limit() {
    let call = |id: usize| chunk(json!({ "tool_calls": [{ "index": id, "function": { "name": "f" } }] }), None);
    let arguments = chunk(json!({ "tool_calls": [{ "function": { "arguments": "x".repeat(9000) } }] }), None);
    let mut floods = vec![
        (Api::Chat, 200, "data: xxxx".repeat(1000)),
        (Api::Chat, 200, "data: xxx\n".repeat(2000)),
        (Api::Chat, 200, "{".repeat(9000)),
        (Api::Chat, 500, " ".repeat(9000)),
        (Api::Chat, 200, events(&[arguments])),
        (Api::Chat, 200, events(&(0..2000).map(call).collect::<Vec<_>>())),
    ];
    floods.extend(APIS.map(|api| (api, 200, events(&[text_event(api, &"x".repeat(9000))]))));
    for (api, status, piece) in floods {
        let mut decoder = decoder(api, status, &HeaderMap::new());
        let failure = (0..130).find_map(|_| decoder.feed(piece.as_bytes()).err()).expect(&piece[..40]);
        assert!(
            failure.kind == ErrorKind::Server
                && ["limit", "more than"].iter().any(|word| failure.message.contains(word))
        );
    }
}

#[test]
fn an_event_with_no_blank_line_after_it_is_read_at_once() {
    for api in APIS {
        let event = events(&[text_event(api, "a")]).replace("\n\n", "\n");
        assert!(decoder(api, 200, &HeaderMap::new()).feed(event.as_bytes()).unwrap().token, "{api:?}");
    }
}

#[test]
fn a_character_that_is_cut_between_events_is_joined() {
    let escaped = |stream: &[Value]| events(stream).replace("HIGH", r"\ud83e").replace("LOW", r"\uDD55");
    for api in APIS {
        let mut decoder = decoder(api, 200, &HeaderMap::new());
        let pieces = [r"\ud83e HIGH", "LOWHIGH", "", "LOW HIGHLOW LOW"].map(|text| text_event(api, text));
        decoder.feed(escaped(&pieces).as_bytes()).unwrap();
        assert_eq!(decoder.text(), "\\ud83e 🥕🥕 🥕 \u{fffd}", "{api:?}");
    }
    let thought = |text| chunk(json!({ "reasoning_content": text }), None);
    let call =
        |text| chunk(json!({ "tool_calls": [{ "function": { "name": "f", "arguments": text } }] }), Some("stop"));
    let reply =
        decode(Api::Chat, &escaped(&[thought("HIGH"), thought("LOW"), call("[\"HIGH"), call("LOW\"]")])).unwrap();
    assert_eq!((&*reply.reasoning, &*reply.calls[0].arguments), ("🥕", "[\"🥕\"]"));
}
