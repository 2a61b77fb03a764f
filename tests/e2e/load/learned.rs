//! Limits that nobody configured.

use std::sync::Mutex;

use resilience_runtime::testing::Reply;
use resilience_runtime::{ErrorKind, Policy, WhenBusy};
use tokio::time::Instant;

use crate::rig::{Rig, count, ms, secs};

fn batch() -> Policy {
    Policy::new().when_busy(WhenBusy::Wait).max_concurrency(64).deadline(secs(3600))
}

/// A provider that refills at `rate(seconds so far)`. It gives what was left before the request.
fn bucket(burst: f64, rate: impl Fn(f64) -> f64 + Send + Sync) -> impl Fn() -> f64 + Send + Sync {
    let (began, state) = (Instant::now(), Mutex::new((burst, Instant::now())));
    move || {
        let (room, at) = &mut *state.lock().unwrap();
        let had = burst.min(*room + rate(began.elapsed().as_secs_f64()) * at.elapsed().as_secs_f64());
        (*room, *at) = (if had >= 1.0 { had - 1.0 } else { had }, Instant::now());
        had
    }
}

fn reply(has_room: bool) -> Reply {
    if has_room { Reply::text("fine").after(ms(200)) } else { Reply::status(429).after(ms(20)) }
}

/// The seconds that 1,000 items took, and the requests that were refused.
async fn run(provider: impl Fn() -> Reply + Send + Sync + 'static) -> (f64, usize) {
    fastrand::seed(3);
    let (rig, started) = (Rig::new(), Instant::now());
    rig.a.script_fn(move |_| provider());
    assert_eq!(count(&rig.many(1000, &batch()).await, "fine"), 1000);
    (started.elapsed().as_secs_f64(), rig.a.hits() - 1000)
}

#[tokio::test(start_paused = true)]
async fn a_batch_stays_near_a_refilling_limit_whether_or_not_it_is_given_hints() {
    for (rate, hint) in [(50.0, None), (50.0, Some(secs(1))), (0.5, None), (5.0, Some(secs(1)))] {
        let room = bucket(10.0, move |_| rate);
        let hinted = move |had: f64| hint.filter(|_| had < 1.0).into_iter().fold(reply(had >= 1.0), Reply::retry_after);
        let (seconds, refused) = run(move || hinted(room())).await;
        assert!(seconds < 1000.0 / rate / 0.8 && refused < 250, "{rate} {hint:?}: {seconds} s, {refused}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_batch_stays_near_a_limit_that_counts_in_windows() {
    for (allowed, window) in [(50, 1), (50, 10)] {
        let (began, state) = (Instant::now(), Mutex::new((0, 0)));
        let (seconds, refused) = run(move || {
            let ((current, used), now) = (&mut *state.lock().unwrap(), began.elapsed().as_secs() / window);
            (*used, *current) = (if now == *current { *used + 1 } else { 1 }, now);
            reply(*used <= allowed)
        })
        .await;
        assert!(seconds < (1000 / allowed * window) as f64 / 0.8 && refused < 250, "{window}: {seconds} s, {refused}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_rate_rises_again_when_there_is_room() {
    let room = bucket(10.0, |seconds| if seconds < 30.0 { 10.0 } else { 100.0 });
    let (seconds, _) = run(move || reply(room() >= 1.0)).await;
    assert!(seconds < 55.0, "{seconds}");
}

#[tokio::test(start_paused = true)]
async fn refusals_that_no_rate_avoids_do_not_strangle_a_batch() {
    let (seconds, _) = run(|| reply(fastrand::f64() > 0.15)).await;
    assert!(seconds < 60.0, "{seconds}");
}

#[tokio::test(start_paused = true)]
async fn headers_slow_a_batch_down_before_it_is_refused() {
    let room = bucket(300.0, |_| 5.0);
    let (seconds, refused) = run(move || {
        let had = room();
        reply(had >= 1.0)
            .header("x-ratelimit-limit-requests", "300")
            .header("x-ratelimit-remaining-requests", (had - 1.0).max(0.0).floor().to_string())
            .header("x-ratelimit-reset-requests", format!("{:.3}s", (301.0 - had) / 5.0))
    })
    .await;
    assert!(seconds < 150.0 && refused < 10, "{seconds} s, {refused}");
}

#[tokio::test(start_paused = true)]
async fn each_member_of_a_pool_has_its_own_limit() {
    let rig = Rig::with(|builder, _| builder.pool("p", [("a", 1), ("c", 1)]).default_model("p"));
    for (fake, rate) in [(&rig.a, 10.0), (&rig.c, 40.0)] {
        let room = bucket(10.0, move |_| rate);
        fake.script_fn(move |_| reply(room() >= 1.0));
    }
    let started = Instant::now();
    assert_eq!(count(&rig.many(1000, &batch()).await, "fine"), 1000);
    assert!(
        started.elapsed() < secs(25) && rig.a.hits() + rig.c.hits() < 1250,
        "{:?} {:?}",
        started.elapsed(),
        rig.hits()
    );
}

#[tokio::test(start_paused = true)]
async fn when_nothing_gets_through_the_breaker_takes_over() {
    let rig = Rig::new();
    rig.a.script([reply(false)]);
    let results = rig.many(64, &batch().deadline(secs(100))).await;
    assert!(results.iter().all(|result| result.as_ref().is_err_and(|error| error.kind() != ErrorKind::Deadline)));
    assert!(rig.a.hits() < 80, "{}", rig.a.hits());
}
