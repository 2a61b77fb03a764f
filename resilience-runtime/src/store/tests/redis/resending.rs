//! Through a proxy that can lose a reply, or lead to another server as a host's name does after a failover.

use std::sync::atomic::{AtomicBool, AtomicU16, Ordering::SeqCst};

use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};
use tokio::net::{TcpListener, TcpStream};

use super::*;

#[derive(Default)]
struct Proxy {
    port: AtomicU16,
    loses_next_reply: AtomicBool,
}

async fn proxy(server: &Server) -> (String, Arc<Proxy>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("redis://{}", listener.local_addr().unwrap());
    let proxy = Arc::new(Proxy { port: server.port.into(), ..Proxy::default() });
    let shared = Arc::clone(&proxy);
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(relay(client, Arc::clone(&shared)));
        }
    });
    (url, proxy)
}

async fn relay(mut client: TcpStream, proxy: Arc<Proxy>) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", proxy.port.load(SeqCst))).await?;
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) = (client.split(), server.split());
    let replies = async {
        let mut buffer = [0; 4096];
        loop {
            let length = from_server.read(&mut buffer).await?;
            if length == 0 || proxy.loses_next_reply.swap(false, SeqCst) {
                return Ok(());
            }
            to_client.write_all(&buffer[..length]).await?;
        }
    };
    tokio::select! {
        copied = tokio::io::copy(&mut from_client, &mut to_server) => copied.map(drop),
        ended = replies => ended,
    }
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_script_whose_reply_is_lost_takes_effect_once() {
    let server = Server::start();
    let (url, proxy) = proxy(&server).await;
    let Store { journals, spending, fleet, .. } = Store::open(&spec(&url), &|_| None).unwrap();
    let (fleet, account, lose) = (fleet.unwrap(), account(ID), || proxy.loses_next_reply.store(true, SeqCst));
    // So that the lost reply is never a `NOSCRIPT`.
    spending.balance(&account).await.unwrap();
    fleet.health(&[ID.into()]).await.unwrap();

    lose();
    assert_eq!(journals.claim(by(ID, "a")).await, granted(&[]));
    lose();
    assert_eq!(journals.append(ID, "a", 0, &texts(&["one"]), Open).await, Ok(true));
    assert_eq!(journals.claim(by(ID, "a")).await, granted(&["one"]));
    lose();
    assert_eq!(spending.hold(&account, "hold", Money(60), LONG).await.unwrap().1.held, Money(60));
    lose();
    assert_eq!(spending.settle(&account, "hold", Money(10)).await.unwrap().spent, Money(10));
    lose();
    failure(journals.forget(ID, "a").await);

    let rate = Rate { requests: None, tokens: Some(1) };
    let minutes_owed = || server.ask::<f64>(&format!("HGET resilience:{{{ID}}}:rate tokens_debt")) / 60_000.0;
    let recover = async || eventually("a recovery", async || fleet.cache_get(ID).await.is_ok()).await;
    recover().await;
    lose();
    failure(fleet.reserve(ID, rate, 100, Duration::MAX).await);
    recover().await;
    assert_eq!(minutes_owed(), 100.0);
    lose();
    failure(fleet.refund(ID, rate, 0, 30).await);
    recover().await;
    assert_eq!(minutes_owed().ceil(), 70.0);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_primary_that_has_become_a_replica_is_left_for_what_its_name_means_now() {
    let (old, new) = (Server::start(), Server::start());
    let (url, proxy) = proxy(&old).await;
    let store = journals(&url, LONG, LONG);
    store.ping().await.unwrap();
    old.ask::<()>(&format!("REPLICAOF 127.0.0.1 {}", new.port));
    proxy.port.store(new.port, SeqCst);
    assert_eq!(store.claim(by(ID, "a")).await, granted(&[]));
    assert!(new.ask::<bool>(&format!("EXISTS resilience:{{01}}:journal:{ID}")));
}
