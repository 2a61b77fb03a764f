use std::sync::Arc;
use std::time::Duration;

use resilience_runtime::testing::Reply;
use resilience_runtime::{Answer, Client, Error, ErrorKind, Source, llm_call};
use tokio::time::Instant;

use super::scripted;

#[llm_call(client = client, model = model, system = system, max_tokens = words * 2, temperature = 1)]
async fn computed(client: Arc<Client>, model: &str, system: String, words: usize) -> Result<String, Error> {
    // The keys only borrowed it.
    system
}

#[tokio::test]
async fn expressions_reach_the_request() {
    let (client, fake) = scripted([Reply::text("ok")]);
    computed(Arc::new(client), "a", "Be brief.".to_owned(), 21).await.unwrap();
    let request = fake.requests()[0].json();
    assert_eq!(request["messages"][0]["content"], "Be brief.");
    assert_eq!(request.get("max_tokens").or_else(|| request.get("max_completion_tokens")).unwrap(), 42);
    assert_eq!(request["temperature"], 1.0);
}

#[llm_call(deadline = limit, timeout_first_token = "5s", retries = 9)]
async fn within(limit: Duration) -> Result<String, Error> {
    "hi"
}

#[llm_call(deadline = limit, timeout_first_token = "5s", retries = 9)]
async fn within_text(limit: &str) -> Result<String, Error> {
    "hi"
}

#[tokio::test(start_paused = true)]
async fn a_deadline_is_a_duration_or_its_text() {
    let (client, _) = scripted([Reply::text("slow").chunks(4).gap(Duration::from_secs(4))]);
    let start = Instant::now();
    assert_eq!(client.scope(within(Duration::from_secs(6))).await.unwrap_err().kind(), ErrorKind::Deadline);
    assert_eq!(client.scope(within_text("7 s")).await.unwrap_err().kind(), ErrorKind::Deadline);
    assert_eq!(start.elapsed().as_secs(), 13);
}

#[tokio::test]
async fn a_bad_expression_fails_the_call_before_any_request() {
    let (client, fake) = scripted([Reply::text("ok")]);
    let errors = [
        ("deadline", client.scope(within_text("soon")).await),
        ("deadline", client.scope(within(Duration::ZERO)).await),
        ("max_tokens", computed(Arc::new(client.clone()), "a", "hi".to_owned(), 0).await),
        ("max_tokens", computed(Arc::new(client.clone()), "a", "hi".to_owned(), usize::MAX / 2).await),
    ];
    for (key, outcome) in errors {
        let error = outcome.unwrap_err();
        assert!(error.kind() == ErrorKind::Config && error.to_string().contains(key), "{error}");
    }
    assert_eq!(fake.hits(), 0);
}

#[llm_call(name = "once", idempotency_key = id)]
async fn once(id: String) -> Result<Answer<String>, Error> {
    id
}

#[llm_call(name = "once_elsewhere", idempotency_key = id)]
async fn once_elsewhere(id: &str) -> Result<Answer<String>, Error> {
    id
}

#[tokio::test]
async fn the_key_is_read_before_the_body_moves_it_and_belongs_to_its_function() {
    let (client, _) = scripted([Reply::text("ok")]);
    assert_eq!(client.scope(once("k".to_owned())).await.unwrap().report.source, Source::Model);
    assert_eq!(client.scope(once("k".to_owned())).await.unwrap().report.source, Source::Replay);
    assert_eq!(client.scope(once_elsewhere("k")).await.unwrap().report.source, Source::Model);
}
