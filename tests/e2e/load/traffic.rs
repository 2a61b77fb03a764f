//! On the defaults, no protection fails a call that a plain client would get through.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use resilience_runtime::testing::Reply;
use resilience_runtime::{Answer, Breaker, Error, ErrorKind, Policy, WhenBusy};
use tokio::time::{Instant, sleep};

use crate::rig::{Rig, count, ms, once, secs, story};

/// `rate` calls a second. The results are in the order of their start.
async fn steady(rig: &Rig, policy: &Policy, rate: u32, seconds: u32) -> Vec<Result<Answer<String>, Error>> {
    let call = async |number: u32| {
        sleep(secs(1) * number / rate).await;
        rig.ask(policy).await
    };
    futures_util::future::join_all((0..rate * seconds).map(call)).await
}

async fn script_after(rig: &Rig, wait: Duration, reply: Reply) {
    sleep(wait).await;
    rig.a.script([reply]);
}

#[tokio::test(start_paused = true)]
async fn quick_failures_among_slow_answers_open_no_breaker() {
    let (rig, requests) = (Rig::new(), AtomicUsize::new(1));
    rig.a.script_fn(move |_| match requests.fetch_add(1, Relaxed) % 20 {
        0 => Reply::status(503),
        _ => Reply::text("fine").after(secs(3)),
    });
    assert_eq!(count(&steady(&rig, &Policy::new().fallback(["b"]), 60, 5).await, "fine"), 300);
}

#[tokio::test(start_paused = true)]
async fn a_burst_that_meets_a_blip_is_answered() {
    let (rig, policy) = (Rig::new(), Policy::new());
    rig.a.script([Reply::status(503).after(ms(10))]);
    let (results, ()) = tokio::join!(rig.many(100, &policy), script_after(&rig, ms(200), Reply::text("back")));
    assert_eq!(count(&results, "back"), 100);
}

#[tokio::test(start_paused = true)]
async fn a_lone_model_that_is_down_gets_a_request_a_second_and_callers_wait_three() {
    let rig = Rig::new();
    rig.a.script([Reply::status(503)]);
    let results = steady(&rig, &Policy::new(), 50, 8).await;
    assert!(rig.a.hits() <= 5 + 11, "{}", rig.a.hits());
    let last = results.last().unwrap().as_ref().unwrap_err().report();
    assert!((secs(3)..secs(5)).contains(&last.duration), "{last}");
}

#[tokio::test(start_paused = true)]
async fn a_model_that_thinks_for_a_minute_is_not_shut_for_a_minute_after_an_outage() {
    let (rig, policy) = (Rig::with(|builder, a| builder.model("a", a.stream(false))), Policy::new());
    rig.a.script([Reply::status(503)]);
    let recovery = script_after(&rig, secs(2), Reply::text("back").after(secs(60)));
    let (results, ()) = tokio::join!(steady(&rig, &policy, 10, 10), recovery);
    assert_eq!(count(&results[50..], "back"), 50);
}

#[tokio::test(start_paused = true)]
async fn a_call_goes_back_to_a_skipped_model_when_its_fallback_fails() {
    let rig = Rig::new();
    rig.a.script([Reply::status(503)]);
    rig.many(5, &once()).await;
    rig.a.script([Reply::text("back")]);
    assert_eq!(rig.value(&once()).await, "from b");
    rig.b.script([Reply::status(500)]);
    assert_eq!(story(&rig.ask(&once()).await.unwrap().report), ["a:breaker_open", "b:server", "a:ok"]);
}

