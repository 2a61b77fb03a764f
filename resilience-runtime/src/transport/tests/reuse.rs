//! Which idle connections are used again, and which are left.

use futures_util::future::join_all;
use tokio::runtime::{Builder, Runtime};

use super::*;
use crate::transport::idle::LONGEST_IDLE;
use crate::types::lock;

struct Rig {
    transport: Pooled,
    listener: TcpListener,
    address: SocketAddr,
}

impl Rig {
    fn new() -> Self {
        let (listener, address) = listen();
        Self { transport: resolving_to(&[]), listener, address }
    }

    async fn fetch(&self) -> Result<Vec<u8>, Failure> {
        fetch(&self.transport, request(self.address)).await
    }

    /// Makes this many requests at once, each of which must open a connection. Gives the server's ends.
    async fn open(&self, count: usize) -> Vec<TcpStream> {
        let serving = async {
            let mut peers = Vec::new();
            while peers.len() < count {
                peers.push(timeout(PATIENCE, self.listener.accept()).await.expect("no new connection came").unwrap().0);
            }
            join_all(peers.iter_mut().map(|peer| answer(peer, OK))).await;
            peers
        };
        let (bodies, peers) = tokio::join!(join_all((0..count).map(|_| self.fetch())), serving);
        assert!(bodies.into_iter().all(|body| body.unwrap() == b"hi"));
        peers
    }

    async fn reuse(&self, peer: &mut TcpStream) {
        assert_eq!(tokio::join!(self.fetch(), answer(peer, OK)).0.unwrap(), b"hi");
    }

    fn timed_out(&self, sent: Instant) {
        self.transport.timed_out(&request(self.address).url, sent);
    }

    fn runtimes(&self) -> usize {
        lock(&self.transport.network.hosts).values().map(|host| host.idle.runtimes()).sum()
    }
}

async fn is_closed(peer: &mut TcpStream) -> bool {
    matches!(timeout(PATIENCE, peer.read(&mut [0])).await, Ok(Ok(0)))
}

fn runtime() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

#[tokio::test]
async fn no_request_waits_for_another_to_end() {
    assert_eq!(Rig::new().open(150).await.len(), 150);
}

#[tokio::test]
async fn a_connection_is_not_reused_after_the_server_said_that_it_closes() {
    let rig = Rig::new();
    let last = OK.replace("x-request-id: r1", "connection: close");
    let (body, _peer) = tokio::join!(rig.fetch(), accept_and_answer(&rig.listener, &last));
    assert_eq!(body.unwrap(), b"hi");
    rig.open(1).await;
}

#[tokio::test]
async fn a_connection_is_not_reused_when_its_reply_came_before_the_request_was_out() {
    let rig = Rig::new();
    let large = Request { body: vec![b' '; 32 << 20].into(), ..request(rig.address) };
    let (body, _peer) = tokio::join!(fetch(&rig.transport, large), async {
        let (mut peer, _) = rig.listener.accept().await.unwrap();
        peer.read_exact(&mut [0; 4]).await.unwrap();
        peer.write_all(OK.as_bytes()).await.unwrap();
        peer
    });
    assert_eq!(body.unwrap(), b"hi");
    rig.open(1).await;
}

#[tokio::test]
async fn a_used_connection_that_never_answers_is_closing_and_its_retry_gets_a_new_one() {
    let rig = Rig::new();
    let ends = rig.open(3).await.into_iter().map(|mut peer| Box::pin(async move { peer.read(&mut [0; 999]).await }));
    let (body, (_, _, _siblings)) = tokio::join!(rig.fetch(), futures_util::future::select_all(ends));
    assert_eq!(body.unwrap_err().origin, Origin::ClosingConnection);
    rig.open(1).await;
}

#[tokio::test]
async fn a_used_connection_that_ends_within_the_headers_is_broken() {
    let rig = Rig::new();
    let mut peer = rig.open(1).await.remove(0);
    let (body, _) = tokio::join!(rig.fetch(), async move { answer(&mut peer, "HTTP/1.1 200 OK\r\n").await });
    assert_eq!(body.unwrap_err().origin, Origin::BrokenConnection);
}

#[tokio::test]
async fn a_timeout_closes_the_idle_connections_to_its_host_and_no_other() {
    let rig = Rig::new();
    let (running, (mut busy, _)) =
        tokio::join!(rig.transport.send(request(rig.address)), accept_and_answer(&rig.listener, UNFINISHED));
    let (response, mut elsewhere) = exchange(&rig.transport, OK).await;
    read(response.body).await.unwrap();
    let mut idle = rig.open(3).await;

    rig.timed_out(Instant::now());
    assert_eq!(join_all(idle.iter_mut().map(is_closed)).await, [true; 3]);
    busy.write_all(b"0\r\n\r\n").await.unwrap();
    assert_eq!(read(running.unwrap().body).await.unwrap(), b"hi");
    let again = fetch(&rig.transport, request(elsewhere.local_addr().unwrap()));
    assert_eq!(tokio::join!(again, answer(&mut elsewhere, OK)).0.unwrap(), b"hi");
}

#[tokio::test]
async fn requests_that_time_out_together_leave_the_connections_of_their_retries() {
    let (rig, sent) = (Rig::new(), Instant::now());
    let _dead = rig.open(2).await;
    rig.timed_out(sent);
    let mut peer = rig.open(1).await.remove(0);
    for _ in 0..20 {
        rig.timed_out(sent);
        rig.reuse(&mut peer).await;
    }
    rig.timed_out(Instant::now());
    assert!(is_closed(&mut peer).await);
}

#[tokio::test]
async fn idle_connections_are_closed_in_time_and_with_their_client() {
    let rig = Rig::new();
    let mut peer = rig.open(1).await.remove(0);
    tokio::time::pause();
    tokio::time::sleep(LONGEST_IDLE * 2).await;
    tokio::time::resume();
    assert!(is_closed(&mut peer).await && rig.runtimes() == 0);

    let mut peer = rig.open(1).await.remove(0);
    drop(rig);
    assert!(is_closed(&mut peer).await);
}

#[test]
fn a_connection_that_the_server_closed_while_the_runtime_stood_still_costs_no_request() {
    let runtime = runtime();
    let rig = runtime.block_on(async { Rig::new() });
    for _ in 0..3 {
        drop(runtime.block_on(rig.open(1)));
    }
}

#[test]
fn each_runtime_has_its_own_connections_and_takes_them_along_when_it_ends() {
    let server = Runtime::new().unwrap();
    let rig = server.block_on(async { Rig::new() });
    let (first, second) = (runtime(), runtime());
    let mut of_first = first.block_on(rig.open(1)).remove(0);
    let _of_second = second.block_on(rig.open(1));
    for _ in 0..20 {
        let _peers = runtime().block_on(rig.open(1));
    }
    assert_eq!(rig.runtimes(), 2);
    drop(second);
    first.block_on(rig.reuse(&mut of_first));

    let of_first = of_first.into_std().unwrap();
    drop(first);
    assert!(server.block_on(async { is_closed(&mut TcpStream::from_std(of_first).unwrap()).await }));
    assert_eq!(rig.runtimes(), 0);
}
