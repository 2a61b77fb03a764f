//! What the macros and the runtime both check of a tool.

use crate::text::shown;

/// The longest name that every provider accepts.
const LONGEST_NAME: usize = 64;

/// What to say of a tool's name, if providers refuse it.
#[must_use]
pub fn refused_tool_name(name: &str) -> Option<String> {
    let accepted = name.len() <= LONGEST_NAME
        && name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-'));
    (!accepted).then(|| {
        format!(
            "providers refuse the tool name `{}`: set `name` to at most {LONGEST_NAME} ASCII letters, digits, \
             `_` and `-`, starting with a letter",
            shown(name)
        )
    })
}

/// The mistake of giving `tool`, which needs approval, to a call with no key. No exemption allows it.
#[must_use]
pub fn unkeyed_approval(tool: &str) -> String {
    format!(
        "`{tool}` needs approval, and only a call with a key can go on after the decision: add \
         `idempotency_key = request_id, name = \"...\"`, where `request_id` is a parameter that your caller sends again"
    )
}
