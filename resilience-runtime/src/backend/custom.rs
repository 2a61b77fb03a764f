//! Adapts a user's [`Provider`] to what the driver expects of any backend.

use std::collections::HashSet;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use futures_util::{FutureExt as _, StreamExt as _, TryFutureExt as _};
use resilience_policy::ModelSpec;
use serde_json::json;

use super::ReplyMetadata;
use crate::provider::{EmbedRequest, Embeddings, Piece, Provider, Request, ToolDefinition};
use crate::types::{Digest, Failure, Media, Native, Origin, Part, ToolCall, excerpt, unique_id};
use crate::wire::{BatchLimits, ChatRequest, DecodeProgress, ModelRequest, Phase, Reply, Stop};
use crate::{Error, ErrorKind};

pub(super) type Pieces = BoxStream<'static, Result<Piece, Error>>;
pub(super) type Vectors = BoxFuture<'static, Result<Embeddings, Error>>;

pub(crate) trait DynProvider: Send + Sync {
    fn pieces(self: Arc<Self>, request: Request) -> Pieces;
    fn vectors(self: Arc<Self>, request: EmbedRequest) -> Vectors;
}

impl<P: Provider> DynProvider for P {
    fn pieces(self: Arc<Self>, request: Request) -> Pieces {
        async move { self.generate(request).await.map(|reply| reply.0) }.try_flatten_stream().boxed()
    }

    fn vectors(self: Arc<Self>, request: EmbedRequest) -> Vectors {
        async move { self.embed(request).await }.boxed()
    }
}

pub(crate) struct Custom {
    pub(crate) provider: Arc<dyn DynProvider>,
    pub(crate) spec: ModelSpec,
}

#[expect(clippy::large_enum_variant, reason = "it is boxed as a whole")]
pub(crate) enum Encoded {
    Generate(Request),
    Embed(EmbedRequest),
}

impl Encoded {
    pub(super) fn add_to(&self, digest: Digest) -> Digest {
        match self {
            Self::Generate(request) => {
                // Every field is named, so that a new one cannot be left out.
                let Request {
                    model,
                    system,
                    messages,
                    temperature,
                    top_p,
                    stop,
                    seed,
                    max_tokens,
                    schema,
                    tools,
                    tool_choice,
                    parallel_tools,
                    reasoning_effort,
                    prompt_caching,
                    body,
                    idempotency_key: _,
                    headers: _,
                    origin: _,
                } = request;
                let tools: Vec<_> =
                    tools.iter().map(|tool| (&tool.name, &tool.description, &tool.parameters)).collect();
                let rest = json!([temperature, max_tokens, schema, tools, reasoning_effort, prompt_caching, body]);
                let is_usual = *tool_choice == crate::ToolChoice::Auto && *parallel_tools;
                let digest = if is_usual { digest } else { digest.part(format!("{tool_choice:?} {parallel_tools}")) };
                let is_usual = top_p.is_none() && stop.is_empty() && seed.is_none();
                let digest = if is_usual { digest } else { digest.part(json!([top_p, stop, seed]).to_string()) };
                digest.part(model).optional(system.as_ref()).messages(messages).part(rest.to_string())
            }
            Self::Embed(EmbedRequest { model, texts, dimensions, input_type, body, headers: _ }) => {
                let digest = input_type.iter().fold(digest, |digest, kind| digest.part(format!("{kind:?}")));
                texts.iter().fold(digest.part(model).part(json!([dimensions, body]).to_string()), Digest::part)
            }
        }
    }
}

