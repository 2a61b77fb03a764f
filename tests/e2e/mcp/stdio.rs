//! A child's life: its environment, its start, its death and its end.

use futures_util::future::join_all;

use super::*;

#[tokio::test]
async fn a_child_gets_only_the_variables_that_it_is_given() {
    let scripted = Scripted::new();
    let stdio = scripted.stdio().env("COLOUR", "ultramarine").env("API_KEY", "sk-0123456789abcdef");
    let tools = all_tools(stdio.inherit_env(["PATH", "NOT_SET_ANYWHERE"]).connect().await).await;
    let told = Agent::new().told(&tools, "environment").await;
    let names: Vec<_> = told.split_terminator(';').map(|variable| variable.split('=').next().unwrap()).collect();
    assert_eq!(names, ["API_KEY", "COLOUR", "PATH", "SCRIPTED_MCP_SERVER"]);
    assert_has(&told, &format!("API_KEY=[redacted];COLOUR=ultramarine;PATH={};", std::env::var("PATH").unwrap()));
}

#[tokio::test]
async fn a_death_leaves_its_call_in_doubt_and_one_new_process_serves_all_callers() {
    for scripted in [Scripted::new(), Scripted::stateless()] {
        let (agent, tools) = (Agent::new(), all_tools(scripted.stdio().connect().await).await);
        assert_has(agent.doubts(&tools, "die").await, "ended before the server answered");
        assert_eq!(join_all((0..100).map(|_| agent.told(&tools, "pay"))).await, ["pay got {}"; 100]);
        assert_eq!((scripted.processes().len(), scripted.runs().len()), (2, 101));
    }
}

#[tokio::test]
async fn a_server_that_died_while_idle_leaves_nothing_in_doubt() {
    let scripted = Scripted::stateless();
    let (agent, tools) = (Agent::new(), all_tools(scripted.stdio().connect().await).await);
    let process = scripted.processes()[0];
    rustix::process::kill_process(rustix::process::Pid::from_raw(process).unwrap(), rustix::process::Signal::KILL)
        .unwrap();
    eventually("the server is gone", || !is_running(process)).await;
    // A model's request would let the runtime see the closed pipe, but the scripted model does no I/O.
    tokio::time::sleep(ms(100)).await;
    assert_eq!(agent.told(&tools, "pay").await, "pay got {}");
    assert_eq!(scripted.runs(), ["pay"]);
}

#[tokio::test]
async fn a_server_that_cannot_start_again_is_a_rejection_until_it_can() {
    let scripted = Scripted::new();
    let (agent, tools) = (Agent::new(), all_tools(scripted.stdio().connect().await).await);
    agent.doubts(&tools, "die").await;
    scripted.set("crashes", "");
    let told = agent.told(&tools, "pay").await;
    assert!(told.contains("Nothing was done") && !told.contains("noise"), "{told}");
    scripted.unset("crashes");
    assert_eq!(agent.told(&tools, "pay").await, "pay got {}");
    assert_eq!(scripted.runs(), ["die", "pay"]);
}

#[tokio::test]
async fn a_start_that_outlasts_the_tools_timeout_is_a_rejection() {
    let scripted = Scripted::new();
    let (agent, server) = (Agent::new(), scripted.stdio().connect_timeout(secs(5)).connect().await.unwrap());
    let tools = server.tools().timeout(secs(2)).list().await.unwrap();
    agent.doubts(&tools, "die").await;
    scripted.set("silent", "");
    assert_has(agent.told(&tools, "pay").await, "Nothing was done: the server was not ready within 5s");
    eventually("the silent server is gone", || !is_running(scripted.processes()[1])).await;
}

#[tokio::test]
async fn a_server_that_hangs_is_replaced_before_it_gets_another_effect() {
    let scripted = Scripted::stateless();
    let (agent, server) = (Agent::new(), scripted.stdio().connect_timeout(secs(9)).connect().await.unwrap());
    let (hasty, tools) = (server.tools().timeout(SHORT).list().await.unwrap(), all_tools(Ok(server)).await);
    agent.doubts(&hasty, "freeze").await;
    assert_eq!(agent.told(&tools, "pay").await, "pay got {}");
    assert_eq!(scripted.processes().len(), 2);
    eventually("the hung server is gone", || !is_running(scripted.processes()[0])).await;
}

#[tokio::test]
async fn a_tool_that_the_new_process_lacks_is_not_sent() {
    let scripted = Scripted::new();
    let (agent, tools) = (Agent::new(), all_tools(scripted.stdio().connect().await).await);
    scripted.set("tools", "look");
    agent.doubts(&tools, "die").await;
    assert_has(agent.told(&tools, "pay").await, "Nothing was done: the server no longer has this tool");
    scripted.set("tools", "look pay");
    assert_eq!(agent.told(&tools, "pay").await, "pay got {}");
    assert_eq!(scripted.runs(), ["die", "pay"]);
}

#[tokio::test]
async fn an_older_server_that_exits_on_discovery_is_probed_only_once() {
    let scripted = Scripted::new();
    scripted.set("exits_on_discover", "");
    let (agent, tools) = (Agent::new(), all_tools(scripted.stdio().connect().await).await);
    agent.doubts(&tools, "die").await;
    assert_eq!(agent.told(&tools, "pay").await, "pay got {}");
    assert_eq!(scripted.seen("server/discover").len(), 1);
}

/// The shell stays as the server's parent, as `npx` does.
fn behind_a_launcher(scripted: &Scripted) -> mcp::Stdio {
    scripted.set("lingers", "");
    let shell = mcp::Stdio::new("/bin/sh").args(["-c", r#""$0" "$@"; exit"#]);
    scripted.launched(shell.args([std::env::current_exe().unwrap()]))
}

#[tokio::test]
async fn the_last_handle_takes_a_launcher_and_its_server_with_it() {
    let scripted = Scripted::new();
    let tools = all_tools(behind_a_launcher(&scripted).connect().await).await;
    assert_eq!(Agent::new().told(&tools, "pay").await, "pay got {}");
    assert_eq!(scripted.processes().len(), 1);
    drop(tools);
    eventually("the server is gone", || !is_running(scripted.processes()[0])).await;
    assert_eq!(scripted.seen("end of input").len(), 1);
}

#[test]
fn a_child_ends_with_its_runtime_and_the_next_runtime_starts_another() {
    let scripted = Scripted::new();
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let tools = runtime().block_on(async { all_tools(behind_a_launcher(&scripted).connect().await).await });
    runtime().block_on(async {
        eventually("the server is gone", || !is_running(scripted.processes()[0])).await;
        assert_eq!(Agent::new().told(&tools, "pay").await, "pay got {}");
    });
}

#[tokio::test]
async fn a_failed_start_says_why_and_shows_no_secret() {
    let scripted = Scripted::new();
    scripted.set("crashes", "");
    let stdio = scripted.stdio().env("TOKEN", "ghp_0123456789abcdef");
    assert!(!format!("{stdio:?}").contains("ghp_"));
    let error = stdio.connect().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Connection);
    assert_has(&error, "the token [redacted] is no good");

    let missing = mcp::Stdio::new("no-such-mcp-server").connect().await.unwrap_err();
    assert_eq!(missing.kind(), ErrorKind::Config);
    assert_has(missing, "inherit_env");
    let whole_line = mcp::Stdio::new("no-such-mcp-server --key a/hunter2").connect().await.unwrap_err().to_string();
    assert!(whole_line.contains("with `args`") && !whole_line.contains("hunter2"), "{whole_line}");
}
