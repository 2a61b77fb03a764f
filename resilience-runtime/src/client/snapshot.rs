//! A client's settings at one moment. A call is planned from one snapshot, and keeps its configuration to the end.

use std::collections::BTreeMap;
use std::sync::Arc;

use resilience_policy::{Config, Rules};

use super::plan::Plans;
use crate::backend::{ApiKey, Backend, DynProvider};
use crate::guard::Registry;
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
    /// What has been derived from the fields above, and so goes with them.
    pub(super) backends: Registry<String, Backend>,
    pub(super) plans: Plans,
}

/// What code gave a client, which outlasts a reload.
#[derive(Clone, Default)]
pub(crate) struct Additions {
    pub(super) keys: BTreeMap<String, ApiKey>,
    pub(crate) transports: BTreeMap<String, Arc<dyn Transport>>,
    pub(super) providers: BTreeMap<String, Arc<dyn DynProvider>>,
    /// These two are in the configuration too. A reload must tell them from what a file said.
    pub(super) rules: Option<Rules>,
    pub(super) has_store: bool,
}
