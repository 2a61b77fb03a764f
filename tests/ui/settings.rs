use resilience_runtime::{Error, llm_call, llm_embed};

#[llm_call(model = "openai/m", top_p = 1.5, seed = -1, reasoning_effort = "hihg", stop = [""])]
async fn out_of_range() -> Result<String, Error> {
    "hi"
}

#[llm_call(model = "openai/m", stop = ["}"])]
async fn stop_in_a_value() -> Result<Vec<u32>, Error> {
    "hi"
}

#[llm_call(model = "openai/m", body(messages = 1), headers(authorization = "Bearer x"))]
async fn not_ours_to_send() -> Result<String, Error> {
    "hi"
}

#[llm_call(model = "openai/m", body(user = user))]
async fn computed_field(user: &str) -> Result<String, Error> {
    user
}

#[llm_call(model = "openai/m", provider_tools = ["web_serch"])]
async fn unknown_provider_tool() -> Result<String, Error> {
    "hi"
}

#[llm_call(model = "openai/m", temperature = warmth, fallback = spare)]
async fn ill_typed_expressions(warmth: &str, spare: &str) -> Result<String, Error> {
    "hi"
}

#[llm_embed(model = "openai/m", input_type = passage, parallel_batches = 0)]
async fn embedding_keys(text: &str) -> Result<Vec<f32>, Error> {
    text
}

#[llm_call(model = "openai/m", max_cost = -0.5)]
async fn negative_cost() -> Result<String, Error> {
    "hi"
}

fn main() {}
