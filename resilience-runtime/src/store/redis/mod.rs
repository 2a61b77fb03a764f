//! Journals and fleet state on Redis or Valkey. Each operation is one script, on one slot, by the server's clock.

mod durability;
mod endpoint;
mod fleet;
mod journals;
mod link;
mod script;
mod spending;
mod thread;

use std::sync::Arc;

use resilience_policy::StoreSpec;

use super::rules::Terms;
use crate::types::Failure;
use durability::Durability;
pub(super) use endpoint::Endpoint;
use link::Link;
use thread::IoThread;

pub(super) struct Redis {
    link: Arc<Link>,
    durability: Arc<Durability>,
    io: IoThread,
    prefix: String,
    terms: Terms,
}

impl Redis {
    pub(super) fn new(endpoint: Endpoint, spec: &StoreSpec) -> Result<Self, Failure> {
        let prefix = spec.prefix.clone();
        if prefix.contains(['{', '}']) {
            return Err(Failure::config("remove the braces from the store's `prefix`: Redis reads them as a hash tag"));
        }
        let new_link = || Arc::new(Link::new(endpoint.clone(), format!("{prefix}:format")));
        let (link, durability) = (new_link(), Arc::new(Durability::new(new_link(), spec.allow_volatile)));
        Ok(Self { link, durability, io: IoThread::default(), prefix, terms: spec.into() })
    }

    /// Keys with one `tag` are in one slot of a cluster.
    fn key(&self, tag: &str, name: &str) -> String {
        format!("{}:{{{tag}}}:{name}", self.prefix)
    }

    /// Runs `work` on the I/O thread, to its end even if this future is dropped.
    async fn run<T, F>(&self, work: impl FnOnce(Arc<Link>) -> F) -> Result<T, Failure>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Failure>> + Send + 'static,
    {
        let outcome = self.io.run(work(self.link.clone())).await;
        outcome.unwrap_or_else(|| Err(self.link.endpoint.failure("its thread could not be started")))
    }
}
