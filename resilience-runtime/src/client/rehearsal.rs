//! Turns the calls made inside a rehearsal away from their client's state, and records what becomes of them.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use arc_swap::ArcSwap;
use resilience_policy::{Link, Policy, WhenBusy};

use super::running::UsedClients;
use super::snapshot::Snapshot;
use super::{Client, Plan, Route, Running, State};
use crate::backend::Fault;
use crate::guard::{Guards, Health};
use crate::observe::{Alert, Observer};
use crate::store::Store;
use crate::types::{Failure, Report, lock};

/// One fault of a game day, or one case of an eval on one model.
pub(crate) struct Rehearsal {
    pub(crate) script: Script,
    used_clients: Arc<UsedClients>,
    state: Mutex<Progress>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Script {
    /// With none, the models answer by themselves: an eval.
    pub(crate) fault: Option<Fault>,
    /// The models that have the fault, or answer by themselves. With none, it is the first model of the first call.
    pub(crate) models: Vec<String>,
    pub(crate) real_side_effects: bool,
    pub(crate) shared_breakers: bool,
    pub(crate) stale_answers: bool,
}

/// A model in the chain of some call.
#[derive(Clone)]
pub(crate) struct Met {
    pub(crate) label: String,
    /// `None` if it cannot be reached.
    pub(crate) health: Option<Arc<Health>>,
}

#[derive(Default)]
struct Progress {
    /// Each real client's state, with what takes its place.
    twins: Vec<(Arc<State>, Arc<State>)>,
    met: Vec<Met>,
    /// The fault is held off from all models, or from these.
    paused: bool,
    recovered: BTreeSet<String>,
    reports: Arc<Mutex<Vec<Report>>>,
}

impl Rehearsal {
    pub(crate) fn new(script: Script, running: &Running) -> Arc<Self> {
        Arc::new(Self { script, used_clients: Arc::clone(&running.0), state: Mutex::default() })
    }

    /// From now on, calls on this client from outside the rehearsal get no side effect.
    pub(crate) fn uses(&self, client: &Client) {
        self.used_clients.add(client);
    }

    /// The client and the plan that a call uses in place of its own. The team's rules have passed the real plan.
    pub(crate) fn recast(&self, client: &Client, plan: &Plan) -> (Client, Arc<Plan>) {
        self.uses(client);
        let mut state = lock(&self.state);
        let twin = state.twin_of(&client.state);
        let mut chain = Vec::new();
        for (link, route) in plan.policy.chain.iter().zip(&plan.routes) {
            let mut route = route.clone();
            if let Some(route) = route.as_mut().ok().filter(|_| !self.script.shared_breakers) {
                route.health = twin.guards.health_like(&route.health, || twin.observer.alerter(&link.label, None));
            }
            state.meet(link, &route);
            chain.push((link.clone(), route));
        }
        let mut policy = self.without_cache(&plan.policy);
        match self.script.fault {
            Some(fault) => {
                let is_struck = |link: &Link| self.concerns(&link.label, &state) && !state.spares(&link.label);
                chain
                    .iter_mut()
                    .filter(|(link, _)| is_struck(link))
                    .for_each(|(link, route)| strike(fault, link, route));
            }
            None => {
                if let Some(at) = chain.iter().position(|(link, _)| self.concerns(&link.label, &state)) {
                    chain = vec![chain.swap_remove(at)];
                }
                (policy.when_busy, policy.hedge_after) = (WhenBusy::Wait, None);
                // A patient call would sit out cooldowns for a model that is down. It gives up on one this long.
                chain.iter_mut().for_each(|(link, _)| {
                    (link.breaker.cooldown, link.breaker.cooldown_is_written) = (policy.deadline.limit(), true);
                });
            }
        }
        let routes;
        (policy.chain, routes) = chain.into_iter().unzip();
        let (name, bulkhead) = (plan.name.clone(), plan.bulkhead.clone());
        let meters = twin.observer.meters(&name, &policy, &plan.config);
        let plan = Plan { name, policy: Arc::new(policy), config: Arc::clone(&plan.config), routes, bulkhead, meters };
        (Client { state: twin, tenant: client.tenant.clone() }, Arc::new(plan))
    }

