//! Cuts a text into prose, reasoning and possible values, in one pass from the left.

use std::mem;

use super::reasoning::{self, Marker};
use crate::output::shape::{Kinds, Shapes};
use crate::output::syntax::{self, Cursor, Fuel, Malformed, Node, Parsed, SyntaxError, Tree, is_blank};

pub(in crate::output) enum Segment<'a> {
    Prose(&'a str),
    Reasoning(Reasoning),
    Value(Candidate<'a>),
    /// What began as JSON and did not end as it, and the text from its error to its last bracket.
    Malformed(Malformed<'a>, &'a str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::output) enum Reasoning {
    Block,
    /// Only the closing tag was sent, so everything before it was reasoning.
    Unopened,
    Unclosed,
}

pub(in crate::output) struct Candidate<'a> {
    pub(in crate::output) tree: Tree<'a>,
    pub(in crate::output) loose: bool,
    /// False for what is part of something larger or a mere mention: it can conflict with the answer, but not be it.
    pub(in crate::output) stands_alone: bool,
}

pub(in crate::output) struct Segments<'a> {
    text: &'a str,
    shapes: &'a Shapes,
    fuel: &'a Fuel,
    at: usize,
    /// Where the brackets of the last broken value close.
    broken_until: usize,
    tag_open_in_broken: bool,
    in_final_channel: bool,
    after_prose: Option<(Segment<'a>, usize)>,
}

impl<'a> Iterator for Segments<'a> {
    type Item = Segment<'a>;

    fn next(&mut self) -> Option<Segment<'a>> {
        if let Some((segment, end)) = self.after_prose.take() {
            self.at = end;
            return Some(segment);
        }
        let rest = self.text.get(self.at..).filter(|rest| !rest.is_empty())?;
        for (offset, mark) in rest.match_indices(['{', '[', '"', '<', '◁', '`']) {
            if self.fuel.is_spent() {
                return None;
            }
            let start = self.at + offset;
            self.after_prose = match mark {
                "<" | "◁" | "`" => self.reasoning(start),
                "\"" => self.encoded(start),
                _ => self.reasoning(start).or_else(|| self.bracketed(start)),
            };
            if self.after_prose.is_some() {
                return Some(Segment::Prose(&rest[..offset]));
            }
        }
        self.at = self.text.len();
        Some(Segment::Prose(rest))
    }
}

impl<'a> Segments<'a> {
    pub(in crate::output) fn new(text: &'a str, shapes: &'a Shapes, fuel: &'a Fuel) -> Self {
        let after_prose = reasoning::after_worded_reasoning(text).map(|answer| match answer {
            Some(answer) => (Segment::Reasoning(Reasoning::Block), text.len() - answer.len()),
            None => (Segment::Reasoning(Reasoning::Unclosed), text.len()),
        });
        Self {
            text,
            shapes,
            fuel,
            at: 0,
            broken_until: 0,
            tag_open_in_broken: false,
            in_final_channel: false,
            after_prose,
        }
    }

