//! One value from the start of a text: JSON, and the departures from it that change no data.

use super::number::Decimal;
use super::strings::{self, Place, Quote, Unreadable};
use super::tree::{Leaf, Token};
use super::{Cursor, Fuel, MAX_DEPTH, Node, Tree, is_blank};

const ESCAPED_QUOTES: &str = "a string with `\\` before each `\"` and `\\` inside it";
const ESCAPED_BACKSLASHES: &str = "`\\\\` for each backslash that is text, as in LaTeX or a path,";

pub(in crate::output) struct Parsed<'a> {
    pub(in crate::output) tree: Tree<'a>,
    /// It was not strict JSON.
    pub(in crate::output) loose: bool,
    pub(in crate::output) rest: &'a str,
}

/// A value that could not be read to its end.
pub(in crate::output) struct Malformed<'a> {
    /// What was read before the error.
    pub(in crate::output) partial: Tree<'a>,
    pub(in crate::output) error: SyntaxError,
    /// The text from the token at error.
    pub(in crate::output) rest: &'a str,
    /// How many brackets were open there.
    pub(in crate::output) open: usize,
    /// A key and its colon were read, which brackets in prose seldom hold.
    pub(in crate::output) saw_key: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::output) enum SyntaxError {
    CutOff,
    TooDeep,
    Expected(&'static str),
}

pub(in crate::output) fn parse(cursor: Cursor<'_>) -> Result<Parsed<'_>, Malformed<'_>> {
    let mut parser = Parser { cursor, tree: Tree::new(cursor.rest), loose: false, open: 0, saw_key: false };
    parser.skip_gap();
    let outcome = parser.value(Place::Alone);
    let Parser { cursor: Cursor { rest, .. }, tree, loose, open, saw_key } = parser;
    match outcome {
        Ok(()) => Ok(Parsed { tree, loose, rest }),
        Err(error) => Err(Malformed { partial: tree, error, rest, open, saw_key }),
    }
}

/// The value that fills the whole text, white space aside.
pub(in crate::output) fn parse_whole<'a>(text: &'a str, fuel: &'a Fuel) -> Option<Parsed<'a>> {
    let rest = text.trim_ascii();
    // What starts like a comment is more likely a heading, and may hold another candidate.
    if rest.trim_start_matches(is_blank).starts_with(['#', '/']) {
        return None;
    }
    parse(Cursor { rest, fuel }).ok().filter(|parsed| parsed.rest.is_empty())
}

/// After an error, the tree holds as much of the value as was read.
struct Parser<'a> {
    cursor: Cursor<'a>,
    tree: Tree<'a>,
    loose: bool,
    open: usize,
    saw_key: bool,
}

impl<'a> Parser<'a> {
    /// Returns whether a line ended.
    fn skip_gap(&mut self) -> bool {
        let gap = self.cursor.skip_gap();
        self.loose |= gap.loose;
        gap.line_break
    }

    fn expected(&self, what: &'static str) -> SyntaxError {
        if self.cursor.rest.is_empty() { SyntaxError::CutOff } else { SyntaxError::Expected(what) }
    }

    fn value(&mut self, place: Place) -> Result<(), SyntaxError> {
        match self.cursor.peek() {
            _ if self.cursor.fuel.is_spent() => Err(SyntaxError::Expected("fewer unmatched quotes and brackets")),
            Some('{' | '[') if self.open == MAX_DEPTH => Err(SyntaxError::TooDeep),
            Some('{') => self.container('}').map(drop),
            Some('[') => self.container(']').map(drop),
            Some('(') if self.attempt(Self::tuple) => Ok(()),
            Some(c) if Quote::opened_by(c).is_some() => match self.string(place) {
                Err(SyntaxError::Expected(_)) if place != Place::Alone && self.attempt(Self::unescaped_json) => Ok(()),
                outcome => outcome,
            },
            _ => self.unquoted(place),
        }
    }

