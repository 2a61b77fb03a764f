use tokio::time::sleep;

use super::*;
use crate::store::{Rate, SharedHealth, SharedOpen};

fn open(cooldown_left: Duration) -> Option<SharedOpen> {
    Some(SharedOpen { cooldown_left, reason: "quota: \"é\"\0".into() })
}

/// Allows for the time that the test itself has taken.
#[track_caller]
fn assert_nearly(left: Duration, seconds: u64) {
    let full = Duration::from_secs(seconds);
    assert!(left <= full && left + Duration::from_secs(3) > full, "{left:?}");
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_breaker_changes_only_from_the_version_seen() {
    let server = Server::start();
    let (one, two) = (fleet(&server.url).await, fleet(&server.url).await);
    assert_eq!(one.set_breaker(ID, 0, open(LONG)).await.unwrap().version, 1);
    let state = two.set_breaker(ID, 0, None).await.unwrap().open.unwrap();
    assert_eq!(state.reason, open(LONG).unwrap().reason);
    assert_nearly(state.cooldown_left, 600);
    assert_nearly(Duration::from_millis(server.ask(&format!("PTTL resilience:{{{ID}}}:circuit"))), 4200);

    let closed = SharedHealth { version: 2, ..SharedHealth::default() };
    assert_eq!(two.set_breaker(ID, 1, None).await, Ok(closed.clone()));
    assert_eq!(one.health(&[id(1), ID.into()]).await, Ok(vec![SharedHealth::default(), closed]));
    assert_eq!(one.health(&[]).await, Ok(vec![]));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn one_token_holds_the_trial_of_a_cooled_breaker() {
    let server = Server::start();
    let fleet = fleet(&server.url).await;
    let trial = async |token, ttl| fleet.claim_trial(ID, token, ttl).await.unwrap().0;
    assert!(!trial("a", LONG).await, "closed");
    fleet.set_breaker(ID, 0, open(LONG)).await.unwrap();
    assert!(!trial("a", LONG).await, "cooling");
    fleet.set_breaker(ID, 1, open(Duration::ZERO)).await.unwrap();
    assert!(trial("a", BRIEF).await && trial("a", LONG).await);
    sleep(A_WHILE).await;
    fleet.release_trial(ID, "b").await.unwrap();
    assert!(!trial("b", LONG).await, "taken, and extended");
    fleet.release_trial(ID, "a").await.unwrap();
    assert!(trial("b", BRIEF).await, "released");
    sleep(A_WHILE).await;
    assert!(trial("c", LONG).await, "lapsed");
    fleet.set_breaker(ID, 2, open(Duration::ZERO)).await.unwrap();
    assert!(trial("d", LONG).await, "freed by the change");
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn one_caller_in_each_interval_gets_an_early_trial() {
    let server = Server::start();
    let fleet = fleet(&server.url).await;
    assert_eq!(fleet.claim_early_trial(ID, BRIEF).await, Ok(true));
    sleep(A_WHILE).await;
    assert_eq!(
        (fleet.claim_early_trial(ID, LONG).await, fleet.claim_early_trial(ID, LONG).await),
        (Ok(true), Ok(false))
    );
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_hold_only_lengthens() {
    let server = Server::start();
    let fleet = fleet(&server.url).await;
    for wait in [Duration::ZERO, BRIEF, LONG, BRIEF] {
        fleet.hold(ID, wait).await.unwrap();
    }
    assert_nearly(fleet.health(&[ID.into()]).await.unwrap()[0].hold, 600);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn requests_start_with_a_full_bucket_and_then_queue() {
    let server = Server::start();
    let fleet = fleet(&server.url).await;
    let rate = Rate { requests: Some(3), tokens: None };
    for _ in 0..3 {
        assert_eq!(fleet.reserve(ID, rate, u64::MAX, Duration::ZERO).await, Ok(Ok(Duration::ZERO)));
    }
    assert_nearly(fleet.reserve(ID, rate, 0, BRIEF).await.unwrap().unwrap_err(), 20);
    assert_nearly(fleet.reserve(ID, rate, 0, LONG).await.unwrap().unwrap(), 20);
    assert_nearly(fleet.reserve(ID, rate, 0, Duration::MAX).await.unwrap().unwrap(), 40);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn tokens_are_refunded_up_to_full_and_can_be_overdrawn() {
    let server = Server::start();
    let fleet = fleet(&server.url).await;
    let rate = Rate { requests: Some(1000), tokens: Some(600) };
    let take = async |tokens| fleet.reserve(ID, rate, tokens, Duration::ZERO).await.unwrap();
    assert_eq!(take(600).await, Ok(Duration::ZERO));
    fleet.refund(ID, rate, 1, i64::MAX).await.unwrap();
    assert_eq!(take(700).await, Err(Duration::from_secs(10)));
    fleet.refund(ID, rate, 0, -900).await.unwrap();
    assert_nearly(take(100).await.unwrap_err(), 40);
    assert!(take(u64::MAX).await.is_err());
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn buckets_refill_with_time() {
    let server = Server::start();
    let fleet = fleet(&server.url).await;
    let rate = Rate { requests: None, tokens: Some(60_000) };
    fleet.reserve(ID, rate, 60_000, Duration::ZERO).await.unwrap().unwrap();
    sleep(A_WHILE).await;
    assert_eq!(fleet.reserve(ID, rate, 70, Duration::ZERO).await, Ok(Ok(Duration::ZERO)));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn cached_values_age_and_expire() {
    let server = Server::start();
    let fleet = fleet(&server.url).await;
    fleet.cache_put(ID, "\0é", LONG).await.unwrap();
    fleet.cache_put(&id(1), "gone", BRIEF).await.unwrap();
    sleep(A_WHILE).await;
    let (value, age) = fleet.cache_get(ID).await.unwrap().unwrap();
    assert!(value == "\0é" && (BRIEF..LONG).contains(&age));
    assert_eq!(fleet.cache_get(&id(1)).await, Ok(None));
}
