use resilience_runtime::{Error, StreamedList, llm_call, tool};
use serde_json::{Value, json};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Dish {
    name: String,
}

#[llm_call]
async fn items_are_not_clone() -> Result<StreamedList<Dish>, Error> { "hi" }

#[llm_call(output = [u32; 2])]
async fn converted_list() -> Result<StreamedList<u32>, Error> { "hi" }

#[llm_call(schema = json!({"type": "object"}))]
async fn two_schemas() -> Result<Dish, Error> { "hi" }

#[llm_call(schema = r#"{"type": "object"}"#)]
async fn schema_as_text() -> Result<Value, Error> { "hi" }

#[llm_call(validate = |id| if ids.contains(id) { Ok(()) } else { Err("unknown") })]
async fn unnamed_variable() -> Result<u32, Error> {
    let ids = [1, 2];
    format!("{ids:?}")
}

#[llm_call(validate = |id, idz| if idz == id { Ok(()) } else { Err("unknown") })]
async fn no_such_variable() -> Result<u32, Error> {
    let ids = 1;
    format!("{ids}")
}

#[llm_call(validate = |_, (low, high)| Ok(()))]
async fn pattern_for_variable() -> Result<u32, Error> { "hi" }

/// Orders.
#[tool(side_effect)]
async fn order() {}

#[llm_call(tools = [order], idempotency_key = id, name = "shop")]
async fn optional_key_with_effect(id: Option<&str>) -> Result<String, Error> { "hi" }

#[llm_call(idempotency_key = id, name = "greet")]
async fn key_is_no_text(id: &[u8]) -> Result<String, Error> { "hi" }

fn main() {}
