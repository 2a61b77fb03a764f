//! Compiles without a warning on edition 2021, with the runtime as its only dependency, under another name.
#![deny(warnings, missing_docs)]
#![forbid(unsafe_code)]

use llm::{llm_call, llm_embed, tool, ClientBuilder, Error, Streamed};

/// Counts letters.
#[tool(read_only, crate = llm)]
async fn count(word: &str) -> usize {
    word.len()
}

/// Asks.
#[llm_call(crate = llm, model = "own", tools = [count], deadline = "1m30s", degrade = topic.len())]
pub async fn ask(topic: &str) -> Result<usize, Error> {
    let prompt = std::cell::RefCell::new(format!("Count the letters of {topic}"));
    prompt.borrow().as_str()
}

/// Is not written yet.
#[llm_call(crate = "llm")]
pub async fn unfinished() -> Result<Streamed<String>, Error> {
    todo!()
}

/// Embeds.
#[llm_embed(crate = ::llm, model = "own")]
pub async fn embed(text: &str) -> Result<Vec<f32>, Error> {
    text
}

/// Starts from the file.
pub fn builder() -> Result<ClientBuilder, Error> {
    llm::load_config!()
}
