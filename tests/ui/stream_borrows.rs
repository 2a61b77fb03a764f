use resilience_runtime::{Error, Streamed, llm_call};

#[llm_call(degrade = canned.to_owned())]
async fn story(canned: &str) -> Result<Streamed<String>, Error> { "hi" }

fn main() {}
