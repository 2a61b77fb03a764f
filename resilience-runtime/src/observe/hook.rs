//! A user's callback on a thread of its own, behind a bounded queue, so that it can neither slow nor fail a call.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{
    AtomicU64, AtomicUsize,
    Ordering::{Acquire, Relaxed, Release},
};
use std::sync::{Arc, mpsc};

use arc_swap::ArcSwap;
use tokio::sync::oneshot;

use super::export::Exporter;
use crate::types::Failure;

pub(super) type Callback<T> = Arc<dyn Fn(&T) + Send + Sync>;

enum Queued<T> {
    Item {
        item: T,
        class: usize,
    },
    Flush(oneshot::Sender<()>),
    /// The callback for the items that follow.
    Use(Callback<T>),
}

/// The hooks of one kind. A reload gives their threads new callbacks, so no queued item is lost.
pub(super) struct Hooks<T> {
    name: &'static str,
    classes: usize,
    room_of_each: usize,
    exporter: Exporter,
    threads: ArcSwap<Vec<Arc<Hook<T>>>>,
    /// How many of the threads are in use.
    active: AtomicUsize,
}

impl<T: Clone + Send + 'static> Hooks<T> {
    pub(super) fn new(name: &'static str, classes: usize, room_of_each: usize, exporter: Exporter) -> Self {
        Self { name, classes, room_of_each, exporter, threads: ArcSwap::default(), active: AtomicUsize::new(0) }
    }

    /// Starts threads until there are `count`. It is the part of a change that can fail.
    pub(super) fn prepare(&self, count: usize) -> Result<(), Failure> {
        let mut threads = Vec::clone(&self.threads.load());
        while threads.len() < count {
            threads.push(Arc::new(Hook::start(self.name, self.classes, self.room_of_each, self.exporter)?));
        }
        self.threads.store(Arc::new(threads));
        Ok(())
    }

    /// With no callbacks, those in use stay.
    pub(super) fn replace(&self, callbacks: Vec<Callback<T>>) {
        let count = callbacks.len();
        for (hook, callback) in self.threads.load().iter().zip(callbacks) {
            _ = hook.queue.send(Queued::Use(callback));
        }
        if count > 0 {
            self.active.store(count, Release);
        }
    }

    #[inline]
    pub(super) fn send(&self, class: usize, item: &T) {
        let active = self.active.load(Acquire);
        if active > 0 {
            self.threads.load().iter().take(active).for_each(|hook| hook.send(class, item));
        }
    }

    pub(super) async fn flush(&self) {
        for hook in self.threads.load_full().iter() {
            hook.flush().await;
        }
    }

    pub(super) fn dropped(&self) -> u64 {
        self.threads.load().iter().map(|hook| hook.counts.dropped.load(Relaxed)).sum()
    }

    pub(super) fn panics(&self) -> u64 {
        self.threads.load().iter().map(|hook| hook.counts.panics.load(Relaxed)).sum()
    }
}

/// Dropping it lets the thread finish the queue and end.
struct Hook<T> {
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
    fn start(name: &'static str, classes: usize, room_of_each: usize, exporter: Exporter) -> Result<Self, Failure> {
        let (queue, queued) = mpsc::channel();
        let room = (0..classes).map(|_| AtomicUsize::new(room_of_each)).collect();
        let counts = Arc::new(Counts { room, dropped: AtomicU64::new(0), panics: AtomicU64::new(0) });
        let counted = Arc::clone(&counts);
        std::thread::Builder::new()
            .name(name.to_owned())
            .spawn(move || serve(queued, &counted))
            .map_err(|error| Failure::config(format!("cannot start a thread for `{name}`: {error}")))?;
        Ok(Self { name, queue, counts, exporter })
    }

    fn send(&self, class: usize, item: &T) {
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

    async fn flush(&self) {
        let (reached, waiting) = oneshot::channel();
        _ = self.queue.send(Queued::Flush(reached));
        _ = waiting.await;
    }
}

fn serve<T>(queue: mpsc::Receiver<Queued<T>>, counts: &Counts) {
    let mut callback: Callback<T> = Arc::new(|_| ());
    for queued in queue {
        match queued {
            Queued::Item { item, class } => {
                if catch_unwind(AssertUnwindSafe(|| callback(&item))).is_err() {
                    counts.panics.fetch_add(1, Relaxed);
                }
                counts.room[class].fetch_add(1, Relaxed);
            }
            Queued::Flush(reached) => _ = reached.send(()),
            Queued::Use(next) => callback = next,
        }
    }
}
