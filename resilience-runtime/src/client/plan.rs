//! A function's policy, checked and tied to one client's models. It is made once, unless keys are expressions.

use std::collections::BTreeMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use resilience_policy::{Config, Context, Keys, Link, Policy, Rules, Stage, Traits, resolve, resolve_in_dependency};

use super::snapshot::Snapshot;
use super::{Client, Route, Site};
use crate::guard::Bulkhead;
use crate::observe::Meters;
use crate::types::{Error, Failure, excerpt};

/// What a builder's call goes by when its policy has no `name`.
const UNNAMED: &str = "unnamed";
/// The most characters that a refusal repeats of a name or an id, which may have been refused for its length.
const QUOTE: usize = 1024;

/// By the address of the function's [`Site`]. A generic function has a plan for each set of traits.
pub(super) type Plans = ArcSwap<BTreeMap<usize, Vec<(Traits, Arc<Plan>)>>>;

pub(crate) struct Plan {
    pub(crate) name: String,
    pub(crate) policy: Arc<Policy>,
    /// The client's configuration when the plan was made.
    pub(crate) config: Arc<Config>,
    /// One for each link of the chain. A model that cannot be reached fails only when its turn comes.
    pub(crate) routes: Vec<Result<Route, Failure>>,
    pub(crate) bulkhead: Option<Arc<Bulkhead>>,
    pub(crate) meters: Meters,
    pub(crate) interceptors: crate::interceptor::Interceptors,
}

impl Client {
    /// The plan of an annotated function whose keys are all plain values.
    pub(crate) fn fixed_plan(&self, site: &'static Site, traits: Traits) -> Result<Arc<Plan>, Failure> {
        let settings = self.state.settings.load();
        let known =
            settings.plans.load().get(&site.address()).and_then(|plans| {
                plans.iter().find(|(planned, _)| *planned == traits).map(|(_, plan)| Arc::clone(plan))
            });
        let plan = match known {
            Some(plan) => plan,
            None => self.remember_plan(&settings, site, traits)?,
        };
        // A missing key is looked for again, since an application may load its variables after a first call.
        if self.has_own_keys() || plan.routes.iter().any(Result::is_err) {
            return Ok(self.route(&settings, plan.name.clone(), Arc::clone(&plan.policy)));
        }
        Ok(plan)
    }

    #[cold]
    fn remember_plan(&self, settings: &Snapshot, site: &'static Site, traits: Traits) -> Result<Arc<Plan>, Failure> {
        // Every tenant shares it, so it must hold no tenant's keys.
        let plan = self.without_tenant().plan_under(settings, &(site.keys)(), Some(site), traits)?;
        settings.plans.rcu(|plans| {
            let mut plans = BTreeMap::clone(plans);
            plans.entry(site.address()).or_default().push((traits, Arc::clone(&plan)));
            plans
        });
        Ok(plan)
    }

    pub(crate) fn plan(&self, keys: &Keys, site: Option<&Site>, traits: Traits) -> Result<Arc<Plan>, Failure> {
        self.plan_under(&self.settings(), keys, site, traits)
    }

    fn plan_under(
        &self,
        settings: &Snapshot,
        keys: &Keys,
        site: Option<&Site>,
        traits: Traits,
    ) -> Result<Arc<Plan>, Failure> {
        let (name, policy) = Self::policy_under(settings, keys, site, traits)?;
        Ok(self.route(settings, name, policy))
    }

    /// The function's name and policy. Unlike a plan, it leaves no trace in the client.
    pub(super) fn policy_under(
        settings: &Snapshot,
        keys: &Keys,
        site: Option<&Site>,
        traits: Traits,
    ) -> Result<(String, Arc<Policy>), Failure> {
        let (workspace, dependency) = match site {
            Some(site) => (site.files.for_rules()?, site.files.of_dependency()?),
            None => (None, None),
        };
        let keys = &*settings.named_for_operator(keys, site);
        let context = settings.context(workspace.as_ref().map(|config| &config.rules));
        let fallback_name = || site.map_or_else(|| UNNAMED.to_owned(), Site::name);
        let refuse = |problems: Vec<String>| {
            let name = keys.name.as_ref().map_or_else(fallback_name, |name| excerpt(name, QUOTE));
            Failure::config(format!("the policy of `{name}` is refused: {}", problems.join("; ")))
        };
        let resolved = match dependency {
            Some(own_file) => resolve_in_dependency(keys, traits, &context, &own_file),
            None => resolve(keys, traits, &context),
        };
        let policy =
            resolved.map_err(|problems| refuse(problems.into_iter().map(|problem| problem.message).collect()))?;
        // No compiler has seen a builder's fallbacks, and a slip in one must not wait for an outage to show.
        let unknown: Vec<String> =
            policy.chain.iter().skip(1).filter_map(|link| link.spec.as_ref().err().cloned()).collect();
        if site.is_none() && !unknown.is_empty() {
            return Err(refuse(unknown));
        }
        Ok((policy.name.clone().unwrap_or_else(fallback_name), Arc::new(policy)))
    }

    fn route(&self, settings: &Snapshot, name: String, policy: Arc<Policy>) -> Arc<Plan> {
        let route = |link: &Link| Route::new(self, settings, &link.label, link.spec.as_ref().map_err(Failure::config)?);
        let mut routes: Vec<_> = policy.chain.iter().map(route).collect();
        self.withhold_operator_keys(&policy.chain, &mut routes);
        let bulkhead = policy.bulkhead.as_ref().map(|spec| self.state.guards.bulkhead(&name, spec));
        let meters = self.state.observer.meters(&name, &policy, &settings.config);
        Arc::new(Plan {
            interceptors: settings.additions.interceptors.clone(),
            name,
            policy,
            config: Arc::clone(&settings.config),
            routes,
            bulkhead,
            meters,
        })
    }

    /// The error of a call that gets no plan. It is observed like any other.
    #[cold]
    pub(crate) fn refuse(&self, keys: Option<&Keys>, site: Option<&Site>, failure: Failure) -> Error {
        let written = keys.map_or_else(|| site.and_then(|site| (site.keys)().name), |keys| keys.name.clone());
        let name = written.or_else(|| site.map(Site::name)).unwrap_or_else(|| UNNAMED.to_owned());
        let tenant = self.tenant_id().map(|id| excerpt(id, QUOTE));
        self.state.observer.refused(excerpt(&name, QUOTE), tenant.as_deref(), self.labels_within_limit(), failure)
    }
}

impl Snapshot {
    /// How the default model and `[defaults]` break the rules, apart from those that a function meets by adding a key.
    pub(super) fn check_defaults(&self) -> Vec<String> {
        let left_to_functions = ["require_fallback", "distinct_providers", "require_degrade"];
        let exempt = left_to_functions.map(|rule| (rule.to_owned(), "each function sees to it".to_owned())).to_vec();
        // A budget's `max_tokens` is left to them too.
        let Keys { budget, max_cost, max_tokens, .. } = &self.config.defaults;
        let max_tokens = max_tokens.or((budget.is_some() || max_cost.is_some()).then_some(4096));
        let problems =
            resolve(&Keys { exempt, max_tokens, ..Keys::default() }, Traits::default(), &self.context(None)).err();
        problems.into_iter().flatten().map(|problem| problem.message).collect()
    }

    fn context<'a>(&'a self, embedded_rules: Option<&'a Rules>) -> Context<'a> {
        Context {
            config: Some(&self.config),
            workspace_rules: embedded_rules.or(self.workspace_rules.as_ref()),
            stage: Stage::Run { env_model: self.env_model.as_deref() },
        }
    }
}
