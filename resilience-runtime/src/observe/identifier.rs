//! The only text from a provider that logs, alerts and spans carry: codes and ids.

const LONGEST: usize = 128;

/// The text, if it looks like a code or an id. A server can put anything in those fields, the prompt included.
pub(super) fn identifier(text: &str) -> Option<&str> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.:=/+|".contains(&byte);
    ((1..=LONGEST).contains(&text.len()) && text.bytes().all(is_plain)).then_some(text)
}
