//! The real transport: pooled connections, on reqwest.

use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, mem};

use futures_core::future::BoxFuture;
use futures_util::FutureExt;

use super::{Body, Request, Response, Transport, cause, connect};
use crate::types::{Failure, lock};

/// How long a connection may be silent before it is probed. A dead HTTP/2 connection outlives the requests that time
/// out on it, and would otherwise take every retry too.
const PROBE_AFTER: Duration = Duration::from_secs(15);
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

/// The connection pools of one client, each built when a model first needs it.
#[derive(Default)]
pub(crate) struct Http {
    /// By whether the host is on loopback, then by whether it speaks TLS.
    pools: [[Mutex<Option<Arc<Pool>>>; 2]; 2],
}

impl Http {
    /// The shared transport for such a URL. Fails as `config` when TLS is needed and cannot be set up.
    pub(crate) fn transport(&self, url_is_loopback: bool, tls: bool) -> Result<Arc<dyn Transport>, Failure> {
        let mut slot = lock(&self.pools[usize::from(url_is_loopback)][usize::from(tls)]);
        let pool = match &mut *slot {
            Some(pool) => pool,
            empty => empty.insert(Arc::new(Pool::new(url_is_loopback, tls)?)),
        };
        Ok(pool.clone())
    }
}

struct Pool(reqwest::Client);

impl Pool {
    fn new(loopback: bool, tls: bool) -> Result<Self, Failure> {
        let mut builder = reqwest::Client::builder()
            .retry(reqwest::retry::never())
            // Following one would forward headers such as `x-api-key` to another host.
            .redirect(reqwest::redirect::Policy::none())
            .connector_layer(connect::LimitLayer)
            .tcp_keepalive(PROBE_AFTER)
            .http2_keep_alive_interval(PROBE_AFTER)
            .http2_keep_alive_timeout(PROBE_TIMEOUT);
        if loopback {
            builder = builder.no_proxy();
        }
        let needs_roots = tls || (!loopback && plain_http_has_tls_proxy());
        if !needs_roots {
            builder = builder.tls_certs_only([]);
        }
        builder.build().map(Self).map_err(cause::of_building)
    }
}

fn plain_http_has_tls_proxy() -> bool {
    ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"]
        .into_iter()
        .filter_map(|name| env::var(name).ok())
        .any(|proxy| proxy.to_ascii_lowercase().starts_with("https://"))
}

impl Transport for Pool {
    fn send(&self, request: Request) -> BoxFuture<'static, Result<Response, Failure>> {
        let mut post = reqwest::Request::new(http::Method::POST, request.url);
        *post.headers_mut() = request.headers;
        *post.body_mut() = Some(request.body.into());
        Box::pin(connect::LIMIT.scope(request.connect_timeout, self.0.execute(post)).map(|sent| {
            let mut reply = sent.map_err(cause::of_sending)?;
            let headers = mem::take(reply.headers_mut());
            Ok(Response { status: reply.status().as_u16(), headers, body: Body::from_http(reply) })
        }))
    }
}
