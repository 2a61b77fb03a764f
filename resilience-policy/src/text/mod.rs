//! Reading what people type, and wording what is wrong with it.

pub(crate) mod duration;
pub(crate) mod secret;
pub(crate) mod suggest;

/// The most characters of a user's text that a message repeats.
const QUOTED_CHARS: usize = 60;

/// A user's text as a message may show it: short, on one line, and never a credential.
pub(crate) fn shown(text: &str) -> String {
    if secret::may_hold_key(text) { "<hidden>".to_owned() } else { excerpt(text, QUOTED_CHARS) }
}

/// At most `limit` characters of a text that someone else wrote, on one line.
#[must_use]
pub fn excerpt(text: &str, limit: usize) -> String {
    let mut rest = text.trim().chars();
    let mut kept: String = rest.by_ref().take(limit).map(|c| if c.is_control() { ' ' } else { c }).collect();
    if rest.next().is_some() {
        kept.push('…');
    }
    kept
}

/// Names in backticks, separated by commas.
pub(crate) fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    names.into_iter().map(|name| format!("`{}`", shown(name))).collect::<Vec<_>>().join(", ")
}

/// A number with its noun, such as `1 model` or `3 models`.
pub(crate) fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
