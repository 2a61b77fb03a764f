//! Finds a call's journal in the store, and takes it once no duplicate has it.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::lease::Lease;
use super::writer::Journal;
use crate::ErrorKind;
use crate::driver::{CallState, Job, tools};
use crate::store::{Claim, Claimant, Label};
use crate::types::{Digest, Failure, Prompt, WaitCause, excerpt, unique_id};

const FIRST_POLL: Duration = Duration::from_millis(20);
const SLOWEST_POLL: Duration = Duration::from_millis(400);

/// The pauses between requests for a journal that another holds.
pub(super) struct Poll(Duration);

impl Default for Poll {
    fn default() -> Self {
        Self(FIRST_POLL)
    }
}

impl Poll {
    pub(super) fn next_pause(&mut self) -> Duration {
        let pause = self.0.mul_f64(0.5 + fastrand::f64());
        self.0 = (self.0 * 2).min(SLOWEST_POLL);
        pause
    }
}

pub(in crate::driver) fn label(job: &Job, key: &str) -> Label {
    Label { tenant: job.client.tenant_id().map(str::to_owned), function: job.plan.name.clone(), key: key.to_owned() }
}

pub(in crate::driver) fn identity(job: &Job, key: &str) -> String {
    journal_id(job.client.tenant_id(), &job.plan.name, key)
}

/// Stored journals are found by this, so it must never change.
pub(super) fn journal_id(tenant: Option<&str>, function: &str, key: &str) -> String {
    Digest::new("journal 1").optional(tenant).part(function).part(key).finish()
}

/// One call's requests for its journal. Each gives `None` while another call holds the lease.
pub(in crate::driver) struct Claimer<'a> {
    job: &'a Job,
    id: String,
    label: Label,
    fingerprint: String,
    system: String,
    reopen: bool,
    poll: Poll,
}

impl<'a> Claimer<'a> {
    pub(in crate::driver) fn new(job: &'a Job, key: &str, prompt: &Prompt) -> Self {
        let system = prompt.system.as_ref().or(job.policy().system.as_ref());
        Self {
            job,
            id: identity(job, key),
            label: label(job, key),
            fingerprint: Digest::new("messages 1").messages(&prompt.messages).finish(),
            system: Digest::new("system 1").optional(system).finish(),
            reopen: false,
            poll: Poll::default(),
        }
    }

    pub(in crate::driver) fn id(&self) -> &str {
        &self.id
    }

    /// From now on, take the lease even if the journal is finished.
    pub(in crate::driver) fn reopen(&mut self) {
        self.reopen = true;
    }

    /// Reads the journal, and takes no lease.
    pub(in crate::driver) async fn peek(&self, call_state: &mut CallState) -> Result<Option<Journal>, Failure> {
        let Self { id, label, reopen, .. } = self;
        let token = &unique_id();
        let claimant = Claimant { id, token, label, fingerprint: Some(&self.fingerprint), reopen: *reopen };
        self.read(self.job.client.state.store.journals.peek(claimant), call_state).await
    }

    /// Takes the lease, unless the journal is finished.
    pub(in crate::driver) async fn claim(&self, call_state: &mut CallState) -> Result<Option<Journal>, Failure> {
        let mut lease = Lease::new(&self.job.client, &self.id);
        let mut journal = self.read(lease.claim(&self.label, Some(&self.fingerprint), self.reopen), call_state).await?;
        if let Some(journal) = journal.as_mut().filter(|journal| !journal.is_finished()) {
            journal.take_ownership(self.job, lease);
        }
        Ok(journal)
    }

    /// Pauses before the next request. A built-in deadline stands still meanwhile, as it does for the owner.
    pub(in crate::driver) async fn wait_for_owner(&mut self, call_state: &mut CallState) -> Result<(), Failure> {
        call_state.effects_unknown = tools::have_side_effects(&self.job.tools);
        let pause = sleep(self.poll.next_pause());
        let waiting = self.job.while_another_works("another call had the same idempotency key", pause);
        call_state.wait(WaitCause::Duplicate, None, waiting).await
    }

    async fn read(
        &self,
        request: impl Future<Output = Result<Claim, Failure>>,
        call_state: &mut CallState,
    ) -> Result<Option<Journal>, Failure> {
        call_state.effects_unknown = tools::have_side_effects(&self.job.tools);
        let sent = Instant::now();
        let (entries, finished) = match self.job.in_time("claiming the journal", request).await?? {
            Claim::Granted(entries) => (entries, false),
            Claim::Finished(entries) => (entries, true),
            Claim::Conflict => {
                call_state.effects_unknown = false;
                return Err(conflict(&self.label.key));
            }
            Claim::Busy | Claim::Missing => {
                self.job.deadline.extend(sent.elapsed());
                return Ok(None);
            }
        };
        let journal = Journal::read(&self.id, &self.system, &entries, finished)?;
        call_state.effects_unknown = false;
        journal.list_effects(&mut call_state.report);
        Ok(Some(journal))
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
