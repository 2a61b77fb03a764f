//! What a server says of its own settings and replicas.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use redis::RedisResult;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::cluster::{self, Standby};
use super::endpoint::Connection;
use super::fault::is_refusal;
use super::link::Link;
use super::router::JOURNAL_TIMEOUT;
use crate::types::Failure;

/// How long one answer to `INFO` is relied on.
pub(super) const INFO_LIFETIME: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Info {
    refused: bool,
    evicts: bool,
    in_cluster: bool,
    pub(super) append_only: bool,
    /// The server is itself a replica, or has or has had one, be it still copying the data.
    pub(super) replicates: bool,
    pub(super) replicas_online: usize,
    /// Asked only of a cluster's node that has no replica online.
    pub(super) standby: Standby,
}

impl Info {
    fn parse(text: &str) -> Self {
        let fields = || text.lines().filter_map(|line| line.split_once(':'));
        let field = |name| fields().find(|(key, _)| *key == name).map(|(_, value)| value.trim());
        let is_online = |(key, value): &(&str, &str)| key.starts_with("slave") && value.contains("state=online");
        Self {
            // Journals have an expiry, so the `volatile-*` policies evict them too.
            evicts: field("maxmemory") != Some("0") && field("maxmemory_policy") != Some("noeviction"),
            in_cluster: field("cluster_enabled") == Some("1"),
            append_only: field("aof_enabled") == Some("1"),
            replicates: field("role") == Some("slave") || field("connected_slaves").is_some_and(|count| count != "0"),
            replicas_online: fields().filter(is_online).count(),
            ..Self::default()
        }
    }

    /// Why the server may forget a journal, and the remedy.
    pub(super) fn flaw(self, had_replicas: bool) -> Option<&'static str> {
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

#[derive(Default)]
pub(super) struct InfoCache {
    /// The latest answer and when it came. Its holder is the one task that may ask again.
    latest: Mutex<Option<(Instant, Result<Info, Failure>)>>,
    has_replicated: AtomicBool,
    is_failing: AtomicBool,
}

impl InfoCache {
    /// Without replicas, it is then one whose replicas have gone, and not one that was set up without.
    pub(super) fn note_replication(&self) {
        self.has_replicated.store(true, Relaxed);
    }

    pub(super) fn is_failing(&self) -> bool {
        self.is_failing.load(Relaxed)
    }

    pub(super) async fn get(&self, link: &Arc<Link>) -> Result<Info, Failure> {
        let asked = Instant::now();
        let mut latest = self.latest.lock().await;
        match &*latest {
            Some((at, Ok(info))) if at.elapsed() < INFO_LIFETIME => return Ok(*info),
            // Those who queued behind a request that failed share its failure, and do not each wait for their own.
            Some((at, Err(failure))) if *at > asked => return Err(failure.clone()),
            _ => {}
        }
        let mut outcome = link.read(JOURNAL_TIMEOUT, ask).await;
        if let Ok(info) = &mut outcome {
            info.replicates |= self.has_replicated.fetch_or(info.replicates, Relaxed);
        }
        self.is_failing.store(outcome.is_err(), Relaxed);
        *latest = Some((Instant::now(), outcome.clone()));
        outcome
    }
}

async fn ask(connection: Arc<Connection>) -> RedisResult<Info> {
    let mut info = match connection.query::<String>(&redis::cmd("INFO")).await {
        Ok(text) => Info::parse(&text),
        Err(error) if is_refusal(&error) => Info { refused: true, ..Info::default() },
        Err(error) => return Err(error),
    };
    if info.in_cluster && info.replicas_online == 0 {
        info.standby = match connection.query::<String>(redis::cmd("CLUSTER").arg("NODES")).await {
            Ok(text) => cluster::standby(&text),
            Err(error) if is_refusal(&error) => Standby::default(),
            Err(error) => return Err(error),
        };
    }
    Ok(info)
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
