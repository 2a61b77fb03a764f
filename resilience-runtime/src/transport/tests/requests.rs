//! One request and its reply.

use super::*;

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
    assert_eq!((failure.kind, failure.origin), (ErrorKind::Connection, Origin::Request));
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
    let (_held, address) = silent_port().await;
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
    assert_eq!((failure.kind, failure.origin), (ErrorKind::Connection, Origin::BrokenConnection));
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

#[tokio::test]
async fn a_request_names_the_library_unless_the_user_does_and_asks_for_no_compression() {
    let (listener, address) = listen();
    let ours = concat!("resilience/", env!("CARGO_PKG_VERSION"));
    for (written, agent) in [(None, ours), (Some("shop/2"), "shop/2")] {
        let mut request = request(address);
        request.headers.extend(written.map(|agent| (http::header::USER_AGENT, agent.parse().unwrap())));
        let (_, (_, seen)) = tokio::join!(plain().send(request), accept_and_answer(&listener, OK));
        for line in [&format!("user-agent: {agent}"), "accept-encoding: identity", &format!("host: {address}")] {
            assert!(seen.contains(&format!("\r\n{line}\r\n")), "{seen}");
        }
        assert_eq!(seen.matches("user-agent").count(), 1);
    }
}

#[tokio::test]
async fn a_compressed_reply_says_so_and_keeps_its_status() {
    let body = async |status: u16, coding: &str| {
        let reply = format!("HTTP/1.1 {status} S\r\ncontent-encoding: {coding}\r\ncontent-length: 2\r\n\r\nhi");
        let (response, _peer) = exchange(&*plain(), &reply).await;
        assert_eq!(response.status, status);
        read(response.body).await.map(|bytes| String::from_utf8(bytes).unwrap())
    };
    let failure = body(200, "X-Gzip").await.unwrap_err();
    assert!(failure.kind == ErrorKind::Server && failure.message.contains("compressed with gzip"), "{failure:?}");
    assert!(body(429, "identity, br").await.unwrap().contains("compressed with br"));
    assert_eq!(body(200, "utf-8").await.unwrap(), "hi");
}

#[tokio::test]
async fn a_new_connection_that_ends_with_no_reply_is_broken() {
    let (listener, address) = listen();
    for (reply, origin) in [("", Origin::BrokenConnection), ("SSH-2.0\r\n\r\n", Origin::Request)] {
        let (sent, ()) = tokio::join!(plain().send(request(address)), accept_and_answer(&listener, reply).map(drop));
        assert_eq!(sent.err().unwrap().origin, origin);
    }
    let (sent, ()) = tokio::join!(plain().send(request(address)), listener.accept().map(drop));
    assert_eq!(sent.err().unwrap().origin, Origin::BrokenConnection);
}

#[tokio::test]
async fn a_reply_may_end_with_its_connection_or_with_trailers() {
    for reply in ["HTTP/1.0 200 OK\r\n\r\nhi", &format!("{UNFINISHED}0\r\nx-cost: 1\r\n\r\n")] {
        let (response, _) = exchange(&*plain(), reply).await;
        assert_eq!(read(response.body).await.unwrap(), b"hi");
    }
}
