//! The counts behind `Client::stats`. A plan looks its meters up once, and calls only add to atomics.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use arc_swap::ArcSwap;
use resilience_policy::{Config, ModelSpec};

use super::export::{FunctionSeries, ModelSeries};
use super::histogram::Histogram;
use super::stats::{BreakerState, FunctionStats, ModelStats};
use super::{Observer, names, timeouts};
use crate::types::{Report, Usage};

// Names can be made at run time, so those past these limits share one meter.
const MOST_FUNCTIONS: usize = 256;
const MOST_MODELS: usize = 64;
const LONGEST_NAME: usize = 256;
const OTHER: &str = "other";

/// Where the calls of one plan are counted.
pub(crate) struct Meters {
    pub(super) function: Arc<FunctionMeter>,
    /// One for each link of the chain.
    pub(super) models: Vec<Arc<ModelMeter>>,
}

/// Meters by name. It is read without a lock.
pub(super) struct Table<M>(ArcSwap<BTreeMap<String, Arc<M>>>);

impl<M> Default for Table<M> {
    fn default() -> Self {
        Self(ArcSwap::default())
    }
}

impl<M> Table<M> {
    /// `None` if the name is new and the table holds `most` already.
    fn get(&self, name: &str, most: usize, make: impl Fn() -> M) -> Option<Arc<M>> {
        loop {
            let known = self.0.load();
            if let Some(meter) = known.get(name) {
                return Some(Arc::clone(meter));
            }
            if known.len() >= most {
                return None;
            }
            let mut grown = BTreeMap::clone(&known);
            grown.insert(name.to_owned(), Arc::new(make()));
            self.0.compare_and_swap(&known, Arc::new(grown));
        }
    }

    fn get_always(&self, name: &str, make: impl Fn() -> M) -> Arc<M> {
        self.get(name, usize::MAX, &make).unwrap_or_else(|| Arc::new(make()))
    }

    fn get_if_room(&self, name: &str, most: usize, make: impl Fn() -> M) -> Option<Arc<M>> {
        self.get(name, if name.len() > LONGEST_NAME { 0 } else { most }, make)
    }

    pub(super) fn all(&self) -> Arc<BTreeMap<String, Arc<M>>> {
        self.0.load_full()
    }
}

impl Observer {
    pub(super) fn function_meter(&self, name: &str) -> Arc<FunctionMeter> {
        let own = self.functions.get_if_room(name, MOST_FUNCTIONS, || FunctionMeter::new(name));
        own.unwrap_or_else(|| self.functions.get_always(OTHER, || FunctionMeter::new(OTHER)))
    }

    /// An alias always has a meter of its own, since the client's settings bound those.
    pub(super) fn model_meter(&self, label: &str, spec: &ModelSpec, is_alias: bool) -> Arc<ModelMeter> {
        let make = || ModelMeter::of(label, spec);
        if is_alias {
            return self.models.get_always(label, make);
        }
        self.models.get_if_room(label, MOST_MODELS, make).unwrap_or_else(|| self.other_models())
    }

    /// After a reload, an alias that has gone loses its meter, and one that names another model starts afresh.
    pub(crate) fn follow_reload(&self, old: &Config, new: &Config) {
        self.models.0.rcu(|meters| {
            let mut meters = BTreeMap::clone(meters);
            for (alias, was) in &old.models {
                match new.models.get(alias) {
                    Some(is) if (&is.provider, &is.name) == (&was.provider, &was.name) => {}
                    Some(is) => drop(meters.insert(alias.clone(), Arc::new(ModelMeter::of(alias, is)))),
                    None => drop(meters.remove(alias)),
                }
            }
            meters
        });
    }

    /// Names an alias's meter after the operator's model, before a tenant's model of that alias can.
    pub(crate) fn register_alias(&self, alias: &str, spec: &ModelSpec) {
        self.model_meter(alias, spec, true);
    }

    pub(super) fn other_models(&self) -> Arc<ModelMeter> {
        self.models.get_always(OTHER, || ModelMeter::new(ModelSeries::new(OTHER, OTHER, OTHER)))
    }
}

/// How a call ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Primary,
    Fallback,
    Cache,
    Replay,
    Stale,
    Degraded,
    Error,
    Dropped,
}

impl Ending {
    pub(super) const NAMES: [&str; 8] =
        ["primary", "fallback", "cache", "replay", "stale", "degraded", "error", "dropped"];

