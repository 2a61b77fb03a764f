use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::testing::{FakeModel, Reply};

#[tokio::test]
async fn a_reply_that_is_cut_reaches_a_slow_reader_up_to_the_cut() {
    let half = 8 << 20;
    let server = FakeModel::new([Reply::text("~".repeat(2 * half)).chunks(128).cut()]).listen().await.unwrap();
    let mut socket = TcpStream::connect(server.address).await.unwrap();
    let body = r#"{"stream":true}"#;
    let request = format!("POST /v1/chat/completions HTTP/1.1\r\ncontent-length: {}\r\n\r\n{body}", body.len());
    socket.write_all(request.as_bytes()).await.unwrap();

    let (mut seen, mut piece) = (0, vec![0; 64 << 10]);
    while let length @ 1.. = socket.read(&mut piece).await.unwrap() {
        seen += memchr::memchr_iter(b'~', &piece[..length]).count();
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    assert_eq!(seen, half);
}
