//! Whether the server keeps a journal through a restart, a failover and a shortage of memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use redis::{RedisError, RedisResult};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::endpoint::Connection;
use super::link::{JOURNAL_TIMEOUT, Link};
use super::script::Call;
use crate::types::Failure;

/// How long one answer to `INFO` is relied on.
const INFO_LIFETIME: Duration = Duration::from_secs(1);
/// How long one `WAIT` may block its connection.
const WAIT_MILLIS: u32 = 100;
/// Shorter than the whole wait, so that a connection which has gone silent is noticed and replaced.
const ROUND_LIMIT: Duration = Duration::from_millis(1500);

pub(super) struct Durability {
    /// `WAIT` blocks its connection, so it has one of its own. That is opened only if there is a replica.
    wait_link: Arc<Link>,
    allow_volatile: bool,
    /// The latest answer to `INFO` and when it came. Its holder is the one task that may ask again.
    latest: Mutex<Option<(Instant, Result<Info, Failure>)>>,
    had_replicas: AtomicBool,
}

/// What `INFO` says.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Info {
    refused: bool,
    append_only: bool,
    evicts: bool,
    /// The server is itself a replica, or has one, be it still copying the data.
    replicates: bool,
    replica_online: bool,
}

impl Info {
    fn parse(text: &str) -> Self {
        let fields = || text.lines().filter_map(|line| line.split_once(':'));
        let field = |name| fields().find(|(key, _)| *key == name).map(|(_, value)| value.trim());
        let is_online = |(key, value): (&str, &str)| key.starts_with("slave") && value.contains("state=online");
        Self {
            refused: false,
            append_only: field("aof_enabled") == Some("1"),
            // Journals have an expiry, so the `volatile-*` policies evict them too.
            evicts: field("maxmemory") != Some("0") && field("maxmemory_policy") != Some("noeviction"),
            replicates: field("role") == Some("slave") || field("connected_slaves").is_some_and(|count| count != "0"),
            replica_online: fields().any(is_online),
        }
    }

    /// Why the server may forget a journal, and the remedy.
    fn flaw(self, had_replicas: bool) -> Option<&'static str> {
        if self.refused {
            Some("it refuses `INFO`, so its settings are unknown; allow that command")
        } else if self.evicts {
            Some("it may evict keys when memory is short; set `maxmemory-policy noeviction`")
        } else if !self.append_only && !had_replicas {
            Some("it has neither an append-only file nor a replica; set `appendonly yes`")
        } else {
            None
        }
    }
}

impl Durability {
    pub(super) fn new(wait_link: Arc<Link>, allow_volatile: bool) -> Self {
        Self { wait_link, allow_volatile, latest: Mutex::default(), had_replicas: false.into() }
    }

    pub(super) async fn check(&self, link: &Arc<Link>) -> Result<(), Failure> {
        if self.allow_volatile { Ok(()) } else { self.checked_info(link).await.map(drop) }
    }

    /// `confirm` is a write that succeeds only on a server which holds the entries.
    pub(super) async fn wait_for_replica(&self, link: &Arc<Link>, confirm: &Call) -> Result<(), Failure> {
        let waiting = async {
            while self.needs_replica(link).await? {
                let round = |connection| self.confirm_and_wait(connection, confirm);
                match self.wait_link.exchange(ROUND_LIMIT, round).await? {
                    Some(true) => break,
                    Some(false) => {}
                    None => {
                        return Err(link.endpoint.failure("a failover or another call took the journal; call again"));
                    }
                }
            }
            Ok(())
        };
        let late = || {
            link.endpoint.failure(format_args!(
                "no replica confirmed the journal within {}",
                resilience_policy::show_duration(JOURNAL_TIMEOUT)
            ))
        };
        timeout(JOURNAL_TIMEOUT, waiting).await.unwrap_or_else(|_| Err(late()))
    }

