//! Which client a call uses when its attribute names none.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{LazyLock, Mutex, OnceLock};

use arc_swap::ArcSwap;
use tokio::time::Instant;

use super::site::{CONFIG_VARIABLE, MODEL_VARIABLE};
use super::{Client, ClientBuilder, EmbeddedFile, Site, env};
use crate::types::{Failure, lock};
use crate::{Error, ErrorKind};

static INSTALLED: OnceLock<Client> = OnceLock::new();
/// Why each call of this process must name its client: these flags, or zero while it need not.
static NAMED_ONLY: AtomicU8 = AtomicU8::new(0);
const FORBIDDEN: u8 = 1;
const SERVES_TENANTS: u8 = 2;

tokio::task_local! {
    static INHERITED: Inherited;
}

/// What a call takes over from the code around it.
#[derive(Clone, Default)]
pub(crate) struct Inherited {
    pub(crate) client: Option<Client>,
    /// Set inside a tool.
    pub(crate) deadline: Option<Instant>,
    /// Set inside a tool of a call that has a `max_cost`.
    pub(crate) cost_cap: Option<std::sync::Arc<crate::guard::CostCap>>,
    #[cfg(feature = "testing")]
    pub(crate) rehearsal: Option<std::sync::Arc<super::Rehearsal>>,
}

impl Inherited {
    pub(crate) fn current() -> Self {
        INHERITED.try_with(Self::clone).unwrap_or_default()
    }

    /// Takes over what is around the running code now, and keeps the rest.
    pub(crate) fn refresh(&mut self) {
        _ = INHERITED.try_with(|now| {
            self.client = now.client.clone().or(self.client.take());
            self.deadline = now.deadline.or(self.deadline);
            self.cost_cap = now.cost_cap.clone().or(self.cost_cap.take());
            #[cfg(feature = "testing")]
            {
                self.rehearsal = now.rehearsal.clone().or(self.rehearsal.take());
            }
        });
    }

    pub(crate) fn around<F: Future>(self, future: F) -> impl Future<Output = F::Output> {
        INHERITED.scope(self, future)
    }
}

impl Client {
    /// Runs `future` with this as the client of every annotated function that it calls.
    ///
    /// A task started with `tokio::spawn` is outside the scope, so give it one of its own.
    ///
    /// A tenant's scope cannot be left by accident. Inside it, a call on a client that is not derived from the tenant's
    /// is `config`. So is, from then on and in the whole process, a call with neither a `client` key nor a scope. Work
    /// that is no tenant's says so with a scope of the operator's client.
    pub fn scope<F: Future>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        #[cfg(feature = "testing")]
        if let Ok(Some(rehearsal)) = INHERITED.try_with(|inherited| inherited.rehearsal.clone()) {
            // The future may be spawned, and so leave the rehearsal before its first call.
            rehearsal.uses(self);
        }
        let mut client = self.clone();
        // Taken now as well, since the future may be spawned.
        let cost_cap = INHERITED.try_with(|outer| {
            client.inherit_labels(outer.client.as_ref());
            outer.cost_cap.clone()
        });
        async move {
            client.enter_scope();
            let outer = Inherited::current();
            client.inherit_labels(outer.client.as_ref());
            let cost_cap = outer.cost_cap.or(cost_cap.ok().flatten());
            Inherited { client: Some(client), cost_cap, ..outer }.around(future).await
        }
    }

    /// Runs a closure with this as the client of every annotated function that it calls: [`Client::scope`] for code
    /// that is not async, with the same rules for tenants.
    ///
    /// The scope belongs to this thread until the closure returns. Threads that the closure starts are outside it, and
    /// so is a future that it returns.
    ///
    /// With rayon, enter the scope inside each job, and never around a parallel iterator or a `join`: a worker that
    /// waits there runs other callers' jobs, and those that enter no scope of their own would be in yours.
    ///
    /// ```
    /// use resilience_runtime::{Client, Error, llm_call};
    ///
    /// #[llm_call]
    /// fn summarize(text: &str) -> Result<String, Error> {
    ///     format!("Summarize: {text}")
    /// }
    ///
    /// fn summarize_for(client: &Client, tenant: &str, text: &str) -> Result<String, Error> {
    ///     client.tenant(tenant).in_scope(|| summarize(text))
    /// }
    /// ```
    pub fn in_scope<R>(&self, work: impl FnOnce() -> R) -> R {
        let (mut client, outer) = (self.clone(), Inherited::current());
        #[cfg(feature = "testing")]
        outer.rehearsal.iter().for_each(|rehearsal| rehearsal.uses(self));
        client.enter_scope();
        // On a pool that steals work, the scope around this one can be that of another tenant's job.
        let is_related = |outer: &&Self| outer.tenant_id().is_none_or(|id| Some(id) == self.tenant_id());
        client.inherit_labels(outer.client.as_ref().filter(is_related));
        INHERITED.sync_scope(Inherited { client: Some(client), ..outer }, work)
    }

    /// Notes that a tool now runs in this client's scope, from which a spawned call could lose its tenant.
    pub(crate) fn note_implicit_scope(&self) {
        // Read first, so that each request of a busy service does not write to the same word.
        if self.tenant_id().is_some() && NAMED_ONLY.load(Ordering::Relaxed) & SERVES_TENANTS == 0 {
            NAMED_ONLY.fetch_or(SERVES_TENANTS, Ordering::Relaxed);
        }
    }

    /// The same for a scope that the application wrote.
    fn enter_scope(&self) {
        if self.tenant_id().is_some() && !self.state.serves_tenants.load(Ordering::Relaxed) {
            self.note_implicit_scope();
            self.state.serves_tenants.store(true, Ordering::Relaxed);
        }
    }

    /// Refuses a call outside any scope that uses stored data, if it may have been spawned from a tenant's.
    pub(crate) fn check_unscoped_use_of_store(&self) -> Result<(), Failure> {
        if self.tenant_id().is_none() && self.state.serves_tenants.load(Ordering::Relaxed) {
            return Err(Failure::config(
                "this client serves tenants, and the call has neither a tenant nor a scope, so it could get another \
                 tenant's journal or cached answer; `tokio::spawn` does not pass a scope on, so write \
                 `tokio::spawn(tenant.scope(..))`. If the work is no tenant's, say so with `client.scope(..)`",
            ));
        }
        Ok(())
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

    pub(super) fn is_installed(&self) -> bool {
        INSTALLED.get().is_some_and(|installed| std::sync::Arc::ptr_eq(&installed.state, &self.state))
    }

    /// From now on, a call with neither a `client` key nor a scope fails with `config`, in the whole process.
    ///
    /// Entering a tenant's [scope](Client::scope) does the same.
    pub fn forbid_default() {
        NAMED_ONLY.fetch_or(FORBIDDEN, Ordering::Relaxed);
    }
}

