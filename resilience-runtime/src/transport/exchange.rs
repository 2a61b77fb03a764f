//! HTTP on one connection, a request at a time. The caller's own task does the I/O, so dropping it hangs up at once.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::pin;
use std::task::{Context, Waker};

use bytes::Bytes;
use http::HeaderValue;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;

use super::cause;
use super::socket::{Connection, SharedSocket};
use crate::types::Failure;

pub(super) const AGENT: HeaderValue = HeaderValue::from_static(concat!("resilience/", env!("CARGO_PKG_VERSION")));

pub(super) type Outgoing = http::Request<Full<Bytes>>;
type Io = TokioIo<SharedSocket>;

/// It is kept between requests, since making its buffers anew for each one fragments the heap.
pub(super) struct Exchange {
    pub(super) address: SocketAddr,
    socket: SharedSocket,
    sender: http1::SendRequest<Full<Bytes>>,
    /// `None` once the connection can carry no more HTTP.
    protocol: Option<http1::Connection<Io, Full<Bytes>>>,
    /// What `protocol` left when it ended.
    remains: Option<http1::Parts<Io>>,
}

/// Why a request got no reply, and how far it came.
pub(super) struct Unanswered {
    pub(super) error: hyper::Error,
    pub(super) was_written: bool,
    pub(super) reply_had_begun: bool,
}

impl Exchange {
    pub(super) async fn on(Connection { socket, address }: Connection) -> Result<Box<Self>, Failure> {
        let socket = SharedSocket::new(socket);
        // With vectored writes, hyper is not ready for another request until all of this one's body has gone out.
        let handshake = http1::Builder::new().writev(true).handshake(TokioIo::new(socket.clone()));
        let (sender, protocol) = handshake.await.map_err(cause::of_reading)?;
        Ok(Box::new(Self { address, socket, sender, protocol: Some(protocol), remains: None }))
    }

    pub(super) async fn send(&mut self, request: Outgoing) -> Result<http::Response<Incoming>, Unanswered> {
        let mut reply = pin!(self.sender.try_send_request(request));
        let reply = poll_fn(|cx| {
            self.advance(cx);
            reply.as_mut().poll(cx)
        });
        reply.await.map_err(|mut error| Unanswered {
            was_written: error.take_message().is_none(),
            reply_had_begun: self.remains.as_ref().is_some_and(|parts| !parts.read_buf.is_empty()),
            error: error.into_error(),
        })
    }

    /// Reads and writes what it can. An error reaches whoever waits for the reply or its body.
    #[inline]
    pub(super) fn advance(&mut self, cx: &mut Context<'_>) {
        if self.protocol.as_mut().is_some_and(|protocol| protocol.poll_without_shutdown(cx).is_ready()) {
            self.remains = self.protocol.take().map(http1::Connection::into_parts);
        }
    }

    /// After the whole reply: whether it can take another request.
    pub(super) fn go_idle(&mut self) -> bool {
        // This finds bytes that follow the reply, and lets go of the caller's waker, which would keep its task's memory.
        self.advance(&mut Context::from_waker(Waker::noop()));
        self.protocol.is_some() && self.sender.is_ready()
    }

    pub(super) fn is_quiet(&self) -> bool {
        self.socket.is_quiet()
    }

    /// After a proxy has agreed to `CONNECT`: the way to the server.
    pub(super) fn into_tunnel(self) -> Option<Connection> {
        drop((self.protocol, self.remains));
        Some(Connection { socket: self.socket.into_inner()?, address: self.address })
    }
}
