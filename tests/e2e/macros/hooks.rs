use std::sync::atomic::{AtomicU32, Ordering};

use futures_util::StreamExt;
use resilience_runtime::testing::Reply;
use resilience_runtime::{Error, ErrorKind, Event, Streamed, llm_call};

use super::{Dish, scripted, sendable};

async fn is_free(number: u32, taken: &[u32]) -> anyhow::Result<()> {
    tokio::task::yield_now().await;
    anyhow::ensure!(!taken.contains(&number), "{number} is taken");
    Ok(())
}

#[llm_call(validate = |&number| is_free(number, taken).await)]
async fn pick(taken: &[u32]) -> Result<u32, Error> {
    "Pick a number"
}

#[tokio::test]
async fn validate_can_await_and_borrow_arguments() {
    let (client, fake) = scripted([Reply::text("1"), Reply::text("2")]);
    assert_eq!(client.scope(sendable(pick(&[1]))).await.unwrap(), 2);
    assert!(fake.requests()[1].body().contains("1 is taken"));
}

const fn is_short(text: &str) -> Result<(), &str> {
    if text.len() < 5 { Ok(()) } else { Err(text) }
}

#[llm_call(validate = is_short, repairs = 0)]
async fn word() -> Result<String, Error> {
    "A word"
}

#[llm_call(repairs = 0, validate = |dish: &Dish| -> anyhow::Result<()> { dish.name.parse::<u32>()?; Ok(()) })]
async fn numbered_dish() -> Result<Dish, Error> {
    "A dish"
}

#[tokio::test]
async fn validate_can_be_a_function_or_an_annotated_closure() {
    let (client, _) = scripted([Reply::text("egg"), Reply::text(r#"{"name": "soup"}"#)]);
    assert_eq!(client.scope(sendable(word())).await.unwrap(), "egg");
    assert_eq!(client.scope(word()).await.unwrap_err().kind(), ErrorKind::InvalidOutput);
    assert!(client.scope(numbered_dish()).await.unwrap_err().to_string().contains("invalid digit"));
}

#[llm_call(retries = 0, degrade = { runs.fetch_add(1, Ordering::Relaxed); spare.parse()? })]
async fn guess(runs: &AtomicU32, spare: &str) -> Result<u32, Error> {
    "Guess"
}

#[tokio::test]
async fn degrade_runs_only_when_needed_and_its_failure_leaves_the_original_error() {
    let runs = AtomicU32::new(0);
    let (client, _) = scripted([Reply::text("7"), Reply::status(500)]);
    assert_eq!(client.scope(sendable(guess(&runs, "1"))).await.unwrap(), 7);
    assert_eq!(runs.load(Ordering::Relaxed), 0);
    assert_eq!(client.scope(guess(&runs, "1")).await.unwrap(), 1);
    assert_eq!(client.scope(guess(&runs, "one")).await.unwrap_err().kind(), ErrorKind::Server);
}

#[llm_call(
    repairs = 0,
    restart,
    validate = |text| if text.contains(&hero) { Ok(()) } else { Err("the hero is missing") },
    degrade = |error| format!("{hero} met {}", error.kind()),
)]
async fn tale(hero: String, place: &str) -> Result<Streamed<String>, Error> {
    format!("{hero} in {place}")
}

#[tokio::test]
async fn the_hooks_of_a_stream_share_an_owned_argument() {
    let (client, _) = scripted([Reply::text("Nobody came")]);
    let stream = client.scope(sendable(tale("Ada".to_owned(), "Rome"))).await.unwrap();
    let events: Vec<_> = stream.collect().await;
    assert!(matches!(events.last(), Some(Ok(Event::Done(answer))) if answer.value == "Ada met invalid_output"));
}
