//! Where a string ends and what it holds, when quotes are of the wrong sort or were not escaped.

use std::borrow::Cow;

use super::{Cursor, is_blank};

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
}

/// Reads the string whose opening quote is at the cursor.
///
/// A quote ends the string if the structure goes on after it. Any other quote must be plainly part of the text:
/// half of a quotation, an inch mark or an apostrophe. So `"A" or "B"` is refused, and never becomes one string.
pub(super) fn read(mut cursor: Cursor<'_>, place: Place) -> Result<Quoted<'_>, Unreadable<'_>> {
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
        match if ends { Role::End } else { role(raw, cursor, quote, in_quotation) } {
            Role::End if in_quotation || (place != Place::Key && comment_may_be_text(cursor, quote)) => break,
            Role::End => {
                let (content, odd) = unescape(raw).ok_or(Unreadable::Unclear)?;
                return Ok(Quoted { content, loose: loose || odd, after: cursor });
            }
            Role::Quotation => in_quotation = !in_quotation,
            Role::Mark => {}
            Role::Unclear => break,
        }
        loose = true;
    }
    Err(Unreadable::Unclear)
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

/// Judges a quote that the structure does not plainly go on from, by the string so far and the text after it.
fn role(raw: &str, cursor: Cursor<'_>, quote: Quote, in_quotation: bool) -> Role {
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
    } else if in_quotation || opens {
        Role::Quotation
    } else if ends_word || before.is_some_and(|c| c.is_ascii_digit()) {
        // `the kids' pie`, or `a 9" tin`. If it was the end after all, the next string leaves a quotation open.
        Role::Mark
    } else if after == Some(',') {
        // The fault lies in what follows, where the parser will find it.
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

fn structure_follows(mut cursor: Cursor<'_>, place: Place) -> bool {
    let line_break = cursor.skip_gap().line_break;
    match (place, cursor.peek()) {
        (_, None) | (Place::InList, Some(',' | ']')) | (Place::InObject, Some('}')) => true,
        (Place::InTuple, Some(next)) => matches!(next, ',' | ')'),
        (Place::InList, Some(next)) => line_break && (matches!(next, '{' | '[') || Quote::opened_by(next).is_some()),
        (Place::InObject, Some(',')) => {
            cursor.next();
            cursor.skip_gap();
            matches!(cursor.peek(), None | Some('}'))
                || after_key(cursor, true).is_some_and(|rest| rest.is_empty() || rest.starts_with(':'))
        }
        (Place::InObject, _) => member_follows(cursor, line_break),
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

/// A string's content, and whether JSON would have refused it. `None` if a backslash could mean two things.
pub(in crate::output) fn unescape(raw: &str) -> Option<(Cow<'_, str>, bool)> {
    let mut loose = raw.bytes().any(|byte| byte < b' ');
    if !raw.contains('\\') {
        return Some((raw.into(), loose));
    }
    let mut content = String::with_capacity(raw.len());
    let (mut rest, mut decoded, mut kept) = (raw, false, false);
    while let Some((plain, escape)) = rest.split_once('\\') {
        content.push_str(plain);
        let mark = escape.chars().next()?;
        rest = &escape[mark.len_utf8()..];
        let is_quote = Quote::opened_by(mark).is_some();
        let meaning = match mark {
            '\\' | '/' => mark,
            'b' => '\u{8}',
            'f' => '\u{c}',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'u' => utf16(&mut rest)?,
            'x' => char::from_u32(hex(&mut rest, 2)?)?,
            'U' => char::from_u32(hex(&mut rest, 8)?)?,
            _ if is_quote => mark,
            // No language gives `\d` or `\W` a meaning, so the backslash is text.
            _ if mark.is_alphabetic() && !matches!(mark, 'a' | 'e' | 'v') => {
                content.extend(['\\', mark]);
                (kept, loose) = (true, true);
                continue;
            }
            _ => return None,
        };
        content.push(meaning);
        decoded |= !is_quote;
        loose |= matches!(mark, 'x' | 'U') || (is_quote && mark != '"');
    }
    content.push_str(rest);
    // In `C:\new\dir` one backslash is text, so the other may be as well.
    (!(kept && decoded)).then_some((content.into(), loose))
}

/// The content of a string that is still being written, less an unfinished escape or half a surrogate pair.
fn unescape_prefix(raw: &str) -> Option<Cow<'_, str>> {
    let ends = [raw.len()].into_iter().chain(raw.rmatch_indices('\\').map(|(at, _)| at).take(2));
    ends.filter_map(|end| unescape(&raw[..end])).map(|(content, _)| content).next()
}

fn utf16(rest: &mut &str) -> Option<char> {
    let first = hex(rest, 4)?;
    char::from_u32(first).or_else(|| {
        *rest = rest.strip_prefix("\\u")?;
        let pair = [u16::try_from(first).ok()?, u16::try_from(hex(rest, 4)?).ok()?];
        char::decode_utf16(pair).next()?.ok()
    })
}

fn hex(rest: &mut &str, length: usize) -> Option<u32> {
    let (digits, after) = rest.split_at_checked(length)?;
    *rest = after;
    digits.chars().try_fold(0, |sum, digit| Some(sum * 16 + digit.to_digit(16)?))
}
