use std::fmt;
use std::sync::Arc;

use http::HeaderMap;
use serde_json::Value;
use tokio::time::Instant;

use crate::types::excerpt;

/// A request that a [`FakeModel`](super::FakeModel) received. Its `Debug` shows no header value and no query.
#[derive(Clone)]
pub struct Request(Arc<Received>);

struct Received {
    path: String,
    headers: HeaderMap,
    body: String,
    at: Instant,
}

impl Request {
    pub(super) fn new(path: String, headers: HeaderMap, body: &[u8]) -> Self {
        let body = String::from_utf8_lossy(body).into_owned();
        Self(Arc::new(Received { path, headers, body, at: Instant::now() }))
    }

    /// The URL's path, with its query if it has one: `/v1/chat/completions`.
    pub fn path(&self) -> &str {
        &self.0.path
    }

    /// The first value of a header, named in any letter case.
    pub fn header(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.0.headers.get(name)?.as_bytes()).ok()
    }

    /// The body, as it was sent.
    pub fn body(&self) -> &str {
        &self.0.body
    }

    /// The body, parsed; `Null` if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(self.body()).unwrap_or_default()
    }

    /// When it arrived, by tokio's clock.
    pub fn at(&self) -> Instant {
        self.0.at
    }

    pub(super) fn path_without_query(&self) -> &str {
        self.path().split_once('?').map_or(self.path(), |(path, _)| path)
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("path", &self.path_without_query())
            .field("headers", &self.0.headers.keys().collect::<Vec<_>>())
            .field("body", &excerpt(self.body(), 2000))
            .finish_non_exhaustive()
    }
}
