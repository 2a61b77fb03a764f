//! A turn's requests for approval, and the pause that follows them.

use std::time::SystemTime;

use crate::ErrorKind;
use crate::driver::journal::{self, ApprovalRequest, Entry, Journal, Returned, Verdict};
use crate::driver::tools::Valid;
use crate::driver::{Job, StreamItem};
use crate::types::{Approval, Failure, unique_id, unix_millis};

/// The most requests that the error of a paused call names.
const NAMED: usize = 8;

/// One moment, by both clocks. The requests of a turn share it, so that they are listed and expire together.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    store: i64,
    unix_millis: u64,
}

impl Moment {
    pub(super) async fn now(job: &Job) -> Result<Self, Failure> {
        let store = job.in_time("reading the store's clock", job.client.state.store.journals.now()).await??;
        Ok(Self { store, unix_millis: unix_millis(SystemTime::now()) })
    }
}

/// `call` is the position in the latest turn.
pub(super) fn request(job: &Job, call: usize, valid: &Valid<'_>, now: Moment) -> Entry {
    let timeout_ms = job.policy().approval_timeout.as_millis().try_into().unwrap_or(u64::MAX);
    let request = ApprovalRequest {
        id: unique_id(),
        tenant: job.client.tenant_id().map(str::to_owned),
        arguments: valid.arguments.to_exact_value().to_string(),
        binding: valid.digests.as_ref().map(|digests| digests.binding.clone()).unwrap_or_default(),
        asked_at_ms: now.unix_millis,
        timeout_ms,
        expires_at: now.store.saturating_add_unsigned(timeout_ms),
    };
    Entry::ApprovalRequested { call, request }
}

pub(super) fn deny(job: &Job, journal: &mut Journal, call: usize, why: String) -> Result<(), Failure> {
    if let Some(sink) = &job.sink {
        sink.push(StreamItem::ToolDenied(Box::new(journal.history.latest_calls()[call].asked.clone())));
    }
    journal.record(Entry::returned(call, Returned::error(why)))
}

/// Records the requests that have expired, and says whether there were any.
pub(super) fn expire(journal: &mut Journal, now: Moment) -> Result<bool, Failure> {
    let calls = journal.history.latest_calls().iter().enumerate();
    let expired = calls.filter(|(_, call)| call.undecided().is_some_and(|request| request.expires_at <= now.store));
    let expired: Vec<usize> = expired.map(|(position, _)| position).collect();
    for &call in &expired {
        journal.record(Entry::Decided { call, verdict: Verdict::Expired, at_ms: now.unix_millis })?;
    }
    Ok(!expired.is_empty())
}

/// Tells a stream's reader what waits, and gives the failure that ends the call.
pub(super) fn pause(job: &Job, journal: &Journal, now: Moment) -> Failure {
    let label = journal::label(job, job.key.as_deref().unwrap_or_default());
    let waiting = Approval::all_of(&journal.id, &label, &journal.history, now.store);
    let mut named: Vec<_> = waiting.iter().take(NAMED).map(|one| format!("`{}` ({})", one.tool, one.id)).collect();
    named.extend((waiting.len() > NAMED).then(|| format!("and {} more", waiting.len() - NAMED)));
    if let Some(sink) = &job.sink {
        waiting.into_iter().for_each(|approval| sink.push(StreamItem::AwaitingApproval(Box::new(approval))));
    }
    let message = format!(
        "the call waits for a decision on {}; give it with `Client::decide`, and call again with the same \
         `idempotency_key`",
        named.join(", ")
    );
    Failure::new(ErrorKind::AwaitingApproval, message)
}

pub(super) fn without_tool(tool: &str) -> Failure {
    Failure::config(format!(
        "the journal holds a request for the approval of `{tool}`, and this call no longer has that tool; give it the \
         tool again, or deny the request if it is still undecided"
    ))
}
