//! The tools of one turn: read-only ones together, and then side effects one at a time.

mod definition;
mod effect;
#[cfg(feature = "testing")]
mod rehearsal;
mod repeat;
mod run;

use futures_util::future::join_all;
use serde_json::Value;

pub use definition::{BoundTool, ToolInfo};

use self::run::{Ended, Runner};
use super::journal::{Entry, Returned};
use super::{Job, Journal, Log};
use crate::store::Status;
use crate::types::{Failure, IdempotencyKey, ToolCall, WaitCause, excerpt, unique_id};
use crate::wire::ToolSpec;

/// One call of the turn, whose tool exists and whose arguments are valid.
struct Valid<'a> {
    position: usize,
    asked: &'a ToolCall,
    tool: &'a BoundTool,
    arguments: Value,
}

pub(super) fn specs(tools: &[BoundTool]) -> Result<Vec<ToolSpec<'_>>, Failure> {
    let mut specs: Vec<ToolSpec<'_>> = Vec::with_capacity(tools.len());
    for tool in tools {
        let ToolInfo { name, description, .. } = tool.info;
        if specs.iter().any(|spec| spec.name == name) {
            return Err(Failure::config(format!("two tools are named `{name}`; give one another `name`")));
        }
        specs.push(ToolSpec { name, description, parameters: &tool.form()?.shape });
    }
    Ok(specs)
}

/// Gives each call of the journal's latest turn a result, if it has none yet.
pub(super) async fn finish_turn(job: &Job, journal: &mut Journal, log: &mut Log) -> Result<(), Failure> {
    if journal.history.latest_calls().iter().all(|call| call.result.is_some()) {
        return Ok(());
    }
    let outcome = log.wait(WaitCause::Tools, None, run_calls(job, journal)).await;
    log.report.effects = journal.history.effects();
    // Whoever has the journal now, or a write that was lost, may have effects that this call cannot list.
    log.effects_unknown = outcome.as_ref().is_err_and(|failure| failure.kind == crate::ErrorKind::Store)
        && job.tools.iter().any(|tool| tool.info.side_effect);
    outcome
}

async fn run_calls(job: &Job, journal: &mut Journal) -> Result<(), Failure> {
    let (mut reads, mut effects) = (Vec::new(), Vec::new());
    let calls = journal.history.latest_calls().to_vec();
    for (position, call) in calls.iter().enumerate().filter(|(_, call)| call.result.is_none()) {
        match validate(job, position, &call.asked) {
            Ok(valid)
                if valid.tool.info.side_effect && (!call.in_doubt || (valid.tool.info.keyed && call.was_keyed())) =>
            {
                effects.push(valid)
            }
            _ if call.in_doubt => {
                // If its process died, nobody has been told yet.
                let (key, why) = (call.effect.as_ref().map_or("", |effect| &effect.key), "an earlier call started it");
                job.observed().alerter(None).in_doubt(&call.asked.name, key, why);
                return Err(effect::in_doubt(&call.asked.name, why, false));
            }
            Ok(valid) => reads.push(valid),
            Err(content) => {
                journal.note(Entry::Returned { call: position, result: Returned { content, is_error: true } })?
            }
        }
    }
    // A write must not lift the doubt from an effect that is about to be run again.
    let status = if calls.iter().any(|call| call.in_doubt) { Status::InDoubt } else { Status::Open };
    if !reads.is_empty() {
        journal.write(job, status).await?;
        let results = job.in_time("tools were running", join_all(reads.iter().map(|valid| read(job, valid)))).await?;
        for (valid, result) in reads.iter().zip(results) {
            journal.note(Entry::Returned { call: valid.position, result })?;
        }
    }
    for valid in effects {
        effect::perform(job, journal, valid).await?;
    }
    journal.write(job, Status::Open).await
}

/// The error is what the model is told.
fn validate<'a>(job: &'a Job, position: usize, asked: &'a ToolCall) -> Result<Valid<'a>, String> {
    let Some(tool) = job.tools.iter().find(|tool| tool.info.name == asked.name) else {
        let names: Vec<&str> = job.tools.iter().map(|tool| tool.info.name).collect();
        return Err(format!("There is no tool `{}`. The tools are: {}.", excerpt(&asked.name, 100), names.join(", ")));
    };
    Ok(Valid { position, asked, tool, arguments: tool.read_arguments(&asked.arguments, job.policy().local_repair)? })
}

async fn read(job: &Job, valid: &Valid<'_>) -> Returned {
    let limit = job.client.shared.config.limits.tool_result_bytes;
    let content =
        match Runner::new(job, valid.tool, valid.asked).run(&valid.arguments, IdempotencyKey::new(unique_id())).await {
            Ended::Done(content) if content.len() <= limit => return Returned { content, is_error: false },
            Ended::Done(content) => {
                format!("The result has {} bytes, over the limit of {limit}. Ask for less at a time.", content.len())
            }
            Ended::Rejected(message) => message,
            Ended::Failed(cause) => format!("The tool failed: {cause}"),
        };
    Returned { content, is_error: true }
}
