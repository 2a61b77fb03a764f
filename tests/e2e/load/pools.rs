use std::time::Duration;

use futures_util::future::join_all;
use resilience_runtime::testing::Reply;
use resilience_runtime::{Answer, ClientBuilder, Error, ErrorKind, Policy, WhenBusy};
use tokio::time::{Instant, sleep};

use crate::rig::{Rig, count, ms, once, secs, story};

/// The default model is a pool of `a` and `c`.
fn pool(weights: [u32; 2]) -> Rig {
    fastrand::seed(7);
    Rig::with(|builder, _| builder.pool("p", ["a", "c"].into_iter().zip(weights)).default_model("p"))
}

async fn steady(rig: &Rig, policy: &Policy, per_second: u32, seconds: u32) -> Vec<Result<Answer<String>, Error>> {
    let call = |number| async move {
        sleep(secs(1) * number / per_second).await;
        rig.ask(policy).await
    };
    join_all((0..per_second * seconds).map(call)).await
}

fn slowest(results: &[Result<Answer<String>, Error>]) -> Duration {
    results.iter().map(|result| result.as_ref().unwrap().report.duration).max().unwrap()
}

#[tokio::test(start_paused = true)]
async fn healthy_members_get_their_weights_though_latencies_scatter() {
    let rig = pool([3, 1]);
    for fake in [&rig.a, &rig.c] {
        fake.script_fn(|_| Reply::text("fine").after(ms(fastrand::u64(200..2000))));
    }
    assert_eq!(count(&steady(&rig, &Policy::new(), 20, 50).await, "fine"), 1000);
    assert!((690..810).contains(&rig.a.hits()), "{:?}", rig.hits());
}

