//! The fake on a loopback port.

mod answer;
#[cfg(test)]
mod tests;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::AsyncWriteExt as _;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::{JoinHandle, JoinSet};

use self::answer::answer;
use super::FakeModel;

/// Room for a burst of connects. The system lowers it to its own limit.
const BACKLOG: u32 = 16_384;
const LONGEST_HEAD: usize = 64 << 10;
const MOST_HEADERS: usize = 1000;
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(10);

/// A [`FakeModel`] serving HTTP/1.1 on a loopback port. Dropping it closes the port and every connection.
#[derive(Debug)]
#[must_use = "the server stops when dropped"]
pub struct Server {
    address: SocketAddr,
    connections: Arc<AtomicUsize>,
    accepting: JoinHandle<()>,
}

impl Server {
    pub(super) fn start(fake: FakeModel) -> io::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let listener = socket.listen(BACKLOG)?;
        let address = listener.local_addr()?;
        let connections = Arc::<AtomicUsize>::default();
        let accepting = tokio::spawn(accept(listener, fake, connections.clone()));
        Ok(Self { address, connections, accepting })
    }

    /// `http://127.0.0.1:PORT/v1`: the base URL for OpenAI and compatible providers.
    pub fn base_url(&self) -> String {
        format!("{}/v1", self.origin())
    }

    /// `http://127.0.0.1:PORT`: the base URL for Anthropic, Gemini, Bedrock and Vertex AI.
    pub fn origin(&self) -> String {
        format!("http://{}", self.address)
    }

    /// How many connections it has accepted so far, closed ones included.
    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::Relaxed)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}

async fn accept(listener: TcpListener, fake: FakeModel, connections: Arc<AtomicUsize>) {
    let mut serving = JoinSet::new();
    loop {
        match listener.accept().await {
            Ok((socket, _)) => {
                connections.fetch_add(1, Ordering::Relaxed);
                serving.spawn(serve(socket, fake.clone()));
            }
            // Most likely out of file descriptors, until some connection closes.
            Err(_) => tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await,
        }
        while serving.try_join_next().is_some() {}
    }
}

/// Serves one connection until either side ends it.
async fn serve(mut socket: TcpStream, fake: FakeModel) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut http = http1::Builder::new();
    // Without vectored writes hyper would copy each chunk, and drop it before it is written.
    http.writev(true).auto_date_header(false).max_header_size(LONGEST_HEAD).max_headers(MOST_HEADERS);
    let service = service_fn(|request| answer(fake.clone(), request));
    // Most errors are scripted, and hyper has answered a request that it could not read.
    let _ = http.serve_connection(TokioIo::new(&mut socket), service).await;
    // Closing with bytes unread resets the connection, which could lose a refusal.
    let _ = socket.shutdown().await;
    tokio::io::copy(&mut socket, &mut tokio::io::sink()).await.map(drop)
}
