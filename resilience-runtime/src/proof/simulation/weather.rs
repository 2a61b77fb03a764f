//! What a model does with each request, and what the design says that means for its breaker.

use std::time::Duration;

use fastrand::Rng;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::breaker::Verdict;
use super::scenario::{Dice, Function};
use crate::proof::ms;
use crate::testing::Reply;

/// The word that `validate` refuses.
pub(super) const SOUR: &str = "sour";

/// A typed answer. Like a text, it carries the number of the request that it answers.
#[derive(Default, Deserialize, Serialize, JsonSchema)]
pub(super) struct Dish {
    request: usize,
    taste: String,
    #[schemars(range(max = 240))]
    minutes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Weather {
    Fair,
    Slow,
    Messy,
    Malformed,
    Sour,
    Empty,
    Truncated,
    Refusal,
    Status(u16),
    Hinted(u16),
    Quota,
    Garbled,
    Disconnect,
    Hang,
    KeepAlives,
    Stall,
    Cut,
    FailMidway,
    Endless,
}

impl Weather {
    pub(super) fn breaks(self) -> bool {
        matches!(self, Self::Disconnect | Self::Cut)
    }

    fn draw(rng: &mut Rng) -> Self {
        use Weather::*;
        let common = [Slow, Hang, Hang, Status(500), Status(503), Status(429), Hinted(429), Hinted(429), Stall, Sour];
        let output = [Messy, Malformed, Empty, Truncated, Refusal];
        let broken = [Garbled, Disconnect, KeepAlives, Cut, FailMidway, Endless, Hinted(503)];
        let lasting = [Quota, Status(404), Status(401), Status(400)];
        let groups: [&[Self]; 6] = [&common, &common, &common, &output, &broken, &lasting];
        let group = groups[rng.usize(..groups.len())];
        group[rng.usize(..group.len())]
    }
}

#[derive(Debug)]
pub(super) struct Forecast {
    /// Each with its start.
    spells: Vec<(Duration, Weather)>,
    /// Whether one request in five has other weather than its spell.
    is_fickle: bool,
}

impl Forecast {
    pub(super) fn draw(rng: &mut Rng) -> Self {
        let (mut from, longest) = (Duration::ZERO, rng.choice([1_000, 4_000]).unwrap());
        let spells = (0..rng.usize(1..=4)).map(|_| {
            let spell = (from, if rng.one_in(3) { Weather::Fair } else { Weather::draw(rng) });
            from += rng.time(200..=longest);
            spell
        });
        Self { spells: spells.collect(), is_fickle: rng.bool() }
    }

    pub(super) fn at(&self, now: Duration, rng: &mut Rng) -> Weather {
        match rng.u8(..10) {
            0 if self.is_fickle => Weather::Fair,
            1 if self.is_fickle => Weather::draw(rng),
            _ => self.spells.iter().rfind(|(from, _)| *from <= now).unwrap().1,
        }
    }
}

/// What is known in advance of a reply.
#[derive(Clone, Debug)]
pub(super) struct Intent {
    pub(super) weather: Weather,
    /// What the breaker should make of it, if it is read to its end.
    pub(super) verdict: Verdict,
    /// When its first token is due, if a stream of it has any.
    pub(super) speaks_after: Option<Duration>,
    /// It has reasoning or a tool call, inside which a silence may count as thinking.
    pub(super) may_think: bool,
    /// As JSON, the value that a caller may be given from it.
    pub(super) value: Option<String>,
}

pub(super) struct Question<'a> {
    pub(super) number: usize,
    pub(super) function: &'a Function,
    /// The tools that the model would like to call, rather than answer.
    pub(super) turn: Option<Reply>,
    /// How long the model takes to begin.
    pub(super) after: Duration,
}

