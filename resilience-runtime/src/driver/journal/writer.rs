//! One call's view of its journal, and the entries that it adds.

use std::sync::Arc;

use super::entry::Entry;
use super::history::History;
use super::lease::Lease;
use crate::driver::accept::Accepted;
use crate::driver::{Job, tools};
use crate::store::Status;
use crate::types::{Failure, Message, Report, unique_id};

#[derive(Default)]
pub(in crate::driver) struct Journal {
    /// What the keys of its effects derive from.
    pub(in crate::driver) id: String,
    pub(in crate::driver) history: History,
    /// `None` when nothing is written: the call has no key, or has only read the journal.
    pub(in crate::driver) lease: Option<Arc<Lease>>,
    finished: bool,
    /// A digest of this call's system text.
    system: String,
    /// Entries that are in the history and go out with the next write.
    unwritten: Vec<String>,
    /// The next entry sets the stored ones aside.
    starts_over: bool,
}

impl Journal {
    /// The journal of a call without a key, which lasts only as long as the call.
    pub(in crate::driver) fn unkeyed() -> Self {
        Self { id: unique_id(), ..Self::default() }
    }

    pub(super) fn read(id: &str, system: &str, entries: &[String], finished: bool) -> Result<Self, Failure> {
        let history = History::replay(entries)?;
        Ok(Self { id: id.to_owned(), history, finished, system: system.to_owned(), ..Self::default() })
    }

    pub(super) fn take_ownership(&mut self, job: &Job, lease: Lease) {
        self.lease = Some(Arc::new(lease));
        // Turns that followed other instructions are of no use, unless the model must hear of their effects.
        if self.answered_other_instructions(job) && !self.history.has_started_an_effect() {
            (self.history, self.starts_over) = (History::default(), true);
        }
    }

    pub(in crate::driver) fn is_owned(&self) -> bool {
        self.lease.is_some()
    }

    pub(in crate::driver) fn is_finished(&self) -> bool {
        self.finished
    }

    /// The stored answer, if it answers this call. It has still to be validated.
    pub(in crate::driver) fn replayable_answer(&self, job: &Job) -> Option<&Accepted> {
        self.history.answer.as_ref().filter(|_| !self.answered_other_instructions(job))
    }

    /// Never for a function with side effects: asked again, its model might order something more.
    fn answered_other_instructions(&self, job: &Job) -> bool {
        let differs = self.history.system.as_ref().is_some_and(|system| *system != self.system);
        differs && self.history.answer.is_some() && !tools::have_side_effects(&job.tools)
    }

    pub(in crate::driver) fn list_effects(&self, report: &mut Report) {
        (report.effects, report.repeats) = (self.history.effects(), self.history.repeats());
    }

    pub(in crate::driver) fn begin_turn(&mut self, message: Message) -> Result<(), Failure> {
        self.record(Entry::Turn { message })
    }

    /// Adds an entry to the history, to be written later.
    pub(in crate::driver) fn record(&mut self, entry: Entry) -> Result<(), Failure> {
        if self.is_owned() {
            self.unwritten.push(entry.encode(std::mem::take(&mut self.starts_over))?);
        }
        self.history.apply(entry)
    }

    /// Hands over the duty to write what has been recorded.
    pub(in crate::driver) fn take_unwritten(&mut self) -> Vec<String> {
        std::mem::take(&mut self.unwritten)
    }

    /// Writes what has been recorded.
    pub(in crate::driver) async fn flush(&mut self, job: &Job) -> Result<(), Failure> {
        self.write(job, self.history.status()).await
    }

    async fn write(&mut self, job: &Job, status: Status) -> Result<(), Failure> {
        let entries = self.take_unwritten();
        match &self.lease {
            Some(lease) if !entries.is_empty() => {
                job.in_time("writing the journal", lease.append(&entries, status)).await?
            }
            _ => Ok(()),
        }
    }

    /// Finishes the journal if there is an answer, and releases it either way.
    pub(in crate::driver) async fn close(mut self, job: &Job, answer: Option<&Accepted>) {
        if let Some(answer) = answer {
            let recorded = self.record(Entry::Answer { answer: answer.clone(), system: Some(self.system.clone()) });
            // The answer is good and every effect is on record, so the worst outcome is that a retry asks again.
            if let Err(failure) = recorded.and(self.write(job, Status::Finished).await) {
                tracing::warn!(function = job.plan.name, cause = failure.message, "the answer was not journalled");
            }
        }
        // An effect that is still running has the other handle, and releases the lease when it is done.
        if let Some(lease) = self.lease.and_then(Arc::into_inner) {
            _ = job.in_time("releasing the journal", lease.release()).await;
        }
    }
}
