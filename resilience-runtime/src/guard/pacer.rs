//! Spaces out the requests of calls with `when_busy = wait`, once a model has shown a limit that nobody configured.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::decide::pace::Pace;
use crate::types::{Allowance, lock};

/// For this long after an answer, the model counts as letting requests through.
const RECENTLY: Duration = Duration::from_secs(10);
/// A limit is forgotten after this long with no request.
const MEMORY: Duration = Duration::from_secs(120);
/// Timers are coarse, so a request may make up this much lateness of those before it.
const SLACK: Duration = Duration::from_millis(10);
/// How often the first in the queue looks whether the gap has changed.
const LOOK: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(crate) struct Pacer {
    state: Mutex<State>,
    /// Held by the first in the queue. Nobody has a time reserved, so a change of rate applies to all at once.
    queue: tokio::sync::Mutex<()>,
    queued: AtomicU32,
}

#[derive(Default)]
struct State {
    /// `None` until a limit has shown.
    pace: Option<Pace>,
    last_release: Option<Instant>,
    last_answer: Option<Instant>,
    last_send: Option<Instant>,
    /// The requests in flight, by the order in which they were sent.
    running: BTreeSet<u64>,
    next_id: u64,
    /// The moving average of an answered request's tokens.
    tokens: Option<f64>,
}

impl State {
    fn next_release(&mut self, now: Instant) -> Option<Instant> {
        self.pace.take_if(|_| self.last_send.is_some_and(|last| now - last > MEMORY) && self.running.is_empty());
        let gap = self.pace.as_ref()?.gap();
        Some(self.last_release.map_or(now, |last| last + gap))
    }

    fn pace(&mut self, now: Instant) -> &mut Pace {
        self.pace.get_or_insert_with(|| Pace::new(self.running.len() as u32, now))
    }

    /// Follows the allowance that is nearest to running out, if the requests in flight could use it up.
    fn heed(&mut self, allowances: &[Allowance], now: Instant) {
        let running = self.running.len() as f64;
        let rate_if_low = |allowance: &Allowance| {
            let each = if allowance.counts_tokens { self.tokens? } else { 1.0 };
            let is_low = allowance.left <= allowance.limit / 2.0 && allowance.left / each <= running;
            is_low.then(|| (allowance.limit - allowance.left) / allowance.full_in.as_secs_f64() / each)
        };
        let stated = allowances.iter().filter_map(rate_if_low).reduce(f64::min);
        if stated.is_some() || (self.pace.is_some() && !allowances.is_empty()) {
            self.pace(now).state(stated);
        }
    }
}

impl Pacer {
    /// How long a request that joined the queue now would wait. `None` if no limit has shown.
    pub(crate) fn wait(&self, now: Instant) -> Option<Duration> {
        let mut state = lock(&self.state);
        let first = state.next_release(now)? - now;
        Some(first + state.pace.as_ref()?.gap() * self.queued.load(Ordering::Relaxed))
    }

    /// Waits until the next request may go, in order of arrival.
    pub(crate) async fn wait_turn(&self) {
        struct Queued<'a>(&'a AtomicU32);
        impl Drop for Queued<'_> {
            fn drop(&mut self) {
                self.0.fetch_sub(1, Ordering::Relaxed);
            }
        }
        self.queued.fetch_add(1, Ordering::Relaxed);
        let _queued = Queued(&self.queued);
        let _first = self.queue.lock().await;
        loop {
            let now = Instant::now();
            let due = {
                let mut state = lock(&self.state);
                let Some(due) = state.next_release(now) else { return };
                if due <= now {
                    state.last_release = Some(if now - due > SLACK { now } else { due });
                    return;
                }
                due
            };
            sleep_until(due.min(now + LOOK)).await;
        }
    }
}

/// A request in flight, from which the pacer learns.
pub(crate) struct PacedRequest {
    pacer: Arc<Pacer>,
    id: u64,
    /// Its number at the [`Pace`], or zero if there was none.
    number: u64,
    sent_at: Instant,
}

impl PacedRequest {
    pub(crate) fn new(pacer: &Arc<Pacer>, has_queued: bool, now: Instant) -> Self {
        let mut state = lock(&pacer.state);
        let was_held_back = has_queued || pacer.queued.load(Ordering::Relaxed) > 0;
        let (id, number) = (state.next_id, state.pace.as_mut().map_or(0, |pace| pace.send(was_held_back, now)));
        state.running.insert(id);
        (state.next_id, state.last_send) = (id + 1, Some(now));
        Self { pacer: Arc::clone(pacer), id, number, sent_at: now }
    }

    pub(crate) fn was_paced(&self) -> bool {
        self.number > 0
    }

    pub(crate) fn answered(&self, tokens: u64, allowances: &[Allowance], now: Instant) {
        let mut state = lock(&self.pacer.state);
        state.last_answer = Some(now);
        if tokens > 0 {
            let average = state.tokens.get_or_insert(tokens as f64);
            *average += (tokens as f64 - *average) / 8.0;
        }
        state.heed(allowances, now);
    }

    /// Notes a 429, and says whether other requests are getting through. If none is, it is no sign of a rate.
    pub(crate) fn refused(&self, allowances: &[Allowance], now: Instant) -> bool {
        let mut state = lock(&self.pacer.state);
        let recently = state.pace.as_ref().map_or(RECENTLY, |pace| RECENTLY.max(pace.gap() * 3));
        // Refusals come back quickly, so an earlier request that is still running has been let through.
        let others_get_through = state.running.first().is_some_and(|first| *first < self.id)
            || state.last_answer.is_some_and(|last| now - last <= recently);
        if others_get_through || state.pace.is_some() {
            state.pace(now).refuse(self.number, self.sent_at, now);
            state.heed(allowances, now);
        }
        others_get_through
    }
}

impl Drop for PacedRequest {
    fn drop(&mut self) {
        lock(&self.pacer.state).running.remove(&self.id);
    }
}
