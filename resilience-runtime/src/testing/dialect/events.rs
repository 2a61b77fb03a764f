//! Frames the events of a stream, and groups them by the token that they lead up to.

use std::io::Write;

use bytes::Bytes;
use serde_json::Value;

use super::{Block, Protocol, converse};

/// Stands for the text in the template of a delta.
pub(super) const PIECE: &str = "\0piece";
const PIECE_AS_JSON: &str = r#""\u0000piece""#;

/// A whole streamed reply, cut where time may pass.
pub(crate) struct Stream {
    /// What is sent at once, and holds no output.
    pub(crate) lead: Bytes,
    /// Each event with output, after any that prepare for it.
    pub(crate) tokens: Vec<Bytes>,
    /// The last event with output, alone.
    pub(crate) last_token: Bytes,
    pub(crate) tail: Bytes,
}

pub(super) struct Events {
    protocol: Protocol,
    bytes: Vec<u8>,
    count: usize,
    lead_end: usize,
    token_ends: Vec<usize>,
    last_token_start: usize,
}

impl Events {
    pub(super) fn new(protocol: Protocol) -> Self {
        Self { protocol, bytes: Vec::new(), count: 0, lead_end: 0, token_ends: Vec::new(), last_token_start: 0 }
    }

    /// An event that opens the stream.
    pub(super) fn lead(&mut self, event: &Value) {
        self.push(event);
        self.lead_end = self.bytes.len();
    }

    /// An event that goes out with the next token, or at the end.
    pub(super) fn push(&mut self, event: &Value) {
        self.frame(event, &[&event.to_string()]);
    }

    pub(super) fn done(&mut self) {
        self.frame(&Value::Null, &["[DONE]"]);
    }

    /// An event that carries output.
    pub(super) fn token(&mut self, event: &Value) {
        self.frame_token(event, &[&event.to_string()]);
    }

    /// A token for each piece of the block, put in the place of [`PIECE`]. The template is serialized only once.
    pub(super) fn deltas(&mut self, block: &Block<'_>, template: &Value) {
        let json = template.to_string();
        let (before, after) = json.rsplit_once(PIECE_AS_JSON).unwrap_or((&json, ""));
        for piece in block.split() {
            self.frame_token(template, &[before, &serde_json::to_string(piece).unwrap_or_default(), after]);
        }
    }

    pub(super) fn finish(self) -> Stream {
        let all = Bytes::from(self.bytes);
        let mut start = self.lead_end;
        let tokens = self.token_ends.iter().map(|&end| all.slice(std::mem::replace(&mut start, end)..end)).collect();
        let last_token = all.slice(self.last_token_start..self.token_ends.last().copied().unwrap_or(0));
        Stream { lead: all.slice(..self.lead_end), tokens, last_token, tail: all.slice(start..) }
    }

    fn frame_token(&mut self, event: &Value, data: &[&str]) {
        self.last_token_start = self.bytes.len();
        self.frame(event, data);
        self.token_ends.push(self.bytes.len());
    }

    fn frame(&mut self, event: &Value, data: &[&str]) {
        if self.protocol == Protocol::Converse {
            return self.bytes.extend(converse::frame(&data.concat()));
        }
        if let Some(name) = event["type"].as_str() {
            self.write(&["event: ", name, "\n"]);
        }
        self.write(&["data: "]);
        self.write(data);
        if self.protocol == Protocol::Responses {
            // Reopens the object for one more field. Writing to a vector cannot fail.
            self.bytes.pop();
            let _ = write!(self.bytes, r#","sequence_number":{}}}"#, self.count);
        }
        self.write(&[if self.protocol == Protocol::Gemini { "\r\n\r\n" } else { "\n\n" }]);
        self.count += 1;
    }

    fn write(&mut self, texts: &[&str]) {
        texts.iter().for_each(|text| self.bytes.extend_from_slice(text.as_bytes()));
    }
}
