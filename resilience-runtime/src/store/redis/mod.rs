//! Journals and fleet state on Redis or Valkey. Each operation is one script, on one slot, by the server's clock.
//!
//! `journals`, `spending` and `fleet` make a `Call`. The `router` finds its server in the `topology`, and sends it on
//! that server's `link`.

mod cluster;
mod concurrent;
mod durability;
mod endpoint;
mod fault;
mod fleet;
mod info;
mod journals;
mod link;
mod outages;
mod router;
mod script;
mod sentinel;
mod spending;
mod thread;
mod topology;
mod url;

use std::sync::Arc;

use redis::FromRedisValue;
use resilience_policy::StoreSpec;

use super::Fut;
use super::rules::Terms;
use crate::types::Failure;
use durability::Durability;
use outages::Outages;
use router::{JOURNAL_TIMEOUT, Router};
use script::Call;
use thread::IoThread;
use url::Url;

pub(super) struct Redis {
    router: Arc<Router>,
    outages: Arc<Outages>,
    durability: Durability,
    io: IoThread,
    prefix: String,
    terms: Terms,
}

impl Redis {
    /// `rest` is the URL after its `scheme`.
    pub(super) fn new(scheme: &str, rest: &str, spec: &StoreSpec) -> Result<Self, Failure> {
        let prefix = spec.prefix.clone();
        if prefix.contains(['{', '}']) {
            return Err(Failure::config("remove the braces from the store's `prefix`: Redis reads them as a hash tag"));
        }
        let url = Url::parse(scheme, rest)?;
        let router = Arc::new(Router::new(url, spec.ca_file.as_deref(), format!("{prefix}:format"))?);
        let outages = Arc::new(Outages::new(Arc::clone(&router)));
        let durability = Durability { router: Arc::clone(&router), allow_volatile: spec.allow_volatile };
        Ok(Self { router, outages, durability, io: IoThread::default(), prefix, terms: spec.into() })
    }

    /// Keys with one `tag` are in one slot of a cluster.
    fn key(&self, tag: &str, name: &str) -> String {
        format!("{}:{{{tag}}}:{name}", self.prefix)
    }

    /// For what a call cannot do without.
    fn send<T: FromRedisValue + Send + 'static>(&self, call: Call) -> Fut<'_, T> {
        let router = Arc::clone(&self.router);
        self.run(async move { router.send(&call, JOURNAL_TIMEOUT).await })
    }

    /// Runs `work` on the I/O thread, to its end even if this future is dropped.
    fn run<T: Send + 'static>(&self, work: impl Future<Output = Result<T, Failure>> + Send + 'static) -> Fut<'_, T> {
        let not_started = || Err(self.router.topology.endpoint.failure("its thread could not be started"));
        Box::pin(async move { self.io.run(work).await.unwrap_or_else(not_started) })
    }
}
