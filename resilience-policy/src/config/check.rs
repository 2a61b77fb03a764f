//! The checks on a whole configuration, whether it was read from a file or built in code.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use super::model::unknown_provider;
use super::url::{bad_base_url, bad_store_url};
use crate::keys::extras::{RESERVED_BODY_FIELDS, bad_header_name};
use crate::keys::names::unshared;
use crate::range::{self, CONCURRENCY, LONGEST_CLOCK, LONGEST_DEADLINE, POSITIVE, QUEUE, RETRIES};
use crate::resolve::check_table;
use crate::text::duration::LONGEST;
use crate::text::{secret, shown};
use crate::{BreakerKeys, Config, Keys, Limits, ModelSpec, Rules, StoreSpec};

/// A mistake, and the key that has it.
pub(crate) struct Fault {
    /// The names of the enclosing tables, then of the key.
    pub path: Vec<String>,
    pub item: Option<usize>,
    pub message: String,
}

impl Fault {
    /// The message, after the name of its table.
    pub(crate) fn text(&self) -> String {
        match self.path.split_last() {
            Some((_, table)) if !table.is_empty() => {
                let table: Vec<_> = table.iter().map(|name| shown(name)).collect();
                format!("in [{}], {}", table.join("."), self.message)
            }
            _ => self.message.clone(),
        }
    }
}

impl Config {
    /// Every mistake in this configuration, each with its table and the fix.
    #[must_use]
    pub fn check(&self) -> Vec<String> {
        self.faults().iter().map(Fault::text).collect()
    }

    pub(crate) fn faults(&self) -> Vec<Fault> {
        let mut faults = Vec::new();
        let mut root = Table { path: Vec::new(), faults: &mut faults };
        if let Some(Err(why)) =
            self.default.as_ref().filter(|label| !self.pools.contains_key(*label)).map(|label| self.model(label))
        {
            root.report("default", Some(format!("`default`: {why}")));
        }
        for (alias, spec) in &self.models {
            root.child("models").child(alias).model(spec);
        }
        root.child("defaults").keys(&self.defaults, self);
        for (name, keys) in &self.policies {
            root.child("policies").child(name).keys(keys, self);
        }
        for (name, keys) in &self.functions {
            root.child("functions").child(name).keys(keys, self);
        }
        for (name, bulkhead) in &self.bulkheads {
            let mut bulkheads = root.child("bulkheads");
            let mut table = bulkheads.child(name);
            table.within("max_concurrency", Some(bulkhead.max_concurrency), &CONCURRENCY);
            table.within("max_queue", bulkhead.max_queue, &QUEUE);
        }
        root.child("breaker").breaker(&self.breaker);
        root.child("retry_budget").within("ratio", self.retry_budget.map(|budget| budget.ratio), &(0.0..=1_000.0));
        root.child("limits").limits(&self.limits);
        root.child("store").store(&self.store);
        root.child("rules").rules(&self.rules);
        faults.extend(self.pool_faults());
        faults.extend(self.budget_faults());
        faults
    }
}

struct Table<'a> {
    path: Vec<&'a str>,
    faults: &'a mut Vec<Fault>,
}

