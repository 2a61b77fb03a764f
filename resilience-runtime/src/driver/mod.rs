//! The path of one call, from the outside in: journal, cache, bulkhead, tool loop, chain of models, one exchange.
//!
//! All waiting and I/O happens here. Nothing in it is generic: typed values stay with the caller, behind a [`Validator`].

mod accept;
mod caching;
mod chain;
mod converse;
mod embed;
mod fresh;
mod job;
pub(crate) mod journal;
mod keyed;
mod log;
mod outcome;
#[cfg(feature = "testing")]
mod rehearsal;
mod schema;
mod sink;
mod tools;
mod turn;
mod validator;

pub(crate) use embed::embed;
pub(crate) use job::Job;
pub(crate) use outcome::{Completed, Stopped};
pub(crate) use schema::CompiledSchema;
pub(crate) use sink::{Note, Sink};
pub use tools::{BoundTool, ToolInfo};
pub(crate) use validator::{Candidate, ValidationRequest, Validator};

use log::Log;

use crate::ErrorKind;
use crate::decide::next::may_substitute;
use crate::types::{Failure, Prompt, Source};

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
        Some(key) => Box::pin(keyed::call(job, key, &mut prompt, &mut log)).await,
        None => fresh::answer(job, &mut prompt, None, &mut log).await,
    };
    let substitutable = outcome.as_ref().is_err_and(|failure| may_substitute(failure.kind, job.policy()))
        && !log.may_have_effects()
        && !job.is_committed_to_answer();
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
