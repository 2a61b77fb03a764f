mod cluster;
mod deployments;
mod durability;
mod faults;
mod fleet;
mod resending;
mod sentinel;
mod server;

use super::*;
use crate::store::Status::{Awaiting, Finished, InDoubt, Open};
use crate::store::{Account, Doubt, Fleet, Rate};
use crate::types::Money;
pub(in crate::store) use server::Server;

suite!(Server::start(), #[tokio::test] #[ignore = "needs redis-server"]);

impl Server {
    fn ask<T: ::redis::FromRedisValue>(&self, command: &str) -> T {
        let mut connection = ::redis::Client::open(self.url.as_str()).unwrap().get_connection().unwrap();
        ::redis::Cmd::new().arg(command.split_whitespace().collect::<Vec<_>>()).query(&mut connection).unwrap()
    }
}

async fn eventually(what: &str, holds: impl AsyncFn() -> bool) {
    let polling = async {
        while !holds().await {
            tokio::time::sleep(BRIEF).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), polling).await.expect(what);
}

async fn start_effect(store: &dyn Journals, id: &str) -> Result<(), Failure> {
    store.claim(by(id, "a")).await?;
    store.append(id, "a", 0, &texts(&["started"]), InDoubt).await?;
    store.wait_for_replica(id, "a", 1).await
}

fn account(owner: &str) -> Account {
    Account { owner: owner.into(), period: 0..1 << 50, limit: Money(100) }
}

/// Journals, budgets, breakers, limits and the cache, each under keys of many slots.
async fn uses_everything(url: &str) {
    let Store { journals, spending, fleet, .. } = Store::open(&spec(url), &|_| None).unwrap();
    let (fleet, rate) = (fleet.unwrap(), Rate { requests: Some(1), tokens: None });
    assert_eq!(journals.check_durability().await, Ok(()));
    for id in (10..30).map(id) {
        assert_eq!(start_effect(&*journals, &id).await, Ok(()));
        assert_eq!(journals.forget(&id, "a").await, Ok(true));
        assert!(spending.hold(&account(&id), "hold", Money(60), LONG).await.unwrap().0);
        assert_eq!(spending.settle(&account(&id), "hold", Money(10)).await.unwrap().spent, Money(10));
        // On a busy machine, any of these may run out of its 80 ms.
        eventually("a breaker", async || fleet.set_breaker(&id, 0, None).await.is_ok()).await;
        assert_eq!(fleet.health(std::slice::from_ref(&id)).await.unwrap()[0].version, 1);
        eventually("a limit", async || matches!(fleet.reserve(&id, rate, 0, BRIEF).await, Ok(Err(_)))).await;
        eventually("a write", async || fleet.cache_put(&id, "answer", LONG).await.is_ok()).await;
        eventually("a hit", async || matches!(fleet.cache_get(&id).await, Ok(Some(_)))).await;
    }
}

/// Already connected.
async fn fleet(url: &str) -> Arc<dyn Fleet> {
    let store = Store::open(&spec(url), &|_| None).unwrap();
    store.journals.ping().await.unwrap();
    store.fleet.unwrap()
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn the_script_agrees_with_the_memory_store_on_random_operations() {
    let server = Server::start();
    let stores = [journals("memory", LONG, LONG), journals(&server.url, LONG, LONG)];
    let mut rng = fastrand::Rng::with_seed(7);
    for step in 0..3000_u16 {
        let (id, token) = (id((step / 30) as u8), rng.choice(["a", "b"]).unwrap());
        let fingerprint = rng.choice([Some("x"), Some("x"), Some("y"), None]).unwrap();
        let claimant = Claimant { fingerprint, reopen: rng.bool(), ..by(&id, token) };
        let entries: Vec<_> = (0..rng.u8(..3)).map(|_| rng.char('p'..='q').to_string()).collect();
        let (operation, at, status) =
            (rng.u8(..8), rng.usize(..4), rng.choice([Open, InDoubt, Awaiting { until: 1 << 50 }, Finished]).unwrap());
        let apply = async |store: &dyn Journals| match operation {
            0..3 => format!("{:?}", (store.peek(claimant).await, store.claim(claimant).await)),
            3..6 => format!("{:?}", store.append(&id, token, at, &entries, status).await),
            6 => format!("{:?}", store.renew(&id, token).await),
            _ => format!("{:?}", store.release(&id, token).await),
        };
        assert_eq!(apply(&*stores[0]).await, apply(&*stores[1]).await, "step {step}");
    }
    assert_eq!(stores[0].in_doubt().await, stores[1].in_doubt().await);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn keys_of_format_1_are_read() {
    let server = Server::start();
    server.ask::<()>(&format!("SADD resilience:{{01}}:doubts {ID}"));
    server.ask::<()>(&format!(
        "HSET resilience:{{01}}:journal:{ID} format 1 fingerprint prompt function shop::restock key request-1
         status in_doubt length 2 token a lease_until 0 0 one 1 two"
    ));
    let store = journals(&server.url, LONG, LONG);
    let doubt = Doubt { id: ID.into(), label: LABEL.clone(), entries: texts(&["one", "two"]) };
    assert_eq!(store.in_doubt().await, Ok(vec![doubt]));
    assert_eq!(store.claim(by(ID, "b")).await, granted(&["one", "two"]));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_newer_format_is_refused_untouched() {
    let server = Server::start();
    let (connected, key) = (journals(&server.url, LONG, LONG), format!("resilience:{{01}}:journal:{ID}"));
    connected.ping().await.unwrap();
    server.ask::<()>("SET resilience:format 2");
    server.ask::<()>(&format!("HSET {key} format 2"));
    assert!(failure(connected.claim(by(ID, "a")).await).contains("format 2"));
    assert!(failure(journals(&server.url, LONG, LONG).claim(by(&id(1), "a")).await).contains("format 2"));
    assert_eq!((server.ask("DBSIZE"), server.ask(&format!("HLEN {key}"))), (2, 1));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn prefixes_and_databases_keep_applications_apart() {
    let server = Server::start();
    let prefixed = StoreSpec { prefix: "other".into(), ..spec(&server.url) };
    for spec in [spec(&server.url), prefixed, spec(&format!("{}/3", server.url))] {
        let store = Store::open(&spec, &|_| None).unwrap();
        assert_eq!(store.journals.claim(by(ID, &crate::types::unique_id().to_string())).await, granted(&[]));
    }
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_forgotten_journal_leaves_no_key() {
    let server = Server::start();
    let store = journals(&server.url, LONG, LONG);
    store.claim(by(ID, "a")).await.unwrap();
    store.append(ID, "a", 0, &texts(&["asked"]), Awaiting { until: 1 << 50 }).await.unwrap();
    store.append(ID, "a", 1, &texts(&["started"]), InDoubt).await.unwrap();
    assert_eq!((store.forget(ID, "b").await, store.forget(ID, "a").await), (Ok(false), Ok(true)));
    assert_eq!(server.ask::<Vec<String>>("KEYS *"), ["resilience:format"]);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_password_is_sent_and_never_shown() {
    let server = Server::with("--requirepass open/sesame --user app on >hunter2 ~resilience:* +@all");
    let ping = async |login| journals(&format!("redis://{login}127.0.0.1:{}", server.port), LONG, LONG).ping().await;
    assert_eq!(ping(":open%2Fsesame@").await, Ok(()));
    assert_eq!(ping("app:hunter2@").await, Ok(()));
    for (login, cause) in [(":hunter2@", "WRONGPASS"), ("", "NOAUTH")] {
        let message = failure(ping(login).await);
        assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
    }
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn tls_trusts_the_authority_of_ca_file() {
    let (server, other) = (Server::with_tls(), Server::with_tls());
    let open = |scheme: &str, authority: Option<std::path::PathBuf>| {
        let (url, ca_file) = (format!("{scheme}://127.0.0.1:{}", server.port), authority);
        let ca_file = ca_file.map(|path| path.display().to_string());
        Store::open(&StoreSpec { ca_file, ..spec(&url) }, &|_| None).map(|store| store.journals)
    };
    assert_eq!(open("rediss", Some(server.file("cert.pem"))).unwrap().claim(by(ID, "a")).await, granted(&[]));
    for authority in [None, Some(other.file("cert.pem"))] {
        assert!(failure(open("rediss", authority).unwrap().ping().await).contains("set `ca_file`"));
    }
    for (scheme, file) in [("rediss", "missing.pem"), ("redis", "cert.pem")] {
        let refusal = open(scheme, Some(server.file(file))).err().unwrap();
        assert!(refusal.kind == ErrorKind::Config && refusal.message.contains("`ca_file`"), "{refusal:?}");
    }
}
