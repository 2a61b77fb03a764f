//! Decodes ConverseStream's binary frames whole and in pieces, which must come to the same.
//!
//! No fuzzer guesses a checksum, so an input describes frames, and this seals them. It is a byte each for the size
//! limit and the size of a piece, then frames with `0xFF` between them. A frame is a byte for its damage, its headers,
//! `0xFE`, and its payload.

#![no_main]

use std::iter;
use std::sync::LazyLock;

use http::HeaderMap;
use libfuzzer_sys::fuzz_target;
use resilience_runtime::fuzzing::{Protocol, Request};

static CONVERSE: LazyLock<Protocol> = LazyLock::new(Protocol::converse);

fuzz_target!(|input: &[u8]| {
    let [limit, piece, described @ ..] = input else { return };
    let stream: Vec<u8> = described.split(|&byte| byte == 0xff).flat_map(frame).collect();
    let decode = |pieces: &mut dyn Iterator<Item = &[u8]>| {
        CONVERSE.decode(Request::Tools, (200, &HeaderMap::new()), 1 << (limit % 21), pieces)
    };
    let whole = decode(&mut iter::once(&stream[..]));
    assert_eq!(whole, decode(&mut stream.chunks(1)), "byte by byte");
    assert_eq!(whole, decode(&mut stream.chunks(usize::from(*piece) + 2)), "in pieces");
});

fn frame(described: &[u8]) -> Vec<u8> {
    let Some((damage, content)) = described.split_first() else { return Vec::new() };
    let mut parts = content.splitn(2, |&byte| byte == 0xfe);
    let (headers, payload) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let lengths = match damage {
        b'r' => return content.to_vec(),
        // The lengths are any eight bytes, under a good checksum.
        b'l' => content.iter().copied().chain(iter::repeat(0)).take(8).collect(),
        _ => [16 + headers.len() + payload.len(), headers.len()].map(|length| (length as u32).to_be_bytes()).concat(),
    };
    sealed([&sealed(lengths), headers, payload].concat())
}

fn sealed(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(crc32fast::hash(&bytes).to_be_bytes());
    bytes
}