    pub(super) fn as_str(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

pub(super) struct FunctionMeter {
    endings: [AtomicU64; Ending::NAMES.len()],
    repaired: AtomicU64,
    /// In the order of the fields of [`Usage`].
    tokens: [AtomicU64; 5],
    /// The bits of an `f64`.
    cost: AtomicU64,
    unknown_costs: AtomicU64,
    pub(super) series: FunctionSeries,
}

impl FunctionMeter {
    fn new(name: &str) -> Self {
        let (endings, tokens, [repaired, cost, unknown_costs]) = Default::default();
        Self { endings, repaired, tokens, cost, unknown_costs, series: FunctionSeries::new(name) }
    }

    pub(super) fn count_usage(&self, report: &Report) {
        let Usage { input_tokens, output_tokens, cached_tokens, cache_write_tokens, reasoning_tokens } = report.usage;
        let used = [input_tokens, output_tokens, cached_tokens, cache_write_tokens, reasoning_tokens];
        for (total, tokens) in self.tokens.iter().zip(used).filter(|(_, tokens)| *tokens > 0) {
            // Capped, so that a provider's absurd count cannot wrap the total around.
            total.fetch_add(tokens.min(u32::MAX.into()), Relaxed);
        }
        let known = report.cost.unwrap_or_else(|| {
            self.unknown_costs.fetch_add(1, Relaxed);
            report.attempts.iter().filter_map(|attempt| attempt.cost).sum()
        });
        if known > 0.0 {
            _ = self.cost.fetch_update(Relaxed, Relaxed, |bits| Some((f64::from_bits(bits) + known).to_bits()));
        }
    }

    pub(super) fn count(&self, ending: Ending, was_repaired: bool) {
        self.endings[ending as usize].fetch_add(1, Relaxed);
        if was_repaired {
            self.repaired.fetch_add(1, Relaxed);
        }
    }

    /// `None` until a call has finished.
    pub(super) fn read(&self) -> Option<FunctionStats> {
        let endings = self.endings.each_ref().map(|count| count.load(Relaxed));
        let calls: u64 = endings.iter().sum();
        let [_, fallbacks, cached, replayed, stale, degraded, errors, dropped] = endings;
        let finished = calls - dropped;
        let repaired = self.repaired.load(Relaxed).min(finished);
        let rate = |count: u64| count as f64 / finished.max(1) as f64;
        let [input_tokens, output_tokens, cached_tokens, cache_write_tokens, reasoning_tokens] =
            self.tokens.each_ref().map(|count| count.load(Relaxed));
        (calls > 0).then(|| FunctionStats {
            availability: if finished == 0 { 1.0 } else { rate(finished - errors) },
            fallback_rate: rate(fallbacks),
            repair_rate: rate(repaired),
            degraded_rate: rate(degraded + stale),
            calls,
            errors,
            fallbacks,
            repaired,
            degraded,
            stale,
            cached,
            replayed,
            dropped,
            usage: Usage { input_tokens, output_tokens, cached_tokens, cache_write_tokens, reasoning_tokens },
            cost: f64::from_bits(self.cost.load(Relaxed)),
            unknown_costs: self.unknown_costs.load(Relaxed),
        })
    }
}

pub(super) struct ModelMeter {
    requests: AtomicU64,
    failures: AtomicU64,
    skips: AtomicU64,
    pub(super) first_token: Histogram,
    pub(super) longest_gap: Histogram,
    pub(super) total: Histogram,
    pub(super) series: ModelSeries,
}

impl ModelMeter {
    fn of(label: &str, spec: &ModelSpec) -> Self {
        Self::new(ModelSeries::new(label, names::provider(&spec.provider), &spec.name))
    }

    fn new(series: ModelSeries) -> Self {
        let ([requests, failures, skips], [first_token, longest_gap, total]) = Default::default();
        Self { requests, failures, skips, first_token, longest_gap, total, series }
    }

    pub(super) fn count_request(&self) {
        self.requests.fetch_add(1, Relaxed);
    }

    pub(super) fn count_failure(&self, was_skipped: bool) {
        (if was_skipped { &self.skips } else { &self.failures }).fetch_add(1, Relaxed);
    }

    pub(super) fn read(&self, breaker: Option<BreakerState>) -> ModelStats {
        let [failures, skips, requests] = [&self.failures, &self.skips, &self.requests].map(|n| n.load(Relaxed));
        let [first_token, longest_gap, total] =
            [&self.first_token, &self.longest_gap, &self.total].map(Histogram::read);
        let timeouts = timeouts::suggest(&first_token, &longest_gap, &total);
        ModelStats { breaker, requests, failures, skips, first_token, longest_gap, total, timeouts }
    }
}
