//! Listing and deciding the tool calls that wait for a person.
//!
//! A decision is an entry of the call's journal, written under its lease. That is what makes the first one win.

use std::fmt::Display;
use std::time::{Duration, SystemTime};

use tokio::time::{Instant, sleep};

use super::claim::Poll;
use super::entry::{ApprovalRequest, Entry, Verdict};
use super::history::History;
use super::lease::Lease;
use crate::client::Client;
use crate::store::{Claim, Claimant, Doubt, Label};
use crate::types::{Approval, Failure, excerpt, unique_id, unix_millis};
use crate::{Error, ErrorKind};

/// The length of a journal's id, and of a request's. An [`Approval`]'s is the two together.
const ID_DIGITS: usize = 32;
/// The most bytes in who decided, and in their reason.
const LONGEST_TEXT: usize = 16 << 10;
/// How long past the term of a lease a decision waits for it.
const GRACE: Duration = Duration::from_secs(2);

/// A person's answer to an [`Approval`]. The journal records who gave it, and when.
#[derive(Clone, Debug)]
#[must_use]
pub struct Decision(Verdict);

impl Decision {
    /// The tool may run, once. `by` is whom your application has authenticated, such as a user's id.
    pub fn approve(by: impl Display) -> Self {
        Self(Verdict::Approved { by: by.to_string() })
    }

    /// The tool does not run. The model is told `reason`, and not who gave it.
    pub fn deny(by: impl Display, reason: impl Into<String>) -> Self {
        Self(Verdict::Denied { by: by.to_string(), reason: reason.into() })
    }

    fn check(&self) -> Result<(), Failure> {
        let (by, reason) = match &self.0 {
            Verdict::Approved { by } => (by.as_str(), ""),
            Verdict::Denied { by, reason } => (by.as_str(), reason.as_str()),
            Verdict::Expired => ("", ""),
        };
        if by.trim().is_empty() {
            return Err(refusal("a decision must say who made it"));
        }
        if by.len().max(reason.len()) > LONGEST_TEXT {
            return Err(refusal("who made a decision, and its reason, may each have at most 16 KiB"));
        }
        Ok(())
    }
}

impl Approval {
    /// The undecided requests of one journal, in the model's order.
    pub(in crate::driver) fn all_of(journal: &str, label: &Label, history: &History, now: i64) -> Vec<Self> {
        let time = |millis| SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(millis));
        let listed = history.latest_calls().iter().filter_map(|call| {
            let request = call.undecided().filter(|request| request.expires_at > now)?;
            Some(Self {
                id: format!("{journal}{}", request.id),
                function: label.function.clone(),
                tenant: label.tenant.clone(),
                key: label.key.clone(),
                tool: call.asked.name.clone(),
                arguments: serde_json::from_str(&request.arguments)
                    .unwrap_or_else(|_| request.arguments.clone().into()),
                asked_at: time(request.asked_at_ms)?,
                expires_at: time(request.asked_at_ms.saturating_add(request.timeout_ms))?,
            })
        });
        listed.collect()
    }
}

impl Client {
    /// The tool calls that wait for a decision, from every process on the store, oldest first. A tenant's client lists
    /// only its own, and those of tenants below it.
    ///
    /// # Errors
    ///
    /// `store`, if the journals cannot be read.
    pub async fn approvals(&self) -> Result<Vec<Approval>, Error> {
        let journals = &self.state.store.journals;
        let (awaiting, now) = (journals.awaiting().await?, journals.now().await?);
        let mut found = Vec::new();
        for Doubt { id, label, entries } in awaiting {
            if !self.oversees(label.tenant.as_deref()) {
                continue;
            }
            match History::replay(&entries) {
                Ok(history) => found.extend(Approval::all_of(&id, &label, &history, now)),
                // One journal from a newer release must not hide all the others.
                Err(failure) => {
                    tracing::error!(journal = id, cause = failure.message, "a journal's approvals are not listed");
                }
            }
        }
        found.sort_by_key(|approval| approval.asked_at);
        Ok(found)
    }

