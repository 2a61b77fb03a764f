//! One request and its reply, under the clocks.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use resilience_policy::Link;
use tokio::time::{Instant, Sleep, sleep_until};

use super::gate::Admission;
use super::lane::{Failed, Lane};
use crate::ErrorKind;
use crate::backend::{Dispatch, Incoming};
use crate::client::Route;
use crate::decide::breaker::Verdict;
use crate::decide::next::verdict;
use crate::decide::watch::{Alarm, Watch};
use crate::driver::{Job, Log};
use crate::observe::Tracked;
use crate::types::{Failure, Outcome, Usage};
use crate::wire::{Fed, Phase, Reply, Stop, Work};

/// How long to wait for the usage after a finish reason, or for the body after an error's status.
const TRAILER: Duration = Duration::from_secs(1);
/// How long the caller waits for the end of the body after the end marker, so that its next call finds the
/// connection free.
const BODY_END: Duration = Duration::from_millis(10);

/// Boxed, since it passes through several futures.
pub(super) struct Exchange<'a> {
    /// Its place among the report's attempts.
    pub(super) slot: usize,
    state: Box<State<'a>>,
}

struct State<'a> {
    job: &'a Job,
    link: &'a Link,
    route: &'a Route,
    admission: Admission,
    incoming: Incoming<'a>,
    watch: Watch,
    /// Set for `look_at`, and moved only when that comes, rather than for each token.
    timer: Pin<Box<Sleep>>,
    look_at: Instant,
    trailer: Trailer,
    ending: Option<Ending>,
    /// How much of the text and of the reasoning a stream's reader has been given.
    shown: (usize, usize),
    tracked: Tracked,
}

#[derive(Clone, Copy, PartialEq)]
enum Trailer {
    NotYet,
    /// The outcome is known. Whatever has not come by this time is done without.
    Until(Instant),
    /// Tokens followed the finish reason, so only the end of the stream will tell.
    Unreliable,
}

struct Ending {
    result: Result<Reply, Failure>,
    at: Instant,
    /// The end marker came, and the end of the body has not.
    needs_draining: bool,
    /// A shortened clock ran out.
    was_cut: bool,
}

impl<'a> Exchange<'a> {
    pub(super) fn start(
        job: &'a Job,
        lane: &Lane<'a>,
        work: Work<'a>,
        mut admission: Admission,
        reserve: Option<Instant>,
        now: Instant,
        log: &mut Log,
    ) -> Result<Self, Failure> {
        let (link, route) = (lane.link, lane.route.map_err(Failure::clone)?);
        let (request, key) = lane.request.as_ref().ok_or_else(|| Failure::config("the request was not prepared"))?;
        let reply_bytes = job.client.shared.config.limits.reply_bytes;
        let dispatch =
            Dispatch { work, credential: &route.credential, connect_timeout: link.clocks.connect, reply_bytes };
        let incoming = route.backend.send(request, key, dispatch)?;
        if let Some(reservation) = &mut admission.reservation {
            reservation.sent();
        }
        let watch = Watch::start(link.clocks, reserve, job.deadline.at(), now);
        let look_at = watch.next_look(now);
        let timer = Box::pin(sleep_until(look_at));
        let (trailer, ending, shown) = (Trailer::NotYet, None, (0, 0));
        let tracked = job.observed().attempt(lane.index, route.backend.address(), &work, &lane.corrections);
        let state =
            State { job, link, route, admission, incoming, watch, timer, look_at, trailer, ending, shown, tracked };
        Ok(Self { slot: log.begin_attempt(&link.label, now), state: Box::new(state) })
    }

    /// Reads until the first token, and says whether one came. It can be cancelled and called again.
    pub(super) async fn first_token(&mut self) -> bool {
        let state = &mut *self.state;
        while state.watch.first_token.is_none() && state.ending.is_none() {
            poll_fn(|cx| state.poll_read(cx, true)).await;
        }
        state.watch.first_token.is_some()
    }

