//! The rules that ask the catalogue. Neither looks at today's date, so a build that passes once always does.

use super::{Draft, Subject, broken};
use crate::text::shown;
use crate::{Api, Date, Effort, LEAST_OUTPUT_ON_RESPONSES, ModelSpec, Parameters, Rules, SchemaDialect, ThinkingMode};

/// Claude's budget for thinking is at least this, and under `max_tokens`.
const LEAST_BUDGET: u32 = 1024;

pub(super) fn forbid_retired_by(rules: &Rules, day: Date, subject: &Subject<'_>, draft: &mut Draft) {
    for (link, item) in subject.policy.chain.iter().zip(subject.items) {
        let retires = link.spec.as_ref().ok().and_then(|spec| spec.facts().retires);
        let Some(retires) = retires.filter(|retires| *retires <= day) else { continue };
        let origin = draft.origin(if item.is_some() { "fallback" } else { "model" });
        let fact = format!("`{}`{origin} retires on {retires}, and so by {day}", shown(&link.label));
        blame_model(*item, broken(rules, "forbid_retired_by", &fact, "use a newer model"), draft);
    }
}

pub(super) fn forbid_adaptation(rules: &Rules, subject: &Subject<'_>, draft: &mut Draft) {
    for (link, item) in subject.policy.chain.iter().zip(subject.items) {
        let Ok(spec) = &link.spec else { continue };
        let parameters = &subject.policy.parameters;
        for (key, what) in refused(&spec.at_effort(parameters.effort), parameters, subject.traits.tools) {
            let fact = format!("`{}` {what}, so `{key}`{} would be adapted", shown(&link.label), draft.origin(key));
            let message = broken(rules, "forbid_adaptation", &fact, "change the key or the model");
            match key {
                "reasoning_effort" if parameters.effort.is_none() => blame_model(*item, message, draft),
                key => draft.report(&[key], message),
            }
        }
    }
}

fn blame_model(place_in_fallback: Option<usize>, message: String, draft: &mut Draft) {
    match place_in_fallback {
        Some(item) => draft.report_item("fallback", item, message),
        None => draft.report(&["model"], message),
    }
}

/// Each written key that the model is known to refuse, with what it takes instead.
fn refused(spec: &ModelSpec, parameters: &Parameters, has_tools: bool) -> Vec<(&'static str, String)> {
    let (mut facts, api, mut refused) = (spec.facts(), spec.likely_api(), Vec::new());
    let is_openais = matches!(&*spec.provider, "openai" | "azure");
    // With tools, every model that has this effort is asked on Responses, unless `api` is written.
    let is_on_chat = api == Some(Api::Chat) && (!has_tools || spec.api.is_some());
    if is_on_chat && is_openais && facts.schema_dialect == Some(SchemaDialect::OpenAi) {
        facts.efforts = facts.efforts.without(Effort::Max);
    }
    let effort = spec.effort().and_then(|written| facts.effort_for(written));
    if effort != spec.effort() {
        let nearest = effort.and_then(|effort| effort.word());
        let what = nearest.map(|word| format!("takes no effort nearer to the written one than \"{word}\""));
        refused.push(("reasoning_effort", what.unwrap_or_else(|| "takes no effort".to_owned())));
    }
    let is_thinking = facts.thinks_at(effort) && !spec.body_sets_thinking();
    let temperature = match parameters.temperature {
        Some(_) if !facts.takes_temperature(false) => Some("takes no temperature"),
        Some(_) if !facts.takes_temperature(is_thinking) => Some("takes no temperature while it thinks"),
        Some(value) if value > 1.0 && api == Some(Api::Anthropic) => Some("takes a temperature of at most 1"),
        _ => None,
    };
    refused.extend(temperature.map(|what| ("temperature", what.to_owned())));
    let is_claude = api == Some(Api::Anthropic) || facts.schema_dialect == Some(SchemaDialect::Anthropic);
    let top_p = match parameters.top_p {
        Some(_) if !facts.takes_temperature(is_thinking) => Some("takes no `top_p` at its effort"),
        Some(_) if is_claude && parameters.temperature.is_some() => Some("takes no `top_p` beside a temperature"),
        _ => None,
    };
    refused.extend(top_p.map(|what| ("top_p", what.to_owned())));
    if parameters.seed.is_some() && api.is_some_and(|api| !matches!(api, Api::Chat | Api::Gemini)) {
        refused.push(("seed", "takes no seed".to_owned()));
    }
    if !parameters.stop.is_empty() && api == Some(Api::Responses) {
        refused.push(("stop", "takes no stop sequences".to_owned()));
    }
    if api.is_some() && parameters.leaves_out_body(spec.body_api()) {
        refused.push(("body", "speaks another protocol than the first model".to_owned()));
    }
    let mode = facts.thinking_modes.and_then(|modes| modes.first_of([ThinkingMode::Adaptive, ThinkingMode::Budget]));
    let has_budget = is_thinking && api == Some(Api::Anthropic) && mode == Some(ThinkingMode::Budget);
    match (parameters.max_tokens, facts.output_limit) {
        (Some(tokens), Some(most)) if tokens > most => {
            refused.push(("max_tokens", format!("writes at most {most} tokens")));
        }
        (Some(..LEAST_OUTPUT_ON_RESPONSES), _) if api == Some(Api::Responses) => {
            refused.push(("max_tokens", format!("takes a limit of at least {LEAST_OUTPUT_ON_RESPONSES} tokens")));
        }
        (Some(..=LEAST_BUDGET), _) if has_budget => {
            refused.push(("max_tokens", format!("thinks only with a limit of over {LEAST_BUDGET} tokens")));
        }
        _ => {}
    }
    refused
}
