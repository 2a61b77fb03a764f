//! Splits server-sent events, borrowing from the input wherever an event lies whole within it.

use std::mem::take;

use super::error::DecodeError;
use crate::wire::nesting::Nesting;

/// What an event's name says of it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Label {
    /// It has no name, or one that a protocol gives its content.
    #[default]
    Content,
    Error,
    /// A ping, or something newer than this code. Its data need not be JSON.
    Other,
}

/// Takes an event, and says whether to go on.
pub(super) trait Sink: FnMut(Label, &[u8]) -> Result<bool, DecodeError> {}
impl<F: FnMut(Label, &[u8]) -> Result<bool, DecodeError>> Sink for F {}

#[derive(Default)]
pub(super) struct Splitter {
    /// The start of a line whose end has not arrived.
    line: Vec<u8>,
    after_cr: bool,
    label: Label,
    /// The data of the event so far, with a line feed after each line.
    data: Vec<u8>,
    /// The nesting of the first `scanned` bytes of `data`.
    nesting: Nesting,
    scanned: usize,
    /// `data` is JSON that came with no field name, as Gemini's errors do.
    is_bare: bool,
}

impl Splitter {
    pub(super) fn feed(&mut self, mut input: &[u8], limit: usize, sink: &mut impl Sink) -> Result<(), DecodeError> {
        if !input.is_empty() && take(&mut self.after_cr) {
            input = input.strip_prefix(b"\n").unwrap_or(input);
        }
        loop {
            // Some servers put no blank line between events, so one also ends where its JSON does.
            if !self.data.is_empty()
                && !matches!(input, [b'\n' | b'\r', ..] if self.line.is_empty())
                && self.is_complete()
                && !self.dispatch(sink)?
            {
                break;
            }
            if input.is_empty() {
                break;
            }
            let end = memchr::memchr2(b'\n', b'\r', input);
            let (piece, ending) = input.split_at(end.unwrap_or(input.len()));
            if self.data.len() + self.line.len() + piece.len() > limit {
                return Err(DecodeError::TooLarge("an event"));
            }
            if end.is_none() {
                self.line.extend_from_slice(piece);
                break;
            }
            // Nearly every event is one line of data and a blank line, which needs no copy.
            let is_fresh = self.line.is_empty() && self.data.is_empty();
            if is_fresh && let (Some(name), [b'\n', rest @ ..]) = (piece.strip_prefix(b"event: "), ending) {
                (self.label, input) = (label(name.trim_ascii()), rest);
                continue;
            }
            let after_blank = ending.strip_prefix(b"\n\n").or_else(|| ending.strip_prefix(b"\r\n\r\n"));
            let go_on = if is_fresh && let (Some(data), Some(rest)) = (piece.strip_prefix(b"data:"), after_blank) {
                input = rest;
                sink(take(&mut self.label), data)?
            } else {
                self.after_cr = ending == b"\r";
                input = ending.strip_prefix(b"\r\n").or(ending.get(1..)).unwrap_or_default();
                self.end_line(piece, sink)?
            };
            if !go_on {
                break;
            }
        }
        Ok(())
    }

    /// Passes on a last event that no blank line followed.
    pub(super) fn finish(&mut self, sink: &mut impl Sink) -> Result<(), DecodeError> {
        if self.end_line(b"", sink)? {
            self.dispatch(sink)?;
        }
        Ok(())
    }

    fn end_line(&mut self, piece: &[u8], sink: &mut impl Sink) -> Result<bool, DecodeError> {
        if self.line.is_empty() {
            return self.read_line(piece, sink);
        }
        let mut line = take(&mut self.line);
        line.extend_from_slice(piece);
        let go_on = self.read_line(&line, sink);
        line.clear();
        self.line = line;
        go_on
    }

    fn read_line(&mut self, line: &[u8], sink: &mut impl Sink) -> Result<bool, DecodeError> {
        if self.data.is_empty() && matches!(line.trim_ascii_start(), [b'{' | b'[', ..]) {
            self.is_bare = true;
        }
        if line.is_empty() {
            return self.dispatch(sink);
        } else if self.is_bare {
            self.push(line);
        } else if let Some(data) = line.strip_prefix(b"data:") {
            self.push(data);
        } else if let Some(name) = line.strip_prefix(b"event:") {
            self.label = label(name.trim_ascii());
        } else if let Some(error) = line.strip_prefix(b"error:") {
            self.label = Label::Error;
            self.push(error);
        }
        Ok(true)
    }

    /// Whether the data so far is a whole event. A ping's data need not be JSON, and has one line.
    fn is_complete(&mut self) -> bool {
        self.nesting.advance(&self.data[self.scanned..]);
        self.scanned = self.data.len();
        self.nesting.is_closed() || (self.label == Label::Other && !self.nesting.has_opened())
    }

    fn push(&mut self, line: &[u8]) {
        self.data.extend_from_slice(line);
        self.data.push(b'\n');
    }

    fn dispatch(&mut self, sink: &mut impl Sink) -> Result<bool, DecodeError> {
        let go_on = sink(take(&mut self.label), &self.data);
        self.data.clear();
        (self.nesting, self.scanned, self.is_bare) = Default::default();
        go_on
    }
}

fn label(name: &[u8]) -> Label {
    let content: [&[u8]; 4] = [b"content_block", b"response.", b"message", b"chat.completion"];
    match name {
        b"error" => Label::Error,
        _ if name.is_empty() || content.iter().any(|start| name.starts_with(start)) => Label::Content,
        _ => Label::Other,
    }
}
