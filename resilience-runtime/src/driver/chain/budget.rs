//! Reserves the worst case of a request, under `budget` and `max_cost`.

use std::sync::Arc;
use std::time::Duration;

use resilience_policy::{ListPrices, WhenBusy};
use tokio::time::{Instant, timeout_at};

use super::Chain;
use super::admit::Refusal;
use super::target::TargetId;
use crate::ErrorKind;
use crate::decide::admission::Purpose;
use crate::decide::cost;
use crate::driver::CallState;
use crate::guard::{Hold, Payer};
use crate::types::{Failure, Money, Outcome};

/// How often a patient call looks whether other requests have given back what they held.
const POLL: Duration = Duration::from_millis(500);

pub(super) enum Funding {
    /// `None` if the request is free.
    Held(Option<Box<Hold>>),
    AskAgainAt(Instant),
}

impl Chain<'_> {
    pub(super) async fn fund(&self, id: TargetId, payer: &Arc<Payer>) -> Result<Funding, Refusal> {
        let amount = self.worst_case(id).map_err(Refusal::Unavailable)?;
        if amount == Money::ZERO {
            return Ok(Funding::Held(None));
        }
        let holding = payer.hold(amount, self.job.deadline.limit() - Instant::now());
        let held = self.job.in_time("asking the store for the budget", holding).await.map_err(Refusal::EndsCall)?;
        let shortfall = match held.map_err(Refusal::Unavailable)? {
            Ok(hold) => return Ok(Funding::Held(Some(Box::new(hold)))),
            Err(shortfall) => shortfall,
        };
        let again = Instant::now() + POLL.mul_f64(0.5 + fastrand::f64());
        let is_patient =
            self.job.policy().when_busy == WhenBusy::Wait && self.selector[id].next.purpose != Purpose::Hedge;
        if shortfall.may_pass && is_patient && again <= self.latest_start(id) {
            return Ok(Funding::AskAgainAt(again));
        }
        Err(Refusal::Unavailable(Failure::new(ErrorKind::OverBudget, shortfall.message)))
    }

    /// From the request as it will be sent, with whatever an interceptor, an adaptation or `body` has changed.
    fn worst_case(&self, id: TargetId) -> Result<Money, Failure> {
        let target = &self.selector[id];
        // The compiler has seen to the price and `max_tokens`, except where the limit is that of an enclosing call.
        let open = |what: &str| Failure::config(format!("the call's cost is limited, but {what}"));
        let most = |input, output| {
            cost::at_most(target.link, input, output).ok_or_else(|| open("the model has no price; give it a `price`"))
        };
        if most(1, 1)? == 0.0 {
            return Ok(Money::ZERO);
        }
        if target.link.list_prices == ListPrices::ForReports
            && target.link.spec.as_ref().is_ok_and(|it| it.price.is_none())
        {
            return Err(open(ListPrices::MIXED));
        }
        let (request, _) = target.encoded.as_ref().ok_or_else(|| Failure::config("the request was not encoded"))?;
        let name = target.link.spec.as_ref().map_or("", |spec| &spec.name);
        let size = request.size(&self.model_request, name);
        let output = size.output.ok_or_else(|| open("the request has no limit on its answer; set `max_tokens`"))?;
        let input = match (size.unbounded, self.job.policy().cost_limits.max_input_tokens) {
            (None, _) => size.input,
            (Some(_), Some(written)) => size.input.max(written.into()),
            (Some(what), None) => {
                return Err(open(&format!(
                    "the tokens of {what} cannot be estimated; write the most that a request's input can come to, as \
                     in `max_input_tokens = 100000`"
                )));
            }
        };
        Ok(Money::of(most(input, output)?).max(Money(1)))
    }

    /// Waits for the store to hear of the attempts that have ended, so that a program which exits after its call, or
    /// reads its spending, finds the real cost there.
    pub(super) async fn settle(&self, payer: &Payer) {
        _ = timeout_at(self.job.deadline.at(), payer.settled()).await;
    }
}

/// The refusal for want of money, if no request has been made since.
pub(super) fn ran_out(call_state: &CallState) -> Option<Failure> {
    let skips = call_state.report.attempts.iter().rev().take_while(|attempt| attempt.outcome == Outcome::Skipped);
    let message = skips.filter(|skip| skip.error == Some(ErrorKind::OverBudget)).find_map(|skip| skip.message.clone());
    message.map(|message| Failure::new(ErrorKind::OverBudget, message))
}
