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

#[cfg(feature = "prices")]
#[tokio::test(start_paused = true)]
async fn listed_prices_fill_in_for_written_ones_and_are_never_mixed_with_another_currency() {
    let fake = FakeModel::new([Reply::text("Shakshuka").usage(1_000, 100)]);
    let mut builder = Client::builder().model("listed", Model::new("openai", "gpt-4o-mini"));
    builder = builder.model("written", Model::new("openai", "gpt-4o").price(crate::Price::per_million(1.0, 0.0)));
    for alias in ["listed", "written"] {
        builder.additions.transports.insert(alias.to_owned(), fake.transport());
    }
    let millionths = async |builder: crate::ClientBuilder, policy: Policy| {
        let answer = builder.build().unwrap().call::<String>("Dinner?").policy(policy).send().await;
        answer.map(|answer| answer.report.cost.map(|cost| (cost * 1e6).round())).map_err(|error| error.to_string())
    };
    let listed = Policy::new().model("listed");
    let capped = listed.clone().max_cost(1.0).max_tokens(100);
    assert_eq!(millionths(builder.clone(), listed.clone()).await, Ok(Some(210.0)));
    assert_eq!(millionths(builder.clone(), Policy::new().model("written")).await, Ok(Some(1_000.0)));
    assert!(millionths(builder.clone(), capped.clone()).await.unwrap_err().contains("would mix currencies"));
    assert_eq!(millionths(builder.clone().currency("usd"), capped).await, Ok(Some(210.0)));
    assert_eq!(millionths(builder.currency("EUR"), listed).await, Ok(None));
}
