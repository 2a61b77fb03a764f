//! Fills in the clocks that nobody wrote, bending them around those that someone did.

use std::time::Duration;

use super::chain::Model;
use crate::{Clocks, Deadline, Keys, Mode, ModelSpec, preset};

const CONNECT: Duration = Duration::from_secs(2);
const FIRST_TOKEN: Duration = Duration::from_secs(30);
const IDLE: Duration = Duration::from_secs(15);
const THINKING: Duration = Duration::from_secs(300);
const EMBED_ATTEMPT: Duration = Duration::from_secs(5);
const WAITING: Duration = Duration::from_secs(60);
const LIMIT: Duration = Duration::from_secs(600);

pub(super) fn deadline(keys: &Keys, mode: Mode, models: &[Model], max_deadline: Option<Duration>) -> Deadline {
    if let Some(written) = keys.deadline {
        return Deadline::Written(written);
    }
    let usual = if mode == Mode::Stream { LIMIT } else { WAITING };
    let specs = || models.iter().map(|model| model.spec.as_ref().ok());
    let windows: Vec<Duration> = specs().map(|spec| written_window(keys, spec)).collect();
    let idle = specs().filter_map(|spec| spec?.timeout_idle).chain(keys.timeout_idle).max().unwrap_or_default();
    let before_last: Duration = windows.iter().rev().skip(1).sum();
    let mut waiting = usual;
    if windows.iter().chain([&idle, &before_last]).any(|needed| *needed >= usual) {
        waiting += windows.iter().sum::<Duration>().max(idle);
    }
    if keys.timeout_first_token.is_none() && before_first_token(keys) >= share(waiting, models.len()) {
        waiting = times(before_first_token(keys) * 2, models.len());
    }
    let thinking = specs().filter_map(|spec| keys.timeout_thinking.max(spec.and_then(|spec| spec.timeout_thinking)));
    let limit = LIMIT.max(waiting).max(thinking.sum::<Duration>() + WAITING);
    let most = max_deadline.unwrap_or(Duration::MAX);
    Deadline::BuiltIn { waiting: waiting.min(most), limit: limit.min(most) }
}

pub(super) fn of_model(keys: &Keys, mode: Mode, spec: Option<&ModelSpec>, deadline: Deadline, models: usize) -> Clocks {
    let share_of = |time: Duration| share(time, models).min(keys.timeout_attempt.unwrap_or(Duration::MAX));
    let (most, most_at_work) = (share_of(deadline.waiting()), share_of(deadline.limit()));
    // A model's own table can only lengthen a timeout.
    let at_least = |timeout: Duration, own: fn(&ModelSpec) -> Option<Duration>| {
        timeout.max(spec.and_then(own).unwrap_or_default())
    };
    let thinking = at_least(keys.timeout_thinking.unwrap_or(THINKING.min(most_at_work)), |spec| spec.timeout_thinking);

    let written = if mode == Mode::Embed { keys.timeout_attempt } else { keys.timeout_first_token };
    let starts_silent = written.is_none() && spec.is_some_and(|spec| starts_silent(spec, mode));
    let usual = if mode == Mode::Embed { EMBED_ATTEMPT } else { FIRST_TOKEN };
    let least = before_first_token(keys) * 2;
    let if_silent = thinking.max(least.min(most));
    let built_in = if starts_silent { if_silent } else { usual.max(least).min(most) };
    let first_token = at_least(written.unwrap_or(built_in), |spec| spec.timeout_first_token);
    let connect = keys.timeout_connect.unwrap_or(CONNECT.min(most).min(first_token));
    if mode == Mode::Embed {
        let (idle, attempt) = (first_token, Some(first_token));
        let batch_limit = written.is_none().then_some(most_at_work);
        return Clocks {
            connect,
            first_token,
            idle,
            thinking,
            attempt,
            starts_silent,
            first_token_if_silent: None,
            batch_limit,
        };
    }
    let idle = at_least(keys.timeout_idle.unwrap_or(IDLE.min(most)), |spec| spec.timeout_idle);
    // Saying that it is at work must not leave a model less time than saying nothing.
    let is_built_in = keys.timeout_thinking.or(spec.and_then(|spec| spec.timeout_thinking)).is_none();
    let thinking = if is_built_in { thinking.max(first_token).max(idle) } else { thinking };
    let first_token_if_silent = (written.is_none() && !starts_silent).then(|| if_silent.max(first_token));
    Clocks {
        connect,
        first_token,
        idle,
        thinking,
        attempt: keys.timeout_attempt,
        starts_silent,
        first_token_if_silent,
        batch_limit: None,
    }
}

/// Whether the model may be at work for minutes before anything shows: thinking, loading, or writing a whole reply.
fn starts_silent(spec: &ModelSpec, mode: Mode) -> bool {
    let is_local = preset(&spec.provider).is_some_and(|preset| preset.local);
    let answers_late =
        || spec.thinks == Some(true) || spec.stream == Some(false) || spec.thinks_unseen_on(spec.likely_api());
    is_local || (mode != Mode::Embed && answers_late())
}

/// How long one attempt on this model may hang, going by the clocks that someone wrote.
fn written_window(keys: &Keys, spec: Option<&ModelSpec>) -> Duration {
    let models_own = spec.and_then(|spec| spec.timeout_first_token);
    keys.timeout_attempt.or(keys.timeout_first_token).max(models_own).unwrap_or_default()
}

/// The longest written clock that has to run out before the first-token clock does.
fn before_first_token(keys: &Keys) -> Duration {
    keys.timeout_connect.max(keys.hedge_after).unwrap_or_default()
}

/// The most that a built-in clock may be, so that a hang shows as a timeout and every model gets its turn.
fn share(deadline: Duration, models: usize) -> Duration {
    let exact = (deadline * 9 / 10).checked_div(u32::try_from(models).unwrap_or(u32::MAX)).unwrap_or_default();
    // Whole milliseconds read better in messages, and timers are no finer.
    let whole = Duration::new(exact.as_secs(), exact.subsec_millis() * 1_000_000);
    if whole.is_zero() { exact } else { whole }
}

pub(super) fn times(duration: Duration, count: usize) -> Duration {
    duration.saturating_mul(u32::try_from(count).unwrap_or(u32::MAX))
}
