use super::deployments::Watched;
use super::*;

#[tokio::test]
#[ignore = "needs redis-server"]
async fn the_store_follows_a_failover_with_a_sentinel_gone() {
    let mut watched = Watched::start(1, "--appendonly yes");
    let store = journals(&watched.url, LONG, LONG);
    assert_eq!(start_effect(&*store, ID).await, Ok(()));

    watched.servers[0].kill();
    watched.wait_for_failover();
    watched.sentinels[0].signal("STOP");
    eventually("the journal", async || store.claim(by(ID, "a")).await == granted(&["started"])).await;
    eventually("an effect", async || store.wait_for_replica(ID, "a", 1).await.is_ok()).await;
    uses_everything(&watched.url).await;

    // One Sentinel of three may be on the wrong side of a partition.
    watched.sentinels[1].kill();
    assert!(failure(store.wait_for_replica(ID, "a", 1).await).contains("too few Sentinels"));
    watched.sentinels[2].kill();
    assert_eq!(store.renew(ID, "a").await, Ok(true));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn one_replica_of_two_is_enough_and_all_of_them_need_no_sentinel() {
    let mut watched = Watched::start(2, "");
    let store = journals(&watched.url, LONG, LONG);
    watched.servers[2].signal("STOP");
    assert_eq!(start_effect(&*store, ID).await, Ok(()));
    watched.servers[2].signal("CONT");
    watched.sentinels.iter_mut().for_each(Server::kill);
    assert_eq!(start_effect(&*store, &id(1)).await, Ok(()));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_sentinel_that_falls_silent_may_be_leading_a_failover() {
    let watched = Watched::start(2, "");
    let store = journals(&watched.url, LONG, LONG);
    watched.servers[2].signal("STOP");
    assert_eq!(start_effect(&*store, ID).await, Ok(()));
    watched.sentinels[0].signal("STOP");
    assert!(failure(store.wait_for_replica(ID, "a", 1).await).contains("no replica confirmed"));
    eventually("an effect", async || store.wait_for_replica(ID, "a", 1).await.is_ok()).await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_replica_that_could_be_promoted_must_confirm_though_its_link_is_down() {
    let mut watched = Watched::start(1, "--appendonly yes");
    let store = journals(&watched.url, LONG, LONG);
    watched.servers[0].cut_replication();
    assert!(failure(start_effect(&*store, ID).await).contains("no replica confirmed"));
    watched.servers[1].kill();
    eventually("an effect", async || store.wait_for_replica(ID, "a", 1).await.is_ok()).await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_sentinel_may_need_no_password_or_the_stores_or_its_own() {
    let primary = Server::with("--requirepass hunter2");
    let watch = format!("sentinel monitor main 127.0.0.1 {} 1\nsentinel auth-pass main hunter2\n", primary.port);
    let ping = async |settings: &str, tail: &str| {
        let sentinel = Server::sentinel(&format!("{watch}{settings}\n"));
        journals(&format!("redis+sentinel://:hunter2@127.0.0.1:{}/{tail}", sentinel.port), LONG, LONG).ping().await
    };
    assert_eq!(ping("", "main/2").await, Ok(()));
    assert_eq!(ping("requirepass hunter2", "main/2").await, Ok(()));
    assert_eq!(ping("requirepass open&sesame", "main?sentinel_password=open%26sesame").await, Ok(()));
    for (settings, tail, cause) in [
        ("requirepass other", "main", "WRONGPASS"),
        ("requirepass other", "main?sentinel_password=hunter2", "WRONGPASS"),
        ("", "mian", "no primary named `mian`"),
    ] {
        let message = failure(ping(settings, tail).await);
        assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
    }
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_replica_is_not_read_on_a_sentinels_word() {
    let replica = Server::start();
    replica.ask::<()>("SET resilience:format 1");
    let primary = Server::start();
    replica.ask::<()>(&format!("REPLICAOF 127.0.0.1 {}", primary.port));
    let sentinel = Server::sentinel(&format!("sentinel monitor main 127.0.0.1 {} 2\n", replica.port));
    let store = journals(&format!("redis+sentinel://127.0.0.1:{}/main", sentinel.port), LONG, LONG);
    assert!(failure(store.in_doubt().await).contains("not a primary"));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn an_announced_address_may_have_the_certificate_of_the_written_name() {
    let primary = Server::with_tls_for("DNS:localhost");
    let [cert, key] = ["cert.pem", "key.pem"].map(|name| primary.file(name).display().to_string());
    let sentinel = Server::sentinel_with(
        &format!("sentinel monitor main 127.0.0.1 {} 2\n", primary.port),
        &format!("--port 0 --tls-port PORT --tls-cert-file {cert} --tls-key-file {key} --tls-auth-clients no"),
    );
    let url = format!("rediss+sentinel://localhost:{}/main", sentinel.port);
    let store = Store::open(&StoreSpec { ca_file: Some(cert), ..spec(&url) }, &|_| None).unwrap();
    assert_eq!(store.journals.claim(by(ID, "a")).await, granted(&[]));
}
