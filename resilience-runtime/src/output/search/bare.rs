//! Scalars that have no brackets to find them by. One counts only on a line of its own, since a sentence can deny
//! or qualify it in more ways than can be listed.

use super::labels::is_denial;
use crate::output::Reader;
use crate::output::syntax::is_blank;

/// A line of prose without its decoration.
pub(super) struct Line<'a> {
    pub(super) core: &'a str,
    /// It is all that a code fence holds.
    pub(super) fenced: bool,
}

pub(super) fn lines<'a>(reader: &Reader, prose: &'a str) -> Vec<Line<'a>> {
    let mut lines: Vec<Line<'a>> = Vec::new();
    let mut fence_start = None;
    let mut denied = false;
    for line in prose.lines().map(|line| line.trim_matches(is_blank)).filter(|line| !line.is_empty()) {
        if line.matches("```").count() != 1 || !line.starts_with("```") {
            if !denied {
                lines.push(Line { core: undecorated(reader, line), fenced: false });
            }
            denied = words(line).next_back().is_some_and(is_denial);
        } else if let Some(start) = fence_start.take() {
            if let Some([only]) = lines.get_mut(start..) {
                only.fenced = true;
            }
        } else {
            fence_start = Some(lines.len());
        }
    }
    // In a fence that never closes, `18` may be the start of `180`.
    if fence_start.is_some_and(|start| start < lines.len()) {
        lines.clear();
    }
    lines
}

/// The words and numbers of a text.
pub(super) fn words(prose: &str) -> impl DoubleEndedIterator<Item = &str> {
    let words = prose.split(|c: char| !(c.is_alphanumeric() || "_-.'".contains(c)));
    words
        .map(|word| word.trim_end_matches(['.', '\'', '-', '_']).trim_start_matches(['\'', '_']))
        .filter(|word| !word.is_empty())
}

fn undecorated<'a>(reader: &Reader, line: &'a str) -> &'a str {
    let mut core = plain(line);
    if let Some((inner, _)) = core.rsplit_once('<').filter(|_| core.ends_with('>')) {
        core =
            plain(inner.strip_prefix('<').and_then(|tagged| tagged.split_once('>')).map_or(inner, |(_, inner)| inner));
    }
    let labelled = [":", " is ", " is:"].iter().filter_map(|mark| core.split_once(mark));
    let mut values = labelled.filter(|(label, _)| reader.is_neutral_label(plain(label)));
    values.next().map_or(core, |(_, value)| plain(value))
}

/// Without emphasis, backticks and one full stop. An ellipsis stays, since it says that more was to come.
fn plain(text: &str) -> &str {
    let trim = |text| str::trim_matches(text, |c| is_blank(c) || matches!(c, '*' | '`'));
    let text = trim(text.strip_prefix("```json").unwrap_or(text));
    text.strip_suffix(['.', '!', '。']).filter(|rest| !rest.ends_with('.')).map_or(text, trim)
}
