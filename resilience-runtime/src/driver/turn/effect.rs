//! One side effect: on record before it starts, and run to its end whatever becomes of the call.

use std::sync::Arc;

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::run::{RunOutcome, Runner, excess};
use crate::ErrorKind;
use crate::driver::Job;
use crate::driver::journal::{Entry, Journal, Lease, Returned, Sent, Started};
use crate::driver::tools::Valid;
use crate::observe::Alerter;
use crate::output::ValidJson;
use crate::store::Status;
use crate::types::{Failure, IdempotencyKey, unique_id};

/// How often an owner tries to make sure of its lease before it gives up on starting an effect.
const CONFIRMATIONS: usize = 3;

/// `call` is the effect's position in the latest turn.
pub(super) async fn perform(
    job: &Job,
    journal: &mut Journal,
    valid: &Valid<'_>,
    call: usize,
    started: Started,
    was_in_doubt: bool,
) -> Result<(), Failure> {
    let Valid { asked, tool, arguments, .. } = valid;
    let name = &*tool.info.name;
    job.check_time(&format!("`{name}` was about to start"), Instant::now())?;
    #[cfg(feature = "testing")]
    crate::client::Running::check_outsider(&job.client, job.client_was_named)?;

    let start = Entry::Started { call, effect: started.clone(), run: Some(unique_id()) };
    let (unwritten, stored_start) = (journal.take_unwritten(), start.to_stored()?);
    let (result_sender, mut result_receiver) = oneshot::channel();
    let effect = Effect {
        runner: Runner::new(job, tool, asked),
        alerter: job.observed().alerter(None),
        lease: journal.lease.clone(),
        name: name.to_owned(),
        call,
        key: IdempotencyKey::new(started.key),
        was_in_doubt,
        status_after: journal.history.status_without_doubt(),
        limit: job.plan.config.limits.tool_result_bytes,
    };
    let task = job.client.state.tasks.spawn(effect.execute(unwritten, stored_start, arguments.clone(), result_sender));
    let mut spawned = Spawned { journal, start: Some(start) };
    let outcome = job.in_time(&format!("`{name}` was running; it will run to its end"), task).await;
    let (start, journal) = (spawned.start.take(), &mut *spawned.journal);
    if let Some(start) = start.filter(|_| !matches!(outcome, Ok(Ok(Err(EffectError::NotStarted(_)))))) {
        journal.history.apply(start)?;
    }
    if let Ok(result) = result_receiver.try_recv() {
        journal.history.apply(Entry::returned(call, result))?;
    }
    match outcome? {
        Ok(Ok(())) => Ok(()),
        Ok(Err(EffectError::NotStarted(failure) | EffectError::NotRecorded(failure))) => Err(failure),
        Ok(Err(EffectError::InDoubt(cause))) => Err(in_doubt(name, &cause, tool.info.keyed)),
        Err(_) => Err(in_doubt(name, "its task was stopped", tool.info.keyed)),
    }
}

/// An effect whose task is running. If the call is dropped meanwhile, its report lists the effect as in doubt.
struct Spawned<'a> {
    journal: &'a mut Journal,
    start: Option<Entry>,
}

impl Drop for Spawned<'_> {
    fn drop(&mut self) {
        if let Some(start) = self.start.take() {
            _ = self.journal.history.apply(start);
        }
    }
}

struct Effect {
    runner: Runner,
    alerter: Alerter,
    /// Held until the result is on record, so that no other call takes over meanwhile.
    lease: Option<Arc<Lease>>,
    name: String,
    call: usize,
    key: IdempotencyKey,
    was_in_doubt: bool,
    status_after: Status,
    limit: usize,
}

enum EffectError {
    NotStarted(Failure),
    InDoubt(String),
    NotRecorded(Failure),
}

impl Effect {
    /// The first write is part of this task too: a call that was dropped during it would leave a doubt for nothing.
    async fn execute(
        self,
        unwritten: Vec<String>,
        start: String,
        arguments: ValidJson,
        result_sender: oneshot::Sender<Returned>,
    ) -> Result<(), EffectError> {
        let written = self.record_start(unwritten, start).await;
        written.inspect_err(|_| self.runner.tracked.trace.fail("not_started")).map_err(EffectError::NotStarted)?;
        let alert = |why| self.alerter.in_doubt(&self.name, self.key.as_str(), why);
        let result =
            self.run(&arguments).await.inspect_err(|_| alert("it gave no result")).map_err(EffectError::InDoubt)?;
        _ = result_sender.send(result.clone());
        let Some(lease) = &self.lease else { return Ok(()) };
        let entry = Entry::returned(self.call, result).to_stored().map_err(EffectError::NotRecorded)?;
        let written = lease.append_with_retry(&[entry], self.status_after).await;
        written
            .inspect_err(|_| alert("it ended, and its result could not be journalled"))
            .map_err(EffectError::NotRecorded)
    }

    async fn record_start(&self, mut unwritten: Vec<String>, start: String) -> Result<(), Failure> {
        let Some(lease) = &self.lease else { return Ok(()) };
        let Err(failure) = write_start(lease, &mut unwritten, &start).await else { return Ok(()) };
        if !self.was_in_doubt && !failure.no_retry {
            // A write that failed may have been applied all the same, and nobody should have to settle what never ran.
            unwritten.push(Entry::Cleared { call: self.call }.to_stored()?);
            _ = lease.append(&unwritten, self.status_after).await;
        }
        Err(failure)
    }

    /// The error is why the effect is in doubt.
    async fn run(&self, arguments: &ValidJson) -> Result<Returned, String> {
        match self.runner.run(arguments, self.key.clone()).await {
            RunOutcome::Done(output) => {
                let Some((bytes, limit)) = excess(&output, self.limit) else { return Ok(output.into()) };
                let how = if output.is_error { "ran and reported a failure" } else { "succeeded" };
                let content = format!("It {how}. Its result is left out: {bytes} bytes, over the limit of {limit}.");
                Ok(Returned { reports_failure: output.is_error, ..Returned::text(content) })
            }
            RunOutcome::Rejected(message) if self.was_in_doubt => {
                Err(format!("an earlier call started it, and this run was rejected: {message}"))
            }
            RunOutcome::Rejected(content) => Ok(Returned::error(content)),
            RunOutcome::Failed(cause) => Err(cause),
        }
    }
}

/// Succeeds once `start` is safely stored and the lease is sure to hold. `unwritten` keeps what may not have been stored.
///
/// An owner that stalls here may lose its lease, and the effect may be settled and run by another. So after a stall it
/// writes `start` again. That fails if another call has taken over, and voids any listing of the doubt made meanwhile.
async fn write_start(lease: &Lease, unwritten: &mut Vec<String>, start: &str) -> Result<(), Failure> {
    for round in 0..=CONFIRMATIONS {
        unwritten.push(start.to_owned());
        let sent = Sent::now();
        lease.append(unwritten, Status::InDoubt).await?;
        unwritten.clear();
        if round == 0 {
            lease.wait_for_replica().await?;
        }
        if lease.holds_since(sent) {
            return Ok(());
        }
    }
    Err(Failure::store("each write to the store takes most of the `lease`, so no side effect is safe; raise `lease`"))
}

pub(super) fn in_doubt(tool: &str, cause: &str, is_keyed: bool) -> Failure {
    let way_out = if is_keyed { "call again with the same `idempotency_key`, or settle it" } else { "settle it" };
    let message = format!(
        "the side effect `{tool}` may or may not have happened ({cause}); if the call has a journal, {way_out} with \
         `Client::in_doubt` and `Client::settle`"
    );
    Failure::new(ErrorKind::Tool, message)
}
