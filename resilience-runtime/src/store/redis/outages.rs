//! Operations that a call can do without: they give up early, and fail at once on a server that is known to be down.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use redis::FromRedisValue;
use tokio::time::{Instant, sleep, timeout_at};

use super::endpoint::Address;
use super::link::Deadline;
use super::router::{JOURNAL_TIMEOUT, Router};
use super::script::{Call, JOURNAL};
use crate::types::{Failure, lock};

const FLEET_TIMEOUT: Duration = Duration::from_millis(80);
const POLL_TIMEOUT: Duration = Duration::from_secs(1);
const PROBE_INTERVAL: Duration = Duration::from_millis(200);

/// `None` until the store's primaries have been found.
type Server = Option<Address>;

pub(super) struct Outages {
    router: Arc<Router>,
    /// The servers that are being probed, each with its failure unless the outage has just ended.
    probed: Mutex<HashMap<Server, Option<Failure>>>,
}

impl Outages {
    pub(super) fn new(router: Arc<Router>) -> Self {
        Self { router, probed: Mutex::default() }
    }

    pub(super) fn check(&self, call: &Call) -> Result<(), Failure> {
        let server = self.server(call);
        lock(&self.probed).get(&server).cloned().flatten().map_or(Ok(()), Err)
    }

    /// Gives up early, and a failure begins an outage.
    pub(super) async fn quick<T: FromRedisValue>(self: &Arc<Self>, call: &Call) -> Result<T, Failure> {
        let deadline = Deadline::after(FLEET_TIMEOUT);
        let outcome = timeout_at(deadline.at, self.router.send(call, JOURNAL_TIMEOUT)).await.unwrap_or_else(|_| {
            let (topology, owner) = (&self.router.topology, self.router.topology.owner(call.key()));
            Err(deadline.missed(owner.as_ref().map_or(&topology.endpoint, |node| &node.link.endpoint)))
        });
        outcome.inspect_err(|failure| self.begin(call, failure))
    }

    /// Begins an outage if `call` fails, and ends one if it is prompt. A server that answers, but too slowly for quick
    /// operations, would only make each of them wait in vain.
    pub(super) async fn poll<T: FromRedisValue>(self: &Arc<Self>, call: &Call) -> Result<T, Failure> {
        let start = Instant::now();
        let value = self.router.send(call, POLL_TIMEOUT).await.inspect_err(|failure| self.begin(call, failure))?;
        let server = self.server(call);
        if start.elapsed() <= FLEET_TIMEOUT
            && let Some(failure) = lock(&self.probed).get_mut(&server)
        {
            *failure = None;
        }
        Ok(value)
    }

    fn begin(self: &Arc<Self>, failed: &Call, failure: &Failure) {
        let server = self.server(failed);
        if lock(&self.probed).insert(server.clone(), Some(failure.clone())).is_some() {
            return;
        }
        // With the same keys, it meets what the failed call met, and follows them to a new primary.
        let (outages, probe) = (Arc::clone(self), Call::new(&JOURNAL, "now", failed.keys.clone()));
        tokio::spawn(async move {
            while outages.server(&probe) == server && outages.check(&probe).is_err() {
                _ = outages.poll::<()>(&probe).await;
                sleep(PROBE_INTERVAL).await;
            }
            lock(&outages.probed).remove(&server);
        });
    }

    fn server(&self, call: &Call) -> Server {
        self.router.topology.owner(call.key()).map(|node| node.address().clone())
    }
}
