//! One step of a call: each model in turn, with its retries and re-asks, until one replies.

mod exchange;
mod gate;
mod hedge;
mod lane;
#[cfg(all(test, feature = "testing"))]
mod tests;

use std::time::Duration;

use tokio::time::{Instant, sleep};

use self::exchange::Exchange;
use self::gate::{Gate, Purpose, Refused};
use self::lane::{Failed, Lane};
use super::{Job, Log};
use crate::ErrorKind;
use crate::decide::next::{self, Next, Standing};
use crate::decide::reserve;
use crate::output::Complaint;
use crate::types::{Failure, Message, WaitCause};
use crate::wire::{Reply, Work};

pub(super) struct Chain<'a> {
    job: &'a Job,
    work: Work<'a>,
    identity: Option<&'a str>,
    /// The models, in the order in which they get their turn.
    lanes: Vec<Lane<'a>>,
    /// Whose turn it is. It is always a valid index.
    at: usize,
    /// Whether this turn has had its hedge.
    hedged: bool,
    /// Where in the report the latest reply's attempt stands.
    replied: usize,
}

/// Why a model's turn is over.
enum Left {
    Because(Failure),
    /// It cannot take this request, which never stops the call.
    Unable,
}

impl<'a> Chain<'a> {
    /// Starts at the model `leader`, and comes round to those before it last.
    pub(super) fn new(job: &'a Job, work: Work<'a>, identity: Option<&'a str>, leader: usize, log: &mut Log) -> Self {
        log.begin_step();
        let links = job.policy().chain.iter().zip(&job.plan.routes).enumerate();
        let mut lanes: Vec<_> = links.map(|(index, (link, route))| Lane::new(index, link, route.as_ref())).collect();
        lanes.rotate_left(leader);
        Self { job, work, identity, lanes, at: 0, hedged: false, replied: 0 }
    }

    /// The place in the policy's chain of the model whose turn it is.
    pub(super) fn current(&self) -> usize {
        self.lanes[self.at].index
    }

    pub(super) async fn next_reply(&mut self, log: &mut Log) -> Result<Reply, Failure> {
        loop {
            match self.take_turn(log).await {
                Ok(reply) => return Ok(reply),
                Err(Left::Because(failure)) if self.stops(&failure) => return Err(failure),
                Err(_) if !self.another_remains() => return Err(log.cause()),
                Err(_) => (self.at, self.hedged) = (self.at + 1, false),
            }
        }
    }

    /// Turns down the latest reply. The next comes from a re-ask, or from the next model.
    pub(super) fn refuse(&mut self, mut output: String, complaint: &Complaint, log: &mut Log) {
        let lane = &mut self.lanes[self.at];
        if !output.trim().is_empty() {
            lane.corrections.push(Message::assistant(output.clone()));
        }
        lane.corrections.push(Message::user(complaint.re_ask(self.job.form.is_some())));
        lane.request = None;
        let mut summary = complaint.summary();
        lane.redact(&mut summary);
        lane.redact(&mut output);
        log.output = Some(output);
        self.fail_reply(Failure::new(ErrorKind::InvalidOutput, summary), log);
    }

    pub(super) fn fail_reply(&mut self, failure: Failure, log: &mut Log) {
        let lane = &mut self.lanes[self.at];
        log.fail(self.job, self.replied, &failure, lane.is_fallback());
        lane.failed = Some(Failed { failure, was_trial: false });
    }

    async fn take_turn(&mut self, log: &mut Log) -> Result<Reply, Left> {
        loop {
            let mut exchange = match self.lanes[self.at].failed.take() {
                None => {
                    self.begin(self.at, Purpose::First, log).await.map_err(|refused| self.pass_over(refused, log))?
                }
                Some(failed) => Box::pin(self.try_again(failed, log)).await?,
            };
            if let Some(after) = self.job.policy().hedge_after.filter(|_| !self.hedged && self.another_remains()) {
                let Some(winner) = Box::pin(self.race(exchange, after, log)).await else { continue };
                exchange = winner;
            }
            exchange.run().await;
            if let Some(reply) = self.conclude(self.at, exchange, log) {
                return Ok(reply);
            }
        }
    }

