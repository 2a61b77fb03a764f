//! The client, which holds all state, and how a call finds its client and its plan.

mod builder;
mod checkup;
mod functions;
mod health;
mod labels;
mod lookup;
mod observing;
mod plan;
#[cfg(feature = "testing")]
mod rehearsal;
mod reload;
mod route;
#[cfg(feature = "testing")]
mod running;
mod settings;
mod shutdown;
mod site;
mod snapshot;
mod spending;
mod tenant;
mod tenant_limits;
mod tenant_models;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arc_swap::ArcSwap;
use resilience_policy::{Config, ModelSpec};
use tokio_util::task::TaskTracker;

pub use builder::ClientBuilder;
pub use functions::{Annotated, AnnotatedTools};
pub(crate) use lookup::{Inherited, unnamed_client};
pub(crate) use plan::Plan;
#[cfg(feature = "testing")]
pub(crate) use rehearsal::{Rehearsal, Script, SeenModel};
pub(crate) use route::Route;
#[cfg(feature = "testing")]
pub(crate) use running::Running;
pub(crate) use settings::plain_value;
pub use settings::{Breaker, Budget, Model, Policy, Price, Rules, StructuredMode};
pub use shutdown::Unfinished;
pub(crate) use shutdown::{is_within_call, within_call};
pub use site::{Embedded, EmbeddedFile, Site};
#[cfg(feature = "testing")]
pub(crate) use snapshot::Recording;
pub use spending::Spending;
pub use tenant_limits::TenantLimits;

use self::snapshot::Snapshot;
use crate::guard::Guards;
use crate::observe::Observer;
use crate::store::Store;
use crate::transport::Http;
use crate::types::{Failure, excerpt};
use crate::{Error, ErrorKind};

/// The models, their breakers and limits, the cache and the store. Clones are cheap, and share all of it.
///
/// An annotated function needs no `Client` of yours: with none, it uses one made from its `resilience.toml`. A call
/// uses the first of these that exists:
///
/// 1. its `client` key,
/// 2. the enclosing [`Client::scope`] or [`Client::in_scope`],
/// 3. the client that was [installed](Client::install),
/// 4. the file that `RESILIENCE_CONFIG` names,
/// 5. the file that was embedded when the function was compiled, unless it is a git or registry dependency's.
///
/// Once a tenant's scope has been entered in the process, only the first two count.
///
/// ```
/// use resilience_runtime::{Client, Error, Model};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Error> {
/// let client = Client::builder().model("local", Model::new("ollama", "llama3.2")).default_model("local").build()?;
/// client.check().await?;
/// client.install()?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Client {
    pub(crate) state: Arc<State>,
    tenant: Option<Arc<tenant::Tenant>>,
}

/// What a client learns and holds, whatever its settings.
pub(crate) struct State {
    settings: ArcSwap<Snapshot>,
    lifecycle: shutdown::Lifecycle,
    network: Http,
    pub(crate) guards: Guards,
    pub(crate) store: Store,
    pub(crate) observer: Observer,
    /// Work that outlives its call: side effects, and the writes that follow a call.
    pub(crate) tasks: TaskTracker,
    /// The scope of one of its tenants has been entered.
    serves_tenants: AtomicBool,
    /// This state stands in for a real client's during a game day or an eval.
    #[cfg(feature = "testing")]
    is_rehearsal: bool,
}

impl Client {
    /// Starts a client that is built wholly in code. To start from `resilience.toml`, use
    /// [`load_config!`](crate::load_config).
    pub fn builder() -> ClientBuilder {
        ClientBuilder::default()
    }

    /// Checks at start-up that every configured model has its key and its provider, that the defaults keep the rules,
    /// and that the store answers. On Redis it also learns which breakers are open.
    ///
    /// It also checks the application's annotated functions that have no `client` key: their aliases, their policies
    /// under these settings, and that keyed side effects have a store that lasts. A function may be meant for another
    /// client's scope, so its problems are errors only if this client came from `load_config!()`, is installed, or names
    /// it under `[functions]`, or if an alias is a slip for one of this client's. Other problems are logged.
    ///
    /// It sends nothing to any model, and does not look for the key of a `"provider/name"` in an attribute.
    ///
    /// # Errors
    ///
    /// `config` with every problem that it found, or else `store`.
    pub async fn check(&self) -> Result<(), Error> {
        let settings = self.settings();
        let functions = self.check_functions(&settings, |_| false);
        functions.warnings.iter().for_each(|(function, warning)| tracing::warn!(function, "{warning}"));
        let problems =
            [self.check_models(&settings), settings.check_defaults(), functions.problems, functions.presumed].concat();
        if !problems.is_empty() {
            return Err(Error::new(ErrorKind::Config, problems.join("; ")));
        }
        self.state.store.journals.ping().await?;
        if functions.has_keyed_effects {
            self.state.store.journals.check_durability().await?;
        }
        self.state.guards.sync_with_fleet().await;
        Ok(())
    }

    /// Why each model that cannot be reached cannot, as far as that shows without a request.
    fn check_models(&self, settings: &Snapshot) -> Vec<String> {
        let problem = |label: &String| {
            let route = spec_of(&settings.config, label).and_then(|spec| Route::new(self, settings, label, &spec));
            route.err().map(|failure| format!("model `{label}`: {}", failure.message))
        };
        settings.model_labels().into_iter().filter_map(problem).collect()
    }

    /// The settings as they are now.
    fn settings(&self) -> Arc<Snapshot> {
        let settings = self.state.settings.load_full();
        match &self.tenant {
            Some(tenant) => tenant.models.over(settings),
            None => settings,
        }
    }

    pub(crate) fn config(&self) -> Arc<Config> {
        Arc::clone(&self.state.settings.load().config)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let settings = self.settings();
        let models = settings.config.models.keys();
        f.debug_struct("Client").field("models", &models).field("tenant", &self.tenant_id()).finish_non_exhaustive()
    }
}

fn check_label(config: &Config, label: &str) -> Result<(), Failure> {
    spec_of(config, label).map(drop)
}

pub(crate) fn spec_of(config: &Config, label: &str) -> Result<ModelSpec, Failure> {
    if let Some(spec) = config.models.get(label) {
        return Ok(spec.clone());
    }
    if label.contains('/') {
        return ModelSpec::from_shorthand(label).map_err(Failure::config);
    }
    if let Some(pool) = config.pools.get(label) {
        let members: Vec<_> = pool.members.iter().map(|(member, _)| format!("`{member}`")).collect();
        return Err(Failure::config(format!("`{label}` is a pool; name each of its members: {}", members.join(", "))));
    }
    let advice = match resilience_policy::nearest(label, config.models.keys().map(String::as_str)) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => "write an alias of this client, or \"provider/name\"".to_owned(),
    };
    Err(Failure::config(format!("there is no model `{}`; {advice}", excerpt(label, 60))))
}

/// A variable that is set to nothing counts as unset, as it does in a shell.
fn env(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