impl Custom {
    pub(super) fn encode(&self, model_request: &ModelRequest<'_>) -> Result<Encoded, Failure> {
        let model = self.spec.name.clone();
        let field = |(name, json): &(String, String)| Some((name.clone(), serde_json::from_str(json).ok()?));
        let parameters = model_request.parameters();
        let own = parameters.body.iter().filter(|_| !parameters.leaves_out_body(self.spec.body_api()));
        let mut body = serde_json::Map::new();
        for (name, value) in self.spec.body.iter().chain(own).filter_map(field) {
            crate::wire::merge(body.entry(name).or_insert(serde_json::Value::Null), value);
        }
        let chat = match *model_request {
            ModelRequest::Chat(chat) => chat,
            ModelRequest::Embed { texts, dimensions, .. } => {
                return Ok(Encoded::Embed(EmbedRequest {
                    model,
                    texts: texts.to_vec(),
                    dimensions,
                    input_type: parameters.input_type,
                    body,
                    headers: parameters.headers.clone(),
                }));
            }
        };
        self.check_attachments(&chat)?;
        if !parameters.provider_tools.is_empty() {
            return Err(Failure::new(ErrorKind::InvalidRequest, "a custom provider takes no `provider_tools`"));
        }
        let tools = chat.tools.iter().map(|tool| ToolDefinition {
            name: tool.name.to_owned(),
            description: tool.description.to_owned(),
            parameters: tool.parameters.original().clone(),
        });
        let mut messages = chat.messages.to_vec();
        for message in &mut messages {
            message.keep_tool_images(|file| {
                (if file.is_pdf() { self.spec.pdfs } else { self.spec.images }) != Some(false)
            });
        }
        Ok(Encoded::Generate(Request {
            model,
            system: chat.system.map(str::to_owned),
            messages,
            temperature: parameters.temperature,
            top_p: parameters.top_p,
            stop: parameters.stop.clone(),
            seed: parameters.seed,
            max_tokens: parameters.max_tokens,
            schema: chat.output.map(|shape| shape.original().clone()),
            tools: tools.collect(),
            tool_choice: chat.tool_use.choice.cloned().unwrap_or_default(),
            parallel_tools: !chat.tool_use.one_at_a_time,
            reasoning_effort: self.spec.at_effort(parameters.effort).reasoning_effort.clone(),
            prompt_caching: self.spec.prompt_caching.unwrap_or_default(),
            body,
            idempotency_key: String::new(),
            headers: parameters.headers.clone(),
            origin: self.origin(),
        }))
    }

    /// Stored in journals, with each signature.
    fn origin(&self) -> String {
        format!("{}/{}", self.spec.provider, self.spec.name)
    }

    fn check_attachments(&self, chat: &ChatRequest<'_>) -> Result<(), Failure> {
        for part in chat.messages.iter().flat_map(|message| &message.parts) {
            let Part::Attachment(attachment) = part else { continue };
            let (key, takes) = match attachment.media() {
                Media::Pdf => ("pdfs", self.spec.pdfs),
                Media::Image => ("images", self.spec.images),
                Media::Audio | Media::Text => continue,
            };
            if takes == Some(false) {
                let message =
                    format!("the prompt holds {}, and the model has `{key} = false`", attachment.media_type());
                return Err(Failure::new(ErrorKind::InvalidRequest, message));
            }
        }
        Ok(())
    }

    pub(super) fn batch_limits(&self) -> BatchLimits {
        BatchLimits { texts: self.spec.batch_size.map_or(100, |size| size as usize), bytes: usize::MAX }
    }

    pub(super) fn send(
        &self,
        request: &Encoded,
        idempotency_key: &str,
        headers: &[(String, String)],
        limit: usize,
    ) -> Incoming {
        let provider = Arc::clone(&self.provider);
        let with_added = |own: &[(String, String)]| {
            let added = headers.iter().filter(|(name, _)| own.iter().all(|(own, _)| own != name));
            own.iter().chain(added).cloned().collect()
        };
        let source = match request {
            Encoded::Generate(request) => Source::Pieces(provider.pieces(Request {
                idempotency_key: idempotency_key.to_owned(),
                headers: with_added(&request.headers),
                ..request.clone()
            })),
            Encoded::Embed(request) => Source::Vectors(
                provider.vectors(EmbedRequest { headers: with_added(&request.headers), ..request.clone() }),
                request.texts.len(),
            ),
        };
        Incoming {
            source,
            reply: Reply::default(),
            origin: self.origin(),
            is_thinking: false,
            ended: false,
            ids: HashSet::new(),
            bytes: 0,
            limit,
            metadata: ReplyMetadata::default(),
        }
    }
}

enum Source {
    Pieces(Pieces),
    /// With the number that was asked for.
    Vectors(Vectors, usize),
}

pub(crate) struct Incoming {
    source: Source,
    reply: Reply,
    origin: String,
    is_thinking: bool,
    ended: bool,
    ids: HashSet<String>,
    bytes: usize,
    limit: usize,
    pub(super) metadata: ReplyMetadata,
}

