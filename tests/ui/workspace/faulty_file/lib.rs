use resilience_runtime::{Error, llm_call};

#[llm_call(model = "fast")]
pub async fn greet() -> Result<String, Error> { "hi" }
