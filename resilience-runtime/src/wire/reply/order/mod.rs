//! The rules about the order and identity of events, for every protocol.
//!
//! Relays restart a generation inside one stream, send an item twice, and send snapshots where deltas belong.
//!
//! - A reply is one generation. A second one that begins after output has arrived fails the reply.
//! - Without ids, text shows a restart by beginning again with the same words.
//! - A text with the id or index of an earlier one is that text again. It may repeat or extend it, and nothing else.
//! - A call with the id and name of an earlier one is that call again: see [`calls`].

pub(super) mod calls;

use std::ops::Range;

use super::error::DecodeError;

/// How many texts back a repeat is looked for.
const REMEMBERED_TEXTS: usize = 64;
/// An id that changes more often than this names an event, not a generation.
const MOST_RESTARTS: u32 = 2;
/// A model may well repeat fewer bytes than this by itself.
pub(super) const SHORTEST_REPEAT: usize = 8;

/// A hash of an id, which can be kept without allocating.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Id(u64);

impl Id {
    const NONE: Self = Self(0);

    pub(super) fn of(id: &str) -> Self {
        let mix = |hash: u64, word: u64| (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let (words, rest) = id.as_bytes().as_chunks();
        let hash = words.iter().fold(id.len() as u64, |hash, word| mix(hash, u64::from_le_bytes(*word)));
        Self(rest.iter().fold(hash, |hash, byte| mix(hash, u64::from(*byte))))
    }

    pub(super) fn get(self) -> Option<u64> {
        (self != Self::NONE).then_some(self.0)
    }
}

#[derive(Default)]
pub(super) struct Order {
    /// The size of the output after the last event that was read.
    pub(super) size: usize,
    is_spliced: bool,
    generation: Id,
    /// How many events had the id of the one before, and how many had another.
    same_ids: u32,
    new_ids: u32,
    /// The size of the output when the id last changed.
    new_id_at: usize,
    /// The latest text is kept apart, so that the usual reply, which has one, allocates nothing.
    text: Option<TextItem>,
    earlier_texts: Vec<TextItem>,
    repeat: Option<Repeat>,
    last_sequence: u64,
    /// The length of the text at the first sign of a restart that may also be harmless.
    possible_restart_at: Option<usize>,
    /// The size of the output when the reply had ended and another seemed to begin.
    ended_at: Option<usize>,
    /// The start of the last piece of text that began with the piece before it, as a snapshot does.
    snapshot_from: usize,
}

#[derive(Clone, Copy)]
struct TextItem {
    index: Option<u64>,
    id: Id,
    /// Where it starts in the reply's text.
    from: usize,
}

/// An earlier text that is arriving again.
struct Repeat {
    /// The part of the reply's text that should come next.
    expected: Range<usize>,
    has_begun: bool,
}

impl Order {
    /// The protocol marks the start of a generation.
    pub(super) fn start_generation(&mut self) {
        self.is_spliced |= self.size > 0;
    }

    /// A finish reason or a role has come after `all`, the text so far. Some servers send these in mid-answer, so it
    /// was a restart only if the same words follow.
    pub(super) fn suspect_restart(&mut self, all: &str) {
        if !all.is_empty() {
            self.possible_restart_at.get_or_insert(all.len());
        }
    }

    /// Any further output belongs to a second generation.
    pub(super) fn end_generation(&mut self) {
        self.ended_at = self.ended_at.or(Some(self.size).filter(|size| *size > 0));
    }

    /// An event names its generation. Some servers make up an id for each event, so ids count only once they repeat.
    pub(super) fn name_generation(&mut self, id: Id) {
        if id == self.generation {
            self.same_ids = self.same_ids.saturating_add(u32::from(id != Id::NONE));
        } else if id != Id::NONE {
            if self.generation != Id::NONE && self.size > 0 {
                (self.new_ids, self.new_id_at) = (self.new_ids.saturating_add(1), self.size);
            }
            self.generation = id;
        }
    }

    /// For a protocol in which a generation is known to keep its id.
    pub(super) fn trust_ids(&mut self) {
        self.same_ids = u32::MAX;
    }

    /// For a protocol's own evidence of a second generation.
    pub(super) fn report_splice(&mut self) {
        self.is_spliced = true;
    }

