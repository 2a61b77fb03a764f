use std::sync::Arc;

use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::*;
use crate::ErrorKind;
use crate::testing::Server;
use crate::transport::{Http, Transport};

struct Rig {
    fake: FakeModel,
    server: Server,
    http: Arc<dyn Transport>,
}

impl Rig {
    async fn new(replies: impl IntoIterator<Item = Reply>) -> Self {
        let fake = FakeModel::new(replies);
        Self { server: fake.listen().await.unwrap(), fake, http: Http::default().transport(true, false).unwrap() }
    }

    fn send(&self, stream: bool) -> impl Future<Output = Result<Response, Failure>> + use<> {
        self.http.send(post_to(&self.server.base_url(), "/chat/completions", &asking(stream)))
    }

    async fn until_open(&self, count: usize) {
        let waiting = async {
            while self.fake.open() != count {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        };
        timeout(20 * SECOND, waiting).await.unwrap();
    }
}

#[tokio::test]
async fn the_port_gives_the_same_bytes_as_memory() {
    let text = Reply::text("é🥚".repeat(20_000)).chunks(50);
    for reply in [
        text.clone(),
        text.clone().cut(),
        text.fail_midway(),
        Reply::text("abc").gap(Duration::from_millis(1)),
        Reply::text(""),
        Reply::status(529),
        Reply::status(204),
        Reply::raw(502, "text/html", "<html>").header("content-length", "1"),
    ] {
        for stream in [false, true] {
            let rig = Rig::new([reply.clone()]).await;
            let port = Seen::read(rig.send(stream).await.unwrap()).await;
            let memory = Seen::of(reply.clone(), CHAT, stream).await;
            assert_eq!((port.status, port.ended), (memory.status, memory.ended));
            assert!(port.body == memory.body);
        }
    }
}

#[tokio::test]
async fn one_connection_serves_many_requests() {
    let rig = Rig::new([Reply::text("a"), Reply::status(500), Reply::text("b")]).await;
    for stream in [true, true, false, true] {
        assert_eq!(Seen::read(rig.send(stream).await.unwrap()).await.ended, Ended::Properly);
    }
    assert_eq!((rig.server.connections(), rig.fake.hits(), rig.fake.peak()), (1, 4, 1));
    let request = &rig.fake.requests()[0];
    assert_eq!((request.path(), request.header("authorization")), (CHAT, Some("Bearer secret")));
}

#[tokio::test]
async fn a_client_that_hangs_up_is_noticed() {
    for reply in [Reply::hang(), Reply::text("ab").stall(), Reply::text("a").endless(), Reply::keep_alives()] {
        let rig = Rig::new([reply]).await;
        let sending = join_all((0..20).map(|_| rig.send(true)));
        let clients = tokio::spawn(async {
            let _responses = sending.await;
            std::future::pending::<()>().await
        });
        rig.until_open(20).await;
        clients.abort();
        rig.until_open(0).await;
    }
}

#[tokio::test]
async fn a_disconnect_and_a_dropped_server_both_end_the_connection() {
    let rig = Rig::new([Reply::disconnect(), Reply::text("ab").stall()]).await;
    assert_eq!(rig.send(true).await.err().unwrap().kind, ErrorKind::Connection);
    let stalled = rig.send(true).await.unwrap();
    drop(rig.server);
    assert_eq!((Seen::read(stalled).await.ended, rig.fake.open()), (Ended::Broken, 0));
}

#[tokio::test]
async fn a_request_that_cannot_be_read_is_refused_with_the_reason() {
    let rig = Rig::new([Reply::text("a")]).await;
    for (request, expected) in [
        ("hello\r\n\r\n".to_owned(), "HTTP/1.1 400 "),
        ("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n".to_owned(), "HTTP/1.1 411 "),
        ("POST / HTTP/1.1\r\nContent-Length: 999999999\r\n\r\n".to_owned(), "HTTP/1.1 413 "),
        (format!("POST / HTTP/1.1\r\nx: {}", "a".repeat(70_000)), "HTTP/1.1 431 "),
    ] {
        let mut socket = TcpStream::connect(rig.server.origin().trim_start_matches("http://")).await.unwrap();
        socket.write_all(request.as_bytes()).await.unwrap();
        let mut response = String::new();
        socket.read_to_string(&mut response).await.unwrap();
        assert!(response.starts_with(expected), "{response}");
        assert!(!expected.contains(" 41") || response.contains("FakeModel: "), "{response}");
    }
    assert_eq!(rig.fake.hits(), 0);
}
