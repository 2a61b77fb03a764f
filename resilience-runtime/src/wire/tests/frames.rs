//! ConverseStream's binary frames.

use super::*;

fn sealed(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(crc32fast::hash(&bytes).to_be_bytes());
    bytes
}

fn prelude(total: usize, headers: usize) -> Vec<u8> {
    sealed([total, headers].map(|length| (length as u32).to_be_bytes()).concat())
}

fn frame(headers: &[u8], payload: &[u8]) -> Vec<u8> {
    sealed([&prelude(16 + headers.len() + payload.len(), headers.len()), headers, payload].concat())
}

fn strings(pairs: &[(&str, &str)]) -> Vec<u8> {
    let header = |(name, value): &(&str, &str)| {
        [&[name.len() as u8], name.as_bytes(), &[7, 0, value.len() as u8], value.as_bytes()].concat()
    };
    pairs.iter().flat_map(header).collect()
}

fn event(name: &str, payload: Value) -> Vec<u8> {
    frame(&strings(&[(":event-type", name), (":message-type", "event")]), payload.to_string().as_bytes())
}

fn delta(index: u8, delta: Value) -> Vec<u8> {
    event("contentBlockDelta", json!({ "contentBlockIndex": index, "delta": delta, "p": "abc" }))
}

fn start(index: u8, call: Value) -> Vec<u8> {
    event("contentBlockStart", json!({ "contentBlockIndex": index, "start": { "toolUse": call } }))
}

fn stop(reason: &str) -> Vec<u8> {
    event("messageStop", json!({ "stopReason": reason }))
}

/// The same turn as [`turn`].
fn frames() -> Vec<Vec<u8>> {
    let (head, tail) = ARGUMENTS.split_at(5);
    vec![
        event("messageStart", json!({ "role": "assistant" })),
        delta(0, json!({ "reasoningContent": { "text": "hm" } })),
        delta(0, json!({ "reasoningContent": { "signature": "c2ln" } })),
        event("contentBlockStop", json!({ "contentBlockIndex": 0 })),
        delta(1, json!({ "text": TEXT[0] })),
        delta(1, json!({ "text": TEXT[1] })),
        start(2, json!({ "toolUseId": "own.1", "name": "f" })),
        delta(2, json!({ "toolUse": { "input": head } })),
        delta(2, json!({ "toolUse": { "input": tail } })),
        stop("tool_use"),
        event("metadata", json!({ "usage": { "inputTokens": 8, "cacheReadInputTokens": 3, "outputTokens": 7 } })),
    ]
}

fn read<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Result<Reply, Failure> {
    drive(&mut decoder(Api::Converse, 200, &HeaderMap::new()), pieces)
}

#[test]
fn a_turn_is_read_and_its_silent_parts_count_as_thinking() {
    let mut decoder = decoder(Api::Converse, 200, &HeaderMap::new());
    let thinking: Vec<_> = frames().iter().map(|frame| u8::from(decoder.feed(frame).unwrap().thinking)).collect();
    assert_eq!(thinking, [0, 1, 1, 0, 0, 0, 1, 1, 1, 0, 0]);
    let (reply, usage) = (decoder.finish().unwrap(), decoder.usage());
    assert_eq!((reply.text, &*reply.reasoning, &*reply.calls[0].arguments), (TEXT.concat(), "hm", ARGUMENTS));
    assert_eq!((usage.input_tokens, usage.cached_tokens, usage.output_tokens), (11, 3, 7));
}

#[test]
fn no_changed_bit_and_no_early_end_gives_an_answer() {
    let stream = frames()[..10].concat();
    for at in 0..stream.len() {
        let mut changed = stream.clone();
        changed[at] ^= 1 << (at % 8);
        for bytes in [&changed[..], &stream[..at]] {
            assert_eq!(read([bytes]).unwrap_err().kind, ErrorKind::Server, "byte {at}");
        }
    }
}

