//! Runs the tools of one turn. The journal's `recovery` says what to do next, and this does it.

mod effect;
mod run;

use futures_util::future::join_all;

use self::run::{RunOutcome, Runner, excess};
use super::journal::recovery::{self, Action, Request};
use super::journal::{Entry, Journal, Returned};
use super::tools::{self, ToolInfo, Valid};
use super::{CallState, Job, accept};
use crate::ErrorKind;
use crate::types::{Failure, IdempotencyKey, ToolCall, WaitCause, unique_id};

/// Gives each call of the journal's latest turn a result, if it has none yet.
pub(super) async fn finish(job: &Job, journal: &mut Journal, call_state: &mut CallState) -> Result<(), Failure> {
    if journal.history.latest_calls().iter().all(|call| call.result.is_some()) {
        return Ok(());
    }
    let outcome = call_state.wait(WaitCause::Tools, None, run_calls(job, journal)).await;
    journal.list_effects(&mut call_state.report);
    // Whoever has the journal now, or a write that was lost, may have effects that this call cannot list.
    call_state.effects_unknown =
        outcome.as_ref().is_err_and(|failure| failure.kind == ErrorKind::Store) && tools::have_side_effects(&job.tools);
    outcome
}

async fn run_calls(job: &Job, journal: &mut Journal) -> Result<(), Failure> {
    let mut calls = Vec::new();
    for call in journal.history.latest_calls() {
        calls.push(validate(job, &call.asked).await?);
    }
    let requests: Vec<_> = calls.iter().map(request).collect();
    if requests.iter().any(|request| matches!(request, Request::SideEffect { repeatable: false, .. })) {
        read_meanings(job, journal, &calls).await?;
    }
    let valid = |position: usize| calls[position].as_ref().map_err(|invalid| Failure::new(ErrorKind::Tool, invalid));
    loop {
        match recovery::next(&journal.history, &journal.id, &requests) {
            Action::Record(entry) => journal.record(entry)?,
            Action::RunReadOnly(positions) => {
                journal.flush(job).await?;
                let reads = positions.iter().map(|&position| valid(position).map(|valid| read(job, valid)));
                let reads = reads.collect::<Result<Vec<_>, _>>()?;
                let results = job.in_time("tools were running", join_all(reads)).await?;
                for (position, result) in positions.into_iter().zip(results) {
                    journal.record(Entry::returned(position, result))?;
                }
            }
            Action::RunEffect { call, started, was_in_doubt } => {
                effect::perform(job, journal, valid(call)?, call, started, was_in_doubt).await?;
            }
            Action::FailInDoubt(position) => {
                let call = &journal.history.latest_calls()[position];
                let (key, why) = (call.effect.as_ref().map_or("", |effect| &effect.key), "an earlier call started it");
                // If its process died, nobody has been told yet.
                job.observed().alerter(None).in_doubt(&call.asked.name, key, why);
                return Err(effect::in_doubt(&call.asked.name, why, false));
            }
            Action::AskModel => return journal.flush(job).await,
        }
    }
}

/// The inner error is what the model is told.
async fn validate<'a>(job: &'a Job, asked: &ToolCall) -> Result<Result<Valid<'a>, String>, Failure> {
    let tool = match tools::find(&job.tools, &asked.name) {
        Ok(tool) => tool,
        Err(message) => return Ok(Err(message)),
    };
    let reader = tool.reader(job.policy().local_repair)?;
    let read = accept::read_in_time(job, &asked.arguments, job.deadline.at(), reader).await?;
    Ok(read.map(|(arguments, digests)| Valid { asked: asked.clone(), tool, arguments, digests }))
}

fn request(call: &Result<Valid<'_>, String>) -> Request {
    match call {
        Err(invalid) => Request::Invalid(invalid.clone()),
        Ok(Valid { tool, digests: Some(digests), .. }) => {
            let ToolInfo { keyed, repeatable, .. } = tool.info;
            Request::SideEffect { keyed, repeatable, arguments: digests.stored.clone() }
        }
        Ok(_) => Request::ReadOnly,
    }
}

/// Notes what the arguments mean, for the side effects of the latest turn and for those that a replay brought.
async fn read_meanings(job: &Job, journal: &mut Journal, latest: &[Result<Valid<'_>, String>]) -> Result<(), Failure> {
    let of = |call: &Result<Valid<'_>, String>| Some(call.as_ref().ok()?.digests.as_ref()?.meaning.clone());
    let Some((turn, earlier)) = journal.history.turns.split_last_mut() else { return Ok(()) };
    turn.calls.iter_mut().zip(latest).for_each(|(call, valid)| call.meaning = of(valid));
    for turn in earlier {
        for call in &mut turn.calls {
            if call.meaning.is_none() && call.done().is_some() {
                call.meaning = of(&validate(job, &call.asked).await?);
            }
        }
    }
    Ok(())
}

async fn read(job: &Job, valid: &Valid<'_>) -> Returned {
    let limit = job.plan.config.limits.tool_result_bytes;
    let content = match Runner::new(job, valid.tool, &valid.asked)
        .run(&valid.arguments, IdempotencyKey::new(unique_id()))
        .await
    {
        RunOutcome::Done(output) => {
            let Some((bytes, limit)) = excess(&output, limit) else { return output.into() };
            format!("The result has {bytes} bytes, over the limit of {limit}. Ask for less at a time.")
        }
        RunOutcome::Rejected(message) => message,
        RunOutcome::Failed(cause) => format!("The tool failed: {cause}"),
    };
    Returned::error(content)
}
