//! A rate limit that nobody configured, learned from a provider's refusals and headers.
//!
//! The rate climbs while callers queue and nothing is refused. A refusal begins a round of measuring, after which the
//! rate is cut to what got through.

use std::time::Duration;

use tokio::time::Instant;

/// Rates are in requests a second.
const FIRST_RATE: f64 = 10.0;
const LOWEST_RATE: f64 = 1.0 / 30.0;
/// How far under the measured limit to stay.
const MARGIN: f64 = 0.98;
/// A round has at least this many requests and lasts this long, since some limits count by the second.
const ROUND: (u32, Duration) = (16, Duration::from_secs(1));
/// So many refusals in a row mean that a window's allowance is used up, and no rate would get through.
const RUN: u32 = 5;
const PAUSES: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(4));
/// So many cuts in a row that did not help mean that the refusals have nothing to do with our rate.
const USELESS_CUTS: u32 = 4;

#[derive(Debug)]
pub(crate) struct Pace {
    rate: f64,
    /// The refill rate that the provider's headers give, while they also say that little is left.
    stated: Option<f64>,
    /// What got through in the latest round. Well above it, the limit has risen and is searched for afresh.
    measured: f64,
    is_searching: bool,
    /// Requests are numbered as they are sent.
    sent: u64,
    /// A refusal of an earlier request, or of one that was sent before `judged_from`, says nothing of today's rate.
    first_at_rate: u64,
    judged_from: Instant,
    /// Requests since the latest cut.
    since_cut: u32,
    round: Option<Round>,
    cuts: Option<Cuts>,
    /// The share of requests that is refused at any rate.
    background: f64,
    /// The number of the latest refused request, and how many in a row that makes.
    run: (u64, u32),
    /// During a run: the time between requests.
    pause: Option<Duration>,
    /// When the latest run ended, and how many requests have got through since.
    cycle: (Instant, u32),
}

#[derive(Clone, Copy, Debug)]
struct Round {
    began: Instant,
    sent: u32,
    refused: u32,
}

/// Cuts that followed each other closely, and left the share of refusals much as it was.
#[derive(Clone, Copy, Debug)]
struct Cuts {
    count: u32,
    rate_before: f64,
    share: f64,
}

impl Pace {
    /// `running` requests have got through, or not been refused yet.
    pub(crate) fn new(running: u32, now: Instant) -> Self {
        Self {
            rate: FIRST_RATE,
            stated: None,
            measured: 0.0,
            is_searching: true,
            sent: 0,
            first_at_rate: 1,
            // The burst that met the limit has used up this second.
            judged_from: now + ROUND.1,
            since_cut: 0,
            round: None,
            cuts: None,
            background: 0.0,
            run: (0, 0),
            pause: None,
            cycle: (now, running),
        }
    }

    /// The time to leave between two requests.
    pub(crate) fn gap(&self) -> Duration {
        let rate = self.stated.map_or(self.rate, |stated| stated.min(self.rate));
        Duration::from_secs_f64(1.0 / rate).max(self.pause.unwrap_or_default())
    }

    /// What the provider's headers say of its refill rate; `None` once they say that there is room.
    pub(crate) fn state(&mut self, per_second: Option<f64>) {
        let stated = per_second.map(|rate| (rate * MARGIN).max(LOWEST_RATE));
        if let Some(stated) = stated.filter(|_| self.measured == 0.0) {
            self.rate = stated;
        }
        self.stated = stated;
    }

