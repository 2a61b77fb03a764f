//! Sends a request to one host, on an idle connection or a new one.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_ENCODING, HOST, PROXY_AUTHORIZATION, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use tokio::time::Instant;
use url::Position;

use super::connect::Connector;
use super::exchange::{AGENT, Exchange, Outgoing};
use super::idle::{Idle, Return};
use super::{Body, Request, Response, cause};
use crate::types::{Failure, Origin};

const COMPRESSIONS: [&str; 5] = ["gzip", "br", "zstd", "deflate", "compress"];

pub(super) struct Host {
    connector: Connector,
    pub(super) idle: Arc<Idle>,
}

impl Host {
    pub(super) fn new(connector: Connector) -> Self {
        Self { connector, idle: Arc::default() }
    }

    pub(super) async fn send(&self, mut request: Request) -> Result<Response, Failure> {
        let (sent, connect_timeout) = (Instant::now(), request.connect_timeout);
        let is_connecting = request.is_connecting.take();
        let request = self.outgoing(request)?;
        let (idle, back) = self.idle.take(sent);
        let is_reused = idle.is_some();
        let mut exchange = match idle {
            Some(exchange) => exchange,
            None => {
                is_connecting.iter().for_each(|flag| flag.store(true, Ordering::Relaxed));
                // Boxed, so that a request on an idle connection does not carry a handshake's state.
                let connection = Box::pin(self.connector.connect(connect_timeout)).await?;
                is_connecting.iter().for_each(|flag| flag.store(false, Ordering::Relaxed));
                Exchange::on(connection).await?
            }
        };
        let mut waiting = Waiting { connector: &self.connector, address: Some(exchange.address) };
        let reply = exchange.send(request).await.map_err(|unanswered| {
            let failure = cause::of_sending(&self.connector.origin, &unanswered, is_reused);
            // Its siblings have been idle for longer, and the retry comes at once.
            if matches!(failure.origin, Origin::ClosingConnection | Origin::Unprocessed) {
                self.idle.close_all(sent);
            }
            failure
        })?;
        waiting.address = None;
        response(reply, exchange, back)
    }

    fn outgoing(&self, Request { url, mut headers, body, .. }: Request) -> Result<Outgoing, Failure> {
        headers.entry(HOST).or_insert_with(|| self.connector.authority.clone());
        headers.entry(USER_AGENT).or_insert(AGENT);
        headers.entry(ACCEPT).or_insert(const { HeaderValue::from_static("*/*") });
        headers.insert(ACCEPT_ENCODING, const { HeaderValue::from_static("identity") });
        let path = &url[Position::BeforePath..Position::AfterQuery];
        let target = match self.connector.forwarding_proxy() {
            None => path.parse(),
            Some(proxy) => {
                if let Some(credentials) = &proxy.credentials {
                    headers.entry(PROXY_AUTHORIZATION).or_insert_with(|| credentials.clone());
                }
                format!("{}{path}", self.connector.origin).parse()
            }
        };
        let mut request = Outgoing::new(body.into());
        *request.method_mut() = Method::POST;
        *request.uri_mut() = target.map_err(cause::of_url)?;
        *request.headers_mut() = headers;
        Ok(request)
    }
}

/// If it is dropped before a reply comes, new connections try the host's other addresses first.
struct Waiting<'a> {
    connector: &'a Connector,
    address: Option<SocketAddr>,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        if let Some(address) = self.address {
            self.connector.demote(address);
        }
    }
}

fn response(
    reply: http::Response<hyper::body::Incoming>,
    exchange: Box<Exchange>,
    back: Return,
) -> Result<Response, Failure> {
    let (http::response::Parts { status, headers, .. }, incoming) = reply.into_parts();
    if status == StatusCode::PROXY_AUTHENTICATION_REQUIRED {
        return Err(cause::of_proxy_status(status));
    }
    let body = match compression(&headers).map(cause::of_compression) {
        None => Body::from_http(incoming, exchange, back),
        Some(failure) if status.is_success() => Body::of(Err(failure)),
        // An error's status still gives its kind.
        Some(failure) => Body::of(Ok(failure.message.into())),
    };
    Ok(Response { status: status.as_u16(), headers, body })
}

/// Only known names count, since some servers put a character set in this header.
fn compression(headers: &HeaderMap) -> Option<&'static str> {
    let written = headers.get(CONTENT_ENCODING)?.to_str().ok()?.to_ascii_lowercase();
    let mut names = written.split(',').map(|name| name.trim().trim_start_matches("x-"));
    names.find_map(|name| COMPRESSIONS.into_iter().find(|known| *known == name))
}
