//! Tools, and side effects that happen once.

pub(crate) mod approvals;
mod control;
mod first_release;
pub(crate) mod forgetting;
mod journal;
mod queueing;
mod redis;
#[path = "../../../resilience-runtime/src/store/tests/redis/server.rs"]
pub mod redis_server;
mod repeats;
pub(crate) mod stored;
mod turns;
mod values;

use std::sync::{Arc, Mutex};

use resilience_runtime::testing::{Reply, Request};
use resilience_runtime::{Answer, Client, Error, IdempotencyKey, Policy, ToolError, llm_call, tool};
use serde_json::json;

use crate::rig::{Rig, secs};

/// Records each run of a tool. An item's name says how its run goes.
#[derive(Default)]
struct Shop {
    runs: Mutex<Vec<(String, String)>>,
}

impl Shop {
    async fn run(&self, item: &str, key: &str) -> Result<String, ToolError> {
        let earlier = self.items().iter().filter(|earlier| *earlier == item).count();
        self.runs.lock().unwrap().push((item.to_owned(), key.to_owned()));
        match (item, earlier) {
            ("slow", _) => tokio::time::sleep(secs(3)).await,
            ("stuck", _) => std::future::pending().await,
            ("lost" | "lost then closed", 0) | ("always lost", _) => return Err(ToolError::failed("no reply")),
            ("closed" | "lost then closed", _) => return Err(ToolError::rejected("the shop is closed")),
            ("panic", _) => panic!("a bug in the tool"),
            ("huge", _) => return Ok("x".repeat(1 << 20)),
            _ => {}
        }
        Ok(format!("receipt for {item}"))
    }

    fn items(&self) -> Vec<String> {
        self.runs.lock().unwrap().iter().map(|(item, _)| item.clone()).collect()
    }

    fn keys(&self) -> Vec<String> {
        self.runs.lock().unwrap().iter().map(|(_, key)| key.clone()).collect()
    }
}

/// Looks in the pantry.
#[tool(read_only, timeout = "5s")]
async fn look(#[context] shop: &Shop, item: &str) -> Result<String, ToolError> {
    shop.run(item, "").await
}

/// Orders an item.
#[tool(side_effect, timeout = "5s")]
async fn order(#[context] shop: &Shop, key: IdempotencyKey, item: &str) -> Result<String, ToolError> {
    shop.run(item, key.as_str()).await
}

/// Orders an item, and insists.
#[tool(side_effect, retries = 2, repeatable)]
async fn insist(#[context] shop: &Shop, key: IdempotencyKey, item: &str) -> Result<String, ToolError> {
    shop.run(item, key.as_str()).await
}

/// Sends an item by post.
#[tool(side_effect, timeout = "5s")]
async fn post(#[context] shop: &Shop, item: &str) -> Result<String, ToolError> {
    shop.run(item, "").await
}

#[llm_call(
    tools = [look, order, insist, post], context = Arc::clone(shop), idempotency_key = key, client = client,
    name = "restock", fallback = ["b"], retries = 0, max_steps = 4, degrade = "later".to_owned(),
)]
async fn restock(client: &Client, shop: &Arc<Shop>, key: &str, wish: &str) -> Result<Answer<String>, Error> {
    wish
}

fn rig() -> Rig {
    Rig::with(|builder, _| builder.store("memory"))
}

/// For a builder call with a key.
fn named() -> Policy {
    Policy::new().name("errand")
}

/// For a builder call that has side effects and no key.
fn unkeyed() -> Policy {
    Policy::new().exempt("require_idempotency_key", "the test makes one call")
}

fn calls(calls: &[(&str, &str)]) -> Reply {
    calls.iter().fold(Reply::text(""), |reply, (tool, item)| reply.and_tool_call(tool, json!({"item": item})))
}

/// Asks for `item` until it has seen a result.
fn wanting(tool: &'static str, item: &'static str) -> impl Fn(&Request) -> Reply {
    move |request| results(request).pop().map_or_else(|| calls(&[(tool, item)]), Reply::text)
}

/// What the model was told of its calls, in Chat Completions.
fn results(request: &Request) -> Vec<String> {
    let body = request.json();
    let results = body["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "tool");
    results.map(|message| message["content"].as_str().unwrap().to_owned()).collect()
}
