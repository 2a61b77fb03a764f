//! Turns what was written about a function into its policy, or into all of its mistakes.

mod budget;
mod bulkhead;
mod chain;
mod clocks;
mod conflicts;
mod draft;
mod rules;

use std::time::Duration;

pub use self::budget::CostLimits;
use self::draft::Draft;
use crate::{Config, Keys, Link, Mode, Parameters, Policy, Problem, Rules, Traits};

const RETRIES: u32 = 2;
const REPAIRS: u32 = 1;
const MAX_STEPS: u32 = 8;
const PARALLEL_BATCHES: u32 = 4;
const APPROVAL_TIMEOUT: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const BACKOFF: Duration = Duration::from_millis(500);
const BACKOFF_MAX: Duration = Duration::from_secs(8);

/// What a function's keys are resolved against.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    /// The file or the client's configuration, which must have passed [`Config::check`].
    pub config: Option<&'a Config>,
    /// The rules of the workspace's root, which hold beside those of `config`.
    pub workspace_rules: Option<&'a Rules>,
    pub stage: Stage<'a>,
}

#[derive(Clone, Copy, Debug)]
pub enum Stage<'a> {
    Compile {
        /// The keys that were written but whose values are not known: expressions, and values that
        /// [`Keys::set`] refused. Checks that need one of them are skipped.
        expressions: &'a [&'a str],
    },
    Run {
        /// The value of `RESILIENCE_MODEL`.
        env_model: Option<&'a str>,
    },
}

/// Merges a function's keys over its named policy, `[defaults]` and the built-in values, and checks the result.
///
/// # Errors
/// Every mistake, once each. At run time a model that does not exist is no mistake here: its [`Link`] says so.
pub fn resolve(keys: &Keys, traits: Traits, context: &Context<'_>) -> Result<Policy, Vec<Problem>> {
    resolve_with(keys, traits, context, None)
}

/// As [`resolve`], for a function of a git or registry dependency on the application's client.
///
/// `own_file` is the dependency's. It supplies the named policies and bulkheads that the client leaves out, and never
/// a model or a rule.
///
/// # Errors
/// As [`resolve`].
pub fn resolve_in_dependency(
    keys: &Keys,
    traits: Traits,
    context: &Context<'_>,
    own_file: &Config,
) -> Result<Policy, Vec<Problem>> {
    resolve_with(keys, traits, context, Some(own_file))
}

