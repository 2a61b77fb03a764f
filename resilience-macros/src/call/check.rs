//! Checks the keys together, and against the file and its rules.

use resilience_policy::{Context, Mode, Stage, Traits, resolve, side_effects_need_key};
use syn::Signature;

use super::Attribute;
use super::keys::{Written, culprit};
use super::returns::{Returns, is_generic, is_plainly_structured};
use crate::errors::Errors;
use crate::file::Files;

/// What the checks leave for the expansion to do.
#[derive(Default)]
pub(super) struct Checked {
    /// The policy, for the function's rustdoc.
    pub(super) description: Option<String>,
    /// A rule is broken if one of the tools has a side effect.
    pub(super) forbids_side_effects: bool,
    /// Only the compiler can tell whether the output is text, as `allow_truncated` needs.
    pub(super) must_be_text: bool,
}

pub(super) fn policy(
    attribute: Attribute,
    written: &Written,
    returns: &Returns,
    signature: &Signature,
    files: &Files,
    errors: &mut Errors,
) -> Checked {
    if !files.check(signature.ident.span(), errors) {
        return Checked::default();
    }
    let asked_for = written.output.unwrap_or(&returns.value);
    let traits = Traits {
        mode: match attribute {
            Attribute::Embed => Mode::Embed,
            Attribute::Call if returns.streamed => Mode::Stream,
            Attribute::Call => Mode::Value,
        },
        structured: attribute == Attribute::Call && is_plainly_structured(asked_for),
        degrade: written.degrade.is_some() || written.lost("degrade"),
        tools: written.has_tools(),
        side_effects: false,
        idempotency_key: written.idempotency_key.is_some() || written.lost("idempotency_key"),
    };
    let expressions: Vec<_> =
        written.computed.iter().map(|(key, _)| *key).chain(written.lost.iter().copied()).collect();
    let stage = Stage::Compile { expressions: &expressions };
    let context = Context { config: files.config(), workspace_rules: files.root_rules(), stage };

    let resolved = resolve(&written.keys, traits, &context);
    for problem in resolved.as_ref().err().into_iter().flatten() {
        match problem.key.and_then(|key| written.entry(key)) {
            Some(entry) => errors.at(culprit(entry, problem), &problem.message),
            None => errors.at(&signature.ident, &problem.message),
        }
    }
    Checked {
        description: resolved.ok().map(|policy| policy.describe()),
        forbids_side_effects: !traits.idempotency_key && side_effects_need_key(&written.keys, &context),
        must_be_text: written.keys.allow_truncated == Some(true)
            && !traits.structured
            && !is_generic(asked_for, signature),
    }
}
