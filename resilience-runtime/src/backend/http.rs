//! A built-in provider: an endpoint's encoder and decoder on either side of a transport.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt as _, StreamExt as _, TryFutureExt as _};
use http::{HeaderMap, HeaderName, HeaderValue};
use tokio::time::Instant;

use super::token_cache::Token;
use super::{Credential, Dispatch, ReplyMetadata, Secrets};
use crate::transport::{Body, Request, Response, Transport};
use crate::types::{Allowance, Failure};
use crate::wire::{DecodeProgress, Decoder, Endpoint, Phase, Reply};

const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");
/// How long a connection is kept for a server that is slow to end the body after its end marker.
const DRAIN: Duration = Duration::from_secs(1);

pub(crate) struct HttpBackend {
    pub(crate) endpoint: Endpoint,
    pub(crate) transport: Arc<dyn Transport>,
}

impl HttpBackend {
    pub(super) fn send<'a>(
        &'a self,
        body: &Bytes,
        idempotency_key: &str,
        added_headers: &[(String, String)],
        dispatch: Dispatch<'a>,
    ) -> Incoming<'a> {
        let mut incoming = Incoming {
            backend: self,
            dispatch,
            request: Some((body.clone(), HeaderValue::from_str(idempotency_key).ok())),
            added_headers: (!added_headers.is_empty()).then(|| added_headers.into()),
            token: None,
            sent: None,
            is_connecting: dispatch.watches_connecting.then(Arc::default),
            stage: Stage::Over,
            reply: None,
            allowances: Box::default(),
        };
        incoming.stage = match dispatch.credential {
            Credential::Fixed { headers, .. } => {
                incoming.request(headers.clone()).map_or(Stage::Over, |request| incoming.post(request))
            }
            Credential::Fetched(fetch) => Stage::FetchingKey(fetch().map_ok(|key| Arc::new(key.into())).boxed()),
            Credential::Cached(cache) => Stage::FetchingKey(Arc::clone(cache).get().boxed()),
        };
        incoming
    }
}

pub(crate) struct Incoming<'a> {
    backend: &'a HttpBackend,
    dispatch: Dispatch<'a>,
    /// The body and its idempotency key, until they are sent.
    request: Option<(Bytes, Option<HeaderValue>)>,
    /// From interceptors.
    added_headers: Option<Box<[(String, String)]>>,
    token: Option<Arc<Token>>,
    sent: Option<Instant>,
    is_connecting: Option<Arc<AtomicBool>>,
    stage: Stage,
    reply: Option<(u16, Decoder)>,
    allowances: Box<[Allowance]>,
}

