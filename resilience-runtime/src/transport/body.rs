use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_core::Stream;
use futures_core::stream::BoxStream;
use hyper::body::{Body as _, Incoming};

use super::cause;
use super::exchange::Exchange;
use super::idle::Return;
use crate::types::Failure;

/// The bytes of a reply as they arrive. Reading to the end frees the connection for reuse; dropping earlier hangs up.
pub(crate) struct Body(Source);

enum Source {
    Http { incoming: Incoming, exchange: Box<Exchange>, back: Return },
    Stream(BoxStream<'static, Result<Bytes, Failure>>),
    Ended,
}

impl Body {
    pub(super) fn from_http(incoming: Incoming, exchange: Box<Exchange>, back: Return) -> Self {
        Self(Source::Http { incoming, exchange, back })
    }

    pub(crate) fn from_stream(stream: impl Stream<Item = Result<Bytes, Failure>> + Send + 'static) -> Self {
        Self(Source::Stream(Box::pin(stream)))
    }

    pub(super) fn of(only: Result<Bytes, Failure>) -> Self {
        Self::from_stream(futures_util::stream::iter([only]))
    }

    fn end(&mut self) {
        if let Source::Http { mut exchange, back, .. } = std::mem::replace(&mut self.0, Source::Ended)
            && exchange.go_idle()
        {
            back.put(exchange);
        }
    }
}

impl Stream for Body {
    type Item = Result<Bytes, Failure>;

    #[inline]
    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        loop {
            let (incoming, exchange) = match &mut self.0 {
                Source::Http { incoming, exchange, .. } => (incoming, exchange),
                Source::Stream(stream) => return stream.as_mut().poll_next(cx),
                Source::Ended => return Poll::Ready(None),
            };
            exchange.advance(cx);
            match ready!(Pin::new(&mut *incoming).poll_frame(cx)) {
                Some(Ok(frame)) => {
                    if incoming.is_end_stream() {
                        self.end();
                    }
                    if let Ok(bytes) = frame.into_data() {
                        return Poll::Ready(Some(Ok(bytes)));
                    }
                }
                Some(Err(error)) => {
                    self.0 = Source::Ended;
                    return Poll::Ready(Some(Err(cause::of_reading(error))));
                }
                None => self.end(),
            }
        }
    }
}