    fn cursor(&self, at: usize) -> Cursor<'a> {
        Cursor { rest: &self.text[at..], fuel: self.fuel }
    }

    fn offset(&self, rest: &str) -> usize {
        self.text.len() - rest.len()
    }

    fn reasoning(&mut self, start: usize) -> Option<(Segment<'a>, usize)> {
        let (before, rest) = self.text.split_at(start);
        let marker @ Marker { closes, after, .. } = Marker::at(rest)?;
        if !closes && is_mentioned(before, after) {
            return None;
        }
        // Inside a broken value a tag may be text of a string, where JSON allows no line break beside it.
        let beside_line_break = before.ends_with('\n') || after.starts_with(['\n', '\r']);
        if start < self.broken_until {
            let pairs_up = mem::replace(&mut self.tag_open_in_broken, !closes);
            if pairs_up || !(closes && (beside_line_break || start == self.at)) {
                return None;
            }
        }
        (self.broken_until, self.tag_open_in_broken) = (0, false);
        let (reasoning, after) = if closes {
            // A second final channel does not turn the first into reasoning.
            let is_second = marker.is_final_channel() && mem::replace(&mut self.in_final_channel, true);
            (if is_second { Reasoning::Block } else { Reasoning::Unopened }, after)
        } else {
            let end = marker.end();
            self.in_final_channel |= end.as_ref().is_some_and(Marker::is_final_channel);
            end.map_or((Reasoning::Unclosed, ""), |end| (Reasoning::Block, end.after))
        };
        Some((Segment::Reasoning(reasoning), self.offset(after)))
    }

    /// A string that holds JSON. Other quotes in prose need not pair up, and mean nothing.
    fn encoded(&self, start: usize) -> Option<(Segment<'a>, usize)> {
        let (before, rest) = self.text.split_at(start);
        let starts_line = starts_line(before);
        if before.ends_with('\\') || !(starts_line || starts_like_json(&rest[1..])) {
            return None;
        }
        let (raw, after) = syntax::plain_string(self.cursor(start))?;
        let fills_line = starts_line && ends_line(after.rest);
        // Where the closing quote is missing, a quote in the prose must not stand in for it.
        let ends_like_json = raw.trim_end_matches([' ', '\\', 'n', 'r', '"']).ends_with(['}', ']', '`']);
        let is_escaped_json = raw.contains('\\') && ends_like_json;
        if !(raw.contains(['{', '[']) && raw.contains(['}', ']']) && (fills_line || is_escaped_json)) {
            return None;
        }
        let (content, loose) = syntax::unescape(raw)?;
        let stands_alone = start >= self.broken_until;
        Some((
            Segment::Value(Candidate { tree: Tree::of_text(&content), loose, stands_alone }),
            self.offset(after.rest),
        ))
    }

    /// JSON that is escaped as for a string, with no complete string around it.
    fn escaped(&self, start: usize) -> (Segment<'a>, usize) {
        let line = self.cursor(start).take_until(|c| c == '\n');
        let raw = line.rfind(['}', ']']).map_or(line, |last| &line[..=last]);
        let content = syntax::unescape(raw).map_or(raw.into(), |(content, _)| content);
        let in_unclosed_string = ["\"", "\\n"].iter().any(|opening| self.text[..start].ends_with(opening));
        let stands_alone = start >= self.broken_until && !in_unclosed_string;
        (Segment::Value(Candidate { tree: Tree::of_text(&content), loose: true, stands_alone }), start + raw.len())
    }

    fn bracketed(&mut self, start: usize) -> Option<(Segment<'a>, usize)> {
        let (before, rest) = self.text.split_at(start);
        if is_prose_bracket(before, &rest[1..]) {
            return None;
        }
        if starts_with_escape(rest.strip_prefix("[{").unwrap_or(&rest[1..])) {
            return Some(self.escaped(start));
        }
        match syntax::parse(self.cursor(start)) {
            Ok(parsed) => {
                let end = self.offset(parsed.rest);
                let is_whole = !self.goes_on(end) && !self.string_goes_on(start, end);
                let stands_alone = start >= self.broken_until && is_whole && !is_citation(before, &parsed);
                Some((Segment::Value(Candidate { tree: parsed.tree, loose: parsed.loose, stands_alone }), end))
            }
            Err(broken) if self.began_as_json(&broken, before) => Some(self.broken(broken)),
            Err(_) => None,
        }
    }

    /// The search goes on from the error, but what it finds before the brackets close is part of this value.
    fn broken(&mut self, mut broken: Malformed<'a>) -> (Segment<'a>, usize) {
        let end = self.offset(broken.rest);
        if end < self.broken_until {
            return (Segment::Malformed(broken, ""), end);
        }
        let closed = match broken.error {
            SyntaxError::Expected(_) => self.close_brackets(end, broken.open),
            SyntaxError::CutOff | SyntaxError::TooDeep => None,
        };
        if closed.is_none() && broken.error != SyntaxError::TooDeep {
            broken.error = SyntaxError::CutOff;
        }
        self.broken_until = closed.unwrap_or(self.text.len());
        (Segment::Malformed(broken, &self.text[end..self.broken_until]), end)
    }

    /// Whether more members or items follow a value, whose bracket was then closed too early.
    fn goes_on(&self, end: usize) -> bool {
        let mut after = self.cursor(end);
        after.take_until(|c| !(is_blank(c) || matches!(c, '}' | ']')));
        let comma = after.eat(',');
        after.take_until(|c| !is_blank(c));
        let item_follows =
            self.text[..end].ends_with(']') && after.peek().is_some_and(|c| c == '"' || c.is_ascii_digit());
        (comma && item_follows) || syntax::member_follows(after, comma)
    }

    /// Whether the quote and bracket that seem to end a value are text, as in `{"note": "Type "}" to stop"}`.
    fn string_goes_on(&self, start: usize, end: usize) -> bool {
        let last = self.text[start..end].trim_end_matches(['}', ']', ' ']).chars().next_back();
        let Some(quote @ ('"' | '\'')) = last else { return false };
        let line = self.cursor(end).take_until(|c| matches!(c, '\n' | '{' | '['));
        let is_quoted = line.starts_with(quote) && self.text[..start].ends_with(quote);
        let ends_value = |after: &str| after.trim_start().starts_with(['}', ']']);
        !is_quoted && (line.starts_with(quote) || line.split(quote).skip(1).any(ends_value))
    }

    fn began_as_json(&self, broken: &Malformed<'_>, before: &str) -> bool {
        let wants_list = self.shapes.takes(self.shapes.root, Kinds::LIST);
        let is_data = |item: Node<'_>| match item {
            Node::Word(_) => false,
            Node::Null | Node::Bool(_) | Node::Number(_) => wants_list,
            _ => true,
        };
        let has_data = broken.partial.root().children().any(is_data);
        // With nothing read, `see [note` is prose, while a bracket that starts a line starts a value.
        let just_begun = matches!(broken.partial.root(), Node::Object(_)) || wants_list || starts_line(before);
        broken.saw_key
            || has_data
            || is_list_of_text(broken, self.shapes)
            || broken.error == SyntaxError::TooDeep
            || (broken.error == SyntaxError::CutOff && just_begun)
    }

    /// Where `open` brackets are closed again, by a count that needs no grammar. A fence or a closing tag at the
    /// start of a line shows that they never were.
    fn close_brackets(&self, from: usize, mut open: usize) -> Option<usize> {
        let mut cursor = self.cursor(from);
        let mut in_string = false;
        let ends_block = |rest: &str| rest.starts_with("```") || rest.starts_with("</");
        if ends_block(cursor.rest) {
            return None;
        }
        while open > 0 {
            if cursor.rest.starts_with("/*") {
                cursor.skip_gap();
            }
            match cursor.next()? {
                '\n' if ends_block(cursor.rest) => return None,
                '\\' => _ = cursor.next(),
                '"' => in_string = !in_string,
                '{' | '[' if !in_string => open += 1,
                '}' | ']' if !in_string => open -= 1,
                _ => {}
            }
        }
        Some(self.offset(cursor.rest))
    }
}

