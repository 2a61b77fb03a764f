//! Turns the calls made inside a rehearsal away from their client's state, and records what becomes of them.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use arc_swap::ArcSwap;
use resilience_policy::{Link, Policy, Price, WhenBusy};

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
pub(crate) struct SeenModel {
    pub(crate) label: String,
    pub(crate) pool: Option<String>,
    /// `None` if it cannot be reached.
    pub(crate) health: Option<Arc<Health>>,
}

fn pool_of(link: &Link) -> Option<&String> {
    link.member.as_ref().map(|member| &member.pool)
}

#[derive(Default)]
struct Progress {
    /// Each real client's state, with what takes its place.
    stand_ins: Vec<(Arc<State>, Arc<State>)>,
    seen_models: Vec<SeenModel>,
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
    pub(crate) fn redirect(&self, client: &Client, plan: &Plan) -> (Client, Arc<Plan>) {
        self.uses(client);
        let mut state = lock(&self.state);
        let stand_in = state.stand_in_for(&client.state);
        let mut chain = Vec::new();
        for (link, route) in plan.policy.chain.iter().zip(&plan.routes) {
            let mut route = route.clone();
            if let Some(route) = route.as_mut().ok().filter(|_| !self.script.shared_breakers) {
                route.health =
                    stand_in.guards.health_like(&route.health, || stand_in.observer.alerter(&link.label, None));
            }
            state.note_model(link, &route);
            chain.push((link.clone(), route));
        }
        let mut policy = self.without_cache(&plan.policy);
        match self.script.fault {
            Some(fault) => {
                let has_fault =
                    |link: &Link| self.concerns(&link.label, pool_of(link), &state) && !state.spares(&link.label);
                chain
                    .iter_mut()
                    .filter(|(link, _)| has_fault(link))
                    .for_each(|(link, route)| inject_fault(fault, link, route));
            }
            None => {
                let is_concerned = |link: &Link| self.concerns(&link.label, pool_of(link), &state);
                if let Some(turn) = chain.iter().find(|(link, _)| is_concerned(link)).map(|(link, _)| link.turn) {
                    chain.retain(|(link, _)| link.turn == turn && is_concerned(link));
                    chain.iter_mut().for_each(|(link, _)| link.turn = 0);
                }
                (policy.when_busy, policy.hedge_after) = (WhenBusy::Wait, None);
                // A patient call would wait through cooldowns for a model that is down. It gives up on one this long.
                chain.iter_mut().for_each(|(link, _)| {
                    (link.breaker.cooldown, link.breaker.cooldown_is_written) = (policy.deadline.limit(), true);
                });
            }
        }
        let routes;
        (policy.chain, routes) = chain.into_iter().unzip();
        let (name, bulkhead) = (plan.name.clone(), plan.bulkhead.clone());
        let meters = stand_in.observer.meters(&name, &policy, &plan.config);
        let plan = Plan {
            interceptors: plan.interceptors.clone(),
            name,
            policy: Arc::new(policy),
            config: Arc::clone(&plan.config),
            routes,
            bulkhead,
            meters,
        };
        (Client { state: stand_in, tenant: client.tenant.clone() }, Arc::new(plan))
    }

    /// No answer is reused, though one may stand in for a failure for as long as it would have.
    fn without_cache(&self, policy: &Policy) -> Policy {
        let stale = policy.stale_if_error.filter(|_| self.script.stale_answers);
        let stale_if_error = stale.map(|stale| stale + policy.cache.unwrap_or_default());
        Policy { cache: None, stale_if_error, ..policy.clone() }
    }

    /// A pool's name stands for all of its members.
    fn concerns(&self, label: &str, pool: Option<&String>, state: &Progress) -> bool {
        match (self.script.fault, self.script.models.as_slice()) {
            (Some(Fault::Healthy), _) => false,
            (Some(Fault::EverythingDown), _) => true,
            (_, []) => state
                .seen_models
                .first()
                .is_some_and(|first| first.label == label || (pool.is_some() && first.pool.as_ref() == pool)),
            (_, models) => models.iter().any(|model| model == label || Some(model) == pool),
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
    pub(crate) fn seen_models(&self) -> Vec<SeenModel> {
        lock(&self.state).seen_models.clone()
    }

    /// Those of them that have the fault, or answer by themselves.
    pub(crate) fn concerned(&self) -> Vec<SeenModel> {
        let state = lock(&self.state);
        state
            .seen_models
            .iter()
            .filter(|seen| self.concerns(&seen.label, seen.pool.as_ref(), &state))
            .cloned()
            .collect()
    }

    /// The reports of the calls that have ended since this was last called, oldest first.
    pub(crate) fn take_reports(&self) -> Vec<Report> {
        std::mem::take(&mut *lock(&lock(&self.state).reports))
    }

    pub(crate) fn take_alerts(&self) -> Vec<Alert> {
        lock(&self.state).stand_ins.iter().flat_map(|(_, stand_in)| stand_in.observer.take_alerts()).collect()
    }
}

fn inject_fault(fault: Fault, link: &mut Link, route: &mut Result<Route, Failure>) {
    if let (Ok(spec), Ok(route)) = (&mut link.spec, route) {
        // No request is sent, so nothing is taken from the real rate limit or a budget.
        spec.price = Some(Price { input: 0.0, output: 0.0, cached_input: None, cache_write: None });
        (route.backend, route.limiter) = (Arc::new(fault.backend(spec)), None);
    }
}

impl Progress {
    fn stand_in_for(&mut self, real: &Arc<State>) -> Arc<State> {
        if let Some((_, stand_in)) = self.stand_ins.iter().find(|(known, _)| Arc::ptr_eq(known, real)) {
            return Arc::clone(stand_in);
        }
        let stand_in = Arc::new(stand_in(real, Observer::recording().keeping_reports(&self.reports)));
        self.stand_ins.push((Arc::clone(real), Arc::clone(&stand_in)));
        stand_in
    }

    fn note_model(&mut self, link: &Link, route: &Result<Route, Failure>) {
        if !self.seen_models.iter().any(|seen_models| seen_models.label == link.label) {
            let health = route.as_ref().ok().map(|route| Arc::clone(&route.health));
            self.seen_models.push(SeenModel { label: link.label.clone(), pool: pool_of(link).cloned(), health });
        }
    }

    fn spares(&self, label: &str) -> bool {
        self.paused || self.recovered.contains(label)
    }
}

/// The same settings with state of its own. It needs no keys or connections, since routes come from the real client.
fn stand_in(real: &State, observer: Observer) -> State {
    let (config, tasks) = (Arc::clone(&real.settings.load().config), real.tasks.clone());
    State {
        network: Default::default(),
        serves_tenants: false.into(),
        lifecycle: Default::default(),
        guards: Guards::new(&config, None, &tasks),
        store: Store::memory(&config.store),
        settings: ArcSwap::from_pointee(Snapshot { config, ..Snapshot::default() }),
        observer,
        tasks,
        is_rehearsal: true,
    }
}
