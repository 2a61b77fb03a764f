use futures_util::future::join_all;

use super::*;

async fn with_replica(options: &str) -> (Server, Server) {
    let primary = Server::with(&format!("--repl-diskless-sync-delay 0 {options}"));
    let replica = Server::with(&format!("--replicaof 127.0.0.1 {}", primary.port));
    primary.ask::<()>("SET ready 1");
    let is_online = async || primary.ask::<String>("INFO replication").contains("state=online");
    eventually("a replica", async || is_online().await && replica.ask("EXISTS ready")).await;
    (primary, replica)
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_server_that_may_forget_is_refused_unless_that_is_allowed() {
    for (options, remedy) in [
        ("", "appendonly"),
        ("--appendonly yes --maxmemory 50mb --maxmemory-policy volatile-lru", "noeviction"),
        ("--appendonly yes --user default on nopass ~* +@all -info", "INFO"),
    ] {
        let server = Server::with(options);
        let store = journals(&server.url, LONG, LONG);
        assert_eq!(store.ping().await, Ok(()));
        for refusal in [store.check_durability().await.unwrap_err(), start_effect(&*store, ID).await.unwrap_err()] {
            assert_eq!(refusal.kind, ErrorKind::Config);
            assert!(refusal.message.contains(remedy) && refusal.message.contains("allow_volatile"), "{refusal:?}");
        }
        let store = Store::open(&StoreSpec { allow_volatile: true, ..spec(&server.url) }, &|_| None).unwrap().journals;
        assert_eq!((store.check_durability().await, start_effect(&*store, &id(1)).await), (Ok(()), Ok(())));
    }
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_change_of_settings_is_noticed() {
    let server = Server::start();
    let store = journals(&server.url, LONG, LONG);
    store.check_durability().await.unwrap_err();
    server.ask::<()>("CONFIG SET appendonly yes");
    eventually("acceptance", async || store.check_durability().await.is_ok()).await;
    server.ask::<()>("CONFIG SET appendonly no");
    eventually("a refusal", async || store.check_durability().await.is_err()).await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn every_effect_that_may_start_is_on_the_replica() {
    let (mut primary, replica) = with_replica("").await;
    let (store, ids) = (journals(&primary.url, LONG, LONG), (0..100).map(id).collect::<Vec<_>>());
    assert_eq!(store.check_durability().await, Ok(()));
    assert!(join_all(ids.iter().map(|id| start_effect(&*store, id))).await.iter().all(Result::is_ok));
    assert!(failure(store.wait_for_replica(&ids[0], "a", 2).await).contains("failover"));
    primary.kill();
    replica.ask::<()>("REPLICAOF NO ONE");
    let promoted = journals(&replica.url, LONG, LONG);
    for id in &ids {
        assert_eq!(promoted.claim(by(id, "a")).await, granted(&["started"]));
    }
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_silent_replica_stops_effects_and_nothing_else() {
    let (primary, replica) = with_replica("--appendonly yes").await;
    let store = journals(&primary.url, LONG, LONG);
    replica.signal("STOP");
    let others = async {
        let is_waiting = async || primary.ask::<String>("INFO clients").contains("blocked_clients:1");
        eventually("a WAIT", is_waiting).await;
        // Behind a `WAIT` each, these would outlast the effect.
        for number in 0..40 {
            assert_eq!(store.claim(by(&id(number), "a")).await, granted(&[]));
        }
    };
    let mut effect = std::pin::pin!(start_effect(&*store, ID));
    tokio::select! {
        outcome = &mut effect => panic!("the effect's wait ended first: {outcome:?}"),
        () = others => {}
    }
    assert!(failure(effect.await).contains("no replica confirmed"));
    replica.signal("CONT");
    assert_eq!(store.wait_for_replica(ID, "a", 1).await, Ok(()));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn when_the_replicas_have_gone_only_an_append_only_file_lets_effects_start() {
    for (options, outcome) in [("--appendonly yes", Ok(())), ("", Err(ErrorKind::Store))] {
        let (primary, replica) = with_replica(options).await;
        let store = journals(&primary.url, LONG, LONG);
        assert_eq!(start_effect(&*store, ID).await, Ok(()));
        drop(replica);
        assert_eq!(start_effect(&*store, &id(1)).await.map_err(|failure| failure.kind), outcome);
    }
}
