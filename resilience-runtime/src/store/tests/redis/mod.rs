mod durability;
mod faults;
mod fleet;
mod server;

use super::*;
use crate::store::Status::{Awaiting, Finished, InDoubt, Open};
use crate::store::{Doubt, Fleet};
pub(in crate::store) use server::Server;

suite!(Server::start(), #[tokio::test] #[ignore = "needs redis-server"]);

impl Server {
    fn ask<T: ::redis::FromRedisValue>(&self, command: &str) -> T {
        let mut connection = ::redis::Client::open(self.url.as_str()).unwrap().get_connection().unwrap();
        ::redis::Cmd::new().arg(command.split_whitespace().collect::<Vec<_>>()).query(&mut connection).unwrap()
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
async fn a_cluster_node_accepts_the_keys_of_each_script() {
    let bus = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let server = Server::with(&format!("--cluster-enabled yes --cluster-port {bus}"));
    server.ask::<()>("CLUSTER ADDSLOTSRANGE 0 16383");
    while !server.ask::<String>("CLUSTER INFO").contains("cluster_state:ok") {
        tokio::time::sleep(A_WHILE).await;
    }
    suite::doubts_are_listed_until_settled_unless_leased(&server.url).await;
    assert_eq!(fleet(&server.url).await.health(&[id(1), id(2)]).await.unwrap().len(), 2);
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
async fn tls_trusts_only_the_named_authority() {
    let (server, other) = (Server::with_tls(), Server::with_tls());
    let claim = async |authority: std::path::PathBuf| {
        let env = |name: &str| (name == "SSL_CERT_FILE").then(|| authority.display().to_string());
        let store = Store::open(&spec(&format!("rediss://127.0.0.1:{}", server.port)), &env).unwrap();
        store.journals.claim(by(ID, "a")).await
    };
    assert_eq!(claim(server.file("cert.pem")).await, granted(&[]));
    assert!(failure(claim(other.file("cert.pem")).await).contains("invalid peer certificate"));
    assert!(failure(claim(server.file("missing.pem")).await).contains("SSL_CERT_FILE"));
}
