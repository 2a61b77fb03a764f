//! What a policy can cost, and its summary for a function's documentation.

use std::time::Duration;

use crate::text::counted;
use crate::{ErrorKind, Link, Policy, WhenBusy, show_duration};

impl Policy {
    /// The retries of each model, when a pool counts as one.
    pub(crate) fn retries_of_each_turn(&self) -> impl Iterator<Item = u32> {
        let turns = self.chain.chunk_by(|one, next| one.turn == next.turn);
        turns.map(|members| members.iter().map(|link| link.retries).max().unwrap_or_default())
    }

    /// The most attempts in one model turn, hedges and breaker trials aside.
    pub(crate) fn attempts_per_step(&self) -> u64 {
        self.retries_of_each_turn().map(|retries| 1 + u64::from(retries) + u64::from(self.repairs)).sum()
    }

    /// The most requests that one call can send; for embeddings, one batch.
    #[must_use]
    pub fn worst_case_requests(&self) -> u64 {
        let hedges = if self.hedge_after.is_some() { self.chain.len().saturating_sub(1) as u64 } else { 0 };
        // A member whose key or quota fails hands over to a sibling, and uses no retry.
        let handovers = (self.chain.len() - self.retries_of_each_turn().count()) as u64;
        let attempts = (self.attempts_per_step() + hedges + handovers).saturating_mul(self.max_steps.into());
        let trials = |link: &Link| self.deadline.limit().as_nanos().div_ceil(link.breaker.cooldown.as_nanos().max(1));
        let trials: u128 = if self.when_busy == WhenBusy::Wait { self.chain.iter().map(trials).sum() } else { 0 };
        attempts.saturating_add(u64::try_from(trials).unwrap_or(u64::MAX))
    }

    /// Markdown that gives the chain, the clocks and the worst case. It has no heading.
    #[must_use]
    pub fn describe(&self) -> String {
        self.describe_with(&[])
    }

    /// As [`Self::describe`], for a function in which these keys are expressions, so that no figure is made up for them.
    #[must_use]
    pub fn describe_with(&self, expressions: &[&str]) -> String {
        let mut lines = vec![
            "| model | connect | first token | idle | attempt | retries |".to_owned(),
            "| --- | --- | --- | --- | --- | --- |".to_owned(),
        ];
        lines.extend(self.chain.iter().map(row));
        lines.push(String::new());
        lines.extend(self.notes().into_iter().flatten().map(|note| format!("- {note}")));
        lines.push(format!("- Worst case: {}.", self.worst_case(expressions.contains(&"deadline"))));
        lines.join("\n") + "\n"
    }

    fn worst_case(&self, deadline_varies: bool) -> String {
        let steps = if self.max_steps > 1 { format!(" over {} steps", self.max_steps) } else { String::new() };
        let requests = |policy: &Self| counted(policy.worst_case_requests(), "request", "requests") + &steps;
        if !deadline_varies {
            return format!("{} and {} seconds (the deadline)", requests(self), self.deadline.limit().as_secs_f64());
        }
        let trials = if self.when_busy == WhenBusy::Wait { ", plus one for each model and cooldown," } else { "" };
        let requests = requests(&Self { when_busy: WhenBusy::MoveOn, ..self.clone() });
        format!("{requests}{trials} within the deadline that the call gives. Built-in clocks are cut to fit it")
    }

    fn notes(&self) -> [Option<String>; 9] {
        let timed = |words: &str, duration: Option<Duration>| Some(format!("{words} {}.", show_duration(duration?)));
        let retries = self.chain.iter().any(|link| link.retries > 0);
        let (backoff, backoff_max) = (show_duration(self.backoff), show_duration(self.backoff_max));
        [
            retries.then(|| format!("Retries back off from {backoff} to {backoff_max}, with full jitter.")),
            (self.repairs > 0).then(|| {
                format!("Invalid output gets {} on each model.", counted(self.repairs.into(), "re-ask", "re-asks"))
            }),
            kinds("Also moves to the next model on", &self.fallback_on),
            kinds("Stops on", &self.stop_on),
            timed("The next model is raced when no token has come after", self.hedge_after),
            self.bulkhead.as_ref().map(|bulkhead| {
                let shared = bulkhead.shared.as_deref().map(|name| format!(", shared as {}", code(name)));
                let (running, queued) = (bulkhead.max_concurrency, bulkhead.max_queue);
                format!("Bulkhead{}: {running} at once, {queued} queued.", shared.unwrap_or_default())
            }),
            (self.when_busy == WhenBusy::Wait).then(|| "Waits for room when a limit or a breaker has none. A 429 while other requests get through uses no retry, and is outside the worst case.".to_owned()),
            timed("An answer is reused for", self.cache),
            timed("An expired answer stands in for a failure for", self.stale_if_error),
        ]
    }
}

fn row(link: &Link) -> String {
    let mut model = code(&link.label);
    if let Ok(spec) = &link.spec
        && !link.label.contains('/')
    {
        model = format!("{model} ({})", code(&format!("{}/{}", spec.provider, spec.name)));
    }
    if let Some(member) = &link.member {
        model = format!("{model}, with weight {} in {}", member.weight, code(&member.pool));
    }
    let [connect, first_token, idle] =
        [link.clocks.connect, link.clocks.first_token, link.clocks.idle].map(show_duration);
    let attempt = link.clocks.attempt.map_or_else(|| "no limit".to_owned(), show_duration);
    format!("| {model} | {connect} | {first_token} | {idle} | {attempt} | {} |", link.retries)
}

fn kinds(words: &str, kinds: &[ErrorKind]) -> Option<String> {
    let names: Vec<_> = kinds.iter().map(|kind| code(kind.as_str())).collect();
    (!names.is_empty()).then(|| format!("{words} {}.", names.join(", ")))
}

/// A code span that stays one, and stays in its cell, whatever the name holds.
fn code(name: &str) -> String {
    format!("`{}`", name.replace(|c: char| c == '`' || c.is_control(), " ").replace('|', "\\|"))
}
