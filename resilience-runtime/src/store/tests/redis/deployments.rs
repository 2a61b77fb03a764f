//! A primary under Sentinels, and a cluster, made of the test's own servers.
//!
//! The end-to-end tests include this file too, so it uses only `std` and `redis-cli`.

#![allow(dead_code, reason = "each binary that includes it uses a part")]

use std::time::{Duration, Instant};

use super::Server;

/// Replicas log in as a user of their own, so that a test can lock them out.
const REPLICATION: &str =
    "--repl-diskless-sync-delay 0 --user copier on nopass ~* +@all --masteruser copier --masterauth any";
/// How long a server may be silent before it counts as down, in milliseconds.
const DOWN_AFTER: u32 = 2000;

#[track_caller]
pub(crate) fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(90), "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

impl Server {
    pub(crate) fn is_primary(&self) -> bool {
        self.cli("ROLE").starts_with("master")
    }

    /// Its replicas lose their link, and cannot make another.
    pub(crate) fn cut_replication(&self) {
        assert_eq!(self.cli("ACL SETUSER copier off"), "OK");
        self.cli("CLIENT KILL TYPE replica");
    }

    /// Writes more than sockets hold, so that later writes to a frozen replica die with this server.
    pub(crate) fn fill_replication_link(&self, key: &str) {
        assert_eq!(self.cli(&format!("EVAL return(redis.call('SET',KEYS[1],string.rep('x',2^24))) 1 {key}")), "OK");
    }

    /// A replica is listed as online a moment before it is sent the first write.
    fn wait_for_replicas(&self, replicas: &[Server], key: &str) {
        wait_until("replicas", || self.cli("INFO replication").matches("state=online").count() == replicas.len());
        wait_until("a write", || self.cli(&format!("SET {key} 1")) == "OK");
        wait_until("a copy", || replicas.iter().all(|replica| replica.cli("DBSIZE") == "1"));
    }
}

/// Three Sentinels that watch `main`. The first of `servers` begins as the primary.
pub(crate) struct Watched {
    pub(crate) url: String,
    pub(crate) sentinels: Vec<Server>,
    pub(crate) servers: Vec<Server>,
}

impl Watched {
    pub(crate) fn start(replicas: usize, options: &str) -> Self {
        let mut servers = vec![Server::with(&format!("{REPLICATION} {options}"))];
        let port = servers[0].port;
        let replica = |_| Server::with(&format!("{REPLICATION} {options} --replicaof 127.0.0.1 {port}"));
        servers.extend((0..replicas).map(replica));
        servers[0].wait_for_replicas(&servers[1..], "ready");
        let settings = format!(
            "sentinel monitor main 127.0.0.1 {port} 2\nsentinel down-after-milliseconds main {DOWN_AFTER}\n\
             sentinel failover-timeout main 6000\n"
        );
        let sentinels: Vec<_> = (0..3).map(|_| Server::sentinel(&settings)).collect();
        let knows_all = |sentinel: &Server| {
            sentinel.cli("SENTINEL MASTER main").contains("num-other-sentinels\n2")
                && sentinel.cli("SENTINEL REPLICAS main").matches("master-link-status\nok").count() == replicas
        };
        wait_until("the Sentinels to meet", || sentinels.iter().all(knows_all));
        Self { url: format!("redis+sentinel://{}/main", hosts(&sentinels)), sentinels, servers }
    }

    pub(crate) fn wait_for_failover(&self) {
        let old = format!("127.0.0.1\n{}", self.servers[0].port);
        let has_switched = |sentinel: &Server| sentinel.cli("SENTINEL GET-MASTER-ADDR-BY-NAME main") != old;
        wait_until("a failover", || self.sentinels.iter().all(has_switched));
    }
}

/// Three shards. Each of `primaries` begins as one, with the replica at the same index if there are any.
pub(crate) struct Cluster {
    pub(crate) url: String,
    pub(crate) primaries: Vec<Server>,
    pub(crate) replicas: Vec<Server>,
}

