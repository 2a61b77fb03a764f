//! Answers by key: in this process, least recently used first out, and in the fleet's store if there is one.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

use super::in_background;
use crate::store::Fleet;
use crate::types::lock;

/// What an entry takes beyond its text: two copies of the key, and its slots in both maps.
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
}

impl Cache {
    pub(super) fn new(capacity: usize, fleet: Option<Arc<dyn Fleet>>) -> Self {
        Self { local: Mutex::new(Local { capacity, ..Local::default() }), fleet }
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

    fn get_local(&self, key: &str) -> Option<Cached> {
        lock(&self.local).get(key)
    }

    pub(crate) fn put(&self, key: &str, text: Arc<str>, keep: Duration) {
        let cached = Cached { text: Arc::clone(&text), seen_at: Instant::now(), age_when_seen: Duration::ZERO };
        lock(&self.local).put(key, cached);
        if let Some(fleet) = self.fleet.clone() {
            let key = key.to_owned();
            in_background(async move { fleet.cache_put(&key, &text, keep).await });
        }
    }
}

#[derive(Default)]
struct Local {
    capacity: usize,
    bytes: usize,
    uses: u64,
    /// Each with the number of its latest use.
    entries: HashMap<String, (Cached, u64)>,
    by_use: BTreeMap<u64, String>,
}

impl Local {
    fn get(&mut self, key: &str) -> Option<Cached> {
        let (cached, used) = self.entries.get_mut(key)?;
        self.uses += 1;
        let key = self.by_use.remove(&std::mem::replace(used, self.uses))?;
        self.by_use.insert(self.uses, key);
        Some(cached.clone())
    }

    fn put(&mut self, key: &str, cached: Cached) {
        self.remove(key);
        let size = cached.text.len() + ENTRY_OVERHEAD;
        if size > self.capacity {
            return;
        }
        while self.bytes + size > self.capacity
            && let Some((_, oldest)) = self.by_use.pop_first()
        {
            self.remove(&oldest);
        }
        self.bytes += size;
        self.uses += 1;
        self.by_use.insert(self.uses, key.to_owned());
        self.entries.insert(key.to_owned(), (cached, self.uses));
    }

    fn remove(&mut self, key: &str) {
        if let Some((cached, used)) = self.entries.remove(key) {
            self.bytes -= cached.text.len() + ENTRY_OVERHEAD;
            self.by_use.remove(&used);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_entry_makes_room_and_an_oversized_one_evicts_nothing() {
        let cache = Cache::new(2 * (ENTRY_OVERHEAD + 100), None);
        let put = |key, bytes| cache.put(key, "x".repeat(bytes).into(), Duration::MAX);
        put("a", 100);
        put("b", 100);
        cache.get_local("a");
        put("c", 100);
        put("huge", 1000);
        assert_eq!(["a", "b", "c", "huge"].map(|key| cache.get_local(key).is_some()), [true, false, true, false]);
    }
}
