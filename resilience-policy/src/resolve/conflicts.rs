//! Values that are each valid, but cannot hold together. Only values that someone wrote can conflict.

use std::time::Duration;

use super::chain::Models;
use super::clocks::times;
use super::draft::{Draft, Layer};
use crate::text::counted;
use crate::{ErrorKind, Mode, Problem, ToolChoice, Traits, ends_the_call, show_duration};

/// It suggests no name, since a wrong guess would cut a program off from its stored journals.
const KEY_WITHOUT_NAME: &str = "an `idempotency_key` needs a written `name`, since journals are found by it and moving \
    the code must not lose them: add `name = \"...\"`, or `.name(\"...\")` to a builder's policy. For a new call, any \
    name of its own will do. If journals are stored already, write the name that they have: it is `function` in the \
    store's journals, and `report.function` in the program that wrote them";

/// A key, and its value if that was written.
type Clock = (&'static str, Option<Duration>);

pub(super) fn kinds(draft: &mut Draft) {
    let (mut moving, mut stopping) = (draft.keys.fallback_on.take(), draft.keys.stop_on.take());
    if let (Some(moving), Some(stopping)) = (&mut moving, &mut stopping) {
        // Between layers, the later one has the say.
        if draft.layer("fallback_on") > draft.layer("stop_on") {
            stopping.retain(|kind| !moving.contains(kind));
        } else if draft.layer("stop_on") > draft.layer("fallback_on") {
            moving.retain(|kind| !stopping.contains(kind));
        }
        for (item, kind) in stopping.iter().enumerate().filter(|(_, kind)| moving.contains(kind) && !futile(**kind)) {
            let origin = draft.origin("stop_on");
            let message = format!("`{kind}` is in both `fallback_on` and `stop_on`{origin}: keep it in one of them");
            draft.report_item("stop_on", item, message);
        }
    }
    for (item, kind) in moving.iter().flatten().enumerate().filter(|(_, kind)| futile(**kind)) {
        let origin = draft.origin("fallback_on");
        let message =
            format!("`{kind}` ends the whole call, so no other model can help: remove it from `fallback_on`{origin}");
        draft.report_item("fallback_on", item, message);
    }
    (draft.keys.fallback_on, draft.keys.stop_on) = (moving, stopping);
}

/// Naming `idempotency_conflict` asks no other model either, but it lets `degrade` apply.
fn futile(kind: ErrorKind) -> bool {
    ends_the_call(kind) && kind != ErrorKind::IdempotencyConflict
}

pub(super) fn with_traits(draft: &mut Draft, traits: Traits) {
    if traits.idempotency_key && traits.mode != Mode::Embed && draft.layer("name").is_none() {
        draft.problems.push(Problem::new(Some("idempotency_key"), KEY_WITHOUT_NAME.to_owned()).on_name());
    }
    if traits.structured && draft.keys.allow_truncated == Some(true) {
        let why = "is only for plain text, since a value that was cut off cannot be validated: remove it, or raise \
                   `max_tokens`";
        does_not_apply(draft, "allow_truncated", why);
    }
    if traits.structured && draft.keys.stop.as_ref().is_some_and(|stop| !stop.is_empty()) {
        does_not_apply(draft, "stop", "is only for plain text, since it could end a value halfway: remove it");
    }
    for key in ["answer_on_last_step", "tool_choice", "parallel_tools", "approval_timeout"] {
        if !traits.tools && draft.layer(key) == Some(Layer::Own) {
            does_not_apply(draft, key, "is for a call with tools, and this has none: add `tools`, or remove it");
        }
    }
    if traits.tools {
        let is_forced = matches!(draft.keys.tool_choice, Some(ToolChoice::Required | ToolChoice::Named(_)));
        if is_forced && draft.keys.max_steps == Some(1) {
            let message =
                "`tool_choice` takes the first step, and `max_steps = 1` leaves none for the answer: raise it";
            draft.report(&["max_steps", "tool_choice"], message.to_owned());
        }
        for key in ["cache", "stale_if_error"] {
            does_not_apply(
                draft,
                key,
                "cannot go with `tools`, since a stored answer would skip them: remove one of the two",
            );
        }
    } else if draft.layer("max_steps") == Some(Layer::Own) {
        does_not_apply(
            draft,
            "max_steps",
            "counts the turns of a call with tools, and this has none: add `tools`, or remove it",
        );
    }
}

/// `[defaults]` are for the functions that they suit. A function that asks for the key, or for its policy, is told.
fn does_not_apply(draft: &mut Draft, key: &'static str, why: &str) {
    if draft.layer(key) >= Some(Layer::Policy) {
        draft.report_name(key, format!("`{key}`{} {why}", draft.origin(key)));
    }
    draft.forget(key);
}

pub(super) fn hedge(draft: &mut Draft, models: &Models) {
    let Some(after) = draft.keys.hedge_after else { return };
    if models.whole && models.list.len() == 1 {
        if draft.keys.fallback.as_ref().is_some_and(|fallback| !fallback.is_empty()) {
            // Its only fallback became the first model.
            return draft.forget("hedge_after");
        }
        return does_not_apply(
            draft,
            "hedge_after",
            "races the next model, and there is none: add a `fallback`, or remove it",
        );
    }
    let keys = &draft.keys;
    let models_own = models.list.first().and_then(|model| model.spec.as_ref().ok()?.timeout_first_token);
    let first_token = keys.timeout_first_token.filter(|_| models_own.is_none_or(|clock| clock <= after));
    let limits =
        [("timeout_first_token", first_token), ("timeout_attempt", keys.timeout_attempt), ("deadline", keys.deadline)];
    let Some(limit) = limits.into_iter().find(|(_, limit)| limit.is_some_and(|limit| after >= limit)) else { return };
    if draft.layer("hedge_after") < Some(Layer::Policy) {
        return draft.forget("hedge_after");
    }
    let message = format!(
        "{} is not before {}, so the hedge would never start: shorten `hedge_after`",
        stated(draft, ("hedge_after", Some(after))),
        stated(draft, limit),
    );
    draft.report(&["hedge_after", limit.0], message);
}

pub(super) fn clocks(draft: &mut Draft, models: usize) {
    let keys = &draft.keys;
    let connect = ("timeout_connect", keys.timeout_connect);
    let first_token = ("timeout_first_token", keys.timeout_first_token);
    let idle = ("timeout_idle", keys.timeout_idle);
    let thinking = ("timeout_thinking", keys.timeout_thinking);
    let attempt = ("timeout_attempt", keys.timeout_attempt);
    let deadline = ("deadline", keys.deadline);
    let (backoff, backoff_max) = (("backoff", keys.backoff), ("backoff_max", keys.backoff_max));

    // From the outermost clock inwards, so that one value that is too long is reported once.
    let mut too_long = Vec::new();
    let never = "which would always run out first";
    nest(draft, deadline, &[connect, first_token, idle, thinking, attempt], never, &mut too_long);
    nest(draft, attempt, &[connect, first_token, idle, thinking], never, &mut too_long);
    nest(draft, first_token, &[connect], "which includes connecting", &mut too_long);
    if too_long.is_empty() && draft.layer("hedge_after").is_none() {
        last_model_starts(draft, if attempt.1.is_some() { attempt } else { first_token }, deadline, models);
    }
    nest(draft, backoff_max, &[backoff], "which caps every wait", &mut too_long);
}

/// Reports, as one mistake, the inner clocks that are longer than the outer one.
fn nest(draft: &mut Draft, outer: Clock, inner: &[Clock], why: &str, too_long: &mut Vec<&'static str>) {
    let over = |clock: &&Clock| outer.1.is_some() && clock.1 > outer.1 && !too_long.contains(&clock.0);
    let over: Vec<Clock> = inner.iter().filter(over).copied().collect();
    let mut blamed: Vec<_> = over.iter().map(|clock| clock.0).collect();
    too_long.extend(&blamed);
    let (verb, shorten) = match blamed.as_slice() {
        [] => return,
        [key] => ("is", format!("`{key}`")),
        _ => ("are", "them".to_owned()),
    };
    // Several clocks over one limit suggest that the limit is the mistake.
    blamed.insert(usize::from(over.len() == 1), outer.0);
    let over: Vec<_> = over.into_iter().map(|clock| stated(draft, clock)).collect();
    let (over, limit) = (over.join(" and "), stated(draft, outer));
    draft.report(
        &blamed,
        format!("{over} {verb} longer than {limit}, {why}: shorten {shorten}, or raise `{}`", outer.0),
    );
}

/// Retries do not count, since the time reserved for fallbacks cuts them short.
fn last_model_starts(draft: &mut Draft, attempt: Clock, deadline: Clock, models: usize) {
    let (Some(one), Some(limit)) = (attempt.1, deadline.1) else { return };
    let earlier = models.saturating_sub(1);
    let spent = times(one, earlier);
    if spent < limit {
        return;
    }
    let message = format!(
        "the last fallback could never start: {} × {} = {}, which uses up {}. Shorten `{}`, raise `deadline` to {}, \
         or drop a fallback",
        counted(earlier as u64, "earlier model", "earlier models"),
        stated(draft, attempt),
        show_duration(spent),
        stated(draft, deadline),
        attempt.0,
        show_duration(spent + one),
    );
    draft.report(&["deadline", attempt.0, "fallback"], message);
}

/// A clock with its value and, if it is inherited, its origin.
pub(super) fn stated(draft: &Draft, (key, value): Clock) -> String {
    format!("`{key}` of {}{}", show_duration(value.unwrap_or_default()), draft.origin(key))
}
