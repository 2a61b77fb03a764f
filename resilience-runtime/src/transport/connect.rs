//! A connect timeout for each request. reqwest's own is fixed for a whole pool, and ours is shared.

use std::error::Error;
use std::fmt;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_core::future::BoxFuture;
use tower_layer::Layer;
use tower_service::Service;

type BoxError = Box<dyn Error + Send + Sync>;

/// Bounds a connect that hyper starts outside any request.
const UNOWNED_LIMIT: Duration = Duration::from_secs(10);

tokio::task_local! {
    /// The connect timeout of the request that is being polled.
    pub(super) static LIMIT: Duration;
}

/// No connection was made within this time.
#[derive(Debug)]
pub(super) struct Expired(pub(super) Duration);

impl fmt::Display for Expired {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "no connection within {:?}", self.0)
    }
}

impl Error for Expired {}

/// Wraps a connector so that each connect is bounded by [`LIMIT`].
#[derive(Clone)]
pub(super) struct LimitLayer;

impl<S> Layer<S> for LimitLayer {
    type Service = Limited<S>;

    fn layer(&self, connector: S) -> Limited<S> {
        Limited(connector)
    }
}

#[derive(Clone)]
pub(super) struct Limited<S>(S);

impl<S, Target> Service<Target> for Limited<S>
where
    S: Service<Target, Error = BoxError, Future: Send + 'static>,
{
    type Response = S::Response;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<S::Response, BoxError>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.0.poll_ready(cx)
    }

    fn call(&mut self, target: Target) -> Self::Future {
        // Read now: when a pooled connection comes free first, hyper finishes this connect in another task.
        let limit = LIMIT.try_get().unwrap_or(UNOWNED_LIMIT);
        let connecting = tokio::time::timeout(limit, self.0.call(target));
        Box::pin(async move { connecting.await.unwrap_or_else(|_| Err(Expired(limit).into())) })
    }
}