#[tokio::test(start_paused = true)]
async fn a_member_in_trouble_gets_little_and_has_its_share_back_within_half_a_minute() {
    for trouble in [Reply::text("from a").after(secs(1)), Reply::status(503), Reply::status(401), Reply::quota()] {
        let rig = pool([1, 1]);
        rig.a.script([trouble]);
        rig.c.script([Reply::text("from c").after(ms(50))]);
        assert!(slowest(&steady(&rig, &Policy::new().backoff(secs(4)), 20, 20).await) < ms(1100));
        assert!(rig.a.hits() < 30, "{:?}", rig.hits());
        rig.a.script([Reply::text("from a").after(ms(50))]);
        let back = count(&steady(&rig, &Policy::new(), 20, 30).await[500..], "from a");
        assert!(back > 35, "{back}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_hang_is_avoided_before_its_first_timeout() {
    let rig = pool([1, 1]);
    rig.a.script([Reply::hang()]);
    assert_eq!(count(&steady(&rig, &Policy::new(), 20, 20).await, "from c"), 400);
    assert!(rig.a.hits() < 10, "{:?}", rig.hits());
}

#[tokio::test(start_paused = true)]
async fn the_members_share_one_models_retries_and_take_them_in_turn() {
    let rig = pool([1_000_000, 1]);
    [&rig.a, &rig.c].iter().for_each(|fake| fake.script([Reply::status(500)]));
    let report = rig.ask(&once().retries(2)).await.unwrap().report;
    assert_eq!(story(&report), ["a:server", "c:server", "a:server", "b:ok"]);
    assert_eq!(report.attempts[1].start, ms(0));
}

#[tokio::test(start_paused = true)]
async fn a_members_own_trouble_uses_no_retry_and_stops_the_call_only_if_all_have_it() {
    let rig = pool([1_000_000, 1]);
    rig.a.script([Reply::status(401)]);
    assert_eq!(story(&rig.ask(&once()).await.unwrap().report), ["a:auth", "c:ok"]);
    rig.c.script([Reply::status(500)]);
    assert_eq!(rig.value(&once().retries(1)).await, "from b");
    rig.c.script([Reply::status(401)]);
    assert_eq!(rig.ask(&once()).await.unwrap_err().kind(), ErrorKind::Auth);
    rig.a.script([Reply::status(400)]);
    assert_eq!(story(rig.ask(&once()).await.unwrap_err().report()), ["a:invalid_request"]);
}

#[tokio::test(start_paused = true)]
async fn a_hint_sends_the_retry_and_later_calls_to_a_sibling() {
    for hint in [secs(2), secs(600)] {
        let rig = pool([1_000_000, 1]);
        rig.a.script([Reply::status(429).retry_after(hint)]);
        assert_eq!(story(&rig.ask(&once().retries(1)).await.unwrap().report), ["a:rate_limited", "c:ok"]);
        assert_eq!((slowest(&rig.many(10, &Policy::new()).await), rig.a.hits()), (ms(0), 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_hedge_goes_to_a_sibling_before_a_fallback() {
    let rig = pool([1_000_000, 1]);
    rig.a.script([Reply::hang()]);
    let answer = rig.ask(&once().hedge_after(secs(1))).await.unwrap();
    assert_eq!((answer.value.as_str(), answer.report.duration), ("from c", secs(1)));
}

#[tokio::test(start_paused = true)]
async fn rate_limits_add_up() {
    let rig = Rig::with(|builder, a| {
        let limited = builder.model("a", a.clone().requests_per_minute(10)).model("a2", a.requests_per_minute(50));
        limited.pool("p", [("a", 1), ("a2", 1)]).default_model("p")
    });
    assert_eq!(count(&rig.many(61, &Policy::new()).await, "from a"), 60);
    let started = Instant::now();
    let batch = Policy::new().when_busy(WhenBusy::Wait).deadline(secs(600));
    assert_eq!(count(&rig.many(60, &batch).await, "from a"), 60);
    assert!(started.elapsed() < secs(62), "{:?}", started.elapsed());
}

#[tokio::test(start_paused = true)]
async fn a_pool_whose_breakers_are_all_open_still_makes_trials() {
    let rig = pool([1, 1]);
    [&rig.a, &rig.c].iter().for_each(|fake| fake.script([Reply::status(503)]));
    steady(&rig, &Policy::new(), 20, 1).await;
    rig.c.script([Reply::text("back")]);
    assert_eq!(rig.value(&Policy::new()).await, "back");
}

#[tokio::test(start_paused = true)]
async fn trials_of_open_breakers_share_one_models_retries() {
    let rig = Rig::with(|builder, _| builder.pool("p", [("a", 1), ("b", 1), ("c", 1)]).default_model("p"));
    [&rig.a, &rig.b, &rig.c].iter().for_each(|fake| fake.script([Reply::status(503)]));
    steady(&rig, &Policy::new(), 20, 1).await;
    for retries in [0, 1] {
        sleep(ms(1100)).await;
        let before: usize = rig.hits().iter().sum();
        rig.ask(&Policy::new().retries(retries)).await.unwrap_err();
        assert_eq!(rig.hits().iter().sum::<usize>() - before, 1 + retries as usize);
    }
}

#[tokio::test(start_paused = true)]
async fn a_trial_that_meets_a_members_own_trouble_moves_to_a_sibling() {
    for swapped in [false, true] {
        let rig = pool([1, 1]);
        let (refusing, well) = if swapped { (&rig.c, &rig.a) } else { (&rig.a, &rig.c) };
        [refusing, well].iter().for_each(|fake| fake.script([Reply::status(503)]));
        steady(&rig, &Policy::new(), 20, 1).await;
        sleep(ms(1100)).await;
        refusing.script([Reply::status(401)]);
        well.script([Reply::text("back")]);
        assert_eq!(rig.value(&Policy::new()).await, "back");
    }
}

#[tokio::test(start_paused = true)]
async fn hedges_keep_up_when_the_sibling_has_little_traffic_of_its_own() {
    let rig = pool([1_000_000, 1]);
    rig.a.script_fn(|_| Reply::text("fine").after(if fastrand::u8(..10) == 0 { secs(9) } else { ms(100) }));
    rig.c.script([Reply::text("fine").after(ms(100))]);
    assert!(slowest(&steady(&rig, &Policy::new().hedge_after(ms(500)), 100, 5).await) < secs(1));
}

#[tokio::test(start_paused = true)]
async fn a_member_that_is_quick_to_answer_uselessly_does_not_win_the_traffic() {
    for useless in [Reply::text(""), Reply::text("half of it").cut()] {
        let rig = pool([1, 1]);
        rig.a.script([useless]);
        rig.c.script([Reply::text("fine").after(ms(300))]);
        assert_eq!(count(&steady(&rig, &Policy::new(), 20, 20).await, "fine"), 400);
        assert!(rig.a.hits() < 80, "{:?}", rig.hits());
    }
}

#[tokio::test(start_paused = true)]
async fn learned_limits_add_up() {
    let rig = pool([1, 1]);
    for (fake, per_second) in [(&rig.a, 5), (&rig.c, 20)] {
        let booked_until = std::sync::Mutex::new(Instant::now());
        fake.script_fn(move |_| {
            let (mut booked_until, now) = (booked_until.lock().unwrap(), Instant::now());
            if *booked_until > now + secs(1) {
                return Reply::status(429);
            }
            *booked_until = now.max(*booked_until) + secs(1) / per_second;
            Reply::text("fine").after(secs(2))
        });
    }
    let (started, batch) = (Instant::now(), Policy::new().when_busy(WhenBusy::Wait).deadline(secs(1800)));
    assert_eq!(count(&rig.many(1000, &batch).await, "fine"), 1000);
    assert!(started.elapsed() < secs(55), "{:?}", started.elapsed());
}

#[test]
fn mistakes_in_a_pool_are_refused_with_their_line() {
    let refusal = |models: &str| {
        let file = format!("[models.a]\nprovider = \"openai\"\nname = \"m\"\n[pools.p]\nmodels = {models}\n");
        ClientBuilder::from_toml(&file).unwrap_err().to_string()
    };
    for (models, words) in [
        ("[]", "the pool is empty"),
        (r#"["a", "p"]"#, "names itself"),
        (r#"["a", "a"]"#, "stands twice"),
        ("{ a = 0 }", "the weight of `a` is 0"),
        (r#"["x"]"#, "unknown model `x`"),
    ] {
        let message = refusal(models);
        assert!(message.contains(words) && message.contains(":5:"), "{message}");
    }
}