    /// Tries a departure from JSON, and backtracks unless it fits.
    fn attempt(&mut self, read: fn(&mut Self) -> bool) -> bool {
        let (before, tokens) = ((self.cursor, self.loose, self.open, self.saw_key), self.tree.len());
        self.loose = true;
        let fits = read(self);
        if !fits {
            (self.cursor, self.loose, self.open, self.saw_key) = before;
            self.tree.truncate(tokens);
        }
        fits
    }

    /// A Python tuple. One item in round brackets is no list, but an aside or the item itself.
    fn tuple(&mut self) -> bool {
        self.open < MAX_DEPTH && self.container(')').is_ok_and(|items| items > 1)
    }

    /// A list or object that was put in quotes as it stood. A backslash in it could belong to either layer.
    fn unescaped_json(&mut self) -> bool {
        let Some(quote) = self.cursor.next() else { return false };
        let (start, tokens) = (self.cursor.rest, self.tree.len());
        if !start.starts_with(['{', '[']) || self.value(Place::Alone).is_err() {
            return false;
        }
        let json = &start[..start.len() - self.cursor.rest.len()];
        self.tree.truncate(tokens);
        self.tree.push_leaf(Leaf::Text, json.into());
        self.cursor.eat(quote) && !json.contains('\\')
    }

    /// Returns how many items or members it has.
    fn container(&mut self, closer: char) -> Result<u32, SyntaxError> {
        let at = self.tree.len();
        self.tree.push(Token::Null);
        self.cursor.next();
        self.open += 1;
        self.skip_gap();
        let (mut len, mut has_gap, mut outcome) = (0, self.skip_stray_commas(), Ok(()));
        if has_gap && self.cursor.rest.starts_with(closer) {
            outcome = Err(SyntaxError::Expected("a value"));
        }
        while outcome.is_ok() && !self.cursor.eat(closer) {
            let entry = self.tree.len();
            outcome = match closer {
                '}' => self.member(),
                ']' => self.value(Place::InList),
                _ => self.value(Place::InTuple),
            };
            len += u32::from(self.tree.len() > entry);
            outcome = outcome.and_then(|()| self.separator(closer));
            if outcome.is_ok() && self.cursor.rest.starts_with(',') {
                let before = self.cursor;
                has_gap = self.skip_stray_commas();
                // `[1,,3]` is more likely a row that lacks a figure.
                let follows_number = closer != '}' && matches!(self.tree.node(entry), Node::Number(_));
                if follows_number && !self.cursor.rest.starts_with(closer) {
                    (self.cursor, outcome) = (before, Err(SyntaxError::Expected("a value")));
                }
            }
        }
        let tokens = (self.tree.len() - at - 1) as u32;
        self.tree.set(at, Token::Container { is_object: closer == '}', has_gap, len, tokens });
        outcome?;
        self.open -= 1;
        Ok(len)
    }

    /// Returns whether there were any.
    fn skip_stray_commas(&mut self) -> bool {
        let found = self.cursor.rest.starts_with(',');
        while self.cursor.eat(',') {
            self.skip_gap();
        }
        self.loose |= found;
        found
    }

    /// A missing comma is supplied only where nothing else can be meant: `[1 200]` may be one number.
    fn separator(&mut self, closer: char) -> Result<(), SyntaxError> {
        let line_break = self.skip_gap();
        if self.cursor.eat(',') {
            self.skip_gap();
            self.loose |= self.cursor.rest.starts_with(closer);
        } else if closer == '}' && strings::eat_other_comma(&mut self.cursor) {
            self.loose = true;
        } else if !self.cursor.rest.starts_with(closer) {
            let (entry_follows, expected) = match closer {
                '}' => (strings::member_follows(self.cursor, line_break), "`,` or `}`"),
                ')' => (false, "`,` or `)`"),
                _ => (line_break || self.cursor.rest.starts_with(['{', '[']), "`,` or `]`"),
            };
            if !entry_follows {
                return Err(self.expected(expected));
            }
            self.loose = true;
        }
        Ok(())
    }