    /// Sends a request to the model at `position`, once its guards let it through.
    async fn begin(&mut self, position: usize, purpose: Purpose, log: &mut Log) -> Result<Exchange<'a>, Refused> {
        let (job, lane) = (self.job, &mut self.lanes[position]);
        let (link, route) = (lane.link, lane.route.map_err(|failure| Refused::Skip(failure.clone()))?);
        lane.prepare(route, self.work, self.identity).map_err(Refused::Unable)?;
        let admission = match gate::admit_at_once(link, route, purpose) {
            Some(admission) => admission,
            None => {
                let gate = Gate {
                    job,
                    link,
                    route,
                    purpose,
                    tokens: self.lanes[position].estimate(self.work, job),
                    another_remains: self.another_remains(),
                    latest_start: self.latest_start(),
                };
                Box::pin(gate.admit(log)).await?
            }
        };
        let now = Instant::now();
        job.check_time("moving on to another attempt", now).map_err(Refused::Late)?;
        if purpose == Purpose::First {
            route.health.budget.count_first_attempt(now);
        }
        let is_extra = admission.waited || !matches!(purpose, Purpose::First | Purpose::Hedge);
        let reserve = is_extra.then(|| self.reserve_begins());
        Exchange::start(job, &self.lanes[position], self.work, admission, reserve, now, log).map_err(Refused::Skip)
    }

    /// After a failure: a retry or a re-ask on the same model, if the policy and the time allow one.
    async fn try_again(&mut self, failed: Failed, log: &mut Log) -> Result<Exchange<'a>, Left> {
        let Failed { failure, was_trial } = failed;
        let longest_wait = self.latest_start().checked_duration_since(Instant::now());
        let another_remains = self.another_remains();
        let (job, lane) = (self.job, &mut self.lanes[self.at]);
        let standing = Standing { used: lane.used, was_trial, another_remains, longest_wait };
        let purpose = match next::after(&failure, job.policy(), lane.link, standing, fastrand::f64()) {
            Next::Leave => return Err(Left::Because(failure)),
            Next::ReAsk => {
                lane.used.repairs += 1;
                Purpose::Free
            }
            Next::Retry { wait, cause, counts } => {
                lane.used.retries += u32::from(counts);
                let purpose = if cause == WaitCause::Backoff { Purpose::Retry } else { Purpose::Free };
                // A wait that could only end in a refusal is better spent on the next model.
                if let Some(refused) =
                    lane.route.ok().and_then(|route| gate::foresee(job, lane.link, route, purpose, wait))
                {
                    return Err(self.give_up(failure, refused, log));
                }
                if !wait.is_zero() {
                    log.wait(cause, Some(&lane.link.label), sleep(wait)).await;
                }
                purpose
            }
        };
        self.begin(self.at, purpose, log).await.map_err(|refused| self.give_up(failure, refused, log))
    }

    /// Leaves a model whose further attempt was refused. Its failure is the reason, unless the refusal stops the call.
    fn give_up(&self, failure: Failure, refused: Refused, log: &mut Log) -> Left {
        match self.pass_over(refused, log) {
            Left::Because(refusal) if self.stops(&refusal) => Left::Because(refusal),
            _ => Left::Because(failure),
        }
    }

    fn pass_over(&self, refused: Refused, log: &mut Log) -> Left {
        let lane = &self.lanes[self.at];
        match refused {
            Refused::Skip(failure) => {
                log.skip(self.job, &lane.link.label, &failure, lane.is_fallback());
                Left::Because(failure)
            }
            Refused::Unable(failure) => {
                log.skip(self.job, &lane.link.label, &failure, false);
                Left::Unable
            }
            Refused::NoBudget => {
                log.remark(&lane.link.label, "not retried: the retry budget is spent");
                Left::Unable
            }
            Refused::Late(failure) => Left::Because(failure),
        }
    }

    /// Books an exchange that is over. Its failure waits in its lane until the chain decides what to do about it.
    fn conclude(&mut self, position: usize, exchange: Exchange<'a>, log: &mut Log) -> Option<Reply> {
        let (slot, lane) = (exchange.slot, &mut self.lanes[position]);
        match exchange.conclude(log) {
            Ok(reply) => {
                self.replied = slot;
                return Some(reply);
            }
            Err(failed) => {
                log.fail(self.job, slot, &failed.failure, lane.is_fallback());
                lane.failed = Some(failed);
            }
        }
        None
    }

    fn stops(&self, failure: &Failure) -> bool {
        next::stops(failure.kind, self.job.policy(), self.lanes[self.at].is_fallback())
    }

    fn another_remains(&self) -> bool {
        self.at + 1 < self.lanes.len()
    }

    fn whole_time(&self) -> Duration {
        self.job.deadline.at() - self.job.started
    }

    /// From here on, the time belongs to the later models.
    fn reserve_begins(&self) -> Instant {
        let later = self.lanes[self.at + 1..].iter().filter(|lane| lane.route.is_ok()).map(|lane| &lane.link.clocks);
        self.job.deadline.at() - reserve::owed(later, self.whole_time())
    }

    /// The last moment at which a retry, a re-ask or an attempt that has waited is worth starting.
    fn latest_start(&self) -> Instant {
        self.reserve_begins() - reserve::least_useful(&self.lanes[self.at].link.clocks, self.whole_time())
    }
}