#[tokio::test(start_paused = true)]
async fn one_requests_own_refusal_opens_no_breaker() {
    for status in [402, 404] {
        let rig = Rig::new();
        let body = format!(r#"{{"error":{{"message":"Not for this request.","code":{status}}}}}"#);
        rig.a.script([Reply::raw(status, "application/json", body), Reply::text("fine")]);
        assert_eq!([rig.value(&once()).await, rig.value(&once()).await], ["from b", "fine"]);
    }
}

#[tokio::test(start_paused = true)]
async fn connections_that_break_together_cost_no_call() {
    let (rig, policy) = (Rig::new(), Policy::new().fallback(["b"]));
    rig.a.script([Reply::text("half an answer").after(secs(1)).cut()]);
    let (results, ()) = tokio::join!(rig.many(200, &policy), script_after(&rig, ms(500), Reply::text("whole")));
    assert_eq!(count(&results, "whole"), 200);
}

#[tokio::test(start_paused = true)]
async fn a_model_that_is_too_slow_for_the_deadline_is_routed_around() {
    let rig = Rig::new();
    rig.a.script([Reply::text("drip").gap(ms(300)).endless()]);
    let hurried = once().deadline(secs(2));
    assert_eq!(count(&rig.many(5, &hurried).await, "deadline"), 5);
    assert_eq!(story(&rig.ask(&hurried).await.unwrap().report), ["a:breaker_open", "b:ok"]);
    rig.a.script([Reply::text("slow but well").gap(secs(1))]);
    assert_eq!(rig.value(&once()).await, "slow but well");
}

#[tokio::test(start_paused = true)]
async fn time_in_a_queue_does_not_cost_the_fallback_its_turn() {
    for first_takes in [ms(1500), ms(2400)] {
        let rig = Rig::new();
        rig.a.script([Reply::text("ab").chunks(2).after(first_takes / 2).gap(first_takes / 2), Reply::hang()]);
        let results = rig.many(2, &once().deadline(secs(3)).max_concurrency(1)).await;
        assert_eq!((count(&results, "ab"), count(&results, "from b")), (1, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_still_holds_when_the_breaker_closes() {
    let breaker = Breaker::new().consecutive(1).cooldown(secs(200));
    let rig = Rig::with(|builder, a| builder.model("a", a.requests_per_minute(10).breaker(breaker)));
    // The first ten go at once. The rest have reserved their turns when the breaker opens.
    rig.a.script([Reply::status(503).after(secs(1))]);
    let (started, batch) = (Instant::now(), Policy::new().when_busy(WhenBusy::Wait).deadline(secs(900)));
    let watch = async {
        script_after(&rig, secs(2), Reply::text("fine")).await;
        tokio::time::sleep_until(started + secs(204)).await;
        rig.a.hits()
    };
    let (results, just_after_closing) = tokio::join!(rig.many(40, &batch), watch);
    assert_eq!((count(&results, "fine"), just_after_closing), (40, 20));
}

#[tokio::test(start_paused = true)]
async fn a_breakers_count_is_not_lost_among_many_keys() {
    let rig = Rig::new();
    rig.a.script([Reply::status(503)]);
    let ask = async |tenant: usize| {
        let client = rig.client.tenant(tenant).with_api_key("a", format!("key-{tenant}")).unwrap();
        client.call::<String>("hi").policy(Policy::new().retries(0)).send().await.unwrap_err().kind()
    };
    for _ in 0..5 {
        for tenant in 0..300 {
            assert_eq!(ask(tenant).await, ErrorKind::Overloaded);
        }
    }
    let client = rig.client.tenant(0).with_api_key("a", "key-0").unwrap();
    let degraded = client.call::<String>("hi").degrade(|error| error.kind().to_string()).send().await.unwrap();
    assert_eq!(degraded.value, "breaker_open");
}

#[tokio::test(start_paused = true)]
async fn a_few_hinted_refusals_do_not_starve_a_model_that_works() {
    let (rig, requests) = (Rig::new(), AtomicUsize::new(1));
    rig.a.script_fn(move |_| match requests.fetch_add(1, Relaxed) % 50 {
        0 => Reply::status(429).retry_after(secs(20)),
        _ => Reply::text("fine").after(ms(500)),
    });
    assert_eq!(count(&steady(&rig, &Policy::new(), 10, 90).await, "fine"), 900);
}

#[tokio::test(start_paused = true)]
async fn a_burst_waits_for_a_trial_that_is_going_well_however_long_its_proof_takes() {
    let slow = || Reply::text("a long answer").gap(secs(5));
    for (streams, failure, healthy) in
        [(true, slow().fail_midway(), slow()), (false, Reply::status(503), Reply::text("a long answer").after(secs(8)))]
    {
        let (rig, policy) = (Rig::with(|builder, a| builder.model("a", a.stream(streams))), Policy::new());
        rig.a.script(std::iter::repeat_n(failure.after(ms(10)), 100).chain([healthy]));
        assert_eq!(count(&rig.many(100, &policy).await, "a long answer"), 100);
    }
}

#[tokio::test(start_paused = true)]
async fn a_batch_whose_deadline_is_shorter_than_the_cooldown_outlasts_a_shorter_outage() {
    let (rig, batch) = (Rig::new(), Policy::new().when_busy(WhenBusy::Wait).deadline(secs(25)).retries(5));
    rig.a.script([Reply::status(503).after(ms(10))]);
    let (results, ()) = tokio::join!(rig.many(20, &batch), script_after(&rig, secs(5), Reply::text("back")));
    assert_eq!(count(&results, "back"), 20);
}

#[tokio::test(start_paused = true)]
async fn a_lone_model_that_worked_a_moment_ago_is_spared_as_soon_as_it_is_down() {
    let (rig, policy) = (Rig::new(), Policy::new());
    tokio::join!(steady(&rig, &policy, 50, 10), script_after(&rig, ms(1990), Reply::status(503)));
    assert!(rig.a.hits() - 100 <= 30, "{} requests for 400 calls", rig.a.hits() - 100);
}