/// A list that breaks in its first string, where a list is wanted. It shows no data, but was an attempt.
pub(super) fn is_list_of_text(broken: &Malformed<'_>, shapes: &Shapes) -> bool {
    matches!(broken.partial.root(), Node::List(items) if items.len() == 0)
        && broken.rest.starts_with(['"', '\''])
        && shapes.takes(shapes.root, Kinds::LIST)
}

/// A tag that a sentence names, in backticks or after an article, opens nothing.
fn is_mentioned(before: &str, after: &str) -> bool {
    let follows_article = [" the ", " a ", " no "].iter().any(|article| before.ends_with(article));
    (before.ends_with('`') && after.starts_with('`')) || (follows_article && after.starts_with(' '))
}

/// A bracket in a face, such as `:-{`, in a reference such as `[#1]`, or named in quotes, as in `start with "{"`.
fn is_prose_bracket(before: &str, after: &str) -> bool {
    let is_face = before.strip_suffix(":-").is_some_and(|before| !before.ends_with(char::is_alphanumeric))
        && !after.starts_with(|c| !is_blank(c))
        && !after.trim_start().starts_with(['"', '\'', '“']);
    let is_named = |quote: char| {
        before.ends_with(quote)
            && after.strip_prefix(quote).is_some_and(|after| !after.starts_with(char::is_alphanumeric))
    };
    let is_reference = after.strip_prefix('#').is_some_and(|after| after.starts_with(char::is_alphanumeric));
    is_face || is_reference || ['"', '\'', '`'].into_iter().any(is_named)
}

/// `[1]`, `[]` or `{}` in the middle of a sentence.
fn is_citation(before: &str, parsed: &Parsed<'_>) -> bool {
    let is_short = match parsed.tree.root() {
        Node::List(mut items) => items.len() < 2 && items.all(|item| matches!(item, Node::Number(_) | Node::Word(_))),
        Node::Object(members) => members.len() == 0,
        _ => false,
    };
    is_short && !(starts_line(before) || before.trim_end_matches(' ').ends_with([':', '=', '`', '>']))
}

fn starts_line(before: &str) -> bool {
    let before = before.trim_end_matches(|c| c != '\n' && is_blank(c));
    before.is_empty() || before.ends_with(['\n', '>']) || before.ends_with("```json")
}

fn ends_line(after: &str) -> bool {
    let after = after.trim_start_matches(|c| c != '\n' && is_blank(c));
    after.is_empty() || after.starts_with(['\n', '<', '`'])
}

/// Whether the content of a string starts with a bracket or a fence, however many times it was encoded.
fn starts_like_json(mut raw: &str) -> bool {
    while let Some(rest) = [" ", "\\n", "\\r", "\\t", "\\\"", "\\"].iter().find_map(|lead| raw.strip_prefix(lead)) {
        raw = rest;
    }
    raw.starts_with(['{', '[', '`'])
}

/// Whether an escaped quote or line break follows a bracket. `{\nu}` is LaTeX.
fn starts_with_escape(inside: &str) -> bool {
    let Some(escape) = inside.trim_start_matches(' ').strip_prefix('\\') else { return false };
    let escape = escape.trim_start_matches('\\');
    escape.starts_with('"')
        || escape.strip_prefix(['n', 'r']).is_some_and(|rest| !rest.starts_with(char::is_alphabetic))
}
