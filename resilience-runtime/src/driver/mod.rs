//! The path of one call, from the outside in: journal, cache, bulkhead, tool loop, chain of models, one attempt.
//!
//! All waiting and I/O happens here. Nothing in it is generic: typed values stay with the caller, behind a [`Validator`].

mod accept;
mod caching;
mod call_state;
mod chain;
mod converse;
mod embed;
mod examples;
mod fresh;
mod job;
pub(crate) mod journal;
mod keyed;
mod outcome;
mod record;
#[cfg(feature = "testing")]
mod rehearsal;
mod schema;
mod sink;
mod tenant;
mod tools;
mod turn;
mod validator;

pub(crate) use chain::keeping_interceptor_depth;
pub(crate) use embed::{EmbedInput, embed};
pub(crate) use job::Job;
pub(crate) use outcome::{Completed, Stopped};
pub(crate) use schema::CompiledSchema;
pub(crate) use sink::{Sink, StreamItem};
pub(crate) use tools::check_tools;
pub use tools::{BoundTool, NeedsApproval, ToolInfo};
pub(crate) use validator::{Candidate, ValidationRequest, Validator};

use call_state::CallState;
use record::Record;

use crate::ErrorKind;
use crate::decide::next::may_substitute;
use crate::types::{Failure, Prompt, Reasoning, Source};

pub(crate) async fn call(job: &Job, mut prompt: Prompt) -> Result<Completed, Stopped> {
    if prompt.messages.is_empty() {
        let failure = Failure::new(ErrorKind::InvalidRequest, "the prompt has no message; add one with `.user(..)`");
        return Err(CallState::new(job).stop(job, failure, false, Vec::new()));
    }
    let examples = match if prompt.examples.is_empty() { Ok(0) } else { examples::insert(job, &mut prompt) } {
        Ok(count) => count,
        Err(failure) => return Err(CallState::new(job).stop(job, failure, false, Vec::new())),
    };
    if let (Some(of_policy), Some(own)) = (&job.policy().system, &mut prompt.system) {
        *own = format!("{of_policy}\n\n{own}");
    }
    let mut record = Record::new(job, CallState::new(job));
    if job.client.has_limits()
        && let Err(failure) = Box::pin(record.enter_tenant_limits()).await
    {
        // Its journal has not been read, so a keyed call may have had effects that a substitute would hide.
        let may_degrade = job.key.is_none() && may_substitute(failure.kind, job.policy());
        return Err(record.call_state.stop(job, failure, may_degrade, prompt.messages.split_off(examples)));
    }
    let call_state = &mut record.call_state;
    // The rarer paths are boxed here and below, so that a plain call's future stays small.
    let mut outcome = match &job.key {
        Some(key) => Box::pin(keyed::call(job, key, &mut prompt, call_state)).await,
        None => fresh::answer(job, &mut prompt, None, call_state).await,
    };
    let substitutable = outcome.as_ref().is_err_and(|failure| may_substitute(failure.kind, job.policy()))
        && !call_state.may_have_effects()
        && !job.is_committed_to_answer();
    if substitutable && let Some(stale) = Box::pin(caching::stale(job, call_state)).await {
        call_state.report.error = std::mem::replace(&mut outcome, Ok(stale)).err().map(|failure| failure.kind);
    }
    if examples > 0 {
        prompt.messages.drain(..examples);
    }
    match outcome {
        Ok(accepted) => {
            if let Some(sink) = job.sink.as_ref().filter(|_| call_state.report.source != Source::Model) {
                sink.substitute(&accepted.message.text());
            }
            let (report, generation) = (&mut call_state.report, accepted.generation);
            (report.model_version, report.finish_reason) = (generation.model_version, generation.finish_reason);
            report.reasoning = Reasoning(accepted.reasoning);
            let report = call_state.finish(job, Some(accepted.model), accepted.truncated);
            prompt.messages.push(accepted.message);
            Ok(Completed { report, messages: prompt.messages, citations: generation.citations })
        }
        Err(failure) => Err(call_state.stop(job, failure, substitutable, prompt.messages)),
    }
}
