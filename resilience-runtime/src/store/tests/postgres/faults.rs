use futures_util::FutureExt as _;

use super::relay::{Mishap, Relay};
use super::*;

#[tokio::test]
#[ignore = "needs postgres"]
async fn journals_survive_a_crash_though_the_default_commit_is_asynchronous() {
    let mut server = Server::with("-c synchronous_commit=off -c wal_writer_delay=10s");
    let (store, idle) = (store(&server.url), store(&server.url));
    join_all((0..8).map(|_| idle.now())).await;
    store.claim(by(ID, "a")).await.unwrap();
    store.append(ID, "a", 0, &texts(&["one"]), InDoubt).await.unwrap();

    server.crash();
    assert!(failure(store.renew(ID, "a").await).contains(&server.port.to_string()));

    server.revive();
    assert_eq!(store.renew(ID, "a").await, Ok(true));
    assert_eq!(idle.claim(by(ID, "a")).await, granted(&["one"]));
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn a_crowd_waits_for_a_frozen_server_together() {
    let mut server = Server::start();
    let (store, budgets, ids) = (store(&server.url), budgets(&server.url), numbered(300));
    let (account, entries) = (account(&*budgets, 1), texts(&["one"]));
    store.claim(by(ID, "a")).await.unwrap();

    server.freeze();
    let crowd = async {
        tokio::join!(
            store.append(ID, "a", 0, &entries, Open),
            join_all(ids.iter().map(|id| store.claim(by(id, "a")))),
            join_all(ids.iter().map(|id| budgets.hold(&account, id, Money(1), LONG))),
        )
    };
    let (append, claims, holds) = tokio::time::timeout(Duration::from_secs(30), crowd).await.expect("one wait for all");
    let messages = claims.into_iter().map(failure).chain(holds.into_iter().map(failure)).chain([failure(append)]);
    messages.for_each(|message| assert!(message.contains("no reply within 5s"), "{message}"));

    server.thaw();
    assert_eq!(store.append(ID, "a", 0, &entries, Open).await, Ok(true));
    assert_eq!(store.claim(by(ID, "a")).await, granted(&["one"]));
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn a_write_whose_reply_is_lost_takes_effect_once() {
    let server = Server::start();
    let relay = Relay::to(server.port).await;
    let (store, budgets) = (store(&relay.url), budgets(&relay.url));
    relay.plan("CREATE TABLE IF NOT EXISTS resilience_journals", Mishap::LostReply);
    failure(store.ping().await);
    relay.plan("INSERT INTO resilience_journals", Mishap::LostReply);
    assert_eq!(store.claim(by(ID, "a")).await, granted(&[]));
    for (at, entry, status) in [(0, "one", InDoubt), (1, "two", Finished)] {
        relay.plan("UPDATE resilience_journals", Mishap::LostReply);
        assert_eq!(store.append(ID, "a", at, &texts(&[entry]), status).await, Ok(true));
    }
    assert_eq!(store.claim(Claimant { reopen: true, ..by(ID, "b") }).await, granted(&["one", "two"]));
    relay.plan("DELETE FROM resilience_journals", Mishap::LostReply);
    assert_eq!(store.forget(ID, "b").await, Ok(true));

    let account = account(&*budgets, 1);
    relay.plan("UPDATE resilience_budget_accounts", Mishap::LostReply);
    let (held, settled) =
        tokio::join!(budgets.hold(&account, "a", Money(60), LONG), budgets.settle(&account, "a", Money(30)));
    assert_eq!((held.unwrap().1.held, settled.unwrap().spent), (Money(60), Money(30)));
    assert!(budgets.hold(&account, "b", Money(60), LONG).await.unwrap().0);
    relay.plan("UPDATE resilience_budget_accounts", Mishap::LostReply);
    let balance = budgets.settle(&account, "b", Money(5)).await.unwrap();
    assert_eq!((balance.spent, balance.held, relay.is_done()), (Money(35), Money::ZERO, true));
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn a_process_that_stalls_in_a_transaction_fails_no_other() {
    let server = Server::start();
    let relay = Relay::to(server.port).await;
    let (stalled, other) = (budgets(&relay.url), budgets(&server.url));
    let account = account(&*other, 1);
    relay.plan("UPDATE resilience_budget_accounts", Mishap::Stall);
    assert!(stalled.hold(&account, "a", Money(60), LONG).now_or_never().is_none());
    while !relay.is_done() {
        sleep(BRIEF).await;
    }
    assert!(other.hold(&account, "b", Money(60), LONG).await.unwrap().0);
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn a_crowd_uses_few_connections_and_a_renewal_goes_ahead_of_it() {
    let server = Server::start();
    let (store, ids) = (store(&format!("{}?connection_limit=3", server.url)), numbered(400));
    store.claim(by(ID, "a")).await.unwrap();
    let mut claims: Vec<_> = ids.iter().map(|id| store.claim(by(id, "a"))).collect();
    claims.retain_mut(|claim| claim.now_or_never().is_none());
    assert_eq!(store.renew(ID, "a").await, Ok(true));
    assert!(join_all(claims).await.iter().all(|claim| *claim == granted(&[])));
    let earlier = format!(
        "SELECT count(*) FROM resilience_journals
         WHERE lease_until < (SELECT lease_until FROM resilience_journals WHERE id = '{ID}')"
    );
    assert!(server.sql(&earlier).parse::<u32>().unwrap() < 300);
    assert_eq!(server.sql(CONNECTIONS), "3");
    drop(store);
    server.wait_for(CONNECTIONS, "0");
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn a_server_with_few_connections_to_give_serves_a_crowd_on_those() {
    let server = Server::start();
    server.sql("CREATE ROLE small LOGIN CONNECTION LIMIT 2; GRANT CREATE ON SCHEMA public TO small");
    let (store, ids) = (store(&server.url.replace("app@", "small@")), numbered(100));
    store.ping().await.unwrap();
    for claim in join_all(ids.iter().map(|id| store.claim(by(id, "a")))).await {
        assert_eq!(claim, granted(&[]));
    }
    server.sql("CREATE ROLE locked LOGIN CONNECTION LIMIT 0");
    let refused = super::store(&server.url.replace("app@", "locked@")).ping().await;
    assert!(failure(refused).contains("too many connections"));
}

#[test]
#[ignore = "needs postgres"]
fn the_store_outlives_a_runtime_and_finishes_in_order_what_was_dropped() {
    let server = Server::start();
    let store = store(&server.url);
    let runtime = || tokio::runtime::Builder::new_current_thread().build().unwrap();
    assert_eq!(runtime().block_on(store.claim(by(ID, "a"))), granted(&[]));
    let idle = runtime();
    assert_eq!(idle.block_on(store.renew(ID, "a")), Ok(true));
    assert_eq!(runtime().block_on(store.renew(ID, "a")), Ok(true));

    for id in numbered(20) {
        _ = store.claim(by(&id, "a")).now_or_never();
        _ = store.release(&id, "a").now_or_never();
    }
    drop(store);
    server.wait_for("SELECT count(*) FROM resilience_journals WHERE lease_until IS NULL", "20");
}
