//! Deleting a journal on purpose, so that its key starts a new call.

use std::fmt::Display;

use super::claim::journal_id;
use super::history::History;
use super::lease::Lease;
use crate::client::Client;
use crate::store::{Claim, Claimant, Label, Status};
use crate::types::{Failure, unique_id};
use crate::{Error, ErrorKind};

impl Client {
    /// Deletes the journal of the function with this `name` and this `idempotency_key`, and says whether there was one.
    /// The next call with the key starts afresh, **and its side effects run again**. A tool that takes an
    /// [`IdempotencyKey`](crate::IdempotencyKey) gets the same ones as before.
    ///
    /// Keys belong to a tenant, so use the client that made the call.
    ///
    /// # Errors
    ///
    /// `invalid_request`, if a call is at work on the journal, or it has an effect in doubt or a request for approval
    /// that is undecided; nothing is deleted. `store`, if the journal cannot be read or deleted.
    pub async fn forget(&self, name: &str, idempotency_key: impl Display) -> Result<bool, Error> {
        let (tenant, key) = (self.tenant_id(), idempotency_key.to_string());
        let id = &journal_id(tenant, name, &key);
        let label = &Label { tenant: tenant.map(str::to_owned), function: name.to_owned(), key };
        // A look comes first, since a claim would hide a doubt from `in_doubt` for as long as it lasted.
        let claimant = Claimant { id, token: &unique_id(), label, fingerprint: None, reopen: true };
        if !self.finds_idle(self.state.store.journals.peek(claimant).await?).await? {
            return Ok(false);
        }
        let mut lease = Lease::new(self, id);
        let outcome = async {
            if !self.finds_idle(lease.claim(label, None, true).await?).await? {
                return Ok(false);
            }
            let lost = || Failure::store("the lease on the journal was lost while it was being deleted; try again");
            lease.forget().await?.then_some(true).ok_or_else(lost)
        }
        .await;
        lease.release().await;
        Ok(outcome?)
    }

    /// False if there is no journal, and an error if there is one that must be kept.
    async fn finds_idle(&self, claim: Claim) -> Result<bool, Failure> {
        let why = match claim {
            Claim::Missing | Claim::Conflict => return Ok(false),
            Claim::Busy => "a call is at work on it; try again when that has ended",
            Claim::Granted(entries) | Claim::Finished(entries) => match History::replay(&entries)?.status() {
                Status::InDoubt => "it has a side effect in doubt; settle that first, with `in_doubt` and `settle`",
                Status::Awaiting { until } if until > self.state.store.journals.now().await? => {
                    "it waits for approval; decide that first, with `approvals` and `decide`"
                }
                Status::Awaiting { .. } | Status::Open | Status::Finished => return Ok(true),
            },
        };
        Err(Failure::new(ErrorKind::InvalidRequest, format!("the key was not forgotten, since {why}")))
    }
}
