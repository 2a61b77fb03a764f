//! A limit on concurrent calls, with a bounded queue that is served in order of arrival.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Idle;
use crate::ErrorKind;
use crate::types::Failure;

pub(crate) struct Bulkhead {
    places: Arc<Semaphore>,
    queue: Semaphore,
    spec: resilience_policy::Bulkhead,
}

impl Idle for Bulkhead {}

impl Bulkhead {
    pub(super) fn new(spec: &resilience_policy::Bulkhead) -> Self {
        let semaphore = |permits: u32| Semaphore::new((permits as usize).min(Semaphore::MAX_PERMITS));
        Self { places: Arc::new(semaphore(spec.max_concurrency)), queue: semaphore(spec.max_queue), spec: spec.clone() }
    }

    /// A place, if one is free and nobody is waiting for it.
    pub(crate) fn try_enter(&self) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.places).try_acquire_owned().ok()
    }

    /// Waits for a place. A `patient` caller waits even when the queue is full, and takes up no room in it.
    pub(crate) async fn queue(&self, patient: bool) -> Result<OwnedSemaphorePermit, Failure> {
        let _in_queue = if patient { None } else { Some(self.queue.try_acquire().map_err(|_| self.full())?) };
        Arc::clone(&self.places).acquire_owned().await.map_err(|_| self.full())
    }

    fn full(&self) -> Failure {
        let resilience_policy::Bulkhead { shared, max_concurrency, max_queue } = &self.spec;
        let name = shared.as_ref().map_or("the function's bulkhead".to_owned(), |name| format!("bulkhead `{name}`"));
        let message = format!(
            "{name} has {max_concurrency} calls running and {max_queue} queued; \
             raise `max_concurrency` or `max_queue`, or set `when_busy = wait`"
        );
        Failure::new(ErrorKind::BulkheadFull, message)
    }
}
