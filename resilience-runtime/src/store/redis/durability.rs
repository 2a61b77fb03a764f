//! Whether the store keeps a journal through a restart, a failover and a shortage of memory.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::join_all;
use redis::RedisResult;
use tokio::time::{Instant, sleep, timeout};

use super::endpoint::{Connection, Replicated};
use super::fault::is_refusal;
use super::info::{INFO_LIFETIME, Info};
use super::link::Deadline;
use super::router::{JOURNAL_TIMEOUT, Router, Target};
use super::script::Call;
use super::topology::Node;
use crate::ErrorKind;
use crate::types::Failure;

/// How long one `WAIT` may block its connection.
const WAIT_MILLIS: u32 = 100;
/// Shorter than the whole wait, so that a connection which has gone silent is noticed and replaced.
const ROUND_LIMIT: Duration = Duration::from_millis(1500);
const ROUND_PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub(super) struct Durability {
    pub(super) router: Arc<Router>,
    pub(super) allow_volatile: bool,
}

/// What one round of waiting found on the server that has the journal.
struct Round {
    node: Arc<Node>,
    info: Info,
    /// How many replicas have the entries.
    copies: usize,
}

impl Durability {
    pub(super) async fn check(&self) -> Result<(), Failure> {
        if self.allow_volatile {
            return Ok(());
        }
        let topology = &self.router.topology;
        self.router.check_format(Deadline::after(JOURNAL_TIMEOUT)).await?;
        let (primaries, is_single) = (topology.primaries().await, topology.is_single());
        // A primary that is down must not stop the journals of the others, or of its successor. Each effect checks
        // its own again.
        let check = async |node: Arc<Node>| {
            if !is_single && node.info.is_failing() {
                tokio::spawn(async move { node.info.get(&node.link).await });
                return Ok(());
            }
            match self.checked_info(&node).await {
                Err(failure) if is_single || failure.kind == ErrorKind::Config => Err(failure),
                _ => Ok(()),
            }
        };
        join_all(primaries.into_iter().map(check)).await.into_iter().collect()
    }

    /// `confirm` is a write that succeeds only on a server which holds the entries.
    pub(super) async fn wait_for_replica(&self, confirm: &Call) -> Result<(), Failure> {
        let (router, topology) = (&self.router, &self.router.topology);
        let waiting = async {
            loop {
                // A single server has the journal for sure, so with no replica it needs no second connection.
                if topology.is_single() {
                    let node = topology.find_owner(confirm.key()).await?;
                    if !self.needs_replica(&node).await?.0 {
                        return Ok(());
                    }
                }
                let round = |target| self.round(target, confirm);
                let round = router.exchange(confirm, |node| &node.wait_link, Deadline::after(ROUND_LIMIT), round);
                if let Some(round) = round.await??
                    && self.outlasts_sentinels(&round).await
                {
                    return Ok(());
                }
                sleep(ROUND_PAUSE).await;
            }
        };
        timeout(JOURNAL_TIMEOUT, waiting).await.unwrap_or_else(|_| {
            let owner = topology.owner(confirm.key());
            let endpoint = owner.as_ref().map_or(&topology.endpoint, |node| &node.link.endpoint);
            let limit = resilience_policy::show_duration(JOURNAL_TIMEOUT);
            let sentinels = topology.survey().filter(|survey| !survey.is_settled);
            let note = sentinels.map_or("", |_| "; a failover is under way, or too few Sentinels answer");
            Err(endpoint.failure(format_args!("no replica confirmed the journal within {limit}{note}")))
        })
    }

    /// `None` if a replica is needed and none has the entries yet.
    async fn round(&self, target: Target, confirm: &Call) -> RedisResult<Result<Option<Round>, Failure>> {
        let has_entries = target.send::<bool>(confirm).await?;
        let Target { node, connection, .. } = target;
        if !has_entries {
            return Ok(Err(node.link.endpoint.failure("a failover or another call took the journal; call again")));
        }
        let ours = connection.written.fetch_add(1, Relaxed) + 1;
        let (needs_replica, info) = match self.needs_replica(&node).await {
            Ok(found) => found,
            Err(failure) => return Ok(Err(failure)),
        };
        if !needs_replica {
            return Ok(Ok(Some(Round { node, info, copies: 0 })));
        }
        // One replica is enough, but an answer from all of them saves asking the Sentinels.
        let wanted = if self.router.topology.survey().is_some() { info.replicas_online.max(1) } else { 1 };
        let copies = match wait(&connection, ours, wanted).await {
            Err(error) if self.allow_volatile && is_refusal(&error) => wanted,
            copies => copies?,
        };
        Ok(Ok((copies > 0).then_some(Round { node, info, copies })))
    }

    /// A replica that has lost its link counts too, if a failover could promote it without the entries.
    async fn needs_replica(&self, node: &Node) -> Result<(bool, Info), Failure> {
        let info = self.checked_info(node).await?;
        let needs_replica = info.replicas_online > 0 || (info.standby.promotable > 0 && !self.allow_volatile);
        if needs_replica || info.append_only || self.allow_volatile {
            return Ok((needs_replica, info));
        }
        Err(node.link.endpoint.failure("it has no append-only file, and none of its replicas is online"))
    }

    /// Sentinels promote a replica without telling the old primary, whose other replicas go on confirming writes that
    /// will be lost. So unless every replica has the entries, the Sentinels must vouch for the primary afterwards.
    async fn outlasts_sentinels(&self, Round { node, info, copies }: &Round) -> bool {
        let topology = &self.router.topology;
        let all = info.standby.known.max(info.replicas_online);
        if self.allow_volatile || topology.survey().is_none() || *copies >= all.max(1) {
            return true;
        }
        topology.refresh().await.is_ok()
            && topology.survey().is_some_and(|survey| {
                survey.is_settled
                    && survey.primary == *node.address()
                    && (*copies > 0 || survey.standby.promotable == 0)
            })
    }

    async fn checked_info(&self, node: &Node) -> Result<Info, Failure> {
        let mut info = node.info.get(&node.link).await?;
        info.standby = self.router.topology.survey().map_or(info.standby, |survey| survey.standby);
        let flaw = info.flaw(info.replicates || info.standby.known > 0);
        let Some(flaw) = flaw.filter(|_| !self.allow_volatile) else { return Ok(info) };
        let refusal = node.link.endpoint.failure(format_args!(
            "it may forget a journal, and so let a side effect happen twice: {flaw}, or accept the risk with \
             `allow_volatile = true` under `[store]`"
        ));
        Err(Failure::config(refusal.message))
    }
}

/// How many replicas have the connection's write number `ours`. One `WAIT` serves every write before it.
async fn wait(connection: &Connection, ours: u64, wanted: usize) -> RedisResult<usize> {
    let since = Instant::now();
    let mut replicated = connection.replicated.lock().await;
    // After a while the caller asks `INFO` whether the replica is still there.
    while replicated.writes < ours && since.elapsed() < INFO_LIFETIME / 2 {
        let writes = connection.written.load(Relaxed);
        let replicas = connection.query(redis::cmd("WAIT").arg(wanted).arg(WAIT_MILLIS)).await?;
        if replicas > 0 {
            *replicated = Replicated { writes, replicas };
        }
    }
    Ok(if replicated.writes >= ours { replicated.replicas } else { 0 })
}
