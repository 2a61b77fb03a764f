//! The script, served by a child process and on a loopback port.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use resilience_runtime::mcp;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt as _, AsyncReadExt as _, AsyncWriteExt as _, BufReader};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::script::{Action, Script};

const FOLDER: &str = "SCRIPTED_MCP_SERVER";

pub struct Scripted {
    script: Script,
    _folder: TempDir,
}

impl std::ops::Deref for Scripted {
    type Target = Script;

    fn deref(&self) -> &Script {
        &self.script
    }
}

impl Scripted {
    /// The child process is the calling test, run again. There this serves, and never returns.
    pub fn new() -> Self {
        if let Some(folder) = std::env::var_os(FOLDER) {
            serve_stdio(&Script(folder.into()));
            std::process::exit(0);
        }
        let folder = tempfile::tempdir().unwrap();
        Self { script: Script(folder.path().to_owned()), _folder: folder }
    }

    pub fn stateless() -> Self {
        let scripted = Self::new();
        scripted.set("stateless", "");
        scripted
    }

    pub fn stdio(&self) -> mcp::Stdio {
        self.launched(mcp::Stdio::new(std::env::current_exe().unwrap()))
    }

    /// Adds the server's own arguments to a command that ends in the test's program.
    pub fn launched(&self, command: mcp::Stdio) -> mcp::Stdio {
        command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]).env(FOLDER, &self.script.0)
    }

    /// The ids of the processes that were started.
    pub fn processes(&self) -> Vec<i32> {
        self.seen("start").iter().map(|start| start["process"].as_i64().unwrap() as i32).collect()
    }

    pub fn listen(&self) -> Port {
        let mut port =
            Port { address: ([127, 0, 0, 1], 0).into(), script: self.script.clone(), task: None, _held: None };
        port.open();
        port
    }
}

fn serve_stdio(script: &Script) {
    script.log(&json!({"method": "start", "process": std::process::id()}));
    if script.get("crashes").is_some() {
        eprintln!("{}\nthe token {} is no good", "noise ".repeat(50_000), std::env::var("TOKEN").unwrap_or_default());
        std::process::exit(1);
    }
    // The test harness has begun a line.
    println!();
    let mut is_frozen = script.get("silent").is_some();
    for line in std::io::stdin().lines() {
        let request: Value = serde_json::from_str(&line.unwrap()).unwrap();
        if is_frozen {
            continue;
        }
        is_frozen = request["params"]["name"] == "freeze";
        match script.answer(&request) {
            Action::Send(reply) => println!("{reply}"),
            Action::Nothing => {}
            Action::Die => std::process::exit(1),
        }
    }
    script.log(&json!({"method": "end of input"}));
    if script.get("lingers").is_some() {
        std::thread::sleep(std::time::Duration::from_secs(120));
    }
}

pub struct Port {
    address: SocketAddr,
    script: Script,
    task: Option<tokio::task::JoinHandle<()>>,
    /// Bound and not listening, so that no other test is given the port while it is closed.
    _held: Option<TcpSocket>,
}

impl Port {
    pub fn url(&self) -> String {
        format!("http://{}/mcp", self.address)
    }

    pub fn http(&self) -> mcp::Http {
        mcp::Http::new(self.url())
    }

    fn bind(&mut self) -> TcpSocket {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseport(true).unwrap();
        socket.bind(self.address).unwrap();
        self.address = socket.local_addr().unwrap();
        socket
    }

    pub fn open(&mut self) {
        self._held = Some(self.bind());
        let (listener, script): (TcpListener, _) = (self.bind().listen(1024).unwrap(), self.script.clone());
        self.task = Some(tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serve_http(stream, script.clone()));
            }
        }));
    }

    pub async fn close(&mut self) {
        let task = self.task.take().unwrap();
        task.abort();
        assert!(task.await.unwrap_err().is_cancelled());
    }
}

fn head(status: &str, headers: &str) -> String {
    format!("HTTP/1.1 {status} Scripted\r\nconnection: close\r\n{headers}\r\n")
}

async fn serve_http(stream: TcpStream, script: Script) -> std::io::Result<()> {
    let (mut stream, mut first, mut headers) = (BufReader::new(stream), String::new(), BTreeMap::new());
    stream.read_line(&mut first).await?;
    loop {
        let mut line = String::new();
        stream.read_line(&mut line).await?;
        let Some((name, value)) = line.split_once(':') else { break };
        headers.insert(name.to_ascii_lowercase(), value.trim().to_owned());
    }
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut body).await?;
    let mut request = serde_json::from_slice(&body).unwrap_or_else(|_| json!({"method": first.split(' ').next()}));
    request["headers"] = json!(headers);
    let Some(reply) = reply(&script, &first, &request) else {
        // It hangs until the client hangs up.
        stream.read_to_end(&mut body).await?;
        script.log(&json!({"method": "hung up"}));
        return Ok(());
    };
    stream.write_all(reply.as_bytes()).await?;
    stream.shutdown().await
}

fn reply(script: &Script, first_line: &str, request: &Value) -> Option<String> {
    let (method, headers) = (request["method"].as_str().unwrap_or_default(), &request["headers"]);
    let session = script.get("session").unwrap_or("first".to_owned());
    let as_json = format!("content-type: application/json\r\nmcp-session-id: {session}\r\n");
    let as_events = as_json.replace("application/json", "text/event-stream");
    if first_line.contains(" /mcp/ ") {
        return Some(head("307", &format!("location: {}\r\n", script.get("location").unwrap_or("/mcp".to_owned()))));
    }
    if let Some(status) = script.get("status").or(script.get("call_status").filter(|_| method == "tools/call")) {
        script.log(&json!({"method": "turned away"}));
        return Some(head(&status, "location: /mcp\r\n") + &format!("not for {first_line} with {headers}"));
    }
    if !script.is_stateless() && method != "initialize" && headers["mcp-session-id"] != session {
        let error = json!({"jsonrpc": "2.0", "id": null, "error": {"code": -32000, "message": "no such session"}});
        return Some(head(&script.get("expiry_status").unwrap_or("400".to_owned()), &as_json) + &error.to_string());
    }
    if method == "GET" {
        return Some(head("200", &as_events) + &format!("id: 2\ndata: {}\n\n", script.get("rest")?));
    }
    Some(match script.answer(request) {
        Action::Nothing if request["id"].is_null() => head("202", ""),
        Action::Nothing => return None,
        Action::Die if script.get("events").is_some() => head("200", &as_events) + "data: {\"jsonrpc\":",
        Action::Die => String::new(),
        Action::Send(reply) if method == "tools/call" && script.get("resumes").is_some() => {
            script.set("rest", &reply.to_string());
            head("200", &as_events) + "id: 1\nretry: 10\ndata:\n\n"
        }
        Action::Send(reply) if script.get("events").is_some() => {
            head("200", &as_events) + &format!("data: {reply}\n\n")
        }
        Action::Send(reply) => head("200", &as_json) + &reply.to_string(),
    })
}
