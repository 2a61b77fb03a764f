mod authorities;
mod connecting;
mod proxies;
mod requests;
mod reuse;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, TryStreamExt};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};

use super::addresses::Resolver;
use super::network::{Network, Pooled};
use super::tls::Tls;
use super::*;
use crate::ErrorKind;
use crate::types::{Clock, Origin};

const PATIENCE: Duration = Duration::from_secs(20);
const IDENTITY: &[u8] = include_bytes!("identity.pem");
const OK: &str = "HTTP/1.1 200 OK\r\nx-request-id: r1\r\ncontent-length: 2\r\n\r\nhi";
const UNFINISHED: &str = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n2\r\nhi\r\n";

fn plain() -> Arc<dyn Transport> {
    Http::default().transport(true, false).unwrap()
}

fn request(address: SocketAddr) -> Request {
    Request {
        url: format!("http://user:secret@{address}/v1/chat?key=secret").parse().unwrap(),
        headers: HeaderMap::from_iter([(http::header::AUTHORIZATION, "Bearer k".parse().unwrap())]),
        body: Bytes::from_static(b"{}"),
        connect_timeout: PATIENCE,
        is_connecting: None,
    }
}

fn unused_port() -> (TcpSocket, SocketAddr) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

fn listen() -> (TcpListener, SocketAddr) {
    let (socket, address) = unused_port();
    (socket.listen(1024).unwrap(), address)
}

/// Reads one request, writes the reply and returns what was read.
async fn answer(peer: &mut (impl AsyncRead + AsyncWrite + Unpin), reply: &str) -> String {
    let mut seen = Vec::new();
    while !seen.ends_with(b"{}") {
        assert_ne!(peer.read_buf(&mut seen).await.unwrap(), 0, "the client hung up");
    }
    peer.write_all(reply.as_bytes()).await.unwrap();
    peer.flush().await.unwrap();
    String::from_utf8(seen).unwrap()
}

/// One request on a new connection: the client's view, and the server's end.
async fn exchange(transport: &dyn Transport, reply: &str) -> (Response, TcpStream) {
    let (listener, address) = listen();
    let (response, (peer, _)) = tokio::join!(transport.send(request(address)), accept_and_answer(&listener, reply));
    (response.unwrap(), peer)
}

async fn read(body: Body) -> Result<Vec<u8>, Failure> {
    body.map_ok(Vec::from).try_concat().await
}

async fn accept_and_answer(listener: &TcpListener, reply: &str) -> (TcpStream, String) {
    let (mut peer, _) = timeout(PATIENCE, listener.accept()).await.expect("no new connection came").unwrap();
    let seen = answer(&mut peer, reply).await;
    (peer, seen)
}

/// A port whose backlog is full, so that Linux leaves a connect unanswered.
async fn silent_port() -> (impl Sized, SocketAddr) {
    let (socket, address) = unused_port();
    let (listener, mut backlog) = (socket.listen(0).unwrap(), Vec::new());
    while let Ok(filler) = timeout(Duration::from_millis(100), TcpStream::connect(address)).await {
        backlog.push(filler.unwrap());
    }
    ((listener, backlog), address)
}

/// A transport that trusts the tests' certificate, and finds every name at these addresses.
fn resolving_to(addresses: &[SocketAddr]) -> Pooled {
    let addresses = addresses.to_vec();
    on(Resolver(Arc::new(move |_, _| Ok(addresses.clone()))), true)
}

fn on(resolver: Resolver, is_trusting: bool) -> Pooled {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(is_trusting.then(certificate));
    let builder = ClientConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions();
    let config = builder.unwrap().with_root_certificates(roots).with_no_client_auth();
    let tls = Tls(tokio_rustls::TlsConnector::from(Arc::new(config)).into());
    Pooled { network: Arc::new(Network { tls, resolver, ..Network::default() }), proxies: None }
}

fn certificate() -> CertificateDer<'static> {
    CertificateDer::from_pem_slice(IDENTITY).unwrap()
}

fn acceptor() -> TlsAcceptor {
    let builder = ServerConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions();
    let key = PrivateKeyDer::from_pem_slice(IDENTITY).unwrap();
    Arc::new(builder.unwrap().with_no_client_auth().with_single_cert(vec![certificate()], key).unwrap()).into()
}

fn request_to(origin: &str) -> Request {
    Request { url: format!("{origin}/v1/chat?key=secret").parse().unwrap(), ..request(([127, 0, 0, 1], 0).into()) }
}

/// The body of the reply.
async fn fetch(transport: &dyn Transport, request: Request) -> Result<Vec<u8>, Failure> {
    timeout(PATIENCE, async { read(transport.send(request).await?.body).await }).await.expect("no reply came")
}
