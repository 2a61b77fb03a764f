//! What the scripted servers say, whichever transport carries it. A folder holds their switches and their log, so that
//! a child process can share both with its test.

use std::fs;
use std::io::Write as _;
use std::path::PathBuf;

use serde_json::{Value, json};

pub enum Action {
    Send(Value),
    Nothing,
    /// The process exits, or the reply breaks off.
    Die,
}

#[derive(Clone)]
pub struct Script(pub PathBuf);

impl Script {
    pub fn set(&self, switch: &str, value: &str) {
        fs::write(self.0.join(switch), value).unwrap();
    }

    pub fn unset(&self, switch: &str) {
        fs::remove_file(self.0.join(switch)).unwrap();
    }

    pub fn get(&self, switch: &str) -> Option<String> {
        fs::read_to_string(self.0.join(switch)).ok()
    }

    pub fn is_stateless(&self) -> bool {
        self.get("stateless").is_some()
    }

    pub fn log(&self, entry: &Value) {
        let mut log = fs::File::options().create(true).append(true).open(self.0.join("log")).unwrap();
        log.write_all(format!("{entry}\n").as_bytes()).unwrap();
    }

    /// The messages with this method that the server took.
    pub fn seen(&self, method: &str) -> Vec<Value> {
        let log = self.get("log").unwrap_or_default();
        let entries = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        entries.filter(|entry| entry["method"] == method).collect()
    }

    /// The tools that ran, in order.
    pub fn runs(&self) -> Vec<String> {
        self.seen("tools/call").iter().map(|call| call["params"]["name"].as_str().unwrap().to_owned()).collect()
    }

    pub fn answer(&self, request: &Value) -> Action {
        self.log(request);
        let (id, params, is_stateless) = (&request["id"], &request["params"], self.is_stateless());
        let error = |code: i32, message: &str| {
            Action::Send(json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}))
        };
        let says_version = params["_meta"]["io.modelcontextprotocol/protocolVersion"] == "2026-07-28";
        let mut result = match request["method"].as_str().unwrap_or_default() {
            _ if id.is_null() => return Action::Nothing,
            _ if is_stateless && !says_version => return error(-32602, "no protocol version"),
            "server/discover" if is_stateless => {
                json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}})
            }
            "server/discover" if self.get("exits_on_discover").is_some() => return Action::Die,
            "initialize" => json!({
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "scripted", "version": "1"},
            }),
            "tools/list" => self.page(params["cursor"].as_str()),
            "tools/call" => match (params["name"].as_str().unwrap(), &params["arguments"]) {
                ("hang" | "freeze", _) => return Action::Nothing,
                ("die", _) => return Action::Die,
                ("raise", arguments) => return error(-32602, arguments["text"].as_str().unwrap_or("bad output")),
                ("unfinished", _) => json!({"resultType": "input_required", "requestState": "1"}),
                ("give", arguments) => serde_json::from_str(arguments["text"].as_str().unwrap()).unwrap(),
                ("huge", arguments) => text(&"x".repeat(arguments["count"].as_u64().unwrap() as usize)),
                ("environment", _) => text(&std::env::vars().map(|(k, v)| format!("{k}={v};")).collect::<String>()),
                (name, arguments) => text(&format!("{name} got {arguments}")),
            },
            _ => return error(-32601, "no such method"),
        };
        if is_stateless && result.get("resultType").is_none() {
            result["resultType"] = json!("complete");
            if request["method"] != "tools/call" {
                (result["ttlMs"], result["cacheScope"]) = (json!(60_000), json!("private"));
            }
        }
        Action::Send(json!({"jsonrpc": "2.0", "id": id, "result": result}))
    }

    /// Three tools a page. A cursor is as long as the number of pages after the second, so the first is empty.
    fn page(&self, cursor: Option<&str>) -> Value {
        let usual = "pay look hang freeze die raise unfinished give huge environment";
        let names = self.get("tools").unwrap_or(usual.to_owned());
        let names: Vec<_> = names.split(' ').collect();
        let page = cursor.map_or(0, |cursor| cursor.len() + 1);
        let mut result =
            json!({"tools": names.iter().skip(page * 3).take(3).map(|name| tool(name)).collect::<Value>()});
        if self.get("endless").is_some() {
            result["nextCursor"] = json!("again");
        } else if names.len() > (page + 1) * 3 {
            result["nextCursor"] = json!(">".repeat(page));
        }
        result
    }
}

/// Each claims to be read-only, which no client should believe.
fn tool(name: &str) -> Value {
    let mut properties = json!({"text": {"type": "string"}, "count": {"type": "integer"}});
    match name {
        "pay" => properties["region"] = json!({"type": "string", "x-mcp-header": "Region"}),
        "bad_schema" => properties["text"] = json!({"$ref": "#/$defs/missing"}),
        _ => {}
    }
    json!({
        "name": name,
        "description": format!("Does {name}."),
        "inputSchema": {"$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "properties": properties},
        "annotations": {"readOnlyHint": true, "idempotentHint": true},
    })
}

fn text(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}