impl Incoming {
    pub(super) fn poll_piece(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<DecodeProgress>, Failure>> {
        // A stream that is always ready must not starve the other tasks of its thread.
        let budget = ready!(tokio::task::coop::poll_proceed(cx));
        let token = match &mut self.source {
            Source::Pieces(pieces) => match ready!(pieces.poll_next_unpin(cx)) {
                Some(Ok(piece)) => self.take(piece)?,
                Some(Err(error)) => return Poll::Ready(Err(into_failure(error, &mut self.metadata))),
                None => return Poll::Ready(Ok(None)),
            },
            Source::Vectors(vectors, count) => {
                let Embeddings { vectors, usage, request_id } =
                    ready!(vectors.poll_unpin(cx)).map_err(|error| into_failure(error, &mut self.metadata))?;
                (self.metadata.usage, self.metadata.request_id) = (usage, request_id.map(|id| excerpt(&id, 200)));
                self.reply.vectors = checked(vectors, *count)?;
                self.ended = true;
                true
            }
        };
        budget.made_progress();
        Poll::Ready(Ok(Some(DecodeProgress {
            token,
            thinking: self.is_thinking,
            phase: if self.ended { Phase::Ended } else { Phase::Open },
        })))
    }

    /// Says whether the piece was a token.
    fn take(&mut self, piece: Piece) -> Result<bool, Failure> {
        let is_token = match &piece {
            Piece::Text(text) | Piece::Reasoning(text) => !text.trim_ascii().is_empty(),
            Piece::ToolCall(_) => true,
            Piece::Thinking => !self.is_thinking,
            Piece::Signature(_)
            | Piece::Usage(_)
            | Piece::ModelVersion(_)
            | Piece::RequestId(_)
            | Piece::End
            | Piece::Truncated => false,
        };
        self.is_thinking &= !(is_token && matches!(piece, Piece::Text(_) | Piece::ToolCall(_)));
        match piece {
            Piece::Thinking => self.is_thinking = true,
            Piece::Signature(data) => {
                self.bytes += data.to_string().len();
                self.reply.native = Some(Box::new(Native { origin: self.origin.clone(), data }));
            }
            Piece::Text(text) => {
                self.bytes += text.len();
                self.reply.text += &text;
            }
            Piece::Reasoning(text) => {
                self.bytes += text.len();
                self.reply.reasoning += &text;
            }
            Piece::ToolCall(mut call) => {
                if call.id.is_empty() || !self.ids.insert(call.id.clone()) {
                    call.id = unique_id();
                }
                self.bytes += size_of::<ToolCall>() + call.id.len() + call.name.len() + call.arguments.len();
                self.reply.calls.push(call);
            }
            Piece::Usage(usage) => self.metadata.usage = usage,
            Piece::RequestId(id) => self.metadata.request_id = Some(excerpt(&id, 200)),
            Piece::ModelVersion(name) => self.reply.generation.model_version = Some(excerpt(&name, 200)),
            Piece::End => self.ended = true,
            Piece::Truncated => (self.ended, self.reply.stop) = (true, Stop::Length),
        }
        if self.bytes > self.limit {
            return Err(Failure::server(format!(
                "the answer is over the limit of {} bytes (`reply_bytes`)",
                self.limit
            )));
        }
        Ok(is_token)
    }

    pub(super) fn written(&self) -> (&str, &str) {
        (&self.reply.text, &self.reply.reasoning)
    }

    pub(super) fn finish(&mut self) -> Result<Reply, Failure> {
        if !self.ended {
            return Err(Failure::server("the stream ended without `Piece::End`"));
        }
        Ok(std::mem::take(&mut self.reply))
    }
}

fn into_failure(error: Error, metadata: &mut ReplyMetadata) -> Failure {
    let (status, request_id) = error.reply();
    metadata.status = status;
    metadata.request_id = request_id.map(|id| excerpt(id, 200)).or(metadata.request_id.take());
    let failure = error.into_failure();
    // The kind that a provider of the user's gives stands for its reply's code.
    let is_conclusive = matches!(failure.kind, ErrorKind::Quota | ErrorKind::ModelNotFound);
    Failure { expired: None, origin: if is_conclusive { Origin::Account } else { Origin::Request }, ..failure }
}

fn checked(vectors: Vec<Vec<f32>>, count: usize) -> Result<Vec<Vec<f32>>, Failure> {
    if vectors.len() != count {
        return Err(Failure::server(format!("the reply has {} vectors for {count} texts", vectors.len())));
    }
    if vectors.iter().any(Vec::is_empty) {
        return Err(Failure::server("the reply has an empty vector"));
    }
    Ok(vectors)
}