enum Stage {
    FetchingKey(BoxFuture<'static, Result<Arc<Token>, Failure>>),
    Sending(BoxFuture<'static, Result<Response, Failure>>),
    Reading(Body),
    Over,
}

impl<'a> Incoming<'a> {
    fn request(&mut self, mut headers: HeaderMap) -> Option<Request> {
        let (body, idempotency_key) = self.request.take()?;
        if let Some(key) = idempotency_key {
            headers.insert(IDEMPOTENCY_KEY, key);
        }
        for (name, value) in &self.dispatch.model_request.parameters().headers {
            let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else { continue };
            // This one is a list, to which the model's table or its credential may have added.
            if name == "anthropic-beta" {
                headers.append(name, value);
            } else {
                headers.insert(name, value);
            }
        }
        if let Some(added) = self.added_headers.take() {
            for (name, value) in added {
                if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) {
                    headers.entry(name).or_insert(value);
                }
            }
        }
        let url = self.backend.endpoint.url(&self.dispatch.model_request).clone();
        let (connect_timeout, is_connecting) = (self.dispatch.connect_timeout, self.is_connecting.clone());
        Some(Request { url, headers, body, connect_timeout, is_connecting })
    }

    /// A signature covers the request as it leaves, so it is made last, and for each attempt.
    fn post_with(&mut self, token: &Token) -> Result<Stage, Failure> {
        let endpoint = &self.backend.endpoint;
        #[cfg(feature = "aws")]
        if let Some(signer) = &token.signer {
            let Some(request) = self.request(endpoint.headers(None)?) else { return Ok(Stage::Over) };
            return Ok(self.post(signer.sign(request, std::time::SystemTime::now())?));
        }
        let mut headers = endpoint.headers(Some(&token.secret))?;
        for (name, value) in &token.headers {
            headers.entry(name).or_insert_with(|| value.clone());
        }
        Ok(self.request(headers).map_or(Stage::Over, |request| self.post(request)))
    }

    fn post(&mut self, request: Request) -> Stage {
        self.sent = Some(Instant::now());
        Stage::Sending(self.backend.transport.send(request))
    }

    pub(super) fn poll_piece(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<DecodeProgress>, Failure>> {
        loop {
            match (&mut self.stage, &mut self.reply) {
                (Stage::Reading(body), Some((status, decoder))) => {
                    let decoded = match ready!(body.poll_next_unpin(cx)) {
                        Some(Ok(bytes)) => Some(decoder.feed(&bytes)?),
                        // The status of an error says more than the break in its body.
                        Some(Err(broken)) if is_success(*status) => return Poll::Ready(Err(broken)),
                        Some(Err(_)) | None => None,
                    };
                    return Poll::Ready(Ok(decoded));
                }
                (Stage::Sending(sending), _) => {
                    let Response { status, headers, body } = ready!(sending.poll_unpin(cx))?;
                    let Dispatch { model_request, reply_bytes, .. } = &self.dispatch;
                    self.reply =
                        Some((status, self.backend.endpoint.decoder(model_request, status, &headers, *reply_bytes)));
                    if self.dispatch.reads_allowances {
                        self.allowances = crate::wire::allowances(&headers).into();
                    }
                    self.stage = Stage::Reading(body);
                    // After an error's status the outcome is known, and the body only adds to it.
                    let phase = if is_success(status) { Phase::Open } else { Phase::Complete };
                    return Poll::Ready(Ok(Some(DecodeProgress { phase, ..DecodeProgress::default() })));
                }
                (Stage::FetchingKey(fetching), _) => {
                    let token = ready!(fetching.poll_unpin(cx))?;
                    self.stage = self.post_with(&token)?;
                    self.token = Some(token);
                }
                (Stage::Reading(_) | Stage::Over, _) => return Poll::Ready(Ok(None)),
            }
        }
    }

    pub(super) fn timed_out(&mut self) {
        if let Some(sent) = self.sent {
            self.backend.transport.timed_out(self.backend.endpoint.url(&self.dispatch.model_request), sent);
        }
    }

    pub(super) fn is_unsent(&self) -> bool {
        self.sent.is_none() || self.is_connecting.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed))
    }

    pub(super) fn written(&self) -> (&str, &str) {
        self.reply.as_ref().map_or(("", ""), |(_, decoder)| (decoder.text(), decoder.reasoning()))
    }

    pub(super) fn finish(&mut self) -> Result<Reply, Failure> {
        let (status, decoder) = self.reply.as_mut().ok_or_else(|| Failure::server("no reply arrived"))?;
        decoder.finish().inspect_err(|failure| {
            if let (credential @ Credential::Cached(cache), Some(token)) = (self.dispatch.credential, &self.token)
                && credential.has_expired(Some(*status), failure)
            {
                cache.refuse(token);
            }
        })
    }

    pub(super) fn allowances(&self) -> (u64, &[Allowance]) {
        let usage = self.reply.as_ref().map(|(_, decoder)| decoder.usage()).unwrap_or_default();
        (usage.input_tokens.saturating_add(usage.output_tokens), &self.allowances)
    }

    pub(super) fn metadata(&mut self) -> ReplyMetadata {
        self.reply.as_mut().map_or_else(ReplyMetadata::default, |(status, decoder)| ReplyMetadata {
            status: Some(*status),
            request_id: decoder.take_request_id(),
            usage: decoder.usage(),
        })
    }

    pub(super) fn secrets(&self) -> Secrets<'a> {
        let key = match self.dispatch.credential {
            Credential::Fixed { key, .. } => key.as_ref().map(Cow::Borrowed),
            _ => self.token.as_ref().map(|token| Cow::Owned(token.secret.clone())),
        };
        Secrets { key, in_headers: self.backend.endpoint.secrets() }
    }

    pub(super) fn poll_drained(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let Stage::Reading(body) = &mut self.stage else { return Poll::Ready(()) };
        if let Some(Ok(_)) = ready!(body.poll_next_unpin(cx)) {
            self.drain_in_background();
        }
        Poll::Ready(())
    }

    pub(super) fn drain_in_background(&mut self) {
        if let Stage::Reading(body) = std::mem::replace(&mut self.stage, Stage::Over) {
            // A few pieces at most: a server that floods after its end marker is hung up on.
            tokio::spawn(tokio::time::timeout(DRAIN, body.take(8).count()));
        }
    }
}

fn is_success(status: u16) -> bool {
    (200..300).contains(&status)
}
