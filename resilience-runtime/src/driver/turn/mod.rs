//! Runs the tools of one turn. The journal's `recovery` says what to do next, and this does it.

mod approval;
mod effect;
mod run;

use futures_util::future::join_all;

use self::approval::Moment;
use self::run::{RunOutcome, Runner, excess};
use super::journal::recovery::{self, Action, Request};
use super::journal::{Call, Entry, Journal, Reading, Returned};
use super::tools::{self, NeedsApproval, ToolInfo, Valid};
use super::{CallState, Job, accept};
use crate::ErrorKind;
use crate::types::{Failure, IdempotencyKey, WaitCause, unique_id};

/// A call's tool and arguments, or else why it cannot run.
type Validated<'a> = Result<Valid<'a>, Request>;

/// Gives each call of the journal's latest turn a result, if it has none yet.
pub(super) async fn finish(job: &Job, journal: &mut Journal, call_state: &mut CallState) -> Result<(), Failure> {
    if journal.history.latest_calls().iter().all(|call| call.result.is_some()) {
        return Ok(());
    }
    let outcome = {
        let running = RunningTurn { journal, call_state: &mut *call_state };
        running.call_state.wait(WaitCause::Tools, None, run_calls(job, running.journal)).await
    };
    // Whoever has the journal now, or a write that was lost, may have effects that this call cannot list.
    call_state.effects_unknown =
        outcome.as_ref().is_err_and(|failure| failure.kind == ErrorKind::Store) && tools::have_side_effects(&job.tools);
    outcome
}

/// Lists the effects in the report however the turn ends, also when the call is dropped.
struct RunningTurn<'a> {
    journal: &'a mut Journal,
    call_state: &'a mut CallState,
}

impl Drop for RunningTurn<'_> {
    fn drop(&mut self) {
        self.journal.list_effects(&mut self.call_state.report);
    }
}

async fn run_calls(job: &Job, journal: &mut Journal) -> Result<(), Failure> {
    let mut calls = Vec::new();
    for call in journal.history.latest_calls() {
        calls.push(validate(job, call).await?);
    }
    let requests: Vec<_> = calls.iter().map(request).collect();
    note_readings(job, journal, &calls).await?;
    let valid = |at: usize| calls[at].as_ref().map_err(|_| Failure::new(ErrorKind::Tool, "an invalid call cannot run"));
    // Set while there are requests for approval that have not been written.
    let mut asked_at = None;
    loop {
        let action = recovery::next(&journal.history, &journal.id, &requests, !job.policy().parallel_tools);
        if !matches!(action, Action::RequestApproval(_)) && asked_at.take().is_some() {
            journal.flush(job).await?;
        }
        match action {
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
                if was_in_doubt || !note_new_need_for_approval(journal, &calls, call) {
                    effect::perform(job, journal, valid(call)?, call, started, was_in_doubt).await?;
                }
            }
            Action::FailInDoubt(position) => {
                let call = &journal.history.latest_calls()[position];
                let (key, why) = (call.effect.as_ref().map_or("", |effect| &effect.key), "an earlier call started it");
                // If its process died, nobody has been told yet.
                job.observed().alerter(None).in_doubt(&call.asked.name, key, why);
                let is_gone = matches!(requests[position], Request::Unknown(_));
                let cause =
                    if is_gone { "an earlier call started it, and this call no longer has the tool" } else { why };
                return Err(effect::in_doubt(&call.asked.name, cause, false));
            }
            Action::FailWithoutTool(position) => {
                if !approval::expire(journal, Moment::now(job).await?)? {
                    return Err(approval::without_tool(&journal.history.latest_calls()[position].asked.name));
                }
            }
            Action::RequestApproval(position) => {
                let now = match asked_at {
                    Some(now) => now,
                    None => *asked_at.insert(Moment::now(job).await?),
                };
                journal.record(approval::request(job, position, valid(position)?, now))?;
            }
            Action::Deny(position, why) => approval::deny(job, journal, position, why)?,
            Action::AwaitApproval => {
                let now = Moment::now(job).await?;
                if !approval::expire(journal, now)? {
                    journal.flush(job).await?;
                    return Err(approval::pause(job, journal, now));
                }
            }
            Action::AskModel => return journal.flush(job).await,
        }
    }
}

