//! Where one server is, and how to make one connection to it.

use std::fmt::{self, Display};
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Cmd, FromRedisValue, RedisConnectionInfo, RedisError, RedisResult};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};
use tokio::sync::Mutex;
use tokio::task::AbortHandle;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};

use super::concurrent::first_success;
use super::url::Url;
use crate::tls::{client_config, read_authorities};
use crate::types::{Failure, Secret, excerpt};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Address {
    pub(super) host: String,
    pub(super) port: u16,
}

impl Address {
    /// An address that this server has given. One that knows no host for a node leaves it out, and means its own.
    pub(super) fn resolve(&self, host: &str, port: u16) -> Self {
        let host = if matches!(host, "" | "?") { &self.host } else { host.trim_matches(['[', ']']) };
        Self { host: host.to_owned(), port }
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

#[derive(Clone)]
pub(super) struct Endpoint {
    pub(super) address: Address,
    login: RedisConnectionInfo,
    /// The login is sent only if the server asks for one.
    login_is_optional: bool,
    tls: Option<Arc<Tls>>,
}

struct Tls {
    /// Trusted beside the system's.
    authorities: Vec<CertificateDer<'static>>,
    /// The first host of the URL.
    written_host: String,
    connector: OnceLock<TlsConnector>,
}

/// Closes its socket when dropped, even if a hung server still owes replies.
pub(super) struct Connection {
    pub(super) commands: MultiplexedConnection,
    /// This server holds the `format` key, which was checked on connecting.
    pub(super) checked_format: bool,
    /// How many writes that need a replica have been answered on this connection.
    pub(super) written: AtomicU64,
    /// Its holder is the one task that may send `WAIT`.
    pub(super) replicated: Mutex<Replicated>,
    driver: AbortHandle,
}

/// So many of a connection's writes are known to be on so many replicas.
#[derive(Default)]
pub(super) struct Replicated {
    pub(super) writes: u64,
    pub(super) replicas: usize,
}

impl Connection {
    pub(super) async fn query<T: FromRedisValue>(&self, command: &Cmd) -> RedisResult<T> {
        command.query_async(&mut self.commands.clone()).await
    }

    pub(super) fn is_closed(&self) -> bool {
        self.driver.is_finished()
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

impl Endpoint {
    /// The first host of `url`.
    pub(super) fn new(url: &Url, ca_file: Option<&str>) -> Result<Self, Failure> {
        if ca_file.is_some() && !url.tls {
            return Err(Failure::config(
                "the store has a `ca_file`, and its URL does not ask for TLS; write `rediss` in place of `redis`, or \
                 remove `ca_file`",
            ));
        }
        let authorities = ca_file.map(|path| read_authorities(Path::new(path))).transpose()?.unwrap_or_default();
        let address = url.hosts[0].clone();
        let tls = Tls { authorities, written_host: address.host.clone(), connector: OnceLock::new() };
        Ok(Self { address, login: url.login.clone(), login_is_optional: false, tls: url.tls.then(|| Arc::new(tls)) })
    }

    /// Another server of the same store.
    pub(super) fn at(&self, address: Address) -> Self {
        Self { address, ..self.clone() }
    }

    /// A Sentinel with no `login` of its own may need none, or the store's.
    pub(super) fn of_sentinel(&self, address: Address, login: Option<&RedisConnectionInfo>) -> Self {
        let (login_is_optional, login) = (login.is_none(), login.unwrap_or(&self.login).clone());
        Self { address, login, login_is_optional, tls: self.tls.clone() }
    }

    pub(super) fn failure(&self, cause: impl Display) -> Failure {
        let mut cause = cause.to_string();
        Secret::new(self.login.password().unwrap_or_default()).redact(&mut cause);
        Failure::store(format!("Redis store at {}: {}", self.address, excerpt(&cause, 400)))
    }

    pub(super) async fn connect(&self) -> RedisResult<Connection> {
        self.connect_to_any(lookup_host((self.address.host.as_str(), self.address.port)).await?).await
    }

    async fn connect_to_any(&self, addresses: impl Iterator<Item = SocketAddr>) -> RedisResult<Connection> {
        let attempts = addresses.map(|address| self.connect_to(address)).collect();
        first_success(attempts).await.map_err(|errors| {
            // What a server said, such as that the password is wrong, explains more than a closed port does.
            let cause = errors.into_iter().min_by_key(RedisError::is_io_error);
            cause.unwrap_or_else(|| io::Error::other("the host has no address").into())
        })
    }

    async fn connect_to(&self, address: SocketAddr) -> RedisResult<Connection> {
        match &self.tls {
            Some(tls) => self.log_in(tls.open(address, &self.address.host).await?).await,
            None => self.log_in(open_socket(address).await?).await,
        }
    }

    async fn log_in(&self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) -> RedisResult<Connection> {
        let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let login = if self.login_is_optional { RedisConnectionInfo::default() } else { self.login.clone() };
        let (commands, driver) = MultiplexedConnection::new_with_config(&login, stream, config).await?;
        let driver = tokio::spawn(driver).abort_handle();
        let (written, replicated) = Default::default();
        let connection = Connection { commands, checked_format: false, written, replicated, driver };
        if let Some(password) = self.login.password().filter(|_| self.login_is_optional)
            && connection.query::<()>(&redis::cmd("PING")).await.is_err_and(|error| error.code() == Some("NOAUTH"))
        {
            connection.query::<()>(redis::cmd("AUTH").arg(self.login.username()).arg(password)).await?;
        }
        Ok(connection)
    }
}

async fn open_socket(address: SocketAddr) -> io::Result<TcpStream> {
    let socket = TcpStream::connect(address).await?;
    socket.set_nodelay(true)?;
    Ok(socket)
}

impl Tls {
    async fn open(&self, address: SocketAddr, host: &str) -> io::Result<TlsStream<TcpStream>> {
        let is_ip = |host: &str| host.parse::<IpAddr>().is_ok();
        match self.handshake(open_socket(address).await?, host).await {
            // Clusters and Sentinels often announce bare addresses, while their certificates have the name in the URL.
            Err(_) if is_ip(host) && !is_ip(&self.written_host) => {
                self.handshake(open_socket(address).await?, &self.written_host).await
            }
            outcome => outcome,
        }
    }

    async fn handshake(&self, socket: TcpStream, host: &str) -> io::Result<TlsStream<TcpStream>> {
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let stream = async { self.connector()?.connect(name, socket).await };
        stream.await.map_err(|error| {
            io::Error::other(format!("TLS failed: {error}; for a private authority, set `ca_file` under `[store]`"))
        })
    }

    /// Reading the system's authorities is slow, so it is done once, on the I/O thread.
    fn connector(&self) -> io::Result<&TlsConnector> {
        if let Some(connector) = self.connector.get() {
            return Ok(connector);
        }
        let config = client_config(self.authorities.clone()).map_err(io::Error::other)?;
        Ok(self.connector.get_or_init(|| Arc::new(config).into()))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::time::timeout;

    use super::*;
    use crate::store::tests::redis::Server;

    #[tokio::test]
    #[ignore = "needs redis-server"]
    async fn a_silent_or_closed_address_does_not_hide_the_next() {
        let server = Server::start();
        let listen = || std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let (silent, closed) = (listen(), listen().local_addr().unwrap());
        let addresses = [silent.local_addr().unwrap(), closed, ([127, 0, 0, 1], server.port).into()];
        let endpoint = Endpoint::new(&Url::parse("redis", "localhost").unwrap(), None).unwrap();
        let connecting = timeout(Duration::from_secs(10), endpoint.connect_to_any(addresses.into_iter()));
        let mut connection = connecting.await.unwrap().unwrap();
        assert_eq!(redis::cmd("PING").query_async::<String>(&mut connection.commands).await.unwrap(), "PONG");
    }
}
