//! One batch of texts, through the chain.

use std::sync::Mutex;

use crate::driver::chain::{Chain, TargetId};
use crate::driver::{CallState, Job};
use crate::types::{Failure, lock};
use crate::wire::{BatchLimits, ModelRequest};

/// What the batches so far have shown.
#[derive(Clone, Copy, Default)]
pub(super) struct Learned {
    /// The length that every vector must have.
    pub(super) length: Option<usize>,
    /// The model that answered last, and so is asked first.
    pub(super) preferred: Option<TargetId>,
}

pub(super) type Embedded = Result<(Vec<Vec<f32>>, Learned), Failure>;

pub(super) async fn embed(job: &Job, texts: &[String], learned: Learned, call_state: &mut CallState) -> Embedded {
    let policy = job.policy();
    let model_request = ModelRequest::Embed { texts, dimensions: policy.dimensions, parameters: &policy.parameters };
    let mut chain = Chain::new(job, model_request, None, learned.preferred.unwrap_or_default(), call_state);
    loop {
        let vectors = chain.next_reply(call_state).await?.vectors;
        let wanted = learned.length.or(vectors.first().map(Vec::len)).unwrap_or_default();
        let Some(odd) = vectors.iter().find(|vector| vector.len() != wanted) else {
            return Ok((vectors, Learned { length: Some(wanted), preferred: Some(chain.current()) }));
        };
        let message = format!("it gave a vector of {} dimensions where {wanted} are needed", odd.len());
        chain.fail_reply(Failure { no_retry: true, ..Failure::server(message) }, call_state);
    }
}

/// A batch that runs beside others. However it ends, its attempts reach the call's report.
pub(super) struct Concurrent<'a, 'b> {
    job: Job,
    own: CallState,
    whole: &'a Mutex<&'b mut CallState>,
}

impl<'a, 'b> Concurrent<'a, 'b> {
    pub(super) fn new(job: Job, whole: &'a Mutex<&'b mut CallState>) -> Self {
        Self { own: CallState::new(&job), job, whole }
    }

    pub(super) async fn embed(mut self, texts: &[String], learned: Learned) -> Embedded {
        embed(&self.job, texts, learned, &mut self.own).await
    }
}

impl Drop for Concurrent<'_, '_> {
    fn drop(&mut self) {
        self.own.add_dropped_attempts(&self.job);
        let report = &mut lock(self.whole).report;
        for attempt in self.own.report.attempts.drain(..) {
            let at = report.attempts.partition_point(|earlier| earlier.start <= attempt.start);
            report.attempts.insert(at, attempt);
        }
        report.waits.append(&mut self.own.report.waits);
    }
}

/// Limits that suit every model of the chain, so that any of them can take over a batch.
pub(super) fn common_limits(job: &Job) -> BatchLimits {
    job.plan.routes.iter().flatten().fold(BatchLimits { texts: usize::MAX, bytes: usize::MAX }, |common, route| {
        let own = route.backend.batch_limits();
        let tokens = route.limiter.as_ref().and_then(|limiter| limiter.rate.tokens);
        // Half a minute's worth of tokens, at four bytes each, so that a batch always fits the rate limit.
        let affordable = tokens.map_or(usize::MAX, |tokens| (tokens as usize).saturating_mul(2));
        BatchLimits { texts: common.texts.min(own.texts), bytes: common.bytes.min(own.bytes).min(affordable) }
    })
}

/// How many of the texts go into the next batch. It is at least one, however long: only the provider knows if that fits.
pub(super) fn next_size(texts: &[String], limits: BatchLimits) -> usize {
    let mut bytes = 0;
    let fitting = texts.iter().take(limits.texts).take_while(|text| {
        bytes += text.len();
        bytes <= limits.bytes
    });
    fitting.count().max(1)
}
