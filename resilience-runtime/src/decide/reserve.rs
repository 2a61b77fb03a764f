//! The time that a call keeps back for its fallbacks.

use std::time::Duration;

use resilience_policy::Clocks;

/// How long a model has for its first token, when the whole call has `deadline`.
fn window(clocks: &Clocks, deadline: Duration) -> Duration {
    clocks.first_token.min(clocks.attempt.unwrap_or(deadline)).min(deadline)
}

/// What the models with these clocks are owed, of a call that has `deadline` in all.
pub(crate) fn owed<'a>(later: impl Iterator<Item = &'a Clocks>, deadline: Duration) -> Duration {
    later.map(|clocks| window(clocks, deadline).min(deadline / 3)).sum::<Duration>().min(deadline * 2 / 3)
}

/// The least time in which another attempt is worth starting.
pub(crate) fn least_useful(clocks: &Clocks, deadline: Duration) -> Duration {
    window(clocks, deadline) / 4
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_fallback_is_owed_at_most_a_third_and_all_two_thirds() {
        let secs = Duration::from_secs;
        let clocks = |first_token| Clocks {
            connect: secs(1),
            first_token: secs(first_token),
            idle: secs(1),
            ..Clocks::default()
        };
        assert_eq!(owed([clocks(3), clocks(4)].iter(), secs(60)), secs(7));
        assert_eq!(owed([clocks(50)].iter(), secs(60)), secs(20));
        assert_eq!(owed([clocks(50); 3].iter(), secs(60)), secs(40));
    }
}
