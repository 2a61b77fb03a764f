//! What the backslashes in a string mean.

use std::borrow::Cow;

use super::strings::Quote;

/// LaTeX commands that start like `\n` or `\t`, and whose other letters make no word.
const COMMANDS: &str = "nabla neq notin newline newcommand newenvironment newpage nleq ngeq nexists noindent nonumber \
    notag nolimits ncong nsim nsubseteq nsupseteq nparallel nrightarrow times theta tilde tfrac tbinom textbf textit \
    textrm texttt textsf textsc textstyle textcolor textdegree textnormal textwidth textless textgreater textsubscript \
    textsuperscript tableofcontents therefore thickapprox triangle triangleq triangleleft triangleright tanh \
    twoheadrightarrow";
/// Those whose other letters could start a line of ordinary text, so they count only in a formula.
const SHORT_COMMANDS: &str = "ne neg ni nu not nmid to top tau tan text tag";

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
pub(super) fn unescape_prefix(raw: &str) -> Option<Cow<'_, str>> {
    let ends = [raw.len()].into_iter().chain(raw.rmatch_indices('\\').map(|(at, _)| at).take(2));
    ends.filter_map(|end| unescape(&raw[..end])).map(|(content, _)| content).next()
}

/// Whether a valid JSON escape is more likely a backslash that was meant as text, as in `\frac` or `C:\temp`.
pub(super) fn has_doubtful_escape(raw: &str) -> bool {
    let (mut rest, mut in_formula) = (raw, false);
    let last_dollar = raw.rfind('$').unwrap_or(0);
    let (mut in_brackets, mut is_doubtful) = (false, false);
    while let Some((plain, escape)) = rest.split_once('\\') {
        in_formula ^= plain.split("$$").map(|part| part.matches('$').count() + 1).sum::<usize>() % 2 == 0;
        let (word, after) = escape.split_at(escape.find(|c: char| !c.is_ascii_lowercase()).unwrap_or(escape.len()));
        let is_in = |commands: &str| commands.split(' ').any(|command| command == word);
        let is_math = in_brackets || (in_formula && raw.len() - after.len() <= last_dollar) || after.starts_with('{');
        // A formula does not start with a line break or a tab, and a tab seldom follows a space.
        let opens_formula = is_math && (plain.ends_with(" $") || (plain == "$" && rest.len() == raw.len()));
        let is_odd_tab = word.starts_with('t') && (plain.ends_with(' ') || after.starts_with('('));
        is_doubtful |= match word.as_bytes() {
            [b'b' | b'f', _, _, ..] | b"bf" | b"bm" | [b'r', _, ..] => true,
            [b'b' | b'f' | b'n' | b'r' | b't', ..] if starts_path(raw, raw.len() - escape.len() - 1, word) => true,
            b"r" => opens_formula,
            [b'n' | b't', _, ..] => {
                opens_formula || is_in(COMMANDS) || ((is_math || is_odd_tab) && is_in(SHORT_COMMANDS))
            }
            _ => false,
        };
        if let Some(bracket @ (b'(' | b'[' | b')' | b']')) = escape.strip_prefix('\\').and_then(|it| it.bytes().next())
        {
            in_brackets = matches!(bracket, b'(' | b'[');
        }
        rest = escape.strip_prefix('\\').unwrap_or(escape);
    }
    is_doubtful
}

/// Whether the backslash at `at`, before `word`, follows the letter of a Windows drive.
fn starts_path(raw: &str, at: usize, word: &str) -> bool {
    let is_drive = |c: char| matches!(c, 'C'..='H' | 'c' | 'd');
    match raw[..at].strip_suffix(':').and_then(|before| before.strip_suffix(is_drive)) {
        Some("") if !raw.contains(' ') => true,
        // `vitamin C:` may well end a line.
        Some(before) if before.is_empty() || before.ends_with([' ', '\'', '"', '`', '(']) => {
            word == "new" || (word.len() > 2 && !word.starts_with('n'))
        }
        _ => false,
    }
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
