//! The journal of a call: its tool turns and its answer, written down before they matter and replayed on a retry.

mod doubt;
mod history;
mod lease;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

pub use doubt::{InDoubt, Settlement};
pub(super) use history::{Entry, History, Returned, Started};
pub(super) use lease::Lease;

use super::accept::Accepted;
use super::{Job, Log};
use crate::ErrorKind;
use crate::store::{Claim, Label, Status};
use crate::types::{Digest, Failure, Message, WaitCause, excerpt, unique_id};

const FIRST_POLL: Duration = Duration::from_millis(20);
const SLOWEST_POLL: Duration = Duration::from_millis(400);

pub(super) struct Journal {
    /// What the keys of its effects derive from.
    pub(super) id: String,
    pub(super) history: History,
    /// `None` when nothing is written: the call has no key, or the journal is finished.
    pub(super) lease: Option<Arc<Lease>>,
    /// Entries that are in the history and go out with the next write.
    unwritten: Vec<String>,
}

impl Journal {
    /// Stored journals are found by this, so it must never change.
    pub(super) fn identity(job: &Job, key: &str) -> String {
        Digest::new("journal 1").optional(job.client.tenant_id()).part(&job.plan.name).part(key).finish()
    }

    /// The journal of a call without a key, which lasts only as long as the call.
    pub(super) fn unkeyed() -> Self {
        Self { id: unique_id(), history: History::default(), lease: None, unwritten: Vec::new() }
    }

    /// Takes the journal for `key`, once no concurrent duplicate has it. A finished one is only read, unless `reopen`.
    pub(super) async fn claim(
        job: &Job,
        key: &str,
        messages: &[Message],
        reopen: bool,
        log: &mut Log,
    ) -> Result<Self, Failure> {
        let shared = &job.client.shared;
        log.effects_unknown = job.tools.iter().any(|tool| tool.info.side_effect);
        if log.effects_unknown && !shared.store.durable && !shared.warned_of_memory_store.swap(true, Ordering::Relaxed)
        {
            tracing::warn!(
                function = job.plan.name,
                "side effects are journalled in memory, which a restart forgets; set `[store] url` to SQLite or Redis"
            );
        }
        let id = Self::identity(job, key);
        let tenant = job.client.tenant_id().map(str::to_owned);
        let label = Label { tenant, function: job.plan.name.clone(), key: key.to_owned() };
        let fingerprint = Digest::new("messages 1").messages(messages).finish();
        let mut lease = Lease::new(&job.client, &id);
        let mut poll = FIRST_POLL;
        let (entries, lease) = loop {
            match job.in_time("claiming the journal", lease.claim(&label, Some(&fingerprint), reopen)).await?? {
                Claim::Granted(entries) => break (entries, Some(Arc::new(lease))),
                Claim::Finished(entries) => break (entries, None),
                Claim::Conflict => {
                    log.effects_unknown = false;
                    return Err(conflict(key));
                }
                Claim::Busy | Claim::Missing => {
                    let until = (Instant::now() + poll.mul_f64(0.5 + fastrand::f64())).min(job.deadline.at());
                    log.wait(WaitCause::Duplicate, None, sleep_until(until)).await;
                    job.check_time("another call had the same idempotency key", Instant::now())?;
                    poll = (poll * 2).min(SLOWEST_POLL);
                }
            }
        };
        let history = History::replay(&entries)?;
        (log.effects_unknown, log.report.effects) = (false, history.effects());
        Ok(Self { id, history, lease, unwritten: Vec::new() })
    }

    pub(super) fn is_owned(&self) -> bool {
        self.lease.is_some()
    }

    pub(super) fn begin_turn(&mut self, message: Message) -> Result<(), Failure> {
        self.note(Entry::Turn { message })
    }

    /// Adds an entry to the history, to be written later.
    pub(super) fn note(&mut self, entry: Entry) -> Result<(), Failure> {
        if self.is_owned() {
            self.unwritten.push(entry.to_stored()?);
        }
        self.history.apply(entry)
    }

    /// Hands over the duty to write what has been noted.
    pub(super) fn take_unwritten(&mut self) -> Vec<String> {
        std::mem::take(&mut self.unwritten)
    }

    pub(super) async fn write(&mut self, job: &Job, status: Status) -> Result<(), Failure> {
        let entries = self.take_unwritten();
        match &self.lease {
            Some(lease) if !entries.is_empty() => {
                job.in_time("writing the journal", lease.append(&entries, status)).await?
            }
            _ => Ok(()),
        }
    }

    /// Finishes the journal if there is an answer, and lets go of it either way.
    pub(super) async fn close(mut self, job: &Job, answer: Option<&Accepted>) {
        if let Some(answer) = answer {
            let noted = self.note(Entry::Answer(answer.clone()));
            // The answer is good and every effect is on record, so the worst outcome is that a retry asks again.
            if let Err(failure) = noted.and(self.write(job, Status::Finished).await) {
                tracing::warn!(function = job.plan.name, cause = failure.message, "the answer was not journalled");
            }
        }
        // An effect that is still running has the other handle, and lets go when it is done.
        if let Some(lease) = self.lease.and_then(Arc::into_inner) {
            _ = job.in_time("releasing the journal", lease.release()).await;
        }
    }
}

fn conflict(key: &str) -> Failure {
    let message = format!(
        "the idempotency key {:?} has been used with other messages; a retry must send the same prompt, and a new \
         request needs a new key",
        excerpt(key, 100)
    );
    Failure::new(ErrorKind::IdempotencyConflict, message)
}
