use super::*;

#[tokio::test]
#[ignore = "needs postgres"]
async fn a_write_waits_for_a_synchronous_standby_and_leaves_no_process_behind() {
    let server = Server::with("-c synchronous_commit=local");
    let store = store(&server.url);
    store.claim(by(ID, "a")).await.unwrap();
    let name_standby = |name: &str| {
        server.sql(&format!("ALTER SYSTEM SET synchronous_standby_names = '{name}'"));
        server.sql("SELECT pg_reload_conf()");
        server.wait_for("SHOW synchronous_standby_names", name);
    };
    name_standby("absent");
    // The server's background process has to hear of the setting too.
    sleep(10 * A_WHILE).await;
    // The second finds its entry stored, and must not take that for confirmed.
    for _ in 0..2 {
        assert!(failure(store.append(ID, "a", 0, &texts(&["one"]), InDoubt).await).contains("no reply"));
        server.wait_for(CONNECTIONS, "0");
    }
    name_standby("");
    assert_eq!(store.append(ID, "a", 0, &texts(&["one"]), InDoubt).await, Ok(true));
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn what_an_asynchronous_standby_confirmed_is_there_after_its_promotion() {
    let mut primary = Server::start();
    primary.sql("CREATE ROLE watcher LOGIN IN ROLE pg_monitor; CREATE ROLE blind LOGIN IN ROLE pg_read_all_data");
    primary.sql("GRANT CREATE ON SCHEMA public TO watcher");
    let mut standby = primary.standby(false);
    assert!(failure(store(&standby.url).ping().await).contains("does not allow writes"));
    let url = format!("postgres://watcher@127.0.0.1:{},127.0.0.1:{}/postgres", standby.port, primary.port);
    let (store, entries) = (store(&url), texts(&["started"]));
    let start = async |id: &str| {
        store.claim(by(id, "a")).await.unwrap();
        store.append(id, "a", 0, &entries, InDoubt).await.unwrap();
        store.wait_for_replica(id, "a", 1).await
    };
    let blind = super::store(&primary.url.replace("app@", "blind@"));
    let volatile = Store::open(&StoreSpec { allow_volatile: true, ..spec(&primary.url) }, &|_| None).unwrap().journals;
    store.ping().await.unwrap();

    standby.freeze();
    assert!(failure(start(&id(1)).await).contains("no standby confirmed"));
    assert!(failure(blind.wait_for_replica(&id(1), "a", 1).await).contains("grant the role `pg_monitor`"));
    assert_eq!(blind.check_durability().await.unwrap_err().kind, crate::ErrorKind::Config);
    assert_eq!(volatile.wait_for_replica(&id(1), "a", 1).await, Ok(()));
    standby.thaw();
    assert_eq!(start(&id(2)).await, Ok(()));

    // This one is acknowledged by a primary that is then lost.
    standby.crash();
    primary.wait_for("SELECT count(*) FROM pg_stat_replication", "0");
    assert!(failure(start(&id(3)).await).contains("no standby confirmed"));
    primary.crash();
    standby.revive();
    standby.sql("SELECT pg_promote()");
    assert_eq!(store.claim(by(&id(2), "a")).await, granted(&["started"]));
    assert!(failure(store.wait_for_replica(&id(3), "a", 1).await).contains("lost its last write"));
    assert_eq!(start(&id(4)).await, Ok(()));
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn a_standby_that_has_lost_its_link_holds_effects_back_while_it_has_a_slot() {
    let primary = Server::start();
    primary.standby(true).crash();
    primary.wait_for("SELECT count(*) FROM pg_stat_replication", "0");
    let before = store(&primary.url);
    before.claim(by(ID, "a")).await.unwrap();
    before.append(ID, "a", 0, &texts(&["started"]), InDoubt).await.unwrap();
    assert!(failure(before.wait_for_replica(ID, "a", 1).await).contains("pg_drop_replication_slot"));
    primary.sql("SELECT pg_drop_replication_slot('second'), pg_create_physical_replication_slot('barman', true)");
    assert_eq!(store(&primary.url).wait_for_replica(ID, "a", 1).await, Ok(()));
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn a_host_that_is_down_does_not_hide_why_another_refused() {
    let (up, mut down) = (Server::start(), Server::start());
    down.crash();
    let url = format!("postgres://nobody@127.0.0.1:{},127.0.0.1:{}/postgres", up.port, down.port);
    assert!(failure(store(&url).ping().await).contains("does not exist"));
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn an_ordinary_role_follows_a_standby_by_its_slot() {
    let primary = Server::start();
    primary.sql("CREATE ROLE web LOGIN; GRANT CREATE ON SCHEMA public TO web");
    let (mut standby, store) = (primary.standby(true), store(&primary.url.replace("app@", "web@")));
    store.claim(by(ID, "a")).await.unwrap();
    standby.freeze();
    store.append(ID, "a", 0, &texts(&["started"]), InDoubt).await.unwrap();
    assert!(failure(store.wait_for_replica(ID, "a", 1).await).contains("no standby confirmed"));
    standby.thaw();
    assert_eq!(store.wait_for_replica(ID, "a", 1).await, Ok(()));
}
