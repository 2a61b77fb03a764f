use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_core::Stream;

use super::cause;
use crate::types::Failure;

/// The bytes of a reply as they arrive. Reading to the end frees the connection for reuse; dropping earlier hangs up.
pub(crate) struct Body(Source);

enum Source {
    Http(reqwest::Response),
    #[cfg(any(test, feature = "testing"))]
    Stream(futures_core::stream::BoxStream<'static, Result<Bytes, Failure>>),
}

impl Body {
    pub(super) fn from_http(response: reqwest::Response) -> Self {
        Self(Source::Http(response))
    }

    #[cfg(any(test, feature = "testing"))]
    pub(crate) fn from_stream(stream: impl Stream<Item = Result<Bytes, Failure>> + Send + 'static) -> Self {
        Self(Source::Stream(Box::pin(stream)))
    }
}

impl Stream for Body {
    type Item = Result<Bytes, Failure>;

    #[inline]
    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        match &mut self.0 {
            // `chunk` keeps no state of its own, so a new one for each poll loses nothing and saves a box.
            Source::Http(response) => {
                pin!(response.chunk()).poll(cx).map(|chunk| chunk.map_err(cause::of_reading).transpose())
            }
            #[cfg(any(test, feature = "testing"))]
            Source::Stream(stream) => stream.as_mut().poll_next(cx),
        }
    }
}
