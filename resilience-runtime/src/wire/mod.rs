//! The providers' protocols, as pure encoders and decoders: no I/O and no reads of the environment.
//!
//! `host` says where a request goes and how it is authenticated, `request` and `reply` how it is written and read, and
//! `capabilities` what the model can do. An [`Endpoint`] joins the three, once for each model. `refusal` corrects
//! the capabilities when the model turns an option down.
//!
//! It encodes [`ModelRequest`] into a request body, and makes a [`Decoder`]
//! for each response, which turns bytes into a [`Reply`] or a classified failure.

mod by_effort;
mod capabilities;
mod cut;
mod embedder;
mod endpoint;
mod errors;
mod host;
mod native;
mod nesting;
mod notices;
mod refusal;
mod reply;
mod request;
mod schema;
#[cfg(test)]
mod tests;
mod vendor;

pub(crate) use endpoint::Endpoint;
pub(crate) use errors::allowances;
pub(crate) use host::Cloud;
pub(crate) use notices::Notices;
pub(crate) use refusal::Lesson;
pub(crate) use reply::Decoder;
pub(crate) use request::merge;
pub(crate) use schema::Shape;

use resilience_policy::{Parameters, ToolChoice};

use crate::types::{Adaptations, Generation, Message, Native, Prefix, ToolCall};

/// How much of a provider's own words a message keeps. It is cut shorter once secrets have been removed from it.
const EXCERPT: usize = 2000;

/// A tool as the model sees it.
#[derive(Clone, Copy)]
pub(crate) struct ToolSpec<'a> {
    pub(crate) name: &'a str,
    pub(crate) description: &'a str,
    pub(crate) parameters: &'a Shape,
}

/// One turn of a model, in no provider's dialect.
#[derive(Clone, Copy, Default)]
pub(crate) struct ChatRequest<'a> {
    pub(crate) system: Option<&'a str>,
    pub(crate) messages: &'a [Message],
    pub(crate) prefix: Option<Prefix>,
    pub(crate) parameters: &'a Parameters,
    pub(crate) output: Option<&'a Shape>,
    pub(crate) tools: &'a [ToolSpec<'a>],
    pub(crate) tool_use: ToolUse<'a>,
}

/// How the model may use its tools in one turn.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct ToolUse<'a> {
    /// `None` leaves it to the model.
    pub(crate) choice: Option<&'a ToolChoice>,
    pub(crate) one_at_a_time: bool,
}

/// What one request is for.
#[derive(Clone, Copy)]
pub(crate) enum ModelRequest<'a> {
    Chat(ChatRequest<'a>),
    Embed { texts: &'a [String], dimensions: Option<u32>, parameters: &'a Parameters },
}

impl<'a> ModelRequest<'a> {
    pub(crate) fn parameters(&self) -> &'a Parameters {
        let (Self::Chat(ChatRequest { parameters, .. }) | Self::Embed { parameters, .. }) = self;
        parameters
    }
}

/// An encoded request.
#[derive(Clone, Debug)]
pub(crate) struct RequestBody {
    pub(crate) bytes: bytes::Bytes,
    pub(crate) adaptations: Adaptations,
}

/// The most that one request for embeddings may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BatchLimits {
    pub(crate) texts: usize,
    pub(crate) bytes: usize,
}

/// What a piece of a response's body brought.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct DecodeProgress {
    /// It held real output (text, reasoning or tool arguments, beyond white space), or opened or closed a block in
    /// which the model may work in silence.
    pub(crate) token: bool,
    /// Such a block is open now: a reasoning item, a thinking block, or a tool call whose arguments may be held back.
    pub(crate) thinking: bool,
    pub(crate) phase: Phase,
}

/// How far a stream has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Phase {
    #[default]
    Open,
    /// The finish reason has arrived, and usage may follow.
    Complete,
    /// The end marker has arrived.
    Ended,
}

/// A response that arrived whole.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Reply {
    pub(crate) text: String,
    pub(crate) reasoning: String,
    /// Where in `text` the final answer starts, after any commentary.
    pub(crate) answer_from: usize,
    pub(crate) calls: Vec<ToolCall>,
    /// Belongs in the message that records this turn. Only a turn with calls has it.
    pub(crate) native: Option<Box<Native>>,
    pub(crate) stop: Stop,
    pub(crate) generation: Generation,
    pub(crate) vectors: Vec<Vec<f32>>,
}

/// Why the model stopped.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Stop {
    #[default]
    Done,
    Length,
    /// A filter or a refusal, with the reason given.
    Filtered(String),
}
