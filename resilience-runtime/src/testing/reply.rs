use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderName, HeaderValue};
use serde::Serialize;

/// What a [`FakeModel`](super::FakeModel) does with one request: an answer or a fault, and how it is delivered.
///
/// A reply that cannot be sent as written, such as one with a malformed header, becomes a 400 that says why, so that
/// no retry or fallback hides the slip.
///
/// ```
/// # use std::time::Duration;
/// # use resilience_runtime::testing::Reply;
/// let slow = Reply::text("Shakshuka").after(Duration::from_secs(2));
/// let broken = Reply::text("Shakshuka").cut();
/// let limited = Reply::status(429).retry_after(Duration::from_secs(3));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Reply {
    pub(super) content: Content,
    pub(super) calls: Vec<(Arc<str>, Arc<str>)>,
    pub(super) reasoning: Option<Arc<str>>,
    pub(super) truncated: bool,
    pub(super) usage: Option<(u64, u64)>,
    pub(super) after: Duration,
    pub(super) gap: Duration,
    pub(super) chunks: Option<usize>,
    pub(super) ending: Ending,
    pub(super) retry_after: Option<Duration>,
    pub(super) headers: Vec<(HeaderName, HeaderValue)>,
}

#[derive(Clone, Debug)]
pub(super) enum Content {
    Text(Arc<str>),
    Refusal(Arc<str>),
    Embeddings(Arc<[Vec<f32>]>),
    Status(u16),
    Quota,
    /// A mistake in the script, to be reported under this status.
    Mistake(u16, Arc<str>),
    Raw(u16, Bytes),
    Hang,
    KeepAlives,
    Disconnect,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Ending {
    Complete,
    Stall,
    Cut,
    Fail,
    Endless,
}

/// Answers.
impl Reply {
    /// An answer with this text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::of(Content::Text(text.into().into()))
    }

    /// An answer whose text is this value as JSON.
    pub fn json(value: &(impl Serialize + ?Sized)) -> Self {
        match serde_json::to_string(value) {
            Ok(json) => Self::text(json),
            Err(error) => Self::mistake(format_args!("the value of `Reply::json` is not JSON: {error}")),
        }
    }

    /// A turn that calls one tool.
    pub fn tool_call(name: &str, arguments: impl Serialize) -> Self {
        Self::text("").and_tool_call(name, arguments)
    }

    /// Adds a tool call to the turn, after its text and its other calls.
    pub fn and_tool_call(self, name: &str, arguments: impl Serialize) -> Self {
        match serde_json::to_string(&arguments) {
            Ok(json) => self.calling(name, &json),
            Err(error) => Self::mistake(format_args!("the arguments for the tool `{name}` are not JSON: {error}")),
        }
    }

    /// A tool call whose arguments are this very text, valid JSON or not. Where the protocol embeds arguments as an
    /// object, text that does not parse is sent as a string.
    pub fn raw_tool_call(name: &str, arguments: &str) -> Self {
        Self::text("").calling(name, arguments)
    }

    /// The model declines, in these words.
    pub fn refusal(text: impl Into<String>) -> Self {
        Self::of(Content::Refusal(text.into().into()))
    }

    /// The answer to an embeddings request: one vector for each input.
    pub fn embeddings(vectors: impl IntoIterator<Item = impl Into<Vec<f32>>>) -> Self {
        Self::of(Content::Embeddings(vectors.into_iter().map(Into::into).collect()))
    }

    /// Reasoning that comes before the answer, signed where the protocol signs it.
    pub fn reasoning(self, text: impl Into<String>) -> Self {
        Self { reasoning: Some(text.into().into()), ..self }
    }

    /// Marks the answer as cut off by the token limit. The text is sent as given.
    pub fn truncated(self) -> Self {
        Self { truncated: true, ..self }
    }

    /// The token counts to report. By default, one for every four bytes of the request and of the answer.
    pub fn usage(self, input: u64, output: u64) -> Self {
        Self { usage: Some((input, output)), ..self }
    }
}

