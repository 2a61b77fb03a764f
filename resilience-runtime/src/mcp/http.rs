//! The settings of a server that is reached over streamable HTTP.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};
use url::{Position, Url};

use super::connection::{CONNECT_TIMEOUT, Endpoint, Transport};
use super::http_client::HttpClient;
use super::secrets::Secrets;
use super::server::Server;
use crate::types::Failure;
use crate::{ApiKey, Error};

/// A server to reach over streamable HTTP.
#[derive(Clone)]
#[must_use]
pub struct Http {
    url: String,
    headers: Vec<(String, String)>,
    bearer: Option<ApiKey>,
    connect_timeout: Duration,
}

impl Http {
    /// The server's whole address, such as `https://tools.example.com/mcp`.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), headers: Vec::new(), bearer: None, connect_timeout: CONNECT_TIMEOUT }
    }

    /// Sends `authorization: Bearer`. For a token that expires, give an [`ApiKey::from_fn`].
    pub fn bearer(mut self, token: impl Into<ApiKey>) -> Self {
        self.bearer = Some(token.into());
        self
    }

    /// Sends this header with each request.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// The time to connect and to list its tools, now and after each lost session. The default is 30 seconds.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.connect_timeout = timeout;
        self
    }

    /// Connects to the server.
    ///
    /// # Errors
    ///
    /// `config` for an unusable address or header, `auth` for a refused credential, and otherwise `connection`,
    /// `timeout`, `rate_limited` or `server`.
    pub async fn connect(self) -> Result<Server, Error> {
        let url = Url::parse(self.url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| Failure::config("an MCP server's address must start with http:// or https://"))?;
        let (mut headers, mut secrets) = (HeaderMap::new(), Secrets::default());
        secrets.add_url(&url);
        for (name, value) in &self.headers {
            let (name, value) = (header_name(name)?, value.trim());
            secrets.add(name.as_str(), value);
            let mut value = HeaderValue::from_str(value)
                .map_err(|_| Failure::config(format!("the header `{name}` holds a character that HTTP forbids")))?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        let (name, secrets) = (url[Position::BeforeHost..Position::AfterPort].to_owned(), Arc::new(secrets));
        let client = HttpClient::new(url, headers, self.bearer, Arc::clone(&secrets))?;
        Server::connect(Endpoint::new(name, Transport::Http(client), secrets, self.connect_timeout)).await
    }
}

/// A wrong name is not quoted, since it may be a whole header line with its secret.
fn header_name(name: &str) -> Result<HeaderName, Failure> {
    let name = HeaderName::try_from(name.trim())
        .map_err(|_| Failure::config("a header's name holds a character that HTTP forbids"))?;
    match name.as_str() {
        "accept" | "content-type" | "content-length" | "last-event-id" | "mcp-session-id" | "mcp-protocol-version" => {
            Err(Failure::config(format!("the header `{name}` is set by the protocol; leave it out")))
        }
        _ => Ok(name),
    }
}

impl fmt::Debug for Http {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Http").finish_non_exhaustive()
    }
}
