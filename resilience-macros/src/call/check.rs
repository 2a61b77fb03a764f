//! Checks the keys together, and against the file and its rules.

use resilience_policy::{
    Context, Mode, Stage, ToolChoice, Traits, resolve, unapproved_side_effect, unkeyed_approval, unkeyed_side_effect,
};
use syn::Signature;

use super::keys::{Written, culprit};
use super::returns::{Returns, is_generic, is_plainly_structured};
use super::{Attribute, tools};
use crate::errors::Errors;
use crate::file::Files;

/// What the checks leave for the expansion to do.
#[derive(Default)]
pub(super) struct Checked {
    /// The policy, for the function's rustdoc.
    pub(super) description: Option<String>,
    /// For each tool, the error to give if it has a side effect. Empty if side effects are allowed.
    pub(super) side_effect_errors: Vec<String>,
    /// For each tool, the error to give if it needs approval. Empty if the function has a key.
    pub(super) approval_errors: Vec<String>,
    /// For each tool, the error to give if it has a side effect that can run without approval. Empty if that is allowed.
    pub(super) unapproved_errors: Vec<String>,
    /// The name that `tool_choice` gives, if that must be one of `tools`.
    pub(super) chosen_tool: Option<String>,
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
        structured: attribute == Attribute::Call && (written.schema.is_some() || is_plainly_structured(asked_for)),
        degrade: written.degrade.is_some() || written.lost("degrade"),
        tools: written.has_tools(),
        side_effects: false,
        unapproved_effects: false,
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
    let unkeyed_tools = written.tools.iter().filter(|_| !traits.idempotency_key);
    let has_toolset = written.toolset.is_some() || written.lost("toolset") || written.lost("tools");
    Checked {
        chosen_tool: match resolved.as_ref().map(|policy| &policy.tool_choice) {
            Ok(ToolChoice::Named(name)) if !has_toolset => Some(name.clone()),
            _ => None,
        },
        description: resolved.ok().map(|policy| policy.describe()),
        approval_errors: unkeyed_tools.clone().map(|tool| unkeyed_approval(&tools::as_written(tool))).collect(),
        unapproved_errors: (written.tools.iter())
            .filter_map(|tool| unapproved_side_effect(&tools::as_written(tool), &written.keys, &context))
            .collect(),
        side_effect_errors: unkeyed_tools
            .filter_map(|tool| unkeyed_side_effect(&tools::as_written(tool), &written.keys, &context))
            .collect(),
        must_be_text: written.keys.allow_truncated == Some(true)
            && !traits.structured
            && !is_generic(asked_for, signature),
    }
}
