//! Decodes any response whole and in pieces, which must come to the same.
//!
//! An input is a byte each for the protocol, the request and the size limit, then `STATUS|name:value|...` on one
//! line, then the body.

#![no_main]

use std::iter;
use std::sync::LazyLock;

use http::header::{DATE, HeaderMap, HeaderName, HeaderValue};
use libfuzzer_sys::fuzz_target;
use resilience_runtime::fuzzing::{Protocol, Request};

static PROTOCOLS: LazyLock<[Protocol; 5]> = LazyLock::new(Protocol::all);

fuzz_target!(|input: &[u8]| {
    let [protocol, request, limit, rest @ ..] = input else { return };
    let Some(line_end) = rest.iter().position(|&byte| byte == b'\n') else { return };
    let ((status, headers), body) = (head(&rest[..line_end]), &rest[line_end + 1..]);
    let decode = |pieces: &mut dyn Iterator<Item = &[u8]>| {
        let request = pick(&[Request::Text, Request::Tools, Request::TwoVectors], *request);
        pick(&PROTOCOLS[..], *protocol).decode(*request, (status, &headers), 1 << (limit % 21), pieces)
    };

    let whole = decode(&mut iter::once(body));
    assert_eq!(whole, decode(&mut body.chunks(1)), "byte by byte");

    let (mut rng, mut rest) = (fastrand::Rng::with_seed(input.iter().copied().map(u64::from).sum()), body);
    let mut pieces = iter::from_fn(|| match rest.len() {
        0 => None,
        left => rest.split_off(..rng.usize(..120).min(left)),
    });
    assert_eq!(whole, decode(&mut pieces), "in random pieces");
});

fn pick<T>(choices: &[T], byte: u8) -> &T {
    &choices[usize::from(byte) % choices.len()]
}

fn head(line: &[u8]) -> (u16, HeaderMap) {
    let line = String::from_utf8_lossy(line);
    let mut fields = line.split('|');
    let status = fields.next().and_then(|status| status.parse().ok()).unwrap_or(200);
    let header = |field: &str| {
        let (name, value) = field.split_once(':')?;
        Some((name.parse::<HeaderName>().ok()?, value.parse().ok()?))
    };
    let mut headers: HeaderMap = fields.filter_map(header).collect();
    // Without a date, hints count from the system's clock, and no two runs would agree.
    headers.insert(DATE, HeaderValue::from_static("Tue, 01 Dec 2026 12:00:00 GMT"));
    (status, headers)
}