impl Cluster {
    /// A key of each shard.
    pub(crate) const KEYS: [&str; 3] = ["b", "c", "a"];

    pub(crate) fn start(has_replicas: bool, options: &str) -> Self {
        let options = format!("--cluster-enabled yes --cluster-node-timeout {DOWN_AFTER} {REPLICATION} {options}");
        let mut nodes: Vec<_> = (0..if has_replicas { 6 } else { 3 }).map(|_| Server::with(&options)).collect();
        for (index, node) in nodes.iter().enumerate() {
            let slots: Vec<_> = (0..16384).filter(|slot| slot / 5462 == index).map(|slot| slot.to_string()).collect();
            assert!(slots.is_empty() || node.cli(&format!("CLUSTER ADDSLOTS {}", slots.join(" "))) == "OK");
            node.cli(&format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1));
            nodes[..index].iter().for_each(|other| drop(node.cli(&format!("CLUSTER MEET 127.0.0.1 {}", other.port))));
        }
        wait_until("the nodes to meet", || nodes.iter().all(Server::cluster_is_up));
        let (replicas, primaries) = (nodes.split_off(3), nodes);
        for (replica, primary) in replicas.iter().zip(&primaries) {
            wait_until("a replica", || replica.cli(&format!("CLUSTER REPLICATE {}", primary.node_id())) == "OK");
        }
        for (index, replica) in replicas.chunks(1).enumerate() {
            primaries[index].wait_for_replicas(replica, Self::KEYS[index]);
        }
        let knows_all = |node: &Server| node.cli("CLUSTER NODES").matches("slave").count() == replicas.len();
        wait_until("news of the replicas", || primaries.iter().chain(&replicas).all(knows_all));
        Self { url: format!("redis+cluster://{}", hosts(&primaries)), primaries, replicas }
    }

    pub(crate) fn wait_for_failover(&self, shard: usize) {
        wait_until("a failover", || self.replicas[shard].is_primary());
        wait_until("the cluster", || self.replicas.iter().all(Server::cluster_is_up));
    }

    /// The slot of `key`, to be moved to the next shard.
    pub(crate) fn begin_migration(&self, key: &str) -> Migration<'_> {
        let slot: usize = self.primaries[0].cli(&format!("CLUSTER KEYSLOT {key}")).parse().unwrap();
        let (source, target) = (&self.primaries[slot / 5462], &self.primaries[(slot / 5462 + 1) % 3]);
        assert_eq!(target.cli(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", source.node_id())), "OK");
        assert_eq!(source.cli(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", target.node_id())), "OK");
        Migration { slot, source, target }
    }
}

pub(crate) struct Migration<'a> {
    slot: usize,
    pub(crate) source: &'a Server,
    pub(crate) target: &'a Server,
}

impl Migration<'_> {
    pub(crate) fn move_keys(&self) {
        let (slot, port) = (self.slot, self.target.port);
        let keys = self.source.cli(&format!("CLUSTER GETKEYSINSLOT {slot} 10000"));
        if !keys.is_empty() {
            let reply = self.source.cli(&format!("MIGRATE 127.0.0.1 {port} \"\" 0 10000 KEYS {keys}"));
            assert!(matches!(&*reply, "OK" | "NOKEY"), "{reply}");
        }
    }

    pub(crate) fn finish(&self) {
        self.move_keys();
        let command = format!("CLUSTER SETSLOT {} NODE {}", self.slot, self.target.node_id());
        assert_eq!([self.target.cli(&command), self.source.cli(&command)], ["OK", "OK"]);
    }
}

impl Server {
    fn node_id(&self) -> String {
        self.cli("CLUSTER MYID")
    }

    pub(crate) fn cluster_is_up(&self) -> bool {
        self.cli("CLUSTER INFO").contains("cluster_state:ok")
    }
}

fn hosts(servers: &[Server]) -> String {
    servers.iter().map(|server| format!("127.0.0.1:{}", server.port)).collect::<Vec<_>>().join(",")
}
