use resilience_runtime::{Error, llm_call, llm_embed};

#[llm_embed(model = "openai/text-embedding-3-small", fallback = ["gemini/gemini-embedding-001"])]
async fn mixed_spaces(text: &str) -> Result<Vec<f32>, Error> { text }

#[llm_embed]
async fn no_model(text: &str) -> Result<Vec<f32>, Error> { text }

#[llm_embed(model = "e", temperature = 0.5, timeout_first_token = "1s")]
async fn chat_keys(text: &str) -> Result<Vec<f32>, Error> { text }

#[llm_call(dimensions = 256)]
async fn embedding_key(text: &str) -> Result<String, Error> { text }

#[llm_embed(model = "e")]
async fn batch_into_one(texts: &[String]) -> Result<Vec<f32>, Error> { texts }

#[llm_embed(model = "e")]
async fn not_vectors(text: &str) -> Result<Vec<f64>, Error> { text }

#[llm_embed(model = "e")]
async fn not_text(ids: Vec<u32>) -> Result<Vec<Vec<f32>>, Error> { ids }

fn main() {}
