//! Splits AWS's binary event stream into frames, borrowing from the input wherever a frame lies whole within it.
//!
//! A frame is its length, the length of its headers, a checksum of those two, the headers, the payload, and a checksum
//! of all that. Numbers have four bytes, the highest first.

use std::mem::take;

use super::error::DecodeError;

const PRELUDE: usize = 12;
const CHECKSUM: usize = 4;

/// The headers that say what a frame is, and its payload.
#[derive(Default)]
pub(super) struct Frame<'a> {
    /// `event`, `exception` or `error`.
    pub(super) kind: &'a str,
    /// The name of the event, exception or error.
    pub(super) name: &'a str,
    pub(super) error_message: &'a str,
    pub(super) payload: &'a [u8],
}

#[derive(Default)]
pub(super) struct Splitter {
    /// The start of a frame whose end has not arrived.
    held: Vec<u8>,
}

impl Splitter {
    /// `sink` takes a frame, and says whether to go on.
    pub(super) fn feed(
        &mut self,
        mut input: &[u8],
        limit: usize,
        mut sink: impl FnMut(Frame<'_>) -> Result<bool, DecodeError>,
    ) -> Result<(), DecodeError> {
        while !input.is_empty() {
            let go_on = if self.held.is_empty()
                && let Some((frame, rest)) = input.split_at_checked(wanted(input, limit)?)
            {
                input = rest;
                sink(parse(frame)?)?
            } else {
                let missing = wanted(&self.held, limit)? - self.held.len();
                let (piece, rest) = input.split_at(missing.min(input.len()));
                self.held.extend_from_slice(piece);
                input = rest;
                self.held.len() < wanted(&self.held, limit)? || sink(parse(&take(&mut self.held))?)?
            };
            if !go_on {
                break;
            }
        }
        Ok(())
    }
}

/// How many bytes must be at hand to go on: the prelude, and then the frame that it announces.
fn wanted(start: &[u8], limit: usize) -> Result<usize, DecodeError> {
    let Some(prelude) = start.get(..PRELUDE) else { return Ok(PRELUDE) };
    let (total, headers) = (number(prelude) as usize, number(&prelude[4..]) as usize);
    if crc32fast::hash(&prelude[..8]) != number(&prelude[8..]) {
        return Err(garbled("the checksum of its lengths is wrong"));
    }
    if total.checked_sub(PRELUDE + CHECKSUM).is_none_or(|room| headers > room) {
        return Err(garbled("its lengths do not add up"));
    }
    if total > limit { Err(DecodeError::TooLarge("a frame")) } else { Ok(total) }
}

/// Takes a whole frame whose lengths [`wanted`] has checked.
fn parse(bytes: &[u8]) -> Result<Frame<'_>, DecodeError> {
    let (content, checksum) = bytes.split_at(bytes.len() - CHECKSUM);
    if crc32fast::hash(content) != number(checksum) {
        return Err(garbled("its checksum is wrong"));
    }
    let (mut headers, payload) = content[PRELUDE..].split_at(number(&content[4..]) as usize);
    let mut frame = Frame { payload, ..Frame::default() };
    while !headers.is_empty() {
        let (name, value) = header(&mut headers).ok_or_else(|| garbled("a header cannot be read"))?;
        let field = match name {
            b":message-type" => &mut frame.kind,
            b":event-type" | b":exception-type" | b":error-code" => &mut frame.name,
            b":error-message" => &mut frame.error_message,
            _ => continue,
        };
        *field = str::from_utf8(value).map_err(|_| garbled("a header is not text"))?;
    }
    Ok(frame)
}

/// Takes the next header's name and value off the front.
fn header<'a>(rest: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let length = usize::from(*rest.split_off_first()?);
    let name = rest.split_off(..length)?;
    let size = match rest.split_off_first()? {
        0 | 1 => 0,
        2 => 1,
        3 => 2,
        4 => 4,
        5 | 8 => 8,
        6 | 7 => usize::from(u16::from_be_bytes(*rest.split_off(..2)?.first_chunk()?)),
        9 => 16,
        _ => return None,
    };
    Some((name, rest.split_off(..size)?))
}

fn number(bytes: &[u8]) -> u32 {
    bytes.first_chunk().copied().map_or(0, u32::from_be_bytes)
}

#[cold]
fn garbled(why: &str) -> DecodeError {
    DecodeError::server(format!("a frame of the stream is garbled: {why}"))
}
