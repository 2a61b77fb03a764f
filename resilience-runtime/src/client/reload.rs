//! Swaps a client's settings, and keeps what it has learnt.

use std::sync::Arc;

use resilience_policy::{ModelSpec, StoreSpec};

use super::snapshot::Snapshot;
use super::{Client, ClientBuilder, env, spec_of};
use crate::Error;
use crate::types::{Failure, lock};

impl Client {
    /// Swaps the settings of this client, its clones and its tenants. A running call keeps those that it began with.
    ///
    /// Breakers, limits, spending, the cache and journals carry over. So does what was given in code and cannot come
    /// from a file, unless `builder` sets it anew: interceptors, hooks, providers and keys, and also rules and the
    /// store.
    ///
    /// ```no_run
    /// # use resilience_runtime::{Client, ClientBuilder, Error};
    /// # fn on_sighup(client: &Client) -> Result<(), Error> {
    /// client.reload(ClientBuilder::from_file("/etc/app/resilience.toml")?)
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// `config`, and nothing changes: if the settings have a mistake, if `[store]` differs, or if a key that was given
    /// in code would follow its alias to another provider or address. A problem that [`Client::check`] would find, such
    /// as a missing key or a function in use that breaks a rule, is a mistake too, unless the running settings have it already.
    pub fn reload(&self, mut builder: ClientBuilder) -> Result<(), Error> {
        let state = &*self.state;
        let _alone = lock(&state.lifecycle.reloading);
        let old = state.settings.load_full();
        builder.carry_over(&old)?;
        let (new, listeners) = builder.into_settings()?;
        check_same_store(&old.config.store, &new.config.store)?;
        self.without_tenant().check_no_worse(&old, &new)?;
        state.observer.listen(listeners)?;
        state.observer.follow_reload(&old.config, &new.config);
        state.guards.cache.resize(new.config.limits.cache_bytes);
        state.settings.store(Arc::new(new));
        Ok(())
    }

    /// Refuses settings under which calls that work now would fail.
    fn check_no_worse(&self, old: &Snapshot, new: &Snapshot) -> Result<(), Failure> {
        let planned = old.plans.load_full();
        let of_policies = |settings: &Snapshot| {
            let functions = self.check_functions(settings, |site| planned.contains_key(&site.address()));
            [settings.check_defaults(), functions.problems].concat()
        };
        let (mut models, mut policies) = (self.check_models(new), of_policies(new));
        // An operator who runs with a key missing may be leaving the keys to its tenants.
        if !models.is_empty() && !self.check_models(old).is_empty() {
            models.clear();
        }
        if !policies.is_empty() {
            let known = of_policies(old);
            policies.retain(|problem| !known.contains(problem));
        }
        let problems = [models, policies].concat();
        if problems.is_empty() { Ok(()) } else { Err(Failure::config(problems.join("; "))) }
    }
}

impl ClientBuilder {
    fn carry_over(&mut self, old: &Snapshot) -> Result<(), Failure> {
        let (config, new, given) = (&mut self.config, &mut self.additions, &old.additions);
        for (label, key) in &given.keys {
            let (Ok(was), Ok(is)) = (spec_of(&old.config, label), spec_of(config, label)) else { continue };
            if new.keys.contains_key(label) || (is.api_key_env.is_some() && is.api_key_env != was.api_key_env) {
                continue;
            }
            if !same_destination(&was, &is) {
                return Err(Failure::config(format!(
                    "the key of `{label}` was given in code for another provider or address; give the builder a key \
                     for the new one with `api_key`, or name its variable in `api_key_env`"
                )));
            }
            new.keys.insert(label.clone(), key.clone());
        }
        for (label, transport) in given.transports.iter().filter(|(label, _)| spec_of(config, label).is_ok()) {
            new.transports.entry(label.clone()).or_insert_with(|| Arc::clone(transport));
        }
        for (name, provider) in &given.providers {
            new.providers.entry(name.clone()).or_insert_with(|| Arc::clone(provider));
        }
        if new.interceptors.is_empty() {
            new.interceptors.clone_from(&given.interceptors);
        }
        new.recording = new.recording.take().or_else(|| given.recording.clone());
        new.loaded_in = new.loaded_in.or(given.loaded_in);
        if let (None, Some(rules)) = (&new.rules, &given.rules) {
            config.rules.tighten(rules);
            new.rules = Some(rules.clone());
        }
        if given.has_store && !new.has_store {
            (config.store, new.has_store) = (old.config.store.clone(), true);
        }
        self.workspace_rules = self.workspace_rules.take().or_else(|| old.workspace_rules.clone());
        Ok(())
    }
}

/// Whether a key for one of these models may be sent to the other.
pub(super) fn same_destination(one: &ModelSpec, other: &ModelSpec) -> bool {
    fn address(spec: &ModelSpec) -> Option<&str> {
        spec.base_url.as_deref().map(|url| url.trim().trim_end_matches('/'))
    }
    one.provider.eq_ignore_ascii_case(&other.provider) && address(one) == address(other)
}

fn check_same_store(old: &StoreSpec, new: &StoreSpec) -> Result<(), Failure> {
    let in_effect = |spec: &StoreSpec| {
        let url = match (&spec.url, &spec.url_env) {
            (None, None) => Some("memory".to_owned()),
            (None, Some(variable)) => env(variable),
            (Some(url), _) => Some(url.trim().to_owned()),
        };
        StoreSpec { url, url_env: None, ..spec.clone() }
    };
    if in_effect(old) == in_effect(new) {
        return Ok(());
    }
    Err(Failure::config("a reload cannot change `[store]`, where running calls keep their journals; restart for that"))
}
