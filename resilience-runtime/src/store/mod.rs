//! State that outlives a call: journals, and what a fleet of processes shares.

mod fleet;
mod journals;
mod memory;
mod rules;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use resilience_policy::StoreSpec;

use crate::types::Failure;
pub(crate) use fleet::{Fleet, Rate, SharedHealth, SharedOpen};
pub(crate) use journals::{Claim, Claimant, Doubt, Journals, Label, Status};

/// A store operation. Its failures are of the kind `store`, and one that failed may still have been applied.
pub(crate) type Fut<'a, T> = BoxFuture<'a, Result<T, Failure>>;

#[derive(Clone)]
pub(crate) struct Store {
    pub(crate) journals: Arc<dyn Journals>,
    pub(crate) fleet: Option<Arc<dyn Fleet>>,
    /// Whether journals survive this process.
    pub(crate) durable: bool,
}

impl Store {
    /// Chooses the store that `spec` names. Nothing is opened or connected until its first use.
    pub(crate) fn open(spec: &StoreSpec, env: &dyn Fn(&str) -> Option<String>) -> Result<Self, Failure> {
        match spec.url.clone().or_else(|| env(spec.url_env.as_ref()?)).as_deref() {
            None | Some("memory") => Ok(Self::memory(spec)),
            Some(_) => Err(Failure::config("the store's URL must be `memory`")),
        }
    }

    pub(crate) fn memory(spec: &StoreSpec) -> Self {
        Self { journals: Arc::new(memory::Memory::new(spec.into())), fleet: None, durable: false }
    }
}
