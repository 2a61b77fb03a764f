//! Whether a function can be served now.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use resilience_policy::{Keys, Traits};
use tokio::time::timeout;

use super::functions::lacks_store;
use super::{Annotated, Client, Route, spec_of};
use crate::ErrorKind;
use crate::stats::{BreakerState, Health};

/// A probe has a timeout of its own, and a store that is this slow is of little use.
const STORE_TIMEOUT: Duration = Duration::from_secs(1);

static BY_NAME: LazyLock<BTreeMap<String, &Annotated>> =
    LazyLock::new(|| Annotated::all().map(|function| (function.name(), function)).collect());

impl Client {
    /// Whether the function with this name can be served now, for a readiness probe. It sends nothing to any model.
    ///
    /// It reads the breakers of this client's keys, and pings the store if the function has an `idempotency_key` or a
    /// budget. The name is the function's `name` or path, or that of a table under `[functions]`.
    pub async fn health(&self, function: &str) -> Health {
        let annotated = BY_NAME.get(function);
        let plan = match annotated {
            Some(known) => self.plan(&known.keys(), Some(known.site), known.traits()).ok(),
            None if self.config().functions.contains_key(function) => {
                // What the builder adds is not known, so it is taken to meet the rules.
                let exempt = ["require_fallback", "distinct_providers", "require_degrade"]
                    .map(|rule| (rule.to_owned(), "its builder sees to it".to_owned()));
                let keys = Keys { name: Some(function.to_owned()), exempt: exempt.to_vec(), ..Keys::default() };
                self.plan(&keys, None, Traits::default()).ok()
            }
            None => None,
        };
        let settings = self.settings();
        let config = &settings.config;
        let is_computed = annotated.is_some_and(|known| known.computed.contains(&"model"));
        let is_pinned = config.functions.get(function).is_some_and(|table| table.model.is_some());
        let (models, has_first_model): (BTreeMap<_, _>, _) = if is_computed && !is_pinned {
            // Only a call can tell which model it wants, so any will do.
            let breaker = |label: &String| {
                let route = spec_of(config, label).and_then(|spec| Route::new(self, &settings, label, &spec));
                (label.clone(), route.ok().map(|route| route.health.breaker_state()))
            };
            let models: BTreeMap<_, _> = settings.model_labels().into_iter().map(breaker).collect();
            let has_any = models.values().any(Option::is_some);
            (models, has_any)
        } else {
            let links = plan.iter().flat_map(|plan| plan.policy.chain.iter().zip(&plan.routes));
            let breaker = |route: &Result<Route, _>| route.as_ref().ok().map(|route| route.health.breaker_state());
            let has_first = links.clone().any(|(link, route)| link.turn == 0 && route.is_ok());
            (links.map(|(link, route)| (link.label.clone(), breaker(route))).collect(), has_first)
        };
        let needs_store = lacks_store(config).is_some() && annotated.is_some_and(|known| known.has_keyed_effects());
        let has_budget = plan.as_ref().is_some_and(|plan| plan.policy.cost_limits.budget.is_some());
        let store = match has_budget || annotated.is_some_and(|known| known.has_key) {
            true => Some(matches!(timeout(STORE_TIMEOUT, self.state.store.journals.ping()).await, Ok(Ok(())))),
            false => None,
        };
        // A half-open breaker counts as ready, since only a call can close it.
        let has_model = models.values().flatten().any(|breaker| *breaker != BreakerState::Open);
        let reason = [
            (self.is_shut_down(), ErrorKind::Shutdown),
            (!has_first_model || needs_store, ErrorKind::Config),
            (store == Some(false), ErrorKind::Store),
            (!has_model, ErrorKind::BreakerOpen),
        ];
        let reason = reason.into_iter().find_map(|(applies, kind)| applies.then_some(kind));
        let degraded = reason == Some(ErrorKind::BreakerOpen) && annotated.is_some_and(|known| known.degrades);
        Health { ready: reason.is_none() || degraded, reason, models, store }
    }
}
