use resilience_runtime::testing::Reply;
use resilience_runtime::{Breaker, ErrorKind, Policy};
use tokio::time::{sleep, timeout};

use crate::rig::{Rig, count, ms, once, secs, story};

fn quick() -> Rig {
    Rig::with(|builder, _| builder.breaker(Breaker::new().consecutive(3).cooldown(secs(10))))
}

async fn tripped() -> Rig {
    let rig = quick();
    rig.a.script([Reply::status(500)]);
    rig.many(3, &once()).await;
    rig
}

#[tokio::test(start_paused = true)]
async fn an_open_breaker_skips_the_model_for_every_function() {
    let rig = tripped().await;
    assert_eq!(story(&rig.ask(&once().name("other")).await.unwrap().report), ["a:breaker_open", "b:ok"]);
    assert_eq!((rig.ask(&Policy::new()).await.unwrap_err().kind(), rig.a.hits()), (ErrorKind::BreakerOpen, 3));
}

#[tokio::test(start_paused = true)]
async fn one_trial_goes_through_and_closes_it() {
    let rig = tripped().await;
    rig.a.script([Reply::text("back").after(secs(1))]);
    sleep(secs(10)).await;
    assert_eq!(count(&rig.many(30, &once()).await, "back"), 1);
    assert_eq!(count(&rig.many(30, &once()).await, "back"), 30);
}

#[tokio::test(start_paused = true)]
async fn a_failed_trial_is_not_retried_and_a_dropped_one_frees_its_slot() {
    let rig = tripped().await;
    sleep(secs(10)).await;
    let report = rig.ask(&once().retries(2)).await.unwrap().report;
    assert_eq!((rig.a.hits(), report.duration), (4, ms(0)));
    rig.a.script([Reply::hang(), Reply::text("back")]);
    sleep(secs(10)).await;
    timeout(secs(1), rig.ask(&once())).await.unwrap_err();
    assert_eq!(rig.value(&once()).await, "back");
}

#[tokio::test(start_paused = true)]
async fn what_is_not_the_providers_failure_does_not_open_it() {
    for reply in [Reply::status(400), Reply::text(""), Reply::refusal("No."), Reply::status(429).retry_after(ms(10))] {
        let rig = quick();
        rig.a.script([reply]);
        for _ in 0..10 {
            _ = rig.ask(&once()).await;
        }
        rig.a.script([Reply::text("fine")]);
        assert_eq!(rig.value(&once()).await, "fine");
    }
}

#[tokio::test(start_paused = true)]
async fn an_impatient_function_does_not_lock_out_a_patient_one() {
    let rig = quick();
    rig.a.script([Reply::text("slow but well").after(secs(2))]);
    let impatient = once().timeout_first_token(secs(1));
    rig.many(3, &impatient).await;
    assert_eq!(story(&rig.ask(&impatient).await.unwrap().report)[0], "a:breaker_open");
    assert_eq!(rig.value(&once().timeout_first_token(secs(5))).await, "slow but well");
}

#[tokio::test(start_paused = true)]
async fn one_tenants_spent_quota_stops_nobody_else() {
    let rig = Rig::new();
    rig.a.script_fn(|request| match request.header("authorization") {
        Some("Bearer broke") => Reply::quota(),
        _ => Reply::text("fine"),
    });
    let ask = async |tenant: &str| {
        let client = rig.client.tenant(tenant).with_api_key("a", tenant).unwrap().allow_operator_keys();
        story(&client.call::<String>("hi").policy(once()).send().await.unwrap().report).remove(0)
    };
    assert_eq!([ask("broke").await, ask("broke").await, ask("rich").await], ["a:quota", "a:breaker_open", "a:ok"]);
    assert!(rig.client.tenant("t").with_api_key("aa", "key").unwrap_err().to_string().contains("`a`"));
}
