//! The keys of `#[tool]`, and the checks between them and the signature.

use std::time::Duration;

use resilience_policy::{Keys, nearest, refused_tool_name};
use syn::ext::IdentExt;
use syn::{Expr, Signature};

use super::parameters::{Parameter, Role};
use crate::entries::{Entry, Given};
use crate::errors::Errors;
use crate::literal;

const KEYS: [&str; 8] =
    ["read_only", "side_effect", "repeatable", "needs_approval", "timeout", "retries", "name", "crate"];
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// Which calls wait for a decision.
pub(super) enum Approval {
    Never,
    If(Box<Expr>),
    Always,
}

pub(super) struct ToolKeys {
    pub(super) name: String,
    pub(super) side_effect: bool,
    pub(super) keyed: bool,
    pub(super) repeatable: bool,
    pub(super) approval: Approval,
    pub(super) timeout: Duration,
    pub(super) retries: u32,
}

pub(super) fn check(
    entries: &[Entry],
    signature: &Signature,
    parameters: &[Parameter],
    errors: &mut Errors,
) -> ToolKeys {
    let misspelt: Vec<_> = entries.iter().filter_map(|entry| report_unknown(entry, errors)).collect();
    let entry = |name: &str| entries.iter().find(|entry| entry.name == name);
    let [read_only, side_effect, repeatable] =
        ["read_only", "side_effect", "repeatable"].map(|name| entry(name).filter(|entry| is_on(entry, errors)));
    let key = parameters.iter().find(|parameter| matches!(parameter.role, Role::Key));
    let retries = entry("retries").and_then(|entry| Some((entry, count(entry, errors)?)));

    match (read_only, side_effect) {
        (None, None) if misspelt.iter().any(|meant| ["read_only", "side_effect"].contains(meant)) => {}
        (None, None) => errors.at(
            &signature.ident,
            "a tool must say whether it changes anything: write `#[tool(read_only)]` if running it twice is harmless, \
             and `#[tool(side_effect)]` if it must happen once",
        ),
        (Some(_), Some(second)) => errors.at(&second.key, "a tool is either `read_only` or `side_effect`: remove one"),
        (Some(_), None) => {
            if let Some(repeatable) = repeatable {
                errors.at(&repeatable.key, "a `read_only` tool always runs again when asked: remove `repeatable`");
            }
            if let Some(key) = key {
                let message = "only a side effect has an `IdempotencyKey`: remove it, or write `side_effect`";
                errors.at(&key.written, message);
            }
        }
        (None, Some(_)) => {
            if let (Some((entry, 1..)), None) = (retries, key) {
                errors.at(
                    &entry.key,
                    "`retries` could make this side effect happen twice: add a parameter `key: IdempotencyKey` and \
                     pass it to the service that you call, or remove `retries`",
                );
            }
        }
    }
    ToolKeys {
        name: name(entry("name"), signature, errors),
        side_effect: side_effect.is_some(),
        keyed: key.is_some(),
        repeatable: repeatable.is_some(),
        approval: entry("needs_approval").map_or(Approval::Never, |entry| approval(entry, errors)),
        timeout: entry("timeout").and_then(|entry| duration(entry, errors)).unwrap_or(DEFAULT_TIMEOUT),
        retries: retries.map_or(0, |(_, count)| count),
    }
}

/// Reports a key that does not exist, and gives the one that was likely meant.
fn report_unknown(entry: &Entry, errors: &mut Errors) -> Option<&'static str> {
    if KEYS.contains(&entry.name.as_str()) {
        return None;
    }
    let meant = nearest(&entry.name, KEYS);
    let hint =
        meant.map_or_else(|| format!("its keys are `{}`", KEYS.join("`, `")), |key| format!("did you mean `{key}`?"));
    errors.at(&entry.key, format!("`#[tool]` has no key `{}`: {hint}", entry.name));
    meant
}

/// A flag with a wrong value counts as set, so that it is not also reported as missing.
fn is_on(entry: &Entry, errors: &mut Errors) -> bool {
    matches!(entry.given, Given::Flag) || entry.typed("true", errors).unwrap_or(true)
}

fn approval(entry: &Entry, errors: &mut Errors) -> Approval {
    match &entry.given {
        Given::Expr(condition) if !literal::is_literal(condition) => Approval::If(Box::new(Expr::clone(condition))),
        _ if is_on(entry, errors) => Approval::Always,
        _ => Approval::Never,
    }
}

fn count(entry: &Entry, errors: &mut Errors) -> Option<u32> {
    like("retries", entry, errors).retries
}

fn duration(entry: &Entry, errors: &mut Errors) -> Option<Duration> {
    like("timeout_attempt", entry, errors).timeout_attempt
}

/// Reads the entry as the policy key `stand_in` is read, so that both take the same values and give the same advice.
fn like(stand_in: &str, entry: &Entry, errors: &mut Errors) -> Keys {
    let mut keys = Keys::default();
    let problems = literal::of(entry, errors).and_then(|value| keys.set(stand_in, &value).err());
    for problem in problems.unwrap_or_default() {
        errors.at(entry.value_tokens(), problem.message.replace(stand_in, &entry.name));
    }
    keys
}

fn name(entry: Option<&Entry>, signature: &Signature, errors: &mut Errors) -> String {
    let given = entry.and_then(|entry| entry.typed::<String>("\"search\"", errors));
    let name = given.unwrap_or_else(|| signature.ident.unraw().to_string());
    if let Some(message) = refused_tool_name(&name) {
        match entry {
            Some(entry) => errors.at(entry.value_tokens(), message),
            None => errors.at(&signature.ident, message),
        }
    }
    name
}