/// The client of a call that has neither a `client` key nor a scope.
pub(crate) fn unnamed_client(site: &'static Site) -> Result<Client, Failure> {
    static BY_SITE: LazyLock<ArcSwap<BTreeMap<usize, Client>>> = LazyLock::new(ArcSwap::default);
    match NAMED_ONLY.load(Ordering::Relaxed) {
        0 => {}
        reasons => return Err(must_name_client(site, reasons)),
    }
    if let Some(client) = INSTALLED.get().cloned().or_else(|| BY_SITE.load().get(&site.address()).cloned()) {
        return Ok(client);
    }
    if site.files.in_dependency && !environment_names_a_client() {
        return Err(Failure::config(format!(
            "`{}` comes from a dependency, and only the application decides where its prompts go; write \
             `load_config!()?.build()?.install()?` at start-up, call it inside `client.scope(..)`, or set \
             {CONFIG_VARIABLE} or {MODEL_VARIABLE}",
            site.name()
        )));
    }
    let client = client_of_file(site.files.for_client())?;
    BY_SITE.rcu(|known| {
        BTreeMap::clone(known).into_iter().chain([(site.address(), client.clone())]).collect::<BTreeMap<_, _>>()
    });
    Ok(client)
}

#[cold]
fn must_name_client(site: &Site, reasons: u8) -> Failure {
    let why = match reasons & SERVES_TENANTS {
        0 => "which `Client::forbid_default` forbids",
        _ => "in a process that serves tenants, so it may have lost its tenant",
    };
    Failure::config(format!(
        "`{}` was called with no client, {why}; call it inside `client.scope(..)`. \
         `tokio::spawn` does not pass a scope on: write `tokio::spawn(client.scope(..))`",
        site.name()
    ))
}

pub(super) fn environment_names_a_client() -> bool {
    env(CONFIG_VARIABLE).or_else(|| env(MODEL_VARIABLE)).is_some()
}

/// Functions that use the same file share one client, and so its breakers.
fn client_of_file(embedded: Option<EmbeddedFile>) -> Result<Client, Failure> {
    static BY_FILE: Mutex<BTreeMap<Result<String, Option<EmbeddedFile>>, Client>> = Mutex::new(BTreeMap::new());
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
