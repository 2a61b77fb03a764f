//! Embeddings: the texts in batches, each through the chain.

use tokio::time::Instant;

use super::chain::Chain;
use super::converse::enter_bulkhead;
use super::{CallState, Job, Record, Stopped};
use crate::ErrorKind;
use crate::decide::next::may_substitute;
use crate::types::{Failure, Report};
use crate::wire::{BatchLimits, ModelRequest};

pub(crate) async fn embed(job: &Job, texts: &[String]) -> Result<(Vec<Vec<f32>>, Report), Stopped> {
    let mut record = Record::new(job, CallState::new(job));
    if job.client.has_limits()
        && let Err(failure) = Box::pin(record.enter_tenant_limits()).await
    {
        let may_degrade = may_substitute(failure.kind, job.policy());
        return Err(record.call_state.stop(job, failure, may_degrade, Vec::new()));
    }
    let call_state = &mut record.call_state;
    match embed_all(job, texts, call_state).await {
        Ok((vectors, model)) => Ok((vectors, call_state.finish(job, model, false))),
        Err(failure) => {
            let may_degrade = may_substitute(failure.kind, job.policy());
            Err(call_state.stop(job, failure, may_degrade, Vec::new()))
        }
    }
}

/// The vectors, and the model that gave the last of them.
async fn embed_all(
    job: &Job,
    texts: &[String],
    call_state: &mut CallState,
) -> Result<(Vec<Vec<f32>>, Option<String>), Failure> {
    if let Some(at) = texts.iter().position(|text| text.trim().is_empty()) {
        let message = format!("the text at index {at} is empty, and has no embedding; leave it out");
        return Err(Failure::new(ErrorKind::InvalidRequest, message));
    }
    let _place = enter_bulkhead(job, call_state).await?;
    let (limits, dimensions) = (common_limits(job), job.policy().dimensions);
    let mut vectors: Vec<Vec<f32>> = Vec::with_capacity(texts.len());
    let mut preferred = None;
    while let Some(rest) = texts.get(vectors.len()..).filter(|rest| !rest.is_empty()) {
        let model_request = ModelRequest::Embed { texts: first_batch(rest, limits), dimensions };
        let mut chain = Chain::new(job, model_request, None, preferred.unwrap_or_default(), call_state);
        let batch = loop {
            let batch = chain.next_reply(call_state).await?.vectors;
            let known = dimensions.map(|length| length as usize).or(vectors.first().or(batch.first()).map(Vec::len));
            let wanted = known.unwrap_or_default();
            let Some(odd) = batch.iter().find(|vector| vector.len() != wanted) else { break batch };
            let message = format!("it gave a vector of {} dimensions where {wanted} are needed", odd.len());
            chain.fail_reply(Failure { no_retry: true, ..Failure::server(message) }, call_state);
        };
        preferred = Some(chain.current());
        vectors.extend(batch);
        job.deadline.renew(Instant::now());
    }
    Ok((vectors, preferred.map(|preferred| job.policy().chain[preferred.0].label.clone())))
}

/// Limits that suit every model of the chain, so that any of them can take over a batch.
fn common_limits(job: &Job) -> BatchLimits {
    job.plan.routes.iter().flatten().fold(BatchLimits { texts: usize::MAX, bytes: usize::MAX }, |common, route| {
        let own = route.backend.batch_limits();
        let tokens = route.limiter.as_ref().and_then(|limiter| limiter.rate.tokens);
        // Half a minute's worth of tokens, at four bytes each, so that a batch always fits the rate limit.
        let affordable = tokens.map_or(usize::MAX, |tokens| (tokens as usize).saturating_mul(2));
        BatchLimits { texts: common.texts.min(own.texts), bytes: common.bytes.min(own.bytes).min(affordable) }
    })
}

/// At least one text, however long: only the provider knows whether that fits.
fn first_batch(texts: &[String], limits: BatchLimits) -> &[String] {
    let mut bytes = 0;
    let fitting = texts.iter().take(limits.texts).take_while(|text| {
        bytes += text.len();
        bytes <= limits.bytes
    });
    &texts[..fitting.count().max(1)]
}
