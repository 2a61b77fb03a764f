//! Stands between the store and the server, and spoils one transaction on request.

use std::sync::{Arc, Mutex};

use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};
use tokio::net::{TcpListener, TcpStream};

use crate::types::lock;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mishap {
    /// The server commits, and the connection breaks before the store hears of it.
    LostReply,
    /// Nothing more arrives, as from a process that has stalled.
    Stall,
}

type Plan = Arc<Mutex<Option<(&'static str, Mishap)>>>;

pub(super) struct Relay {
    pub(super) url: String,
    plan: Plan,
}

impl Relay {
    pub(super) async fn to(port: u16) -> Self {
        let (listener, plan) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Plan::default());
        let relay =
            Self { url: format!("postgres://app@{}/postgres", listener.local_addr().unwrap()), plan: plan.clone() };
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(carry(client, TcpStream::connect(("127.0.0.1", port)).await.unwrap(), plan.clone()));
            }
        });
        relay
    }

    /// It befalls the next statement that contains `sql`.
    pub(super) fn plan(&self, sql: &'static str, mishap: Mishap) {
        assert!(lock(&self.plan).replace((sql, mishap)).is_none(), "the last mishap never came");
    }

    pub(super) fn is_done(&self) -> bool {
        lock(&self.plan).is_none()
    }
}

fn contains(bytes: &[u8], text: &str) -> bool {
    memchr::memmem::find(bytes, text.as_bytes()).is_some()
}

async fn carry(mut client: TcpStream, mut server: TcpStream, plan: Plan) -> std::io::Result<()> {
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let (mut request, mut reply, mut mishap) = (vec![0; 1 << 16], vec![0; 1 << 16], None);
    loop {
        tokio::select! {
            read = client.read(&mut request) => {
                let sent = &request[..read?];
                mishap = mishap.or_else(|| lock(&plan).take_if(|(sql, _)| contains(sent, sql)).map(|(_, it)| it));
                if sent.is_empty() {
                    return Ok(());
                }
                if mishap == Some(Mishap::Stall) {
                    return std::future::pending().await;
                }
                server.write_all(sent).await?;
            }
            read = server.read(&mut reply) => {
                let said = &reply[..read?];
                if said.is_empty() || (mishap.is_some() && contains(said, "COMMIT")) {
                    return Ok(());
                }
                client.write_all(said).await?;
            }
        }
    }
}
