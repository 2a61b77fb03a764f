//! One value from the start of a text: JSON, and the departures from it that change no data.

use std::borrow::Cow;

use super::number::Decimal;
use super::strings::{self, Place, Quote, Unreadable};
use super::{Cursor, Fuel, MAX_DEPTH, Node, is_blank};

pub(in crate::output) struct Parsed<'a> {
    pub(in crate::output) node: Node<'a>,
    /// It was not strict JSON.
    pub(in crate::output) loose: bool,
    pub(in crate::output) rest: &'a str,
}

/// A value that could not be read to its end.
pub(in crate::output) struct Broken<'a> {
    /// What was read before the fault.
    pub(in crate::output) partial: Option<Node<'a>>,
    pub(in crate::output) fault: Fault,
    /// The text from the token at fault.
    pub(in crate::output) rest: &'a str,
    /// How many brackets were open there.
    pub(in crate::output) open: usize,
    /// A key and its colon were read, which brackets in prose seldom hold.
    pub(in crate::output) saw_key: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::output) enum Fault {
    CutOff,
    TooDeep,
    Expected(&'static str),
}

pub(in crate::output) fn parse(cursor: Cursor<'_>) -> Result<Parsed<'_>, Broken<'_>> {
    let mut parser = Parser { cursor, loose: false, open: 0, saw_key: false };
    parser.skip_gap();
    match parser.value(Place::Alone) {
        Ok(node) => Ok(Parsed { node, loose: parser.loose, rest: parser.cursor.rest }),
        Err(Stop(fault, partial)) => {
            Err(Broken { partial, fault, rest: parser.cursor.rest, open: parser.open, saw_key: parser.saw_key })
        }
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

struct Parser<'a> {
    cursor: Cursor<'a>,
    loose: bool,
    open: usize,
    saw_key: bool,
}

/// A fault on its way up, with as much of the value as there is at this level.
struct Stop<'a>(Fault, Option<Node<'a>>);

impl<'a> Parser<'a> {
    /// Returns whether a line ended.
    fn skip_gap(&mut self) -> bool {
        let gap = self.cursor.skip_gap();
        self.loose |= gap.loose;
        gap.line_break
    }

    fn expected(&self, what: &'static str) -> Fault {
        if self.cursor.rest.is_empty() { Fault::CutOff } else { Fault::Expected(what) }
    }

    fn value(&mut self, place: Place) -> Result<Node<'a>, Stop<'a>> {
        match self.cursor.peek() {
            _ if self.cursor.fuel.is_spent() => Err(Stop(Fault::Expected("less tangled text"), None)),
            Some('{' | '[') if self.open == MAX_DEPTH => Err(Stop(Fault::TooDeep, None)),
            Some('{') => self.container('}', Node::Object, Self::member),
            Some('[') => self.container(']', Node::List, Self::item),
            Some('(') => self.attempt(Self::tuple).map_or_else(|| self.unquoted(place), Ok),
            Some(c) if Quote::opened_by(c).is_some() => match self.string(place) {
                Err(unclear @ Stop(Fault::Expected(_), _)) if place != Place::Alone => {
                    self.attempt(Self::unescaped_json).ok_or(unclear)
                }
                string => string.map(Node::text),
            },
            _ => self.unquoted(place),
        }
    }

    /// Tries a departure from JSON, and stays in place unless it fits.
    fn attempt(&mut self, read: fn(&mut Self) -> Option<Node<'a>>) -> Option<Node<'a>> {
        let mut ahead = Self { loose: true, ..*self };
        read(&mut ahead).inspect(|_| *self = ahead)
    }

    /// A Python tuple. One item in round brackets is no list, but an aside or the item itself.
    fn tuple(&mut self) -> Option<Node<'a>> {
        let item = |this: &mut Self, items: &mut Vec<_>| this.keep(Place::InTuple, |item| items.push(item));
        let tuple = (self.open < MAX_DEPTH).then(|| self.container(')', Node::List, item))?.ok()?;
        Some(tuple).filter(|tuple| tuple.children().count() > 1)
    }

    /// A list or object that was put in quotes as it stood. A backslash in it could belong to either layer.
    fn unescaped_json(&mut self) -> Option<Node<'a>> {
        let quote = self.cursor.next()?;
        let start = Some(self.cursor.rest).filter(|rest| rest.starts_with(['{', '[']))?;
        self.value(Place::Alone).ok()?;
        let json = &start[..start.len() - self.cursor.rest.len()];
        (self.cursor.eat(quote) && !json.contains('\\')).then(|| Node::text(json.into()))
    }

    fn container<T>(
        &mut self,
        closer: char,
        node: fn(Vec<T>) -> Node<'a>,
        entry: fn(&mut Self, &mut Vec<T>) -> Result<(), Fault>,
    ) -> Result<Node<'a>, Stop<'a>> {
        self.cursor.next();
        self.open += 1;
        self.skip_gap();
        let mut entries = Vec::new();
        while !self.cursor.eat(closer) {
            if let Err(fault) = entry(self, &mut entries).and_then(|()| self.separator(closer)) {
                return Err(Stop(fault, Some(node(entries))));
            }
        }
        self.open -= 1;
        Ok(node(entries))
    }

    /// A missing comma is made good only where nothing else can be meant: `[1 200]` may be one number.
    fn separator(&mut self, closer: char) -> Result<(), Fault> {
        let line_break = self.skip_gap();
        if self.cursor.eat(',') {
            self.skip_gap();
            self.loose |= self.cursor.rest.starts_with(closer);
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

    fn item(&mut self, items: &mut Vec<Node<'a>>) -> Result<(), Fault> {
        self.keep(Place::InList, |item| items.push(item))
    }

    fn member(&mut self, members: &mut Vec<(Cow<'a, str>, Node<'a>)>) -> Result<(), Fault> {
        let key = if self.cursor.peek().and_then(Quote::opened_by).is_some() {
            self.string(Place::Key).map_err(|Stop(fault, _)| fault)?
        } else {
            self.loose = true;
            strings::bare_key(&mut self.cursor).ok_or_else(|| self.expected("a key in double quotes"))?.into()
        };
        self.skip_gap();
        if !self.cursor.eat(':') {
            return Err(self.expected("`:`"));
        }
        self.saw_key = true;
        self.skip_gap();
        self.keep(Place::InObject, |value| members.push((key, value)))
    }

    /// Hands over the next value, or as much of it as there is.
    fn keep(&mut self, place: Place, into: impl FnOnce(Node<'a>)) -> Result<(), Fault> {
        let (node, outcome) = match self.value(place) {
            Ok(node) => (Some(node), Ok(())),
            Err(Stop(fault, partial)) => (partial, Err(fault)),
        };
        if let Some(node) = node {
            into(node);
        }
        outcome
    }

    /// On a fault the cursor stays before the string, whose end is not known.
    fn string(&mut self, place: Place) -> Result<Cow<'a, str>, Stop<'a>> {
        match strings::read(self.cursor, place) {
            Ok(string) => {
                self.cursor = string.after;
                self.loose |= string.loose;
                Ok(string.content)
            }
            Err(Unreadable::CutOff(so_far)) => Err(Stop(Fault::CutOff, so_far.map(Node::OpenText))),
            Err(Unreadable::Unclear) => {
                Err(Stop(Fault::Expected("a string with `\\` before each `\"` and `\\` inside it"), None))
            }
        }
    }

    /// Takes all up to the next delimiter, so that `20-25` and `2 hours` are never read as their first number.
    fn unquoted(&mut self, place: Place) -> Result<Node<'a>, Stop<'a>> {
        let mut after = self.cursor;
        let word = after.advance(word_length(after.rest, place)).trim_end_matches(is_blank);
        let (node, strict) = match word {
            "" => return Err(Stop(self.expected("a value"), None)),
            "null" => (Node::Null, true),
            "true" | "false" => (Node::Bool(word == "true"), true),
            _ if after.rest.is_empty() && place != Place::Alone => return Err(Stop(Fault::CutOff, None)),
            _ if Decimal::parse(word).is_some_and(|number| number.is_json()) => (Node::Number(word.into()), true),
            // In `[see {...}` the bracket is prose, and must not swallow what follows.
            _ if place == Place::InList && !ends_item(after, word) => {
                return Err(Stop(Fault::Expected("a value"), None));
            }
            _ => (Node::Word(word.into()), false),
        };
        self.cursor.advance(word.len());
        self.loose |= !strict;
        Ok(node)
    }
}

fn word_length(text: &str, place: Place) -> usize {
    let ends_word = |&(at, c): &(usize, char)| match c {
        ',' | '{' | '}' | '[' | ']' | '\n' | '#' | '`' => true,
        ')' => place == Place::InTuple,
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
