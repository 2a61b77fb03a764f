//! Whole calls on a real PostgreSQL.

#[path = "../../../resilience-runtime/src/store/tests/postgres/server.rs"]
mod server;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use futures_util::future::join_all;
use resilience_runtime::testing::Reply;
use resilience_runtime::{Budget, ClientBuilder, DynamicTool, ErrorKind, Period, Policy, Price, Settlement};
use serde_json::json;

use crate::rig::{Rig, count, ms, secs};
use crate::tools::{approvals, forgetting, stored};
use server::{PgBouncer, Server};

fn on(url: &str) -> Rig {
    Rig::with(|builder, _| builder.store(url))
}

#[tokio::test]
#[ignore = "needs postgres and pgbouncer"]
async fn approvals_and_forgetting_work_through_pgbouncer() {
    let pooler = PgBouncer::start();
    approvals::a_turn_is_decided_call_by_call(on(&pooler.url)).await;
    forgetting::a_forgotten_key_starts_afresh_for_its_tenant_alone(on(&pooler.url)).await;
}

#[test]
fn a_file_may_name_the_user_but_not_the_password() {
    let read = |login| ClientBuilder::from_toml(&format!("[store]\nurl = 'postgresql://{login}@localhost:5432/shop'"));
    assert!(read("app").is_ok());
    let message = read("app:hunter2").err().unwrap().to_string();
    assert!(message.contains("url_env") && !message.contains("hunter2"), "{message}");
}

#[test]
#[ignore = "needs postgres"]
fn it_works_from_runtimes_that_idle_or_end() {
    stored::works_from_runtimes_that_idle_or_end(&Server::start().url);
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn clients_share_a_budget_and_stop_when_the_server_is_down() {
    let mut server = Server::start();
    // Each request reserves and costs 1.00.
    let rigs = [(); 2].map(|()| {
        let rig = Rig::with(|builder, a| {
            let builder = builder.model("a", a.price(Price::per_million(0.0, 100_000.0)));
            builder.store(&server.url).budget("team", Budget::new(10.0, Period::Month))
        });
        rig.a.script([Reply::text("fine").usage(1, 10)]);
        rig
    });
    let policy = Policy::new().budget("team").max_tokens(10);
    let results: Vec<_> = join_all(rigs.iter().map(|rig| rig.many(30, &policy))).await.into_iter().flatten().collect();
    assert_eq!((count(&results, "fine"), count(&results, "over_budget")), (10, 50));
    assert_eq!(rigs[0].client.spending("team").await.unwrap().spent, 10.0);
    server.crash();
    assert_eq!(rigs[0].ask(&policy).await.unwrap_err().kind(), ErrorKind::Store);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs postgres"]
async fn a_failover_under_traffic_repeats_no_effect() {
    const CALLS: usize = 100;
    let mut primary = Server::start();
    let standby = primary.standby(false);
    let url = format!("postgres://app@127.0.0.1:{},127.0.0.1:{}/postgres", primary.port, standby.port);
    let rig = Rig::with(|builder, _| builder.store(url).store_lease(secs(3)));
    rig.a.script_fn(|request| match request.json()["messages"].as_array().unwrap().len() {
        1 => Reply::text("").and_tool_call("post", json!({})),
        _ => Reply::text("done"),
    });
    let runs: Arc<Vec<AtomicUsize>> = Arc::new((0..CALLS).map(|_| 0.into()).collect());
    let call = async |key: usize| {
        let runs = Arc::clone(&runs);
        let post = DynamicTool::side_effect("post", "Posts.", json!({"type": "object"}), move |_| {
            runs[key].fetch_add(1, SeqCst);
            async { Ok("posted") }
        });
        tokio::time::sleep(ms(10 * key as u64)).await;
        rig.client
            .call::<String>("hi")
            .policy(Policy::new().name("post"))
            .idempotency_key(key)
            .toolset(post)
            .send()
            .await
    };
    let watched = Arc::clone(&runs);
    let failover = tokio::task::spawn_blocking(move || {
        let has_begun = |_| {
            std::thread::sleep(ms(5));
            watched.iter().map(|runs| runs.load(SeqCst)).sum::<usize>() >= CALLS / 4
        };
        assert!((0..6000).any(has_begun));
        primary.crash();
        standby.sql("SELECT pg_promote()");
        standby
    });
    join_all((0..CALLS).map(call)).await;
    let _promoted = failover.await.unwrap();

    join_all((0..CALLS).map(call)).await;
    for doubt in rig.client.in_doubt().await.unwrap() {
        let has_run = runs[doubt.idempotency_key.parse::<usize>().unwrap()].load(SeqCst) > 0;
        let settlement = if has_run { Settlement::Happened("posted".into()) } else { Settlement::DidNotHappen };
        rig.client.settle(&doubt, settlement).await.unwrap();
    }
    assert_eq!(count(&join_all((0..CALLS).map(call)).await, "done"), CALLS);
    assert!(runs.iter().all(|runs| runs.load(SeqCst) == 1), "{runs:?}");
}