    /// Records the decision on the [`Approval`] with this id. Nothing runs until the call is made again with its key.
    ///
    /// # Errors
    ///
    /// `invalid_request`, if the request has been decided, has expired, or is unknown to this client, as another
    /// tenant's is. `store`, if the journal cannot be written, or a call works on it for longer than the store's `lease`;
    /// it is safe to try again.
    pub async fn decide(&self, id: &str, decision: Decision) -> Result<(), Error> {
        decision.check()?;
        let id = id.trim().to_ascii_lowercase();
        let is_an_id = id.len() == 2 * ID_DIGITS && id.bytes().all(|digit| digit.is_ascii_hexdigit());
        let (journal, request) = id.split_at_checked(ID_DIGITS).filter(|_| is_an_id).ok_or_else(unknown)?;
        let (give_up, mut poll) = (Instant::now() + self.config().store.lease + GRACE, Poll::default());
        while !self.try_to_decide(journal, request, &decision.0).await? {
            if Instant::now() >= give_up {
                return Err(
                    Failure::store("a call is at work on the journal, so nothing was decided; try again").into()
                );
            }
            sleep(poll.next_pause()).await;
        }
        Ok(())
    }

    /// False while another holds the lease.
    async fn try_to_decide(&self, journal: &str, request: &str, verdict: &Verdict) -> Result<bool, Failure> {
        // Without a fingerprint, a claim creates no journal and needs no label.
        let label = &Label { tenant: None, function: String::new(), key: String::new() };
        // A look comes first, since a claim would restart the retention of a journal that has nothing to decide.
        let claimant = Claimant { id: journal, token: &unique_id(), label, fingerprint: None, reopen: false };
        if self.find_undecided(self.state.store.journals.peek(claimant).await?, request).await?.is_none() {
            return Ok(false);
        }
        let mut lease = Lease::new(self, journal);
        let outcome = async {
            let claim = lease.claim(label, None, false).await?;
            let Some((mut history, call)) = self.find_undecided(claim, request).await? else { return Ok(false) };
            let entry = Entry::Decided { call, verdict: verdict.clone(), at_ms: unix_millis(SystemTime::now()) };
            let stored = entry.to_stored()?;
            history.apply(entry)?;
            lease.append(&[stored], history.status()).await.map(|()| true)
        }
        .await;
        lease.release().await;
        outcome
    }

    /// The history, and the position of the call that has this request. `None` while another holds the lease.
    async fn find_undecided(&self, claim: Claim, id: &str) -> Result<Option<(History, usize)>, Failure> {
        let history = match claim {
            Claim::Granted(entries) | Claim::Finished(entries) => History::replay(&entries)?,
            Claim::Busy => return Ok(None),
            Claim::Missing | Claim::Conflict => return Err(unknown()),
        };
        let is_it = |request: &ApprovalRequest| request.id == id && self.oversees(request.tenant.as_deref());
        let found = history.calls().filter_map(|call| call.approval.as_ref()).find(|(request, _)| is_it(request));
        let (request, verdict) = found.ok_or_else(unknown)?;
        let how = match verdict {
            Some(Verdict::Approved { by }) => format!("has already been approved by {:?}", excerpt(by, 100)),
            Some(Verdict::Denied { by, .. }) => format!("has already been denied by {:?}", excerpt(by, 100)),
            None if request.expires_at > self.state.store.journals.now().await? => {
                let call = history.latest_calls().iter().position(|call| call.undecided().is_some_and(is_it));
                return call.map(|call| Some((history, call))).ok_or_else(unknown);
            }
            Some(Verdict::Expired) | None => "has expired, and counts as denied".to_owned(),
        };
        Err(refusal(format!("the request for approval {how}")))
    }
}

fn unknown() -> Failure {
    refusal("no request for approval has this id, or its call has moved on; list them again with `approvals`")
}

fn refusal(message: impl Into<String>) -> Failure {
    Failure::new(ErrorKind::InvalidRequest, message)
}
