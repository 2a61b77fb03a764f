//! A streamed chat for several tenants, which carries on when its model dies in mid-answer.
//!
//! ```sh
//! cargo run --example chat_server    # then open http://127.0.0.1:3000, or set PORT
//! curl 127.0.0.1:3000/ready          # and /stats
//! kill -HUP PID                      # reads examples/chat_server/settings.toml again, or the file in CHAT_SETTINGS
//! kill -TERM PID                     # lets running answers end, and exits
//! ```
//!
//! The providers are simulated. With `RESILIENCE_MODEL` set, that model answers, and the page's switch puts a broken
//! simulated one in front of it.

#[path = "chat_server/models.rs"]
mod models;

use std::env;
use std::net::Ipv4Addr;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::header::RETRY_AFTER;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, Html, IntoResponse, Response, Sse, sse};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures_util::StreamExt;
use resilience_runtime::interceptor::{Interceptor, Rejection, Request};
use resilience_runtime::{
    Attempt, Client, Error, Event, Message, Prompt, Report, Streamed, TenantLimits, Usage, llm_call,
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

const MAX_REQUEST_BYTES: usize = 64 * 1024;
/// Below the 30 seconds after which an orchestrator usually kills the process.
const DRAIN: Duration = Duration::from_secs(25);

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
#[llm_call(name = "reply", model = model, system = "You are a friendly cook. Be brief.", allow_truncated, restart)]
async fn reply(model: &str, history: &[Turn], message: &str) -> Result<Streamed<String>, Error> {
    let earlier = history.iter().flat_map(|turn| [Message::user(&turn.user), Message::assistant(&turn.assistant)]);
    Prompt::new().history(earlier).user(message)
}

/// When the browser goes away, axum drops the stream. That hangs up on the provider, and the call is still billed.
async fn chat(State(client): State<Client>, headers: HeaderMap, Json(request): Json<ChatRequest>) -> Response {
    if request.message.trim().is_empty() {
        return (StatusCode::BAD_REQUEST, "`message` is empty; write something").into_response();
    }
    let model = if request.break_primary { "broken" } else { "primary" };
    // This waits for the first text, so a call that fails before then is an ordinary HTTP error.
    let events = async { tenant_of(&client, &headers)?.scope(reply(model, &request.history, &request.message)).await };
    match events.await {
        Ok(events) => {
            let events = events.filter_map(async |event| Some(sse::Event::default().json_data(for_the_page(event)?)));
            Sse::new(events).into_response()
        }
        Err(error) => error_response(&error),
    }
}

/// A real service takes the tenant from its authentication, and not from a header that anyone can write.
fn tenant_of(client: &Client, headers: &HeaderMap) -> Result<Client, Error> {
    let id = headers.get("x-tenant").and_then(|id| id.to_str().ok()).unwrap_or("visitor");
    let tenant = client.tenant(id).with_limits(TenantLimits::new().max_concurrency(8).calls_per_minute(120))?;
    Ok(tenant.label("request_id", format_args!("{:016x}", fastrand::u64(..))))
}

/// An error's own message quotes the provider, who may speak of your account or repeat the system text.
fn error_response(error: &Error) -> Response {
    let status = StatusCode::from_u16(error.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let retry_after = error.retry_in().map(|wait| (RETRY_AFTER, wait.as_millis().div_ceil(1000).to_string()));
    (status, AppendHeaders(retry_after), error.user_message()).into_response()
}

fn for_the_page(event: Result<Event<String>, Error>) -> Option<Value> {
    Some(match event {
        Ok(Event::Text(text)) => json!({ "type": "text", "text": text }),
        Ok(Event::Restart) => json!({ "type": "restart" }),
        Ok(Event::Done(answer)) => json!({ "type": "done", "text": answer.value, "report": summary(&answer.report) }),
        Ok(_) => return None,
        Err(error) => json!({ "type": "error", "text": error.user_message() }),
    })
}

/// Leaves out the attempts' messages, which quote the provider too.
fn summary(report: &Report) -> Value {
    let attempt =
        |attempt: &Attempt| json!({ "model": attempt.model, "error": attempt.error.map(|kind| kind.as_str()) });
    let attempts: Vec<_> = report.attempts.iter().map(attempt).collect();
    json!({ "model": report.model, "truncated": report.truncated, "attempts": attempts })
}

async fn ready(State(client): State<Client>) -> impl IntoResponse {
    let health = client.health("reply").await;
    (if health.ready { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }, Json(health))
}

/// Lets a request be found in a gateway's log.
struct RequestId;

impl Interceptor for RequestId {
    async fn before(&self, request: &mut Request) -> Result<(), Rejection> {
        let Some(id) = request.labels.get("request_id").cloned() else { return Ok(()) };
        request.set_header("x-request-id", id)
    }
}

/// A provider counts tokens at the end of its reply, so one that was cut off is billed by estimate.
fn bill(Report { tenant, labels, attempts, dropped, .. }: &Report) {
    let (mut usage, mut cost) = (Usage::default(), 0.0);
    for attempt in attempts {
        usage += *attempt.estimated_usage.as_deref().unwrap_or(&attempt.usage);
        cost += attempt.cost.or(attempt.estimated_cost).unwrap_or_default();
    }
    println!("{}", json!({ "tenant": tenant, "labels": labels, "usage": usage, "cost": cost, "dropped": dropped }));
}

async fn run() -> anyhow::Result<()> {
    let port = env::var("PORT").unwrap_or_else(|_| "3000".into());
    let port: u16 = port.trim().parse().ok().with_context(|| format!("PORT is {port:?}; use a number up to 65535"))?;
    if models::real_model().is_none() {
        println!("The providers are simulated. Set RESILIENCE_MODEL to chat with a real model.");
    }
    // What is given in code outlasts every reload.
    let client = models::settings()?.interceptor(RequestId).on_report(bill).build()?;
    client.check().await?;

    let app = Router::new()
        .route("/", get(Html(include_str!("chat_server/page.html"))))
        .route("/chat", post(chat))
        .route("/ready", get(ready))
        .route("/stats", get(async |State(client): State<Client>| Json(client.stats())))
        .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
        .with_state(client.clone());
    let (mut hang_up, mut terminate) = (signal(SignalKind::hangup())?, signal(SignalKind::terminate())?);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let listener = listener.with_context(|| format!("cannot listen on port {port}; set PORT to another"))?;
    println!("Open http://{}", listener.local_addr()?);
    let (stop, stopped) = oneshot::channel::<()>();
    let server =
        tokio::spawn(axum::serve(listener, app).with_graceful_shutdown(async { _ = stopped.await }).into_future());

    loop {
        tokio::select! {
            _ = hang_up.recv() => match models::settings().and_then(|settings| client.reload(settings)) {
                Ok(()) => println!("The settings are reloaded."),
                Err(error) => eprintln!("The settings stay as they were: {error}"),
            },
            _ = terminate.recv() => break,
        }
    }
    // The server answers new calls with 503 until the running ones have ended.
    println!("Stopped: {}.", client.shutdown(DRAIN).await);
    drop(stop);
    // The last events may still be on their way to the browsers.
    _ = tokio::time::timeout(Duration::from_secs(2), server).await;
    Ok(())
}

#[tokio::main]
async fn main() -> ExitCode {
    if let Err(error) = run().await {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
