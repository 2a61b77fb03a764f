//! Opens a connection to one host, directly or through a proxy.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use http::header::{HOST, PROXY_AUTHORIZATION, USER_AGENT};
use http::{HeaderValue, Method, Uri};
use hyper_util::client::proxy::matcher::Matcher;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;
use url::Url;

use super::addresses::{Addresses, Resolver};
use super::cause;
use super::countdown::Countdown;
use super::exchange::{AGENT, Exchange, Outgoing};
use super::socket::Connection;
use super::tls::Tls;
use crate::types::Failure;

pub(super) struct Connector {
    /// The scheme, name and port, which hold no secret.
    pub(super) origin: String,
    /// The value of `Host`.
    pub(super) authority: HeaderValue,
    server: Peer,
    proxy: Option<Proxy>,
}

pub(super) struct Proxy {
    peer: Peer,
    pub(super) credentials: Option<HeaderValue>,
}

/// A server or a proxy.
struct Peer {
    /// What messages call it.
    label: String,
    name_and_port: String,
    addresses: Addresses,
    tls: Option<(TlsConnector, ServerName<'static>)>,
}

impl Connector {
    pub(super) fn new(url: &Url, proxies: Option<&Matcher>, tls: &Tls, resolver: &Resolver) -> Result<Self, Failure> {
        if !matches!(url.scheme(), "http" | "https") {
            return Err(cause::of_url("its scheme is another"));
        }
        let origin = url.origin().ascii_serialization();
        let uri: Uri = origin.parse().map_err(cause::of_url)?;
        let authority = uri.authority().map_or("", |authority| authority.as_str()).parse().map_err(cause::of_url)?;
        let proxy = proxies.and_then(|proxies| proxies.intercept(&uri)).map(|proxy| {
            if !matches!(proxy.uri().scheme_str(), Some("http" | "https")) {
                return Err(cause::of_proxy_scheme());
            }
            let peer = Peer::new("the proxy", proxy.uri(), tls, resolver)?;
            Ok(Proxy { peer, credentials: proxy.basic_auth().cloned() })
        });
        let server = Peer::new(&origin, &uri, tls, resolver)?;
        Ok(Self { origin, authority, server, proxy: proxy.transpose()? })
    }

    /// The proxy that reads each request and passes it on. One that carries TLS is only a tunnel.
    pub(super) fn forwarding_proxy(&self) -> Option<&Proxy> {
        self.proxy.as_ref().filter(|_| self.server.tls.is_none())
    }

    pub(super) fn demote(&self, address: SocketAddr) {
        self.proxy.as_ref().map_or(&self.server, |proxy| &proxy.peer).addresses.demote(address);
    }

    pub(super) async fn connect(&self, limit: Duration) -> Result<Connection, Failure> {
        let countdown = &mut Countdown::new(limit);
        let Some(proxy) = &self.proxy else { return self.server.connect(countdown).await };
        let connection =
            proxy.peer.connect(countdown).await.map_err(|failure| cause::of_reaching_proxy(failure, limit))?;
        if self.server.tls.is_none() {
            return Ok(connection);
        }
        let tunnelling = async {
            let tunnel = proxy.tunnel(connection, &self.server).await?;
            self.server.secure(tunnel).await.map_err(|error| cause::of_connecting(&self.origin, vec![error]))
        };
        countdown.run(Box::pin(tunnelling)).await?
    }
}

impl Proxy {
    async fn tunnel(&self, connection: Connection, to: &Peer) -> Result<Connection, Failure> {
        let mut request = http::Request::builder().method(Method::CONNECT).uri(&to.name_and_port);
        request = request.header(HOST, &to.name_and_port).header(USER_AGENT, AGENT);
        if let Some(credentials) = &self.credentials {
            request = request.header(PROXY_AUTHORIZATION, credentials);
        }
        let request: Outgoing = request.body(Default::default()).map_err(cause::of_url)?;
        let mut exchange = Exchange::on(connection).await?;
        let reply = exchange.send(request).await;
        let status = reply.map_err(|unanswered| cause::of_tunnelling(&unanswered))?.status();
        exchange.into_tunnel().filter(|_| status.is_success()).ok_or_else(|| cause::of_proxy_status(status))
    }
}

impl Peer {
    fn new(label: &str, uri: &Uri, tls: &Tls, resolver: &Resolver) -> Result<Self, Failure> {
        let (host, has_tls) = (uri.host().unwrap_or_default(), uri.scheme_str() == Some("https"));
        let (name, port) = (host.trim_matches(['[', ']']), uri.port_u16().unwrap_or(if has_tls { 443 } else { 80 }));
        let tls = match has_tls {
            true => Some((tls.connector()?, ServerName::try_from(name.to_owned()).map_err(cause::of_url)?)),
            false => None,
        };
        let addresses = Addresses::new(name, port, resolver.clone());
        Ok(Self { label: label.to_owned(), name_and_port: format!("{host}:{port}"), addresses, tls })
    }

    async fn connect(&self, countdown: &mut Countdown) -> Result<Connection, Failure> {
        let found =
            countdown.run(self.addresses.find()).await?.map_err(|error| cause::of_lookup(&self.label, &error))?;
        // The handshake is part of the race, since an address may accept a connection and then say nothing.
        let open = |address| async move { self.secure(Connection::open(address).await?).await };
        let race = self.addresses.race(&found, countdown.left(), open);
        countdown.run(race).await?.map_err(|errors| cause::of_connecting(&self.label, errors))
    }

    async fn secure(&self, connection: Connection) -> io::Result<Connection> {
        let Some((tls, name)) = &self.tls else { return Ok(connection) };
        let socket = Box::pin(tls.connect(name.clone(), connection.socket)).await?;
        Ok(Connection { socket: Box::new(socket), address: connection.address })
    }
}
