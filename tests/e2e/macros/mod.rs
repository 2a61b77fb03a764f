//! What the attributes do to the functions that they stand on. The generated code must pass these lints too.
#![deny(clippy::pedantic, clippy::nursery, unused, rust_2018_idioms, missing_debug_implementations)]
#![allow(clippy::redundant_pub_crate)]

mod embed;
mod hooks;
mod hygiene;
mod keys;
mod placement;
mod shapes;
mod tools;

use resilience_runtime::Client;
use resilience_runtime::testing::{FakeModel, Reply};
use serde_json::Value;

#[derive(Debug, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
struct Dish {
    name: String,
}

/// A client whose default model, `a`, gives these replies.
fn scripted(replies: impl IntoIterator<Item = Reply>) -> (Client, FakeModel) {
    let fake = FakeModel::new(replies);
    (Client::builder().model("a", &fake).default_model("a").build().unwrap(), fake)
}

/// A client whose model answers with the last message that it was sent.
fn echoing() -> Client {
    let (client, fake) = scripted([]);
    fake.script_fn(|request| Reply::text(last_message(&request.json())));
    client
}

fn last_message(request: &Value) -> String {
    request["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap().to_owned()
}

const fn sendable<F: Future + Send>(future: F) -> F {
    future
}
