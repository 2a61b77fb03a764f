//! Fills in the clocks that nobody wrote, bending them around those that someone did.

use std::time::Duration;

use super::chain::Model;
use crate::{Clocks, Keys, Mode, ModelSpec};

const CONNECT: Duration = Duration::from_secs(2);
const FIRST_TOKEN: Duration = Duration::from_secs(30);
const IDLE: Duration = Duration::from_secs(15);
const EMBED_ATTEMPT: Duration = Duration::from_secs(5);
const DEADLINE: Duration = Duration::from_secs(60);
const STREAM_DEADLINE: Duration = Duration::from_secs(600);

pub(super) fn deadline(keys: &Keys, mode: Mode, models: &[Model], max_deadline: Option<Duration>) -> Duration {
    if let Some(written) = keys.deadline {
        return written;
    }
    let usual = if mode == Mode::Stream { STREAM_DEADLINE } else { DEADLINE };
    let specs = || models.iter().map(|model| model.spec.as_ref().ok());
    let windows: Vec<Duration> = specs().map(|spec| written_window(keys, spec)).collect();
    let idle = specs().filter_map(|spec| spec?.timeout_idle).chain(keys.timeout_idle).max().unwrap_or_default();
    let before_last: Duration = windows.iter().rev().skip(1).sum();
    let mut deadline = usual;
    if windows.iter().chain([&idle, &before_last]).any(|needed| *needed >= usual) {
        deadline += windows.iter().sum::<Duration>().max(idle);
    }
    if keys.timeout_first_token.is_none() && before_first_token(keys) >= share(deadline, models.len()) {
        deadline = times(before_first_token(keys) * 2, models.len());
    }
    deadline.min(max_deadline.unwrap_or(Duration::MAX))
}

pub(super) fn of_model(keys: &Keys, mode: Mode, spec: Option<&ModelSpec>, deadline: Duration, models: usize) -> Clocks {
    let most = share(deadline, models).min(keys.timeout_attempt.unwrap_or(Duration::MAX));
    let waiting = |usual: Duration| usual.max(before_first_token(keys) * 2).min(most);
    let at_least = |clock: Duration, models_own: Option<Duration>| clock.max(models_own.unwrap_or_default());
    let written = if mode == Mode::Embed { keys.timeout_attempt } else { keys.timeout_first_token };
    let usual = if mode == Mode::Embed { EMBED_ATTEMPT } else { FIRST_TOKEN };
    let first_token =
        at_least(written.unwrap_or_else(|| waiting(usual)), spec.and_then(|spec| spec.timeout_first_token));
    let connect = keys.timeout_connect.unwrap_or(CONNECT.min(most).min(first_token));
    if mode == Mode::Embed {
        return Clocks { connect, first_token, idle: first_token, attempt: Some(first_token) };
    }
    let idle = at_least(keys.timeout_idle.unwrap_or(IDLE.min(most)), spec.and_then(|spec| spec.timeout_idle));
    Clocks { connect, first_token, idle, attempt: keys.timeout_attempt }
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
