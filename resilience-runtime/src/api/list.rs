//! A list, item by item.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_core::Stream;
use futures_util::StreamExt as _;
use serde::de::DeserializeOwned;

use super::events::Events;
use super::{Event, PendingStream};
use crate::{Answer, Error};

/// A list as it is written: a [`Stream`] that gives each element as an [`Event::Item`], and ends with [`Event::Done`]
/// or an error. The call is one for a `Vec<T>`, and otherwise runs as that of a [`Streamed`](crate::Streamed) does.
///
/// An item is given once it is whole, has passed its schema and is a `T`. At `Done`, the items since the last
/// [`Event::Restart`] are exactly the answer's list. Without the `restart` key there is no such event: a failure after
/// the first item ends the stream with its error. `validate` sees the whole list, so it runs after the items were
/// given.
///
/// ```
/// use resilience_runtime::{Error, Event, StreamedList, llm_call};
///
/// #[llm_call(model = "openai/gpt-6-luna")]
/// async fn dinners(fridge: &str) -> Result<StreamedList<String>, Error> {
///     format!("Name twenty dinners made from: {fridge}")
/// }
///
/// async fn print_dinners() -> Result<(), Error> {
///     let mut events = dinners("eggs, feta").await?;
///     while let Some(event) = events.next_event().await {
///         if let Event::Item(dinner) = event? {
///             println!("{dinner}");
///         }
///     }
///     Ok(())
/// }
/// ```
#[must_use = "dropping the stream ends the call"]
pub struct StreamedList<T> {
    events: Events<Vec<T>, T>,
    /// How many items the reader has been given since the last restart.
    given: usize,
    /// The answer, while the reader is given those of its items that did not come early.
    answer: Option<Answer<Vec<T>>>,
}

// No field is ever pinned.
impl<T> Unpin for StreamedList<T> {}

impl<T: Clone + 'static> StreamedList<T> {
    /// A stream of these events, for early returns and tests. Items that only its `Done` has are given before that.
    pub fn from_events(events: impl IntoIterator<Item = Result<Event<Vec<T>, T>, Error>>) -> Self {
        Self { events: Events::exactly(events), given: 0, answer: None }
    }

    /// The next event, for callers who do not use a `StreamExt`.
    pub async fn next_event(&mut self) -> Option<Result<Event<Vec<T>, T>, Error>> {
        self.next().await
    }
}

impl<T: Clone + 'static> Stream for StreamedList<T> {
    type Item = Result<Event<Vec<T>, T>, Error>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        let mut event = match this.answer.take() {
            Some(answer) => Some(Ok(Event::Done(answer))),
            None => ready!(this.events.poll(cx)),
        };
        if let Some(Ok(Event::Done(answer))) = &event
            && let Some(late) = answer.value.get(this.given).cloned()
            && let Some(Ok(Event::Done(answer))) = event.replace(Ok(Event::Item(late)))
        {
            this.answer = Some(answer);
        }
        match &event {
            Some(Ok(Event::Item(_))) => this.given += 1,
            Some(Ok(Event::Restart)) => this.given = 0,
            _ => {}
        }
        Poll::Ready(event)
    }
}

impl<T: Clone + 'static> From<Answer<Vec<T>>> for StreamedList<T> {
    /// A stream that is over at once: each item, and then the answer.
    fn from(answer: Answer<Vec<T>>) -> Self {
        Self::from_events([Ok(Event::Done(answer))])
    }
}

impl<T> fmt::Debug for StreamedList<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamedList").finish_non_exhaustive()
    }
}

/// The reader's end of a call for a list that has not yet started.
pub struct PendingList(pub(crate) PendingStream);

impl PendingList {
    /// Starts the call, and waits for its first event.
    ///
    /// # Errors
    ///
    /// If the call fails before it has any.
    pub async fn start<T: DeserializeOwned + Send + 'static>(
        self,
        call: impl Future<Output = Result<Answer<Vec<T>>, Error>> + Send + 'static,
    ) -> Result<StreamedList<T>, Error> {
        let PendingStream { sink, inherited } = self.0;
        sink.give_items(|list| Some(Box::new(list.deserialize::<Vec<T>>().ok()?.pop()?)));
        Ok(StreamedList { events: Events::start(sink, inherited, call).await?, given: 0, answer: None })
    }
}
