//! Calls to a real model behind an OpenAI-compatible server that needs no key, such as llama.cpp's.
//!
//! ```sh
//! RESILIENCE_TEST_URL=http://127.0.0.1:8080/v1 cargo test --workspace --test e2e live:: -- --ignored --skip servers::
//! ```
//!
//! `RESILIENCE_TEST_MODEL` names the model, `smollm2` by default. It must serve both chat and embeddings.

mod servers;

use std::env;
use std::time::Duration;

use resilience_runtime::{Answer, Client, Error, Event, Model, Policy, Streamed, llm_call, llm_embed};
use schemars::JsonSchema;
use serde::Deserialize;

fn client() -> Client {
    let Ok(url) = env::var("RESILIENCE_TEST_URL") else {
        panic!("set RESILIENCE_TEST_URL to an OpenAI-compatible server, such as http://127.0.0.1:8080/v1");
    };
    let name = env::var("RESILIENCE_TEST_MODEL").unwrap_or_else(|_| "smollm2".into());
    // A small server on a CPU is slow, and makes these tests queue.
    let long = Duration::from_secs(240);
    let patient = Policy::new().timeout_first_token(long).timeout_idle(long).timeout_attempt(long).deadline(long * 2);
    let model = Model::new("llamacpp", name).base_url(url);
    Client::builder().model("live", model).defaults(patient.temperature(0.0)).build().unwrap()
}

#[derive(Debug, Deserialize, JsonSchema)]
struct Recipe {
    #[schemars(length(min = 1, max = 60))]
    title: String,
    #[schemars(range(min = 1, max = 240))]
    minutes: u32,
    #[schemars(length(min = 1, max = 3), inner(length(min = 1, max = 80)))]
    steps: Vec<String>,
}

#[llm_call(model = "live")]
async fn suggest_dinner(fridge: &str) -> Result<Answer<Recipe>, Error> {
    format!("Suggest a dinner made from: {fridge}. Give its title, its minutes and up to three short steps, as JSON.")
}

#[tokio::test]
#[ignore = "needs a model server at RESILIENCE_TEST_URL"]
async fn a_real_model_gives_a_valid_recipe() {
    let Answer { value: recipe, report, .. } = client().scope(suggest_dinner("eggs, spinach, feta")).await.unwrap();
    assert!(!recipe.title.is_empty(), "{recipe:?}");
    assert!((1..=240).contains(&recipe.minutes) && (1..=3).contains(&recipe.steps.len()), "{recipe:?}");
    assert_eq!(report.model.as_deref(), Some("live"));
    assert!(report.usage.input_tokens > 0 && report.usage.output_tokens > 0, "{report:?}");
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Colour {
    Blue,
    Yellow,
    Black,
}

#[llm_call(model = "live")]
async fn colour_of(thing: &str) -> Result<Colour, Error> {
    format!("What colour is {thing}?")
}

#[tokio::test]
#[ignore = "needs a model server at RESILIENCE_TEST_URL"]
async fn a_real_model_chooses_from_an_enum() {
    assert_eq!(client().scope(colour_of("a ripe yellow banana")).await.unwrap(), Colour::Yellow);
}

#[llm_call(model = "live", max_tokens = 30, allow_truncated)]
async fn describe(dish: &str) -> Result<Streamed<String>, Error> {
    format!("Describe {dish} in two sentences.")
}

#[tokio::test]
#[ignore = "needs a model server at RESILIENCE_TEST_URL"]
async fn a_real_stream_comes_in_pieces_that_add_up_to_its_answer() {
    let mut events = client().scope(describe("an omelette")).await.unwrap();
    let mut pieces = Vec::new();
    let answer = loop {
        match events.next_event().await.expect("a stream ends with its answer").unwrap() {
            Event::Text(piece) => pieces.push(piece),
            Event::Restart => pieces.clear(),
            Event::Done(answer) => break answer,
            _ => {}
        }
    };
    assert!(pieces.len() > 1, "{pieces:?}");
    assert_eq!(pieces.concat(), answer.value);
    assert!(events.next_event().await.is_none());
}

#[llm_embed(model = "live")]
async fn embed_one(text: &str) -> Result<Vec<f32>, Error> {
    text
}

#[llm_embed(model = "live")]
async fn embed_all(texts: &[&str]) -> Result<Vec<Vec<f32>>, Error> {
    texts
}

#[tokio::test]
#[ignore = "needs a model server at RESILIENCE_TEST_URL"]
async fn real_embeddings_come_in_the_order_of_their_texts() {
    let client = client();
    // Of one length in tokens: in a batch of mixed lengths, llama.cpp can give a text another vector than it does alone.
    let texts = ["The train is late", "The cheese is good", "The code is fast"];
    let batch = client.scope(embed_all(&texts)).await.unwrap();
    assert_eq!(batch.len(), texts.len());
    for (position, text) in texts.into_iter().enumerate() {
        let alone = client.scope(embed_one(text)).await.unwrap();
        assert_eq!(alone.len(), batch[position].len());
        let distance = |index: &usize| alone.iter().zip(&batch[*index]).map(|(a, b)| (a - b).powi(2)).sum::<f32>();
        let nearest = (0..batch.len()).min_by(|a, b| distance(a).total_cmp(&distance(b)));
        assert_eq!(nearest, Some(position), "{text}");
    }
}