    /// A key of whose value nothing was read is left out of the tree.
    fn member(&mut self) -> Result<(), SyntaxError> {
        let at = self.tree.len();
        let outcome = self.key().and_then(|()| self.value(Place::InObject));
        if self.tree.len() == at + 1 {
            self.tree.truncate(at);
        }
        outcome
    }

    fn key(&mut self) -> Result<(), SyntaxError> {
        let is_quoted = self.cursor.peek().and_then(Quote::opened_by).is_some();
        if is_quoted {
            self.string(Place::Key)?;
        } else {
            self.loose = true;
            let key = strings::bare_key(&mut self.cursor).ok_or_else(|| self.expected("a key in double quotes"))?;
            self.tree.push_leaf(Leaf::Text, key.into());
        }
        self.skip_gap();
        if self.cursor.eat(':') {
            self.saw_key = true;
        } else {
            let sign = strings::other_colon(self.cursor.rest, is_quoted).ok_or_else(|| self.expected("`:`"))?;
            self.cursor.advance(sign);
            self.loose = true;
        }
        self.skip_gap();
        Ok(())
    }

    /// On an error the cursor stays before the string, whose end is not known.
    fn string(&mut self, place: Place) -> Result<(), SyntaxError> {
        match strings::read(self.cursor, place) {
            Ok(string) => {
                self.cursor = string.after;
                self.loose |= string.loose;
                self.tree.push_leaf(Leaf::Text, string.content);
                Ok(())
            }
            Err(Unreadable::CutOff(so_far)) => {
                if let Some(so_far) = so_far {
                    self.tree.push_leaf(Leaf::OpenText, so_far);
                }
                Err(SyntaxError::CutOff)
            }
            Err(Unreadable::Unclear) => Err(SyntaxError::Expected(ESCAPED_QUOTES)),
            Err(Unreadable::DoubtfulEscape) => Err(SyntaxError::Expected(ESCAPED_BACKSLASHES)),
        }
    }

    /// Takes all up to the next delimiter, so that `20-25` and `2 hours` are never read as their first number.
    fn unquoted(&mut self, place: Place) -> Result<(), SyntaxError> {
        let mut after = self.cursor;
        let word = after.advance(word_length(after.rest, place)).trim_end_matches(is_blank);
        match word {
            "" => return Err(self.expected("a value")),
            "null" => self.tree.push(Token::Null),
            "true" | "false" => self.tree.push(Token::Bool(word == "true")),
            _ if after.rest.is_empty() && place != Place::Alone => return Err(SyntaxError::CutOff),
            _ if is_json_number(word) => self.tree.push_leaf(Leaf::Number, word.into()),
            // In `[see {...}` the bracket is prose, and must not swallow what follows.
            _ if place == Place::InList && !ends_item(after, word) => return Err(SyntaxError::Expected("a value")),
            _ => {
                self.tree.push_leaf(Leaf::Word, word.into());
                self.loose = true;
            }
        }
        self.cursor.advance(word.len());
        Ok(())
    }
}

fn is_json_number(word: &str) -> bool {
    let is_natural = !word.starts_with('0') && word.bytes().all(|byte| byte.is_ascii_digit());
    is_natural || Decimal::parse(word).is_some_and(|number| number.is_json())
}

fn word_length(text: &str, place: Place) -> usize {
    let ends_word = |&(at, c): &(usize, char)| match c {
        ',' | '{' | '}' | '[' | ']' | '\n' | '#' | '`' => true,
        ')' => place == Place::InTuple,
        '，' | ';' => place == Place::InObject,
        '/' => matches!(text.as_bytes().get(at + 1), Some(b'/' | b'*')),
        '<' => text.as_bytes().get(at + 1) == Some(&b'/'),
        _ => Quote::opened_by(c).is_some(),
    };
    text.char_indices().find(ends_word).map_or(text.len(), |(at, _)| at)
}

fn ends_item(mut after: Cursor<'_>, word: &str) -> bool {
    after.skip_gap();
    after.rest.starts_with([',', ']']) || super::literal(word).is_some()
}