impl Table<'_> {
    fn child<'b>(&'b mut self, name: &'b str) -> Table<'b> {
        Table { path: [self.path.as_slice(), &[name]].concat(), faults: self.faults }
    }

    fn report_item(&mut self, key: &str, item: Option<usize>, message: Option<String>) {
        if let Some(message) = message {
            let path = self.path.iter().chain([&key]).map(|name| (*name).to_owned()).collect();
            self.faults.push(Fault { path, item, message });
        }
    }

    fn report(&mut self, key: &str, message: Option<String>) {
        self.report_item(key, None, message);
    }

    fn within<T: PartialOrd + Display>(&mut self, key: &str, value: Option<T>, range: &RangeInclusive<T>) {
        self.report(key, value.and_then(|value| range::within(key, &value, range)));
    }

    fn duration(&mut self, key: &str, value: Option<Duration>, most: Duration) {
        self.report(key, value.and_then(|value| range::at_most(key, &value, most)));
    }

    fn not_blank(&mut self, key: &str, value: Option<&str>) {
        self.report(key, value.and_then(|value| range::not_blank(key, value)));
    }

    fn variable(&mut self, key: &str, name: Option<&str>, example: &str) {
        let is_name = |name: &str| {
            name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                && !secret::may_hold_key(name)
        };
        let message = name.filter(|name| !is_name(name)).map(|_| {
            format!(
                "`{}` takes the name of an environment variable, such as \"{example}\", and never the secret itself",
                shown(key)
            )
        });
        self.report(key, message);
    }

    fn model(&mut self, spec: &ModelSpec) {
        let provider = match spec.provider.trim() {
            "" => Some("`provider` is missing: add one, as in `provider = \"openai\"`".to_owned()),
            provider => unknown_provider(provider),
        };
        self.report("provider", provider);
        if spec.name.trim().is_empty() {
            self.report("name", Some("`name` is missing: add the name that the provider gives the model".to_owned()));
        }
        self.report("name", spec.check_name().err());
        self.report("base_url", spec.base_url.as_deref().and_then(bad_base_url));
        self.variable("api_key_env", spec.api_key_env.as_deref(), "OPENAI_API_KEY");
        self.not_blank("ca_file", spec.ca_file.as_deref());
        self.not_blank("api_version", spec.api_version.as_deref());
        self.not_blank("reasoning_effort", spec.reasoning_effort.as_deref());
        self.within("batch_size", spec.batch_size, &POSITIVE);
        self.duration("timeout_first_token", spec.timeout_first_token, LONGEST_CLOCK);
        self.duration("timeout_idle", spec.timeout_idle, LONGEST_CLOCK);
        self.duration("timeout_thinking", spec.timeout_thinking, LONGEST_CLOCK);
        self.within("retries", spec.retries, &RETRIES);
        self.within("requests_per_minute", spec.requests_per_minute, &POSITIVE);
        self.within("tokens_per_minute", spec.tokens_per_minute, &POSITIVE);
        self.child("breaker").breaker(&spec.breaker);
        self.extras(spec);
        for (key, message) in spec.catalogue_mistakes().into_iter().chain(spec.cloud_mistakes()) {
            self.report(key, Some(message));
        }
        if let Some(price) = spec.price {
            let mut table = self.child("price");
            table.within("input", Some(price.input), &(0.0..=1e12));
            table.within("output", Some(price.output), &(0.0..=1e12));
            table.within("cached_input", price.cached_input, &(0.0..=1e12));
            table.within("cache_write", price.cache_write, &(0.0..=1e12));
        }
    }

    /// The headers and body fields that a model adds to its requests.
    fn extras(&mut self, spec: &ModelSpec) {
        for (name, value) in &spec.headers {
            let bad_value = || {
                value
                    .contains(|c: char| c.is_control() && c != '\t')
                    .then(|| format!("the value of `{}` must be one line with no control characters", shown(name)))
            };
            self.child("headers").report(name, bad_header_name(name).or_else(bad_value));
        }
        for (name, variable) in &spec.headers_env {
            let mut table = self.child("headers_env");
            table.report(name, bad_header_name(name));
            table.variable(name, Some(variable), "GATEWAY_TOKEN");
        }
        for (field, _) in spec.body.iter().filter(|(field, _)| RESERVED_BODY_FIELDS.contains(&field.as_str())) {
            self.child("body")
                .report(field, Some(format!("`{field}` is written by the runtime: remove it from `body`")));
        }
    }

    fn keys(&mut self, keys: &Keys, config: &Config) {
        let own =
            [("policy", keys.policy.is_some()), ("name", keys.name.is_some()), ("exempt", !keys.exempt.is_empty())];
        for (key, _) in own.into_iter().filter(|(_, is_set)| *is_set) {
            self.report(key, unshared(key));
        }
        for problem in check_table(keys, config) {
            self.report_item(problem.key.unwrap_or_default(), problem.item, Some(problem.message));
        }
    }

    fn breaker(&mut self, keys: &BreakerKeys) {
        self.within("consecutive", keys.consecutive, &POSITIVE);
        self.within("window", keys.window, &(1..=1_000_000));
        self.within("failure_rate", keys.failure_rate, &(0.0..=1.0));
        self.duration("cooldown", keys.cooldown, LONGEST_CLOCK);
    }

    fn limits(&mut self, limits: &Limits) {
        self.within("reply_bytes", Some(limits.reply_bytes), &(1..=1 << 30));
        self.within("tool_result_bytes", Some(limits.tool_result_bytes), &(1..=1 << 30));
        self.within("cache_bytes", Some(limits.cache_bytes as u64), &(1..=1 << 40));
    }

    fn store(&mut self, store: &StoreSpec) {
        self.report("url", store.url.as_deref().and_then(bad_store_url));
        if store.url.is_some() && store.url_env.is_some() {
            self.report("url_env", Some("`url` and `url_env` both say where the store is: keep one".to_owned()));
        } else {
            self.variable("url_env", store.url_env.as_deref(), "REDIS_URL");
        }
        self.within("memory_bytes", Some(store.memory_bytes as u64), &(1..=1 << 40));
        self.not_blank("ca_file", store.ca_file.as_deref());
        self.not_blank("prefix", Some(&store.prefix));
        self.duration("lease", Some(store.lease), LONGEST_CLOCK);
        self.duration("retention", Some(store.retention), LONGEST);
    }

    fn rules(&mut self, rules: &Rules) {
        self.duration("max_deadline", rules.max_deadline, LONGEST_DEADLINE);
        self.within("max_attempts", rules.max_attempts, &POSITIVE);
        self.report("forbid_retired_by", rules.bad_date());
        let Some(allowed) = &rules.allowed_providers else { return };
        if allowed.is_empty() {
            let message = "`allowed_providers` is empty, which forbids every call: name a provider, or remove the rule";
            self.report("allowed_providers", Some(message.to_owned()));
        }
        for (index, provider) in allowed.iter().enumerate() {
            self.report_item("allowed_providers", Some(index), unknown_provider(provider));
        }
    }
}
