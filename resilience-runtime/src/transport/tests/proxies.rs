//! Every name here resolves to the test's own proxy.

use hyper_util::client::proxy::matcher::Matcher;

use super::*;

/// `user:secret`
const CREDENTIALS: &str = "\r\nproxy-authorization: Basic dXNlcjpzZWNyZXQ=\r\n";

fn through(scheme: &str, address: SocketAddr) -> Pooled {
    let proxies = Matcher::builder().all(format!("{scheme}://user:secret@proxy.test")).no("near.test").build();
    Pooled { proxies: Some(proxies), ..resolving_to(&[address]) }
}

/// Reads a request's head, and replies with this status.
async fn reply_to_head(peer: &mut (impl AsyncRead + AsyncWrite + Unpin), status: u16) -> String {
    let mut seen = Vec::new();
    while !seen.windows(4).any(|end| end == b"\r\n\r\n") {
        assert_ne!(peer.read_buf(&mut seen).await.unwrap(), 0, "the client hung up");
    }
    peer.write_all(format!("HTTP/1.1 {status} S\r\n\r\n").as_bytes()).await.unwrap();
    String::from_utf8(seen).unwrap()
}

async fn be_tunnel_and_server(mut peer: impl AsyncRead + AsyncWrite + Unpin) {
    let seen = reply_to_head(&mut peer, 200).await;
    assert!(seen.starts_with("CONNECT model.test:443 ") && seen.contains(CREDENTIALS), "{seen}");
    let mut peer = acceptor().accept(peer).await.unwrap();
    for _ in 0..2 {
        let seen = answer(&mut peer, OK).await;
        assert!(seen.starts_with("POST /v1/chat") && !seen.contains("proxy-authorization"), "{seen}");
    }
}

#[tokio::test]
async fn plain_http_is_forwarded_unless_its_host_is_exempt() {
    let (listener, address) = listen();
    let transport = through("http", address);
    for (origin, target) in [("http://model.test:81", "http://model.test:81/v1/"), ("http://near.test", "/v1/")] {
        let (body, (_, seen)) = tokio::join!(fetch(&transport, request_to(origin)), accept_and_answer(&listener, OK));
        assert_eq!(body.unwrap(), b"hi");
        assert!(seen.starts_with(&format!("POST {target}")), "{seen}");
        assert_eq!(seen.contains(CREDENTIALS), origin.contains("model"), "{seen}");
    }
}

#[tokio::test]
async fn https_goes_through_a_tunnel_that_is_reused() {
    let (listener, address) = listen();
    for scheme in ["http", "https"] {
        let transport = through(scheme, address);
        let serving = async {
            match (scheme, listener.accept().await.unwrap().0) {
                ("http", peer) => be_tunnel_and_server(peer).await,
                (_, peer) => be_tunnel_and_server(acceptor().accept(peer).await.unwrap()).await,
            }
        };
        tokio::join!(serving, async {
            for _ in 0..2 {
                assert_eq!(fetch(&transport, request_to("https://model.test")).await.unwrap(), b"hi");
            }
        });
    }
}

#[tokio::test]
async fn a_proxy_s_refusal_is_this_process_s_trouble_and_its_failure_to_reach_the_server_is_not() {
    let (listener, address) = listen();
    for (url, status, origin) in [
        ("http://model.test", 407, Origin::ThisProcess),
        ("https://model.test", 407, Origin::ThisProcess),
        ("https://model.test", 403, Origin::ThisProcess),
        ("https://model.test", 502, Origin::Request),
    ] {
        let transport = through("http", address);
        let serving = async { reply_to_head(&mut listener.accept().await.unwrap().0, status).await };
        let failure = tokio::join!(fetch(&transport, request_to(url)), serving).0.unwrap_err();
        assert_eq!((failure.kind, failure.origin), (ErrorKind::Connection, origin));
        assert!(failure.message.contains("the proxy") && failure.message.contains(&status.to_string()), "{failure:?}");
        assert!(!failure.message.contains("secret"), "{failure:?}");
    }
}

#[tokio::test]
async fn a_proxy_that_is_down_or_of_another_kind_is_named() {
    let (_held, address) = unused_port();
    let down = fetch(&through("http", address), request_to("https://model.test")).await.unwrap_err();
    assert!(
        down.origin == Origin::ThisProcess && down.message.starts_with("could not connect to the proxy"),
        "{down:?}"
    );
    let socks = fetch(&through("socks5", address), request_to("https://model.test")).await.unwrap_err();
    assert!(socks.kind == ErrorKind::Config && socks.message.contains("`ALL_PROXY`"), "{socks:?}");
}
