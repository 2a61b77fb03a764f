//! Listing and settling the side effects whose outcome nobody knows.

use serde::Serialize;

use super::entry::{Entry, Returned};
use super::history::History;
use super::lease::Lease;
use crate::client::Client;
use crate::store::{Claim, Doubt, Label};
use crate::types::{Digest, Failure};
use crate::{Error, ErrorKind};

/// A side effect that started and gave no result. Find out from the service that it called what happened, and tell
/// [`Client::settle`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct InDoubt {
    /// The tenant of the call.
    pub tenant: Option<String>,
    /// The `name` of the function.
    pub function: String,
    /// The call's `idempotency_key`.
    pub idempotency_key: String,
    /// The tool's name.
    pub tool: String,
    /// Its arguments, as the model wrote them.
    pub arguments: String,
    /// The [`IdempotencyKey`](crate::IdempotencyKey) that the tool was given. A tool that takes none has `None`, and
    /// its service knows the effect only by the arguments.
    pub effect_key: Option<String>,
    #[serde(skip)]
    journal: String,
    /// A digest of the journal's entries when this was listed.
    #[serde(skip)]
    entries: String,
}

/// What became of an effect that was [`InDoubt`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Settlement {
    /// It happened. The model is given this text as the tool's result.
    Happened(String),
    /// It did not happen. The next call with the same idempotency key runs it.
    DidNotHappen,
}

impl Client {
    /// The side effects that are in doubt, and that no call is working on. A tenant's client lists only its own,
    /// and those of tenants below it.
    ///
    /// # Errors
    ///
    /// `store`, if the journals cannot be read.
    pub async fn in_doubt(&self) -> Result<Vec<InDoubt>, Error> {
        let mut found = Vec::new();
        for Doubt { id, label, entries } in self.state.store.journals.in_doubt().await? {
            if !self.oversees(label.tenant.as_deref()) {
                continue;
            }
            // One journal from a newer release must not hide all the others.
            let unreadable = |failure: &Failure| {
                tracing::error!(journal = id, cause = failure.message, "a journal in doubt is not listed")
            };
            let Ok(history) = History::replay(&entries).inspect_err(unreadable) else { continue };
            found.extend(history.latest_calls().iter().filter(|call| call.in_doubt).map(|call| InDoubt {
                tenant: label.tenant.clone(),
                function: label.function.clone(),
                idempotency_key: label.key.clone(),
                tool: call.asked.name.clone(),
                arguments: call.asked.arguments.clone(),
                effect_key: call.effect.as_ref().filter(|effect| effect.keyed).map(|effect| effect.key.clone()),
                journal: id.clone(),
                entries: digest(&entries),
            }));
        }
        Ok(found)
    }

    /// Records what became of an effect, so that the next call with its idempotency key can go on.
    ///
    /// # Errors
    ///
    /// `store`, if the journal cannot be written, or if a call has worked on it since it was listed: what you found
    /// out may then be out of date, so list it again. `config`, if it belongs to another tenant.
    pub async fn settle(&self, effect: &InDoubt, settlement: Settlement) -> Result<(), Error> {
        if !self.oversees(effect.tenant.as_deref()) {
            return Err(Error::new(ErrorKind::Config, "the effect belongs to another tenant"));
        }
        let label = Label {
            tenant: effect.tenant.clone(),
            function: effect.function.clone(),
            key: effect.idempotency_key.clone(),
        };
        let mut lease = Lease::new(self, &effect.journal);
        let outcome = write_settlement(&mut lease, &label, effect, settlement).await;
        lease.release().await;
        Ok(outcome?)
    }
}

async fn write_settlement(
    lease: &mut Lease,
    label: &Label,
    effect: &InDoubt,
    settlement: Settlement,
) -> Result<(), Failure> {
    let moved_on =
        || Failure::store("the journal has changed since the effect was listed; list it again with `in_doubt`");
    let entries = match lease.claim(label, None, false).await? {
        Claim::Granted(entries) if digest(&entries) == effect.entries => entries,
        _ => return Err(moved_on()),
    };
    let history = History::replay(&entries)?;
    let call = history.latest_calls().iter().position(|call| call.in_doubt).ok_or_else(moved_on)?;
    let entry = match settlement {
        Settlement::Happened(content) => Entry::returned(call, Returned::text(content)),
        Settlement::DidNotHappen => Entry::Cleared { call },
    };
    lease.append(&[entry.to_stored()?], history.status_without_doubt()).await
}

fn digest(entries: &[String]) -> String {
    entries.iter().fold(Digest::new("entries"), Digest::part).finish()
}
