//! An answer that no journal holds yet.

use super::accept::Accepted;
use super::journal::Journal;
use super::{CallState, Job, caching, converse};
use crate::types::{Failure, Prompt};

/// An answer from the cache, or else from the models.
pub(super) async fn answer(
    job: &Job,
    prompt: &mut Prompt,
    journal: Option<&mut Journal>,
    call_state: &mut CallState,
) -> Result<Accepted, Failure> {
    if job.policy().cache.or(job.policy().stale_if_error).is_some() {
        return Box::pin(caching::through_cache(job, prompt, call_state)).await;
    }
    converse::converse(job, prompt, journal, call_state).await
}
