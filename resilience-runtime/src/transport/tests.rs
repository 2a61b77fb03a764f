use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::timeout;

use super::*;
use crate::ErrorKind;
use crate::types::Clock;

const PATIENCE: Duration = Duration::from_secs(20);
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
    (socket.listen(16).unwrap(), address)
}

/// Reads one request, writes the reply and returns what was read.
async fn answer(peer: &mut TcpStream, reply: &str) -> String {
    let mut seen = Vec::new();
    while !seen.ends_with(b"{}") {
        assert_ne!(peer.read_buf(&mut seen).await.unwrap(), 0, "the client hung up");
    }
    peer.write_all(reply.as_bytes()).await.unwrap();
    String::from_utf8(seen).unwrap()
}

/// One request on a new connection: the client's view, and the server's end.
async fn exchange(transport: &dyn Transport, reply: &str) -> (Response, TcpStream) {
    let (listener, address) = listen();
    let (response, peer) = tokio::join!(transport.send(request(address)), async {
        let (mut peer, _) = listener.accept().await.unwrap();
        answer(&mut peer, reply).await;
        peer
    });
    (response.unwrap(), peer)
}

async fn read(body: Body) -> Result<Vec<u8>, Failure> {
    body.map_ok(Vec::from).try_concat().await
}

#[tokio::test]
async fn a_connection_is_reused_once_its_reply_is_read() {
    let http = Http::default();
    let (first, mut peer) = exchange(&*http.transport(true, false).unwrap(), OK).await;
    assert_eq!((first.status, first.headers["x-request-id"].to_str().unwrap()), (200, "r1"));
    assert_eq!(read(first.body).await.unwrap(), b"hi");

    let again = http.transport(true, false).unwrap().send(request(peer.local_addr().unwrap()));
    let (second, seen) = timeout(PATIENCE, async { tokio::join!(again, answer(&mut peer, OK)) }).await.unwrap();
    assert_eq!(second.unwrap().status, 200);
    assert!(seen.starts_with("POST /v1/chat?key=secret ") && seen.contains("authorization: Bearer k\r\n"), "{seen}");
}

#[tokio::test]
async fn a_refusal_names_the_host_and_the_cause_but_no_secret() {
    let (_held, address) = unused_port();
    let failure = plain().send(request(address)).await.err().unwrap();
    assert_eq!(failure.kind, ErrorKind::Connection);
    assert!(failure.message.starts_with(&format!("could not connect to http://{address}: ")), "{failure:?}");
    assert!(failure.message.contains("refused") && !failure.message.contains("secret"), "{failure:?}");
}

#[tokio::test]
async fn a_redirect_is_returned_and_not_followed() {
    let (_held, elsewhere) = unused_port();
    let moved = format!("HTTP/1.1 307 Moved\r\nlocation: http://{elsewhere}/\r\ncontent-length: 0\r\n\r\n");
    assert_eq!(exchange(&*plain(), &moved).await.0.status, 307);
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs a full backlog to leave a connect unanswered")]
async fn each_request_of_one_pool_has_its_own_connect_timeout() {
    let (socket, address) = unused_port();
    let _listener = socket.listen(0).unwrap();
    let mut backlog = Vec::new();
    while let Ok(filler) = timeout(Duration::from_millis(100), TcpStream::connect(address)).await {
        backlog.push(filler.unwrap());
    }
    let transport = plain();
    for connect_timeout in [30, 60].map(Duration::from_millis) {
        let failure = transport.send(Request { connect_timeout, ..request(address) }).await.err();
        assert_eq!(failure, Some(Failure::expired(Clock::Connect, connect_timeout)));
    }
}

#[tokio::test]
async fn a_body_that_breaks_off_is_a_connection_failure() {
    let (response, peer) = exchange(&*plain(), UNFINISHED).await;
    drop(peer);
    let failure = read(response.body).await.unwrap_err();
    assert_eq!(failure.kind, ErrorKind::Connection);
    assert!(failure.message.starts_with("the reply broke off: ") && !failure.message.contains("secret"), "{failure:?}");
}

#[tokio::test]
async fn dropping_the_body_hangs_up() {
    let transport = plain();
    let (mut response, mut peer) = exchange(&*transport, UNFINISHED).await;
    assert_eq!(response.body.next().await.unwrap().unwrap(), "hi");
    drop(response);
    assert_eq!(timeout(PATIENCE, peer.read(&mut [0])).await.unwrap().unwrap(), 0);
}

#[tokio::test]
async fn a_url_of_another_scheme_is_a_config_failure() {
    let (_held, address) = unused_port();
    let url = format!("ftp://{address}/?key=secret").parse().unwrap();
    let failure = plain().send(Request { url, ..request(address) }).await.err().unwrap();
    assert_eq!(failure.kind, ErrorKind::Config);
    assert!(!failure.message.contains("secret"), "{failure:?}");
}
