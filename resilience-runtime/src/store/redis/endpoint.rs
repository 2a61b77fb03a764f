//! Where the server is, and how to make one connection to it.

use std::fmt::Display;
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use futures_util::StreamExt as _;
use futures_util::stream::FuturesUnordered;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, ConnectionAddr, IntoConnectionInfo, RedisConnectionInfo, RedisError, RedisResult};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};
use tokio::sync::Mutex;
use tokio::task::AbortHandle;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};

use crate::types::{Failure, Secret, excerpt};

/// How long one address of a host has before the next is tried as well.
const NEXT_ADDRESS_AFTER: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub(in crate::store) struct Endpoint {
    host: String,
    port: u16,
    login: RedisConnectionInfo,
    tls: bool,
    /// Trusted instead of the system's authorities.
    ca_file: Option<PathBuf>,
}

/// Closes its socket when dropped, even if a hung server still owes replies.
pub(super) struct Connection {
    pub(super) commands: MultiplexedConnection,
    /// How many writes that need a replica have been answered on this connection.
    pub(super) written: AtomicU64,
    /// How many of those a replica is known to have. Its holder is the one task that may send `WAIT`.
    pub(super) replicated: Mutex<u64>,
    driver: AbortHandle,
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

impl Endpoint {
    /// `address` is the URL after its scheme.
    pub(in crate::store) fn parse(
        address: &str,
        tls: bool,
        env: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, Failure> {
        // A bare `?` or `#` in a password would turn the start of it into a host or port, which errors show.
        let info = format!("redis://{address}").into_connection_info().ok().filter(|_| !address.contains(['?', '#']));
        let Some((ConnectionAddr::Tcp(host, port), login)) = info.as_ref().map(|i| (i.addr(), i.redis_settings()))
        else {
            return Err(Failure::config(
                "the store's URL must have the form `redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]`, with no \
                 options, and with any `/`, `?` or `#` in the password percent-encoded",
            ));
        };
        let ca_file = env("SSL_CERT_FILE").filter(|path| !path.is_empty()).map(PathBuf::from);
        Ok(Self { host: host.clone(), port: *port, login: login.clone(), tls, ca_file })
    }

    pub(super) fn failure(&self, cause: impl Display) -> Failure {
        let mut cause = cause.to_string();
        Secret::new(self.login.password().unwrap_or_default()).redact(&mut cause);
        Failure::store(format!("Redis store at {}:{}: {}", self.host, self.port, excerpt(&cause, 400)))
    }

    pub(super) async fn connect(&self) -> RedisResult<Connection> {
        self.connect_to_any(lookup_host((self.host.as_str(), self.port)).await?).await
    }

    /// The first address to let us log in. The attempts overlap, so that a silent one does not hide the others.
    async fn connect_to_any(&self, mut addresses: impl Iterator<Item = SocketAddr>) -> RedisResult<Connection> {
        let (mut attempts, mut cause) = (FuturesUnordered::new(), None::<RedisError>);
        loop {
            attempts.extend(addresses.next().map(|address| self.connect_to(address)));
            match timeout(NEXT_ADDRESS_AFTER, attempts.next()).await {
                Ok(Some(Ok(connection))) => return Ok(connection),
                // What a server said, such as that the password is wrong, explains more than a closed port does.
                Ok(Some(Err(error))) => cause = cause.filter(|earlier| !earlier.is_io_error()).or(Some(error)),
                Ok(None) => return Err(cause.unwrap_or_else(|| io::Error::other("the host has no address").into())),
                Err(_) => {}
            }
        }
    }

    async fn connect_to(&self, address: SocketAddr) -> RedisResult<Connection> {
        let socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        if !self.tls {
            return self.log_in(socket).await;
        }
        let name = ServerName::try_from(self.host.clone()).map_err(io::Error::other)?;
        let stream = self.tls_connector()?.connect(name, socket).await.map_err(|error| {
            io::Error::other(format!("TLS failed: {error}; for a private authority, set SSL_CERT_FILE"))
        })?;
        self.log_in(stream).await
    }

    async fn log_in(&self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) -> RedisResult<Connection> {
        let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let (commands, driver) = MultiplexedConnection::new_with_config(&self.login, stream, config).await?;
        Ok(Connection {
            commands,
            written: 0.into(),
            replicated: 0.into(),
            driver: tokio::spawn(driver).abort_handle(),
        })
    }

    /// The redis crate's own TLS asks rustls for its default provider, which panics in a build that has two.
    fn tls_connector(&self) -> io::Result<TlsConnector> {
        let found = match &self.ca_file {
            Some(file) => rustls_native_certs::load_certs_from_paths(Some(file), None),
            None => rustls_native_certs::load_native_certs(),
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(found.certs);
        if roots.is_empty() {
            return Err(io::Error::other("found no certificate to trust; point SSL_CERT_FILE at a PEM file of them"));
        }
        let installed = crypto::CryptoProvider::get_default().cloned();
        let provider = installed.unwrap_or_else(|| Arc::new(crypto::aws_lc_rs::default_provider()));
        let config = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        Ok(Arc::new(config.map_err(io::Error::other)?.with_root_certificates(roots).with_no_client_auth()).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::tests::redis::Server;

    #[tokio::test]
    #[ignore = "needs redis-server"]
    async fn a_silent_or_closed_address_does_not_hide_the_next() {
        let server = Server::start();
        let listen = || std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let (silent, closed) = (listen(), listen().local_addr().unwrap());
        let addresses = [silent.local_addr().unwrap(), closed, ([127, 0, 0, 1], server.port).into()];
        let endpoint = Endpoint::parse("localhost", false, &|_| None).unwrap();
        let connecting = timeout(Duration::from_secs(10), endpoint.connect_to_any(addresses.into_iter()));
        let mut connection = connecting.await.unwrap().unwrap();
        assert_eq!(redis::cmd("PING").query_async::<String>(&mut connection.commands).await.unwrap(), "PONG");
    }
}
