//! Writes HTTP/1.1 responses.

use std::io::{self, Write};

use http::StatusCode;
use http::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::net::tcp::WriteHalf;

use crate::testing::playback::{Dropped, Head, Playback};

/// Chunks that are due together share a write, up to this size.
const BATCH: usize = 64 << 10;

/// Plays one reply. After an error, scripted or real, the connection must be closed.
pub(super) async fn play(socket: &mut WriteHalf<'_>, mut playback: Playback) -> io::Result<()> {
    let length = playback.whole_length();
    let mut out = encode_head(&playback.head().await?, length)?;
    loop {
        if !playback.is_ready() || out.len() >= BATCH {
            socket.write_all(&out).await?;
            out.clear();
        }
        let Some(bytes) = playback.next().await.transpose()? else { break };
        if length.is_some() {
            out.extend_from_slice(&bytes);
        } else {
            write!(out, "{:x}\r\n", bytes.len())?;
            out.extend_from_slice(&bytes);
            out.extend_from_slice(b"\r\n");
        }
    }
    if length.is_none() {
        out.extend_from_slice(b"0\r\n\r\n");
    }
    socket.write_all(&out).await
}

/// Turns away a request that could not be read, and ends the connection.
pub(super) async fn refuse(socket: &mut TcpStream, status: u16, why: &str) -> io::Result<()> {
    let response = format!("HTTP/1.1 {status} Refused\r\nconnection: close\r\n\r\nFakeModel: {why}\n");
    socket.write_all(response.as_bytes()).await?;
    socket.shutdown().await?;
    // Closing with bytes unread resets the connection, which could lose the response.
    tokio::io::copy(socket, &mut tokio::io::sink()).await.map(drop)
}

fn encode_head(head: &Head, length: Option<usize>) -> io::Result<Vec<u8>> {
    let reason = StatusCode::from_u16(head.status).ok().and_then(|status| status.canonical_reason());
    let mut out = format!("HTTP/1.1 {} {}\r\n", head.status, reason.unwrap_or("Unknown")).into_bytes();
    for (name, value) in head.headers.iter().filter(|&(name, _)| name != CONTENT_LENGTH && name != TRANSFER_ENCODING) {
        for part in [name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"] {
            out.extend_from_slice(part);
        }
    }
    match length {
        Some(length) => write!(out, "content-length: {length}\r\n\r\n")?,
        None => write!(out, "transfer-encoding: chunked\r\n\r\n")?,
    }
    Ok(out)
}

impl From<Dropped> for io::Error {
    fn from(Dropped: Dropped) -> Self {
        io::ErrorKind::ConnectionAborted.into()
    }
}
