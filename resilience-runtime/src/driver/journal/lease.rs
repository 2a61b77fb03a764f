//! The right to write one journal: renewed in the background, and given up when the last handle goes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

use futures_util::FutureExt as _;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep};
use tokio_util::task::TaskTracker;

use crate::client::Client;
use crate::store::{Claim, Claimant, Journals, Label, Status};
use crate::types::{Failure, unique_id};

/// How long to keep trying to record the result of an effect, since without it the effect is in doubt.
const RETRY_FOR: Duration = Duration::from_secs(60);

pub(crate) struct Lease {
    holder: Arc<Holder>,
    term: Duration,
    /// Set before a claim is sent, since one whose reply never comes may still have been granted.
    maybe_held: AtomicBool,
    entries: AtomicUsize,
    renewal: Option<AbortHandle>,
    tasks: TaskTracker,
}

struct Holder {
    journals: Arc<dyn Journals>,
    id: String,
    /// The store refuses writes under this token once another has claimed the journal.
    token: String,
}

/// The moment before a write was sent.
#[derive(Clone, Copy)]
pub(crate) struct Sent {
    monotonic: Instant,
    wall: SystemTime,
}

impl Sent {
    pub(crate) fn now() -> Self {
        Self { monotonic: Instant::now(), wall: SystemTime::now() }
    }
}

impl Lease {
    pub(super) fn new(client: &Client, id: &str) -> Self {
        let holder =
            Holder { journals: Arc::clone(&client.state.store.journals), id: id.to_owned(), token: unique_id() };
        let term = client.config().store.lease;
        Self {
            holder: Arc::new(holder),
            term,
            maybe_held: false.into(),
            entries: 0.into(),
            renewal: None,
            tasks: client.state.tasks.clone(),
        }
    }

    pub(super) async fn claim(
        &mut self,
        label: &Label,
        fingerprint: Option<&str>,
        reopen: bool,
    ) -> Result<Claim, Failure> {
        let Holder { journals, id, token } = &*self.holder;
        self.maybe_held.store(true, SeqCst);
        let claim = journals.claim(Claimant { id, token, label, fingerprint, reopen }).await?;
        if let Claim::Granted(entries) = &claim {
            self.entries.store(entries.len(), SeqCst);
            self.renewal = Some(tokio::spawn(renew(Arc::clone(&self.holder), self.term)).abort_handle());
        } else {
            self.maybe_held.store(false, SeqCst);
        }
        Ok(claim)
    }

    /// One durable write.
    pub(crate) async fn append(&self, entries: &[String], status: Status) -> Result<(), Failure> {
        let Holder { journals, id, token } = &*self.holder;
        if !journals.append(id, token, self.entries.load(SeqCst), entries, status).await? {
            self.maybe_held.store(false, SeqCst);
            let message =
                "this call lost its lease on the journal, and another with the same idempotency key has taken over";
            return Err(Failure { no_retry: true, ..Failure::store(message) });
        }
        self.entries.fetch_add(entries.len(), SeqCst);
        self.maybe_held.store(!matches!(status, Status::Finished), SeqCst);
        Ok(())
    }

    /// As [`Self::append`], but retries while the store is down.
    pub(crate) async fn append_with_retry(&self, entries: &[String], status: Status) -> Result<(), Failure> {
        let (began, mut pause) = (Instant::now(), Duration::from_millis(50));
        loop {
            match self.append(entries, status).await {
                Err(failure) if !failure.no_retry && began.elapsed() < RETRY_FOR => sleep(pause).await,
                outcome => return outcome,
            }
            pause = (pause * 2).min(Duration::from_secs(2));
        }
    }

    /// Waits until what has been appended would survive a failover of the store.
    pub(crate) async fn wait_for_replica(&self) -> Result<(), Failure> {
        let Holder { journals, id, token } = &*self.holder;
        journals.wait_for_replica(id, token, self.entries.load(SeqCst)).await
    }

    /// Whether the lease that a successful append renewed is sure to hold still, with time to spare.
    pub(crate) fn holds_since(&self, sent: Sent) -> bool {
        // The monotonic clock stands still while a machine is suspended, and the store's does not.
        let elapsed = sent.monotonic.elapsed().max(sent.wall.elapsed().unwrap_or_default());
        elapsed < self.term * 3 / 4
    }

    /// Deletes the journal. False means fenced.
    pub(super) async fn forget(&self) -> Result<bool, Failure> {
        let Holder { journals, id, token } = &*self.holder;
        let deleted = journals.forget(id, token).await?;
        self.maybe_held.store(false, SeqCst);
        Ok(deleted)
    }

    /// Releases it now, so that a retry that follows at once need not wait.
    pub(super) async fn release(self) {
        if self.maybe_held.load(SeqCst) {
            self.holder.release().await;
            self.maybe_held.store(false, SeqCst);
        }
    }
}

impl Holder {
    async fn release(&self) {
        // If this fails, the lease lapses by itself.
        _ = self.journals.release(&self.id, &self.token).await;
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(renewal) = &self.renewal {
            renewal.abort();
        }
        if *self.maybe_held.get_mut() {
            let holder = Arc::clone(&self.holder);
            let mut release = Box::pin(async move { holder.release().await });
            // The first poll hands it to the store's thread, so it is done even if this runtime now idles or ends.
            if (&mut release).now_or_never().is_none()
                && let Ok(runtime) = tokio::runtime::Handle::try_current()
            {
                self.tasks.spawn_on(release, &runtime);
            }
        }
    }
}

/// Three times a term, so that the lease survives one failed renewal.
async fn renew(holder: Arc<Holder>, term: Duration) {
    loop {
        sleep(term / 3).await;
        if holder.journals.renew(&holder.id, &holder.token).await == Ok(false) {
            return;
        }
    }
}
