//! Which server has each key: the only one, the primary that Sentinels name, or the node that owns its slot.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use futures_util::future::BoxFuture;
use redis::Value;
use tokio::time::sleep;

use super::cluster::{SLOTS, SlotRange, slot, slot_ranges};
use super::concurrent::{SingleFlight, first_success};
use super::endpoint::{Address, Endpoint};
use super::info::InfoCache;
use super::link::{Checks, Link};
use super::script::Call;
use super::sentinel::{Sentinels, Survey};
use super::url::{Kind, Url};
use crate::types::{Failure, lock};

/// A primary that Sentinels have replaced takes writes for some seconds more, so no error tells of the change.
const SURVEY_INTERVAL: Duration = Duration::from_millis(500);
const SLOTS_TIMEOUT: Duration = Duration::from_secs(2);

/// One server. Each link connects on its first use.
pub(super) struct Node {
    pub(super) link: Arc<Link>,
    /// `WAIT` blocks its connection, so it has one of its own.
    pub(super) wait_link: Arc<Link>,
    pub(super) info: InfoCache,
}

impl Node {
    pub(super) fn address(&self) -> &Address {
        &self.link.endpoint.address
    }
}

pub(super) struct Topology {
    /// The first host of the URL.
    pub(super) endpoint: Endpoint,
    hosts: Vec<Address>,
    checks: Checks,
    sentinels: Option<Sentinels>,
    state: Mutex<State>,
    refreshing: SingleFlight<Result<(), Failure>>,
    refresh_is_due: AtomicBool,
    was_refreshed: AtomicBool,
}

#[derive(Default)]
struct State {
    nodes: HashMap<Address, Arc<Node>>,
    primaries: HashSet<Address>,
    /// By slot. Empty unless this is a cluster.
    owners: Vec<Option<Arc<Node>>>,
    /// Where a key goes that has no owner.
    default: Option<Arc<Node>>,
    survey: Option<Survey>,
}

impl Topology {
    pub(super) fn new(url: Url, ca_file: Option<&str>, check_format: Call) -> Result<Arc<Self>, Failure> {
        let endpoint = Endpoint::new(&url, ca_file)?;
        let sentinels = match &url.kind {
            Kind::Sentinel { name, login } => {
                let endpoints = url.hosts.iter().map(|host| endpoint.of_sentinel(host.clone(), login.as_ref()));
                Some(Sentinels::new(name.clone(), endpoints))
            }
            Kind::Server | Kind::Cluster => None,
        };
        let topology = Self {
            endpoint,
            hosts: url.hosts,
            checks: Checks { format: Some(check_format), is_primary: sentinels.is_some() },
            sentinels,
            state: Mutex::default(),
            refreshing: SingleFlight::new(),
            refresh_is_due: false.into(),
            was_refreshed: false.into(),
        };
        let mut state = State::default();
        match url.kind {
            Kind::Server => {
                state.default = Some(topology.node(&mut state, &topology.endpoint.address));
                state.primaries.insert(topology.endpoint.address.clone());
            }
            Kind::Cluster => state.owners.resize(SLOTS, None),
            Kind::Sentinel { .. } => {}
        }
        Ok(Arc::new(Self { state: state.into(), ..topology }))
    }

    /// There is one address, and nobody to ask for another.
    pub(super) fn is_single(&self) -> bool {
        self.sentinels.is_none() && lock(&self.state).owners.is_empty()
    }

    /// The latest word of the Sentinels, if there are any.
    pub(super) fn survey(&self) -> Option<Survey> {
        lock(&self.state).survey.clone()
    }

    /// As far as is known.
    pub(super) fn owner(&self, key: &str) -> Option<Arc<Node>> {
        let state = lock(&self.state);
        let owner = if state.owners.is_empty() { None } else { state.owners[slot(key)].clone() };
        owner.or_else(|| state.default.clone())
    }

    pub(super) async fn find_owner(self: &Arc<Self>, key: &str) -> Result<Arc<Node>, Failure> {
        if let Some(node) = self.owner(key) {
            return Ok(node);
        }
        self.refresh().await?;
        self.owner(key).ok_or_else(|| self.endpoint.failure("it names no primary"))
    }

    pub(super) async fn primaries(self: &Arc<Self>) -> Vec<Arc<Node>> {
        if !self.was_refreshed.load(Relaxed) && !self.is_single() {
            // If this fails, the nodes that redirections have named will do.
            _ = self.refresh().await;
        }
        let state = lock(&self.state);
        state.nodes.values().filter(|node| state.primaries.contains(node.address())).cloned().collect()
    }

