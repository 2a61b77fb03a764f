//! Where a string ends and what it holds, when quotes are of the wrong sort or were not escaped.

use std::borrow::Cow;

use super::escapes::{has_doubtful_escape, unescape, unescape_prefix};
use super::number::Decimal;
use super::{Cursor, is_blank, literal};

/// Where a string stands, which decides what may follow it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Alone,
    Key,
    InObject,
    InList,
    InTuple,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Quote {
    Double,
    Single,
    CurlyDouble,
    CurlySingle,
}

impl Quote {
    pub(super) fn opened_by(c: char) -> Option<Self> {
        match c {
            '"' => Some(Self::Double),
            '\'' => Some(Self::Single),
            '“' | '”' | '„' => Some(Self::CurlyDouble),
            '‘' | '’' => Some(Self::CurlySingle),
            _ => None,
        }
    }

    fn is(self, c: char) -> bool {
        Self::opened_by(c) == Some(self)
    }

    /// Moves to the next quote of this sort that has no backslash before it, or to the end.
    fn seek(self, cursor: &mut Cursor<'_>) {
        loop {
            if self == Self::Double {
                cursor.advance(memchr::memchr2(b'"', b'\\', cursor.rest.as_bytes()).unwrap_or(cursor.rest.len()));
            } else {
                cursor.take_until(|c| c == '\\' || self.is(c));
            }
            if !cursor.eat('\\') {
                return;
            }
            cursor.next();
        }
    }
}

pub(super) struct Quoted<'a> {
    pub(super) content: Cow<'a, str>,
    pub(super) loose: bool,
    pub(super) after: Cursor<'a>,
}

pub(super) enum Unreadable<'a> {
    CutOff(Option<Cow<'a, str>>),
    Unclear,
    /// An escape such as the `\f` of `\frac`.
    DoubtfulEscape,
}

/// Reads the string whose opening quote is at the cursor.
///
/// A quote ends the string if the structure goes on after it. Any other quote must be plainly part of the text:
/// half of a quotation, an inch mark or an apostrophe. So `"A" or "B"` is refused, and never becomes one string.
pub(super) fn read(mut cursor: Cursor<'_>, place: Place) -> Result<Quoted<'_>, Unreadable<'_>> {
    if let Some(marks) = ["\"\"\"", "'''"].into_iter().find(|marks| cursor.rest.starts_with(marks)) {
        return triple_quoted(cursor, marks, place);
    }
    let quote = cursor.next().and_then(Quote::opened_by).ok_or(Unreadable::Unclear)?;
    let body = cursor.rest;
    let mut loose = quote != Quote::Double;
    let mut in_quotation = false;
    while !cursor.fuel.is_spent() {
        quote.seek(&mut cursor);
        let raw = &body[..body.len() - cursor.rest.len()];
        if cursor.next().is_none() {
            return Err(Unreadable::CutOff(unescape_prefix(raw)));
        }
        let ends = place == Place::Key || structure_follows(cursor, place);
        match if ends { Role::End } else { role(raw, cursor, quote, place, in_quotation) } {
            Role::End if in_quotation || (place != Place::Key && comment_may_be_text(cursor, quote)) => break,
            // `""Best""` may be doubled quotes, or a quotation.
            Role::End if raw.starts_with(|c| quote.is(c)) && raw.ends_with(|c| quote.is(c)) => break,
            Role::End if quote != Quote::Double && place != Place::Alone && spans_two_strings(raw) => break,
            Role::End => return finish(raw, loose, cursor),
            Role::Quotation => in_quotation = !in_quotation,
            Role::Mark => {}
            Role::Unclear => break,
        }
        loose = true;
    }
    Err(Unreadable::Unclear)
}

/// Whether the first quote in a string closes it in another style, and a second string follows, as in `“a", "b”`.
fn spans_two_strings(raw: &str) -> bool {
    let is_quote = |c: char| Quote::opened_by(c).is_some();
    raw.split_once(is_quote).is_some_and(|(first, rest)| {
        first.ends_with(char::is_alphanumeric)
            && rest.strip_prefix(',').is_some_and(|next| next.trim_start().starts_with(is_quote))
    })
}

