use futures_util::future::join_all;
use tokio::time::sleep;

use super::deployments::{Cluster, wait_until};
use super::*;

/// The key of a journal's group, which is in its slot.
fn tag(id: &str) -> String {
    format!("{{{}}}", &id[..2])
}

fn errors(server: &Server, code: &str) -> bool {
    server.cli("INFO errorstats").contains(&format!("errorstat_{code}:"))
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn every_operation_finds_its_shard() {
    let cluster = Cluster::start(false, "--appendonly yes");
    // The address of one node will do, under the plain scheme too.
    for url in [&cluster.url, &cluster.primaries[0].url, &cluster.primaries[1].url] {
        let flush = || cluster.primaries.iter().for_each(|primary| primary.ask::<()>("FLUSHALL"));
        flush();
        suite::a_journal_that_awaits_approval_is_listed_and_kept_until_that_ends(url).await;
        flush();
        suite::doubts_are_listed_until_settled_unless_leased(url).await;
        flush();
        uses_everything(url).await;
        assert!(cluster.primaries.iter().all(|primary| primary.ask::<usize>("DBSIZE") > 10));
    }
    // Once the slots are known, nothing is redirected.
    let store = journals(&cluster.url, LONG, LONG);
    store.in_doubt().await.unwrap();
    cluster.primaries.iter().for_each(|primary| primary.ask("CONFIG RESETSTAT"));
    store.in_doubt().await.unwrap();
    assert!(!cluster.primaries.iter().any(|primary| errors(primary, "MOVED")));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn the_format_and_the_settings_of_every_shard_are_checked() {
    let cluster = Cluster::start(false, "--appendonly yes");
    for shard in &cluster.primaries {
        shard.ask::<()>("CONFIG SET appendonly no");
        let refusal = journals(&cluster.url, LONG, LONG).check_durability().await.unwrap_err();
        assert!(refusal.kind == ErrorKind::Config && refusal.message.contains(&shard.port.to_string()), "{refusal:?}");
        shard.ask::<()>("CONFIG SET appendonly yes");
    }
    cluster.primaries.iter().for_each(|shard| drop(shard.cli("SET resilience:format 2")));
    let store = journals(&cluster.url, LONG, LONG);
    for number in 0..20 {
        assert!(failure(store.claim(by(&id(number), "a")).await).contains("format 2"));
    }
    let single = Server::start();
    let url = single.url.replace("redis:", "redis+cluster:");
    assert!(failure(journals(&url, LONG, LONG).ping().await).contains("cluster support disabled"));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_journal_follows_its_slot_to_another_shard() {
    let cluster = Cluster::start(false, "--appendonly yes");
    let store = journals(&cluster.url, LONG, LONG);
    store.claim(by(ID, "a")).await.unwrap();
    store.append(ID, "a", 0, &texts(&["one"]), InDoubt).await.unwrap();
    store.release(ID, "a").await.unwrap();

    let migration = cluster.begin_migration(&tag(ID));
    migration.move_keys();
    migration.target.ask::<()>("SCRIPT FLUSH");
    assert_eq!(store.in_doubt().await.unwrap()[0].entries, ["one"]);
    assert!(errors(migration.source, "ASK"));

    let finish = async {
        while !errors(migration.target, "TRYAGAIN") {
            sleep(BRIEF).await;
        }
        migration.finish();
    };
    assert_eq!(tokio::join!(store.claim(by(ID, "b")), finish).0, granted(&["one"]));
    assert_eq!(store.append(ID, "b", 1, &texts(&["two"]), InDoubt).await, Ok(true));
    assert_eq!(store.wait_for_replica(ID, "b", 2).await, Ok(()));
    assert!(errors(migration.source, "MOVED"));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_slot_that_stays_half_moved_stops_only_its_own_journals() {
    let cluster = Cluster::start(false, "");
    let store = journals(&cluster.url, LONG, LONG);
    cluster.begin_migration(&tag(ID));
    assert!(failure(store.claim(by(ID, "a")).await).contains("rehashing"));
    assert_eq!(store.claim(by(&id(2), "a")).await, granted(&[]));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_budget_and_a_limit_are_charged_once_while_their_slot_moves() {
    let cluster = Cluster::start(false, "");
    let Store { spending, fleet, journals, .. } = Store::open(&spec(&cluster.url), &|_| None).unwrap();
    let (fleet, account, rate) = (fleet.unwrap(), account(ID), Rate { requests: Some(1), tokens: None });
    journals.in_doubt().await.unwrap();
    spending.set_limit(ID, Some(Money(100))).await.unwrap();
    spending.hold(&account, "first", Money(60), LONG).await.unwrap();

    let migration = cluster.begin_migration(&format!("{{{ID}}}"));
    // This empties the set of holds, on a node that refuses commands on missing keys.
    assert_eq!(spending.settle(&account, "first", Money(10)).await.unwrap().spent, Money(10));
    eventually("a reservation", async || fleet.reserve(ID, rate, 0, Duration::ZERO).await.is_ok()).await;
    migration.finish();
    assert_eq!(spending.balance(&account).await.unwrap().spent, Money(10));
    let debt: f64 = migration.target.ask(&format!("HGET resilience:{{{ID}}}:rate requests_debt"));
    assert_eq!(debt, 60_000.0);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_replica_takes_over_a_shard() {
    let mut cluster = Cluster::start(true, "--appendonly yes");
    let (store, ids) = (journals(&cluster.url, LONG, LONG), (100..130).map(id).collect::<Vec<_>>());
    assert!(join_all(ids.iter().map(|id| start_effect(&*store, id))).await.iter().all(Result::is_ok));

    cluster.primaries[0].kill();
    cluster.replicas[0].ask::<()>("SCRIPT FLUSH");
    for id in &ids {
        eventually("the journal", async || store.claim(by(id, "a")).await == granted(&["started"])).await;
    }
    assert!(errors(&cluster.replicas[0], "NOSCRIPT"));
    cluster.wait_for_failover(0);
    // The first host of the URL is dead.
    uses_everything(&cluster.url).await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn an_operation_waits_for_a_cluster_that_is_down() {
    let cluster = Cluster::start(false, "");
    let (store, shard) = (journals(&cluster.url, LONG, LONG), &cluster.primaries[0]);
    store.ping().await.unwrap();
    shard.ask::<()>("CLUSTER DELSLOTS 0");
    wait_until("the cluster to be down", || !shard.cluster_is_up());
    assert!(failure(store.in_doubt().await).contains("cluster is down"));
    shard.ask::<()>("CONFIG RESETSTAT");
    let repair = async {
        while !errors(shard, "CLUSTERDOWN") {
            sleep(BRIEF).await;
        }
        shard.ask::<()>("CONFIG SET cluster-require-full-coverage no");
        shard.ask::<()>("CLUSTER ADDSLOTS 0");
    };
    assert_eq!(tokio::join!(store.in_doubt(), repair).0, Ok(vec![]));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_hung_shard_costs_the_others_nothing() {
    use futures_util::FutureExt as _;

    let cluster = Cluster::start(false, "--cluster-require-full-coverage no");
    let (fleet, [hung, well, _]) = (fleet(&cluster.url).await, Cluster::KEYS);
    cluster.primaries[0].signal("STOP");
    failure(fleet.cache_get(hung).await);
    for _ in 0..5 {
        eventually("the cache", async || fleet.cache_get(well).await.is_ok()).await;
        failure(fleet.cache_get(hung).now_or_never().expect("no wait"));
        sleep(A_WHILE).await;
    }
    cluster.primaries[0].signal("CONT");
    eventually("a recovery", async || fleet.cache_get(hung).await.is_ok()).await;
}
