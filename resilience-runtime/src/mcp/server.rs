//! The handle on a server: one connection for all callers, replaced when it ends.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt as _;
use futures_util::future::{BoxFuture, Shared};
use resilience_policy::show_duration;
use rmcp::model::{CallToolRequestParams, CallToolResult, Tool};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::connection::{Connection, Endpoint, Health};
use super::failure::{Delivery, McpFailure};
use crate::types::lock;
use crate::{Error, ErrorKind};

const LONGEST_PROBE: Duration = Duration::from_secs(5);

type Opening = Shared<BoxFuture<'static, Result<Arc<Connection>, McpFailure>>>;

/// A connected MCP server, from [`Stdio`](super::Stdio) or [`Http`](super::Http). Clones share one connection.
///
/// If the process dies or the session ends, the next call opens another, once for all callers.
#[derive(Clone)]
pub struct Server {
    pub(super) endpoint: Arc<Endpoint>,
    latest: Arc<Mutex<Opening>>,
}

impl Server {
    pub(super) async fn connect(endpoint: Endpoint) -> Result<Self, Error> {
        let endpoint = Arc::new(endpoint);
        let opening = open(&endpoint, None);
        let server = Self { endpoint, latest: Arc::new(Mutex::new(opening.clone())) };
        opening.await.map_err(|failure| server.error(&failure))?;
        Ok(server)
    }

    fn error(&self, failure: &McpFailure) -> Error {
        failure.to_error(&self.endpoint.name, &self.endpoint.secrets)
    }

    fn connection(&self) -> Opening {
        let mut latest = lock(&self.latest);
        // Unconstrained, or a task that is due to yield would take an old failure for an opening in progress.
        match tokio::task::coop::unconstrained(latest.clone()).now_or_never() {
            None => {}
            Some(Ok(connection)) if connection.health() == Health::Good => {}
            Some(previous) => {
                tracing::info!(server = self.endpoint.name, "an MCP server is checked or connected again");
                *latest = open(&self.endpoint, previous.ok());
            }
        }
        latest.clone()
    }

    pub(super) async fn list(&self) -> Result<Vec<Tool>, Error> {
        let ready_by = Instant::now() + self.endpoint.connect_timeout;
        let list = |connection: Arc<Connection>| async move {
            let listed = timeout_at(ready_by, connection.list()).await;
            listed.unwrap_or_else(|_| Err(timed_out(&connection, self.endpoint.not_ready())))
        };
        self.on_connection(ready_by, list).await.map_err(|failure| self.error(&failure))
    }

    /// Takes at most `connect_timeout` to get ready, and then `limit`.
    pub(super) async fn call(
        &self,
        request: CallToolRequestParams,
        limit: Duration,
    ) -> Result<CallToolResult, McpFailure> {
        let (ready_by, request) = (Instant::now() + self.endpoint.connect_timeout, &request);
        let call = |connection: Arc<Connection>| async move {
            // Servers answer an unknown tool with an error that would leave the call in doubt.
            let has_tool = timeout_at(ready_by, connection.has_tool(&request.name)).await;
            if !has_tool.map_err(|_| self.endpoint.not_ready())?.map_err(before_sending)? {
                return Err(McpFailure::refused(ErrorKind::Config, "the server no longer has this tool"));
            }
            timeout(limit, connection.call(request.clone())).await.unwrap_or_else(|_| {
                let summary = format!("the server gave no result within {}", show_duration(limit));
                Err(timed_out(&connection, McpFailure::unknown(ErrorKind::Timeout, summary)))
            })
        };
        self.on_connection(ready_by, call).await
    }

    /// Tries a second connection only if the first had ended and provably did not take the request.
    async fn on_connection<T, F>(&self, ready_by: Instant, send: impl Fn(Arc<Connection>) -> F) -> Result<T, McpFailure>
    where
        F: Future<Output = Result<T, McpFailure>>,
    {
        let mut is_first = true;
        loop {
            let opened = timeout_at(ready_by, self.connection()).await.map_err(|_| self.endpoint.not_ready())?;
            let connection = opened.map_err(before_sending)?;
            let result = send(Arc::clone(&connection)).await;
            if !result.as_ref().is_err_and(|failure| failure.delivery == Delivery::StaleConnection) {
                return result;
            }
            connection.lower_health(Health::Retired);
            if !std::mem::take(&mut is_first) || Instant::now() >= ready_by {
                return result;
            }
        }
    }
}

fn timed_out(connection: &Connection, failure: McpFailure) -> McpFailure {
    connection.lower_health(Health::Suspect);
    failure
}

/// Whatever became of a handshake or a list, the tool's own request has not left.
fn before_sending(mut failure: McpFailure) -> McpFailure {
    if failure.delivery == Delivery::Unknown {
        failure.delivery = Delivery::Refused;
    }
    failure
}

/// In a task of its own, so that it goes on for the others when the caller that began it leaves.
fn open(endpoint: &Arc<Endpoint>, previous: Option<Arc<Connection>>) -> Opening {
    let endpoint = Arc::clone(endpoint);
    let task = AbortOnDropHandle::new(tokio::spawn(async move {
        if let Some(previous) = previous
            && previous.recovers(LONGEST_PROBE.min(endpoint.connect_timeout / 3)).await
        {
            return Ok(previous);
        }
        endpoint.open().await.map(Arc::new)
    }));
    let interrupted = |_| Err(McpFailure::refused(ErrorKind::Connection, "connecting was interrupted"));
    task.map(move |joined| joined.unwrap_or_else(interrupted)).boxed().shared()
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("name", &self.endpoint.name).finish_non_exhaustive()
    }
}
