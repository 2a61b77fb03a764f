//! The phases that start an attempt, in order: intercept, encode, admit, send.

use tokio::time::Instant;

use super::Chain;
use super::admit::{Permits, Refusal};
use super::attempt::InFlight;
use super::target::{NextAttempt, TargetId};
use crate::client::Route;
use crate::decide::admission::Purpose;
use crate::decide::timers::{self, Timers};
use crate::driver::CallState;
use crate::types::{Digest, unique_id};
use crate::wire::{ChatRequest, ModelRequest};

impl<'a> Chain<'a> {
    /// Sends the model its next request, once that is admitted.
    pub(super) async fn begin(&mut self, id: TargetId, call_state: &mut CallState) -> Result<InFlight<'a>, Refusal> {
        if self.needs_intercepting(id) {
            Box::pin(self.intercept(id, call_state)).await?;
        }
        let route = self.encode(id)?;
        let permits = match self.admit_at_once(id, route) {
            Some(permits) => permits,
            None => Box::pin(self.admit(id, route, call_state)).await?,
        };
        self.send(id, route, permits, call_state)
    }

    /// Encodes the request, unless that has been done for an earlier attempt.
    pub(super) fn encode(&mut self, id: TargetId) -> Result<&'a Route, Refusal> {
        let target = &mut self.selector[id];
        let route = target.route.map_err(|failure| Refusal::Unavailable(failure.clone()))?;
        if target.encoded.is_some() {
            return Ok(route);
        }
        let encoded = match self.model_request {
            original if let Some(intercepted) = &target.intercepted => {
                route.backend.encode(&intercepted.edited(original))
            }
            ModelRequest::Chat(chat) if !target.corrections.is_empty() => {
                let messages = [chat.messages, &target.corrections].concat();
                route.backend.encode(&ModelRequest::Chat(ChatRequest { messages: &messages, ..chat }))
            }
            model_request => route.backend.encode(&model_request),
        };
        let encoded = encoded.map_err(Refusal::Unsupported)?;
        let of_journal = |journal| encoded.add_to(Digest::new("request 1").part(journal)).finish();
        let key = self.identity.map_or_else(unique_id, of_journal);
        target.encoded = Some((encoded, key));
        Ok(route)
    }

    pub(super) fn send(
        &mut self,
        id: TargetId,
        route: &'a Route,
        permits: Permits,
        call_state: &mut CallState,
    ) -> Result<InFlight<'a>, Refusal> {
        let now = Instant::now();
        self.job.check_time("moving on to another attempt", now).map_err(Refusal::EndsCall)?;
        let next = std::mem::replace(&mut self.selector[id].next, NextAttempt::new(Purpose::First));
        let keeps_out_of_reserve = match next.purpose {
            Purpose::First => {
                route.health.retries.count_first_attempt(now);
                next.has_waited || self.is_late
            }
            Purpose::Hedge => false,
            Purpose::Retry | Purpose::Free => true,
        };
        let target = &self.selector[id];
        let clocks = match self.model_request {
            ModelRequest::Embed { texts, .. } => timers::for_batch(target.link.clocks, texts),
            ModelRequest::Chat(chat) => target.clocks_for_a_turn(chat.parameters.effort),
        };
        let reserve = keeps_out_of_reserve.then(|| self.reserve_begins());
        let timers = Timers::start(clocks, reserve, self.job.deadline.bound(), now);
        InFlight::start(self.job, &mut self.selector[id], route, self.model_request, permits, timers, call_state)
            .map_err(Refusal::Unavailable)
    }
}
