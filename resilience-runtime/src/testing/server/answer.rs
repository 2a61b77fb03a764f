//! Hands one HTTP request to the fake, and plays its reply.

use std::io;

use bytes::Bytes;
use futures_util::{StreamExt as _, TryStreamExt as _, stream};
use http::header::{CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{HeaderValue, Response, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt as _, Full, StreamBody};
use hyper::body::{Body as _, Frame, Incoming};
use tokio::sync::watch;

use crate::testing::playback::{Dropped, Head, Playback};
use crate::testing::{FakeModel, Request};

const LONGEST_BODY: u64 = 64 << 20;

type Body = UnsyncBoxBody<Bytes, io::Error>;

/// An error, scripted or real, closes the connection.
pub(super) async fn answer(fake: FakeModel, request: http::Request<Incoming>) -> io::Result<Response<Body>> {
    let (head, body) = request.into_parts();
    match body.size_hint().exact() {
        None => return Ok(refusal(StatusCode::LENGTH_REQUIRED, "send the body with a content-length")),
        Some(..=LONGEST_BODY) => {}
        Some(_) => return Ok(refusal(StatusCode::PAYLOAD_TOO_LARGE, "the body is over 64 MiB")),
    }
    let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
    let mut playback = fake.receive(Request::new(head.uri.to_string(), head.headers, &body));

    let length = playback.whole_length();
    let Head { status, mut headers } = playback.head().await?;
    headers.remove(TRANSFER_ENCODING);
    match length {
        Some(length) => headers.insert(CONTENT_LENGTH, length.into()),
        None => headers.remove(CONTENT_LENGTH),
    };
    let mut response = Response::new(play(playback));
    *response.status_mut() = StatusCode::from_u16(status).map_err(io::Error::other)?;
    *response.headers_mut() = headers;
    Ok(response)
}

fn play(playback: Playback) -> Body {
    let chunks = stream::unfold((playback, watch::Sender::new(())), |(mut playback, unsent)| async {
        let chunk = match playback.next().await? {
            Ok(bytes) => Ok(Bytes::from_owner(Unsent { bytes, _until_written: unsent.subscribe() })),
            // On an error hyper discards what it has not written, and a reply must break off where its script says.
            Err(dropped) => {
                tokio::task::yield_now().await;
                unsent.closed().await;
                Err(io::Error::from(dropped))
            }
        };
        Some((chunk, (playback, unsent)))
    });
    StreamBody::new(chunks.fuse().map_ok(Frame::data)).boxed_unsync()
}

/// A chunk, which hyper drops once it has written it.
struct Unsent {
    bytes: Bytes,
    _until_written: watch::Receiver<()>,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

fn refusal(status: StatusCode, why: &str) -> Response<Body> {
    let body = Full::from(format!("FakeModel: {why}\n")).map_err(|never| match never {});
    let mut response = Response::new(body.boxed_unsync());
    *response.status_mut() = status;
    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    response
}

impl From<Dropped> for io::Error {
    fn from(Dropped: Dropped) -> Self {
        io::ErrorKind::ConnectionAborted.into()
    }
}
