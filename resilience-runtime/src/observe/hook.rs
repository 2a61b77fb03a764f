//! A user's callback on a thread of its own, behind a bounded queue, so that it can neither slow nor fail a call.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};

use tokio::sync::oneshot;

use super::export::Exporter;
use crate::types::Failure;

pub(super) type Callback<T> = Arc<dyn Fn(&T) + Send + Sync>;

enum Queued<T> {
    Item { item: T, class: usize },
    Flush(oneshot::Sender<()>),
}

/// Dropping it lets the thread finish the queue and end.
pub(super) struct Hook<T> {
    name: &'static str,
    queue: mpsc::Sender<Queued<T>>,
    counts: Arc<Counts>,
    exporter: Exporter,
}

struct Counts {
    /// The room that is left in the queue for each class of item.
    room: Vec<AtomicUsize>,
    dropped: AtomicU64,
    panics: AtomicU64,
}

impl<T: Clone + Send + 'static> Hook<T> {
    pub(super) fn start(
        name: &'static str,
        callback: Callback<T>,
        classes: usize,
        room_of_each: usize,
        exporter: Exporter,
    ) -> Result<Self, Failure> {
        let (queue, queued) = mpsc::channel();
        let room = (0..classes).map(|_| AtomicUsize::new(room_of_each)).collect();
        let counts = Arc::new(Counts { room, dropped: AtomicU64::new(0), panics: AtomicU64::new(0) });
        let counted = Arc::clone(&counts);
        std::thread::Builder::new()
            .name(name.to_owned())
            .spawn(move || serve(queued, &*callback, &counted))
            .map_err(|error| Failure::config(format!("cannot start a thread for `{name}`: {error}")))?;
        Ok(Self { name, queue, counts, exporter })
    }

    pub(super) fn send(&self, class: usize, item: &T) {
        let has_room = self.counts.room[class].fetch_update(Relaxed, Relaxed, |room| room.checked_sub(1)).is_ok();
        if has_room && self.queue.send(Queued::Item { item: item.clone(), class }).is_ok() {
            return;
        }
        self.exporter.dropped(self.name);
        let dropped = self.counts.dropped.fetch_add(1, Relaxed) + 1;
        if dropped.is_power_of_two() {
            tracing::warn!(dropped, "`{}` is too slow, and its queue is full", self.name);
        }
    }

    pub(super) async fn flush(&self) {
        let (reached, waiting) = oneshot::channel();
        _ = self.queue.send(Queued::Flush(reached));
        _ = waiting.await;
    }

    pub(super) fn dropped(&self) -> u64 {
        self.counts.dropped.load(Relaxed)
    }

    pub(super) fn panics(&self) -> u64 {
        self.counts.panics.load(Relaxed)
    }
}

fn serve<T>(queue: mpsc::Receiver<Queued<T>>, callback: &dyn Fn(&T), counts: &Counts) {
    for queued in queue {
        match queued {
            Queued::Item { item, class } => {
                if catch_unwind(AssertUnwindSafe(|| callback(&item))).is_err() {
                    counts.panics.fetch_add(1, Relaxed);
                }
                counts.room[class].fetch_add(1, Relaxed);
            }
            Queued::Flush(reached) => _ = reached.send(()),
        }
    }
}
