//! The HTTP requests under `rmcp`'s transport.
//!
//! Its own client drops the status that tells a refusal from a doubt, and logs addresses and bodies that can hold
//! credentials. This one keeps the address to itself.

use std::collections::HashMap;
use std::error::Error as StdError;
use std::iter::successors;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt as _, TryStreamExt as _};
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use reqwest::redirect::{Action, Attempt, Policy};
use reqwest::{RequestBuilder, Response};
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::FixedInterval;
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError,
    StreamableHttpPostResponse as Posted,
};
use sse_stream::{Sse, SseStream};
use url::{Host, Url};

use super::failure::{Delivery, McpFailure};
use super::secrets::Secrets;
use crate::backend::KeySource;
use crate::types::Failure;
use crate::{ApiKey, ErrorKind};

/// For DNS, TCP and TLS, and again for fetching a token. Both end well within a tool's default timeout, as refusals.
const PREPARATION_TIMEOUT: Duration = Duration::from_secs(4);
const LONGEST_REPLY: usize = 16 << 20;
const MOST_REDIRECTS: usize = 3;
const SESSION: &str = "mcp-session-id";
const EVENTS: &str = "text/event-stream";

type Headers = HashMap<HeaderName, HeaderValue>;
type Events = BoxStream<'static, Result<Sse, SseError>>;
type Sent<T> = Result<T, StreamableHttpError<McpFailure>>;

#[derive(Clone)]
pub(super) struct HttpClient {
    client: reqwest::Client,
    url: Url,
    bearer: Option<ApiKey>,
    secrets: Arc<Secrets>,
}

impl HttpClient {
    pub(super) fn new(
        url: Url,
        headers: HeaderMap,
        bearer: Option<ApiKey>,
        secrets: Arc<Secrets>,
    ) -> Result<Self, Failure> {
        let builder = || {
            let builder = reqwest::Client::builder()
                .user_agent(concat!("resilience/", env!("CARGO_PKG_VERSION")))
                .default_headers(headers.clone())
                .connect_timeout(PREPARATION_TIMEOUT)
                .retry(reqwest::retry::never())
                .redirect(Policy::custom(redirect))
                // A request on an idle connection that the server is closing would be in doubt.
                .pool_max_idle_per_host(0)
                .http1_only();
            if is_loopback(&url) { builder.no_proxy() } else { builder }
        };
        let client = match builder().build() {
            // Plain HTTP works on a machine that has no CA certificates.
            Err(_) if url.scheme() == "http" => builder().tls_certs_only([]).build(),
            built => built,
        };
        let client = client.map_err(|error| Failure::config(format!("could not set up HTTPS: {}", cause(error))))?;
        Ok(Self { client, url, bearer, secrets })
    }

    pub(super) fn transport(&self) -> StreamableHttpClientTransport<Self> {
        // Its own recovery from a lost session would break off the other calls in flight. With a limit on requests,
        // a call could time out in the queue and be in doubt without having left.
        let mut config = StreamableHttpClientTransportConfig::default()
            .reinit_on_expired_session(false)
            .max_concurrent_requests(usize::MAX);
        let mut resuming = FixedInterval::default();
        (resuming.max_times, resuming.duration) = (Some(2), Duration::from_millis(250));
        config.retry_config = Arc::new(resuming);
        StreamableHttpClientTransport::with_client(self.clone(), config)
    }

    fn request(&self, method: Method, session: Option<&str>, headers: Headers) -> RequestBuilder {
        let request = self.client.request(method, self.url.clone()).headers(headers.into_iter().collect());
        session.into_iter().fold(request, |request, session| request.header(SESSION, session))
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, McpFailure> {
        request.headers(self.authorization().await?).send().await.map_err(|error| {
            if error.is_connect() || error.is_builder() {
                McpFailure::refused(ErrorKind::Connection, format!("the server could not be reached: {}", cause(error)))
            } else {
                broken(error)
            }
        })
    }

    async fn authorization(&self) -> Result<HeaderMap, McpFailure> {
        let no_token = || McpFailure::refused(ErrorKind::Connection, "the bearer token could not be fetched");
        let token = match self.bearer.as_ref().map(|key| &key.0) {
            None => return Ok(HeaderMap::new()),
            Some(KeySource::Fixed(token)) => token.clone(),
            Some(KeySource::Fetched(fetch)) => {
                let fetched = tokio::time::timeout(PREPARATION_TIMEOUT, fetch()).await.map_err(|_| no_token())?;
                fetched.map_err(|failure| no_token().quoting(&failure.message))?
            }
        };
        self.secrets.add_token(&token);
        let mut value = HeaderValue::from_str(&format!("Bearer {}", token.expose()))
            .map_err(|_| McpFailure::refused(ErrorKind::Config, "the token holds a character that HTTP forbids"))?;
        value.set_sensitive(true);
        Ok(HeaderMap::from_iter([(AUTHORIZATION, value)]))
    }

    async fn post(&self, request: RequestBuilder, message: ClientJsonRpcMessage) -> Result<Posted, McpFailure> {
        let response = self.send(request.header(ACCEPT, "application/json, text/event-stream").json(&message)).await?;
        let (status, session) = (response.status(), header(&response, SESSION).map(str::to_owned));
        let id = match message {
            JsonRpcMessage::Request(request) => Some(request.id),
            _ if status.is_success() => return Ok(Posted::Accepted),
            _ => None,
        };
        if status.is_success() && is_event_stream(&response) {
            return Ok(Posted::Sse(events(response), session));
        }
        let body = bounded(response).try_fold(Vec::new(), async |mut body, bytes| {
            body.extend_from_slice(&bytes);
            Ok(body)
        });
        let body = body.await;
        if let Some(kind) = turned_away(status) {
            return Err(of_status(kind, Delivery::Refused, status, &body.unwrap_or_default()));
        }
        let body = body?;
        match serde_json::from_slice(&body) {
            Ok(reply) if id.is_some_and(|id| answers(&reply, &id)) => Ok(Posted::Json(reply, session)),
            _ => Err(of_status(ErrorKind::Server, delivery(status), status, &body)),
        }
    }
}

impl StreamableHttpClient for HttpClient {
    type Error = McpFailure;

