//! The time that a call keeps back for its fallbacks.

use std::time::Duration;

use resilience_policy::Clocks;

use super::deadline::{Bound, Deadline};

/// From when the time belongs to the `later` models.
pub(crate) fn begins<'a>(later: impl Iterator<Item = &'a Clocks> + Clone, deadline: &Deadline) -> Bound {
    let (step, whole) = (deadline.step_length(), deadline.whole_length());
    let at = deadline.at() - owed(later.clone().map(|clocks| window(clocks, step)), step);
    if step == whole {
        return Bound { at, limit: at };
    }
    // Under a built-in deadline a later model may need its time to think, not only to begin.
    let limit = deadline.limit() - owed(later.map(|clocks| clocks.thinking), whole);
    Bound { at: at.min(limit), limit }
}

/// The least time in which another attempt is worth starting.
pub(crate) fn least_useful(clocks: &Clocks, deadline: &Deadline) -> Duration {
    window(clocks, deadline.step_length()) / 4
}

/// How long a model has for its first token, when the step has `time` in all.
fn window(clocks: &Clocks, time: Duration) -> Duration {
    clocks.first_token.min(clocks.attempt.unwrap_or(time)).min(time)
}

/// What models that want these times get, out of `time`.
fn owed(wanted: impl Iterator<Item = Duration>, time: Duration) -> Duration {
    wanted.map(|wanted| wanted.min(time / 3)).sum::<Duration>().min(time * 2 / 3)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_fallback_is_owed_at_most_a_third_and_all_two_thirds() {
        let secs = Duration::from_secs;
        let owed = |wanted: &[u64]| owed(wanted.iter().copied().map(secs), secs(60));
        assert_eq!([owed(&[3, 4]), owed(&[50]), owed(&[50; 3])], [7, 20, 40].map(secs));
    }
}
