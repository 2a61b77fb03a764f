//! The keys of each table of the file, apart from those of a model.

use super::model::model;
use super::reader::{Entry, Reader};
use crate::config::model::normal_provider;
use crate::config::url;
use crate::keys::names::{shared_keys, unshared};
use crate::keys::table;
use crate::text::secret;
use crate::{BreakerKeys, BulkheadSpec, Config, Keys, Limits, RetryBudget, Rules, StoreSpec, Value};

/// Matches each entry against the keys of its table, which are thereby also the names to suggest.
macro_rules! read_keys {
    ($reader:ident, $entry:ident in $entries:expr, { $($key:literal => $read:expr,)* }) => {
        for $entry in $entries {
            match $entry.key {
                $($key => $read,)*
                _ => $reader.unknown($entry, &[$($key),*]),
            }
        }
    };
}
pub(super) use read_keys;

pub(super) fn config(reader: &mut Reader, entries: &[Entry<'_>]) -> Config {
    let mut config = Config::default();
    read_keys!(reader, entry in entries, {
        "default" => config.default = reader.read(entry, Value::name),
        "models" => config.models = named(reader, entry, model),
        "pools" => config.pools = named(reader, entry, super::pool::pool),
        "budgets" => config.budgets = named(reader, entry, super::budget::budget),
        "currency" => config.currency = reader.read(entry, Value::name),
        "defaults" => config.defaults = keys(reader, entry),
        "policies" => config.policies = named(reader, entry, keys),
        "functions" => config.functions = named(reader, entry, keys),
        // Each profile is read laid over the rest of the file.
        "profiles" => reader.table(entry).iter().for_each(|profile| drop(reader.table(profile))),
        "bulkheads" => config.bulkheads = named(reader, entry, bulkhead),
        "breaker" => config.breaker = breaker(reader, entry),
        "retry_budget" => config.retry_budget = Some(retry_budget(reader, entry)),
        "limits" => config.limits = limits(reader, entry),
        "store" => config.store = store(reader, entry),
        "rules" => config.rules = rules(reader, entry),
    });
    config
}

/// A table whose keys are names that the user chose.
fn named<T, C: FromIterator<(String, T)>>(
    reader: &mut Reader,
    table: &Entry<'_>,
    read: fn(&mut Reader, &Entry<'_>) -> T,
) -> C {
    reader.table(table).iter().map(|entry| (entry.key.to_owned(), read(reader, entry))).collect()
}

/// Leaves the built-in value in place when the written one could not be read.
fn set<T>(field: &mut T, value: Option<T>) {
    if let Some(value) = value {
        *field = value;
    }
}

fn keys(reader: &mut Reader, table: &Entry<'_>) -> Keys {
    let mut keys = Keys::default();
    for entry in &reader.table(table) {
        if let Some(message) = unshared(entry.key) {
            reader.refuse(entry, message);
        } else if table::find(entry.key).is_some() {
            reader.read_items(entry, |value| keys.set(entry.key, value));
        } else {
            reader.unknown(entry, &shared_keys().collect::<Vec<_>>());
        }
    }
    keys
}

fn bulkhead(reader: &mut Reader, table: &Entry<'_>) -> BulkheadSpec {
    let (mut max_concurrency, mut max_queue) = (None, None);
    read_keys!(reader, entry in &reader.table(table), {
        "max_concurrency" => max_concurrency = reader.read(entry, Value::count),
        "max_queue" => max_queue = reader.read(entry, Value::count),
    });
    if max_concurrency.is_none() {
        reader.require(table, "max_concurrency");
    }
    BulkheadSpec { max_concurrency: max_concurrency.unwrap_or_default(), max_queue }
}

pub(super) fn breaker(reader: &mut Reader, table: &Entry<'_>) -> BreakerKeys {
    let mut keys = BreakerKeys::default();
    read_keys!(reader, entry in &reader.table(table), {
        "enabled" => keys.enabled = reader.read(entry, Value::flag),
        "consecutive" => keys.consecutive = reader.read(entry, Value::count),
        "window" => keys.window = reader.read(entry, Value::count),
        "failure_rate" => keys.failure_rate = reader.read(entry, Value::number),
        "cooldown" => keys.cooldown = reader.read(entry, Value::duration),
    });
    keys
}

fn retry_budget(reader: &mut Reader, table: &Entry<'_>) -> RetryBudget {
    let mut budget = RetryBudget::default();
    read_keys!(reader, entry in &reader.table(table), {
        "base" => set(&mut budget.base, reader.read(entry, Value::count)),
        "ratio" => set(&mut budget.ratio, reader.read(entry, Value::number)),
    });
    budget
}

fn limits(reader: &mut Reader, table: &Entry<'_>) -> Limits {
    let mut limits = Limits::default();
    read_keys!(reader, entry in &reader.table(table), {
        "reply_bytes" => set(&mut limits.reply_bytes, reader.read(entry, Value::size)),
        "tool_result_bytes" => set(&mut limits.tool_result_bytes, reader.read(entry, Value::size)),
        "cache_bytes" => set(&mut limits.cache_bytes, reader.read(entry, Value::size)),
    });
    limits
}

fn store(reader: &mut Reader, table: &Entry<'_>) -> StoreSpec {
    let mut store = StoreSpec::default();
    read_keys!(reader, entry in &reader.table(table), {
        "url" => store.url = public_url(reader, entry),
        "url_env" => store.url_env = reader.read(entry, Value::name),
        "ca_file" => store.ca_file = reader.read(entry, Value::name),
        "prefix" => set(&mut store.prefix, reader.read(entry, Value::name)),
        "lease" => set(&mut store.lease, reader.read(entry, Value::duration)),
        "retention" => set(&mut store.retention, reader.read(entry, Value::duration)),
        "memory_bytes" => set(&mut store.memory_bytes, reader.read(entry, Value::size)),
        "allow_volatile" => set(&mut store.allow_volatile, reader.read(entry, Value::flag)),
    });
    store
}

/// A URL that holds no credential.
pub(super) fn public_url(reader: &mut Reader, entry: &Entry<'_>) -> Option<String> {
    let url = url::normal(&reader.read(entry, Value::text)?);
    if !url.starts_with("sqlite://") && secret::url_holds_secret(&url) {
        reader.refuse_secret(entry);
        return None;
    }
    Some(url)
}

fn rules(reader: &mut Reader, table: &Entry<'_>) -> Rules {
    let mut rules = Rules::default();
    let providers = |value: &Value| {
        table::list("allowed_providers", value, |item, key| item.text(key).map(|name| normal_provider(&name)))
    };
    read_keys!(reader, entry in &reader.table(table), {
        "max_deadline" => rules.max_deadline = reader.read(entry, Value::duration),
        "max_attempts" => rules.max_attempts = reader.read(entry, Value::count),
        "require_fallback" => set(&mut rules.require_fallback, reader.read(entry, Value::flag)),
        "require_degrade" => set(&mut rules.require_degrade, reader.read(entry, Value::flag)),
        "require_idempotency_key" => rules.require_idempotency_key = reader.read(entry, Value::flag),
        "require_approval" => set(&mut rules.require_approval, reader.read(entry, Value::flag)),
        "distinct_providers" => set(&mut rules.distinct_providers, reader.read(entry, Value::flag)),
        "forbid_retired_by" => rules.forbid_retired_by = reader.read(entry, Value::name),
        "forbid_adaptation" => set(&mut rules.forbid_adaptation, reader.read(entry, Value::flag)),
        "allowed_providers" => rules.allowed_providers = reader.read_items(entry, providers),
    });
    rules
}
