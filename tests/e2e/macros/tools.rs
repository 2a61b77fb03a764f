// Tools are async whether or not they await.
#![allow(clippy::unused_async)]

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::Context;
use resilience_runtime::testing::Reply;
use resilience_runtime::{Answer, EffectState, Error, ErrorKind, IdempotencyKey, ToolError, llm_call, tool};
use serde_json::{Value, json};

use super::{last_message, scripted, sendable};

#[derive(Default)]
struct Shop {
    orders: Mutex<Vec<String>>,
}

/// Finds products.
///
/// Best first.
#[tool(read_only, name = "find")]
async fn search(
    /// What to look for.
    query: &str,
    r#type: Option<&str>,
    #[schemars(length(max = 3))]
    #[serde(default)]
    tags: &[String],
) -> Result<String, String> {
    Ok(format!("\"{query}\" {type:?} {tags:?}"))
}

mod pantry {
    /// Lists the shelves.
    #[resilience_runtime::tool(read_only)]
    pub async fn shelves() -> [u8; 2] {
        [1, 2]
    }
}

use pantry::shelves as list_shelves;

/// Orders one item.
#[tool(side_effect)]
async fn order(#[context] shop: &Shop, key: &IdempotencyKey, item: String) -> Result<&'static str, ToolError> {
    if item == "caviar" {
        return Err(ToolError::rejected("sold out"));
    }
    shop.orders.lock().unwrap().push(format!("{item} {}", key.as_str().len()));
    Ok("ordered")
}

#[tool(read_only)]
async fn weigh(grams: &str) -> anyhow::Result<u32> {
    grams.parse().context("the scales failed")
}

#[tool(side_effect)]
async fn ship(lost: bool) -> Result<HashMap<(u8, u8), u8>, Box<dyn std::error::Error>> {
    if lost { Err("no reply".into()) } else { Ok(HashMap::from([((1, 2), 3)])) }
}

/// Asks a colleague, who has the same tools.
#[tool(read_only)]
async fn delegate(#[context] shop: &Arc<Shop>) -> Result<String, Error> {
    Ok(assistant(shop).await?.value)
}

#[llm_call(tools = [search, list_shelves, order, self::weigh, ship, delegate], context = Arc::clone(shop), exempt(require_idempotency_key = "each test makes its call once"))]
async fn assistant(shop: &Arc<Shop>) -> Result<Answer<String>, Error> {
    "Help"
}

/// What the model is told after it calls the tool.
async fn result_of(name: &str, arguments: Value) -> String {
    let (client, fake) = scripted([Reply::tool_call(name, arguments), Reply::text("done")]);
    client.scope(sendable(assistant(&Arc::default()))).await.unwrap();
    last_message(&fake.requests()[1].json())
}

#[tokio::test]
async fn docs_and_parameters_become_the_description_and_schema() {
    let (client, fake) = scripted([Reply::text("done")]);
    client.scope(assistant(&Arc::default())).await.unwrap();
    let request = fake.requests()[0].json();
    let [find, shelves, ordering] = [0, 1, 2].map(|at| &request["tools"][at]["function"]);
    let properties =
        |tool: &Value| tool["parameters"]["properties"].as_object().unwrap().keys().cloned().collect::<Vec<_>>();

    assert_eq!((&find["name"], &find["description"]), (&json!("find"), &json!("Finds products.\n\nBest first.")));
    assert_eq!(properties(find), ["query", "type", "tags"]);
    assert_eq!(find["parameters"]["properties"]["query"]["description"], "What to look for.");
    assert_eq!(shelves["name"], "shelves");
    assert_eq!(properties(ordering), ["item"]);
    assert!(!request.to_string().contains("__Arguments"));
}

#[tokio::test]
async fn text_goes_to_the_model_as_it_is_and_other_values_as_json() {
    assert_eq!(result_of("find", json!({"query": "feta", "type": "cheese"})).await, r#""feta" Some("cheese") []"#);
    assert_eq!(result_of("shelves", json!({})).await, "[1,2]");
}

#[tokio::test]
async fn errors_keep_their_causes_and_rejections() {
    assert!(result_of("weigh", json!({"grams": "x"})).await.contains("the scales failed: invalid digit"));
    assert!(result_of("order", json!({"item": "caviar"})).await.contains("sold out"));

    let (client, _) = scripted([Reply::tool_call("ship", json!({"lost": true}))]);
    let error = client.scope(assistant(&Arc::default())).await.unwrap_err();
    assert_eq!((error.kind(), error.report().effects[0].state), (ErrorKind::Tool, EffectState::InDoubt));
}

#[tokio::test]
async fn a_side_effect_whose_result_cannot_be_serialized_still_happened() {
    let (client, fake) = scripted([Reply::tool_call("ship", json!({"lost": false})), Reply::text("done")]);
    let answer = client.scope(assistant(&Arc::default())).await.unwrap();
    assert_eq!(answer.report.effects[0].state, EffectState::Done);
    assert!(last_message(&fake.requests()[1].json()).starts_with("The tool succeeded"));
}

#[tokio::test]
async fn a_tool_gets_the_context_and_a_key_and_stays_a_plain_function() {
    let shop = Arc::new(Shop::default());
    let (client, _) = scripted([Reply::tool_call("order", json!({"item": "feta"})), Reply::text("done")]);
    client.scope(assistant(&shop)).await.unwrap();
    order(&shop, &IdempotencyKey::new("k"), "eggs".to_owned()).await.unwrap();
    assert_eq!(*shop.orders.lock().unwrap(), ["feta 32", "eggs 1"]);
}
