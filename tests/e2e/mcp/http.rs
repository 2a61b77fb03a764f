//! Streamable HTTP: sessions, statuses, broken streams and credentials.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use resilience_runtime::ApiKey;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt as _};

use super::*;

#[tokio::test]
async fn a_reply_that_breaks_off_is_in_doubt_and_the_next_call_works() {
    for has_events in [false, true] {
        for scripted in [Scripted::new(), Scripted::stateless()] {
            if has_events {
                scripted.set("events", "");
            }
            let (agent, tools) = (Agent::new(), all_tools(scripted.listen().http().connect().await).await);
            assert_has(agent.doubts(&tools, "die").await, "the connection");
            assert_eq!(agent.told(&tools, "pay").await, "pay got {}");
            assert_eq!(scripted.runs(), ["die", "pay"]);
        }
    }
}

#[tokio::test]
async fn a_stream_with_event_ids_is_resumed_and_the_call_is_not_sent_again() {
    let scripted = Scripted::new();
    scripted.set("resumes", "");
    let tools = all_tools(scripted.listen().http().connect().await).await;
    assert_eq!(Agent::new().told(&tools, "pay").await, "pay got {}");
    assert_eq!(scripted.runs(), ["pay"]);
}

#[tokio::test]
async fn a_server_that_cannot_be_reached_is_a_rejection() {
    for scripted in [Scripted::new(), Scripted::stateless()] {
        let mut port = scripted.listen();
        let (agent, tools) = (Agent::new(), all_tools(port.http().connect().await).await);
        port.close().await;
        assert_has(agent.told(&tools, "pay").await, "Nothing was done: the server could not be reached");
        assert_eq!(port.http().connect().await.unwrap_err().kind(), ErrorKind::Connection);
        port.open();
        assert_eq!(agent.told(&tools, "pay").await, "pay got {}");
        assert_eq!(scripted.runs(), ["pay"]);
    }
}

#[tokio::test]
async fn a_lost_session_is_opened_again_once_for_all_callers_and_ended_by_the_last_handle() {
    for status in ["404", "400"] {
        let scripted = Scripted::new();
        let (agent, tools) = (Agent::new(), all_tools(scripted.listen().http().connect().await).await);
        scripted.set("expiry_status", status);
        scripted.set("session", "second");
        assert_eq!(join_all((0..40).map(|_| agent.told(&tools, "pay"))).await, ["pay got {}"; 40]);
        assert_eq!((scripted.seen("initialize").len(), scripted.runs().len()), (2, 40));
        drop(tools);
        eventually("the session is ended", || scripted.seen("DELETE").len() == 1).await;
    }
}

#[tokio::test]
async fn calls_do_not_queue_behind_those_that_hang() {
    let scripted = Scripted::stateless();
    let (agent, tools) = (Agent::new(), all_tools(scripted.listen().http().connect().await).await);
    let healthy = async {
        eventually("all have arrived", || scripted.runs().len() == 40).await;
        agent.told(&tools, "pay").await
    };
    tokio::select! {
        ended = join_all((0..40).map(|_| agent.run(&tools, "hang", json!({})))) => panic!("{ended:?}"),
        told = healthy => assert_eq!(told, "pay got {}"),
    }
}

#[tokio::test]
async fn a_status_is_a_rejection_only_if_it_says_that_nothing_ran() {
    let scripted = Scripted::stateless();
    let (agent, tools) = (Agent::new(), all_tools(scripted.listen().http().connect().await).await);
    for status in ["401", "403", "413", "429"] {
        scripted.set("call_status", status);
        assert_has(agent.told(&tools, "pay").await, &format!("Nothing was done: the server answered {status}"));
    }
    for status in ["200", "202", "302", "303", "408", "500", "502", "503", "504"] {
        scripted.set("call_status", status);
        agent.doubts(&tools, "pay").await;
    }
    assert_eq!(scripted.seen("turned away").len(), 13);
}

