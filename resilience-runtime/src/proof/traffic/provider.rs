//! A provider whose behaviour depends on the seed and the time, and not on who asks.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use fastrand::Rng;
use futures_util::future::BoxFuture;
use futures_util::{StreamExt as _, stream};
use tokio::time::{Instant, sleep_until};

use crate::ErrorKind;
use crate::proof::ms;
use crate::transport::{Body, Request, Response, Transport};
use crate::types::{Failure, Origin, lock};

/// How long a status takes.
const LATENCY: Duration = ms(40);
/// The longest time between two tokens of a healthy answer.
const LONGEST_GAP: Duration = ms(2_000);
pub(super) const HINT: Duration = ms(5_000);
/// Stands for a hang. It is longer than any client waits.
const NEVER: Duration = ms(3_600_000);

#[derive(Clone, Debug)]
pub(super) struct Provider {
    pub(super) seed: u64,
    pub(super) first_token: Duration,
    /// Silence inside an open thinking block, before the text.
    pub(super) thinking: Duration,
    /// The longest answer. Each takes between half of this and all of it.
    pub(super) answer: Duration,
    pub(super) failure_rate: f64,
    pub(super) failures: Vec<Flaw>,
    pub(super) outage: Option<Outage>,
}

/// How a request fails on an ordinary day.
#[derive(Clone, Copy, Debug)]
pub(super) enum Flaw {
    Quick,
    /// A 429 that asks for a pause of [`HINT`].
    Hinted,
    Late,
    MidAnswer,
}

#[derive(Clone, Debug)]
pub(super) struct Outage {
    pub(super) during: Range<Duration>,
    pub(super) kind: OutageKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum OutageKind {
    /// New requests get a 503, and running answers finish.
    Refusing,
    /// Running answers break, and new requests get a 503.
    Crashed,
    /// Running answers break, and so does each new one, at its first token.
    BreakingOff,
    /// Running answers stall, and new requests get no reply.
    Hanging,
}

/// What becomes of one request. All times are from the start of the run.
#[derive(Clone, Copy)]
pub(super) struct Fate {
    pub(super) end: End,
    pub(super) at: Duration,
    /// When the last token of the whole answer would come.
    whole_at: Duration,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    Answered,
    Refused,
    Hinted,
    Broken,
    /// Nothing more comes.
    Silent,
}

impl Provider {
    pub(super) fn fate(&self, sent: Duration) -> Fate {
        let mut rng = Rng::with_seed(self.seed << 32 ^ sent.as_millis() as u64).fork();
        let whole_at = sent + LATENCY + self.first_token + self.thinking + self.answer.mul_f64(0.5 + rng.f64() / 2.0);
        let fate = |end, at| Fate { end, at, whole_at };
        let first_token = sent + LATENCY + self.first_token;
        let own = match rng.choice(&self.failures).filter(|_| rng.f64() < self.failure_rate) {
            None => fate(End::Answered, whole_at),
            Some(Flaw::Quick) => fate(End::Refused, sent + LATENCY),
            Some(Flaw::Hinted) => fate(End::Hinted, sent + LATENCY),
            Some(Flaw::Late) => fate(End::Refused, sent + ms(rng.u64(1_000..15_000))),
            Some(Flaw::MidAnswer) => fate(End::Broken, first_token + (whole_at - first_token).mul_f64(rng.f64())),
        };
        let Some(Outage { during, kind }) = &self.outage else { return own };
        let is_running = sent < during.start && during.start < own.at && matches!(own.end, End::Answered | End::Broken);
        match kind {
            OutageKind::Refusing | OutageKind::Crashed if during.contains(&sent) => fate(End::Refused, sent + LATENCY),
            OutageKind::BreakingOff if during.contains(&sent) => fate(End::Broken, first_token),
            OutageKind::Hanging if during.contains(&sent) => fate(End::Silent, sent),
            OutageKind::Crashed | OutageKind::BreakingOff if is_running => fate(End::Broken, during.start),
            OutageKind::Hanging if is_running => fate(End::Silent, during.start),
            _ => own,
        }
    }

    /// The events of a healthy answer, in Anthropic's protocol, each with its time.
    fn events(&self, sent: Duration, whole_at: Duration) -> Vec<(Duration, &'static str)> {
        const THINK: &str = "data: {\"type\":\"content_block_start\",\"index\":0,\"content_block\":{\"type\":\"thinking\",\"thinking\":\"\"}}\n\n";
        const THOUGHT: &str = "data: {\"type\":\"content_block_stop\",\"index\":0}\n\n";
        const BEGIN: &str = "data: {\"type\":\"content_block_start\",\"index\":1,\"content_block\":{\"type\":\"text\",\"text\":\"a\"}}\n\n";
        const TOKEN: &str = "data: {\"type\":\"content_block_delta\",\"index\":1,\"delta\":{\"type\":\"text_delta\",\"text\":\"a\"}}\n\n";
        const END: &str = "data: {\"type\":\"content_block_stop\",\"index\":1}\n\n\
                           data: {\"type\":\"message_delta\",\"delta\":{\"stop_reason\":\"end_turn\"}}\n\n\
                           data: {\"type\":\"message_stop\"}\n\n";
        let first_token = sent + LATENCY + self.first_token;
        let text_from = first_token + self.thinking;
        let mut events =
            if self.thinking.is_zero() { Vec::new() } else { vec![(first_token, THINK), (text_from, THOUGHT)] };
        events.push((text_from, BEGIN));
        let token_times = (1..).map(|count| text_from + LONGEST_GAP * count).take_while(|at| *at < whole_at);
        events.extend(token_times.map(|at| (at, TOKEN)));
        events.push((whole_at, END));
        events
    }
}

/// The provider as our client meets it.
pub(super) struct Line {
    pub(super) provider: Provider,
    pub(super) origin: Instant,
    pub(super) requests: Arc<Mutex<Vec<Duration>>>,
}

impl Transport for Line {
    fn send(&self, _: Request) -> BoxFuture<'static, Result<Response, Failure>> {
        let (origin, sent) = (self.origin, self.origin.elapsed());
        lock(&self.requests).push(sent);
        let Fate { end, at, whole_at } = self.provider.fate(sent);
        let events = self.provider.events(sent, whole_at).into_iter().filter(|(time, _)| *time <= at);
        let mut pieces: Vec<_> = events.map(|(time, event)| (time, Ok(Bytes::from_static(event.as_bytes())))).collect();
        let broken = Failure { origin: Origin::BrokenConnection, ..Failure::new(ErrorKind::Connection, "reset") };
        let (status, status_at) = match end {
            End::Refused => (503, at),
            End::Hinted => (429, at),
            End::Silent if at < sent + LATENCY => (200, NEVER),
            _ => (200, sent + LATENCY),
        };
        match end {
            End::Answered => {}
            End::Refused | End::Hinted => pieces.clear(),
            End::Broken => pieces.push((at, Err(broken))),
            End::Silent => pieces.push((NEVER, Err(broken))),
        }
        let pieces = stream::iter(pieces).then(move |(time, piece)| async move {
            sleep_until(origin + time).await;
            piece
        });
        let hint = (end == End::Hinted).then(|| (http::header::RETRY_AFTER, HINT.as_secs().into()));
        let headers = hint.into_iter().collect();
        Box::pin(async move {
            sleep_until(origin + status_at).await;
            Ok(Response { status, headers, body: Body::from_stream(pieces) })
        })
    }
}
