use resilience_runtime::{Answer, Error, llm_call};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Recipe {
    title: String,
}

#[derive(serde::Deserialize)]
struct NoSchema;

#[derive(schemars::JsonSchema)]
struct NoDeserialize;

struct Neither;

#[llm_call]
async fn no_result() -> Recipe { "hi" }

#[llm_call]
async fn no_return_type() { "hi" }

#[llm_call]
async fn foreign_error() -> Result<String, std::fmt::Error> { "hi" }

#[llm_call]
async fn no_schema() -> Result<NoSchema, Error> { "hi" }

#[llm_call]
async fn no_deserialize() -> Result<Answer<NoDeserialize>, Error> { "hi" }

#[llm_call]
async fn neither() -> Result<Vec<Neither>, Error> { "hi" }

#[llm_call(output = Recipe)]
async fn no_conversion() -> Result<Neither, Error> { "hi" }

#[llm_call(allow_truncated)]
async fn truncated() -> Result<Recipe, Error> { "hi" }

#[llm_call]
async fn no_prompt(name: &str) -> Result<String, Error> {
    Ok::<_, Error>(name.len())
}

#[llm_call(model = number, max_tokens = text, deadline = number)]
async fn expressions(number: u32, text: &str) -> Result<String, Error> { "hi" }

#[llm_call(client = text)]
async fn not_a_client(text: &str) -> Result<String, Error> { "hi" }

#[llm_call(validate = |recipe| recipe.title.is_empty())]
async fn verdict() -> Result<Recipe, Error> { "hi" }

#[llm_call(degrade = 0)]
async fn substitute() -> Result<Recipe, Error> { "hi" }

fn main() {}
