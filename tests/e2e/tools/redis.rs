//! Journals on a real Redis.

use std::process::Command;
use std::sync::Arc;

use futures_util::future::join_all;
use resilience_runtime::ErrorKind;
use resilience_runtime::testing::Reply;

use super::redis_server::Server;
use super::stored::works_from_runtimes_that_idle_or_end;
use super::{named, restock, wanting};
use crate::rig::{Rig, count, ms, secs};

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_redis_as_it_comes_serves_every_call_but_one_with_side_effects() {
    let (server, shop) = (Server::start(), Arc::default());
    let rig = Rig::with(|builder, _| builder.store(&server.url));
    rig.client.check().await.unwrap();
    let error = restock(&rig.client, &shop, "k", "eggs").await.unwrap_err();
    assert_eq!((error.kind(), rig.a.hits()), (ErrorKind::Config, 0));
    rig.client.call::<String>("hi").policy(named()).idempotency_key("k").send().await.unwrap();

    let rig = Rig::with(|builder, _| builder.store(&server.url).store_allow_volatile(true));
    rig.a.script_fn(wanting("post", "eggs"));
    assert_eq!(restock(&rig.client, &shop, "k", "eggs").await.unwrap().value, "receipt for eggs");
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_queued_batch_renews_no_leases_on_redis() {
    const ITEMS: usize = 300;
    let server = Server::start();
    let rig = Rig::with(|builder, _| builder.store(&server.url).store_lease(secs(1)));
    rig.a.script([Reply::text("fine").after(ms(40))]);
    let policy = named().max_concurrency(4).max_queue(ITEMS as u32);
    let ask = |key| rig.client.call::<String>("hi").policy(policy.clone()).idempotency_key(key).send();
    assert_eq!(count(&join_all((0..ITEMS).map(ask)).await, "fine"), ITEMS);

    let stats = Command::new("redis-cli").args(["-u", &server.url, "info", "commandstats"]).output().unwrap().stdout;
    let stats = String::from_utf8(stats).unwrap();
    let calls = stats.split_once("cmdstat_evalsha:calls=").and_then(|(_, rest)| rest.split_once(',')).unwrap().0;
    assert!(calls.parse::<usize>().unwrap() < 4 * ITEMS, "{calls} scripts");
}

#[test]
#[ignore = "needs redis-server"]
fn redis_works_from_runtimes_that_idle_or_end() {
    works_from_runtimes_that_idle_or_end(&Server::with("--appendonly yes").url);
}
