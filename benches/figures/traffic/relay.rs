//! A network between a client and a server, which delays bytes and can reset or forget its connections.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{broadcast, mpsc};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

pub struct Relay {
    pub address: SocketAddr,
    faults: broadcast::Sender<Fault>,
    _accepting: JoinSet<()>,
}

/// It befalls the connections that are open, and no later one.
#[derive(Clone, Copy)]
enum Fault {
    Reset,
    Forget,
}

impl Relay {
    pub async fn start(server: SocketAddr, delay: Duration) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (address, faults, mut accepting) = (listener.local_addr()?, broadcast::Sender::new(1), JoinSet::new());
        let coming = faults.clone();
        accepting.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(carry(client, server, delay, coming.subscribe()));
            }
        });
        Ok(Self { address, faults, _accepting: accepting })
    }

    pub fn reset(&self) {
        _ = self.faults.send(Fault::Reset);
    }

    pub fn forget(&self) {
        _ = self.faults.send(Fault::Forget);
    }
}

async fn carry(
    mut client: TcpStream,
    server: SocketAddr,
    delay: Duration,
    mut faults: broadcast::Receiver<Fault>,
) -> io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    let both_ways =
        async { tokio::try_join!(pass(from_client, to_server, delay), pass(from_server, to_client, delay)) };
    let fault = tokio::select! {
        biased;
        Ok(fault) = faults.recv() => fault,
        ended = both_ways => return ended.map(drop),
    };
    match fault {
        Fault::Reset => client.set_zero_linger(),
        Fault::Forget => tokio::io::copy(&mut client, &mut tokio::io::sink()).await.map(drop),
    }
}

async fn pass(mut from: ReadHalf<'_>, mut to: WriteHalf<'_>, delay: Duration) -> io::Result<()> {
    let (sender, mut in_transit) = mpsc::unbounded_channel();
    let reading = async move {
        let mut buffer = vec![0; 16 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer).await {
            _ = sender.send((Instant::now() + delay, buffer[..length].to_vec()));
        }
    };
    let writing = async {
        while let Some((due, bytes)) = in_transit.recv().await {
            sleep_until(due).await;
            to.write_all(&bytes).await?;
        }
        to.shutdown().await
    };
    tokio::join!(reading, writing).1
}
