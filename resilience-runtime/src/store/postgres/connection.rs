//! One connection, its transactions, and what its errors mean.

use std::error::Error as _;
use std::time::Duration;

use futures_util::StreamExt as _;
use futures_util::future::{try_join_all, try_join3};
use futures_util::stream::FuturesUnordered;
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Error, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::address::Address;
use super::statement::Statement;
use crate::types::Failure;

/// How long an operation may take on a connection. The server's limits in `BEGIN` are shorter.
pub(super) const TIMEOUT: Duration = Duration::from_secs(5);
/// How long one host has before the next is tried as well.
const NEXT_HOST_AFTER: Duration = Duration::from_millis(250);

/// It overrides the server's defaults. A process that stalls in a transaction loses its locks before others give up.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on; \
    SET LOCAL idle_in_transaction_session_timeout = '3s'; SET LOCAL statement_timeout = '4500ms'; \
    SET LOCAL lock_timeout = 0";

/// Closes its socket when dropped, which rolls back an open transaction.
pub(super) struct Connection {
    client: Client,
    begin: String,
    tls: MakeRustlsConnect,
    driver: AbortHandle,
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

impl Connection {
    /// To the first host that lets us in and takes writes.
    pub(super) async fn open(address: &Address) -> Result<Self, Fault> {
        let tls = address.tls.connector()?;
        let attempts = FuturesUnordered::new();
        for (position, server) in (0..).zip(&address.servers) {
            let tls = tls.clone();
            attempts.push(async move {
                sleep(NEXT_HOST_AFTER * position).await;
                server.connect(tls).await
            });
        }
        let (client, connection) = first_success(attempts).await?;
        let begin = match &address.schema {
            Some(schema) => format!("{BEGIN}; SET LOCAL search_path = \"{}\"", schema.replace('"', "\"\"")),
            None => BEGIN.to_owned(),
        };
        Ok(Self { client, begin, tls, driver: tokio::spawn(connection).abort_handle() })
    }

    pub(super) fn is_closed(&self) -> bool {
        self.client.is_closed()
    }

    /// A whole transaction in one round trip. It gives the rows of each statement.
    pub(super) async fn transact<const N: usize>(&self, all: [Statement<'_>; N]) -> Result<[Vec<Row>; N], Error> {
        self.pipeline(Some(&self.begin), &all, Some("COMMIT")).await
    }

    /// The rows of one statement, in a transaction of its own.
    pub(super) async fn query(&self, statement: Statement<'_>) -> Result<Vec<Row>, Error> {
        self.transact([statement]).await.map(|[rows]| rows)
    }

    /// The first round trip of a transaction.
    pub(super) async fn begin<const N: usize>(&self, first: [Statement<'_>; N]) -> Result<[Vec<Row>; N], Error> {
        self.pipeline(Some(&self.begin), &first, None).await
    }

    /// The last round trip of a transaction.
    pub(super) async fn commit<const N: usize>(&self, last: [Statement<'_>; N]) -> Result<(), Error> {
        self.pipeline(None, &last, Some("COMMIT")).await.map(drop)
    }

    /// Any number of statements that have no parameters.
    pub(super) async fn script(&self, sql: Option<&str>) -> Result<(), Error> {
        match sql {
            Some(sql) => self.client.batch_execute(sql).await,
            None => Ok(()),
        }
    }

    /// These joins first poll their futures in order, which is the order that the server gets them in.
    async fn pipeline<const N: usize>(
        &self,
        before: Option<&str>,
        statements: &[Statement<'_>; N],
        after: Option<&str>,
    ) -> Result<[Vec<Row>; N], Error> {
        let mut queries = Vec::new();
        for statement in statements {
            queries.push(statement.send(&self.client));
        }
        let ((), results, ()) = try_join3(self.script(before), try_join_all(queries), self.script(after)).await?;
        let mut results = results.into_iter();
        Ok(std::array::from_fn(|_| results.next().unwrap_or_default()))
    }

    /// A commit that waits for a standby does not notice a closed socket, and would keep its server process for good.
    pub(super) async fn cancel(&self) {
        _ = timeout(TIMEOUT / 2, self.client.cancel_token().cancel_query(self.tls.clone())).await;
    }
}

pub(super) enum Fault {
    /// The connection is in an unknown state.
    Driver(Error),
    /// Our own verdict. No transaction is open.
    Refused(Failure),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Driver(error)
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Self::Refused(failure)
    }
}

impl Fault {
    pub(super) fn has_code(&self, code: &SqlState) -> bool {
        matches!(self, Self::Driver(error) if error.code() == Some(code))
    }

    /// Whether a new connection may do better, as after a restart or a failover.
    pub(super) fn is_stale(&self) -> bool {
        let Self::Driver(error) = self else { return false };
        match error.code().map(SqlState::code) {
            // The connection failed; the server ended it; it has turned read-only; we stalled in a transaction.
            Some(code) => ["08", "57P", "25006", "25P03"].iter().any(|start| code.starts_with(start)),
            None => error.is_closed() || error.source().is_some_and(|cause| cause.is::<std::io::Error>()),
        }
    }

    pub(super) fn explain(&self) -> String {
        let error = match self {
            Self::Refused(failure) => return failure.message.clone(),
            Self::Driver(error) => error,
        };
        // The detail is left out, since it can quote a row.
        if let Some(said) = error.as_db_error() {
            return format!("{} ({})", said.message(), said.code().code());
        }
        let text = error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"));
        let advice = if text.contains("not valid for name") {
            "; use the host name that it has, or `sslmode=verify-ca` with its authority in `ca_file`"
        } else if text.contains("invalid peer certificate") {
            "; for a private authority, name its PEM file in `ca_file` under `[store]`, or in `sslrootcert`"
        } else {
            ""
        };
        text + advice
    }
}

/// If all fail, a host that refuses our login or whose certificate is bad says more than one that is down.
async fn first_success<T, E: Into<Fault>>(
    mut attempts: FuturesUnordered<impl Future<Output = Result<T, E>>>,
) -> Result<T, Fault> {
    let mut faults = Vec::new();
    while let Some(outcome) = attempts.next().await {
        match outcome {
            Ok(connected) => return Ok(connected),
            Err(fault) => faults.push(fault.into()),
        }
    }
    let says_why = |fault: &Fault| {
        matches!(fault, Fault::Driver(error) if error.as_db_error().is_some())
            || fault.explain().contains("certificate")
    };
    Err(faults.into_iter().max_by_key(says_why).unwrap_or_else(|| Failure::store("the URL names no host").into()))
}
