//! Which client a call uses when its attribute names none.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, OnceLock};

use arc_swap::ArcSwap;
use tokio::time::Instant;

use super::site::CONFIG_VARIABLE;
use super::{Client, ClientBuilder, Site, env};
use crate::types::{Failure, lock};
use crate::{Error, ErrorKind};

static INSTALLED: OnceLock<Client> = OnceLock::new();
static NAMED_ONLY: AtomicBool = AtomicBool::new(false);

tokio::task_local! {
    static INHERITED: Inherited;
}

/// What a call takes over from the code around it.
#[derive(Clone, Default)]
pub(crate) struct Inherited {
    pub(crate) client: Option<Client>,
    /// Set inside a tool.
    pub(crate) deadline: Option<Instant>,
    #[cfg(feature = "testing")]
    pub(crate) rehearsal: Option<std::sync::Arc<super::Rehearsal>>,
}

impl Inherited {
    pub(crate) fn current() -> Self {
        INHERITED.try_with(Self::clone).unwrap_or_default()
    }

    pub(crate) fn around<F: Future>(self, future: F) -> impl Future<Output = F::Output> {
        INHERITED.scope(self, future)
    }
}

impl Client {
    /// Runs `future` with this as the client of every annotated function that it calls.
    ///
    /// A task started with `tokio::spawn` is outside the scope; see [`Client::forbid_default`].
    pub fn scope<F: Future>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        let client = Some(self.clone());
        async move { Inherited { client, ..Inherited::current() }.around(future).await }
    }

    /// Makes this the client of the whole process, for calls that have neither a `client` key nor a scope.
    ///
    /// # Errors
    ///
    /// `config`, if a client has been installed already.
    pub fn install(&self) -> Result<(), Error> {
        let taken = |_| Error::new(ErrorKind::Config, "a client is installed already; use `scope` for another");
        INSTALLED.set(self.clone()).map_err(taken)
    }

    /// From now on, a call with neither a `client` key nor a scope fails with `config`, in the whole process.
    ///
    /// With tenants, this turns a scope lost to `tokio::spawn` into an error rather than a call on the wrong account.
    pub fn forbid_default() {
        NAMED_ONLY.store(true, Ordering::Relaxed);
    }
}

/// The client of a call that has neither a `client` key nor a scope.
pub(crate) fn unnamed_client(site: &'static Site) -> Result<Client, Failure> {
    static BY_SITE: LazyLock<ArcSwap<BTreeMap<usize, Client>>> = LazyLock::new(ArcSwap::default);
    if NAMED_ONLY.load(Ordering::Relaxed) {
        return Err(Failure::config(format!(
            "`{}` was called with no client, which `Client::forbid_default` forbids; give it a `client` key, or call \
             it inside `client.scope(..)`, which `tokio::spawn` does not pass on",
            site.name()
        )));
    }
    if let Some(client) = INSTALLED.get().cloned().or_else(|| BY_SITE.load().get(&site.address()).cloned()) {
        return Ok(client);
    }
    let client = client_of_file(site.files.nearest)?;
    BY_SITE.rcu(|known| {
        BTreeMap::clone(known).into_iter().chain([(site.address(), client.clone())]).collect::<BTreeMap<_, _>>()
    });
    Ok(client)
}

/// Functions that use the same file share one client, and so its breakers.
fn client_of_file(embedded: Option<&'static str>) -> Result<Client, Failure> {
    static BY_FILE: Mutex<BTreeMap<Result<String, Option<&str>>, Client>> = Mutex::new(BTreeMap::new());
    let file = env(CONFIG_VARIABLE).ok_or(embedded);
    let mut clients = lock(&BY_FILE);
    if let Some(client) = clients.get(&file) {
        return Ok(client.clone());
    }
    let client =
        ClientBuilder::from_environment(embedded).and_then(ClientBuilder::build).map_err(Error::into_failure)?;
    clients.insert(file, client.clone());
    Ok(client)
}
