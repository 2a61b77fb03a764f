//! Enforces a team's `[rules]`.

mod models;

use super::Context;
use super::conflicts::stated;
use super::draft::Draft;
use crate::text::{counted, listed, shown, suggest};
use crate::{Keys, Mode, ModelSpec, Policy, Problem, Rules, Traits, nearest, show_duration};

/// The function that the rules are applied to.
pub(super) struct Subject<'a> {
    pub policy: &'a Policy,
    pub traits: Traits,
    /// For each link of the chain, its place in `fallback`.
    pub items: &'a [Option<usize>],
    /// No fallback is missing from the chain.
    pub whole: bool,
    /// Every model that exists is known, so one that is not can be no fallback.
    pub at_run_time: bool,
    /// The function comes from a dependency, and the rules from the application.
    pub in_dependency: bool,
}

/// The stricter of the file's and the workspace's rules, less those from which the function is exempt.
pub(super) fn binding(keys: &Keys, context: &Context<'_>, in_dependency: bool, problems: &mut Vec<Problem>) -> Rules {
    let mut rules = Rules::default();
    for more in context.config.map(|config| &config.rules).into_iter().chain(context.workspace_rules) {
        rules.tighten(more);
    }
    for (item, (rule, reason)) in keys.exempt.iter().enumerate() {
        let mistake = if Rules::NAMES.contains(&rule.as_str()) {
            reason.trim().is_empty().then(|| format!("an exemption from `{rule}` needs a reason: say why it is safe"))
        } else {
            Some(suggest::unknown("rule", rule, Rules::NAMES))
        };
        problems.extend(mistake.map(|message| Problem { item: Some(item), ..Problem::new(Some("exempt"), message) }));
        // A faulty exemption is already an error, so the rule that it meant need not add a second.
        let exact = Rules::NAMES.into_iter().find(|name| name == rule);
        match exact.or_else(|| nearest(rule, Rules::NAMES)) {
            Some("max_deadline") => rules.max_deadline = None,
            Some("max_attempts") => rules.max_attempts = None,
            Some("require_fallback") => rules.require_fallback = false,
            Some("require_degrade") => rules.require_degrade = false,
            Some("require_idempotency_key") => rules.require_idempotency_key = Some(false),
            Some("require_approval") => rules.require_approval = false,
            Some("distinct_providers") => rules.distinct_providers = false,
            Some("forbid_retired_by") => rules.forbid_retired_by = None,
            Some("forbid_adaptation") => rules.forbid_adaptation = false,
            // The application decides where its prompts go, whatever reason a dependency gives.
            Some("allowed_providers") if !in_dependency => rules.allowed_providers = None,
            _ => {}
        }
    }
    rules
}

pub(super) fn enforce(rules: &Rules, subject: &Subject<'_>, draft: &mut Draft) {
    if let Some(most) = rules.max_deadline.filter(|most| subject.policy.deadline.limit() > *most) {
        let deadline = stated(draft, ("deadline", Some(subject.policy.deadline.limit())));
        let fact = format!("{deadline} is over {}", show_duration(most));
        draft.report(&["deadline"], broken(rules, "max_deadline", &fact, "shorten it"));
    }
    if let Some(most) = rules.max_attempts {
        max_attempts(rules, most, subject.policy, draft);
    }
    if let Some(allowed) = &rules.allowed_providers {
        allowed_providers(rules, allowed, subject, draft);
    }
    if let Some(day) = rules.retired_by() {
        models::forbid_retired_by(rules, day, subject, draft);
    }
    // An embedding has no safe stand-in: another model's vectors, or made-up ones, would spoil an index.
    if subject.traits.mode == Mode::Embed {
        return;
    }
    if rules.forbid_adaptation {
        models::forbid_adaptation(rules, subject, draft);
    }
    if subject.whole {
        spare_models(rules, subject, draft);
    }
    if rules.require_degrade && !subject.traits.degrade {
        draft.report(
            &[],
            broken(rules, "require_degrade", "this function has no answer of last resort", "add `degrade = ...`"),
        );
    }
    if subject.traits.unapproved_effects
        && let Some(message) = unapproved_side_effect(rules, "a tool")
    {
        draft.report(&[], message);
    }
    if subject.traits.side_effects
        && !subject.traits.idempotency_key
        && let Some(message) = unkeyed_side_effect(rules, "a tool")
    {
        draft.report(&[], message);
    }
}

/// The mistake of giving `tool`, which has a side effect, to a call with no key; `None` if the rules allow that.
pub(super) fn unkeyed_side_effect(rules: &Rules, tool: &str) -> Option<String> {
    rules.require_idempotency_key.unwrap_or(true).then(|| {
        let fact = format!("{tool} has a side effect that a repeated call would run again");
        let fix = "add `idempotency_key = request_id, name = \"...\"`, where `request_id` is a parameter that your \
                   caller sends again when it retries, and the name is one that no other function has and that you \
                   will never change";
        broken(rules, "require_idempotency_key", &fact, fix)
    })
}

