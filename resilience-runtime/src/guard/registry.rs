//! Shared state by key, which forgets what nobody needs, since tenants and model names come and go without bound.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::types::lock;

const SMALL: usize = 256;

pub(crate) trait Idle {
    /// Whether a new value would behave the same.
    fn is_idle(&self) -> bool {
        true
    }
}

pub(crate) struct Registry<K, V>(Mutex<Entries<K, V>>);

struct Entries<K, V> {
    map: BTreeMap<K, Arc<V>>,
    sweep_at: usize,
}

impl<K, V> Default for Registry<K, V> {
    fn default() -> Self {
        Self(Mutex::new(Entries { map: BTreeMap::new(), sweep_at: SMALL }))
    }
}

impl<K: Ord, V: Idle> Registry<K, V> {
    pub(crate) fn find(&self, key: &K) -> Option<Arc<V>> {
        lock(&self.0).map.get(key).cloned()
    }

    pub(crate) fn get(&self, key: K, make: impl FnOnce() -> V) -> Arc<V> {
        let mut entries = lock(&self.0);
        let value = Arc::clone(entries.map.entry(key).or_insert_with(|| Arc::new(make())));
        if entries.map.len() >= entries.sweep_at {
            entries.map.retain(|_, value| Arc::strong_count(value) > 1 || !value.is_idle());
            entries.sweep_at = SMALL.max(entries.map.len() * 2);
        }
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Idle for bool {
        fn is_idle(&self) -> bool {
            *self
        }
    }

    #[test]
    fn only_what_is_idle_and_unheld_is_forgotten() {
        let registry = Registry::default();
        let held = registry.get(0, || true);
        registry.get(1, || false);
        (2..10_000).for_each(|key| drop(registry.get(key, || true)));
        assert!(lock(&registry.0).map.len() <= SMALL);
        assert!(Arc::ptr_eq(&held, &registry.find(&0).unwrap()) && registry.find(&1).is_some());
    }
}
