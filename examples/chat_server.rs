//! A streamed chat that carries on when its model dies in mid-answer.
//!
//! ```sh
//! cargo run --example chat_server    # then open http://127.0.0.1:3000, or set PORT
//! ```
//!
//! The providers are simulated. With `RESILIENCE_MODEL` set, that model answers, and the page's switch puts a broken
//! simulated one in front of it.

#[path = "chat_server/models.rs"]
mod models;

use std::env;
use std::net::Ipv4Addr;
use std::process::ExitCode;

use anyhow::Context;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Sse, sse};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures_util::StreamExt;
use resilience_runtime::{Attempt, Client, Error, Event, Message, Prompt, Report, Streamed, llm_call};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use models::Clients;

const MAX_REQUEST_BYTES: usize = 64 * 1024;

/// The page keeps the history, so the server holds no conversation.
#[derive(Deserialize)]
struct ChatRequest {
    message: String,
    #[serde(default)]
    history: Vec<Turn>,
    #[serde(default)]
    break_primary: bool,
}

#[derive(Deserialize)]
struct Turn {
    user: String,
    assistant: String,
}

// `restart` says that the reader can take text back: the page clears the answer on `Event::Restart`. Without it, a
// failure in mid-answer ends the stream with an error.
#[llm_call(
    client = client,
    system = "You are a friendly cook. Be brief.",
    retries = 0,
    max_tokens = 1000,
    allow_truncated,
    restart,
)]
async fn reply(client: &Client, history: &[Turn], message: &str) -> Result<Streamed<String>, Error> {
    let earlier = history.iter().flat_map(|turn| [Message::user(&turn.user), Message::assistant(&turn.assistant)]);
    Prompt::new().history(earlier).user(message)
}

/// When the browser goes away, axum drops the stream, and that hangs up on the provider.
async fn chat(
    State(clients): State<Clients>,
    Json(request): Json<ChatRequest>,
) -> Result<impl IntoResponse, (StatusCode, String)> {
    if request.message.trim().is_empty() {
        return Err((StatusCode::BAD_REQUEST, "`message` is empty; write something".into()));
    }
    let client = if request.break_primary { &clients.broken } else { &clients.healthy };
    // This waits for the first text, so a call that fails before then is an ordinary HTTP error.
    let events = reply(client, &request.history, &request.message).await;
    let events = events.map_err(|error| (StatusCode::BAD_GATEWAY, for_a_visitor(&error)))?;
    Ok(Sse::new(events.filter_map(async |event| Some(sse::Event::default().json_data(for_the_page(event)?)))))
}

fn for_the_page(event: Result<Event<String>, Error>) -> Option<Value> {
    Some(match event {
        Ok(Event::Text(text)) => json!({ "type": "text", "text": text }),
        Ok(Event::Restart) => json!({ "type": "restart" }),
        Ok(Event::Done(answer)) => json!({ "type": "done", "text": answer.value, "report": summary(&answer.report) }),
        Ok(_) => return None,
        Err(error) => json!({ "type": "error", "text": for_a_visitor(&error) }),
    })
}

/// An error's message quotes the provider, who may speak of your account or repeat the system text.
fn for_a_visitor(error: &Error) -> String {
    format!("No model could answer ({}).", error.kind())
}

/// Leaves out the attempts' messages, for the same reason.
fn summary(report: &Report) -> Value {
    let attempt =
        |attempt: &Attempt| json!({ "model": attempt.model, "error": attempt.error.map(|kind| kind.as_str()) });
    let attempts: Vec<_> = report.attempts.iter().map(attempt).collect();
    json!({ "model": report.model, "truncated": report.truncated, "attempts": attempts })
}

async fn run() -> anyhow::Result<()> {
    let port = env::var("PORT").unwrap_or_else(|_| "3000".into());
    let port: u16 = port.trim().parse().ok().with_context(|| format!("PORT is {port:?}; use a number up to 65535"))?;
    let app = Router::new()
        .route("/", get(Html(include_str!("chat_server/page.html"))))
        .route("/chat", post(chat))
        .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
        .with_state(Clients::from_env().await?);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let listener = listener.with_context(|| format!("cannot listen on port {port}; set PORT to another"))?;
    println!("Open http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}

#[tokio::main]
async fn main() -> ExitCode {
    if let Err(error) = run().await {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
