//! One request and its reply.

mod end;
mod read;
mod stop;

use std::future::poll_fn;
use std::pin::Pin;
use std::time::Duration;

use resilience_policy::Link;
use tokio::time::{Instant, Sleep, sleep_until};

use super::admit::Permits;
use super::intercepted::Intercepted;
use super::target::{Target, TargetId};
use crate::backend::{Dispatch, Incoming, Secrets};
use crate::client::Route;
use crate::decide::timers::{Alarm, Timers};
use crate::driver::{CallState, Job};
use crate::observe::Tracked;
use crate::types::Failure;
use crate::wire::{ModelRequest, Reply};

/// How long the caller waits for the end of the body after the end marker, so that its next call finds the
/// connection free.
const BODY_END: Duration = Duration::from_millis(10);

/// An attempt that has been sent. Its state is boxed, since it passes through several futures.
pub(super) struct InFlight<'a> {
    pub(super) target: TargetId,
    /// Its place among the report's attempts.
    pub(super) slot: usize,
    state: Box<State<'a>>,
}

struct State<'a> {
    job: &'a Job,
    route: &'a Route,
    link: &'a Link,
    model_request: ModelRequest<'a>,
    permits: Permits,
    incoming: Incoming<'a>,
    timers: Timers,
    /// Set for `check_at`, and moved only when that comes, rather than for each token.
    timer: Pin<Box<Sleep>>,
    check_at: Instant,
    /// After the process was paused, no timeout fires before this.
    catching_up_until: Option<Instant>,
    /// When a breaker's trial that got a successful status starts to count as progress.
    accepted_from: Option<Instant>,
    /// How many tokens have come at least `TICK` apart, and the earliest time for the next. The breaker counts these.
    ticks: (u32, Instant),
    trailer: Trailer,
    ending: Option<Ending>,
    has_ended: bool,
    slot: usize,
    /// How much of the text and of the reasoning a stream's reader has been given.
    shown: (usize, usize),
    /// How much of the text has been searched for a `stop` sequence.
    searched: usize,
    tracked: Tracked,
    intercepted: Option<Box<Intercepted>>,
}

/// What may follow a finish reason or an error's status.
#[derive(Clone, Copy, PartialEq)]
enum Trailer {
    NotYet,
    /// The outcome is known. The usage or the error's body is waited for until this time.
    Until(Instant),
    /// Tokens followed the finish reason, so only the end of the stream will tell.
    Unreliable,
    /// The model has written past a `stop` sequence, so the answer is whole. The usage is waited for until this time.
    PastStop(Instant),
}

struct Ending {
    result: Result<Reply, Failure>,
    at: Instant,
    /// The end marker came, and the end of the body has not.
    needs_draining: bool,
    /// Set if one of our own timers ended the attempt.
    alarm: Option<Alarm>,
}

impl Ending {
    fn now(result: Result<Reply, Failure>) -> Self {
        Self { result, at: Instant::now(), needs_draining: false, alarm: None }
    }
}

impl<'a> InFlight<'a> {
    pub(super) fn start(
        job: &'a Job,
        target: &mut Target<'a>,
        route: &'a Route,
        model_request: ModelRequest<'a>,
        mut permits: Permits,
        timers: Timers,
        call_state: &mut CallState,
    ) -> Result<Self, Failure> {
        let (request, key) = target.encoded.as_ref().ok_or_else(|| Failure::config("the request was not encoded"))?;
        let reply_bytes = job.plan.config.limits.reply_bytes;
        let dispatch = Dispatch {
            model_request,
            credential: &route.credential,
            connect_timeout: timers.clocks.connect,
            reads_allowances: permits.pace.is_some(),
            watches_connecting: permits.money.is_some(),
            reply_bytes,
        };
        let intercepted = target.intercepted.take();
        let (as_sent, corrections, headers) = match &intercepted {
            Some(intercepted) => (intercepted.edited(model_request), &[][..], intercepted.request.headers()),
            None if job.plan.interceptors.is_empty() => (model_request, &target.corrections[..], &[][..]),
            None => return Err(Failure::config("the request was not shown to the interceptors")),
        };
        let incoming = route.backend.send(request, key, headers, dispatch)?;
        if let Some(reservation) = &mut permits.rate {
            reservation.sent();
        }
        let now = timers.started;
        let slot = call_state.begin_attempt(&target.link.label, now);
        let mut state = Box::new(State {
            job,
            route,
            link: target.link,
            model_request,
            permits,
            incoming,
            timers,
            timer: Box::pin(sleep_until(now)),
            check_at: now,
            catching_up_until: None,
            accepted_from: None,
            ticks: (0, now),
            trailer: Trailer::NotYet,
            ending: None,
            has_ended: false,
            slot,
            shown: (0, 0),
            searched: 0,
            tracked: job.observed().attempt(target.id.0, route.backend.address(), &as_sent, corrections),
            intercepted,
        });
        state.schedule_check(now);
        Ok(Self { target: target.id, slot, state })
    }

    pub(super) fn secrets(&self) -> Secrets<'a> {
        self.state.incoming.secrets()
    }

    /// Reads until the first token, and says whether one came. It can be cancelled and called again.
    pub(super) async fn first_token(&mut self) -> bool {
        let state = &mut *self.state;
        while state.timers.first_token.is_none() && state.ending.is_none() {
            poll_fn(|cx| state.poll_read(cx, true)).await;
        }
        state.timers.first_token.is_some()
    }

    /// Reads to the end, and passes the text on to a stream's reader as it comes.
    pub(super) async fn read_to_end(&mut self) {
        let state = &mut *self.state;
        let is_streamed = state.job.sink.as_ref().inspect(|sink| sink.begin_answer()).is_some();
        while state.ending.is_none() {
            state.show(None);
            poll_fn(|cx| state.poll_read(cx, is_streamed)).await;
        }
        if let Some(ending) = state.ending.as_ref().filter(|ending| ending.needs_draining) {
            state.check_at = (ending.at + BODY_END).min(state.job.deadline.limit());
            poll_fn(|cx| state.poll_drain(cx)).await;
        }
    }
}

impl State<'_> {
    /// Gives a stream's reader what it has not seen: of the reply so far, or of the `whole` one.
    fn show(&mut self, whole: Option<&Reply>) {
        let Some(sink) = &self.job.sink else { return };
        let (text, reasoning) = whole.map_or_else(|| self.incoming.written(), |reply| (&reply.text, &reply.reasoning));
        let sequences = &self.job.policy().parameters.stop;
        let text =
            if whole.is_some() || sequences.is_empty() { text } else { stop::settled(text, self.shown.0, sequences) };
        // White space alone is held back, so that an answer that turns out to be empty can still be asked for again.
        let text = if self.shown.0 == 0 && text.trim_start().is_empty() { "" } else { text };
        sink.write(text.get(self.shown.0..).unwrap_or_default(), reasoning.get(self.shown.1..).unwrap_or_default());
        self.shown = (text.len(), reasoning.len());
    }
}
