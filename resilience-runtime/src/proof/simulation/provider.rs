//! A tap on the line to each fake model, which writes down what a provider could see of each request.

use std::sync::Arc;
use std::task::{Poll, ready};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{StreamExt as _, stream};

use super::scenario::{Dice, FIRST_PROBE};
use super::weather::{Intent, Question, Weather};
use super::world::World;
use crate::proof::ms;
use crate::testing::{FakeModel, Reply};
use crate::transport::{Body, Request, Response, Transport};
use crate::types::{Failure, lock};

pub(super) const OWN_KEY: &str = "the-paying-tenants-key";

/// One request, from the provider's side.
#[derive(Clone, Debug)]
pub(super) struct Sighting {
    pub(super) model: usize,
    pub(super) with_own_key: bool,
    pub(super) function: usize,
    pub(super) topic: usize,
    /// `None` where a prompt that named the call would defeat the cache.
    pub(super) call: Option<usize>,
    pub(super) intent: Intent,
    pub(super) sent: Duration,
    /// When its status came, if that was a success.
    pub(super) accepted: Option<Duration>,
    pub(super) last_token: Option<Duration>,
    /// The client read enough to know the outcome.
    pub(super) delivered: bool,
    pub(super) closed: Option<Duration>,
    /// Something happened to another request at the instant of closing, so this one may have lost a race.
    pub(super) contested: bool,
}

/// The order of things that happen at one instant matters to a breaker.
#[derive(Clone, Copy, Debug)]
pub(super) enum Edge {
    Sent(usize),
    Closed(usize),
}

pub(super) struct Tap {
    pub(super) world: Arc<World>,
    pub(super) model: usize,
    pub(super) fake: FakeModel,
}

impl Tap {
    fn receive(&self, request: &Request) -> (usize, Reply) {
        let body = str::from_utf8(&request.body).unwrap();
        let marked = |mark: &str| {
            let (_, rest) = body.split_once(mark)?;
            rest.split_once(';')?.0.parse::<usize>().ok()
        };
        let (index, topic) = (marked("function#").unwrap(), marked("topic#").unwrap());
        let (scenario, now) = (&self.world.scenario, self.world.now());
        let (function, seen) = (&scenario.functions[index], &mut *lock(&self.world.seen));
        let (number, rng) = (seen.requests.len(), &mut seen.rng);
        let (weather, after, most_steps) = if seen.is_calm {
            (Weather::Fair, ms(5), usize::MAX)
        } else {
            let after = rng.maybe(2, Duration::ZERO, |_, rng| rng.time(20..=200));
            (scenario.forecasts[self.model].at(now, rng), after, rng.usize(1..=2))
        };
        let turn = function.errand.next_turn(body, most_steps, number, rng).filter(|_| topic < FIRST_PROBE);
        let (reply, intent) = Question { number, function, turn, after }.reply(weather, rng);
        seen.edges.push(Edge::Sent(number));
        seen.requests.push(Sighting {
            model: self.model,
            with_own_key: request.headers.values().any(|value| value.as_bytes().ends_with(OWN_KEY.as_bytes())),
            function: index,
            topic,
            call: marked("call#"),
            intent,
            sent: now,
            accepted: None,
            last_token: None,
            delivered: false,
            closed: None,
            contested: false,
        });
        (number, reply)
    }
}

impl Transport for Tap {
    fn send(&self, request: Request) -> BoxFuture<'static, Result<Response, Failure>> {
        let (number, reply) = self.receive(&request);
        let (line, fake) = (Line { world: Arc::clone(&self.world), number }, self.fake.clone());
        Box::pin(async move {
            fake.script([reply]);
            let head = fake.transport().send(request).await;
            let is_accepted = head.as_ref().is_ok_and(|head| head.status == 200);
            line.note(|seen, now| (seen.delivered, seen.accepted) = (!is_accepted, is_accepted.then_some(now)));
            let Response { status, headers, mut body } = head?;
            let streams = headers.get("content-type").is_some_and(|kind| kind == "text/event-stream");
            let tapped = stream::poll_fn(move |cx| {
                let open = fake.open();
                let piece = ready!(body.poll_next_unpin(cx));
                line.note(|seen, now| {
                    seen.delivered |= fake.open() < open;
                    if streams && seen.intent.speaks_after.is_some_and(|after| now >= seen.sent + after) {
                        seen.last_token = Some(now);
                    }
                });
                Poll::Ready(piece)
            });
            Ok(Response { status, headers, body: Body::from_stream(tapped) })
        })
    }
}

/// Lives until the client lets go of the request.
struct Line {
    world: Arc<World>,
    number: usize,
}

impl Line {
    fn note(&self, change: impl FnOnce(&mut Sighting, Duration)) {
        let (now, mut seen) = (self.world.now(), lock(&self.world.seen));
        let contested = seen.latest_activity == Some(now);
        seen.latest_activity = Some(now);
        let request = &mut seen.requests[self.number];
        request.contested = contested;
        change(request, now);
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.note(|seen, now| seen.closed = Some(now));
        lock(&self.world.seen).edges.push(Edge::Closed(self.number));
    }
}
