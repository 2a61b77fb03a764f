//! One side effect: on record before it starts, and run to its end whatever becomes of the call.

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::run::{Ended, Runner};
use super::{Valid, repeat};
use crate::ErrorKind;
use crate::driver::journal::{Entry, Lease, Returned, Started};
use crate::driver::{Job, Journal};
use crate::observe::Alerter;
use crate::store::Status;
use crate::types::{Digest, Failure, IdempotencyKey};

pub(super) async fn perform(job: &Job, journal: &mut Journal, valid: Valid<'_>) -> Result<(), Failure> {
    let Valid { position: call, asked, tool, arguments } = valid;
    let name = tool.info.name;
    let earlier = journal.history.latest_calls().get(call).and_then(|call| Some((call.effect.clone()?, call.in_doubt)));
    let (started, was_in_doubt) = match earlier {
        Some((earlier, in_doubt)) => (Started { keyed: tool.info.keyed, ..earlier }, in_doubt),
        None => {
            let arguments = repeat::digest(&arguments, tool.form()?.shape.original());
            let same = journal.history.started(name).filter(|(started, _)| started.arguments == arguments);
            let first_result = same.filter_map(|(_, result)| result).find(|result| !result.is_error).cloned();
            if let Some(result) = first_result.filter(|_| !tool.info.repeatable) {
                return journal.note(Entry::Returned { call, result });
            }
            let ordinal = journal.history.started(name).count() as u64;
            // Services remember this key, so it must never change.
            let key = Digest::new("effect 1").part(&journal.id).part(name).part(ordinal.to_be_bytes()).finish();
            (Started { key, keyed: tool.info.keyed, arguments }, false)
        }
    };
    job.check_time(&format!("`{name}` was about to start"), Instant::now())?;

    let start = Entry::Started { call, effect: started.clone() };
    let mut before = journal.take_unwritten();
    before.push(start.to_stored()?);
    let (report, mut reported) = oneshot::channel();
    let effect = Effect {
        runner: Runner::new(job, tool, asked),
        alerter: job.observed().alerter(None),
        lease: journal.lease.clone(),
        name,
        call,
        key: IdempotencyKey::new(started.key),
        was_in_doubt,
        limit: job.client.shared.config.limits.tool_result_bytes,
    };
    let task = tokio::spawn(effect.carry_out(before, arguments, report));
    let outcome = job.in_time(&format!("`{name}` was running; it will run to its end"), task).await;
    if !matches!(outcome, Ok(Ok(Err(Stop::NotStarted(_))))) {
        journal.history.apply(start)?;
    }
    if let Ok(result) = reported.try_recv() {
        journal.history.apply(Entry::Returned { call, result })?;
    }
    match outcome? {
        Ok(Ok(())) => Ok(()),
        Ok(Err(Stop::NotStarted(failure) | Stop::NotRecorded(failure))) => Err(failure),
        Ok(Err(Stop::InDoubt(cause))) => Err(in_doubt(name, &cause, tool.info.keyed)),
        Err(_) => Err(in_doubt(name, "its task was stopped", tool.info.keyed)),
    }
}

struct Effect {
    runner: Runner,
    alerter: Alerter,
    /// Held until the result is on record, so that no other call takes over meanwhile.
    lease: Option<Arc<Lease>>,
    name: &'static str,
    call: usize,
    key: IdempotencyKey,
    was_in_doubt: bool,
    limit: usize,
}

enum Stop {
    NotStarted(Failure),
    InDoubt(String),
    NotRecorded(Failure),
}

impl Effect {
    /// The first write is part of this task too: a call that was dropped during it would leave a doubt for nothing.
    async fn carry_out(
        self,
        before: Vec<String>,
        arguments: Value,
        report: oneshot::Sender<Returned>,
    ) -> Result<(), Stop> {
        let written = self.record_start(before).await;
        written.inspect_err(|_| self.runner.tracked.trace.fail("not_started")).map_err(Stop::NotStarted)?;
        let alert = |why| self.alerter.in_doubt(self.name, self.key.as_str(), why);
        let result = self.run(&arguments).await.inspect_err(|_| alert("it gave no result")).map_err(Stop::InDoubt)?;
        _ = report.send(result.clone());
        let Some(lease) = &self.lease else { return Ok(()) };
        let entry = Entry::Returned { call: self.call, result }.to_stored().map_err(Stop::NotRecorded)?;
        let written = lease.insist(&[entry], Status::Open).await;
        written.inspect_err(|_| alert("it ended, and its result could not be journalled")).map_err(Stop::NotRecorded)
    }

    async fn record_start(&self, mut entries: Vec<String>) -> Result<(), Failure> {
        let Some(lease) = &self.lease else { return Ok(()) };
        let Err(failure) = lease.append(&entries, Status::InDoubt).await else { return Ok(()) };
        if !self.was_in_doubt && !failure.no_retry {
            // The write may have been applied all the same, and nobody should have to settle what never ran.
            entries.push(Entry::Cleared { call: self.call }.to_stored()?);
            _ = lease.append(&entries, Status::Open).await;
        }
        Err(failure)
    }

    /// The error is why the effect is in doubt.
    async fn run(&self, arguments: &Value) -> Result<Returned, String> {
        match self.runner.run(arguments, self.key.clone()).await {
            Ended::Done(content) if content.len() > self.limit => {
                let (bytes, limit) = (content.len(), self.limit);
                let content =
                    format!("It succeeded. Its result is left out: {bytes} bytes, over the limit of {limit}.");
                Ok(Returned { content, is_error: false })
            }
            Ended::Done(content) => Ok(Returned { content, is_error: false }),
            Ended::Rejected(message) if self.was_in_doubt => {
                Err(format!("an earlier call started it, and this run was rejected: {message}"))
            }
            Ended::Rejected(content) => Ok(Returned { content, is_error: true }),
            Ended::Failed(cause) => Err(cause),
        }
    }
}

pub(super) fn in_doubt(tool: &str, cause: &str, is_keyed: bool) -> Failure {
    let way_out = if is_keyed { "call again with the same `idempotency_key`, or settle it" } else { "settle it" };
    let message = format!(
        "the side effect `{tool}` may or may not have happened ({cause}); if the call has a journal, {way_out} with \
         `Client::in_doubt` and `Client::settle`"
    );
    Failure::new(ErrorKind::Tool, message)
}
