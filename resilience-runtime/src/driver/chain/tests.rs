use std::time::Duration;

use crate::testing::{FakeModel, Reply};
use crate::{Breaker, Client, ErrorKind, Model, Policy, WhenBusy};

#[tokio::test(start_paused = true)]
async fn a_trial_that_is_answered_with_a_hint_uses_up_a_retry() {
    let fake = FakeModel::new([Reply::status(500), Reply::status(429).retry_after(Duration::from_millis(100))]);
    let client = Client::builder().model("a", &fake).breaker(Breaker::new().consecutive(1)).build().unwrap();
    let policy = Policy::new().model("a").retries(2).when_busy(WhenBusy::Wait);
    let error = client.call::<String>("Dinner?").policy(policy).send().await.unwrap_err();
    assert_eq!((error.kind(), fake.hits()), (ErrorKind::RateLimited, 3));
}

#[tokio::test(start_paused = true)]
async fn a_truncated_answer_that_comes_whole_wins_its_race() {
    let late = FakeModel::new([Reply::text("Shaksh").truncated().after(Duration::from_secs(2))]);
    let silent = FakeModel::new([Reply::hang()]);
    let client = Client::builder().model("a", Model::from(&late).stream(false)).model("b", &silent).build().unwrap();
    let policy = Policy::new().model("a").fallback(["b"]).hedge_after(Duration::from_secs(1)).allow_truncated(true);
    let answer = client.call::<String>("Dinner?").policy(policy).send().await.unwrap();
    assert_eq!((answer.value.as_str(), answer.report.duration, late.hits()), ("Shaksh", Duration::from_secs(2), 1));
}
