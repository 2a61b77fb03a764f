use futures_util::FutureExt;
use tokio::time::sleep;

use super::*;

/// Waits for the store's own probe, with no `health` poll to help it.
async fn recovery(fleet: &dyn Fleet) {
    let recovered = async {
        while fleet.cache_get(ID).await.is_err() {
            sleep(BRIEF).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(10), recovered).await.expect("a recovery");
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn journals_survive_a_crash_and_the_store_reconnects() {
    let mut server = Server::with("--appendonly yes --appendfsync always");
    let (store, idle) = (journals(&server.url, LONG, LONG), journals(&server.url, LONG, LONG));
    let fleet = fleet(&server.url).await;
    idle.ping().await.unwrap();
    store.claim(by(ID, "a")).await.unwrap();
    store.append(ID, "a", 0, &texts(&["one"]), InDoubt).await.unwrap();

    server.kill();
    assert!(failure(store.renew(ID, "a").await).contains(&server.port.to_string()));
    failure(fleet.cache_get(ID).await);

    server.revive();
    assert_eq!(store.renew(ID, "a").await, Ok(true));
    assert_eq!(idle.claim(by(ID, "a")).await, granted(&["one"]));
    recovery(&*fleet).await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_hung_server_is_waited_for_once() {
    let server = Server::start();
    let (store, fleet) = (journals(&server.url, LONG, LONG), fleet(&server.url).await);
    store.claim(by(ID, "a")).await.unwrap();

    server.signal("STOP");
    assert!(failure(fleet.cache_get(ID).await).contains("no reply within 80ms"));
    failure(fleet.hold(ID, LONG).now_or_never().expect("no wait"));
    let entries = texts(&["one"]);
    assert!(failure(store.append(ID, "a", 0, &entries, Open).await).contains("no reply within 2s"));
    failure(fleet.hold(ID, LONG).now_or_never().expect("no wait"));

    server.signal("CONT");
    recovery(&*fleet).await;
    assert_eq!(store.append(ID, "a", 0, &entries, Open).await, Ok(true));
    assert_eq!(store.claim(by(ID, "a")).await, granted(&["one"]));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_failed_poll_spares_calls_the_wait() {
    let server = Server::start();
    let fleet = fleet(&server.url).await;
    server.signal("STOP");
    failure(fleet.health(&[id(1)]).await);
    failure(fleet.cache_get(ID).now_or_never().expect("no wait"));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_slow_first_connection_goes_on_in_the_background() {
    let server = Server::start();
    let fleet = Store::open(&spec(&server.url), &|_| None).unwrap().fleet.unwrap();
    server.signal("STOP");
    failure(fleet.cache_get(ID).await);
    sleep(A_WHILE).await;
    server.signal("CONT");
    recovery(&*fleet).await;
    // The store's one, and the one that asks.
    assert!(server.ask::<String>("INFO stats").contains("total_connections_received:2\r"));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_server_out_of_memory_takes_none_of_an_append() {
    let server = Server::start();
    let store = journals(&server.url, LONG, LONG);
    store.claim(by(ID, "a")).await.unwrap();
    server.ask::<()>("CONFIG SET maxmemory 1");
    assert!(failure(store.append(ID, "a", 0, &texts(&["one", "two"]), InDoubt).await).contains("maxmemory"));
    server.ask::<()>("CONFIG SET maxmemory 0");
    assert_eq!(store.claim(by(ID, "a")).await, granted(&[]));
}

#[test]
#[ignore = "needs redis-server"]
fn the_store_outlives_a_runtime_that_is_gone_or_idle() {
    let server = Server::start();
    let store = journals(&server.url, LONG, LONG);
    let runtime = || tokio::runtime::Builder::new_current_thread().build().unwrap();
    assert_eq!(runtime().block_on(store.claim(by(ID, "a"))), granted(&[]));
    let idle = runtime();
    assert_eq!(idle.block_on(store.renew(ID, "a")), Ok(true));
    assert_eq!(runtime().block_on(store.renew(ID, "a")), Ok(true));
}
