//! The addresses of one host: looks them up, and finds one that answers.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs as _};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{BoxFuture, Shared};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt as _, StreamExt as _};
use tokio::time::{Instant, sleep};

use crate::types::lock;

/// A burst of connects shares one lookup, which would otherwise take a thread and a query for each.
const LOOKUP_SHARED_FOR: Duration = Duration::from_secs(1);
/// The longest that an address is tried alone. It is time enough for TCP and TLS across an ocean.
const LONGEST_HEAD_START: Duration = Duration::from_millis(500);
const DEMOTED_FOR: Duration = Duration::from_secs(300);

type Resolve = dyn Fn(&str, u16) -> io::Result<Vec<SocketAddr>> + Send + Sync;
type Lookup = Shared<BoxFuture<'static, Result<Vec<SocketAddr>, Arc<io::Error>>>>;

/// Blocks until it has a name's addresses.
#[derive(Clone)]
pub(super) struct Resolver(pub(super) Arc<Resolve>);

impl Default for Resolver {
    fn default() -> Self {
        Self(Arc::new(|name, port| Ok((name, port).to_socket_addrs()?.collect())))
    }
}

pub(super) struct Addresses {
    name: String,
    port: u16,
    resolver: Resolver,
    lookup: Mutex<Option<(Instant, Lookup)>>,
    /// When each address last left a connect or a request unanswered.
    demoted: Mutex<HashMap<SocketAddr, Instant>>,
}

impl Addresses {
    pub(super) fn new(name: &str, port: u16, resolver: Resolver) -> Self {
        Self { name: name.to_owned(), port, resolver, lookup: Mutex::default(), demoted: Mutex::default() }
    }

    /// In the order in which to try them: IPv6 and IPv4 by turns, and the demoted ones last.
    pub(super) async fn find(&self) -> Result<Vec<SocketAddr>, Arc<io::Error>> {
        if let Ok(address) = self.name.parse::<IpAddr>() {
            return Ok(vec![(address, self.port).into()]);
        }
        let mut found = alternate_families(self.lookup().await.inspect_err(|_| *lock(&self.lookup) = None)?);
        let mut demoted = lock(&self.demoted);
        demoted.retain(|_, since| since.elapsed() < DEMOTED_FOR);
        found.sort_by_key(|address| demoted.get(address).copied());
        Ok(found)
    }

    pub(super) fn demote(&self, address: SocketAddr) {
        lock(&self.demoted).insert(address, Instant::now());
    }

    /// Connects to the first address, and also to the next whenever one fails or is slow. Each gets its turn `within` the
    /// time. Gives the first connection, or else every error.
    pub(super) async fn race<T, E, F: Future<Output = Result<T, E>>>(
        &self,
        addresses: &[SocketAddr],
        within: Duration,
        connect: impl Fn(SocketAddr) -> F,
    ) -> Result<T, Vec<E>> {
        let head_start = within.div_f64(addresses.len() as f64 + 1.0).min(LONGEST_HEAD_START);
        let (mut untried, mut running, mut errors) =
            (addresses.iter().enumerate(), FuturesUnordered::new(), Vec::new());
        loop {
            if let Some((place, address)) = untried.next() {
                running.push(connect(*address).map(move |outcome| (place, outcome)));
            }
            tokio::select! {
                biased;
                ended = running.next() => match ended {
                    Some((place, Ok(connection))) => {
                        addresses[..place].iter().for_each(|beaten| self.demote(*beaten));
                        return Ok(connection);
                    }
                    Some((_, Err(error))) => errors.push(error),
                    None => return Err(errors),
                },
                () = sleep(head_start), if untried.len() > 0 => {}
            }
        }
    }

    fn lookup(&self) -> Lookup {
        let mut latest = lock(&self.lookup);
        if let Some((_, lookup)) = latest.as_ref().filter(|(began, _)| began.elapsed() < LOOKUP_SHARED_FOR) {
            return lookup.clone();
        }
        // A blocking task ends even if its runtime goes idle, so other runtimes can wait for it.
        let (Resolver(resolve), name, port) = (self.resolver.clone(), self.name.clone(), self.port);
        let task = tokio::task::spawn_blocking(move || resolve(&name, port));
        let lookup = async { task.await.map_err(io::Error::other).flatten().map_err(Arc::new) }.boxed().shared();
        latest.insert((Instant::now(), lookup)).1.clone()
    }
}

fn alternate_families(mut addresses: Vec<SocketAddr>) -> Vec<SocketAddr> {
    for place in 1..addresses.len() {
        let previous = addresses[place - 1].is_ipv4();
        let Some(other) = addresses[place..].iter().position(|address| address.is_ipv4() != previous) else { break };
        addresses[place..=place + other].rotate_right(1);
    }
    addresses
}