    /// The node that a redirection names. With `MOVED`, it is the owner of `moved_key` from now on.
    pub(super) fn redirect(self: &Arc<Self>, address: &Address, moved_key: Option<&str>) -> Arc<Node> {
        let mut state = lock(&self.state);
        let node = self.node(&mut state, address);
        state.owners.resize(SLOTS, None);
        state.primaries.insert(address.clone());
        if let Some(key) = moved_key {
            state.owners[slot(key)] = Some(Arc::clone(&node));
            // Slots seldom move alone.
            self.refresh_soon();
        }
        node
    }

    pub(super) fn refresh_soon(self: &Arc<Self>) {
        if !self.refresh_is_due.swap(true, Relaxed) {
            let topology = Arc::clone(self);
            tokio::spawn(async move {
                _ = topology.refresh().await;
                topology.refresh_is_due.store(false, Relaxed);
            });
        }
    }

    /// Asks the Sentinels or the cluster afresh. If they do not answer, what was known stands.
    pub(super) fn refresh(self: &Arc<Self>) -> BoxFuture<'_, Result<(), Failure>> {
        let topology = Arc::clone(self);
        let work = async move {
            let outcome = match &topology.sentinels {
                Some(sentinels) => sentinels.survey().await.map(|survey| topology.adopt_survey(survey)),
                None => topology.read_slots().await,
            };
            if !topology.was_refreshed.swap(true, Relaxed) && topology.sentinels.is_some() {
                tokio::spawn(follow_sentinels(Arc::downgrade(&topology)));
            }
            outcome
        };
        let abandoned = || Err(self.endpoint.failure("the search for its primaries was abandoned"));
        Box::pin(async move { self.refreshing.run(work).await.unwrap_or_else(abandoned) })
    }

    fn adopt_survey(&self, survey: Survey) {
        let mut state = lock(&self.state);
        state.nodes.retain(|address, _| *address == survey.primary);
        state.default = Some(self.node(&mut state, &survey.primary));
        state.primaries = [survey.primary.clone()].into();
        state.survey = Some(survey);
    }

    async fn read_slots(&self) -> Result<(), Failure> {
        let mut nodes: Vec<_> = {
            let mut state = lock(&self.state);
            // The written hosts stay, since their names may come to mean other machines.
            self.hosts.iter().for_each(|host| drop(self.node(&mut state, host)));
            state.nodes.values().cloned().collect()
        };
        // In any order, so that a node with an old view is not the only one ever asked.
        fastrand::shuffle(&mut nodes);
        let answer = first_success(nodes.into_iter().map(ask_for_slots).collect()).await;
        let (informant, ranges) = answer.map_err(|failures| {
            let causes: Vec<_> = failures.into_iter().take(3).map(|failure| failure.message).collect();
            Failure::store(format!("no node gives the cluster's slots: {}", causes.join("; ")))
        })?;
        let mut state = lock(&self.state);
        let mut members: HashSet<_> = self.hosts.iter().collect();
        state.owners.fill(None);
        for SlotRange { slots, primary, replicas } in &ranges {
            let owner = self.node(&mut state, primary);
            state.owners.get_mut(slots.clone()).unwrap_or_default().fill(Some(owner));
            replicas.iter().for_each(|replica| self.node(&mut state, replica).info.note_replication());
            members.extend(replicas.iter().chain([primary]));
        }
        state.nodes.retain(|address, _| members.contains(address));
        state.primaries = ranges.iter().map(|range| range.primary.clone()).collect();
        state.default = Some(informant);
        Ok(())
    }

    fn node(&self, state: &mut State, address: &Address) -> Arc<Node> {
        let link = || Link::new(self.endpoint.at(address.clone()), self.checks.clone());
        let new = || Arc::new(Node { link: link(), wait_link: link(), info: InfoCache::default() });
        Arc::clone(state.nodes.entry(address.clone()).or_insert_with(new))
    }
}

async fn ask_for_slots(node: Arc<Node>) -> Result<(Arc<Node>, Vec<SlotRange>), Failure> {
    let command = &redis::cmd("CLUSTER").arg("SLOTS").clone();
    let reply: Vec<Value> = node.link.read(SLOTS_TIMEOUT, |to| async move { to.query(command).await }).await?;
    let ranges = slot_ranges(&reply, node.address());
    if ranges.is_empty() { Err(node.link.endpoint.failure("it knows of no slot")) } else { Ok((node, ranges)) }
}

async fn follow_sentinels(topology: Weak<Topology>) {
    loop {
        sleep(SURVEY_INTERVAL).await;
        let Some(topology) = topology.upgrade() else { return };
        _ = topology.refresh().await;
    }
}