/// A string as Python writes it, which ends at the next three quotes.
fn triple_quoted<'a>(mut cursor: Cursor<'a>, marks: &str, place: Place) -> Result<Quoted<'a>, Unreadable<'a>> {
    cursor.advance(marks.len());
    let length = cursor.rest.find(marks);
    let raw = cursor.advance(length.unwrap_or(cursor.rest.len()));
    cursor.advance(marks.len());
    if length.is_none() || raw.starts_with(&marks[..1]) || !(place == Place::Key || structure_follows(cursor, place)) {
        return Err(Unreadable::Unclear);
    }
    finish(raw, true, cursor)
}

fn finish<'a>(raw: &'a str, loose: bool, after: Cursor<'a>) -> Result<Quoted<'a>, Unreadable<'a>> {
    let (content, odd) = unescape(raw).ok_or(Unreadable::Unclear)?;
    if matches!(content, Cow::Owned(_)) && has_doubtful_escape(raw) {
        return Err(Unreadable::DoubtfulEscape);
    }
    Ok(Quoted { content, loose: loose || odd, after })
}

/// What a quote is to the string around it.
enum Role {
    End,
    /// It opens or closes a quotation.
    Quotation,
    /// An apostrophe or an inch mark.
    Mark,
    Unclear,
}

/// Classifies a quote that is not followed by a comma, a bracket or the like, from the text on either side.
fn role(raw: &str, cursor: Cursor<'_>, quote: Quote, place: Place, in_quotation: bool) -> Role {
    let (before, after) = (raw.chars().next_back(), cursor.peek());
    let is_single = matches!(quote, Quote::Single | Quote::CurlySingle);
    let is_apostrophe =
        is_single && before.is_some_and(char::is_alphanumeric) && after.is_some_and(char::is_alphabetic);
    let ends_word = is_single
        && before.is_some_and(char::is_alphabetic)
        && cursor.rest.strip_prefix(' ').is_some_and(|next| next.starts_with(char::is_alphabetic));
    let opens = before.is_none_or(|c| !c.is_ascii() || c.is_whitespace() || "([{-:=/".contains(c))
        && after.is_some_and(|c| !c.is_whitespace() && c != ',');
    let starts_value = || {
        cursor.fuel.spend(raw.len());
        raw.contains('{')
    };
    if after == Some(':') || (raw.trim_end().ends_with(':') && starts_value()) {
        // It belongs to a member: this string lost its own closing quote and has run on.
        Role::Unclear
    } else if is_apostrophe {
        Role::Mark
    } else if in_quotation {
        // In `"a, "b, "c"` the third quote opens a string, and in `"a"，"b"` only a separator is between the quotes.
        let opens_another = before.is_some_and(|c| c == ',' || c == ' ') && after.is_some_and(char::is_alphanumeric);
        let mut quotation = raw.chars().rev().take_while(|&c| !quote.is(c));
        if opens_another || quotation.all(|c| is_blank(c) || ",;，、；".contains(c)) {
            Role::Unclear
        } else {
            Role::Quotation
        }
    } else if opens {
        Role::Quotation
    } else if ends_word || before.is_some_and(|c| c.is_ascii_digit()) {
        // `the kids' pie`, or `a 9" tin`. In an object, a string that did end here leaves a quotation open at the next
        // key. In a list nothing would show it: `["B12" B6"]` may be two items that lost a comma and a quote.
        if matches!(place, Place::InList | Place::InTuple) { Role::Unclear } else { Role::Mark }
    } else if after == Some(',') {
        // The error lies in what follows, where the parser will find it.
        Role::End
    } else {
        Role::Unclear
    }
}

/// The string at the cursor up to its first unescaped quote, as written, and the cursor after it.
pub(in crate::output) fn plain_string(mut cursor: Cursor<'_>) -> Option<(&str, Cursor<'_>)> {
    let quote = cursor.next().and_then(Quote::opened_by)?;
    let body = cursor.rest;
    quote.seek(&mut cursor);
    let raw = &body[..body.len() - cursor.rest.len()];
    cursor.next().map(|_| (raw, cursor))
}

pub(super) fn bare_key<'a>(cursor: &mut Cursor<'a>) -> Option<&'a str> {
    Some(cursor.take_until(|c| !(c.is_alphanumeric() || matches!(c, '_' | '-' | '$')))).filter(|key| !key.is_empty())
}

