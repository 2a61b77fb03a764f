//! An answer that no journal holds yet.

use super::accept::Accepted;
use super::journal::Journal;
use super::{Job, Log, caching, converse};
use crate::types::{Failure, Prompt};

/// An answer from the cache, or else from the models.
pub(super) async fn answer(
    job: &Job,
    prompt: &mut Prompt,
    journal: Option<&mut Journal>,
    log: &mut Log,
) -> Result<Accepted, Failure> {
    if job.policy().cache.or(job.policy().stale_if_error).is_some() {
        return Box::pin(caching::through_cache(job, prompt, log)).await;
    }
    converse::converse(job, prompt, journal, log).await
}
