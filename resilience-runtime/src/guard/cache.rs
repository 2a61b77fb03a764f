//! Answers by key: in this process, least recently used first out, and in the fleet's store if there is one.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use lru::LruCache;
use tokio::time::Instant;
use tokio_util::task::TaskTracker;

use crate::store::Fleet;
use crate::types::lock;

/// What an entry takes beyond its text: its key, and its place in the map.
const ENTRY_OVERHEAD: usize = 256;

#[derive(Clone, Debug)]
pub(crate) struct Cached {
    pub(crate) text: Arc<str>,
    /// An entry from the fleet can be older than this machine's clock, so its age is kept apart from the instant.
    seen_at: Instant,
    age_when_seen: Duration,
}

impl Cached {
    pub(crate) fn age(&self) -> Duration {
        self.age_when_seen.saturating_add(self.seen_at.elapsed())
    }
}

pub(crate) struct Cache {
    local: Mutex<Local>,
    fleet: Option<Arc<dyn Fleet>>,
    tasks: TaskTracker,
}

impl Cache {
    pub(super) fn new(capacity: usize, fleet: Option<Arc<dyn Fleet>>, tasks: TaskTracker) -> Self {
        Self { local: Mutex::new(Local { capacity, bytes: 0, entries: LruCache::unbounded() }), fleet, tasks }
    }

    /// The youngest entry. The fleet is asked only when this process has none younger than `fresh`.
    pub(crate) async fn get(&self, key: &str, fresh: Duration) -> Option<Cached> {
        if let Some(fleet) = &self.fleet
            && self.get_local(key).is_none_or(|local| local.age() >= fresh)
            && let Ok(Some((text, age))) = fleet.cache_get(key).await
        {
            let mut local = lock(&self.local);
            if local.get(key).is_none_or(|local| local.age() > age) {
                local.put(key, Cached { text: text.into(), seen_at: Instant::now(), age_when_seen: age });
            }
        }
        self.get_local(key)
    }

    /// Entries beyond a smaller capacity leave when the next one is put in.
    pub(crate) fn resize(&self, capacity: usize) {
        lock(&self.local).capacity = capacity;
    }

    fn get_local(&self, key: &str) -> Option<Cached> {
        lock(&self.local).get(key)
    }

    pub(crate) fn put(&self, key: &str, text: Arc<str>, keep: Duration) {
        let cached = Cached { text: Arc::clone(&text), seen_at: Instant::now(), age_when_seen: Duration::ZERO };
        lock(&self.local).put(key, cached);
        if let Some(store) = &self.fleet {
            let (fleet, key) = (Arc::clone(store), key.to_owned());
            store.spawn(Box::pin(
                self.tasks.track_future(async move { drop(fleet.cache_put(&key, &text, keep).await) }),
            ));
        }
    }
}

/// Bounded by the bytes that it holds.
struct Local {
    capacity: usize,
    bytes: usize,
    entries: LruCache<String, Cached>,
}

impl Local {
    fn get(&mut self, key: &str) -> Option<Cached> {
        self.entries.get(key).cloned()
    }

    fn put(&mut self, key: &str, cached: Cached) {
        let size = |cached: &Cached| cached.text.len() + ENTRY_OVERHEAD;
        self.bytes -= self.entries.pop(key).as_ref().map_or(0, size);
        if size(&cached) > self.capacity {
            return;
        }
        self.bytes += size(&cached);
        self.entries.put(key.to_owned(), cached);
        while self.bytes > self.capacity
            && let Some((_, oldest)) = self.entries.pop_lru()
        {
            self.bytes -= size(&oldest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_entry_makes_room_and_an_oversized_one_evicts_nothing() {
        let cache = Cache::new(2 * (ENTRY_OVERHEAD + 100), None, TaskTracker::new());
        let put = |key, bytes| cache.put(key, "x".repeat(bytes).into(), Duration::MAX);
        put("a", 100);
        put("b", 100);
        cache.get_local("a");
        put("c", 100);
        put("huge", 1000);
        assert_eq!(["a", "b", "c", "huge"].map(|key| cache.get_local(key).is_some()), [true, false, true, false]);
    }
}
