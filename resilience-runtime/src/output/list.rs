//! The items of a list that is still being written.
//!
//! An item cannot be taken back, so only text with one reading gives any: strict JSON, at the start of the answer or
//! after a block of reasoning, with or without a fence. From the first thing in doubt, the rest waits for the whole
//! answer.

use super::search::{Leading, Search, leading_reasoning};
use super::shape::only;
use super::syntax::{self, Fuel, is_blank};
use super::{Reader, ValidJson, typed};
use crate::types::wrapping;

/// The most text before the list's bracket, reasoning aside.
const LONGEST_OPENING: usize = 256;
/// What is kept of unfinished reasoning, which is room for the marker that ends it.
const REASONING_TAIL: usize = 128;
/// Items are read on the call's own task. More text than this at once is left for a blocking thread, at the end.
const MOST_AT_ONCE: usize = 1 << 20;

/// Cuts the text of a list into that of its items, and looks at each byte once.
#[derive(Default)]
pub(crate) struct ItemSplitter {
    /// The text that has not been cut yet.
    pending: String,
    stage: Stage,
}

#[derive(Default)]
enum Stage {
    #[default]
    Opening,
    Items(Position),
    Over,
}

#[derive(Default)]
struct Position {
    /// How much of the pending text has been seen.
    seen: usize,
    depth: usize,
    in_string: bool,
    is_escaped: bool,
    /// A list or object was given at its closing bracket, so its comma is still to come.
    needs_comma: bool,
}

impl ItemSplitter {
    /// One that gives nothing.
    pub(crate) fn stopped() -> Self {
        Self { pending: String::new(), stage: Stage::Over }
    }

    /// Passes each item that `more` completes to `take`, and stops for good at the first for which that gives false.
    pub(crate) fn feed(&mut self, more: &str, take: impl FnMut(&str) -> bool) {
        if matches!(self.stage, Stage::Over) || self.pending.len() + more.len() > MOST_AT_ONCE {
            *self = Self::stopped();
            return;
        }
        self.pending.push_str(more);
        if matches!(self.stage, Stage::Opening) {
            self.open();
        }
        if let Stage::Items(position) = &mut self.stage {
            match position.split(&self.pending, take) {
                Some(used) => drop(self.pending.drain(..used)),
                None => *self = Self::stopped(),
            }
        }
    }

    fn open(&mut self) {
        let mut rest = self.pending.trim_start_matches(is_blank);
        while let Some(reasoning) = leading_reasoning(rest) {
            match reasoning {
                Leading::Ended { after } => rest = after.trim_start_matches(is_blank),
                Leading::Open { marker, inside } => {
                    let tail = &inside[inside.floor_char_boundary(inside.len().saturating_sub(REASONING_TAIL))..];
                    self.pending = [marker, tail].concat();
                    return;
                }
            }
        }
        (self.pending, self.stage) = match after_opening(rest) {
            Some(items) => (items.to_owned(), Stage::Items(Position::default())),
            None if rest.len() > LONGEST_OPENING => (String::new(), Stage::Over),
            None => (rest.to_owned(), Stage::Opening),
        };
    }
}

/// The text after the list's bracket, which may stand in a fence and in the wire's wrapper.
fn after_opening(text: &str) -> Option<&str> {
    let mut rest = text.strip_prefix("```").map_or(text, |fenced| fenced.trim_start_matches(char::is_alphabetic));
    if let Some(wrapper) = rest.trim_start().strip_prefix('{') {
        let after_key = wrapper.trim_start().strip_prefix('"')?.strip_prefix(wrapping::KEY)?.strip_prefix('"')?;
        rest = after_key.trim_start().strip_prefix(':')?;
    }
    rest.trim_start().strip_prefix('[')
}

impl Position {
    /// How many bytes it is done with, or `None` if no more items follow.
    fn split(&mut self, text: &str, mut take: impl FnMut(&str) -> bool) -> Option<usize> {
        let mut start = 0;
        for (at, &byte) in (self.seen..).zip(&text.as_bytes()[self.seen..]) {
            match byte {
                _ if self.in_string => {
                    self.in_string = self.is_escaped || byte != b'"';
                    self.is_escaped = !self.is_escaped && byte == b'\\';
                }
                b' ' | b'\t' | b'\r' | b'\n' => {}
                b',' if self.needs_comma => (start, self.needs_comma) = (at + 1, false),
                _ if self.needs_comma => return None,
                b'"' => self.in_string = true,
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' if self.depth > 1 => self.depth -= 1,
                b'}' | b']' if self.depth == 1 => {
                    take(&text[start..=at]).then_some(())?;
                    (start, self.depth, self.needs_comma) = (at + 1, 0, true);
                }
                b',' | b']' if self.depth == 0 => {
                    (take(&text[start..at]) && byte == b',').then_some(())?;
                    start = at + 1;
                }
                _ => {}
            }
        }
        self.seen = text.len() - start;
        Some(start)
    }
}

impl Reader {
    /// A list of this item alone, if it is strict JSON and valid. The reader's type must be a `Vec`.
    pub(crate) fn read_item(&self, item: &str, local_repair: bool) -> Option<ValidJson> {
        let list = format!("[{item}]");
        let fuel = Fuel::for_text(&list);
        let whole = syntax::parse_whole(&list, &fuel).filter(|whole| !whole.loose)?;
        only(whole.tree.root().children())?;
        let read = Search::new(self, &fuel).reading(whole.tree.root())?;
        let for_serde = self.prepares_input.then(|| typed::for_serde(&self.shapes, &read.json)).transpose().ok()?;
        (local_repair || read.repairs.is_empty()).then_some(ValidJson { json: read.json, for_serde })
    }
}

/// The first items of a list, as compact JSON with commas between them.
#[derive(Default)]
pub(crate) struct ListPrefix(String);

impl ListPrefix {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds the item of a list of one.
    pub(crate) fn push(&mut self, list: &ValidJson) {
        if !self.is_empty() {
            self.0.push(',');
        }
        self.0.push_str(inside_brackets(list));
    }

    /// Whether the list begins with these items.
    pub(crate) fn begins(&self, list: &ValidJson) -> bool {
        let rest = inside_brackets(list).strip_prefix(&self.0);
        self.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(','))
    }
}

fn inside_brackets(list: &ValidJson) -> &str {
    list.json.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or_default()
}
