//! An answer as it is written.

use std::convert::Infallible;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_core::Stream;
use futures_util::StreamExt as _;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::events::Events;
use crate::client::Inherited;
use crate::driver::{CompiledSchema, Sink};
use crate::{Answer, Approval, Attachment, Error, ToolOutcome};

/// One event of a [`Streamed`] answer, or of a [`StreamedList`](crate::StreamedList), whose elements are `I`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event<T, I = Infallible> {
    /// More of the answer, not yet validated. For structured output it is JSON text.
    Text(String),
    /// The next element of a [`StreamedList`](crate::StreamedList), whole and valid. Such a stream has no `Text`.
    Item(I),
    /// More of the model's reasoning, which is no part of the answer.
    Reasoning(String),
    /// Discard the text or items so far: a retry, a fallback, a re-ask, a later tool turn or a substitute answer
    /// follows.
    ///
    /// Without the `restart` key, plain text is taken back only between tool turns, and items never: a failure after
    /// them ends the stream with its error. The JSON of a structured answer is a preview, and can always start over.
    Restart,
    /// A tool has started.
    #[non_exhaustive]
    ToolStarted {
        /// The tool's name.
        name: String,
        /// Pairs this with its [`Event::ToolFinished`]. It is unique within one turn.
        id: String,
        /// The JSON that the tool gets, after repair.
        arguments: Value,
    },
    /// A tool has ended.
    #[non_exhaustive]
    ToolFinished {
        /// The tool's name.
        name: String,
        /// That of its [`Event::ToolStarted`].
        id: String,
        /// Whether it gave a result rather than an error.
        succeeded: bool,
        /// How it ended.
        outcome: ToolOutcome,
        /// Its result, or what went wrong.
        content: String,
        /// The images of its result.
        images: Vec<Attachment>,
    },
    /// A tool does not run, since its approval was denied or has expired.
    #[non_exhaustive]
    ToolDenied {
        /// The tool's name.
        name: String,
        /// The id of the model's call.
        id: String,
    },
    /// A tool waits for a person. After one of these for each request, the stream ends with `awaiting_approval`.
    AwaitingApproval(Approval),
    /// The validated answer. It is always the last event.
    Done(Answer<T>),
}

/// An answer as it is written: a [`Stream`] of [`Event`]s that ends with [`Event::Done`] or an error.
///
/// The call runs in a task of its own and never waits for the reader. Dropping the stream hangs up.
///
/// ```
/// use resilience_runtime::{Error, Event, Streamed, llm_call};
///
/// // `restart` lets another attempt take over in mid-answer, since `show` can clear its screen.
/// #[llm_call(model = "openai/gpt-6-luna", restart)]
/// async fn story(topic: &str) -> Result<Streamed<String>, Error> {
///     format!("Tell a story about {topic}.")
/// }
///
/// async fn show(screen: &mut String) -> Result<(), Error> {
///     let mut events = story("feta").await?;
///     while let Some(event) = events.next_event().await {
///         match event? {
///             Event::Text(more) => screen.push_str(&more),
///             Event::Restart => screen.clear(),
///             _ => {}
///         }
///     }
///     Ok(())
/// }
/// ```
#[must_use = "dropping the stream ends the call"]
pub struct Streamed<T> {
    events: Events<T, Infallible>,
    /// The text that the reader has been given since the last restart, if it is to be read as JSON.
    json: Option<(String, Arc<CompiledSchema>)>,
}

// No field is ever pinned.
impl<T> Unpin for Streamed<T> {}

impl<T> Streamed<T> {
    /// A stream of exactly these items, for early returns and tests.
    pub fn from_events(events: impl IntoIterator<Item = Result<Event<T>, Error>>) -> Self {
        let json = CompiledSchema::of::<Value>().ok().map(|schema| (String::new(), schema));
        Self { events: Events::exactly(events), json }
    }

    /// The next event, for callers who do not use a `StreamExt`.
    pub async fn next_event(&mut self) -> Option<Result<Event<T>, Error>> {
        self.next().await
    }

    /// Structured output as far as its text has been read from this stream; `None` until there is any.
    ///
    /// A string shows as far as it goes. A number, a key or an enum's value that is still being written is left out.
    /// Nothing is validated. Each call parses the text so far, so call it once for each frame rather than each event.
    #[must_use]
    pub fn json_so_far(&self) -> Option<Value> {
        let (text, schema) = self.json.as_ref()?;
        schema.reader.so_far(text)
    }

    /// [`Streamed::json_so_far`] as a type of your own, whose fields should be optional; `None` if it does not fit.
    #[must_use]
    pub fn so_far<P: DeserializeOwned>(&self) -> Option<P> {
        serde_json::from_value(self.json_so_far()?).ok()
    }
}

impl<T> Stream for Streamed<T> {
    type Item = Result<Event<T>, Error>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let item = std::task::ready!(self.events.poll(cx));
        match (&item, &mut self.json) {
            (Some(Ok(Event::Text(more))), Some((text, _))) => text.push_str(more),
            (Some(Ok(Event::Restart)), Some((text, _))) => text.clear(),
            _ => {}
        }
        Poll::Ready(item)
    }
}

impl<T: 'static> From<Answer<T>> for Streamed<T> {
    /// A stream that is over at once: the text, if `T` is `String`, and then the answer.
    fn from(answer: Answer<T>) -> Self {
        let text = (&answer.value as &dyn std::any::Any).downcast_ref::<String>().cloned();
        Self::from_events(text.map(Event::Text).into_iter().chain([Event::Done(answer)]).map(Ok))
    }
}

impl<T> fmt::Debug for Streamed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Streamed").finish_non_exhaustive()
    }
}

/// The reader's end of a streamed call that has not yet started.
pub struct PendingStream {
    pub(super) sink: Sink,
    pub(super) inherited: Inherited,
}

impl PendingStream {
    pub(super) fn new(sink: Sink, inherited: Inherited) -> Self {
        Self { sink, inherited }
    }

    /// Starts the call, and waits for its first event.
    ///
    /// # Errors
    ///
    /// If the call fails before it has any.
    pub async fn start<T: Send + 'static>(
        self,
        call: impl Future<Output = Result<Answer<T>, Error>> + Send + 'static,
    ) -> Result<Streamed<T>, Error> {
        let events = Events::start(self.sink.clone(), self.inherited, call).await?;
        Ok(Streamed { events, json: self.sink.schema().map(|schema| (String::new(), schema)) })
    }
}