    /// Reads to the end, and passes the text on to a stream's reader as it comes.
    pub(super) async fn run(&mut self) {
        let state = &mut *self.state;
        let is_streamed = state.job.sink.as_ref().inspect(|sink| sink.begin_answer()).is_some();
        while state.ending.is_none() {
            state.show(None);
            poll_fn(|cx| state.poll_read(cx, is_streamed)).await;
        }
        if let Some(ending) = state.ending.as_ref().filter(|ending| ending.needs_draining) {
            state.look_at = (ending.at + BODY_END).min(state.job.deadline.at());
            poll_fn(|cx| state.poll_drain(cx)).await;
        }
    }

    /// Books the attempt in the report, with the breaker and with the rate limit.
    pub(super) fn conclude(mut self, log: &mut Log) -> Result<Reply, Failed> {
        let ending = self.state.ending.take();
        let Ending { result, at, was_cut, .. } =
            ending.unwrap_or_else(|| Ending::now(Err(Failure::server("no reply"))));
        self.account(at, Some(&result), log);
        let state = &mut *self.state;
        let mut failure = match result.and_then(|reply| state.usable(reply, log)) {
            Ok(reply) => {
                state.show(Some(&reply));
                state.admission.pass.verdict = Verdict::Success;
                return Ok(reply);
            }
            Err(failure) => failure,
        };
        state.incoming.redact(&mut failure.message);
        if !was_cut {
            state.admission.pass.verdict = verdict(&failure, &state.link.clocks);
        }
        if let Some(hint) = failure.hint.filter(|_| resilience_policy::is_transient(failure.kind)) {
            state.route.health.hold(hint.min(state.link.breaker.cooldown));
        }
        // A trial without a verdict starts no cooldown, so nothing would pace its retry if that were free.
        let was_trial = state.admission.pass.is_trial() && state.admission.pass.verdict != Verdict::Nothing;
        Err(Failed { failure, was_trial })
    }

    /// Hangs up on the loser of a race, which gives no verdict.
    pub(super) fn abandon(mut self, log: &mut Log) {
        self.account(Instant::now(), None, log);
    }

    fn account(&mut self, ended: Instant, result: Option<&Result<Reply, Failure>>, log: &mut Log) {
        let State { job, incoming, watch, admission, tracked, .. } = &mut *self.state;
        let mut receipt = incoming.receipt();
        if let Some(reservation) = &mut admission.reservation {
            let Usage { input_tokens, output_tokens, .. } = receipt.usage;
            let was_turned_away = receipt.status.is_some_and(|status| status >= 400);
            if output_tokens > 0 || (input_tokens > 0 && watch.first_token.is_none()) || was_turned_away {
                reservation.used(input_tokens.saturating_add(output_tokens));
            }
        }
        if let Some(id) = &mut receipt.request_id {
            incoming.redact(id);
        }
        let Some(attempt) = log.report.attempts.get_mut(self.slot) else { return };
        attempt.outcome = if result.is_some() { Outcome::Answered } else { Outcome::Abandoned };
        (attempt.status, attempt.request_id, attempt.usage) = (receipt.status, receipt.request_id, receipt.usage);
        (attempt.first_token, attempt.longest_gap) = (watch.first_token, watch.longest_gap);
        attempt.duration = ended - watch.started;
        job.observed().attempt_ended(tracked, attempt, watch, result, |text| incoming.redact(text));
    }
}

impl Ending {
    fn now(result: Result<Reply, Failure>) -> Self {
        Self { result, at: Instant::now(), needs_draining: false, was_cut: false }
    }
}