    async fn needs_replica(&self, link: &Arc<Link>) -> Result<bool, Failure> {
        let info = self.checked_info(link).await?;
        if info.replica_online || info.append_only || self.allow_volatile {
            return Ok(info.replica_online);
        }
        Err(link.endpoint.failure("it has no append-only file, and none of its replicas is online"))
    }

    /// Whether a replica has the entries yet; `None` if this server lacks them. One `WAIT` serves every write before it.
    async fn confirm_and_wait(&self, connection: Arc<Connection>, confirm: &Call) -> RedisResult<Option<bool>> {
        if !confirm.send::<bool>(&connection).await? {
            return Ok(None);
        }
        let (ours, since) = (connection.written.fetch_add(1, Relaxed) + 1, Instant::now());
        let mut replicated = connection.replicated.lock().await;
        // After a while the caller asks `INFO` whether the replica is still there.
        while *replicated < ours && since.elapsed() < INFO_LIFETIME / 2 {
            let (written, mut commands) = (connection.written.load(Relaxed), connection.commands.clone());
            match redis::cmd("WAIT").arg(1).arg(WAIT_MILLIS).query_async::<u32>(&mut commands).await {
                Ok(0) => {}
                Ok(_) => *replicated = written,
                Err(error) if self.allow_volatile && is_refusal(&error) => return Ok(Some(true)),
                Err(error) => return Err(error),
            }
        }
        Ok(Some(*replicated >= ours))
    }

    async fn checked_info(&self, link: &Arc<Link>) -> Result<Info, Failure> {
        let info = self.info(link).await?;
        let had_replicas = self.had_replicas.fetch_or(info.replicates, Relaxed) || info.replicates;
        let Some(flaw) = info.flaw(had_replicas).filter(|_| !self.allow_volatile) else { return Ok(info) };
        let refusal = link.endpoint.failure(format_args!(
            "it may forget a journal, and so let a side effect happen twice: {flaw}, or accept the risk with \
             `allow_volatile = true` under `[store]`"
        ));
        Err(Failure::config(refusal.message))
    }

    async fn info(&self, link: &Arc<Link>) -> Result<Info, Failure> {
        let asked = Instant::now();
        let mut latest = self.latest.lock().await;
        match &*latest {
            Some((at, Ok(info))) if at.elapsed() < INFO_LIFETIME => return Ok(*info),
            // Those who queued behind a request that failed share its failure, and do not each wait for their own.
            Some((at, Err(failure))) if *at > asked => return Err(failure.clone()),
            _ => {}
        }
        let info = link.exchange(JOURNAL_TIMEOUT, ask_for_info).await;
        *latest = Some((Instant::now(), info.clone()));
        info
    }
}

async fn ask_for_info(connection: Arc<Connection>) -> RedisResult<Info> {
    match redis::cmd("INFO").query_async::<String>(&mut connection.commands.clone()).await {
        Ok(text) => Ok(Info::parse(&text)),
        Err(error) if is_refusal(&error) => Ok(Info { refused: true, ..Info::default() }),
        Err(error) => Err(error),
    }
}

/// The command is forbidden to this user, or unknown to this server.
fn is_refusal(error: &RedisError) -> bool {
    matches!(error.code(), Some("NOPERM" | "ERR"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_server_that_keeps_its_keys_has_no_flaw() {
        for (text, flaw) in [
            ("aof_enabled:1 maxmemory:0 maxmemory_policy:allkeys-lru", None),
            ("aof_enabled:1 maxmemory:9 maxmemory_policy:noeviction", None),
            ("aof_enabled:0 maxmemory:0 connected_slaves:2", None),
            ("aof_enabled:0 maxmemory:0 connected_slaves:0", Some("appendonly")),
            ("aof_enabled:1 maxmemory:9 maxmemory_policy:volatile-ttl", Some("noeviction")),
            ("aof_enabled:1", Some("noeviction")),
        ] {
            let info = Info::parse(&text.replace(' ', "\r\n"));
            let found = info.flaw(info.replicates);
            assert!(found.is_some() == flaw.is_some() && found.unwrap_or("").contains(flaw.unwrap_or("")), "{text}");
        }
    }
}
