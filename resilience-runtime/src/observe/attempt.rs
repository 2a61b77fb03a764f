//! What is observed of one request to a model.

use super::spans::Request;
use super::{Observed, Trace, content, names};
use crate::ErrorKind;
use crate::decide::timers::Timers;
use crate::types::{Attempt, Failure, Message};
use crate::wire::{ModelRequest, Reply};

/// A request that has been sent.
pub(crate) struct Tracked {
    pub(crate) trace: Trace,
    /// The model's place in the policy's chain.
    index: usize,
    embeds: bool,
}

/// `None` for the loser of a race.
pub(super) type Ended<'a> = Option<&'a Result<Reply, Failure>>;

impl Observed<'_> {
    /// `corrections` follow the request's own messages in a re-ask.
    #[inline]
    pub(crate) fn attempt(
        self,
        index: usize,
        address: &str,
        model_request: &ModelRequest<'_>,
        corrections: &[Message],
    ) -> Tracked {
        let trace = self.trace.child(|call| {
            let link = self.policy.chain.get(index)?;
            let corrections = self.observer.traces_content().then_some(corrections);
            Some(
                Request { label: &link.label, spec: link.spec.as_ref().ok()?, address, model_request, corrections }
                    .span(call),
            )
        });
        Tracked { trace, index, embeds: matches!(model_request, ModelRequest::Embed { .. }) }
    }

    /// Records an attempt whose timings, usage and cost are filled in. `redact` removes its credentials.
    pub(crate) fn attempt_ended(
        self,
        tracked: &Tracked,
        attempt: &Attempt,
        timers: &Timers,
        ended: Ended<'_>,
        redact: impl Fn(&mut String),
    ) {
        let Tracked { trace, index, embeds } = tracked;
        let Some(meter) = self.meters.models.get(*index) else { return };
        let error = match ended {
            Some(Ok(_)) => None,
            Some(Err(failure)) => Some(failure.kind.as_str()),
            None => Some(names::ABANDONED),
        };

        // Hanging up on a request shows only that it would have taken longer than this.
        let was_cut = ended.is_none_or(|result| {
            result.as_ref().is_err_and(|failure| matches!(failure.kind, ErrorKind::Timeout | ErrorKind::Deadline))
        });
        meter.count_request();
        if error.is_none() || was_cut {
            meter.total.add(attempt.duration, was_cut);
        }
        match attempt.first_token {
            _ if *embeds => {}
            Some(first_token) => {
                meter.first_token.add(first_token, false);
                if was_cut {
                    let silence = (timers.started + attempt.duration) - timers.last_token;
                    meter.longest_gap.add(attempt.longest_gap.max(silence), true);
                } else if error.is_none() {
                    meter.longest_gap.add(attempt.longest_gap, false);
                }
            }
            None if was_cut => meter.first_token.add(attempt.duration, true),
            None => {}
        }

        self.observer.exporter.request(&meter.series, *embeds, attempt, error);
        if trace.is_on() {
            let reply = ended.and_then(|result| result.as_ref().ok()).filter(|_| !embeds);
            trace.end_attempt(attempt, reply, error);
            if let Some(Err(failure)) = ended {
                trace.record_failure(attempt.status, failure);
            }
            if let Some(reply) = reply.filter(|_| self.observer.traces_content()) {
                let mut output = content::output(reply);
                redact(&mut output);
                trace.record(names::OUTPUT_MESSAGES, &output);
            }
        }
    }
}
