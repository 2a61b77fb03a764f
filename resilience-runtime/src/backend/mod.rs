//! One face for built-in and custom providers: prepare a request once, send it, and read the reply as it arrives.

#[cfg(feature = "aws")]
mod aws;
#[cfg(feature = "chaos")]
mod chaos;
mod credential;
mod custom;
#[cfg(feature = "testing")]
mod fault;
#[cfg(feature = "gcp")]
mod gcp;
mod http;
mod size;
mod token_cache;

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

pub(crate) use self::http::HttpBackend;
#[cfg(feature = "chaos")]
pub(crate) use chaos::Chaos;
pub use credential::ApiKey;
pub(crate) use credential::{Credential, KeySource, Secrets};
pub(crate) use custom::{Custom, DynProvider};
#[cfg(feature = "testing")]
pub use fault::Fault;

use crate::guard::Idle;
use crate::types::{Allowance, Digest, Failure, Usage};
use crate::wire::{BatchLimits, DecodeProgress, Endpoint, ModelRequest, Reply, RequestBody};

pub(crate) enum Backend {
    Http(Box<HttpBackend>),
    Custom(Box<Custom>),
}

impl Idle for Backend {
    fn is_idle(&self) -> bool {
        !self.endpoint().is_some_and(Endpoint::has_lessons)
    }
}

/// A request, encoded once for all of its retries.
pub(crate) enum Encoded {
    Http(RequestBody),
    Custom(Box<custom::Encoded>),
}

impl Encoded {
    /// `None` for a custom provider.
    pub(crate) fn body(&self) -> Option<&RequestBody> {
        if let Self::Http(body) = self { Some(body) } else { None }
    }

    pub(crate) fn add_to(&self, digest: Digest) -> Digest {
        match self {
            Self::Http(body) => digest.part(&body.bytes),
            Self::Custom(request) => request.add_to(digest),
        }
    }
}

/// What one attempt needs beyond its request.
#[derive(Clone, Copy)]
pub(crate) struct Dispatch<'a> {
    pub(crate) model_request: ModelRequest<'a>,
    pub(crate) credential: &'a Credential,
    pub(crate) connect_timeout: Duration,
    pub(crate) reply_bytes: usize,
    /// Whether the reply's rate-limit headers are wanted.
    pub(crate) reads_allowances: bool,
    /// Whether [`Incoming::is_unsent`] should cover the time that a connection takes to make.
    pub(crate) watches_connecting: bool,
}

impl Backend {
    /// `None` for a custom provider.
    pub(crate) fn endpoint(&self) -> Option<&Endpoint> {
        if let Self::Http(http) = self { Some(&http.endpoint) } else { None }
    }

    /// Fails if the model cannot take the request.
    pub(crate) fn encode(&self, model_request: &ModelRequest<'_>) -> Result<Encoded, Failure> {
        match self {
            Self::Http(http) => http.endpoint.encode(model_request).map(Encoded::Http),
            Self::Custom(custom) => custom.encode(model_request).map(|request| Encoded::Custom(Box::new(request))),
        }
    }

    pub(crate) fn batch_limits(&self) -> BatchLimits {
        match self {
            Self::Http(http) => http.endpoint.batch_limits(),
            Self::Custom(custom) => custom.batch_limits(),
        }
    }

    /// Tells this endpoint from others.
    pub(crate) fn address(&self) -> &str {
        match self {
            Self::Http(http) => http.endpoint.base_url(),
            Self::Custom(custom) => &custom.spec.provider,
        }
    }

    /// Stands for whatever decides who answers, beyond the provider, name and address in the model's table.
    pub(crate) fn deployment(&self) -> Option<&str> {
        match self {
            Self::Http(http) => http.endpoint.deployment(),
            Self::Custom(_) => None,
        }
    }

    pub(crate) fn send<'a>(
        self: &'a Arc<Self>,
        request: &Encoded,
        idempotency_key: &str,
        headers: &[(String, String)],
        dispatch: Dispatch<'a>,
    ) -> Result<Incoming<'a>, Failure> {
        match (&**self, request) {
            (Self::Http(http), Encoded::Http(body)) => {
                Ok(Incoming::Http(http.send(&body.bytes, idempotency_key, headers, dispatch)))
            }
            (Self::Custom(custom), Encoded::Custom(request)) => {
                Ok(Incoming::Custom(Box::new(custom.send(request, idempotency_key, headers, dispatch.reply_bytes))))
            }
            _ => Err(Failure::config("the request was encoded for another kind of provider")),
        }
    }
}

/// A reply on its way in. Dropping it hangs up.
#[expect(clippy::large_enum_variant, reason = "the large variant is the usual one")]
pub(crate) enum Incoming<'a> {
    Http(self::http::Incoming<'a>),
    Custom(Box<custom::Incoming>),
}

/// What is known of a reply besides its content, whether or not it succeeded.
#[derive(Default)]
pub(crate) struct ReplyMetadata {
    pub(crate) status: Option<u16>,
    pub(crate) request_id: Option<String>,
    pub(crate) usage: Usage,
}

impl<'a> Incoming<'a> {
    /// Takes in the next piece; `None` once there are no more.
    pub(crate) fn poll_piece(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<DecodeProgress>, Failure>> {
        match self {
            Self::Http(http) => http.poll_piece(cx),
            Self::Custom(custom) => custom.poll_piece(cx),
        }
    }

    /// Tells the transport that one of our timeouts ended the attempt, since its connection may be dead.
    pub(crate) fn timed_out(&mut self) {
        if let Self::Http(http) = self {
            http.timed_out();
        }
    }

    /// Whether the request is known not to have left, so that the provider cannot bill it.
    pub(crate) fn is_unsent(&self) -> bool {
        matches!(self, Self::Http(http) if http.is_unsent())
    }

    /// The answer and the reasoning so far. Both only grow.
    pub(crate) fn written(&self) -> (&str, &str) {
        match self {
            Self::Http(http) => http.written(),
            Self::Custom(custom) => custom.written(),
        }
    }

    pub(crate) fn finish(&mut self) -> Result<Reply, Failure> {
        match self {
            Self::Http(http) => http.finish(),
            Self::Custom(custom) => custom.finish(),
        }
    }

    /// The tokens that the request used, and what the provider's headers say is left.
    pub(crate) fn allowances(&self) -> (u64, &[Allowance]) {
        match self {
            Self::Http(http) => http.allowances(),
            Self::Custom(_) => (0, &[]),
        }
    }

    pub(crate) fn metadata(&mut self) -> ReplyMetadata {
        match self {
            Self::Http(http) => http.metadata(),
            Self::Custom(custom) => std::mem::take(&mut custom.metadata),
        }
    }

    pub(crate) fn secrets(&self) -> Secrets<'a> {
        match self {
            Self::Http(http) => http.secrets(),
            Self::Custom(_) => Secrets::default(),
        }
    }

    /// After the end marker: reads the rest of the body, since only then can the connection be used again.
    pub(crate) fn poll_drained(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        match self {
            Self::Http(http) => http.poll_drained(cx),
            Self::Custom(_) => Poll::Ready(()),
        }
    }

    pub(crate) fn drain_in_background(&mut self) {
        if let Self::Http(http) = self {
            http.drain_in_background();
        }
    }
}
