//! An open connection, with or without TLS.

use std::io;
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;

/// Probes keep a NAT from forgetting a connection while a model thinks, and find a dead one within 30 seconds.
const KEEPALIVE: TcpKeepalive =
    TcpKeepalive::new().with_time(Duration::from_secs(15)).with_interval(Duration::from_secs(5)).with_retries(3);

pub(super) trait Socket: AsyncRead + AsyncWrite + Send + Unpin {
    fn tcp(&self) -> &TcpStream;
}

impl Socket for TcpStream {
    fn tcp(&self) -> &TcpStream {
        self
    }
}

impl Socket for TlsStream<Box<dyn Socket>> {
    fn tcp(&self) -> &TcpStream {
        self.get_ref().0.tcp()
    }
}

pub(super) struct Connection {
    pub(super) socket: Box<dyn Socket>,
    pub(super) address: SocketAddr,
}

impl Connection {
    pub(super) async fn open(address: SocketAddr) -> io::Result<Self> {
        let tcp = TcpStream::connect(address).await?;
        // The connection works without either option.
        let _ = tcp.set_nodelay(true);
        let _ = SockRef::from(&tcp).set_tcp_keepalive(&KEEPALIVE);
        Ok(Self { socket: Box::new(tcp), address })
    }

    /// Whether the server has neither closed this idle connection nor written to it. It asks the kernel, since a runtime
    /// that was not running has not heard.
    pub(super) fn is_usable(&self) -> bool {
        let peeked = SockRef::from(self.socket.tcp()).peek(&mut [MaybeUninit::uninit()]);
        peeked.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    }
}