/// The mistake of giving a call `tool`, whose side effect can run without approval; `None` if the rules allow that.
pub(super) fn unapproved_side_effect(rules: &Rules, tool: &str) -> Option<String> {
    rules.require_approval.then(|| {
        let fact = format!("{tool} has a side effect that can run without approval");
        broken(rules, "require_approval", &fact, "give the tool `needs_approval`, with no condition")
    })
}

fn broken(rules: &Rules, rule: &str, fact: &str, fix: &str) -> String {
    format!("{}: {fix}, or give a reason in `exempt({rule} = \"...\")`", forbidden(rules, rule, fact))
}

fn forbidden(rules: &Rules, rule: &str, fact: &str) -> String {
    let origin = rules.origins.get(rule).map_or_else(|| "on by default".to_owned(), |place| format!("set in {place}"));
    format!("{fact}, which the rule `{rule}` forbids ({origin})")
}

fn max_attempts(rules: &Rules, most: u32, policy: &Policy, draft: &mut Draft) {
    let attempts = policy.attempts_per_step();
    if attempts <= u64::from(most) || !draft.knows("retries") || !draft.knows("repairs") {
        return;
    }
    let count = |key, count: u32, one| counted(count.into(), one, key) + &draft.origin(key);
    let one_model = |retries| match policy.repairs {
        0 => format!("(1 + {})", count("retries", retries, "retry")),
        repairs => format!("(1 + {} + {})", count("retries", retries, "retry"), count("repairs", repairs, "repair")),
    };
    let terms: Vec<String> = policy.retries_of_each_turn().map(one_model).collect();
    let sum = match terms.first() {
        Some(term) if terms.iter().all(|other| other == term) => {
            format!("{}{} × {term}", counted(terms.len() as u64, "model", "models"), draft.origin("fallback"))
        }
        _ => terms.join(" + "),
    };
    let fact = format!("{sum} = {attempts} attempts is over {most}");
    let message = broken(rules, "max_attempts", &fact, "lower `retries` or `repairs`, drop a fallback");
    draft.report(&["retries", "repairs", "fallback"], message);
}

fn allowed_providers(rules: &Rules, allowed: &[String], subject: &Subject<'_>, draft: &mut Draft) {
    for (link, item) in subject.policy.chain.iter().zip(subject.items) {
        let Some(spec) = link.spec.as_ref().ok().filter(|spec| !allowed.contains(&spec.provider)) else { continue };
        let origin = draft.origin(if item.is_some() { "fallback" } else { "model" });
        let fact = format!("`{}`{origin} sends prompts to `{}`", shown(&link.label), shown(&spec.provider));
        let fix = match allowed {
            [] => "make the lists share a provider".to_owned(),
            _ => format!("use a model of {}", listed(allowed.iter().map(String::as_str))),
        };
        let message = match subject.in_dependency {
            true => format!("{}: {fix}, or allow that provider", forbidden(rules, "allowed_providers", &fact)),
            false => broken(rules, "allowed_providers", &fact, &fix),
        };
        match item {
            Some(item) => draft.report_item("fallback", *item, message),
            None => draft.report(&["model"], message),
        }
    }
}

/// `require_fallback` and `distinct_providers`. One fallback can mend both, so they give one error.
fn spare_models(rules: &Rules, subject: &Subject<'_>, draft: &mut Draft) {
    let Some((first, later)) = subject.policy.chain.split_first() else { return };
    let later: Vec<_> = later.iter().filter(|link| link.spec.is_ok() || !subject.at_run_time).collect();
    let another = "add a `fallback` on another provider";
    let message = if later.is_empty() {
        let (rule, fix) = match (rules.require_fallback, rules.distinct_providers) {
            (true, false) => ("require_fallback", "add `fallback = [...]`"),
            (true, true) => ("require_fallback", another),
            (false, true) => ("distinct_providers", another),
            (false, false) => return,
        };
        let exists = if subject.policy.chain.len() > 1 { " that exists" } else { "" };
        broken(rules, rule, &format!("this function has only one model{exists}"), fix)
    } else {
        let Some(first) = first.spec.as_ref().ok().filter(|_| rules.distinct_providers) else { return };
        if !later.iter().all(|link| link.spec.as_ref().is_ok_and(|spec| same_provider(first, spec))) {
            return;
        }
        let fact = format!("every model of the chain{} is on `{}`", draft.origin("fallback"), shown(&first.provider));
        broken(rules, "distinct_providers", &fact, another)
    };
    draft.report(&["fallback"], message);
}

/// `compatible` names no company, so there the address tells two providers apart.
fn same_provider(one: &ModelSpec, other: &ModelSpec) -> bool {
    one.provider == other.provider && (one.provider != "compatible" || one.base_url == other.base_url)
}
