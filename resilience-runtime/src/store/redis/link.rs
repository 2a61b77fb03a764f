//! One shared connection to one server, which replaces itself. Its futures run on the I/O thread.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use redis::{RedisResult, Value};
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use super::endpoint::{Connection, Endpoint};
use super::fault::{Cause, Fault, is_refusal};
use super::script::Call;
use crate::types::{Failure, lock};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// An attempt to connect, and in time its outcome.
type Dial = watch::Receiver<Option<Result<Arc<Connection>, Fault>>>;

#[derive(Clone, Copy)]
pub(super) struct Deadline {
    pub(super) at: Instant,
    limit: Duration,
}

impl Deadline {
    pub(super) fn after(limit: Duration) -> Self {
        Self { at: Instant::now() + limit, limit }
    }

    pub(super) fn missed(self, endpoint: &Endpoint) -> Failure {
        endpoint.failure(format_args!("no reply within {}", resilience_policy::show_duration(self.limit)))
    }
}

/// What each new connection is checked for.
#[derive(Clone, Default)]
pub(super) struct Checks {
    pub(super) format: Option<Call>,
    /// A Sentinel's word may be out of date, and a replica would answer reads from old data.
    pub(super) is_primary: bool,
}

pub(super) struct Link {
    pub(super) endpoint: Endpoint,
    checks: Checks,
    dial: Mutex<Option<Dial>>,
}

impl Link {
    pub(super) fn new(endpoint: Endpoint, checks: Checks) -> Arc<Self> {
        Arc::new(Self { endpoint, checks, dial: Mutex::default() })
    }

    /// Runs `work` once. A connection that this shows to be useless is given up.
    pub(super) async fn attempt<T, F: Future<Output = RedisResult<T>>>(
        self: &Arc<Self>,
        deadline: Deadline,
        work: impl FnOnce(Arc<Connection>) -> F,
    ) -> Result<T, Fault> {
        let timed_out = |_| Fault { cause: Cause::TimedOut, failure: deadline.missed(&self.endpoint) };
        let connection = timeout_at(deadline.at, self.connection()).await.map_err(timed_out)??;
        let fault = match timeout_at(deadline.at, work(Arc::clone(&connection))).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => Fault::new(&self.endpoint, &error),
            Err(elapsed) => timed_out(elapsed),
        };
        // After `READONLY`, the host's name may lead to the new primary.
        if matches!(fault.cause, Cause::Broken | Cause::TimedOut | Cause::ReadOnly) {
            lock(&self.dial)
                .take_if(|dial| matches!(&*dial.borrow(), Some(Ok(ours)) if Arc::ptr_eq(ours, &connection)));
        }
        Err(fault)
    }

    /// For `work` that changes nothing, and so can be sent again if the connection breaks.
    pub(super) async fn read<T, F: Future<Output = RedisResult<T>>>(
        self: &Arc<Self>,
        limit: Duration,
        work: impl Fn(Arc<Connection>) -> F,
    ) -> Result<T, Failure> {
        let deadline = Deadline::after(limit);
        let outcome = match self.attempt(deadline, &work).await {
            Err(Fault { cause: Cause::Broken, .. }) => self.attempt(deadline, &work).await,
            outcome => outcome,
        };
        outcome.map_err(|fault| fault.failure)
    }

    async fn connection(self: &Arc<Self>) -> Result<Arc<Connection>, Fault> {
        let mut dial = {
            let mut current = lock(&self.dial);
            current.take_if(|dial| match &*dial.borrow() {
                Some(Ok(connection)) => connection.is_closed(),
                Some(Err(_)) => true,
                None => false,
            });
            current.get_or_insert_with(|| self.start_dial()).clone()
        };
        let outcome = dial.wait_for(Option::is_some).await.ok().and_then(|outcome| outcome.clone());
        outcome.unwrap_or_else(|| Err(unreachable(self.endpoint.failure("the attempt to connect was abandoned"))))
    }

    /// In a task of its own, so that it goes on when those waiting for it give up.
    fn start_dial(self: &Arc<Self>) -> Dial {
        let (outcome, dial) = watch::channel(None);
        let (link, deadline) = (self.clone(), Deadline::after(CONNECT_TIMEOUT));
        tokio::spawn(async move {
            outcome.send_replace(Some(match timeout_at(deadline.at, link.connect()).await {
                Ok(Ok(connection)) => Ok(Arc::new(connection)),
                Ok(Err(error)) => Err(match Fault::new(&link.endpoint, &error) {
                    Fault { cause: Cause::Broken, failure } => unreachable(failure),
                    fault => fault,
                }),
                Err(_) => Err(unreachable(deadline.missed(&link.endpoint))),
            }));
        });
        dial
    }

    async fn connect(&self) -> RedisResult<Connection> {
        let mut connection = self.endpoint.connect().await?;
        if self.checks.is_primary {
            match connection.query::<Vec<Value>>(&redis::cmd("ROLE")).await {
                Ok(role) if matches!(role.first(), Some(Value::BulkString(role)) if role == b"master") => {}
                Ok(_) => return Err(std::io::Error::other("the Sentinels name it, and it is not a primary").into()),
                Err(error) if is_refusal(&error) => {}
                Err(error) => return Err(error),
            }
        }
        let Some(check) = &self.checks.format else { return Ok(connection) };
        match check.send::<()>(&connection, false).await {
            Ok(()) => connection.checked_format = true,
            // In a cluster, one node has the key, and the router asks that one.
            Err(error) if matches!(error.code(), Some("MOVED" | "ASK" | "CLUSTERDOWN")) => {}
            Err(error) => return Err(error),
        }
        Ok(connection)
    }
}

fn unreachable(failure: Failure) -> Fault {
    Fault { cause: Cause::Unreachable, failure }
}
