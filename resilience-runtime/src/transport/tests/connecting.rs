//! Names, addresses and certificates.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::future::join_all;

use super::*;
use crate::transport::addresses::Addresses;

const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

async fn answer_over_tls(listener: &TcpListener, requests: usize) {
    let mut peer = acceptor().accept(listener.accept().await.unwrap().0).await.unwrap();
    for _ in 0..requests {
        answer(&mut peer, OK).await;
    }
}

#[tokio::test]
async fn a_tls_connection_is_reused() {
    let (listener, address) = listen();
    let transport = resolving_to(&[address]);
    tokio::join!(answer_over_tls(&listener, 3), async {
        for _ in 0..3 {
            assert_eq!(fetch(&transport, request_to("https://model.test")).await.unwrap(), b"hi");
        }
    });
}

#[tokio::test]
async fn a_certificate_that_is_not_trusted_is_this_process_s_trouble() {
    let (listener, address) = listen();
    for (is_trusting, origin) in [(false, "https://model.test"), (true, "https://other.test")] {
        let transport = on(Resolver(Arc::new(move |_, _| Ok(vec![address]))), is_trusting);
        let serving = async { acceptor().accept(listener.accept().await.unwrap().0).await };
        let failure = tokio::join!(fetch(&transport, request_to(origin)), serving).0.unwrap_err();
        assert_eq!((failure.kind, failure.origin), (ErrorKind::Connection, Origin::ThisProcess));
        assert!(failure.message.contains("does not trust its certificate"), "{failure:?}");
    }
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs a full backlog to leave a connect unanswered")]
async fn addresses_that_are_silent_or_refuse_or_hang_in_the_handshake_do_not_hide_one_that_works() {
    let ((_silent, silent), (_refusing, refusing)) = (silent_port().await, unused_port());
    let ((hanging_listener, hanging), (listener, working)) = (listen(), listen());
    let transport = resolving_to(&[silent, refusing, hanging, working]);
    for _ in 0..2 {
        let request = Request { connect_timeout: DEFAULT_CONNECT_TIMEOUT, ..request_to("https://model.test") };
        let (body, ()) = tokio::join!(fetch(&transport, request), answer_over_tls(&listener, 1));
        assert_eq!(body.unwrap(), b"hi");
    }
    let _first = hanging_listener.accept().await.unwrap();
    assert!(hanging_listener.accept().now_or_never().is_none(), "the second connect tried a bad address again");
}

#[tokio::test]
async fn an_address_that_takes_a_request_and_says_nothing_is_tried_last() {
    let ((mute_listener, mute), (listener, working)) = (listen(), listen());
    let transport = resolving_to(&[mute, working]);
    let _peer = tokio::select! {
        _ = transport.send(request_to("http://model.test")) => panic!("it was answered"),
        peer = accept_and_answer(&mute_listener, "") => peer,
    };
    let (body, _) = tokio::join!(fetch(&transport, request_to("http://model.test")), accept_and_answer(&listener, OK));
    assert_eq!(body.unwrap(), b"hi");
}

#[tokio::test(start_paused = true)]
async fn a_burst_shares_one_lookup_and_the_families_take_turns() {
    let [a, b, c, d] = ["[::1]:1", "[::1]:2", "127.0.0.1:3", "127.0.0.1:4"].map(|text| text.parse().unwrap());
    let lookups = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&lookups);
    let resolve = move |_: &str, _| match counted.fetch_add(1, Ordering::Relaxed) {
        0 => Err(io::Error::other("try again")),
        _ => Ok(vec![a, b, c, d]),
    };
    let addresses = Addresses::new("model.test", 443, Resolver(Arc::new(resolve)));
    addresses.find().await.unwrap_err();
    assert!(join_all((0..100).map(|_| addresses.find())).await.into_iter().all(|found| found.unwrap() == [a, c, b, d]));
    assert_eq!(lookups.load(Ordering::Relaxed), 2);
    tokio::time::sleep(Duration::from_secs(2)).await;
    addresses.find().await.unwrap();
    assert_eq!(lookups.load(Ordering::Relaxed), 3);
}

#[test]
fn a_lack_of_ports_is_this_process_s_trouble_and_a_lack_of_ipv6_hides_no_refusal() {
    use io::ErrorKind::{AddrNotAvailable, ConnectionRefused, NetworkUnreachable};
    let failure = |kinds: [io::ErrorKind; 2]| cause::of_connecting("it", kinds.map(io::Error::from).into());
    let no_port = failure([AddrNotAvailable, NetworkUnreachable]);
    assert!(no_port.origin == Origin::ThisProcess && no_port.message.contains("no free local port"), "{no_port:?}");
    assert_eq!(failure([ConnectionRefused, AddrNotAvailable]).origin, Origin::Request);
}

/// The limit is the whole process's, so the test runs again in a process of its own.
#[cfg(unix)]
#[tokio::test]
async fn a_lack_of_descriptors_is_this_process_s_trouble_and_frees_the_idle_connections() {
    const LIMITED: &str = "RESILIENCE_TEST_FEW_DESCRIPTORS";
    if std::env::var_os(LIMITED).is_none() {
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", r#"ulimit -n 64 && exec "$0" a_lack_of_descriptors"#]).env(LIMITED, "1");
        let printed = String::from_utf8(shell.arg(std::env::current_exe().unwrap()).output().unwrap().stdout).unwrap();
        return assert!(printed.contains("ok. 1 passed"), "{printed}");
    }
    let transport = on(Resolver(Arc::new(|_, _| Err(io::Error::other("name not known")))), true);
    assert_eq!(fetch(&transport, request_to("http://model.test")).await.unwrap_err().origin, Origin::Request);
    let (_held, address) = unused_port();
    for request in [request(address), request_to("http://model.test")] {
        let (response, _peer) = exchange(&transport, OK).await;
        read(response.body).await.unwrap();
        let _all: Vec<_> = std::iter::from_fn(|| TcpSocket::new_v4().ok()).collect();
        let failure = fetch(&transport, request).await.unwrap_err();
        assert!(failure.origin == Origin::ThisProcess && failure.message.contains("file descriptor"), "{failure:?}");
        assert!(TcpSocket::new_v4().is_ok());
    }
}

#[tokio::test]
async fn a_lookup_that_outlasts_one_connect_serves_the_next_and_stands_in_for_a_failed_one() {
    let address = std::net::SocketAddr::from(([192, 0, 2, 1], 443));
    let (answers, answer) = std::sync::mpsc::channel();
    let answer = std::sync::Mutex::new(answer);
    let resolve = move |_: &str, _| answer.lock().unwrap().recv().map_err(io::Error::other);
    let addresses = Addresses::new("model.test", 443, Resolver(Arc::new(resolve)));
    tokio::time::timeout(Duration::from_millis(10), addresses.find()).await.unwrap_err();
    answers.send(vec![address]).unwrap();
    drop(answers);
    assert_eq!(addresses.find().await.unwrap(), [address]);
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(10)).await;
    assert_eq!(addresses.find().await.unwrap(), [address]);
}
