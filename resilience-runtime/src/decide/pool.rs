//! Which member of a pool gets an attempt.

use std::time::Duration;

use tokio::time::Instant;

/// A member may take this many times as long as the fastest, and keep its whole share.
const TOLERANCE: f64 = 1.5;
/// Added to every latency, in seconds, so that differences too small to feel change nothing.
const NEGLIGIBLE: f64 = 0.01;
/// A member that has had no attempt for this long gets its full chance again, to show whether it has recovered.
const RECHECK: Duration = Duration::from_secs(8);
/// The weight of one sample among many. One that follows a gap weighs more, since the older ones are out of date.
const SMOOTHING: f64 = 0.1;
const MEMORY: Duration = Duration::from_secs(2);
/// A member whose failure rate is this far above the lowest is not one that the others' speed is judged by.
const FAILURE_MARGIN: f64 = 0.25;

/// How a member has been doing.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Performance {
    /// The moving average of the logarithm of the time to a first token, which one outlier moves little.
    log_latency: Option<f64>,
    failure_rate: f64,
    /// The share of `failure_rate` that the latest first token took away.
    last_credit: f64,
    last_sample: Option<Instant>,
    last_start: Option<Instant>,
    /// Attempts that have had no token yet.
    waiting: u32,
    /// Since when they have waited with no token for any attempt. It shows a hang long before a timeout does.
    silent_since: Option<Instant>,
}

impl Performance {
    pub(crate) fn start(&mut self, now: Instant) {
        self.waiting += 1;
        self.last_start = Some(now);
        self.silent_since.get_or_insert(now);
    }

    pub(crate) fn first_token(&mut self, after: Duration, now: Instant) {
        self.waiting = self.waiting.saturating_sub(1);
        self.silent_since = None;
        self.last_credit = self.sample(after, now);
        self.failure_rate *= 1.0 - self.last_credit;
    }

    /// An attempt ended with no token. That can show the member to be slower, and never faster.
    pub(crate) fn no_token(&mut self, after: Duration, now: Instant) {
        self.waiting = self.waiting.saturating_sub(1);
        self.silent_since.take_if(|since| self.waiting == 0 || *since + after >= now);
        if self.log_latency.is_some_and(|usual| log(after) > usual) {
            self.sample(after, now);
        }
    }

    /// A failure after a first token must outweigh the credit that the token earned.
    pub(crate) fn fail(&mut self, had_token: bool) {
        let weight = if had_token { self.last_credit.clamp(SMOOTHING, 0.5) } else { SMOOTHING };
        self.failure_rate += (1.0 - self.failure_rate) * weight;
    }

    pub(crate) fn is_failing(&self) -> bool {
        self.failure_rate > 0.5
    }

    /// Gives the weight that the sample had.
    fn sample(&mut self, latency: Duration, now: Instant) -> f64 {
        let gap = self.last_sample.replace(now).map_or(Duration::MAX, |last| now - last);
        let weight = (1.0 - (-gap.div_duration_f64(MEMORY)).exp()).max(SMOOTHING);
        let usual = self.log_latency.get_or_insert(0.0);
        *usual += (log(latency) - *usual) * weight;
        weight
    }

    /// The part of its weight that the member keeps, beside one whose `log_latency` is `fastest`.
    fn merit(&self, fastest: Option<f64>, now: Instant) -> f64 {
        if self.last_start.is_none_or(|start| now - start >= RECHECK) {
            return 1.0;
        }
        let silence = log(self.silent_since.map_or(Duration::ZERO, |since| now - since));
        let own = self.log_latency.map_or(silence, |usual| usual.max(silence));
        let speed = fastest.map_or(1.0, |fastest| (TOLERANCE * (fastest - own).exp()).min(1.0));
        (speed * (1.0 - self.failure_rate)).powi(3).max(f64::MIN_POSITIVE)
    }
}

fn log(latency: Duration) -> f64 {
    (latency.as_secs_f64() + NEGLIGIBLE).ln()
}

/// A member, as one call sees it now.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Member {
    pub(crate) weight: u32,
    /// How long its backoff, hint, breaker and rate limit would keep the attempt waiting.
    pub(crate) wait: Duration,
    /// Zero if it has not failed this step, and otherwise higher the later it did.
    pub(crate) last_failure: u32,
    pub(crate) performance: Performance,
}

/// The index of the member to ask: of those that can start soonest and failed longest ago, one at random, by weight
/// and merit. `draw` is uniform in `0..1`.
pub(crate) fn choose(members: &[Member], now: Instant, draw: f64) -> Option<usize> {
    let rank = |member: &Member| (member.wait, member.last_failure);
    let best = members.iter().map(rank).min()?;
    let eligible = || members.iter().enumerate().filter(move |(_, member)| rank(member) == best);
    let measured = || eligible().map(|(_, member)| &member.performance).filter(|it| it.log_latency.is_some());
    // A member that is quick to give useless answers must not make the others look slow.
    let bound = measured().map(|it| it.failure_rate).fold(1.0, f64::min) + FAILURE_MARGIN;
    let fastest = measured().filter(|it| it.failure_rate <= bound).filter_map(|it| it.log_latency).reduce(f64::min);
    let share = |member: &Member| f64::from(member.weight) * member.performance.merit(fastest, now);
    let mut left = draw * eligible().map(|(_, member)| share(member)).sum::<f64>();
    let drawn = eligible().find(|(_, member)| {
        left -= share(member);
        left < 0.0
    });
    drawn.or_else(|| eligible().next_back()).map(|(index, _)| index)
}