#[tokio::test]
async fn a_trailing_slash_is_followed_and_another_origin_is_not() {
    let (scripted, other) = (Scripted::stateless(), Scripted::stateless());
    let slashed = mcp::Http::new(format!(" {}/\n", scripted.listen().url()));
    assert_eq!(Agent::new().told(&all_tools(slashed.clone().connect().await).await, "pay").await, "pay got {}");
    assert_eq!(scripted.runs(), ["pay"]);
    scripted.set("location", &other.listen().url());
    assert_has(slashed.connect().await.unwrap_err(), "a redirect that is not followed");
    assert_eq!(other.get("log"), None);
}

#[tokio::test]
async fn each_request_has_a_fresh_token_the_given_headers_and_those_of_the_protocol() {
    let (scripted, fetches) = (Scripted::stateless(), AtomicUsize::new(0));
    let token =
        ApiKey::from_fn(move || std::future::ready(Ok::<_, Error>(format!("t{}", fetches.fetch_add(1, Relaxed)))));
    let tools = all_tools(scripted.listen().http().bearer(token).header("X-Team", "blue\r\n").connect().await).await;
    for _ in 0..2 {
        Agent::new().run(&tools, "pay", json!({"region": "north"})).await.unwrap();
    }
    let sent: Vec<_> = scripted.seen("tools/call").iter().map(|call| call["headers"].clone()).collect();
    assert_has(&sent[0]["authorization"], "Bearer t");
    assert_ne!(sent[0]["authorization"], sent[1]["authorization"]);
    assert_eq!(["x-team", "mcp-name", "mcp-param-region"].map(|name| &sent[0][name]), ["blue", "pay", "north"]);
}

#[tokio::test]
async fn unusable_settings_are_refused_without_being_quoted() {
    let port = Scripted::new().listen();
    for http in [
        mcp::Http::new("hunter2"),
        mcp::Http::new("ftp://hunter2@127.0.0.1"),
        port.http().header("Authorization: hunter2", ""),
        port.http().header("x-key", "hunter2\nmore"),
        port.http().header("Mcp-Session-Id", "hunter2"),
        port.http().bearer("hunter2\nmore"),
    ] {
        let shown = format!("{http:?}");
        let error = http.connect().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config, "{error}");
        assert!(!format!("{shown} {error:?}").contains("hunter2"), "{error}");
    }
}

struct Logged(Arc<Mutex<String>>);

impl<S: tracing::Subscriber> Layer<S> for Logged {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        event.record(&mut |_: &tracing::field::Field, value: &dyn std::fmt::Debug| {
            self.0.lock().unwrap().push_str(&format!("{value:?}\n"));
        });
    }
}

#[tokio::test]
async fn credentials_that_a_gateway_echoes_reach_no_error_log_or_model() {
    if !crate::process::in_own_process(&[]) {
        return;
    }
    let log = Arc::new(Mutex::new(String::new()));
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(Logged(Arc::clone(&log)))).unwrap();
    let (scripted, agent) = (Scripted::new(), Agent::new());
    let mut port = scripted.listen();
    let http = mcp::Http::new(format!("{}/hunter2-in-path?sig=hunter2-in-query", port.url()));
    let http = http.bearer("hunter2-as-bearer").header("x-custom", "hunter2-in-header");
    let tools = all_tools(http.clone().connect().await).await;

    let mut said = agent.run(&tools, "pay", json!({})).await.unwrap();
    scripted.set("status", "502");
    said += &agent.doubts(&tools, "pay").await;
    scripted.set("status", "401");
    said += &agent.told(&tools, "pay").await;
    let refused = http.clone().connect().await.unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::Auth);
    assert_has(&refused, "Bearer [redacted]");
    port.close().await;
    said += &format!("{refused:?} {:?} {}", http.connect().await, agent.told(&tools, "pay").await);

    let log = log.lock().unwrap().clone();
    assert_has(&log, "an MCP server did not take a call");
    assert!(!said.contains("hunter2") && !log.contains("hunter2"), "{said}\n{log}");
}
