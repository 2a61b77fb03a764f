//! Embeddings: the texts in batches, several at once.

mod batch;
mod progress;
mod width;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Mutex;

use futures_util::StreamExt as _;
use futures_util::stream::FuturesUnordered;
use tokio::time::Instant;

use self::batch::Concurrent;
use self::progress::Progress;
use self::width::Width;
use super::converse::enter_bulkhead;
use super::{CallState, Job, Record, Stopped};
use crate::ErrorKind;
use crate::decide::next::may_substitute;
use crate::types::{Corpus, Failure, Report};

/// What a call for embeddings is given.
pub(crate) struct EmbedInput {
    pub(crate) texts: Vec<String>,
    pub(crate) corpus: Option<Corpus>,
    /// The deadline of the call whose tool makes this one.
    pub(crate) outer_deadline: Option<Instant>,
}

pub(crate) async fn embed(job: &Job, input: EmbedInput) -> Result<(Vec<Vec<f32>>, Report), Stopped> {
    let mut record = Record::new(job, CallState::new(job));
    if job.client.has_limits()
        && let Err(failure) = Box::pin(record.enter_tenant_limits()).await
    {
        let may_degrade = may_substitute(failure.kind, job.policy());
        return Err(record.call_state.stop(job, failure, may_degrade, Vec::new()));
    }
    let call_state = &mut record.call_state;
    match embed_all(job, input, call_state).await {
        Ok(progress) => {
            let model = progress.learned.preferred.map(|last| job.policy().chain[last.0].label.clone());
            Ok((progress.vectors, call_state.finish(job, model, false)))
        }
        Err(failure) => {
            let may_degrade = may_substitute(failure.kind, job.policy());
            Err(call_state.stop(job, failure, may_degrade, Vec::new()))
        }
    }
}

async fn embed_all(job: &Job, input: EmbedInput, call_state: &mut CallState) -> Result<Progress, Failure> {
    if let Some(at) = input.texts.iter().position(|text| text.trim().is_empty()) {
        let message = format!("the text at index {at} is empty, and has no embedding; leave it out");
        return Err(Failure::new(ErrorKind::InvalidRequest, message));
    }
    let _place = enter_bulkhead(job, call_state).await?;
    let (mut progress, texts) = Progress::start(job, input.texts, input.corpus)?;
    let (limits, mut batches, mut from) = (batch::common_limits(job), VecDeque::new(), 0);
    while from < texts.len() {
        let size = batch::next_size(&texts[from..], limits);
        batches.push_back(from..from + size);
        from += size;
    }
    // The first goes alone, so that a wrong key costs one request and the others know the length of a vector.
    if let Some(first) = batches.pop_front() {
        let embedded = batch::embed(job, &texts[first.clone()], progress.learned, call_state).await?;
        progress.add(&texts, first, embedded);
    }
    if !batches.is_empty() {
        Box::pin(embed_rest(job, input.outer_deadline, &texts, batches, &mut progress, call_state)).await?;
    }
    Ok(progress)
}

async fn embed_rest(
    job: &Job,
    outer_deadline: Option<Instant>,
    texts: &[String],
    mut batches: VecDeque<Range<usize>>,
    progress: &mut Progress,
    call_state: &mut CallState,
) -> Result<(), Failure> {
    let whole = Mutex::new(call_state);
    let (mut running, mut stopped) = (FuturesUnordered::new(), None);
    let mut width = Width::new(job.policy().parallel_batches as usize);
    loop {
        while running.len() < width.now
            && stopped.is_none()
            && let Some(range) = batches.pop_front()
        {
            let own_job = Job { deadline: job.deadline.for_batch(outer_deadline, Instant::now()), ..job.clone() };
            let embedding = Concurrent::new(own_job, &whole).embed(&texts[range.clone()], progress.learned);
            let width_at_start = width.now;
            running.push(async move { (range, width_at_start, embedding.await) });
        }
        match running.next().await {
            None => return stopped.map_or(Ok(()), Err),
            Some((range, _, Ok(embedded))) => {
                width.succeeded();
                progress.add(texts, range, embedded);
            }
            // Our own other batches may be the cause, so the call fails only once it has tried one at a time.
            Some((range, width_at_start @ 2.., Err(failure))) if may_come_of_load(failure.kind) => {
                width.failed_at(width_at_start);
                batches.push_front(range);
            }
            // The batches in flight are paid for, so they are waited for if their vectors can be kept.
            Some((_, _, Err(failure))) if progress.is_kept() => _ = stopped.get_or_insert(failure),
            Some((_, _, Err(failure))) => return Err(failure),
        }
    }
}

fn may_come_of_load(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::RateLimited | ErrorKind::Overloaded | ErrorKind::Timeout | ErrorKind::OverBudget)
}
