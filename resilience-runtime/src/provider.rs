//! A provider of your own, with every protection that the built-in ones have.
//!
//! Implement [`Provider`], register it with [`ClientBuilder::provider`](crate::ClientBuilder::provider), and write
//! `provider = "custom:NAME"` in a model's table. The runtime owns the clocks, the retries and the validation, so
//! switch off those of any SDK that you wrap. It ends an attempt by dropping the future or the stream.
//!
//! ```
//! use resilience_runtime::provider::{Provider, Reply, Request};
//! use resilience_runtime::{Client, Error, Message, Model};
//!
//! struct Echo;
//!
//! impl Provider for Echo {
//!     async fn generate(&self, request: Request) -> Result<Reply, Error> {
//!         Ok(Reply::text(request.messages.last().map(Message::text).unwrap_or_default()))
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Error> {
//! let client = Client::builder()
//!     .provider("echo", Echo)
//!     .model("a", Model::new("custom:echo", "parrot-1"))
//!     .default_model("a")
//!     .build()?;
//! assert_eq!(client.call::<String>("hello").send().await?.value, "hello");
//! # Ok(()) }
//! ```

use std::fmt;

use futures_core::Stream;
use futures_util::StreamExt as _;
use futures_util::stream::{self, BoxStream};
use serde_json::{Map, Value};

use crate::{Error, ErrorKind, Message, ToolCall, Usage};

/// Makes one request to a model.
///
/// The kind of an [`Error`] decides what happens next, just as a built-in provider's status does, and
/// [`Error::with_retry_after`] passes on a retry hint. [`Error::with_status`] and [`Error::with_request_id`] fill in
/// the report. Keep credentials out of the message.
pub trait Provider: Send + Sync + 'static {
    /// Asks for the model's next turn.
    fn generate(&self, request: Request) -> impl Future<Output = Result<Reply, Error>> + Send;

    /// Asks for one vector for each text, in order. By default the provider has no embeddings.
    fn embed(&self, request: EmbedRequest) -> impl Future<Output = Result<Embeddings, Error>> + Send {
        let message = format!("the provider of `{}` does not implement `embed`", request.model);
        async { Err(Error::new(ErrorKind::InvalidRequest, message)) }
    }
}

/// What [`Provider::generate`] is asked. To test a provider, start from the default and set fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Request {
    /// The model's `name`.
    pub model: String,
    /// The system text.
    pub system: Option<String>,
    /// The conversation so far.
    pub messages: Vec<Message>,
    /// The policy's `temperature`.
    pub temperature: Option<f64>,
    /// The policy's `top_p`.
    pub top_p: Option<f64>,
    /// The policy's `stop`. The runtime cuts the answer there if the model does not.
    pub stop: Vec<String>,
    /// The policy's `seed`.
    pub seed: Option<u32>,
    /// The policy's `max_tokens`.
    pub max_tokens: Option<u32>,
    /// The JSON Schema that the answer must satisfy. Nothing else tells the model of it, so pass it on.
    pub schema: Option<Value>,
    /// The tools that the model may call.
    pub tools: Vec<ToolDefinition>,
    /// Whether it must call one in this turn. A reply that does otherwise is asked for again.
    pub tool_choice: crate::ToolChoice,
    /// Whether it may call several in one turn.
    pub parallel_tools: bool,
    /// The policy's `reasoning_effort`, or else the model's.
    pub reasoning_effort: Option<String>,
    /// The model's `prompt_caching`.
    pub prompt_caching: bool,
    /// The model's `body` and the policy's, for any other setting.
    pub body: Map<String, Value>,
    /// The same on each retry of this request, and different for any other.
    pub idempotency_key: String,
    /// The policy's `headers` and those that interceptors have added, with their names in lower case.
    pub headers: Vec<(String, String)>,
    /// Tells this model's signatures from any other's.
    pub(crate) origin: String,
}

impl Request {
    /// The [`Piece::Signature`] that this model gave with one of the `messages`.
    #[must_use]
    pub fn signature<'a>(&self, message: &'a Message) -> Option<&'a Value> {
        message.native.as_deref().filter(|native| native.origin == self.origin).map(|native| &native.data)
    }
}

/// A tool, as the model should see it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ToolDefinition {
    /// Its name.
    pub name: String,
    /// Its doc comment.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub parameters: Value,
}

/// What [`Provider::embed`] is asked.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct EmbedRequest {
    /// The model's `name`.
    pub model: String,
    /// At most the model's `batch_size` of texts, none of them empty.
    pub texts: Vec<String>,
    /// The policy's `dimensions`.
    pub dimensions: Option<u32>,
    /// The policy's `input_type`.
    pub input_type: Option<crate::InputType>,
    /// The policy's `headers` and those that interceptors have added, with their names in lower case.
    pub headers: Vec<(String, String)>,
    /// The model's `body` and the policy's, for any other setting.
    pub body: Map<String, Value>,
}

/// What [`Provider::embed`] gives. Vectors convert into one.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Embeddings {
    /// One for each text, in order.
    pub vectors: Vec<Vec<f32>>,
    /// The tokens that the request used.
    pub usage: Usage,
    /// The provider's name for the request.
    pub request_id: Option<String>,
}

impl From<Vec<Vec<f32>>> for Embeddings {
    fn from(vectors: Vec<Vec<f32>>) -> Self {
        Self { vectors, ..Self::default() }
    }
}

/// A model's turn, whole or as it is written.
pub struct Reply(pub(crate) BoxStream<'static, Result<Piece, Error>>);

impl Reply {
    /// A whole answer.
    pub fn text(text: impl Into<String>) -> Self {
        Self::pieces([Piece::Text(text.into()), Piece::End])
    }

    /// A whole turn, whose last piece is [`Piece::End`] or [`Piece::Truncated`].
    pub fn pieces(pieces: impl IntoIterator<Item = Piece>) -> Self {
        Self::stream(stream::iter(pieces.into_iter().map(Ok).collect::<Vec<_>>()))
    }

    /// A turn as it is written. A stream that ends before [`Piece::End`] or [`Piece::Truncated`] has failed.
    pub fn stream(pieces: impl Stream<Item = Result<Piece, Error>> + Send + 'static) -> Self {
        Self(pieces.boxed())
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply").finish_non_exhaustive()
    }
}

/// A piece of a [`Reply`]. Text, reasoning and tool calls count as tokens for the clocks, unless they are empty.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Piece {
    /// More of the answer.
    Text(String),
    /// More of the model's reasoning.
    Reasoning(String),
    /// The model has begun to think. It counts as a token, and until the next text or tool call, `timeout_thinking`
    /// bounds silence in place of `timeout_idle`.
    Thinking,
    /// What the provider wants back with this turn, such as signed reasoning: see [`Request::signature`]. It is kept in
    /// the journal and in `Answer::messages`.
    Signature(Value),
    /// One whole call of a tool. An id that is empty, or repeats one of this turn, is replaced.
    ToolCall(ToolCall),
    /// The tokens used so far, in place of any earlier count. Set cached and reasoning tokens in its fields.
    Usage(Usage),
    /// The provider's name for the request.
    RequestId(String),
    /// The provider's name for the exact model that is answering.
    ModelVersion(String),
    /// The turn is complete. Nothing after it is read.
    End,
    /// The token limit cut the turn off. Nothing after it is read.
    Truncated,
}
