//! The idle connections to one host.
//!
//! A socket works only while the runtime that opened it runs, so each runtime has its own.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::runtime::{Handle, Id};
use tokio::time::Instant;

use super::exchange::Exchange;
use crate::types::lock;

/// Under the minute after which many load balancers close an idle connection.
pub(super) const LONGEST_IDLE: Duration = Duration::from_secs(50);
const SWEEP_EVERY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Idle(Mutex<State>);

#[derive(Default)]
struct State {
    /// The most recently used is last. A runtime has an entry for as long as its [`Sweeper`] lives.
    by_runtime: HashMap<Id, Vec<Entry>>,
    closed_all_at: Option<Instant>,
}

struct Entry {
    connection: Box<Exchange>,
    since: Instant,
}

impl Entry {
    fn is_usable(&self, now: Instant) -> bool {
        now.duration_since(self.since) < LONGEST_IDLE && self.connection.is_quiet()
    }
}

impl Idle {
    /// The current runtime's most recently used connection, and the way to give that or a new one back.
    pub(super) fn take(self: &Arc<Self>, now: Instant) -> (Option<Box<Exchange>>, Return) {
        let runtime = Handle::current();
        let id = runtime.id();
        let found =
            std::iter::from_fn(|| lock(&self.0).by_runtime.get_mut(&id)?.pop()).find(|idle| idle.is_usable(now));
        (found.map(|idle| idle.connection), Return { idle: Arc::downgrade(self), runtime })
    }

    /// Closes them all, because a request that was `sent` then met a connection that may be dead.
    ///
    /// It does nothing if they were all closed since: whatever is idle now has carried a reply after that. So hundreds of
    /// requests that time out together do not close the connections that their retries open.
    pub(super) fn close_all(&self, sent: Instant) {
        let mut state = lock(&self.0);
        if state.closed_all_at.is_none_or(|closed| closed <= sent) {
            state.closed_all_at = Some(Instant::now());
            let closing: Vec<_> = state.by_runtime.values_mut().map(std::mem::take).collect();
            drop(state);
            drop(closing);
        }
    }

    #[cfg(test)]
    pub(super) fn runtimes(&self) -> usize {
        lock(&self.0).by_runtime.len()
    }
}

/// Where a connection goes when its reply has been read.
pub(super) struct Return {
    idle: Weak<Idle>,
    runtime: Handle,
}

impl Return {
    pub(super) fn put(self, connection: Box<Exchange>) {
        let Some(idle) = self.idle.upgrade() else { return };
        let (id, entry) = (self.runtime.id(), Entry { connection, since: Instant::now() });
        let mut state = lock(&idle.0);
        if let Some(entries) = state.by_runtime.get_mut(&id) {
            return entries.push(entry);
        }
        state.by_runtime.insert(id, vec![entry]);
        // A runtime that has ended drops the sweeper at once, and that takes the lock.
        drop(state);
        self.runtime.spawn(Sweeper { idle: self.idle, runtime: id }.run());
    }
}

/// Closes one runtime's connections as they go stale, and all of them when the runtime ends and drops it.
struct Sweeper {
    idle: Weak<Idle>,
    runtime: Id,
}

impl Sweeper {
    async fn run(self) {
        loop {
            tokio::time::sleep(SWEEP_EVERY).await;
            if self.sweep().is_none_or(|left| left == 0) {
                return;
            }
        }
    }

    fn sweep(&self) -> Option<usize> {
        let (idle, now) = (self.idle.upgrade()?, Instant::now());
        let mut state = lock(&idle.0);
        let entries = state.by_runtime.get_mut(&self.runtime)?;
        let closing: Vec<_> = entries.extract_if(.., |entry| !entry.is_usable(now)).collect();
        let left = entries.len();
        drop(state);
        drop(closing);
        Some(left)
    }
}

impl Drop for Sweeper {
    fn drop(&mut self) {
        if let Some(idle) = self.idle.upgrade() {
            let closing = lock(&idle.0).by_runtime.remove(&self.runtime);
            drop(closing);
        }
    }
}
