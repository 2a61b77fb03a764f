//! What a checkup needs of the client: the models that it is configured with, and a plan that disturbs none of them.

use std::collections::BTreeSet;
use std::sync::Arc;

use resilience_policy::WhenBusy;

use super::functions::Annotated;
use super::snapshot::Snapshot;
use super::{Client, Plan, check_label};
use crate::guard::Guards;

impl Snapshot {
    /// Every model that the settings name: aliases, members of pools, the default and those of shared policies.
    pub(super) fn model_labels(&self) -> BTreeSet<&String> {
        let config = &self.config;
        let chains = config.policies.values().chain(config.functions.values()).chain([&config.defaults]);
        let named = chains.flat_map(|keys| keys.model.iter().chain(keys.fallback.iter().flatten()));
        let default = config.default.as_ref().or(self.env_model.as_ref());
        let labels = config.models.keys().chain(config.pools.keys()).chain(default).chain(named);
        labels.flat_map(|label| config.members_of(label)).collect()
    }
}

impl Client {
    pub(crate) fn model_labels(&self) -> Vec<String> {
        self.settings().model_labels().into_iter().cloned().collect()
    }

    /// The models in the attributes of the functions that this client serves: those for embeddings, or the others.
    pub(crate) fn labels_in_attributes(&self, embeds: bool) -> Vec<String> {
        let settings = self.settings();
        let (config, mut found) = (&*settings.config, Vec::new());
        for function in Annotated::all().filter(|function| function.embeds == embeds) {
            let (table, mut keys) = (config.functions.get(&function.name()), function.keys());
            table.into_iter().for_each(|table| keys.override_with(table));
            let labels = keys.model.iter().chain(keys.fallback.iter().flatten()).flat_map(|it| config.members_of(it));
            let labels: Vec<_> = labels.cloned().collect();
            let is_own = !function.has_client && !function.site.files.in_dependency;
            let knows_its_models = labels.iter().all(|label| check_label(config, label).is_ok());
            if table.is_some() || (is_own && self.is_default_of(function.site, &settings, knows_its_models)) {
                found.extend(labels);
            }
        }
        found
    }

    /// Turns a plan that was just made into a checkup's. It keeps the rate limits and the budget, and has a health of
    /// its own, so that it neither heeds nor moves a breaker.
    pub(crate) fn isolate_for_checkup(&self, plan: &mut Arc<Plan>) {
        let Some(plan) = Arc::get_mut(plan) else { return };
        let own = Guards::new(&plan.config, None, &self.state.tasks);
        let policy = Arc::make_mut(&mut plan.policy);
        (policy.cache, policy.stale_if_error, policy.system) = (None, None, None);
        (policy.when_busy, plan.bulkhead) = (WhenBusy::MoveOn, None);
        for (link, route) in policy.chain.iter_mut().zip(&mut plan.routes) {
            link.breaker.enabled = false;
            if let Ok(route) = route {
                route.health = own.health(&link.label, || self.state.observer.alerter(&link.label, None));
            }
        }
    }
}
