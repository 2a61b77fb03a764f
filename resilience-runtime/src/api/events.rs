//! The reader's end of a call that runs in a task of its own.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::task::{Context, Poll};

use futures_util::FutureExt as _;
use tokio::task::JoinHandle;
use tracing::Instrument as _;

use super::Event;
use crate::client::Inherited;
use crate::driver::{Sink, StreamItem};
use crate::{Answer, Error, ErrorKind, ToolCall, ToolResult};

pub(super) struct Events<T, I> {
    /// The events before the sink's items: a live call's first one, or all of a stream that was made by hand.
    head: VecDeque<Result<Event<T, I>, Error>>,
    sink: Sink,
    call: Option<JoinHandle<Result<Answer<T>, Error>>>,
    /// The call's result, which comes after the sink's items.
    last: Option<Result<Answer<T>, Error>>,
}

impl<T, I> Events<T, I> {
    pub(super) fn exactly(events: impl IntoIterator<Item = Result<Event<T, I>, Error>>) -> Self {
        Self { head: events.into_iter().collect(), sink: Sink::default(), call: None, last: None }
    }
}

impl<T, I: 'static> Events<T, I> {
    /// Starts the call, and waits for its first event.
    pub(super) async fn start(
        sink: Sink,
        inherited: Inherited,
        call: impl Future<Output = Result<Answer<T>, Error>> + Send + 'static,
    ) -> Result<Self, Error>
    where
        T: Send + 'static,
    {
        // Its own task, so that the deadline frees the connection and the permits even if nobody is reading.
        let call = tokio::spawn(inherited.around(call).in_current_span());
        let mut events = Self { head: VecDeque::new(), sink, call: Some(call), last: None };
        let first = poll_fn(|cx| events.poll(cx)).await.transpose()?;
        events.head.reserve_exact(1);
        events.head.extend(first.map(Ok));
        Ok(events)
    }

    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Event<T, I>, Error>>> {
        if let Some(item) = self.head.pop_front() {
            return Poll::Ready(Some(item));
        }
        if self.call.is_none() && self.last.is_none() {
            return Poll::Ready(None);
        }
        // The call is polled first. Otherwise an item could arrive after the sink was found empty, and be lost.
        if let Some(Poll::Ready(joined)) = self.call.as_mut().map(|call| call.poll_unpin(cx)) {
            self.call = None;
            self.last = Some(joined.unwrap_or_else(|stopped| match stopped.try_into_panic() {
                Ok(hook_panic) => std::panic::resume_unwind(hook_panic),
                Err(_) => Err(Error::new(ErrorKind::Connection, "the runtime that made the call has shut down")),
            }));
        }
        match std::iter::from_fn(|| self.sink.take(cx)).find_map(event) {
            Some(event) => Poll::Ready(Some(Ok(event))),
            None => self.last.take().map_or(Poll::Pending, |last| Poll::Ready(Some(last.map(Event::Done)))),
        }
    }
}

fn event<T, I: 'static>(item: StreamItem) -> Option<Event<T, I>> {
    Some(match item {
        StreamItem::Text(text) => Event::Text(text),
        StreamItem::Item(item) => Event::Item(*item.downcast().ok()?),
        StreamItem::Reasoning(text) => Event::Reasoning(text),
        StreamItem::Restart => Event::Restart,
        StreamItem::ToolStarted(started) => {
            let (ToolCall { name, id, .. }, arguments) = *started;
            Event::ToolStarted { name, id, arguments }
        }
        StreamItem::ToolFinished(result, outcome) => {
            let ToolResult { name, id, content, is_error, images } = *result;
            Event::ToolFinished { name, id, succeeded: !is_error, outcome, content, images }
        }
        StreamItem::ToolDenied(call) => Event::ToolDenied { name: call.name, id: call.id },
        StreamItem::AwaitingApproval(approval) => Event::AwaitingApproval(*approval),
    })
}

impl<T, I> Drop for Events<T, I> {
    fn drop(&mut self) {
        if let Some(call) = &self.call {
            call.abort();
        }
    }
}
