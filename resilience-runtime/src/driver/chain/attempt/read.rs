//! Reads a reply under the attempt's timeouts.

use std::task::{Context, Poll, ready};
use std::time::Duration;

use resilience_policy::rounded_time;
use tokio::time::Instant;

use super::{Ending, State, Trailer, stop};
use crate::ErrorKind;
use crate::decide::progress::{Progress, TICK};
use crate::decide::timers::Alarm;
use crate::types::Failure;
use crate::wire::{DecodeProgress, Phase, Reply, Stop};

/// How long to wait for the usage after a finish reason, or for the body after an error's status.
const TRAILER: Duration = Duration::from_secs(1);
/// How long a trial must go without an error before its status counts.
/// Gateways answer 200 and then stream the error at once.
const STATUS_STANDS: Duration = Duration::from_millis(200);
/// How often a trial is checked for having outlasted the failures.
const TRIAL_CHECK: Duration = Duration::from_millis(250);
/// Timers are this coarse. One that is checked any later shows that the process was paused or starved.
const ON_TIME: Duration = Duration::from_millis(2);

impl State<'_> {
    /// Ready at the end of the reply, and after each token if `each_token`.
    pub(super) fn poll_read(&mut self, cx: &mut Context<'_>, each_token: bool) -> Poll<()> {
        while self.ending.is_none() {
            match self.tracked.trace.in_scope(|| self.incoming.poll_piece(cx)) {
                Poll::Ready(Ok(Some(decoded))) => {
                    self.take_in(decoded, Instant::now());
                    if decoded.token && each_token {
                        break;
                    }
                }
                Poll::Ready(Ok(None)) => self.finish(),
                Poll::Ready(Err(broken)) if broken.kind == ErrorKind::Connection && self.is_trailing() => self.finish(),
                Poll::Ready(Err(_)) if matches!(self.trailer, Trailer::PastStop(_)) => self.finish(),
                Poll::Ready(Err(failure)) => self.ending = Some(Ending::now(Err(failure))),
                Poll::Pending => {
                    ready!(self.poll_timer(cx));
                    self.check_timers(Instant::now());
                }
            }
        }
        Poll::Ready(())
    }

    pub(super) fn poll_drain(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.incoming.poll_drained(cx).is_pending() {
            ready!(self.poll_timer(cx));
            self.incoming.drain_in_background();
        }
        Poll::Ready(())
    }

    fn take_in(&mut self, decoded: DecodeProgress, now: Instant) {
        if decoded.token {
            self.token(decoded.thinking, now);
            if !self.job.policy().parameters.stop.is_empty() {
                self.look_for_stop(now);
            }
        } else if decoded.phase == Phase::Open && self.permits.breaker.reached() == Progress::SENT {
            self.accepted(now);
        }
        match (decoded.phase, self.trailer) {
            (Phase::Ended, _) => {
                self.finish();
                return self.ending.iter_mut().for_each(|ending| ending.needs_draining = true);
            }
            (_, Trailer::Until(_)) if decoded.token => self.trailer = Trailer::Unreliable,
            (Phase::Complete, Trailer::NotYet) => {
                self.trailer = Trailer::Until(now + TRAILER);
                self.check_at = self.check_at.min(now + TRAILER);
                // An error's body may be here already, and says more than a timeout that falls on the same instant.
                return;
            }
            _ => {}
        }
        // While pieces arrive without a pause, the timer is never polled.
        if now >= self.check_at {
            self.check_timers(now);
        }
    }

    fn token(&mut self, thinking: bool, now: Instant) {
        self.timers.token(thinking, now);
        self.catching_up_until = None;
        if now >= self.ticks.1 {
            self.ticks = (self.ticks.0.saturating_add(1), now + TICK);
            self.permits.breaker.advance(Progress::after_ticks(self.ticks.0), now);
        }
    }

    /// With tools, a call may still follow, and the turn is then no answer.
    #[cold]
    fn look_for_stop(&mut self, now: Instant) {
        let (text, sequences) = (self.incoming.written().0, &self.job.policy().parameters.stop);
        let is_open = self.job.tools.is_empty() && !matches!(self.trailer, Trailer::PastStop(_));
        if is_open && stop::is_reached(text, std::mem::replace(&mut self.searched, text.len()), sequences) {
            self.trailer = Trailer::PastStop(now + TRAILER);
            self.check_at = self.check_at.min(now + TRAILER);
        }
    }

    /// What has been written, if that is an answer however the reply goes on.
    fn answer_before_stop(&self) -> Option<Reply> {
        let Trailer::PastStop(_) = self.trailer else { return None };
        let (text, reasoning) = self.incoming.written();
        stop::is_reached(text, 0, &self.job.policy().parameters.stop).then(|| Reply {
            text: text.to_owned(),
            reasoning: reasoning.to_owned(),
            ..Reply::default()
        })
    }

    /// Something other than an error has come, so the status was a success.
    fn accepted(&mut self, now: Instant) {
        if self.is_trailing() {
            // It is the body of an error.
        } else if self.permits.breaker.is_trial() {
            self.check_at = self.check_at.min(*self.accepted_from.get_or_insert(now + STATUS_STANDS));
        } else {
            self.permits.breaker.advance(Progress::ACCEPTED, now);
        }
    }

    fn is_trailing(&self) -> bool {
        matches!(self.trailer, Trailer::Until(_))
    }

    pub(super) fn schedule_check(&mut self, now: Instant) {
        self.check_at = self.timers.next_check(now);
        if self.permits.breaker.is_trial() {
            self.check_at = self.check_at.min(self.accepted_from.unwrap_or(now + TRIAL_CHECK));
        }
    }

    fn check_timers(&mut self, now: Instant) {
        if self.accepted_from.take_if(|from| *from <= now).is_some() {
            self.permits.breaker.advance(Progress::ACCEPTED, now);
        }
        if self.timers.thinking {
            self.permits.breaker.still_thinking(now - self.timers.started, now);
        }
        let (due, alarm) = self.timers.due();
        let (due, alarm) = match self.trailer {
            Trailer::Until(until) | Trailer::PastStop(until) => (until.min(due), None),
            _ => (due, Some(alarm)),
        };
        if now < due {
            self.schedule_check(now);
            self.check_at = self.check_at.min(due);
        } else if let Some(until) = self.catch_up(due, now) {
            self.check_at = until;
        } else if let Some(alarm) = alarm {
            self.time_out(alarm);
        } else {
            self.finish();
        }
    }

    /// Until when to go on reading, if the process was not running when the timeout fell. The reply may be waiting in
    /// a socket. So the attempt gets the lost time back, up to the length of the timeout, once between two tokens.
    fn catch_up(&mut self, due: Instant, now: Instant) -> Option<Instant> {
        if self.catching_up_until.is_none() && now > due + ON_TIME {
            let lost = ((now - due) * 2).min(due - self.timers.last_token);
            self.catching_up_until = Some((now + lost).min(self.job.deadline.limit()));
        }
        self.catching_up_until.filter(|until| now < *until)
    }

    fn time_out(&mut self, alarm: Alarm) {
        // An answer that was flowing until the deadline says nothing against its connection.
        if alarm != Alarm::Deadline || self.timers.first_token.is_none() {
            self.incoming.timed_out();
        }
        let failure = match alarm {
            Alarm::Expired(clock, length) => Failure::expired(clock, length),
            Alarm::Cut(length) => {
                let message = format!(
                    "no token for {}, and the rest of the `deadline` is kept for the fallbacks",
                    rounded_time(length)
                );
                Failure::new(ErrorKind::Timeout, message)
            }
            Alarm::Deadline if self.timers.first_token.is_some() => self.job.out_of_time("the model was answering"),
            Alarm::Deadline => self.job.out_of_time("waiting for the model's first token"),
        };
        self.ending = Some(Ending { alarm: Some(alarm), ..Ending::now(Err(failure)) });
    }

    fn poll_timer(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.timer.deadline() != self.check_at {
            self.timer.as_mut().reset(self.check_at);
        }
        self.timer.as_mut().poll(cx)
    }

    fn finish(&mut self) {
        let answer = self.answer_before_stop();
        let ending = Ending::now(self.incoming.finish().or_else(|failure| answer.ok_or(failure)));
        // The first token of a reply that came whole is the reply.
        if self.timers.first_token.is_none()
            && matches!(ending.result, Ok(Reply { stop: Stop::Done | Stop::Length, .. }))
        {
            self.timers.token(false, ending.at);
        }
        self.ending = Some(ending);
    }
}
