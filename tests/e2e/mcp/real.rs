//! Servers that others wrote. `docs/mcp.md` says how to install them and run these tests.

use super::*;

fn stdio(program: &str) -> mcp::Stdio {
    mcp::Stdio::new(program).inherit_env(["PATH"]).connect_timeout(secs(120))
}

#[tokio::test]
#[ignore = "needs `mcp-server-time` from PyPI on the PATH"]
async fn the_time_server_converts_a_time_and_reports_a_failure() {
    let server = stdio("mcp-server-time").connect().await.unwrap();
    let tools = server.tools().read_only(["convert_time", "get_current_time"]).list().await.unwrap();
    let (agent, noon) =
        (Agent::new(), json!({"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}));
    assert_has(agent.run(&tools, "convert_time", noon).await.unwrap(), "T21:00:00+09:00");
    assert_has(
        agent.run(&tools, "get_current_time", json!({"timezone": "Mars/Olympus"})).await.unwrap(),
        "Mars/Olympus",
    );
}

#[tokio::test]
#[ignore = "needs `@modelcontextprotocol/server-filesystem` from npm on the PATH"]
async fn the_filesystem_server_writes_a_file_once() {
    let folder = tempfile::tempdir().unwrap();
    let server = stdio("mcp-server-filesystem").args([folder.path()]).connect().await.unwrap();
    let tools = server.tools().prefix("fs_").read_only(["read_text_file"]).list().await.unwrap();
    let (agent, path) = (Agent::new(), folder.path().join("list.txt"));
    let calls = [
        ("fs_write_file", json!({"path": path, "content": "eggs\nmilk"})),
        ("fs_read_text_file", json!({"path": path})),
    ];
    assert_eq!(agent.steps(&tools, "list 1", &calls).await.unwrap(), "eggs\nmilk");
    std::fs::remove_file(&path).unwrap();
    assert_eq!(agent.steps(&tools, "list 1", &calls).await.unwrap(), "eggs\nmilk");
    assert!(!path.exists());
    assert_has(agent.run(&tools, "fs_read_text_file", json!({"path": path})).await.unwrap(), "ENOENT");
}

/// It takes its listening socket as its standard input, so that a second process has the same port.
const PYTHON_SERVER: &str = r#"
import os, socket, uvicorn
from mcp.server.mcpserver import MCPServer

server = MCPServer("adder")

@server.tool()
def add(a: int, b: int) -> int:
    return a + b

@server.tool()
def die() -> int:
    os._exit(1)

uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([socket.socket(fileno=0)])
"#;

#[tokio::test]
#[ignore = "needs a `python3` with `mcp` from PyPI on the PATH"]
async fn the_python_sdk_serves_over_http_through_a_restart() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let start = || {
        let socket = std::os::fd::OwnedFd::from(listener.try_clone().unwrap());
        let mut python = tokio::process::Command::new("python3");
        python.args(["-c", PYTHON_SERVER]).stdin(socket).kill_on_drop(true).spawn().unwrap()
    };
    let (agent, mut first) = (Agent::new(), start());
    let http = mcp::Http::new(format!("http://{}/mcp/", listener.local_addr().unwrap())).connect_timeout(secs(120));
    let tools = all_tools(http.connect().await).await;
    assert_eq!(agent.run(&tools, "add", json!({"a": 2, "b": "3"})).await.unwrap(), "5");
    agent.doubts(&tools, "die").await;
    assert_eq!(first.wait().await.unwrap().code(), Some(1));
    let _second = start();
    assert_eq!(agent.run(&tools, "add", json!({"a": 4, "b": 3})).await.unwrap(), "7");
}
