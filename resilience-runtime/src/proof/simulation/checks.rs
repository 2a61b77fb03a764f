//! The promises that are checked once a run is over, against what the models, the tools and the callers saw.

use std::time::Duration;

use resilience_policy::Policy;

use super::caller::{Got, Record};
use super::provider::{Edge, Sighting};
use super::scenario::{ALIASES, FIRST_PROBE, Function, PAYING_TENANT, Scenario};
use super::weather::{SOUR, Weather};
use crate::proof::shop::Shop;
use crate::proof::{Checked, ms};
use crate::{Source, WhenBusy};

/// What `validate` is given for a stale answer after the deadline.
const STALE_GRACE: Duration = ms(100);

pub(super) struct Evidence<'a> {
    pub(super) scenario: &'a Scenario,
    pub(super) records: &'a [Record],
    pub(super) requests: &'a [Sighting],
    pub(super) edges: &'a [Edge],
    pub(super) shop: &'a Shop,
}

impl Evidence<'_> {
    pub(super) fn check(&self) -> Checked {
        for record in self.records {
            let of_call = |broken| format!("call {}: {broken}", record.number);
            self.ends_by_its_deadline(record).map_err(of_call)?;
            self.stays_within_the_worst_case(record).map_err(of_call)?;
            record.answer().map_or(Ok(()), |got| self.has_a_right_answer(record, got)).map_err(of_call)?;
        }
        for (number, request) in self.requests.iter().enumerate() {
            self.is_wanted_while_it_lasts(request).map_err(|broken| format!("request {number}: {broken}"))?;
        }
        self.shop.check_nothing_was_repeated()?;
        super::breaker::check(self)
    }

    pub(super) fn function(&self, record: &Record) -> &Function {
        &self.scenario.functions[record.caller.function]
    }

    pub(super) fn deadline(&self, record: &Record) -> Duration {
        record.caller.start + self.function(record).policy.deadline.limit()
    }

    /// The calls that may have sent a request: one, unless the function caches.
    fn senders(&self, request: &Sighting) -> impl Iterator<Item = &Record> {
        self.records.iter().filter(|record| may_have_sent(record, request))
    }

    /// A patient call's 429 uses no retry and gives no verdict, if the model has let another request through.
    pub(super) fn may_be_throttled(&self, request: &Sighting) -> bool {
        let came_before = |other: &Sighting| {
            !std::ptr::eq(other, request) && other.model == request.model && Some(other.sent) <= request.closed
        };
        self.scenario.functions[request.function].policy.when_busy == WhenBusy::Wait
            && matches!(request.intent.weather, Weather::Status(429) | Weather::Hinted(429))
            && self.requests.iter().any(came_before)
    }

    fn ends_by_its_deadline(&self, record: &Record) -> Checked {
        let function = self.function(record);
        let grace = if function.validates && function.policy.stale_if_error.is_some() { STALE_GRACE } else { ms(0) };
        let (ended, deadline) = (record.waited_until, self.deadline(record));
        ensure!(ended <= deadline + grace, "it ran until {ended:?}, and its deadline was at {deadline:?}");
        Ok(())
    }

    fn stays_within_the_worst_case(&self, record: &Record) -> Checked {
        let counts = |request: &&Sighting| may_have_sent(record, request) && !self.may_be_throttled(request);
        let requests: Vec<_> = self.requests.iter().filter(counts).collect();
        let Some(first) = requests.first() else { return Ok(()) };
        let (policy, calls) = (&self.function(record).policy, self.senders(first).count() as u64);
        let allowed = policy.worst_case_requests() * calls;
        ensure!(requests.len() as u64 <= allowed, "it sent {} requests; the worst case is {allowed}", requests.len());
        // One model must not spend what is allowed for the others.
        let hedges = policy.hedge_after.map_or(0, |_| (policy.chain.len() as u64 - 1) * u64::from(policy.max_steps));
        for link in &policy.chain {
            let alone = Policy { chain: vec![link.clone()], ..policy.clone() };
            let allowed = (alone.worst_case_requests() + hedges) * calls;
            let sent = requests.iter().filter(|request| ALIASES[request.model] == link.label).count() as u64;
            ensure!(sent <= allowed, "it sent `{}` {sent} requests; its share is {allowed}", link.label);
        }
        Ok(())
    }

    fn is_wanted_while_it_lasts(&self, request: &Sighting) -> Checked {
        let Some(closed) = request.closed else { return Err("it was never closed".to_owned()) };
        let gone = |record: &Record| if record.outcome.is_none() { record.waited_until } else { self.deadline(record) };
        ensure!(self.senders(request).any(|record| closed <= gone(record)), "it outlived its call, until {closed:?}");
        let is_paying = |record: &Record| record.caller.tenant == PAYING_TENANT;
        ensure!(!request.with_own_key || self.senders(request).any(is_paying), "it has another tenant's key");

        let clocks = self.scenario.functions[request.function].link(request.model).clocks;
        let gap = if request.intent.may_think { clocks.idle.max(clocks.thinking) } else { clocks.idle };
        let due = request.last_token.map_or(request.sent + clocks.first_token, |token| token + gap);
        let due = clocks.attempt.map_or(due, |whole| due.min(request.sent + whole));
        ensure!(closed <= due, "it was open until {closed:?}, and a clock ran out at {due:?}");
        Ok(())
    }

    fn has_a_right_answer(&self, record: &Record, got: &Got) -> Checked {
        let (function, Got { value, shown, report }) = (self.function(record), got);
        if let Some(shown) = shown.as_ref().filter(|_| !function.typed) {
            ensure!(serde_json::to_string(shown).unwrap() == *value, "the stream showed {shown:?} for {value}");
        }
        if report.source == Source::Degraded {
            ensure!(function.degrades, "it has no `degrade`");
            ensure!(self.shop.deeds().iter().all(|deed| deed.call != record.number), "`degrade` hid a side effect");
            return Ok(());
        }
        let origin = self.requests.iter().find(|request| request.intent.value.as_ref() == Some(value));
        let Some(origin) = origin else { return Err(format!("no model gave {value} as a whole, valid answer")) };
        ensure!(!(function.validates && value.contains(SOUR)), "{value} does not pass `validate`");
        self.is_entitled(record, value, origin)?;

        let owner = record.caller.owner(record.number);
        let is_done = (0..function.errand.0.len()).all(|step| self.shop.has_done(&owner, step));
        ensure!(is_done || record.caller.topic >= FIRST_PROBE, "the model was told of an effect that never happened");
        Ok(())
    }

    fn is_entitled(&self, record: &Record, value: &str, origin: &Sighting) -> Checked {
        let (caller, policy) = (&record.caller, &self.function(record).policy);
        let readers = self.records.iter().filter(|other| other.answer().is_some_and(|got| got.value == value));
        for other in readers.chain(origin.call.map(|number| &self.records[number])) {
            ensure!(
                other.caller.tenant == caller.tenant,
                "it got {value}, as did another tenant's call {}",
                other.number
            );
        }
        ensure!((origin.function, origin.topic) == (caller.function, caller.topic), "{value} answers another question");
        match origin.call {
            Some(number) => {
                let owners = (self.records[number].caller.owner(number), caller.owner(record.number));
                ensure!(owners.0 == owners.1, "it got the answer of call {number}, with no cache or key in common");
            }
            None if caller.key.is_none() => {
                // An answer is stored once it has been validated.
                let validating = self.senders(origin).map(|sender| sender.caller.validating).max();
                let kept = [origin.closed, validating, policy.cache, policy.stale_if_error].into_iter().flatten();
                ensure!(caller.start <= kept.sum::<std::time::Duration>(), "{value} had expired");
            }
            None => {}
        }
        Ok(())
    }
}

fn may_have_sent(record: &Record, request: &Sighting) -> bool {
    let is_alike = (record.caller.function, record.caller.topic) == (request.function, request.topic);
    request.call.map_or(is_alike, |number| number == record.number)
}
