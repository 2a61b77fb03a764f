//! Why a server gave no result, and whether it may have acted all the same.

use std::error::Error as StdError;
use std::{fmt, io};

use rmcp::service::{ClientInitializeError, ServiceError};
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

use super::secrets::Secrets;
use crate::types::excerpt;
use crate::{Error, ErrorKind};

const LONGEST_QUOTE: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Delivery {
    /// The request never left, or the server refused it unread.
    Refused,
    /// As `Refused`, because the process or the session has ended. A new connection may take the request.
    StaleConnection,
    /// The server may have acted on it.
    Unknown,
}

/// `Display` and `Debug` leave out the server's own words, since `rmcp` logs both.
#[derive(Clone)]
pub(super) struct McpFailure {
    pub(super) kind: ErrorKind,
    pub(super) delivery: Delivery,
    summary: String,
    /// What the server wrote, which can hold secrets.
    quote: String,
}

impl McpFailure {
    pub(super) fn new(kind: ErrorKind, delivery: Delivery, summary: impl Into<String>) -> Self {
        Self { kind, delivery, summary: summary.into(), quote: String::new() }
    }

    pub(super) fn refused(kind: ErrorKind, summary: impl Into<String>) -> Self {
        Self::new(kind, Delivery::Refused, summary)
    }

    pub(super) fn unknown(kind: ErrorKind, summary: impl Into<String>) -> Self {
        Self::new(kind, Delivery::Unknown, summary)
    }

    pub(super) fn quoting(mut self, words: &str) -> Self {
        self.quote = [self.quote.as_str(), words].join(" ").trim().to_owned();
        self
    }

    /// The summary and an excerpt of the server's words, without secrets.
    pub(super) fn describe(&self, secrets: &Secrets) -> String {
        let mut quote = self.quote.clone();
        secrets.redact_error(&mut quote);
        if quote.is_empty() { self.summary.clone() } else { format!("{self}: {}", excerpt(&quote, LONGEST_QUOTE)) }
    }

    pub(super) fn to_error(&self, server: &str, secrets: &Secrets) -> Error {
        Error::new(self.kind, format!("MCP server `{server}`: {}", self.describe(secrets)))
    }

    /// A handler can raise any code after it has acted, so no code proves that nothing happened.
    fn of_json_rpc(error: &rmcp::ErrorData) -> Self {
        Self::unknown(ErrorKind::Server, format!("the server answered with error {}", error.code.0))
            .quoting(&error.message)
    }

    fn of_sending(DynamicTransportError { error, .. }: &DynamicTransportError) -> Self {
        if let Some(StreamableHttpError::Client(failure)) = error.downcast_ref::<StreamableHttpError<Self>>() {
            return failure.clone();
        }
        // The pipe had no reader before the line was whole.
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return Self::new(ErrorKind::Connection, Delivery::StaleConnection, "the server has ended");
        }
        Self::unknown(ErrorKind::Connection, "the connection failed").quoting(&error.to_string())
    }

    pub(super) fn closed() -> Self {
        Self::unknown(ErrorKind::Connection, "the connection ended before the server answered")
    }

    pub(super) fn too_large() -> Self {
        Self::unknown(ErrorKind::Server, "the server's answer is over the limit of 16 MiB")
    }
}

impl From<ServiceError> for McpFailure {
    fn from(error: ServiceError) -> Self {
        match &error {
            ServiceError::McpError(error) => Self::of_json_rpc(error),
            ServiceError::TransportSend(error) => Self::of_sending(error),
            ServiceError::TransportClosed => Self::closed(),
            ServiceError::ResponseTooLarge { .. } => Self::too_large(),
            _ => Self::unknown(ErrorKind::Server, "the server's answer is not valid MCP").quoting(&error.to_string()),
        }
    }
}

impl From<ClientInitializeError> for McpFailure {
    fn from(error: ClientInitializeError) -> Self {
        match error {
            ClientInitializeError::LegacyFallbackFailed { fallback, .. } => (*fallback).into(),
            ClientInitializeError::JsonRpcError(error) => Self::of_json_rpc(&error),
            ClientInitializeError::TransportError { error, .. } => Self::of_sending(&error),
            ClientInitializeError::ConnectionClosed(_) => Self::closed(),
            _ => Self::unknown(ErrorKind::Server, "the handshake failed").quoting(&error.to_string()),
        }
    }
}

impl fmt::Display for McpFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.summary)
    }
}

impl fmt::Debug for McpFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl StdError for McpFailure {}
