use std::time::Duration;

use crate::testing::{FakeModel, Reply};
use crate::{Breaker, Client, ErrorKind, Policy, WhenBusy};

#[tokio::test(start_paused = true)]
async fn a_trial_that_is_answered_with_a_hint_uses_up_a_retry() {
    let fake = FakeModel::new([Reply::status(500), Reply::status(429).retry_after(Duration::from_millis(100))]);
    let client = Client::builder().model("a", &fake).breaker(Breaker::new().consecutive(1)).build().unwrap();
    let policy = Policy::new().model("a").retries(2).when_busy(WhenBusy::Wait);
    let error = client.call::<String>("Dinner?").policy(policy).send().await.unwrap_err();
    assert_eq!((error.kind(), fake.hits()), (ErrorKind::RateLimited, 3));
}