impl State<'_> {
    /// Ready at the end of the reply, and after each token if `each_token`.
    fn poll_read(&mut self, cx: &mut Context<'_>, each_token: bool) -> Poll<()> {
        while self.ending.is_none() {
            match self.tracked.trace.in_scope(|| self.incoming.poll_piece(cx)) {
                Poll::Ready(Ok(Some(fed))) => {
                    let token = fed.token;
                    self.take_in(fed, Instant::now());
                    if token && each_token {
                        break;
                    }
                }
                Poll::Ready(Ok(None)) => self.finish(),
                Poll::Ready(Err(broken)) if broken.kind == ErrorKind::Connection && self.is_trailing() => self.finish(),
                Poll::Ready(Err(failure)) => self.ending = Some(Ending::now(Err(failure))),
                Poll::Pending => {
                    ready!(self.poll_timer(cx));
                    self.look_at_clocks(Instant::now());
                }
            }
        }
        Poll::Ready(())
    }

    fn take_in(&mut self, fed: Fed, now: Instant) {
        if fed.token {
            self.watch.token(now);
        }
        match (fed.phase, self.trailer) {
            (Phase::Ended, _) => {
                self.finish();
                return self.ending.iter_mut().for_each(|ending| ending.needs_draining = true);
            }
            (_, Trailer::Until(_)) if fed.token => self.trailer = Trailer::Unreliable,
            (Phase::Complete, Trailer::NotYet) => {
                self.trailer = Trailer::Until(now + TRAILER);
                self.look_at = self.look_at.min(now + TRAILER);
                // An error's body may be here already, and says more than a clock that falls on the same instant.
                return;
            }
            _ => {}
        }
        // A flood never leaves the timer a chance to be polled.
        if now >= self.look_at {
            self.look_at_clocks(now);
        }
    }

    fn is_trailing(&self) -> bool {
        matches!(self.trailer, Trailer::Until(_))
    }

    fn look_at_clocks(&mut self, now: Instant) {
        let (due, alarm) = self.watch.due();
        match self.trailer {
            Trailer::Until(until) if now >= until.min(due) => self.finish(),
            Trailer::Until(until) => self.look_at = until.min(due),
            _ if now < due => self.look_at = self.watch.next_look(now),
            _ => {
                self.incoming.timed_out();
                let failure = match alarm {
                    Alarm::Expired(clock, length) => Failure::expired(clock, length),
                    Alarm::Cut(length) => {
                        let message = format!(
                            "no token for {length:.1?}, and the rest of the `deadline` is kept for the fallbacks"
                        );
                        Failure::new(ErrorKind::Timeout, message)
                    }
                    Alarm::Deadline => self.job.out_of_time("the model was answering"),
                };
                self.ending = Some(Ending { was_cut: matches!(alarm, Alarm::Cut(_)), ..Ending::now(Err(failure)) });
            }
        }
    }

    fn poll_timer(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.timer.deadline() != self.look_at {
            self.timer.as_mut().reset(self.look_at);
        }
        self.timer.as_mut().poll(cx)
    }

    fn poll_drain(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.incoming.poll_drained(cx).is_pending() {
            ready!(self.poll_timer(cx));
            self.incoming.drain_in_background();
        }
        Poll::Ready(())
    }

    fn finish(&mut self) {
        let ending = Ending::now(self.incoming.finish());
        // The first token of a reply that came whole is the reply.
        if self.watch.first_token.is_none()
            && matches!(ending.result, Ok(Reply { stop: Stop::Done | Stop::Length, .. }))
        {
            self.watch.token(ending.at);
        }
        self.ending = Some(ending);
    }

    /// Gives a stream's reader what it has not seen: of the reply so far, or of the `whole` one.
    fn show(&mut self, whole: Option<&Reply>) {
        let Some(sink) = &self.job.sink else { return };
        let (text, reasoning) = whole.map_or_else(|| self.incoming.written(), |reply| (&reply.text, &reply.reasoning));
        sink.write(text.get(self.shown.0..).unwrap_or_default(), reasoning.get(self.shown.1..).unwrap_or_default());
        self.shown = (text.len(), reasoning.len());
    }

    /// Turns a reply that the model did not finish into a failure.
    fn usable(&self, mut reply: Reply, log: &mut Log) -> Result<Reply, Failure> {
        let is_text = self.job.form.is_none() && reply.calls.is_empty() && !reply.text.trim().is_empty();
        let failure = match &reply.stop {
            Stop::Done => return Ok(reply),
            Stop::Length if is_text && self.job.policy().allow_truncated => return Ok(reply),
            Stop::Length => {
                Failure::new(ErrorKind::Truncated, "the token limit cut the answer off; raise `max_tokens`")
            }
            Stop::Filtered(reason) => Failure::new(ErrorKind::ContentFilter, reason),
        };
        self.incoming.redact(&mut reply.text);
        log.output = Some(reply.text);
        Err(failure)
    }
}
