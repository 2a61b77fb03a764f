//! A report as a timeline.

use std::fmt;
use std::time::Duration;

use resilience_policy::rounded_time;

use crate::types::{Attempt, EffectState, Outcome, Report, Source, Wait, WaitCause, excerpt};

/// The columns that the whole call takes.
const WIDTH: usize = 40;
/// The most characters of a cause.
const CAUSE: usize = 100;

struct Row<'a> {
    label: &'a str,
    start: Duration,
    duration: Duration,
    /// What the bar is drawn with, until the first token.
    mark: char,
    first_token: Option<Duration>,
    cause: String,
}

/// One line for the call, and then one bar for each attempt and wait, with its cause.
///
/// ```text
/// dinner: answered by `b` in 4s, 12 tokens in and 40 out, cost unknown
///   a |==============================          |     3s  timeout: no first token within 3s; raise ...
///   b |                              =====#####|     1s  answered
/// ```
///
/// `=` is a request before its first token, `#` one after it, `.` a wait, and `x` a model that was skipped.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        headline(self, f)?;
        let mut rows: Vec<Row<'_>> =
            self.attempts.iter().map(|it| attempt(it, self.dropped)).chain(self.waits.iter().map(wait)).collect();
        // The sort is stable, so an attempt that took no time stays before the wait that followed it.
        rows.sort_by_key(|row| row.start);
        let labels = rows.iter().map(|row| row.label.chars().count()).max().unwrap_or_default();
        for row in &rows {
            let (bar, time) = (bar(row, self.duration), rounded_time(row.duration));
            write!(f, "\n  {:labels$} |{bar}| {time:>6}  {}", row.label, row.cause)?;
        }
        for effect in &self.effects {
            let state = if effect.state == EffectState::Done { "done" } else { "in doubt" };
            write!(f, "\n  side effect `{}`: {state}", effect.tool)?;
        }
        for repeat in &self.repeats {
            write!(f, "\n  side effect `{}`: asked for again, and not run", repeat.tool)?;
        }
        Ok(())
    }
}

fn headline(report: &Report, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    if !report.function.is_empty() {
        write!(f, "{}: ", report.function)?;
    }
    f.write_str(match report.source {
        _ if report.dropped => "dropped by its caller",
        Source::Model if report.error.is_some() => "failed",
        Source::Model => "answered",
        Source::Cache => "answered from the cache",
        Source::Replay => "replayed from the journal",
        Source::Stale => "answered stale",
        Source::Degraded => "degraded",
    })?;
    match (report.error, &report.model) {
        (Some(kind), _) => write!(f, " ({kind})")?,
        (None, Some(model)) if report.source == Source::Model => write!(f, " by `{model}`")?,
        _ => {}
    }
    let (input, output) = (report.usage.input_tokens, report.usage.output_tokens);
    write!(f, " in {}, {input} tokens in and {output} out, ", rounded_time(report.duration))?;
    match report.cost {
        // Six places would show a cheap call as free.
        Some(cost) if cost > 0.0 && cost < 1e-6 => write!(f, "cost {cost:.1e}"),
        Some(cost) => write!(f, "cost {cost:.6}"),
        None => f.write_str("cost unknown"),
    }
}

fn attempt(attempt: &Attempt, was_dropped: bool) -> Row<'_> {
    let said = excerpt(attempt.message.as_deref().unwrap_or_default(), CAUSE);
    let cause = match (attempt.outcome, attempt.error) {
        (Outcome::Abandoned, _) if was_dropped => "hung up".to_owned(),
        (Outcome::Abandoned, _) => "lost the race".to_owned(),
        (Outcome::Skipped, Some(kind)) => format!("skipped, {kind}: {said}"),
        (_, Some(kind)) => format!("{kind}: {said}"),
        (_, None) if !attempt.adaptations.is_empty() => format!("answered, with {}", attempt.adaptations),
        (_, None) => "answered".to_owned(),
    };
    let Attempt { start, duration, first_token, .. } = *attempt;
    let mark = if attempt.outcome == Outcome::Skipped { 'x' } else { '=' };
    Row { label: &attempt.model, start, duration, mark, first_token, cause }
}

fn wait(wait: &Wait) -> Row<'_> {
    let cause = match wait.cause {
        WaitCause::Backoff => "backoff",
        WaitCause::Hint => "the provider's retry hint",
        WaitCause::Bulkhead => "the bulkhead",
        WaitCause::Breaker => "the breaker",
        WaitCause::RateLimit => "the rate limit",
        WaitCause::Budget => "the budget",
        WaitCause::RetryBudget => "the retry budget",
        WaitCause::Duplicate => "an identical call",
        WaitCause::Loading => "the model to load",
        WaitCause::Tools => "tools",
    };
    let (label, cause) = (wait.model.as_deref().unwrap_or_default(), format!("waited for {cause}"));
    Row { label, start: wait.start, duration: wait.duration, mark: '.', first_token: None, cause }
}

/// At least one column, however short the row.
fn bar(row: &Row<'_>, whole: Duration) -> String {
    let column = |after: Duration| {
        let share = row.start.saturating_add(after).div_duration_f64(whole.max(Duration::from_nanos(1)));
        (share * WIDTH as f64).round() as usize
    };
    let from = column(Duration::ZERO).min(WIDTH - 1);
    let to = column(row.duration).clamp(from + 1, WIDTH);
    let tokens_from = row.first_token.map_or(to, |after| column(after).min(to - 1));
    let mark = |at| match at {
        _ if !(from..to).contains(&at) => ' ',
        _ if at >= tokens_from => '#',
        _ => row.mark,
    };
    (0..WIDTH).map(mark).collect()
}
