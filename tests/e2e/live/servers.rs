//! What llama.cpp, Ollama and the LiteLLM proxy really do. Each serves a model named `smollm2`.
//!
//! ```sh
//! RESILIENCE_TEST_URL=http://127.0.0.1:8080/v1 cargo test --workspace --test e2e live::servers::llamacpp -- --ignored
//! ```
//!
//! Ollama's model needs `PARAMETER num_ctx 512`. LiteLLM needs the master key `sk-test`, and no database.

use resilience_runtime::{Adaptation, Client, ErrorKind, Model, Policy};

use super::Colour;
use crate::rig::{secs, story};

fn client(model: Model) -> Client {
    let policy = Policy::new().timeout_first_token(secs(240)).timeout_idle(secs(240)).temperature(0.0).max_tokens(24);
    Client::builder().model("live", model).default_model("live").defaults(policy.retries(0)).build().unwrap()
}

/// The server's address, without `/v1`.
fn root(variable: &str) -> String {
    let url = std::env::var(variable).unwrap_or_else(|_| panic!("set {variable} to the server's address"));
    url.trim_end_matches('/').trim_end_matches("/v1").to_owned()
}

fn model(provider: &str, variable: &str) -> Model {
    Model::new(provider, "smollm2").base_url(format!("{}/v1", root(variable)))
}

async fn gives_a_typed_answer(model: Model) {
    let answer = client(model).call::<Colour>("What colour is a ripe yellow banana?").send().await.unwrap();
    assert!(answer.report.usage.input_tokens > 0, "{}", answer.report);
}

async fn answers_in_text(model: Model) {
    let policy = Policy::new().max_tokens(8).allow_truncated(true);
    let answer = client(model).call::<String>("Say hello.").policy(policy).send().await.unwrap();
    assert!(answer.report.usage.output_tokens > 0 && !answer.value.is_empty(), "{}", answer.report);
}

async fn is_too_long(client: &Client, prompt: String) {
    let error = client.call::<String>(prompt).policy(Policy::new().max_tokens(1)).send().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ContextLength, "{error}");
}

#[tokio::test]
#[ignore = "needs llama.cpp at RESILIENCE_TEST_URL"]
async fn llamacpp_answers_in_three_protocols_and_passes_a_checkup() {
    let server = || model("llamacpp", "RESILIENCE_TEST_URL");
    let checkup = client(server()).checkup().typed().await;
    assert!(checkup.is_healthy(), "{checkup}");
    answers_in_text(server().responses_api()).await;
    answers_in_text(model("anthropic", "RESILIENCE_TEST_URL")).await;
}

#[tokio::test]
#[ignore = "needs llama.cpp at RESILIENCE_TEST_URL"]
async fn llamacpp_refuses_a_prompt_that_is_over_its_window() {
    is_too_long(&client(model("llamacpp", "RESILIENCE_TEST_URL")), "egg ".repeat(20_000)).await;
}

#[tokio::test]
#[ignore = "needs Ollama at RESILIENCE_TEST_OLLAMA_URL"]
async fn ollama_loads_its_model_and_keeps_to_a_schema() {
    gives_a_typed_answer(model("ollama", "RESILIENCE_TEST_OLLAMA_URL")).await;
}

#[tokio::test]
#[ignore = "needs Ollama at RESILIENCE_TEST_OLLAMA_URL"]
async fn ollama_cutting_a_prompt_is_noticed_and_its_cache_is_not_taken_for_that() {
    let client = client(model("ollama", "RESILIENCE_TEST_OLLAMA_URL"));
    for _ in 0..2 {
        let policy = Policy::new().max_tokens(1).allow_truncated(true);
        let result = client.call::<String>("egg ".repeat(150)).policy(policy).send().await;
        let report = result.map_or_else(|error| error.report().clone(), |answer| answer.report);
        assert!(report.error != Some(ErrorKind::ContextLength) && report.usage.input_tokens >= 150, "{report}");
    }
    is_too_long(&client, "egg ".repeat(2000)).await;
}

#[tokio::test]
#[ignore = "needs Ollama at RESILIENCE_TEST_OLLAMA_URL"]
async fn ollama_refusing_to_think_is_adapted_to() {
    let client = client(model("ollama", "RESILIENCE_TEST_OLLAMA_URL").reasoning_effort("high"));
    let report = client.call::<Colour>("What colour is coal?").send().await.unwrap().report;
    assert_eq!(story(&report), ["live:invalid_request", "live:ok"], "{report}");
    assert!(report.attempts[1].adaptations.contains(Adaptation::ReasoningEffortLeftOut), "{report}");
}

#[tokio::test]
#[ignore = "needs the LiteLLM proxy at RESILIENCE_TEST_LITELLM_URL"]
async fn litellm_answers_in_all_four_protocols() {
    let proxy = |provider| model(provider, "RESILIENCE_TEST_LITELLM_URL").api_key("sk-test");
    gives_a_typed_answer(proxy("litellm")).await;
    answers_in_text(proxy("litellm").responses_api()).await;
    answers_in_text(proxy("anthropic")).await;
    answers_in_text(proxy("gemini").base_url(root("RESILIENCE_TEST_LITELLM_URL"))).await;
}

#[tokio::test]
#[ignore = "needs the LiteLLM proxy at RESILIENCE_TEST_LITELLM_URL"]
async fn litellm_passes_on_a_wrong_key_and_a_long_prompt_as_what_they_are() {
    let proxy = |key| client(model("litellm", "RESILIENCE_TEST_LITELLM_URL").api_key(key));
    let checkup = proxy("sk-wrong").checkup().await;
    assert_eq!(checkup.models[0].key_accepted, Some(false), "{checkup}");
    is_too_long(&proxy("sk-test"), "egg ".repeat(20_000)).await;
}
