use resilience_runtime::testing::Reply;
use resilience_runtime::{Answer, Error, llm_embed};
use serde_json::json;

use super::{scripted, sendable};

#[llm_embed(model = "a", dimensions = 2)]
async fn one(text: &str) -> Result<Vec<f32>, Error> {
    text.to_lowercase()
}

#[llm_embed(model = "a")]
async fn many(texts: &[&str]) -> anyhow::Result<Answer<Vec<Vec<f32>>>> {
    texts
}

#[llm_embed(model = "a", retries = 0, degrade = Vec::new())]
async fn one_as_a_batch(text: &str) -> Result<Vec<Vec<f32>>, Error> {
    text
}

#[tokio::test]
async fn one_text_gives_one_vector() {
    let (client, fake) = scripted([Reply::embeddings([[1.0, 2.0]])]);
    assert_eq!(client.scope(sendable(one("Feta"))).await.unwrap(), [1.0, 2.0]);
    assert_eq!(fake.requests()[0].json()["dimensions"], 2);
    assert!(fake.requests()[0].body().contains("feta"));
    assert_eq!(client.scope(one_as_a_batch("feta")).await.unwrap(), [[1.0, 2.0]]);
}

#[tokio::test]
async fn a_batch_gives_its_vectors_in_order() {
    let (client, fake) = scripted([Reply::embeddings([[1.0], [2.0]])]);
    assert_eq!(client.scope(sendable(many(&["a", "b"]))).await.unwrap().value, [[1.0], [2.0]]);
    assert_eq!(fake.requests()[0].json()["input"], json!(["a", "b"]));
}

#[tokio::test]
async fn degrade_stands_in_for_vectors() {
    let (client, _) = scripted([Reply::status(500)]);
    assert!(client.scope(one_as_a_batch("feta")).await.unwrap().is_empty());
}
