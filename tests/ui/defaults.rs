use resilience_runtime::{Error, llm_call, llm_embed, tool};

#[tool(side_effect)]
async fn order() {}

#[tool(side_effect)]
async fn pay() {}

// However many side effects there are, one error asks for the key and the name.
#[llm_call(tools = [order, pay])]
async fn no_key() -> Result<String, Error> { "hi" }

#[llm_call(tools = [order, pay], idempotency_key = id)]
async fn no_name(id: u64) -> Result<String, Error> { "hi" }

#[llm_call(tools = [order, pay], idempotency_key = id, name = "restock")]
async fn sound(id: u64) -> Result<String, Error> { "hi" }

#[llm_call(system = "Answer in {language}, as {\"text\": ...}.")]
async fn placeholder(language: &str) -> Result<String, Error> { language }

#[llm_call(system = format!("Answer in {language}, as {{\"text\": ...}}."))]
async fn formatted(language: &str) -> Result<String, Error> { "hi" }

#[llm_embed(model = "ollama/embed", fallback = ["vllm/embed"])]
async fn two_servers() -> Result<Vec<f32>, Error> { "hi" }

#[llm_embed(model = "ollama/embed", restart)]
async fn nothing_to_restart() -> Result<Vec<f32>, Error> { "hi" }

fn main() {}
