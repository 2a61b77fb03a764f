//! Takes a script to the server that has its keys, through redirections and failovers.
//!
//! The redis crate's cluster client is not used, since it sends any command again after an I/O error.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use redis::{FromRedisValue, RedisResult};
use tokio::time::{Instant, sleep, timeout_at};

use super::endpoint::Connection;
use super::fault::{Cause, Fault};
use super::link::{Deadline, Link};
use super::script::{Call, JOURNAL};
use super::topology::{Node, Topology};
use super::url::Url;
use crate::types::Failure;

pub(super) const JOURNAL_TIMEOUT: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(160);
/// A `MOVED` and then an `ASK`. Nodes that redirect further disagree, and need time.
const PROMPT_RESENDS: u32 = 2;

pub(super) struct Router {
    pub(super) topology: Arc<Topology>,
    /// A call that shows the store to be there, and its data to be in our format.
    pub(super) greeting: Call,
    checked_format: AtomicBool,
}

/// Where one attempt goes.
pub(super) struct Target {
    pub(super) node: Arc<Node>,
    pub(super) connection: Arc<Connection>,
    asking: bool,
}

impl Target {
    pub(super) async fn send<T: FromRedisValue>(&self, call: &Call) -> RedisResult<T> {
        call.send(&self.connection, self.asking).await
    }
}

impl Router {
    pub(super) fn new(url: Url, ca_file: Option<&str>, format_key: String) -> Result<Self, Failure> {
        let greeting = Call::new(&JOURNAL, "greet", [format_key]);
        Ok(Self { topology: Topology::new(url, ca_file, greeting.clone())?, greeting, checked_format: false.into() })
    }

    pub(super) async fn send<T: FromRedisValue>(&self, call: &Call, limit: Duration) -> Result<T, Failure> {
        let deadline = Deadline::after(limit);
        self.check_format(deadline).await?;
        self.exchange(call, |node| &node.link, deadline, |target| async move { target.send(call).await }).await
    }

    /// Each new connection checks the format too, but in a cluster only one node has that key.
    pub(super) async fn check_format(&self, deadline: Deadline) -> Result<(), Failure> {
        if !self.checked_format.load(Relaxed) {
            let check = |target: Target| async move {
                if target.connection.checked_format { Ok(()) } else { target.send(&self.greeting).await }
            };
            self.exchange(&self.greeting, |node| &node.link, deadline, check).await?;
            self.checked_format.store(true, Relaxed);
        }
        Ok(())
    }

    /// Runs `work`, which sends `call`, on the owner of its keys. After an attempt that may have run, another follows
    /// only if the call is idempotent.
    pub(super) async fn exchange<T, F: Future<Output = RedisResult<T>>>(
        &self,
        call: &Call,
        link: fn(&Node) -> &Arc<Link>,
        deadline: Deadline,
        work: impl Fn(Target) -> F,
    ) -> Result<T, Failure> {
        let (topology, key) = (&self.topology, call.key());
        let (mut redirection, mut failures, mut pause) = (None, 0, FIRST_PAUSE);
        loop {
            let (node, asking) = match redirection.take() {
                Some(redirection) => redirection,
                None => {
                    let owner = timeout_at(deadline.at, topology.find_owner(key)).await;
                    (owner.map_err(|_| deadline.missed(&topology.endpoint))??, false)
                }
            };
            let attempt = |connection| work(Target { node: Arc::clone(&node), connection, asking });
            let Fault { cause, failure } = match link(&node).attempt(deadline, attempt).await {
                Ok(value) => return Ok(value),
                Err(fault) => fault,
            };
            failures += 1;
            match &cause {
                Cause::Moved(address) => redirection = Some((topology.redirect(address, Some(key)), false)),
                Cause::Ask(address) => redirection = Some((topology.redirect(address, None), true)),
                Cause::Refused => return Err(failure),
                _ => {
                    let is_single = topology.is_single();
                    if !is_single {
                        topology.refresh_soon();
                    }
                    if !may_resend(&cause, call, is_single, failures) {
                        return Err(failure);
                    }
                }
            }
            if failures > PROMPT_RESENDS {
                // What the server last said explains more than a timeout would.
                if Instant::now() + pause + FIRST_PAUSE >= deadline.at {
                    return Err(failure);
                }
                sleep(pause).await;
                pause = (2 * pause).min(LONGEST_PAUSE);
            }
        }
    }
}

fn may_resend(cause: &Cause, call: &Call, is_single: bool, failures: u32) -> bool {
    match cause {
        Cause::TimedOut => false,
        Cause::Broken if !call.is_idempotent => false,
        // After a restart or a failover, only using the old connection shows it to be useless.
        Cause::Broken | Cause::ReadOnly if failures == 1 => true,
        // Elsewhere, another server may be about to take over.
        _ => !is_single,
    }
}
