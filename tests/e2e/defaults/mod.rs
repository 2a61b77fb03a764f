//! The program that people write first, with nothing set: it mixes no tenants, repeats no order and leaks nothing.

mod dependency;
mod effects;
mod limits;
mod logs;
mod tenants;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Client, Error, ErrorKind, llm_call, tool};

type Orders = Arc<AtomicUsize>;

/// Orders groceries.
#[tool(side_effect)]
async fn order(#[context] orders: &AtomicUsize) -> String {
    format!("receipt {}", orders.fetch_add(1, Ordering::Relaxed))
}

#[llm_call(tools = [order], context = orders, idempotency_key = "ticket 1", name = "restock")]
async fn restock(orders: Orders) -> Result<String, Error> {
    "My usual."
}

/// Its model calls the first tool that it is offered, and then answers with the result.
fn shop() -> (Client, FakeModel, Orders) {
    let fake = FakeModel::from_fn(|request| {
        let body = request.json();
        match (body["messages"][2]["content"].as_str(), body["tools"][0]["function"]["name"].as_str()) {
            (None, Some(tool)) => Reply::tool_call(tool, serde_json::json!({})),
            (result, _) => Reply::text(result.unwrap_or("hello")),
        }
    });
    (Client::builder().model("a", &fake).default_model("a").build().unwrap(), fake, Orders::default())
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, Error>, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == ErrorKind::Config && error.to_string().contains(words), "{error}");
}
