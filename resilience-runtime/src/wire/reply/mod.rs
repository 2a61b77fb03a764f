//! Reads a response's body as it arrives. This file detects its framing; each protocol has a file for its events.

mod anthropic;
mod chat;
mod citations;
mod cloud_embeddings;
mod converse;
mod draft;
mod embeddings;
mod error;
mod fields;
mod finish;
mod fragments;
mod frames;
mod gemini;
mod openai_usage;
mod order;
mod preamble;
mod protocol;
mod responses;
mod sse;
mod surrogates;

use std::mem::take;
use std::sync::Arc;

use http::HeaderMap;
use resilience_policy::Api;

use super::embedder::Embedder;
use super::errors::{ErrorBody, ErrorContext, ResponseHead};
use super::{DecodeProgress, EXCERPT, Phase, Reply, cut};
use crate::types::{Failure, Usage, excerpt};
use draft::Draft;
use embeddings::Expected;
use error::DecodeError;
use protocol::Protocol;
use sse::Splitter;

const MAX_CALLS: usize = 1024;
const GZIP_FIRST_BYTE: u8 = 0x1f;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Decodes one response. What it gives does not depend on how the body was cut into pieces.
pub(crate) struct Decoder {
    head: ResponseHead,
    framing: Framing,
    protocol: Protocol,
    draft: Draft,
    limit: usize,
    vectors: Option<Expected>,
    request: RequestContext,
    /// The tokens that the request has at least, at a server that may cut it without saying so. Otherwise zero.
    pub(super) least_input: u64,
}

/// What the reading of a reply depends on in its request.
#[derive(Default)]
pub(super) struct RequestContext {
    /// Set if the request had tools, so that the turn may go back to the model that wrote it.
    pub(super) origin: Option<Arc<str>>,
    pub(super) binding: Option<String>,
    pub(super) is_typed: bool,
    /// The token limit, at a server that may reach it without saying so.
    pub(super) unreported_token_limit: Option<u64>,
}

/// Detected from the first byte that is not blank, since content types are often wrong.
enum Framing {
    Unknown,
    Events(Splitter),
    Frames(frames::Splitter),
    /// JSON, or the body of an error.
    Whole(Vec<u8>),
}

impl Decoder {
    pub(super) fn of_turn(api: Api, status: u16, headers: &HeaderMap, limit: usize) -> Self {
        let head = ResponseHead::new(status, headers);
        let framing = if head.is_success() { Framing::Unknown } else { Framing::Whole(Vec::new()) };
        let (protocol, draft) = (Protocol::new(api), Draft::default());
        Self {
            head,
            framing,
            protocol,
            draft,
            limit,
            vectors: None,
            request: RequestContext::default(),
            least_input: 0,
        }
    }

    pub(super) fn of_vectors(
        embedder: Option<Embedder>,
        count: usize,
        dimensions: Option<u32>,
        status: u16,
        headers: &HeaderMap,
        limit: usize,
    ) -> Self {
        let mut decoder = Self::of_turn(Api::Chat, status, headers, limit);
        if decoder.head.is_success() {
            decoder.limit = limit.saturating_add(count.saturating_mul(embeddings::BYTES_PER_VECTOR));
            decoder.framing = Framing::Whole(Vec::new());
            decoder.vectors = Some(Expected { embedder, count, dimensions });
            decoder.draft.usage.input_tokens = cloud_embeddings::input_tokens(headers);
        }
        decoder
    }

    pub(super) fn set_request(&mut self, request: RequestContext) {
        self.draft.in_tool_loop = request.origin.is_some();
        self.request = request;
    }

    pub(super) fn set_error_context(&mut self, context: ErrorContext) {
        self.head.context = context;
    }

    pub(crate) fn feed(&mut self, bytes: &[u8]) -> Result<DecodeProgress, Failure> {
        match self.read(bytes) {
            Ok(()) => {
                let thinking = self.draft.is_thinking();
                Ok(DecodeProgress { token: take(&mut self.draft.token), thinking, phase: self.draft.phase })
            }
            Err(error) => Err(self.failure(error)),
        }
    }

    /// The answer so far. It only grows, until [`Self::finish`] takes it.
    pub(crate) fn text(&self) -> &str {
        &self.draft.text
    }

    pub(crate) fn reasoning(&self) -> &str {
        &self.draft.reasoning
    }

    pub(crate) fn usage(&self) -> Usage {
        self.draft.usage
    }

