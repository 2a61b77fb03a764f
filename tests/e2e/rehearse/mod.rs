//! Game days, evals and the staging switch, on scripted runs whose figures are known.

mod chaos;
mod eval;
mod game_day;
mod isolation;

use std::time::Duration;

use resilience_runtime::provider::{self, Provider};
use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Client, ClientBuilder, Error, ErrorKind, llm_call};

/// With no retries there is no jitter, so every time is exact.
#[llm_call(model = "a", fallback = ["b"], retries = 0, timeout_first_token = "3s", timeout_idle = "2s")]
async fn dish(fridge: &str) -> Result<String, Error> {
    fridge
}

fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// `a` answers in 100 ms and `b` in 200 ms, each with its own name.
fn two_models() -> (ClientBuilder, FakeModel, FakeModel) {
    let a = FakeModel::new([Reply::text("a").after(ms(100))]);
    let b = FakeModel::new([Reply::text("b").after(ms(200))]);
    (Client::builder().model("a", &a).model("b", &b), a, b)
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, Error>, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == ErrorKind::Config && error.to_string().contains(words), "{error}");
}

/// A custom provider that answers with its model's name.
struct Named;

impl Provider for Named {
    async fn generate(&self, request: provider::Request) -> Result<provider::Reply, Error> {
        Ok(provider::Reply::text(request.model))
    }

    async fn embed(&self, request: provider::EmbedRequest) -> Result<provider::Embeddings, Error> {
        Ok(vec![vec![1.0]; request.texts.len()].into())
    }
}
