//! Reads HTTP/1.1 requests, as far as a model's clients use the protocol.

use std::io;

use bytes::BytesMut;
use http::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderName, HeaderValue};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::net::tcp::ReadHalf;

use crate::testing::Request;

const LONGEST_HEAD: usize = 64 << 10;
const LONGEST_BODY: usize = 64 << 20;
const END_OF_HEAD: &[u8] = b"\r\n\r\n";

pub(super) enum Incoming {
    Request(Request),
    Refused(u16, &'static str),
}

/// `unread` carries over what was read past the end of a request.
pub(super) async fn next_request(socket: &mut TcpStream, unread: &mut BytesMut) -> io::Result<Incoming> {
    let head = loop {
        match memchr::memmem::find(unread, END_OF_HEAD) {
            Some(end) if end <= LONGEST_HEAD => break unread.split_to(end + END_OF_HEAD.len()),
            _ if unread.len() > LONGEST_HEAD => return Ok(Incoming::Refused(431, "the headers are over 64 KiB")),
            _ => read_more(socket, unread, 2048).await?,
        }
    };
    let Some((path, headers, length)) = parse_head(&head) else {
        return Ok(Incoming::Refused(400, "this is not an HTTP/1.1 request"));
    };
    if headers.contains_key(TRANSFER_ENCODING) {
        return Ok(Incoming::Refused(411, "send the body with a content-length"));
    }
    if length > LONGEST_BODY {
        return Ok(Incoming::Refused(413, "the body is over 64 MiB"));
    }
    while unread.len() < length {
        read_more(socket, unread, length - unread.len()).await?;
    }
    Ok(Incoming::Request(Request::new(path, headers, &unread.split_to(length))))
}

/// Resolves when the client closes the connection.
pub(super) async fn hang_up(reader: &mut ReadHalf<'_>) {
    // Bytes here are a pipelined request, whose sender is plainly still there.
    if let Ok(1..) = reader.peek(&mut [0]).await {
        std::future::pending().await
    }
}

async fn read_more(socket: &mut TcpStream, unread: &mut BytesMut, room: usize) -> io::Result<()> {
    unread.reserve(room);
    match socket.read_buf(unread).await? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        _ => Ok(()),
    }
}

/// The path, the headers and the length of the body.
fn parse_head(head: &[u8]) -> Option<(String, HeaderMap, usize)> {
    let mut lines = str::from_utf8(head).ok()?.trim().lines();
    let (_method, target) = lines.next()?.split_once(' ')?;
    let (path, _minor_version) = target.split_once(" HTTP/1.")?;
    let mut headers = HeaderMap::new();
    for line in lines {
        let (name, value) = line.split_once(':')?;
        headers.try_append(name.parse::<HeaderName>().ok()?, value.trim().parse::<HeaderValue>().ok()?).ok()?;
    }
    let length = headers.get(CONTENT_LENGTH).map_or(Some(0), |length| length.to_str().ok()?.parse().ok())?;
    Some((path.to_owned(), headers, length))
}
