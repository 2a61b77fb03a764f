//! Shared state by key, which forgets what nobody needs, since tenants and model names come and go without bound.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::types::lock;

const FEW: usize = 64;
const SMALL: usize = 256;

pub(crate) trait Idle {
    /// Whether a new value would behave the same.
    fn is_idle(&self) -> bool {
        true
    }
}

pub(crate) struct Registry<K, V>(Mutex<Entries<K, V>>);

struct Entries<K, V> {
    /// Each with whether it has been asked for since [`Registry::forget_unused`] last ran.
    map: BTreeMap<K, (Arc<V>, bool)>,
    sweep_at: usize,
}

impl<K, V> Default for Registry<K, V> {
    fn default() -> Self {
        Self(Mutex::new(Entries { map: BTreeMap::new(), sweep_at: SMALL }))
    }
}

impl<K: Ord, V: Idle> Registry<K, V> {
    pub(crate) fn find(&self, key: &K) -> Option<Arc<V>> {
        lock(&self.0).map.get(key).map(|(value, _)| Arc::clone(value))
    }

    pub(crate) fn get(&self, key: K, make: impl FnOnce() -> V) -> Arc<V> {
        let mut entries = lock(&self.0);
        let (value, used) = entries.map.entry(key).or_insert_with(|| (Arc::new(make()), true));
        *used = true;
        let value = Arc::clone(value);
        if entries.map.len() >= entries.sweep_at {
            entries.map.retain(|_, (value, _)| is_needed(value));
            entries.sweep_at = SMALL.max(entries.map.len() * 2);
        }
        value
    }

    pub(crate) fn all(&self) -> Vec<Arc<V>> {
        lock(&self.0).map.values().map(|(value, _)| Arc::clone(value)).collect()
    }

    /// For values that cost something to keep even when no more are added. A few are always kept.
    pub(crate) fn forget_unused(&self) {
        let map = &mut lock(&self.0).map;
        if map.len() > FEW {
            map.retain(|_, (value, used)| std::mem::take(used) || is_needed(value));
        }
    }
}

fn is_needed<V: Idle>(value: &Arc<V>) -> bool {
    Arc::strong_count(value) > 1 || !value.is_idle()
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
        assert!(registry.all().len() <= SMALL);
        assert!(Arc::ptr_eq(&held, &registry.find(&0).unwrap()) && registry.find(&1).is_some());
    }

    #[test]
    fn a_crowd_is_forgotten_once_it_goes_unused() {
        let registry = Registry::default();
        (0..200).for_each(|key| drop(registry.get(key, || true)));
        registry.forget_unused();
        registry.get(7, || true);
        registry.forget_unused();
        assert!(registry.all().len() == 1 && registry.find(&7).is_some());
    }
}