    pub(crate) fn take_request_id(&mut self) -> Option<String> {
        if let Some(id) = self.draft.request_id.take() {
            self.head.offer_request_id(&id);
        }
        self.head.request_id.take()
    }

    /// Ends the body, and gives the reply if what has arrived is a whole one.
    pub(crate) fn finish(&mut self) -> Result<Reply, Failure> {
        let reply = self.conclude().map_err(|error| self.failure(error));
        if self.least_input > 0 && reply.is_ok() {
            cut::check(self.least_input, &self.draft.usage)?;
        }
        reply
    }

    fn read(&mut self, mut bytes: &[u8]) -> Result<(), DecodeError> {
        if let Framing::Unknown = self.framing {
            let is_padding = |byte: &u8| byte.is_ascii_whitespace() || BYTE_ORDER_MARK.contains(byte);
            bytes = &bytes[bytes.iter().take_while(|byte| is_padding(byte)).count()..];
            self.framing = match bytes.first() {
                None => return Ok(()),
                Some(b'{' | b'[') => Framing::Whole(Vec::new()),
                Some(b'<') => {
                    return Err(DecodeError::server("the reply is an HTML page; check `base_url` and any proxy"));
                }
                Some(&GZIP_FIRST_BYTE) => {
                    return Err(DecodeError::server("the reply is compressed, which was not asked for"));
                }
                Some(_) if matches!(self.protocol, Protocol::Converse(_)) => {
                    Framing::Frames(frames::Splitter::default())
                }
                Some(_) => Framing::Events(Splitter::default()),
            };
        }
        let Self { framing, protocol, draft, limit, .. } = self;
        match framing {
            Framing::Events(splitter) if draft.phase != Phase::Ended => {
                splitter.feed(bytes, *limit, &mut |label, data: &[u8]| protocol.event(label, data, draft, *limit))
            }
            Framing::Frames(splitter) if draft.phase != Phase::Ended => {
                splitter.feed(bytes, *limit, |frame| protocol.frame(&frame, draft, *limit))
            }
            Framing::Whole(body) if body.len() + bytes.len() > *limit => Err(DecodeError::TooLarge("the body")),
            Framing::Whole(body) => {
                body.extend_from_slice(bytes);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn conclude(&mut self) -> Result<Reply, DecodeError> {
        let Self { framing, protocol, draft, limit, .. } = self;
        match framing {
            Framing::Unknown => return Err(DecodeError::server("the reply is empty")),
            Framing::Whole(body) if !self.head.is_success() => {
                return Err(DecodeError::Reported(Box::new(ErrorBody::of_body(body))));
            }
            Framing::Whole(body) => {
                let json = protocol::utf8(body.strip_prefix(BYTE_ORDER_MARK).unwrap_or(body))?;
                match self.vectors {
                    Some(expected) => return embeddings::read(json, expected, &mut draft.usage),
                    None => protocol.whole(json, draft)?,
                }
            }
            Framing::Frames(_) if draft.phase == Phase::Open => return Err(protocol::cut_short()),
            Framing::Frames(_) => {}
            Framing::Events(_) if draft.phase == Phase::Ended => {}
            Framing::Events(splitter) => {
                match splitter.finish(&mut |label, data: &[u8]| protocol.event(label, data, draft, *limit)) {
                    // Half an event is where the stream was cut, which matters only before the finish reason.
                    Ok(()) | Err(DecodeError::Garbled(_)) if draft.phase != Phase::Open => {}
                    Ok(()) | Err(DecodeError::Garbled(_)) => return Err(protocol::cut_short()),
                    Err(error) => return Err(error),
                }
            }
        }
        protocol.close(draft)?;
        draft.take_reply(&mut self.request)
    }

    #[cold]
    fn failure(&mut self, error: DecodeError) -> Failure {
        let status = self.head.status;
        match error {
            DecodeError::Garbled(error) => Failure::server(format!(
                "HTTP {status}, but the reply is garbled: {}",
                excerpt(&error.to_string(), EXCERPT)
            )),
            DecodeError::TooLarge(what) => Failure::server(format!(
                "HTTP {status}, and {what} is over the limit of {} bytes; raise `reply_bytes` if that is expected",
                self.limit
            )),
            DecodeError::Reported(error_body) => {
                self.head.context.output_began = self.draft.order.size > 0 || self.draft.is_thinking();
                self.head.failure(*error_body)
            }
            DecodeError::Failed(failure) => *failure,
        }
    }
}
