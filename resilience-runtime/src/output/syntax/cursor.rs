//! A position in the text, and the limit on work that keeps looking ahead linear.

use std::cell::Cell;

/// How many bytes one reading may still look at. Lenient parsing looks ahead and starts over, so contrived text
/// could make it quadratic; ordinary text, however messy, is passed over a few times at most.
pub(in crate::output) struct Fuel(Cell<usize>);

impl Fuel {
    const PASSES: usize = 16;
    const RESERVE: usize = 1 << 16;

    pub(in crate::output) fn for_text(text: &str) -> Self {
        Self(Cell::new(text.len().saturating_mul(Self::PASSES).saturating_add(Self::RESERVE)))
    }

    /// For running serde over edited copies of a text. A short text may have many unknown keys for its length.
    pub(in crate::output) fn for_probing(text: &str) -> Self {
        Self(Cell::new(text.len().saturating_mul(Self::PASSES) + text.len().min(Self::RESERVE >> 4) * 256))
    }

    /// For text that needs no looking ahead.
    pub(in crate::output) fn unlimited() -> Self {
        Self(Cell::new(usize::MAX))
    }

    pub(in crate::output) fn spend(&self, bytes: usize) {
        self.0.set(self.0.get().saturating_sub(bytes));
    }

    pub(in crate::output) fn is_spent(&self) -> bool {
        self.0.get() == 0
    }
}

/// Copy it to look ahead. Every step spends fuel, whether or not the copy is kept.
#[derive(Clone, Copy)]
pub(in crate::output) struct Cursor<'a> {
    pub(in crate::output) rest: &'a str,
    pub(in crate::output) fuel: &'a Fuel,
}

/// What stood between two tokens.
#[derive(Clone, Copy, Default)]
pub(in crate::output) struct Gap {
    /// A comment, or a space that JSON does not know.
    pub(super) loose: bool,
    pub(super) line_break: bool,
}

impl<'a> Cursor<'a> {
    pub(in crate::output) fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    /// Steps over `bytes`, or over all that is left, and returns what was passed.
    pub(in crate::output) fn advance(&mut self, bytes: usize) -> &'a str {
        let (passed, rest) = self.rest.split_at_checked(bytes).unwrap_or((self.rest, ""));
        self.fuel.spend(passed.len());
        self.rest = rest;
        passed
    }

    pub(in crate::output) fn next(&mut self) -> Option<char> {
        self.peek().inspect(|c| _ = self.advance(c.len_utf8()))
    }

    pub(in crate::output) fn eat(&mut self, expected: char) -> bool {
        self.rest.starts_with(expected) && self.next().is_some()
    }

    pub(in crate::output) fn take_until(&mut self, stop: impl FnMut(char) -> bool) -> &'a str {
        self.advance(self.rest.find(stop).unwrap_or(self.rest.len()))
    }

    pub(super) fn at_line_comment(&self) -> bool {
        self.rest.starts_with('#') || self.rest.starts_with("//")
    }

    /// Steps over white space and comments.
    pub(in crate::output) fn skip_gap(&mut self) -> Gap {
        let mut gap = Gap::default();
        while let Some(c) = self.peek() {
            if matches!(c, ' ' | '\t' | '\r' | '\n') {
                gap.line_break |= c == '\n';
                self.advance(1);
                continue;
            }
            if self.at_line_comment() {
                self.take_until(|c| c == '\n');
            } else if let Some(comment) = self.rest.strip_prefix("/*") {
                self.advance(comment.find("*/").map_or(self.rest.len(), |end| end + "/**/".len()));
            } else if is_blank(c) {
                self.next();
            } else {
                break;
            }
            gap.loose = true;
        }
        gap
    }
}

/// White space, a byte order mark, or another character without width.
pub(in crate::output) fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'..='\u{200f}' | '\u{2060}')
}