    /// No answer is reused, though one may stand in for a failure for as long as it would have.
    fn without_cache(&self, policy: &Policy) -> Policy {
        let stale = policy.stale_if_error.filter(|_| self.script.stale_answers);
        let stale_if_error = stale.map(|stale| stale + policy.cache.unwrap_or_default());
        Policy { cache: None, stale_if_error, ..policy.clone() }
    }

    fn concerns(&self, label: &str, state: &Progress) -> bool {
        match (self.script.fault, self.script.models.as_slice()) {
            (Some(Fault::Healthy), _) => false,
            (Some(Fault::EverythingDown), _) => true,
            (_, []) => state.met.first().is_some_and(|first| first.label == label),
            (_, models) => models.iter().any(|model| model == label),
        }
    }

    pub(crate) fn allows_degrade(&self) -> bool {
        self.script.fault.is_some()
    }

    /// Holds the fault off from every model, or lets it strike again.
    pub(crate) fn pause(&self, paused: bool) {
        lock(&self.state).paused = paused;
    }

    /// Ends the fault of one model.
    pub(crate) fn recover(&self, label: &str) {
        lock(&self.state).recovered.insert(label.to_owned());
    }

    /// The models of the calls so far, in the order of their chains.
    pub(crate) fn met(&self) -> Vec<Met> {
        lock(&self.state).met.clone()
    }

    /// Those of them that have the fault, or answer by themselves.
    pub(crate) fn concerned(&self) -> Vec<Met> {
        let state = lock(&self.state);
        state.met.iter().filter(|met| self.concerns(&met.label, &state)).cloned().collect()
    }

    /// The reports of the calls that have ended since this was last called, oldest first.
    pub(crate) fn take_reports(&self) -> Vec<Report> {
        std::mem::take(&mut *lock(&lock(&self.state).reports))
    }

    pub(crate) fn take_alerts(&self) -> Vec<Alert> {
        lock(&self.state).twins.iter().flat_map(|(_, twin)| twin.observer.take_alerts()).collect()
    }
}

fn strike(fault: Fault, link: &Link, route: &mut Result<Route, Failure>) {
    if let (Ok(spec), Ok(route)) = (&link.spec, route) {
        // No request is sent, so none is taken from the real rate limit.
        (route.backend, route.limiter) = (Arc::new(fault.backend(spec)), None);
    }
}

impl Progress {
    fn twin_of(&mut self, real: &Arc<State>) -> Arc<State> {
        if let Some((_, twin)) = self.twins.iter().find(|(known, _)| Arc::ptr_eq(known, real)) {
            return Arc::clone(twin);
        }
        let twin = Arc::new(twin(real, Observer::recording().keeping_reports(&self.reports)));
        self.twins.push((Arc::clone(real), Arc::clone(&twin)));
        twin
    }

    fn meet(&mut self, link: &Link, route: &Result<Route, Failure>) {
        if !self.met.iter().any(|met| met.label == link.label) {
            let health = route.as_ref().ok().map(|route| Arc::clone(&route.health));
            self.met.push(Met { label: link.label.clone(), health });
        }
    }

    fn spares(&self, label: &str) -> bool {
        self.paused || self.recovered.contains(label)
    }
}

/// The same settings with state of its own. It needs no keys or connections, since routes come from the real client.
fn twin(real: &State, observer: Observer) -> State {
    let (config, tasks) = (Arc::clone(&real.settings.load().config), real.tasks.clone());
    State {
        network: Default::default(),
        serves_tenants: false.into(),
        guards: Guards::new(&config, None, &tasks),
        store: Store::memory(&config.store),
        settings: ArcSwap::from_pointee(Snapshot { config, ..Snapshot::default() }),
        observer,
        tasks,
        is_rehearsal: true,
    }
}
