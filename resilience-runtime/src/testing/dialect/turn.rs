use serde_json::Value;

use super::Asked;

/// One model turn, in no protocol's terms.
pub(crate) struct Turn<'a> {
    pub(crate) asked: &'a Asked,
    pub(crate) number: usize,
    pub(crate) blocks: Vec<Block<'a>>,
    pub(crate) truncated: bool,
    pub(crate) input_tokens: u64,
    pub(crate) output_tokens: u64,
}

pub(crate) struct Block<'a> {
    pub(crate) kind: Kind<'a>,
    /// For a call, its arguments.
    pub(crate) text: &'a str,
    /// How many events a stream spreads the text over.
    pub(crate) pieces: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind<'a> {
    Reasoning,
    Text,
    Refusal,
    /// Of the tool with this name.
    Call(&'a str),
}

impl<'a> Turn<'a> {
    pub(crate) fn of_kind(&self, kind: Kind<'a>) -> impl Iterator<Item = &Block<'a>> {
        self.blocks.iter().filter(move |block| block.kind == kind)
    }

    pub(super) fn has(&self, kind: Kind<'a>) -> bool {
        self.of_kind(kind).next().is_some()
    }

    pub(super) fn first_call(&self) -> Option<usize> {
        self.blocks.iter().position(|block| matches!(block.kind, Kind::Call(_)))
    }

    /// An id for the block at this index, which no other reply of the same fake has.
    pub(super) fn id(&self, prefix: &str, index: usize) -> String {
        format!("{prefix}_{}_{index}", self.number)
    }

    pub(super) fn signature(&self) -> String {
        format!("fake-signature-{}", self.number)
    }

    pub(super) fn total_tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl Block<'_> {
    /// The text in pieces of about equal length, none empty and none ending inside a character.
    pub(crate) fn split(&self) -> impl Iterator<Item = &str> {
        let mut start = 0;
        even_ends(self.text.len(), self.pieces).filter_map(move |end| {
            let end = self.text.ceil_char_boundary(end);
            self.text.get(std::mem::replace(&mut start, end)..end).filter(|piece| !piece.is_empty())
        })
    }

    /// A call's arguments for a protocol that embeds them as JSON.
    pub(super) fn arguments(&self) -> Value {
        serde_json::from_str(self.text).unwrap_or_else(|_| self.text.into())
    }
}

/// Where each of at most `count` near-equal, non-empty parts of `length` ends.
pub(crate) fn even_ends(length: usize, count: usize) -> impl Iterator<Item = usize> {
    let count = count.min(length);
    (1..=count).map(move |part| part * (length / count) + part.min(length % count))
}