async fn validate<'a>(job: &'a Job, call: &Call) -> Result<Validated<'a>, Failure> {
    let asked = &call.asked;
    let tool = match tools::find(&job.tools, &asked.name) {
        Ok(tool) => tool,
        Err(message) => return Ok(Err(Request::Unknown(message))),
    };
    let may_be_shown = tool.info.needs_approval != NeedsApproval::Never || call.approval.is_some();
    let reader = tool.reader(job.policy().local_repair, may_be_shown)?;
    let read = accept::read_in_time(job, &asked.arguments, job.deadline.at(), reader).await?;
    Ok(read
        .map(|(arguments, digests)| Valid { asked: asked.clone(), tool, arguments, digests })
        .map_err(Request::Invalid))
}

fn request(call: &Validated<'_>) -> Request {
    match call {
        Err(refused) => refused.clone(),
        Ok(Valid { tool, digests: Some(digests), .. }) if tool.info.side_effect => {
            let ToolInfo { keyed, repeatable, .. } = tool.info;
            Request::SideEffect { keyed, repeatable, arguments: digests.stored.clone() }
        }
        Ok(_) => Request::ReadOnly,
    }
}

/// Notes how today's tools read the calls of the latest turn, and the earlier calls that one of them could be equal to.
async fn note_readings(job: &Job, journal: &mut Journal, latest: &[Validated<'_>]) -> Result<(), Failure> {
    let Some((turn, earlier)) = journal.history.turns.split_last_mut() else { return Ok(()) };
    turn.calls.iter_mut().zip(latest).for_each(|(call, valid)| call.reading = reading(call, valid));
    if turn.calls.iter().all(|call| call.reading.as_ref().is_none_or(|reading| reading.repeatable)) {
        return Ok(());
    }
    for turn in earlier {
        for call in &mut turn.calls {
            if call.reading.is_none() && (call.done().is_some() || call.approval.is_some()) {
                call.reading = reading(call, &validate(job, call).await?);
            }
        }
    }
    Ok(())
}

/// Asks the rule again just before the effect at `next` starts, and says whether it now needs approval.
///
/// A rule such as a daily total sees the effects that came before it, which a model could otherwise avoid by asking for
/// them all in one turn. The later calls are then checked too, so that their requests are listed together.
fn note_new_need_for_approval(journal: &mut Journal, latest: &[Validated<'_>], next: usize) -> bool {
    let Some(turn) = journal.history.turns.last_mut() else { return false };
    let note = |(call, validated): (&mut Call, &Validated<'_>)| {
        let (Some(reading), Ok(valid), None, None) = (&mut call.reading, validated, &call.result, &call.approval)
        else {
            return false;
        };
        let is_new = !reading.needs_approval && valid.tool.needs_approval(&valid.arguments);
        reading.needs_approval |= is_new;
        is_new
    };
    let mut from_next = turn.calls.iter_mut().zip(latest).skip(next).map(note);
    let is_needed = from_next.next() == Some(true);
    if is_needed {
        from_next.for_each(drop);
    }
    is_needed
}

fn reading(call: &Call, validated: &Validated<'_>) -> Option<Reading> {
    let Valid { tool, arguments, digests, .. } = validated.as_ref().ok()?;
    let digests = digests.as_ref()?;
    Some(Reading {
        meaning: digests.meaning.clone(),
        binding: digests.binding.clone(),
        repeatable: tool.info.repeatable,
        needs_approval: call.result.is_none() && call.approval.is_none() && tool.needs_approval(arguments),
    })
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
