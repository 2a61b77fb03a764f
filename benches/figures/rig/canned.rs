//! A Chat Completions server in another process, with one prepared answer.
//!
//! Unlike `FakeModel`, it sends every field that OpenAI does, and can hold its streams until all of them are open.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::Result;
use axum::body::{Body, Bytes};
use axum::http::header::CONTENT_TYPE;
use axum::serve::ListenerExt;
use axum::{Router, routing};
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::net::TcpSocket;
use tokio::sync::Barrier;

use super::child::{self, Child};
use super::on_one_thread;

pub const ROLE: &str = "canned-provider";
pub const ANSWER: &str = concat!(
    r#"{"title":"Shakshuka","minutes":30,"ingredients":["4 large eggs","1 red pepper","1 small onion","#,
    r#""400 g tinned tomatoes","1 tsp ground cumin","a little parsley"],"steps":["Slice the pepper and the onion, "#,
    r#"and fry them until soft.","Stir in the cumin and tomatoes, and let it thicken.","Make four hollows and break "#,
    r#"an egg into each.","Cover until the whites set, then add the parsley."]}"#,
);
const BACKLOG: u32 = 16_384;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Delivery {
    Whole,
    /// Each stream pauses after its first token until `together` streams have come that far.
    Stream {
        chunks: usize,
        together: usize,
    },
}

/// Gives the server, and its base URL.
pub fn start(delivery: Delivery) -> Result<(Child, String)> {
    let mut server = Child::start(&mut child::command(&[], ROLE, &delivery)?)?;
    let base_url = server.receive()?;
    Ok((server, base_url))
}

pub fn serve(delivery: Delivery) -> Result<()> {
    child::end_with_parent();
    let answer = match delivery {
        Delivery::Whole => {
            let body = whole();
            routing::post(async move |_: Bytes| ([(CONTENT_TYPE, "application/json")], body))
        }
        Delivery::Stream { chunks, together } => {
            let (events, barrier) = (events(chunks), Arc::new(Barrier::new(together)));
            routing::post(async move |_: Bytes| ([(CONTENT_TYPE, "text/event-stream")], play(events, barrier)))
        }
    };
    on_one_thread(async {
        let socket = TcpSocket::new_v4()?;
        socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let listener = socket.listen(BACKLOG)?;
        child::report(&format!("http://{}/v1", listener.local_addr()?))?;
        let listener = listener.tap_io(|socket| _ = socket.set_nodelay(true));
        Ok(axum::serve(listener, Router::new().route("/v1/chat/completions", answer)).await?)
    })
}

fn play(events: Arc<[Bytes]>, barrier: Arc<Barrier>) -> Body {
    const AFTER_FIRST_TOKEN: usize = 2;
    Body::from_stream(stream::iter(0..events.len()).then(move |index| {
        let (event, barrier) = (events[index].clone(), Arc::clone(&barrier));
        async move {
            if index == AFTER_FIRST_TOKEN {
                barrier.wait().await;
            }
            Ok::<_, Infallible>(event)
        }
    }))
}

fn whole() -> Bytes {
    let message = json!({"role": "assistant", "content": ANSWER, "refusal": null});
    completion("chat.completion", choice("message", message, Some("stop")), usage()).to_string().into()
}

fn events(chunks: usize) -> Arc<[Bytes]> {
    let chunk = |choices, usage| completion("chat.completion.chunk", choices, usage).to_string();
    let delta = |delta, finish| chunk(choice("delta", delta, finish), Value::Null);
    let cut = |number: usize| ANSWER.len() * number / chunks;
    let opening = delta(json!({"role": "assistant", "content": ""}), None);
    let tokens = (0..chunks).map(|number| delta(json!({"content": ANSWER[cut(number)..cut(number + 1)]}), None));
    let closing = [delta(json!({}), Some("stop")), chunk(json!([]), usage()), "[DONE]".to_owned()];
    [opening].into_iter().chain(tokens).chain(closing).map(|data| format!("data: {data}\n\n").into()).collect()
}

fn choice(field: &str, content: Value, finish: Option<&str>) -> Value {
    json!([{"index": 0, field: content, "logprobs": null, "finish_reason": finish}])
}

fn usage() -> Value {
    json!({"prompt_tokens": 25, "completion_tokens": 96, "total_tokens": 121})
}

fn completion(object: &str, choices: Value, usage: Value) -> Value {
    json!({
        "id": "chatcmpl-Bq7TfK2mXw9LcR4vNd8HsYp3ZaE6u",
        "object": object,
        "created": 1_790_000_000,
        "model": "bench",
        "system_fingerprint": "fp_5c1e9a7d30",
        "choices": choices,
        "usage": usage,
    })
}
