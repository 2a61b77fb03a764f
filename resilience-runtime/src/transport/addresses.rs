//! The addresses of one host: looks them up, and finds one that answers.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs as _};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{BoxFuture, Shared};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt as _, StreamExt as _};
use tokio::time::{Instant, sleep, timeout};

use crate::types::lock;

/// A burst of connects shares one lookup, which would otherwise take a thread and a query for each.
const LOOKUP_SHARED_FOR: Duration = Duration::from_secs(1);
/// While an earlier lookup's addresses are at hand, a connect waits this long for a newer one.
const LOOKUP_WAIT: Duration = Duration::from_millis(500);
/// Addresses that are older may belong to another host by now.
const ADDRESSES_KEPT_FOR: Duration = Duration::from_secs(300);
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
    lookups: Arc<Mutex<Lookups>>,
    /// When each address last left a connect or a request unanswered.
    demoted: Mutex<HashMap<SocketAddr, Instant>>,
}

#[derive(Default)]
struct Lookups {
    running: Option<Lookup>,
    /// What the latest successful one found, and when it ended.
    known: Option<(Instant, Vec<SocketAddr>)>,
}

impl Addresses {
    pub(super) fn new(name: &str, port: u16, resolver: Resolver) -> Self {
        Self { name: name.to_owned(), port, resolver, lookups: Arc::default(), demoted: Mutex::default() }
    }

    /// In the order in which to try them: IPv6 and IPv4 by turns, and the demoted ones last.
    pub(super) async fn find(&self) -> Result<Vec<SocketAddr>, Arc<io::Error>> {
        if let Ok(address) = self.name.parse::<IpAddr>() {
            return Ok(vec![(address, self.port).into()]);
        }
        let mut found = alternate_families(self.resolve().await?);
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

    /// A resolver can be slower than the connect timeout, so a lookup runs on and serves the retries.
    async fn resolve(&self) -> Result<Vec<SocketAddr>, Arc<io::Error>> {
        let known = lock(&self.lookups).known.clone().filter(|(found, _)| found.elapsed() < ADDRESSES_KEPT_FOR);
        match known {
            None => self.lookup().await,
            Some((found, addresses)) if found.elapsed() < LOOKUP_SHARED_FOR => Ok(addresses),
            Some((_, earlier)) => {
                Ok(timeout(LOOKUP_WAIT, self.lookup()).await.ok().and_then(Result::ok).unwrap_or(earlier))
            }
        }
    }

    fn lookup(&self) -> Lookup {
        let mut lookups = lock(&self.lookups);
        // One that has an outcome and is still here was cancelled with its runtime.
        if let Some(running) = lookups.running.as_ref().filter(|running| running.peek().is_none()) {
            return running.clone();
        }
        // A blocking task ends even if its runtime goes idle, so other runtimes can wait for it.
        let (Resolver(resolve), name, port) = (self.resolver.clone(), self.name.clone(), self.port);
        let shared = Arc::clone(&self.lookups);
        let task = tokio::task::spawn_blocking(move || {
            let found = resolve(&name, port);
            let mut lookups = lock(&shared);
            lookups.running = None;
            found.inspect(|addresses| lookups.known = Some((Instant::now(), addresses.clone())))
        });
        let lookup = async { task.await.map_err(io::Error::other).flatten().map_err(Arc::new) }.boxed().shared();
        lookups.running.insert(lookup).clone()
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
