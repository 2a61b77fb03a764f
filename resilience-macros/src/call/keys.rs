//! Sorts an attribute's entries into plain keys and code, and checks each on its own.

use proc_macro2::TokenStream;
use quote::ToTokens;
use resilience_policy::{Keys, Mode, Problem, Value, nearest, unknown_key};
use syn::{Expr, Path, Type};

use super::hooks::Hook;
use super::{Attribute, tools};
use crate::entries::{Entry, Given};
use crate::errors::Errors;
use crate::literal;
use crate::tokens::bare_expr;

/// The plain keys that also take an expression.
const MAY_BE_COMPUTED: [&str; 13] = [
    "model",
    "fallback",
    "system",
    "temperature",
    "top_p",
    "stop",
    "seed",
    "reasoning_effort",
    "max_tokens",
    "body",
    "headers",
    "provider_tools",
    "deadline",
];

/// The keys whose absence can be an error too, so that misspelling one must not count as leaving it out.
const MISSED_IF_ABSENT: [&str; 14] = [
    "name",
    "model",
    "fallback",
    "retries",
    "repairs",
    "policy",
    "max_concurrency",
    "same_vector_space",
    "output",
    "degrade",
    "tools",
    "toolset",
    "context",
    "idempotency_key",
];

#[derive(Default)]
pub(super) struct Written<'a> {
    entries: &'a [Entry],
    pub(super) keys: Keys,
    /// What `keys` was made from, to make it again at run time.
    pub(super) values: Vec<(&'a str, Value)>,
    pub(super) computed: Vec<(&'static str, &'a Expr)>,
    /// Keys that were meant but have no value, for a mistake that has been reported.
    pub(super) lost: Vec<&'a str>,
    pub(super) output: Option<&'a Type>,
    pub(super) schema: Option<&'a Expr>,
    pub(super) validate: Option<Hook>,
    pub(super) degrade: Option<Hook>,
    pub(super) tools: Vec<Path>,
    pub(super) toolset: Option<&'a Expr>,
    pub(super) context: Option<&'a Expr>,
    pub(super) idempotency_key: Option<&'a Expr>,
    pub(super) client: Option<&'a Expr>,
}

impl<'a> Written<'a> {
    pub(super) fn read(attribute: Attribute, entries: &'a [Entry], errors: &mut Errors) -> Self {
        let mode = if attribute == Attribute::Embed { Mode::Embed } else { Mode::Value };
        let mut written = Self { entries, ..Self::default() };
        for entry in entries {
            if let Some(message) = unknown_key(&entry.name, mode) {
                errors.at(&entry.key, message);
                written.lost.extend(nearest(&entry.name, MISSED_IF_ABSENT));
                continue;
            }
            let before = errors.len();
            written.add(entry, errors);
            if errors.len() > before || matches!(entry.given, Given::Broken) {
                written.lost.push(&entry.name);
            }
        }
        if let Some(context) = written.entry("context")
            && written.context.is_some()
            && written.tools.is_empty()
            && !written.lost("tools")
        {
            errors.at(&context.key, "`context` is lent to tools, but there are none: add `tools = [..]`, or remove it");
        }
        written
    }

    pub(super) fn entry(&self, name: &str) -> Option<&'a Entry> {
        self.entries.iter().find(|entry| entry.name == name)
    }

    pub(super) fn lost(&self, name: &str) -> bool {
        self.lost.contains(&name)
    }

    pub(super) fn has_tools(&self) -> bool {
        !self.tools.is_empty() || self.lost("tools") || self.toolset.is_some() || self.lost("toolset")
    }

    fn add(&mut self, entry: &'a Entry, errors: &mut Errors) {
        match (entry.name.as_str(), &entry.given) {
            ("output", Given::Type(ty)) => self.output = Some(ty),
            ("output", _) => _ = entry.expr("Recipe", errors),
            ("schema", _) => self.schema = entry.expr("json!({ .. })", errors),
            ("validate", _) => {
                let usage = "`validate = |value| ..`";
                self.validate =
                    entry.expr("|value| ..", errors).and_then(|hook| Hook::parse(hook, false, usage, errors));
            }
            ("degrade", _) => {
                let usage = "`degrade = |error| ..`";
                self.degrade = entry.expr("|error| ..", errors).and_then(|hook| Hook::parse(hook, true, usage, errors));
            }
            ("tools", _) => {
                self.tools = entry.expr("[search]", errors).map(|list| tools::parse(list, errors)).unwrap_or_default();
            }
            ("toolset", _) => self.toolset = entry.expr("self.tools", errors),
            ("context", _) => self.context = entry.expr("shop.clone()", errors),
            ("idempotency_key", _) => self.idempotency_key = entry.expr("request_id", errors),
            ("corpus", _) => self.computed.extend(entry.expr("corpus", errors).map(|corpus| ("corpus", corpus))),
            ("client", _) => self.client = entry.expr("self.llm", errors),
            ("exempt", _) => self.add_exemptions(entry, errors),
            (name, given) => match (MAY_BE_COMPUTED.into_iter().find(|key| *key == name), given) {
                (Some(key), Given::Expr(expr)) if !literal::is_literal(expr) => self.computed.push((key, expr)),
                _ => self.add_plain(entry, errors),
            },
        }
    }

    fn add_plain(&mut self, entry: &'a Entry, errors: &mut Errors) {
        let Some(value) = literal::of(entry, errors) else { return };
        match self.keys.set(&entry.name, &value) {
            Ok(()) => self.values.push((&entry.name, value)),
            Err(problems) => problems.iter().for_each(|problem| errors.at(culprit(entry, problem), &problem.message)),
        }
    }

    fn add_exemptions(&mut self, entry: &Entry, errors: &mut Errors) {
        match &entry.given {
            Given::Nested(rules) => self.keys.exempt.extend(rules.iter().filter_map(|rule| {
                Some((rule.name.clone(), rule.typed("\"why the rule does not apply here\"", errors)?))
            })),
            Given::Broken => {}
            _ => errors.at(&entry.key, "name the rule and give a reason: `exempt(max_deadline = \"a nightly job\")`"),
        }
    }
}

/// The tokens of `entry` that the problem is about.
pub(super) fn culprit(entry: &Entry, problem: &Problem) -> TokenStream {
    let item = problem.item.and_then(|at| match &entry.given {
        Given::Expr(expr) => match bare_expr(expr) {
            Expr::Array(list) => list.elems.iter().nth(at).map(ToTokens::to_token_stream),
            _ => None,
        },
        Given::Nested(rules) => rules.get(at).map(|rule| name_or_value(rule, problem)),
        _ => None,
    });
    item.unwrap_or_else(|| name_or_value(entry, problem))
}

fn name_or_value(entry: &Entry, problem: &Problem) -> TokenStream {
    if problem.on_name { entry.key.to_token_stream() } else { entry.value_tokens() }
}
