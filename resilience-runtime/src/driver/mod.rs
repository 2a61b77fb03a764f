//! The path of one call, from the outside in: journal, cache, bulkhead, tool loop, chain of models, one exchange.
//!
//! All waiting and I/O happens here. Nothing in it is generic: typed values stay with the caller, behind a [`Judge`].

mod accept;
mod caching;
mod chain;
mod converse;
mod embed;
mod form;
mod job;
pub(crate) mod journal;
mod log;
#[cfg(feature = "testing")]
mod rehearsal;
mod sink;
mod tools;

pub(crate) use accept::{Candidate, Case, Judge};
pub(crate) use embed::embed;
pub(crate) use form::Form;
pub(crate) use job::Job;
pub(crate) use sink::{Note, Sink};
pub use tools::{BoundTool, ToolInfo};

use accept::Accepted;
use journal::Journal;
use log::Log;

use crate::ErrorKind;
use crate::decide::next::may_substitute;
use crate::types::{Error, Failure, Message, Prompt, Report, Source};

/// A call that has an answer. Its last message is that answer.
pub(crate) struct Completed {
    pub(crate) report: Report,
    pub(crate) messages: Vec<Message>,
}

/// A call that has none.
pub(crate) struct Stopped {
    pub(crate) error: Error,
    pub(crate) may_degrade: bool,
    pub(crate) messages: Vec<Message>,
    /// To observe the call's end, once `degrade` has had its turn.
    pub(crate) job: Option<Box<Job>>,
}

impl From<Error> for Stopped {
    /// For a call that was refused before it began.
    fn from(error: Error) -> Self {
        Self { error, may_degrade: false, messages: Vec::new(), job: None }
    }
}

pub(crate) async fn call(job: &Job, mut prompt: Prompt) -> Result<Completed, Stopped> {
    if prompt.messages.is_empty() {
        let failure = Failure::new(ErrorKind::InvalidRequest, "the prompt has no message; add one with `.user(..)`");
        return Err(Log::new(job).stop(job, failure, false, Vec::new()));
    }
    if let (Some(standing), Some(own)) = (&job.policy().system, &mut prompt.system) {
        *own = format!("{standing}\n\n{own}");
    }
    let mut log = Log::new(job);
    // The rarer paths are boxed here and below, so that a plain call's future stays small.
    let mut outcome = match &job.key {
        Some(key) => Box::pin(journalled(job, key, &mut prompt, &mut log)).await,
        None => fresh(job, &mut prompt, None, &mut log).await,
    };
    let substitutable =
        outcome.as_ref().is_err_and(|failure| may_substitute(failure.kind, job.policy())) && !log.may_have_effects();
    if substitutable && let Some(stale) = Box::pin(caching::stale(job, &mut log)).await {
        log.report.error = std::mem::replace(&mut outcome, Ok(stale)).err().map(|failure| failure.kind);
    }
    match outcome {
        Ok(accepted) => {
            if let Some(sink) = job.sink.as_ref().filter(|_| log.report.source != Source::Model) {
                sink.substitute(&accepted.message.text());
            }
            let report = log.finish(job, Some(accepted.model), accepted.truncated);
            prompt.messages.push(accepted.message);
            Ok(Completed { report, messages: prompt.messages })
        }
        Err(failure) => Err(log.stop(job, failure, substitutable, prompt.messages)),
    }
}

/// A call with an idempotency key: it replays what the journal holds, and continues from there.
async fn journalled(job: &Job, key: &str, prompt: &mut Prompt, log: &mut Log) -> Result<Accepted, Failure> {
    let mut reopen = false;
    let mut journal = loop {
        let journal = Journal::claim(job, key, &prompt.messages, reopen, log).await?;
        if let Some(answer) = journal.history.answer.clone()
            && accept::still_valid(job, &answer, job.deadline.at(), log).await?
        {
            log.report.source = Source::Replay;
            journal.history.extend_transcript(&mut prompt.messages);
            journal.close(job, None).await;
            return Ok(answer);
        }
        if journal.is_owned() {
            break journal;
        }
        // The finished answer no longer passes validation, so the model is asked again, after the same effects.
        reopen = true;
    };
    let outcome = fresh(job, prompt, Some(&mut journal), log).await;
    journal.close(job, outcome.as_ref().ok()).await;
    outcome
}

/// An answer from the cache, or else from the models.
async fn fresh(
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