impl Question<'_> {
    pub(super) fn reply(self, weather: Weather, rng: &mut Rng) -> (Reply, Intent) {
        let after = if weather == Weather::Slow { rng.time(200..=3_000) } else { self.after };
        let (reply, verdict) = match weather {
            Weather::Status(status @ (400 | 401)) => (Reply::status(status), Verdict::Nothing),
            Weather::Status(404) => (Reply::status(404), Verdict::Conclusive),
            Weather::Quota => (Reply::quota(), Verdict::Conclusive),
            Weather::Status(status) => (Reply::status(status), Verdict::Fault),
            Weather::Hinted(status) => {
                let longest = rng.choice([200, 4_000]).unwrap();
                let reply = Reply::status(status).retry_after(rng.time(20..=longest));
                (reply, if status == 429 { Verdict::Nothing } else { Verdict::Fault })
            }
            Weather::Garbled => (Reply::raw(200, "text/html", "<h1>Bad gateway</h1>"), Verdict::Fault),
            Weather::Disconnect => (Reply::disconnect(), Verdict::Fault),
            Weather::Hang => (Reply::hang(), Verdict::Nothing),
            Weather::KeepAlives => (Reply::keep_alives().gap(self.trickle()), Verdict::Nothing),
            Weather::Refusal => (Reply::refusal("No."), Verdict::Nothing),
            Weather::Empty => (Reply::text(""), Verdict::Success),
            _ => return self.speech(weather, after, rng),
        };
        (reply.after(after), Intent { weather, verdict, speaks_after: None, may_think: false, value: None })
    }

    fn speech(mut self, weather: Weather, after: Duration, rng: &mut Rng) -> (Reply, Intent) {
        let reasons = rng.one_in(6);
        let may_think = reasons || self.turn.is_some();
        let (said, value) = match self.turn.take() {
            Some(_) if weather == Weather::Malformed => (Reply::raw_tool_call("charge", r#"{"step": 0}"#), None),
            Some(_) if weather == Weather::Messy => (Reply::raw_tool_call("no_such_tool", "{}"), None),
            Some(turn) => (turn, None),
            None => self.answer(weather),
        };
        let said = if reasons { said.reasoning("Let me see.") } else { said }.after(after).chunks(2);
        let (reply, verdict, value) = match weather {
            Weather::Slow => (said.gap(rng.time(0..=800)), Verdict::Success, value),
            Weather::Truncated if self.function.policy.allow_truncated && value.is_some() => {
                (said.truncated(), Verdict::Success, value)
            }
            Weather::Truncated if value.is_some() => (said.truncated(), Verdict::Nothing, None),
            Weather::Stall => (said.stall(), Verdict::Nothing, None),
            Weather::Cut => (said.cut(), Verdict::Fault, None),
            Weather::FailMidway => (said.fail_midway(), Verdict::Fault, None),
            Weather::Endless => (said.endless().gap(self.trickle()), Verdict::Nothing, None),
            _ => (said, Verdict::Success, value),
        };
        (reply, Intent { weather, verdict, speaks_after: Some(after), may_think, value })
    }

    fn answer(&self, weather: Weather) -> (Reply, Option<String>) {
        let taste = if weather == Weather::Sour { SOUR } else { "sweet" };
        if !self.function.typed {
            let text = format!("Dish {} is {taste}.", self.number);
            return (Reply::text(&text), serde_json::to_string(&text).ok());
        }
        let minutes = if weather == Weather::Malformed { 999 } else { 20 };
        let json = serde_json::to_string(&Dish { request: self.number, taste: taste.to_owned(), minutes }).unwrap();
        match weather {
            Weather::Malformed => (Reply::text(json), None),
            Weather::Messy => {
                (Reply::text(format!("Here:\n```json\n{json}\n```")), self.function.policy.local_repair.then_some(json))
            }
            _ => (Reply::text(&json), Some(json)),
        }
    }

    /// A pace at which a reply without end stays cheap to simulate.
    fn trickle(&self) -> Duration {
        (self.function.policy.deadline.limit() / 24).max(ms(80))
    }
}
