//! A client's settings at one moment. A call is planned from one snapshot, and keeps its configuration to the end.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use resilience_policy::{Config, Keys, ModelSpec, Rules};

use super::plan::Plans;
use super::{Embedded, Site, env};
use crate::backend::{ApiKey, Backend, DynProvider, HttpBackend};
use crate::guard::Registry;
use crate::interceptor::Interceptors;
use crate::transport::Transport;

#[derive(Default)]
pub(super) struct Snapshot {
    pub(super) config: Arc<Config>,
    pub(super) workspace_rules: Option<Rules>,
    pub(super) additions: Additions,
    /// `RESILIENCE_MODEL`, as it was when these settings were made.
    pub(super) env_model: Option<String>,
    #[cfg(feature = "chaos")]
    pub(super) chaos: crate::backend::Chaos,
    /// In a tenant's own settings: the aliases whose model and key it brought.
    pub(super) tenant_models: BTreeSet<String>,
    /// What has been derived from the fields above, and so goes with them.
    pub(super) backends: Registry<String, Backend>,
    pub(super) plans: Plans,
}

impl Snapshot {
    /// A tenant's own model gets nothing from the operator's environment.
    pub(super) fn variable_for(&self, label: &str, name: &str) -> Option<String> {
        if self.tenant_models.contains(label) { None } else { env(name) }
    }

    /// The recording that answers for every model, if one does.
    pub(super) fn replay(&self) -> Option<&dyn Recording> {
        self.additions.recording.as_deref().filter(|recording| recording.is_replay())
    }

    /// A function's keys, with its path as its `name` if `[functions]` has a table for that.
    pub(super) fn named_for_operator<'a>(&self, keys: &'a Keys, site: Option<&Site>) -> Cow<'a, Keys> {
        let path = site.filter(|_| keys.name.is_none() && !self.config.functions.is_empty()).map(Site::name);
        match path.filter(|path| self.config.functions.contains_key(path)) {
            Some(path) => Cow::Owned(Keys { name: Some(path), ..keys.clone() }),
            None => Cow::Borrowed(keys),
        }
    }
}

/// What code gave a client, which outlasts a reload.
#[derive(Clone, Default)]
pub(crate) struct Additions {
    pub(super) keys: BTreeMap<String, ApiKey>,
    pub(crate) transports: BTreeMap<String, Arc<dyn Transport>>,
    pub(crate) recording: Option<Arc<dyn Recording>>,
    pub(super) providers: BTreeMap<String, Arc<dyn DynProvider>>,
    pub(super) interceptors: Interceptors,
    /// The files of the crate that called `load_config!()`.
    pub(super) loaded_in: Option<Embedded>,
    /// These two are in the configuration too. A reload must tell them from what a file said.
    pub(super) rules: Option<Rules>,
    pub(super) has_store: bool,
}

/// A file of requests and their replies, which the test kit writes or replays.
pub(crate) trait Recording: Send + Sync {
    fn is_replay(&self) -> bool;

    /// The value that a variable for an address had during the recording.
    fn variable(&self, name: &str) -> Option<String>;

    /// The transport that a model gets in place of the `real` one, which a replay does not have.
    fn transport(&self, spec: &ModelSpec, real: Option<&HttpBackend>) -> Arc<dyn Transport>;
}