    /// Starts a text, and says whether it is new. `all` is the reply's text so far.
    pub(super) fn start_text(&mut self, index: Option<u64>, id: Id, all: &str) -> bool {
        self.end_repeat();
        self.last_sequence = 0;
        let mut end = all.len();
        for item in self.text.iter().chain(self.earlier_texts.iter().rev()) {
            let is_same = (id != Id::NONE && item.id == id) || (index.is_some() && item.index == index);
            if is_same && item.from < end {
                self.repeat = Some(Repeat { expected: item.from..end, has_begun: false });
                return false;
            }
            end = item.from;
        }
        if self.earlier_texts.len() == REMEMBERED_TEXTS {
            self.earlier_texts.remove(0);
        }
        self.earlier_texts.extend(self.text.replace(TextItem { index, id, from: all.len() }));
        true
    }

    /// Gives the latest text its id, which came only after it.
    pub(super) fn name_text(&mut self, id: Id) {
        if let Some(item) = self.text.as_mut().filter(|item| item.id == Id::NONE && id != Id::NONE) {
            item.id = id;
            self.is_spliced |= self.earlier_texts.iter().any(|earlier| earlier.id == id && earlier.from < item.from);
        }
    }

    /// The part of `piece` that the reply's text, `all`, does not have yet.
    pub(super) fn new_part<'p>(&mut self, piece: &'p str, all: &str) -> &'p str {
        let Some(repeat) = &mut self.repeat else {
            if piece.len() + self.snapshot_from > all.len() {
                self.check_for_snapshot(piece, all);
            }
            return piece;
        };
        let expected = all.get(repeat.expected.clone()).unwrap_or_default();
        if expected.starts_with(piece) {
            repeat.expected.start += piece.len();
            repeat.has_begun |= !piece.is_empty();
            return "";
        }
        let extension = piece.strip_prefix(expected).filter(|_| repeat.expected.end == all.len());
        self.is_spliced |= extension.is_none();
        self.repeat = None;
        extension.unwrap_or_default()
    }

    /// A piece that holds all the text before it, and then goes on, tells the answer again from its start.
    fn check_for_snapshot(&mut self, piece: &str, all: &str) {
        let earlier = all.get(self.snapshot_from..).unwrap_or_default();
        if let Some(more) = piece.strip_prefix(earlier) {
            // Text that is one phrase over and over begins with itself wherever it is cut.
            self.is_spliced |= earlier.trim().len() >= SHORTEST_REPEAT && !piece.starts_with(more);
            self.snapshot_from = all.len();
        }
    }

    /// Whether a numbered delta is the last one again. A number that goes back belongs to a second generation.
    pub(super) fn is_duplicate(&mut self, sequence: u64, piece: &str, all: &str) -> bool {
        let last = std::mem::replace(&mut self.last_sequence, sequence);
        if sequence > last || sequence == 0 {
            return false;
        }
        self.is_spliced |= sequence < last;
        all.ends_with(piece)
    }

    /// Call after each event, with the size of the output.
    pub(super) fn check(&mut self, size: usize) -> Result<(), DecodeError> {
        self.size = size;
        // While the stream runs, one repeated id is too little evidence.
        if self.is_spliced || (self.new_ids > 0 && self.same_ids > 1 && self.has_output_of_two_ids()) {
            return Err(spliced());
        }
        Ok(())
    }

    /// Call at the end of the reply, with its text.
    pub(super) fn finish(&mut self, all: &str) -> Result<(), DecodeError> {
        self.end_repeat();
        self.is_spliced |= self.ended_at.is_some_and(|size| self.size > size)
            || self.possible_restart_at.is_some_and(|at| starts_over(all, at));
        if self.is_spliced || (self.same_ids > 0 && self.has_output_of_two_ids()) { Err(spliced()) } else { Ok(()) }
    }

    fn has_output_of_two_ids(&self) -> bool {
        (1..=MOST_RESTARTS).contains(&self.new_ids) && self.size > self.new_id_at
    }

    /// A repeat that stops short is another answer.
    fn end_repeat(&mut self) {
        self.is_spliced |= self.repeat.take().is_some_and(|repeat| repeat.has_begun && !repeat.expected.is_empty());
    }
}

/// Whether the text from `at` on begins as the whole does.
fn starts_over(text: &str, at: usize) -> bool {
    let (before, after) = text.as_bytes().split_at(at.min(text.len()));
    let length = before.len().min(after.len()).min(16);
    length >= 4 && before[..length] == after[..length]
}

#[cold]
fn spliced() -> DecodeError {
    DecodeError::server("the reply holds parts of two answers; a relay may have started the generation again")
}