    async fn post_message(
        &self,
        _: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Sent<Posted> {
        let request = self.request(Method::POST, session.as_deref(), headers);
        self.post(request, message).await.map_err(StreamableHttpError::Client)
    }

    async fn delete_session(&self, _: Arc<str>, session: Arc<str>, _: Option<String>, headers: Headers) -> Sent<()> {
        // A server that is gone has no session left to end.
        let _ = self.send(self.request(Method::DELETE, Some(&session), headers)).await;
        Ok(())
    }

    /// Only resumes the answer to a request, which repeats nothing. The stream of a server's own news is not opened.
    async fn get_stream(
        &self,
        _: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Sent<Events> {
        let last_event = last_event.ok_or(StreamableHttpError::ServerDoesNotSupportSse)?;
        let request = self.request(Method::GET, session.as_deref(), headers).header(ACCEPT, EVENTS);
        match self.send(request.header("last-event-id", last_event)).await.map_err(StreamableHttpError::Client)? {
            response if response.status().is_success() && is_event_stream(&response) => Ok(events(response)),
            _ => Err(StreamableHttpError::ServerDoesNotSupportSse),
        }
    }
}

/// 307 and 308 say that the request was not handled, and servers send them for a trailing slash. No other origin may
/// get the credentials.
fn redirect(attempt: Attempt<'_>) -> Action {
    let is_same_origin = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
    let is_unhandled = matches!(attempt.status().as_u16(), 307 | 308);
    if is_same_origin && is_unhandled && attempt.previous().len() <= MOST_REDIRECTS {
        attempt.follow()
    } else {
        attempt.stop()
    }
}

/// The statuses of a check that comes before any tool, whatever the body says.
fn turned_away(status: StatusCode) -> Option<ErrorKind> {
    match status.as_u16() {
        401 | 403 | 407 => Some(ErrorKind::Auth),
        429 => Some(ErrorKind::RateLimited),
        _ => None,
    }
}

/// For a reply that holds no answer to the request.
fn delivery(status: StatusCode) -> Delivery {
    match status.as_u16() {
        // The protocol says 404 for a session that has ended, and many servers say 400.
        400 | 404 => Delivery::StaleConnection,
        307 | 308 | 402 | 405 | 406 | 410 | 411 | 413..=415 | 421 | 426 | 431 => Delivery::Refused,
        _ => Delivery::Unknown,
    }
}

fn of_status(kind: ErrorKind, delivery: Delivery, status: StatusCode, body: &[u8]) -> McpFailure {
    let summary = match status.as_u16() {
        200..300 => "the server's answer is not valid MCP".to_owned(),
        300..400 => format!("the server answered {status}, a redirect that is not followed"),
        _ => format!("the server answered {status}"),
    };
    McpFailure::new(kind, delivery, summary).quoting(&String::from_utf8_lossy(&body[..body.len().min(64 << 10)]))
}

/// `rmcp` drops any other message, and the call would wait for its timeout.
fn answers(reply: &ServerJsonRpcMessage, id: &RequestId) -> bool {
    let answered = match reply {
        JsonRpcMessage::Response(response) => Some(&response.id),
        JsonRpcMessage::Error(error) => error.id.as_ref(),
        _ => None,
    };
    answered.is_some_and(|answered| answered.to_string() == id.to_string())
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn is_event_stream(response: &Response) -> bool {
    header(response, CONTENT_TYPE.as_str()).is_some_and(|value| value.to_ascii_lowercase().starts_with(EVENTS))
}

fn events(response: Response) -> Events {
    SseStream::from_bytes_stream(bounded(response)).boxed()
}

fn bounded(response: Response) -> impl Stream<Item = Result<Bytes, McpFailure>> + Send {
    let mut left = LONGEST_REPLY;
    response.bytes_stream().map(move |bytes| {
        let bytes = bytes.map_err(broken)?;
        left = left.checked_sub(bytes.len()).ok_or_else(McpFailure::too_large)?;
        Ok(bytes)
    })
}

fn broken(error: reqwest::Error) -> McpFailure {
    McpFailure::unknown(ErrorKind::Connection, format!("the connection broke: {}", cause(error)))
}

fn cause(error: reqwest::Error) -> String {
    let error: &dyn StdError = &error.without_url();
    successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Some(Host::Domain(name)) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        None => false,
    }
}
