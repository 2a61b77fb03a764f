use resilience_runtime::testing::Reply;
use resilience_runtime::{Breaker, ErrorKind, Policy, WhenBusy};
use tokio::time::{Instant, sleep, timeout};

use crate::rig::{Rig, count, ms, once, secs, story};

fn batch() -> Policy {
    Policy::new().when_busy(WhenBusy::Wait).deadline(secs(600))
}

#[tokio::test(start_paused = true)]
async fn past_the_rate_limit_calls_move_on_or_wait_their_turn() {
    let rig = Rig::with(|builder, a| builder.model("a", a.requests_per_minute(60)));
    assert_eq!(count(&rig.many(70, &once()).await, "from b"), 10);
    // Calls that give up waiting hand their turn back.
    timeout(ms(1), rig.many(100, &batch())).await.unwrap_err();
    let started = Instant::now();
    assert_eq!(count(&rig.many(120, &batch()).await, "from a"), 120);
    assert!(started.elapsed().abs_diff(secs(120)) < ms(10), "{:?}", started.elapsed());
}

#[tokio::test(start_paused = true)]
async fn tokens_are_settled_on_real_usage() {
    let rig = Rig::with(|builder, a| builder.model("a", a.tokens_per_minute(1000)));
    let policy = once().max_tokens(600);
    rig.a.script([Reply::text("cheap").usage(5, 5), Reply::text("dear").usage(400, 400)]);
    assert_eq!(
        [rig.value(&policy).await, rig.value(&policy).await, rig.value(&policy).await],
        ["cheap", "dear", "from b"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_request_that_could_never_fit_is_refused_at_once() {
    let rig = Rig::with(|builder, a| builder.model("a", a.tokens_per_minute(1000)));
    let error = rig.client.call::<String>("word ".repeat(2000)).policy(batch()).send().await.unwrap_err();
    assert_eq!((error.kind(), error.report().duration, rig.a.hits()), (ErrorKind::ContextLength, ms(0), 0));
    assert!(error.to_string().contains("tokens_per_minute"));
}

#[tokio::test(start_paused = true)]
async fn the_retry_budget_bounds_a_storm_but_not_hinted_retries() {
    let rig = Rig::with(|builder, _| builder.breaker(Breaker::new().enabled(false)));
    rig.a.script([Reply::status(503)]);
    let policy = once().retries(2);
    assert_eq!((count(&rig.many(500, &policy).await, "from b"), rig.a.hits()), (500, 500 + 20 + 100));
    rig.a.script([Reply::status(429).retry_after(ms(100)), Reply::text("fine")]);
    assert_eq!(story(&rig.ask(&policy).await.unwrap().report), ["a:rate_limited", "a:ok"]);
}

#[tokio::test(start_paused = true)]
async fn a_batch_rides_out_an_outage_and_loses_no_item() {
    for items in [1, 100] {
        let rig = Rig::new();
        rig.a.script([Reply::status(503).after(ms(10))]);
        let recovery = async {
            sleep(secs(200)).await;
            rig.a.script([Reply::text("fine")]);
            rig.a.hits()
        };
        let policy = batch();
        let (results, during_outage) = tokio::join!(rig.many(items, &policy), recovery);
        assert_eq!(count(&results, "fine"), items);
        assert!(during_outage <= items + 2 + 200 / 30, "{during_outage}");
    }
}
