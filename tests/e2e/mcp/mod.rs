//! The tools of MCP servers: scripted ones over stdio and loopback HTTP, and, in ignored tests, real ones.

mod http;
mod real;
mod results;
mod script;
mod selection;
mod servers;
mod stdio;

use std::time::{Duration, Instant};

use resilience_runtime::testing::{FakeModel, Reply, Request};
use resilience_runtime::{Client, Error, ErrorKind, Policy, Toolset, mcp};
use serde_json::{Value, json};

use self::servers::Scripted;
use crate::rig::{ms, secs};

/// A client whose model calls the tools that its prompt lists, one a step, and answers with the last result.
struct Agent {
    client: Client,
    model: FakeModel,
}

impl Agent {
    fn new() -> Self {
        let model = FakeModel::from_fn(|request: &Request| {
            let body = request.json();
            let with_role = |role: &str| -> Vec<&Value> {
                let messages = body["messages"].as_array().unwrap().iter();
                messages.filter(|message| message["role"] == role).map(|message| &message["content"]).collect()
            };
            let wanted: Vec<(String, Value)> = serde_json::from_str(with_role("user")[0].as_str().unwrap()).unwrap();
            let results = with_role("tool");
            match wanted.get(results.len()) {
                Some((tool, arguments)) => Reply::tool_call(tool, arguments.clone()),
                None => Reply::text(results[results.len() - 1].as_str().unwrap()),
            }
        });
        let client = Client::builder().model("a", &model).default_model("a").store("memory").build().unwrap();
        Self { client, model }
    }

    async fn steps(&self, tools: &Toolset, key: &str, calls: &[(&str, Value)]) -> Result<String, Error> {
        let call = self.client.call::<String>(json!(calls).to_string()).policy(Policy::new().name("errand"));
        Ok(call.toolset(tools).idempotency_key(key).send().await?.value)
    }

    /// One call of one tool, under a new key.
    async fn run(&self, tools: &Toolset, tool: &str, arguments: Value) -> Result<String, Error> {
        self.steps(tools, &fastrand::u128(..).to_string(), &[(tool, arguments)]).await
    }

    async fn told(&self, tools: &Toolset, tool: &str) -> String {
        self.run(tools, tool, json!({})).await.unwrap()
    }

    /// Fails unless the tool is left in doubt, and stays so when the call is made again. Gives the first error.
    async fn doubts(&self, tools: &Toolset, tool: &str) -> String {
        let (key, before) = (fastrand::u128(..).to_string(), self.client.in_doubt().await.unwrap().len());
        let first = self.steps(tools, &key, &[(tool, json!({}))]).await.unwrap_err();
        let second = self.steps(tools, &key, &[(tool, json!({}))]).await.unwrap_err();
        assert_eq!((first.kind(), second.kind()), (ErrorKind::Tool, ErrorKind::Tool), "{first}");
        assert_eq!(self.client.in_doubt().await.unwrap().len(), before + 1);
        first.to_string()
    }
}

async fn all_tools(server: Result<mcp::Server, Error>) -> Toolset {
    server.unwrap().tools().list().await.unwrap()
}

async fn eventually(what: &str, holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < secs(30), "never: {what}");
        tokio::time::sleep(ms(20)).await;
    }
}

/// A process that has ended and that nobody has reaped counts as gone, where `/proc` can tell.
fn is_running(process: i32) -> bool {
    let exists = rustix::process::test_kill_process(rustix::process::Pid::from_raw(process).unwrap()).is_ok();
    exists && !std::fs::read_to_string(format!("/proc/{process}/stat")).is_ok_and(|stat| stat.contains(") Z "))
}

#[track_caller]
fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "`{part}` is not in: {text}");
}

/// Short enough for a test, for a tool that never answers.
const SHORT: Duration = ms(500);

#[tokio::test]
async fn a_side_effect_runs_once_on_both_transports_in_both_eras() {
    for (scripted, is_http) in
        [false, true].into_iter().flat_map(|h| [(Scripted::new(), h), (Scripted::stateless(), h)])
    {
        let (agent, port) = (Agent::new(), scripted.listen());
        let tools =
            all_tools(if is_http { port.http().connect().await } else { scripted.stdio().connect().await }).await;
        assert_eq!(tools.len(), 10);
        for _ in 0..2 {
            let answer = agent.steps(&tools, "order 1", &[("pay", json!({"count": "15"}))]).await;
            assert_eq!(answer.unwrap(), r#"pay got {"count":15}"#);
        }
        assert_eq!(scripted.runs(), ["pay"]);
        assert_eq!(scripted.seen("initialize").len(), usize::from(!scripted.is_stateless()));
    }
}

#[tokio::test]
async fn a_timeout_an_error_and_an_unfinished_call_are_in_doubt_and_never_sent_again() {
    for (scripted, is_http) in
        [false, true].into_iter().flat_map(|h| [(Scripted::new(), h), (Scripted::stateless(), h)])
    {
        let (agent, port) = (Agent::new(), scripted.listen());
        let server = if is_http { port.http().connect().await } else { scripted.stdio().connect().await }.unwrap();
        let (hasty, tools) = (server.tools().timeout(SHORT).list().await.unwrap(), all_tools(Ok(server)).await);
        assert_has(agent.doubts(&hasty, "hang").await, "no result within 500ms");
        let cancellation = if is_http && scripted.is_stateless() { "hung up" } else { "notifications/cancelled" };
        eventually(cancellation, || scripted.seen(cancellation).len() == 1).await;
        assert_has(agent.doubts(&tools, "raise").await, "error -32602: bad output");
        assert_has(agent.doubts(&tools, "unfinished").await, "unfinished");
        assert_eq!(scripted.runs(), ["hang", "raise", "unfinished"]);
        // The server still answered after the timeout, so it was kept.
        assert_eq!(scripted.processes().len(), usize::from(!is_http));
    }
}