/// Faults.
impl Reply {
    /// This HTTP status, with the error body that the provider usually sends with it: 429 is a rate limit, 404 an
    /// unknown model, 401 a bad key, 503 and 529 an overload.
    pub fn status(status: u16) -> Self {
        Self::with_status(status, Content::Status(status))
    }

    /// The account's quota is spent.
    pub fn quota() -> Self {
        Self::of(Content::Quota)
    }

    /// Exactly this response, whatever was asked.
    pub fn raw(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self::with_status(status, Content::Raw(status, body.into().into())).header("content-type", content_type)
    }

    /// Takes the request and never sends anything.
    pub fn hang() -> Self {
        Self::of(Content::Hang)
    }

    /// A 200 that sends a keep-alive after every [`gap`](Self::gap), 100 ms by default, and never a token.
    pub fn keep_alives() -> Self {
        Self::of(Content::KeepAlives)
    }

    /// Closes the connection without a response.
    pub fn disconnect() -> Self {
        Self::of(Content::Disconnect)
    }

    /// Goes silent half-way, with the connection open.
    pub fn stall(self) -> Self {
        Self { ending: Ending::Stall, ..self }
    }

    /// Drops the connection half-way.
    pub fn cut(self) -> Self {
        Self { ending: Ending::Cut, ..self }
    }

    /// Sends an overload error event half-way. When no stream was asked for, the error is the body of a 200.
    pub fn fail_midway(self) -> Self {
        Self { ending: Ending::Fail, ..self }
    }

    /// Never finishes: more text follows after every [`gap`](Self::gap) or, with none, as fast as it is read.
    pub fn endless(self) -> Self {
        Self { ending: Ending::Endless, ..self }
    }
}

/// Delivery.
impl Reply {
    /// Waits this long before the first token of a stream, or before the status of any other response.
    pub fn after(self, delay: Duration) -> Self {
        Self { after: delay, ..self }
    }

    /// Waits this long between two [chunks](Self::chunks).
    pub fn gap(self, gap: Duration) -> Self {
        Self { gap, ..self }
    }

    /// Streams the text, the reasoning and each tool's arguments in this many pieces, or fewer if they are short; four
    /// by default. Any other body is one piece by default.
    pub fn chunks(self, count: usize) -> Self {
        Self { chunks: Some(count.max(1)), ..self }
    }

    /// Asks the client to wait this long, in the provider's own way.
    pub fn retry_after(self, wait: Duration) -> Self {
        Self { retry_after: Some(wait), ..self }
    }

    /// Sets a response header, replacing any that the fake would send under that name.
    pub fn header(mut self, name: &str, value: impl AsRef<str>) -> Self {
        let (Ok(name), Ok(value)) = (name.parse(), value.as_ref().parse()) else {
            return Self::mistake(format_args!("the header {name:?} has a character that HTTP does not allow"));
        };
        self.headers.push((name, value));
        self
    }
}

impl Reply {
    pub(super) fn of(content: Content) -> Self {
        Self {
            content,
            calls: Vec::new(),
            reasoning: None,
            truncated: false,
            usage: None,
            after: Duration::ZERO,
            gap: Duration::ZERO,
            chunks: None,
            ending: Ending::Complete,
            retry_after: None,
            headers: Vec::new(),
        }
    }

    pub(super) fn mistake(what: impl std::fmt::Display) -> Self {
        Self::of(Content::Mistake(400, format!("FakeModel: {what}").into()))
    }

    fn with_status(status: u16, content: Content) -> Self {
        match status {
            200..=999 => Self::of(content),
            _ => Self::mistake(format_args!("{status} is no final HTTP status; script one from 200 to 999")),
        }
    }

    fn calling(mut self, name: &str, arguments: &str) -> Self {
        self.calls.push((name.into(), arguments.into()));
        self
    }
}