/// The damage is sealed with good checksums, so that it reaches the headers and the events.
#[test]
fn any_stream_reads_the_same_in_any_pieces() {
    let (mut rng, mut answers) = (fastrand::Rng::with_seed(20), 0);
    for _ in 0..1000 {
        let mut frames = frames();
        for _ in 0..rng.usize(..3) {
            let (at, other) = (rng.usize(..frames.len()), rng.usize(..frames.len()));
            match rng.u8(..4) {
                0 => drop(frames.remove(at)),
                1 => frames.insert(at, frames[other].clone()),
                2 => frames[at] = frame(&frames[other][12..rng.usize(12..frames[other].len())], b"{}"),
                _ => {
                    let mut content = frames[at][..frames[at].len() - 4].to_vec();
                    let byte = rng.usize(11..content.len());
                    content[byte] = rng.u8(..);
                    frames[at] = sealed(content);
                }
            }
        }
        let stream = frames.concat();
        let whole = read([&stream[..]]);
        assert_eq!(whole, read(stream.chunks(rng.usize(1..200))));
        answers += usize::from(whole.is_ok());
    }
    assert!((300..900).contains(&answers), "{answers}");
}

#[test]
fn a_frame_over_the_limit_is_refused_at_its_prelude() {
    let failure = decoder(Api::Converse, 200, &HeaderMap::new()).feed(&prelude(LIMIT + 1, 0)).unwrap_err();
    assert!(failure.message.contains("reply_bytes"), "{failure:?}");
}

#[test]
fn a_second_generation_or_a_call_without_its_start_is_no_answer() {
    let (all, other) = (frames(), start(2, json!({ "toolUseId": "other", "name": "f" })));
    for stream in [[&all[..5], &all[..]], [&all[..6], &all[7..]], [&all[..8], &[other, stop("tool_use")]]] {
        assert_eq!(read([&stream.concat().concat()[..]]).unwrap_err().kind, ErrorKind::Server);
    }
}

#[test]
fn a_tool_that_bedrock_runs_is_no_call() {
    let stream = [
        start(0, json!({ "toolUseId": "t", "name": "nova_grounding", "type": "server_tool_use" })),
        delta(0, json!({ "toolUse": { "input": "{}" } })),
        delta(1, json!({ "text": "found" })),
        stop("end_turn"),
    ];
    let reply = read([&stream.concat()[..]]).unwrap();
    assert_eq!((&*reply.text, reply.calls.len()), ("found", 0));
}

#[test]
fn an_exception_has_the_kind_of_the_same_error_before_the_stream() {
    use ErrorKind::*;
    for (status, name, message, kind) in [
        (429, "throttlingException", "Too many tokens, please wait before trying again.", RateLimited),
        (429, "throttlingException", "Too many tokens", RateLimited),
        (429, "throttlingException", "Too many tokens per day, please wait before trying again.", Quota),
        (400, "serviceQuotaExceededException", "Your request exceeds the service quota.", RateLimited),
        (429, "modelNotReadyException", "Later.", Overloaded),
        (503, "serviceUnavailableException", "Too many connections", Overloaded),
        (400, "validationException", "Input is too long for requested model.", ContextLength),
        (400, "validationException", "Malformed input request: expected maxLength: 9, actual: 10", ContextLength),
        (400, "validationException", "#/tools/0/name: expected maxLength: 64", InvalidRequest),
        (400, "IncompleteSignature", "No.", Auth),
        (408, "modelTimeoutException", "Slow.", Timeout),
        (424, "modelStreamErrorException", "Broken.", Server),
    ] {
        let body = json!({ "message": message }).to_string();
        let exception = frame(&strings(&[(":message-type", "exception"), (":exception-type", name)]), body.as_bytes());
        let named = format!("com.amazon#{name}:http://internal/").parse().unwrap();
        let headers = HeaderMap::from_iter([(http::HeaderName::from_static("x-amzn-errortype"), named)]);
        let before = drive(&mut decoder(Api::Converse, status, &headers), [body.as_bytes()]);
        assert_eq!([read([&exception[..]]).unwrap_err().kind, before.unwrap_err().kind], [kind; 2], "{message}");
    }
}
