//! Carries one request to a provider and its reply back, knowing nothing of what the bytes mean.
//!
//! It speaks HTTP/1.1, so each request in flight has a connection to itself. No server's limit on streams holds a request
//! back, and a connection that dies takes one request with it.

mod addresses;
mod body;
mod cause;
mod connect;
mod countdown;
mod exchange;
mod host;
mod idle;
mod network;
mod socket;
#[cfg(test)]
mod tests;
mod tls;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use bytes::Bytes;
use futures_core::future::BoxFuture;
use http::HeaderMap;
use tokio::time::Instant;
use url::Url;

use crate::types::Failure;

pub(crate) use body::Body;
pub(crate) use network::Http;

/// One POST. It has no `Debug`, since the URL and the headers can hold credentials.
pub(crate) struct Request {
    pub(crate) url: Url,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
    /// Covers DNS, TCP and TLS, when no pooled connection is free.
    pub(crate) connect_timeout: Duration,
    /// Is true from when a new connection is begun until it has been made.
    pub(crate) is_connecting: Option<Arc<AtomicBool>>,
}

/// A reply of any status, whose body is still to be read.
pub(crate) struct Response {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Body,
}

/// The seam between the driver and the network, where tests put a scripted provider.
pub(crate) trait Transport: Send + Sync {
    /// Sends the request once, and resolves when the reply's headers arrive. Dropping the future hangs up.
    fn send(&self, request: Request) -> BoxFuture<'static, Result<Response, Failure>>;

    /// Hears that a request which was sent to `_url` at `_sent` has timed out.
    fn timed_out(&self, _url: &Url, _sent: Instant) {}
}
