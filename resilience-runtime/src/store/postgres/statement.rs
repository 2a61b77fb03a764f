//! SQL with typed parameters, which the server can run in one round trip and need not remember.

use std::borrow::Cow;

use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Error, Row};

/// The server's clock in milliseconds. Unlike `now()`, it is not that of the transaction's start.
pub(super) const NOW: &str = "(SELECT floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint)";

/// Each method gives the next parameter.
pub(super) struct Statement<'a> {
    sql: Cow<'static, str>,
    parameters: Vec<(Box<dyn ToSql + Send + Sync + 'a>, Type)>,
}

impl<'a> Statement<'a> {
    pub(super) fn new(sql: impl Into<Cow<'static, str>>) -> Self {
        Self { sql: sql.into(), parameters: Vec::new() }
    }

    pub(super) fn text(self, value: &'a str) -> Self {
        self.with(value, Type::TEXT)
    }

    pub(super) fn texts(self, values: Vec<&'a str>) -> Self {
        self.with(values, Type::TEXT_ARRAY)
    }

    pub(super) fn number(self, value: impl Into<Option<i64>>) -> Self {
        self.with(value.into(), Type::INT8)
    }

    pub(super) fn numbers(self, values: Vec<i64>) -> Self {
        self.with(values, Type::INT8_ARRAY)
    }

    /// No journal comes near the limit.
    pub(super) fn count(self, value: usize) -> Self {
        self.number(i64::try_from(value).unwrap_or(i64::MAX))
    }

    /// For a user's text, since `text` takes no NUL, and only what the database's encoding has.
    pub(super) fn bytes(self, value: Option<&'a str>) -> Self {
        self.with(value.map(str::as_bytes), Type::BYTEA)
    }

    pub(super) fn byte_strings(self, values: &'a [String]) -> Self {
        self.with(values.iter().map(String::as_bytes).collect::<Vec<_>>(), Type::BYTEA_ARRAY)
    }

    fn with(mut self, value: impl ToSql + Send + Sync + 'a, kind: Type) -> Self {
        self.parameters.push((Box::new(value), kind));
        self
    }

    /// It is queued at the first poll.
    pub(super) async fn send(&self, client: &Client) -> Result<Vec<Row>, Error> {
        let mut parameters = Vec::<(&(dyn ToSql + Sync), Type)>::new();
        for (value, kind) in &self.parameters {
            parameters.push((&**value, kind.clone()));
        }
        client.query_typed(&self.sql, &parameters).await
    }
}
