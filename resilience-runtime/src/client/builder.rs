use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use resilience_policy::{BulkheadSpec, Config, RetryBudget};
use tokio_util::task::TaskTracker;

use super::lookup::environment_names_a_client;
use super::route::check_key;
use super::snapshot::{Additions, Snapshot};
use super::{Breaker, Client, Embedded, EmbeddedFile, Model, Policy, Rules, State, check_label, env, site};
use crate::backend::ApiKey;
use crate::guard::Guards;
use crate::interceptor::Interceptor;
use crate::observe::{Listeners, Observer};
use crate::provider::Provider;
use crate::store::Store;
use crate::{Error, ErrorKind};

/// Builds a [`Client`]. Each method stands for a key of `resilience.toml`, and overrides what a file said.
#[derive(Clone, Default)]
#[must_use]
pub struct ClientBuilder {
    pub(crate) config: Config,
    pub(crate) additions: Additions,
    pub(super) listeners: Listeners,
    pub(super) workspace_rules: Option<resilience_policy::Rules>,
}

impl ClientBuilder {
    /// Starts from a file in the format of `resilience.toml`.
    ///
    /// # Errors
    ///
    /// `config`, if the file cannot be read or is over 1 MiB, or with the line of each mistake in it.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        let name = path.as_ref().display().to_string();
        let text = resilience_policy::read_file(path.as_ref())
            .map_err(|error| Error::new(ErrorKind::Config, format!("cannot read {name}: {error}")))?;
        Ok(Self { config: site::parse(&text, &name)?, ..Self::default() })
    }

    /// Starts from text in the format of `resilience.toml`.
    ///
    /// # Errors
    ///
    /// `config`, with the line of each mistake.
    pub fn from_toml(text: &str) -> Result<Self, Error> {
        Ok(Self { config: site::parse(text, site::FILE_NAME)?, ..Self::default() })
    }

    /// Starts from the file that `RESILIENCE_CONFIG` names, or else the embedded one, under the workspace's rules.
    pub(crate) fn embedded(files: Embedded) -> Result<Self, Error> {
        if files.in_dependency && files.nearest.is_some() && !environment_names_a_client() {
            let message = "`load_config!()` was called in a dependency, whose resilience.toml does not decide where the \
                           application's prompts go; call it in the application and pass the client on, or set \
                           RESILIENCE_CONFIG";
            return Err(Error::new(ErrorKind::Config, message));
        }
        let workspace_rules = files.for_rules()?.map(|config| config.rules.clone());
        let additions = Additions { loaded_in: Some(files), ..Additions::default() };
        Ok(Self { workspace_rules, additions, ..Self::from_environment(files.for_client())? })
    }

    pub(super) fn from_environment(embedded: Option<EmbeddedFile>) -> Result<Self, Error> {
        match env(site::CONFIG_VARIABLE) {
            Some(path) => Self::from_file(path).map_err(|error| {
                let message =
                    format!("in the file that {} names: {}", site::CONFIG_VARIABLE, error.into_failure().message);
                Error::new(ErrorKind::Config, message)
            }),
            None => {
                let EmbeddedFile { name, text } = embedded.unwrap_or(EmbeddedFile::EMPTY);
                Ok(Self { config: site::parse(text, name)?, ..Self::default() })
            }
        }
    }

    /// Adds or replaces a model: `[models.ALIAS]`.
    pub fn model(mut self, alias: impl Into<String>, model: impl Into<Model>) -> Self {
        let (alias, Model { mut spec, key, transport }) = (alias.into(), model.into());
        self.additions.keys.remove(&alias);
        self.additions.transports.remove(&alias);
        self.additions.keys.extend(key.map(|key| (alias.clone(), key)));
        if let Some(transport) = transport {
            if spec.name.is_empty() {
                spec.name.clone_from(&alias);
            }
            self.additions.transports.insert(alias.clone(), transport);
        }
        self.config.models.insert(alias, spec);
        self
    }

    /// The model of functions that name none: `default`.
    pub fn default_model(mut self, model: impl Into<String>) -> Self {
        self.config.default = Some(model.into());
        self
    }

    /// The key of a model that a file defines, or of a `"provider/name"`, in place of its variable.
    pub fn api_key(mut self, model: impl Into<String>, key: impl Into<ApiKey>) -> Self {
        self.additions.keys.insert(model.into(), key.into());
        self
    }

    /// Registers a provider of your own, for models whose provider is `custom:NAME`.
    pub fn provider(mut self, name: &str, provider: impl Provider) -> Self {
        self.additions.providers.insert(format!("custom:{name}").to_lowercase(), Arc::new(provider));
        self
    }

    /// Adds an [`Interceptor`]. They see each request in the order in which they were added.
    pub fn interceptor(mut self, interceptor: impl Interceptor) -> Self {
        self.additions.interceptors.push(Arc::new(interceptor));
        self
    }

    /// Keys that override those of the function with this name: `[functions."NAME"]`.
    pub fn function(mut self, name: impl Into<String>, policy: Policy) -> Self {
        self.config.functions.entry(name.into()).or_default().override_with(&policy.keys);
        self
    }

    /// The keys of every function that does not set them itself: `[defaults]`. Earlier defaults that it does not set remain.
    pub fn defaults(mut self, policy: Policy) -> Self {
        self.config.defaults.override_with(&policy.keys);
        self
    }

    /// A set of keys for `policy = "NAME"`: `[policies.NAME]`. Earlier keys of that name that it does not set remain.
    pub fn policy(mut self, name: impl Into<String>, policy: Policy) -> Self {
        self.config.policies.entry(name.into()).or_default().override_with(&policy.keys);
        self
    }

    /// A bulkhead for `bulkhead = "NAME"`: `[bulkheads.NAME]`.
    pub fn bulkhead(mut self, name: impl Into<String>, max_concurrency: u32, max_queue: u32) -> Self {
        self.config.bulkheads.insert(name.into(), BulkheadSpec { max_concurrency, max_queue: Some(max_queue) });
        self
    }

    /// The breaker settings of every model that has none of its own: `[breaker]`.
    pub fn breaker(mut self, breaker: Breaker) -> Self {
        self.config.breaker = breaker.0.or(&self.config.breaker);
        self
    }

    /// In any ten seconds a model gets at most `base` retries and hedges, plus `ratio` of its first attempts:
    /// `[retry_budget]`. The defaults are 20 and 0.2.
    pub fn retry_budget(mut self, base: u32, ratio: f64) -> Self {
        self.config.retry_budget = Some(RetryBudget { base, ratio });
        self
    }

    /// Rules for every call through this client: `[rules]`. They add to a file's and the workspace's, and never loosen them.
    pub fn rules(mut self, rules: Rules) -> Self {
        let rules = rules.0.written_in("the client's builder");
        self.config.rules.tighten(&rules);
        self.additions.rules.get_or_insert_default().tighten(&rules);
        self
    }

    /// Where journals and shared state live: `sqlite://PATH`, `postgres://HOST/DATABASE`, `redis://HOST` or `memory`.
    ///
    /// A keyed call with side effects needs this written, since `memory` forgets its journal at a restart.
    pub fn store(mut self, url: impl Into<String>) -> Self {
        (self.config.store.url, self.config.store.url_env) = (Some(url.into()), None);
        self.additions.has_store = true;
        self
    }

    /// A PEM file of certificate authorities that the store's TLS trusts beside the system's.
    pub fn store_ca_file(mut self, path: impl Into<String>) -> Self {
        self.config.store.ca_file = Some(path.into());
        self
    }

    /// What keeps this application's data apart from another's on one Redis or PostgreSQL.
    pub fn store_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.config.store.prefix = prefix.into();
        self
    }

    /// How long a journal stays with an owner that has stopped renewing it. The default is 10 seconds.
    pub fn store_lease(mut self, lease: Duration) -> Self {
        self.config.store.lease = lease;
        self
    }

    /// How long a journal is kept after its last lease ends. The default is 7 days.
    pub fn store_retention(mut self, retention: Duration) -> Self {
        self.config.store.retention = retention;
        self
    }

    /// The size at which the `memory` store refuses new keys. The default is 256 MiB.
    pub fn store_memory_bytes(mut self, limit: usize) -> Self {
        self.config.store.memory_bytes = limit;
        self
    }

    /// Lets side effects run on a Redis that can lose its data, and so can let one happen twice.
    pub fn store_allow_volatile(mut self, allow: bool) -> Self {
        self.config.store.allow_volatile = allow;
        self
    }

    /// The most in one event, answer or error body. The default is 16 MiB.
    pub fn reply_bytes(mut self, limit: usize) -> Self {
        self.config.limits.reply_bytes = limit;
        self
    }

    /// The most in one tool's result. The default is 256 KiB.
    pub fn tool_result_bytes(mut self, limit: usize) -> Self {
        self.config.limits.tool_result_bytes = limit;
        self
    }

    /// The most that the cache of answers holds in this process. The default is 64 MiB.
    pub fn cache_bytes(mut self, limit: usize) -> Self {
        self.config.limits.cache_bytes = limit;
        self
    }

    /// Checks the settings and makes the client. It opens no connection: [`Client::check`] does that.
    ///
    /// # Errors
    ///
    /// `config`, with every mistake in the settings.
    pub fn build(self) -> Result<Client, Error> {
        let (settings, listeners) = self.into_settings()?;
        let store = Store::open(&settings.config.store, &env)?;
        let tasks = TaskTracker::new();
        let guards = Guards::new(&settings.config, store.fleet.clone(), &tasks);
        let state = State {
            settings: ArcSwap::from_pointee(settings),
            lifecycle: Default::default(),
            network: Default::default(),
            serves_tenants: false.into(),
            guards,
            store,
            observer: Observer::new(listeners)?,
            tasks,
            #[cfg(feature = "testing")]
            is_rehearsal: false,
        };
        Ok(Client { state: Arc::new(state), tenant: None })
    }

    pub(super) fn into_settings(self) -> Result<(Snapshot, Listeners), Error> {
        let Self { mut config, additions, listeners, workspace_rules } = self;
        let mut problems = config.check();
        let bad_keys =
            additions.keys.iter().filter_map(|(label, key)| check_label(&config, label).and(check_key(key)).err());
        problems.extend(bad_keys.map(|failure| format!("`api_key`: {}", failure.message)));
        if !problems.is_empty() {
            return Err(Error::new(ErrorKind::Config, problems.join("; ")));
        }
        // Only the test kit adds these, and a test's journals need not outlive it.
        if (!additions.transports.is_empty() || additions.recording.is_some()) && config.store.url_env.is_none() {
            config.store.url.get_or_insert_with(|| "memory".to_owned());
        }
        let settings = Snapshot {
            #[cfg(feature = "chaos")]
            chaos: crate::backend::Chaos::switch_on(env, |label| check_label(&config, label))?,
            config: Arc::new(config),
            workspace_rules,
            additions,
            env_model: env(site::MODEL_VARIABLE),
            ..Snapshot::default()
        };
        Ok((settings, listeners))
    }
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder").field("models", &self.config.models.keys()).finish_non_exhaustive()
    }
}
