//! Keyed calls that wait: for their bulkhead, or for a duplicate.

use std::sync::Arc;

use futures_util::future::join_all;
use resilience_runtime::testing::Reply;
use resilience_runtime::{Answer, Client, Error, ErrorKind, Policy, Source, tool};
use tokio::time::sleep;

use super::{Shop, calls, named, post, rig, wanting};
use crate::rig::{count, secs};

/// Takes three seconds, if its model wants a slow item.
async fn send(client: &Client, shop: &Arc<Shop>, policy: &Policy, key: &str) -> Result<Answer<String>, Error> {
    let call = client.call::<String>("hi").policy(policy.clone()).tool_with::<post, _>(shop);
    call.idempotency_key(key).degrade(|_| "later".to_owned()).send().await
}

#[tokio::test(start_paused = true)]
async fn replays_and_duplicates_take_no_place_and_no_room_in_the_queue() {
    let (rig, shop, policy) = (rig(), Arc::default(), named().max_concurrency(1).max_queue(1));
    rig.a.script_fn(wanting("post", "slow"));
    send(&rig.client, &shop, &policy, "finished").await.unwrap();
    let keys = ["running", "queued", "finished"].repeat(10);
    let results = join_all(keys.iter().map(|key| send(&rig.client, &shop, &policy, key))).await;
    assert_eq!((count(&results, "receipt for slow"), shop.items().len()), (30, 3));
    assert!(results[2].as_ref().unwrap().report.waits.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_full_bulkhead_degrades_only_a_call_whose_journal_has_no_effect() {
    let (rig, shop, policy) = (rig(), Arc::default(), named().retries(0).max_concurrency(1).max_queue(0));
    rig.a.script([calls(&[("post", "eggs")]), Reply::status(500)]);
    send(&rig.client, &shop, &policy, "ordered").await.unwrap_err();
    rig.a.script_fn(wanting("post", "slow"));
    let results = join_all(["running", "new", "ordered"].map(|key| send(&rig.client, &shop, &policy, key))).await;
    let error = results[2].as_ref().unwrap_err();
    assert_eq!((count(&results, "later"), error.kind(), error.report().effects.len()), (1, ErrorKind::BulkheadFull, 1));
}

#[tokio::test(start_paused = true)]
async fn keyed_calls_that_share_a_cached_answer_need_one_place() {
    let (rig, policy) = (rig(), named().cache(secs(60)).max_concurrency(1).max_queue(0));
    let ask = |key: u8| rig.client.call::<String>("hi").policy(policy.clone()).idempotency_key(key).send();
    assert_eq!((count(&join_all((0..5).map(ask)).await, "from a"), rig.a.hits()), (5, 1));
    assert_eq!(ask(3).await.unwrap().report.source, Source::Replay);
}

/// Takes its time.
#[tool(read_only, timeout = "1m")]
async fn ponder(item: String) -> String {
    sleep(secs(50)).await;
    item
}

#[tokio::test(start_paused = true)]
async fn a_duplicate_waits_as_long_as_its_owner_works_unless_a_deadline_is_written() {
    let rig = rig();
    let pondering = || calls(&[("ponder", "it")]);
    rig.a.script([pondering(), pondering(), pondering(), Reply::text("done")]);
    let ask = |policy| rig.client.call::<String>("hi").policy(policy).tool::<ponder>().idempotency_key("k").send();
    let results = join_all([named(), named(), named().deadline(secs(70))].map(ask)).await;
    assert_eq!((count(&results, "done"), count(&results, "deadline"), rig.a.hits()), (2, 1, 4));
}
