//! One process or session of a server, from its handshake to its end.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use resilience_policy::show_duration;
use rmcp::RoleClient;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ClientCapabilities, ClientConfig, Implementation,
    PaginatedRequestParams, ProtocolVersion, Tool,
};
use rmcp::service::{ClientCacheConfig, ClientLifecycleMode, RunningService, serve_client_with_lifecycle};
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::child::Program;
use super::failure::{Delivery, McpFailure};
use super::http_client::HttpClient;
use super::secrets::Secrets;
use crate::ErrorKind;
use crate::types::lock;

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// A start and a run together must fit the longest timeout of a tool, which is a day.
pub(super) const LONGEST_TIMEOUT: Duration = Duration::from_secs(8 * 60 * 60);
const MOST_PAGES: usize = 1000;
const MOST_TOOLS: usize = 10_000;

pub(super) enum Transport {
    Stdio(Program),
    Http(HttpClient),
}

/// How to open a connection to one server.
pub(super) struct Endpoint {
    /// The program's file name or the host, which is safe to show.
    pub(super) name: String,
    pub(super) secrets: Arc<Secrets>,
    pub(super) connect_timeout: Duration,
    transport: Transport,
    /// The last connection began with `initialize`, so the next need not wait for `server/discover` to fail.
    uses_initialize: AtomicBool,
}

impl Endpoint {
    pub(super) fn new(name: String, transport: Transport, secrets: Arc<Secrets>, connect_timeout: Duration) -> Self {
        let connect_timeout = connect_timeout.min(LONGEST_TIMEOUT);
        Self { name, secrets, connect_timeout, transport, uses_initialize: AtomicBool::new(false) }
    }

    pub(super) async fn open(&self) -> Result<Connection, McpFailure> {
        let (started, first) = (tokio::time::Instant::now(), self.uses_initialize.load(Relaxed));
        match self.open_with(first, self.connect_timeout).await {
            // Some older servers exit on `server/discover`, and an upgraded one may no longer know `initialize`.
            Err(failure) if failure.delivery != Delivery::Refused && failure.kind != ErrorKind::Timeout => {
                let second = self.open_with(!first, self.connect_timeout.saturating_sub(started.elapsed())).await;
                second.map_err(|later| if later.kind == ErrorKind::Timeout { failure } else { later })
            }
            opened => opened,
        }
    }

    async fn open_with(&self, initialize: bool, limit: Duration) -> Result<Connection, McpFailure> {
        let (ended, mut stderr) = (CancellationToken::new(), None);
        let opening = async {
            let (guard, client, lifecycle) = (ended.clone().drop_guard(), client_config(), lifecycle(initialize));
            let service = match &self.transport {
                Transport::Http(http) => serve_client_with_lifecycle(client, http.transport(), lifecycle).await?,
                Transport::Stdio(program) => {
                    let pipes;
                    (pipes, stderr) = program.spawn(&ended).map(|(pipes, stderr)| (pipes, Some(stderr)))?;
                    serve_client_with_lifecycle(client, pipes, lifecycle).await?
                }
            };
            service.set_response_cache_config(ClientCacheConfig::disabled()).await;
            let (names, health) = (Mutex::default(), Mutex::new(Health::Good));
            let connection = Connection { service, names, health, ended: ended.clone(), _end_on_drop: guard };
            // From the list, `rmcp` learns which arguments the server also wants as headers.
            connection.list().await?;
            Ok(connection)
        };
        let opened = timeout(limit, opening).await.unwrap_or_else(|_| Err(self.not_ready()));
        match (opened, stderr) {
            (Ok(connection), _) => {
                let info = connection.service.peer_info();
                self.uses_initialize.store(info.is_some_and(|info| info.protocol_version.has_initialize()), Relaxed);
                Ok(connection)
            }
            (Err(failure), Some(stderr)) => Err(failure.quoting(&stderr.tail().await)),
            (Err(failure), None) => Err(failure),
        }
    }

    pub(super) fn not_ready(&self) -> McpFailure {
        let limit = show_duration(self.connect_timeout);
        McpFailure::refused(ErrorKind::Timeout, format!("the server was not ready within {limit} (`connect_timeout`)"))
    }
}

/// With no capabilities, a server cannot ask for sampling, roots or a user's input.
fn client_config() -> ClientConfig {
    let client = Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
    ClientConfig::new(ClientCapabilities::default(), client).with_protocol_version(ProtocolVersion::V_2025_11_25)
}

fn lifecycle(initialize: bool) -> ClientLifecycleMode {
    if initialize {
        return ClientLifecycleMode::Initialize;
    }
    ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::V_2026_07_28], legacy_version: None }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Health {
    Good,
    /// A request timed out, so the server may hang.
    Suspect,
    /// It takes no new request. Those in flight may still be answered.
    Retired,
}

/// Dropping it ends the process or the session.
pub(super) struct Connection {
    service: RunningService<RoleClient, ClientConfig>,
    /// The tools of the latest list.
    names: Mutex<HashSet<String>>,
    health: Mutex<Health>,
    ended: CancellationToken,
    _end_on_drop: DropGuard,
}

impl Connection {
    pub(super) fn health(&self) -> Health {
        if self.ended.is_cancelled() || self.service.is_transport_closed() {
            return Health::Retired;
        }
        *lock(&self.health)
    }

    pub(super) fn lower_health(&self, to: Health) {
        let mut health = lock(&self.health);
        *health = to.max(*health);
    }

    /// Asks a suspect server for its list, which servers of both eras give. One that answers is good again.
    pub(super) async fn recovers(&self, limit: Duration) -> bool {
        let answered = self.health() == Health::Suspect && matches!(timeout(limit, self.list()).await, Ok(Ok(_)));
        let mut health = lock(&self.health);
        if answered && *health == Health::Suspect {
            *health = Health::Good;
        }
        answered && *health == Health::Good
    }

    /// Every page, with each name once.
    pub(super) async fn list(&self) -> Result<Vec<Tool>, McpFailure> {
        let (mut tools, mut names, mut cursor) = (Vec::new(), HashSet::new(), None);
        for _ in 0..MOST_PAGES {
            let request = PaginatedRequestParams::default().with_cursor(cursor.clone());
            let page = self.service.list_tools(Some(request)).await?;
            tools.extend(page.tools.into_iter().filter(|tool| names.insert(tool.name.to_string())));
            if tools.len() > MOST_TOOLS {
                break;
            }
            // An empty cursor is valid, but some servers mean the end by it and then give the same one again.
            if page.next_cursor.is_none() || (page.next_cursor == cursor && cursor.as_deref() == Some("")) {
                *lock(&self.names) = names;
                return Ok(tools);
            }
            cursor = page.next_cursor;
        }
        let summary = format!("the list of tools is over the limit of {MOST_TOOLS} tools or {MOST_PAGES} pages");
        Err(McpFailure::refused(ErrorKind::Server, summary))
    }

    /// Lists again before it says no, since a server can add tools as it runs.
    pub(super) async fn has_tool(&self, name: &str) -> Result<bool, McpFailure> {
        let is_known = lock(&self.names).contains(name);
        Ok(is_known || self.list().await?.iter().any(|tool| tool.name == name))
    }

    /// Sends the request once. Dropping the future tells the server to cancel it.
    pub(super) async fn call(&self, request: CallToolRequestParams) -> Result<CallToolResult, McpFailure> {
        match self.service.call_tool_once(request).await? {
            CallToolResponse::Complete(result) => Ok(result),
            _ => Err(McpFailure::unknown(ErrorKind::Server, "the server left the call unfinished, to be asked again")),
        }
    }
}
