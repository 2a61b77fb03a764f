//! Which names an attribute, or a table of the file, accepts as keys.

use super::table::{KEYS, Scope};
use crate::Mode;
use crate::text::{shown, suggest};

/// The keys that hold Rust code, which the macros read by themselves.
const EXPRESSION_KEYS: [(&str, Scope); 12] = [
    ("output", Scope::Chat),
    ("schema", Scope::Chat),
    ("validate", Scope::Chat),
    ("degrade", Scope::All),
    ("tools", Scope::Chat),
    ("toolset", Scope::Chat),
    ("context", Scope::Chat),
    ("idempotency_key", Scope::Chat),
    ("corpus", Scope::Embed),
    ("client", Scope::All),
    ("crate", Scope::All),
    ("exempt", Scope::All),
];

/// Plain keys that make sense for one function alone.
pub(crate) const UNSHARED_KEYS: [&str; 2] = ["policy", "name"];

fn attribute_keys() -> impl Iterator<Item = (&'static str, Scope)> {
    KEYS.iter().map(|key| (key.name, key.scope)).chain(EXPRESSION_KEYS)
}

/// The keys of `[defaults]` and of a named policy.
pub(crate) fn shared_keys() -> impl Iterator<Item = &'static str> {
    KEYS.iter().map(|key| key.name).filter(|name| !UNSHARED_KEYS.contains(name))
}

/// Why a table of the file cannot hold this key of the attribute, if it cannot.
pub(crate) fn unshared(name: &str) -> Option<String> {
    (UNSHARED_KEYS.contains(&name) || EXPRESSION_KEYS.iter().any(|(key, _)| *key == name))
        .then(|| format!("`{name}` belongs to one function: write it in that function's attribute or builder"))
}

/// `None` if the attribute of a function of this mode accepts the key; otherwise a message with the fix.
#[must_use]
pub fn unknown_key(name: &str, mode: Mode) -> Option<String> {
    match attribute_keys().find(|(key, _)| *key == name) {
        Some((_, scope)) if scope.covers(mode) => None,
        Some((_, Scope::Embed)) => Some(format!("`{name}` is only for embeddings: remove it, or use `#[llm_embed]`")),
        Some(("timeout_first_token" | "timeout_idle" | "timeout_thinking", _)) => {
            Some(format!("`{name}` means nothing for embeddings, which arrive whole: use `timeout_attempt`"))
        }
        Some(_) => Some(format!("`{name}` means nothing for embeddings: remove it")),
        None if name == "timeout" => Some(format!(
            "unknown key `{}`: write `deadline` for the whole call, or `timeout_attempt` for one attempt",
            shown(name)
        )),
        None => {
            let accepted = attribute_keys().filter(|(_, scope)| scope.covers(mode));
            Some(suggest::unknown("key", name, accepted.map(|(key, _)| key)))
        }
    }
}
