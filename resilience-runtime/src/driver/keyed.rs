//! A call with an idempotency key: it replays what its journal holds, and goes on from there.

use tokio::sync::OwnedSemaphorePermit;

use super::accept::{self, Accepted};
use super::journal::{Claimer, Journal};
use super::{CallState, Job, converse, fresh, tools};
use crate::types::{Failure, Prompt, Source};

/// What a call with a bulkhead gets before it takes the lease.
#[derive(Default)]
struct Prerequisites {
    _place: Option<OwnedSemaphorePermit>,
    /// A function with a `cache` gets its answer before the lease, since a hit or a shared request needs no place in
    /// the bulkhead. That is safe because it has no tools.
    answer: Option<Accepted>,
}

pub(super) async fn call(
    job: &Job,
    key: &str,
    prompt: &mut Prompt,
    call_state: &mut CallState,
) -> Result<Accepted, Failure> {
    check_store(job, call_state).await?;
    let mut claimer = Claimer::new(job, key, prompt);
    loop {
        let Some((mut journal, mut held)) = acquire(job, &claimer, prompt, call_state).await? else {
            claimer.wait_for_owner(call_state).await?;
            continue;
        };
        if let Some(answer) = held.answer.take() {
            journal.close(job, Some(&answer)).await;
            return Ok(answer);
        }
        if let Some(answer) = journal.replayable_answer(job).cloned()
            && accept::still_valid(job, &answer, job.deadline.at(), call_state).await?
        {
            call_state.report.source = Source::Replay;
            journal.history.extend_transcript(&mut prompt.messages);
            journal.close(job, None).await;
            return Ok(answer);
        }
        if journal.is_owned() {
            let outcome = fresh::answer(job, prompt, Some(&mut journal), call_state).await;
            journal.close(job, outcome.as_ref().ok()).await;
            return outcome;
        }
        // The finished answer does not suit this call, so the model is asked again, after the same effects.
        claimer.reopen();
    }
}

/// Refuses side effects whose journal would not be found again.
async fn check_store(job: &Job, call_state: &mut CallState) -> Result<(), Failure> {
    if !tools::need_a_store(&job.tools) {
        return Ok(());
    }
    job.client.check_tenant_is_unambiguous()?;
    let state = &job.client.state;
    if job.plan.config.store.url.is_none() && job.plan.config.store.url_env.is_none() {
        return Err(Failure::config(
            "this call has side effects and no store for its journal, so they would happen again after a restart; \
             write `url = \"sqlite://ledger.db\"` under `[store]`, with the Cargo feature `sqlite`, or call \
             `ClientBuilder::store`. Where a restart may forget them, as in a test, write `url = \"memory\"`",
        ));
    }
    call_state.effects_unknown = true;
    job.in_time("checking the store", state.store.journals.check_durability()).await?
}

/// The journal, owned or finished; `None` while another call is at work on it.
///
/// A call queues for its bulkhead only once it knows that it has work to do, and takes the lease only after that.
async fn acquire(
    job: &Job,
    claimer: &Claimer<'_>,
    prompt: &mut Prompt,
    call_state: &mut CallState,
) -> Result<Option<(Journal, Prerequisites)>, Failure> {
    let mut held = Prerequisites::default();
    let mut first_in_line = None;
    if job.plan.bulkhead.is_some() {
        // The key is marked as queued from before the peek until the claim, so a duplicate call always finds either
        // that mark or the lease.
        first_in_line = job.client.state.store.queued.mark(claimer.id());
        let Some(seen) = claimer.peek(call_state).await? else { return Ok(None) };
        if seen.is_finished() {
            return Ok(Some((seen, held)));
        }
        if first_in_line.is_none() {
            return Ok(None);
        }
        if converse::enters_bulkhead_before_claim(job) {
            held._place = converse::enter_bulkhead(job, call_state).await?;
        } else {
            held.answer = Some(fresh::answer(job, prompt, None, call_state).await?);
        }
    }
    let Some(journal) = claimer.claim(call_state).await? else { return Ok(None) };
    drop(first_in_line);
    // If another process finished the journal meanwhile, its answer is the one to give.
    let held = if journal.is_owned() { held } else { Prerequisites::default() };
    Ok(Some((journal, held)))
}