fn resolve_with(
    keys: &Keys,
    traits: Traits,
    context: &Context<'_>,
    dependency: Option<&Config>,
) -> Result<Policy, Vec<Problem>> {
    let mut draft = Draft::merge(keys, traits.mode, context, dependency);
    let rules = rules::binding(keys, context, dependency.is_some(), &mut draft.problems);
    let models = chain::models(&mut draft, traits.mode, context);
    let bulkhead = bulkhead::bulkhead(&mut draft, context, dependency);
    conflicts::kinds(&mut draft);
    let cost_limits = budget::limits(&mut draft, context);
    conflicts::with_traits(&mut draft, traits);
    conflicts::hedge(&mut draft, &models);
    conflicts::clocks(&mut draft, models.turns());

    let keys = &draft.keys;
    let deadline = clocks::deadline(keys, traits.mode, &models.slowest_of_each_turn(), rules.max_deadline);
    let count = models.turns();
    let first_api = models.list.first().and_then(|model| model.spec.as_ref().ok()?.body_api());
    let parameters = Parameters::of(keys, traits.mode, first_api);
    let effort = parameters.effort;
    let client_breaker = context.config.map(|config| config.breaker).unwrap_or_default();
    let link = |model: chain::Model| {
        let spec = model.spec.as_ref().ok();
        Link {
            clocks: clocks::of_model(
                keys,
                traits.mode,
                spec.map(|spec| spec.at_effort(effort)).as_deref(),
                deadline,
                count,
            ),
            retries: keys.retries.unwrap_or(RETRIES).min(spec.and_then(|spec| spec.retries).unwrap_or(u32::MAX)),
            breaker: model.breaker(&client_breaker),
            turn: model.turn,
            member: model.member,
            list_prices: crate::ListPrices::under(context.config),
            label: chain::printable(model.label),
            spec: model.spec,
        }
    };
    let items: Vec<_> = models.list.iter().map(|model| model.item).collect();
    let backoff_max = keys.backoff_max.unwrap_or_else(|| BACKOFF_MAX.max(keys.backoff.unwrap_or_default()));
    let policy = Policy {
        chain: models.list.into_iter().map(link).collect(),
        fallback_on: keys.fallback_on.clone().unwrap_or_default(),
        stop_on: keys.stop_on.clone().unwrap_or_default(),
        system: keys.system.clone(),
        parameters,
        allow_truncated: keys.allow_truncated.unwrap_or(false),
        restart: keys.restart.unwrap_or(false),
        deadline,
        backoff: keys.backoff.unwrap_or(BACKOFF.min(backoff_max)),
        backoff_max,
        repairs: if traits.mode == Mode::Embed { 0 } else { keys.repairs.unwrap_or(REPAIRS) },
        local_repair: keys.local_repair.unwrap_or(true),
        max_steps: if traits.tools { keys.max_steps.unwrap_or(MAX_STEPS) } else { 1 },
        answer_on_last_step: keys.answer_on_last_step.unwrap_or(false),
        tool_choice: keys.tool_choice.clone().filter(|_| traits.tools).unwrap_or_default(),
        parallel_tools: keys.parallel_tools.unwrap_or(true),
        approval_timeout: keys.approval_timeout.unwrap_or(APPROVAL_TIMEOUT),
        bulkhead,
        cost_limits,
        when_busy: keys.when_busy.unwrap_or_default(),
        hedge_after: keys.hedge_after,
        cache: keys.cache,
        stale_if_error: keys.stale_if_error,
        dimensions: keys.dimensions,
        parallel_batches: keys.parallel_batches.unwrap_or(PARALLEL_BATCHES),
        name: keys.name.clone(),
    };
    budget::check_chain(&mut draft, &policy.chain, traits.mode);
    rules::enforce(
        &rules,
        &rules::Subject {
            at_run_time: matches!(context.stage, Stage::Run { .. }),
            in_dependency: dependency.is_some(),
            policy: &policy,
            traits,
            items: &items,
            whole: models.whole,
        },
        &mut draft,
    );
    if draft.problems.is_empty() { Ok(policy) } else { Err(draft.problems) }
}

/// What to tell a function with no key if `tool` turns out to have a side effect; `None` if its rules allow that.
#[must_use]
pub fn unkeyed_side_effect(tool: &str, keys: &Keys, context: &Context<'_>) -> Option<String> {
    rules::unkeyed_side_effect(&rules::binding(keys, context, false, &mut Vec::new()), &format!("`{tool}`"))
}

/// What to tell a function if `tool` turns out to have a side effect that can run without approval; `None` if its rules
/// allow that.
#[must_use]
pub fn unapproved_side_effect(tool: &str, keys: &Keys, context: &Context<'_>) -> Option<String> {
    rules::unapproved_side_effect(&rules::binding(keys, context, false, &mut Vec::new()), &format!("`{tool}`"))
}

/// The mistakes that `[defaults]` or a named policy has by itself, whichever function uses it.
pub(crate) fn check_table(keys: &Keys, config: &Config) -> Vec<Problem> {
    let context = Context { config: Some(config), workspace_rules: None, stage: Stage::Compile { expressions: &[] } };
    let mut draft = Draft::of_table(keys);
    let models = chain::models(&mut draft, Mode::Value, &context);
    bulkhead::bulkhead(&mut draft, &context, None);
    budget::limits(&mut draft, &context);
    conflicts::kinds(&mut draft);
    conflicts::hedge(&mut draft, &models);
    // Without `model`, one of the fallbacks may turn out to be the function's first model.
    conflicts::clocks(&mut draft, models.turns() - usize::from(keys.model.is_none()));
    draft.problems
}