/// Whether a key and its colon are next. A key without quotes counts only if `bare` allows it.
pub(in crate::output) fn member_follows(cursor: Cursor<'_>, bare: bool) -> bool {
    after_key(cursor, bare).is_some_and(|rest| rest.starts_with(':'))
}

/// The text after the key at the cursor; empty if the text ends inside the key.
fn after_key(mut cursor: Cursor<'_>, bare: bool) -> Option<&str> {
    if cursor.peek().and_then(Quote::opened_by).is_some() {
        let Some((_, after)) = plain_string(cursor) else { return Some("") };
        cursor = after;
    } else {
        bare_key(&mut cursor).filter(|_| bare)?;
    }
    cursor.skip_gap();
    Some(cursor.rest)
}

/// The length of what stands for a colon after a key: another sign, or after a quoted key nothing at all. A value
/// must plainly start next.
pub(super) fn other_colon(rest: &str, key_is_quoted: bool) -> Option<usize> {
    let sign = ["=>", "=", "："].into_iter().find(|sign| rest.starts_with(sign)).or(key_is_quoted.then_some(""))?;
    let value = rest[sign.len()..].trim_start();
    let word = &value[..value.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(value.len())];
    let starts_value = |c: char| matches!(c, '{' | '[' | '-' | '0'..='9') || Quote::opened_by(c).is_some();
    // In `"a" - 5` the dash is no sign of a number.
    let is_clear =
        !(sign.is_empty() && value.starts_with('-') && !value[1..].starts_with(|c: char| c.is_ascii_digit()));
    (is_clear && (value.starts_with(starts_value) || literal(word).is_some())).then_some(sign.len())
}

/// Passes a semicolon or a full-width comma that stands between two members, and the gap after it.
pub(super) fn eat_other_comma(cursor: &mut Cursor<'_>) -> bool {
    let mut after = *cursor;
    if !(after.eat('，') || after.eat(';')) {
        return false;
    }
    after.skip_gap();
    let member_follows = after_key(after, false).is_some_and(|rest| rest.starts_with([':', '：']));
    if member_follows {
        *cursor = after;
    }
    member_follows
}

fn structure_follows(mut cursor: Cursor<'_>, place: Place) -> bool {
    let line_break = cursor.skip_gap().line_break;
    match (place, cursor.peek()) {
        (_, None) | (Place::InList, Some(',' | ']')) | (Place::InObject, Some('}')) => true,
        (Place::InTuple, Some(next)) => matches!(next, ',' | ')'),
        (Place::InList, Some(next)) => {
            let mut is_scalar = || {
                let word = cursor.take_until(|c| matches!(c, ',' | ']' | '\n')).trim_end();
                literal(word).is_some() || Decimal::parse(word).is_some()
            };
            line_break && (matches!(next, '{' | '[') || Quote::opened_by(next).is_some() || is_scalar())
        }
        (Place::InObject, Some(',')) => {
            while cursor.eat(',') {
                cursor.skip_gap();
            }
            let is_quoted = cursor.peek().and_then(Quote::opened_by).is_some();
            let has_value = |rest: &str| rest.starts_with(':') || other_colon(rest, is_quoted).is_some();
            matches!(cursor.peek(), None | Some('}'))
                || after_key(cursor, true).is_some_and(|rest| rest.is_empty() || has_value(rest))
        }
        (Place::InObject, _) => eat_other_comma(&mut cursor) || member_follows(cursor, line_break),
        _ => false,
    }
}

/// In `"tin "#2" is best"`, what looks like a comment after the string is the rest of it.
fn comment_may_be_text(mut cursor: Cursor<'_>, quote: Quote) -> bool {
    let touches = cursor.take_until(|c| c != ' ').is_empty();
    if !cursor.at_line_comment() {
        return false;
    }
    let comment = cursor.take_until(|c| c == '\n');
    let quotes = comment.matches(|c| quote.is(c)).count();
    let ends_in_quote =
        comment.trim_end_matches(|c| is_blank(c) || matches!(c, ',' | '}' | ']')).ends_with(|c| quote.is(c));
    (touches && quotes > 0) || (ends_in_quote && quotes % 2 == 1)
}
