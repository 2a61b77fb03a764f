//! The journals that this client's calls are about to claim.
//!
//! A queued call holds no lease, so the store cannot tell its duplicates to wait. This does.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use crate::types::lock;

#[derive(Clone, Default)]
pub(crate) struct Queued(Arc<Mutex<HashSet<String>>>);

/// Unmarks its journal when dropped.
pub(crate) struct QueuedGuard {
    journals: Queued,
    id: String,
}

impl Queued {
    /// `None` if another call has marked this journal.
    pub(crate) fn mark(&self, id: &str) -> Option<QueuedGuard> {
        let is_first = lock(&self.0).insert(id.to_owned());
        is_first.then(|| QueuedGuard { journals: self.clone(), id: id.to_owned() })
    }
}

impl Drop for QueuedGuard {
    fn drop(&mut self) {
        lock(&self.journals.0).remove(&self.id);
    }
}
