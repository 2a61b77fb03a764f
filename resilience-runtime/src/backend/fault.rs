//! A provider that fails in one given way. It takes the place of any backend, built-in or custom.

use std::fmt;
use std::future::{pending, ready};
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt as _, stream};
use resilience_policy::ModelSpec;
use serde::{Serialize, Serializer};

use super::{Backend, Custom};
use crate::provider::{EmbedRequest, Embeddings, Piece, Provider, Reply, Request};
use crate::{Error, ErrorKind};

const RETRY_HINT: Duration = Duration::from_secs(20);

/// What a [`GameDay`](crate::rehearse::GameDay) does to a model. It prints and serializes as its name in snake case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// Nothing, for comparison.
    Healthy,
    /// Each request fails at once as `overloaded`.
    Outage,
    /// The model takes each request and never sends anything.
    Hang,
    /// The model starts each answer and goes silent.
    Stall,
    /// Each request is refused as `rate_limited`, with a hint to wait 20 seconds.
    RateLimit,
    /// The account's quota is spent.
    QuotaSpent,
    /// The provider no longer has the model.
    ModelRetired,
    /// Each answer is JSON that breaks off or, where plain text is wanted, empty.
    MalformedOutput,
    /// An outage of every model at once.
    EverythingDown,
}

impl Fault {
    /// A backend that has this fault, and otherwise the settings of `spec`.
    pub(crate) fn backend(self, spec: &ModelSpec) -> Backend {
        // Of a reply that comes whole, nothing is seen until its end.
        let fault = if self == Self::Stall && spec.stream == Some(false) { Self::Hang } else { self };
        Backend::Custom(Box::new(Custom { provider: Arc::new(Faulty(fault)), spec: spec.clone() }))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Healthy => "healthy",
            Self::Outage => "outage",
            Self::Hang => "hang",
            Self::Stall => "stall",
            Self::RateLimit => "rate_limit",
            Self::QuotaSpent => "quota_spent",
            Self::ModelRetired => "model_retired",
            Self::MalformedOutput => "malformed_output",
            Self::EverythingDown => "everything_down",
        })
    }
}

impl Serialize for Fault {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

struct Faulty(Fault);

impl Faulty {
    async fn fail<T>(&self) -> Result<T, Error> {
        let error = |kind| Error::new(kind, format!("the game day injected `{}`", self.0));
        Err(match self.0 {
            Fault::Hang | Fault::Stall => pending().await,
            Fault::RateLimit => error(ErrorKind::RateLimited).with_retry_after(RETRY_HINT),
            Fault::QuotaSpent => error(ErrorKind::Quota),
            Fault::ModelRetired => error(ErrorKind::ModelNotFound),
            Fault::Outage | Fault::EverythingDown => error(ErrorKind::Overloaded),
            // Vectors that are malformed are a garbled reply.
            Fault::MalformedOutput | Fault::Healthy => error(ErrorKind::Server),
        })
    }
}

impl Provider for Faulty {
    async fn generate(&self, request: Request) -> Result<Reply, Error> {
        let unfinished = |text: &'static str| if request.schema.is_some() { r#"{"unfinished": ["# } else { text };
        match self.0 {
            Fault::MalformedOutput => Ok(Reply::text(unfinished(""))),
            Fault::Stall => {
                let start = Piece::Text(unfinished("This answer will").to_owned());
                Ok(Reply::stream(stream::once(ready(Ok(start))).chain(stream::pending())))
            }
            _ => self.fail().await,
        }
    }

    async fn embed(&self, _: EmbedRequest) -> Result<Embeddings, Error> {
        self.fail().await
    }
}