    /// Gives the request's number. The rate climbs only if it `was_held_back`, so that it is never far above the demand.
    pub(crate) fn send(&mut self, was_held_back: bool, now: Instant) -> u64 {
        self.sent += 1;
        self.cycle.1 = self.cycle.1.saturating_add(1);
        if self.follow_run(now) {
            return self.sent;
        }
        if let Some(round) = &mut self.round {
            if round.sent >= ROUND.0 && now - round.began >= ROUND.1 {
                self.end_round();
            } else {
                round.sent += 1;
            }
            if self.background == 0.0 {
                return self.sent;
            }
        }
        self.since_cut = self.since_cut.saturating_add(1);
        self.cuts.take_if(|_| self.since_cut > 2 * ROUND.0);
        self.is_searching |= self.since_cut > ROUND.0 && self.rate > self.measured * 1.4;
        if was_held_back && self.stated.is_none_or(|stated| self.rate < stated) {
            // A search doubles the rate about twice a second. Otherwise it creeps, and gathers speed while all is well.
            let creep = (0.0002 * (1.0 + f64::from(self.since_cut) / 8.0)).min(0.05);
            self.rate += if self.is_searching { (self.rate * 0.1).min(1.5) } else { self.rate * creep };
        }
        self.sent
    }

    /// The request with this number, or zero if it went before pacing began, has been refused.
    pub(crate) fn refuse(&mut self, number: u64, sent_at: Instant, now: Instant) {
        self.cycle.1 = self.cycle.1.saturating_sub(1);
        if number < self.first_at_rate || sent_at < self.judged_from {
            return;
        }
        self.run = (number, if number == self.run.0 + 1 { self.run.1 + 1 } else { 1 });
        if self.pause.is_none() && self.run.1 >= self.telling_run() {
            // Long enough to hear of each refusal before the next request.
            self.pause = Some((self.gap().max(now - sent_at) * 2).clamp(PAUSES.0, PAUSES.1));
        }
        self.round.get_or_insert(Round { began: now, sent: 1, refused: 0 }).refused += 1;
    }

    fn telling_run(&self) -> u32 {
        if self.background == 0.0 { RUN } else { 2 * RUN }
    }

    /// Slows down while a run lasts, and learns from a long one when it ends. Says whether it did either.
    fn follow_run(&mut self, now: Instant) -> bool {
        let Some(pause) = self.pause.take() else { return false };
        if self.run.0 + 1 == self.sent {
            self.pause = Some((pause * 2).min(PAUSES.1));
            return true;
        }
        if self.run.1 < self.telling_run() + 3 {
            return false;
        }
        // From one opening of the window to the next, its whole allowance got through.
        let (since, through) = std::mem::replace(&mut self.cycle, (now, 1));
        let average = f64::from(through) / (now - since).as_secs_f64().max(0.001);
        self.measured = average.clamp(self.rate / 8.0, self.rate);
        self.cuts = None;
        self.set_rate(self.measured);
        true
    }

    fn end_round(&mut self) {
        let Some(round) = self.round.take() else { return };
        let sent = f64::from(round.sent);
        let share = (f64::from(round.refused) / sent).min(1.0);
        if share <= self.background + 2.0 * (self.background / sent).sqrt() {
            return;
        }
        let cuts = match self.cuts {
            Some(cuts) if share >= cuts.share / 3.0 => Cuts { count: cuts.count + 1, share, ..cuts },
            _ => Cuts { count: 1, rate_before: self.rate, share },
        };
        self.measured = (self.rate * (1.0 - share)).max(LOWEST_RATE);
        if cuts.count >= USELESS_CUTS {
            self.set_rate(cuts.rate_before);
            (self.background, self.cuts, self.is_searching) = (share, None, true);
            return;
        }
        // A rate that crept up to the limit is only just over it, however many were refused.
        let least = if self.is_searching || self.since_cut <= ROUND.0 { 0.25 } else { 0.85 };
        (self.background, self.cuts) = (0.0, Some(cuts));
        self.set_rate((self.measured * MARGIN).max(self.rate * least));
    }

    fn set_rate(&mut self, rate: f64) {
        self.rate = rate.max(LOWEST_RATE);
        (self.first_at_rate, self.since_cut, self.round, self.is_searching) = (self.sent, 0, None, false);
    }
}
