//! Who pays for a call, and the application's view of its budgets.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use resilience_policy::{AMOUNTS, CostLimits, nearest};

use super::{Client, Plan};
use crate::guard::{Budget, CostCap, Payer};
use crate::types::{Failure, Money, excerpt};
use crate::{Error, ErrorKind};

/// How a budget stands in the period that is running: see [`Client::spending`].
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Spending {
    /// The budget's limit, or the tenant's own.
    pub limit: f64,
    /// What ended requests have cost.
    pub spent: f64,
    /// The worst case of the requests that are running.
    pub held: f64,
    /// When the next period begins. It is serialized as `resets_at_ms`, in milliseconds since 1970.
    #[serde(rename = "resets_at_ms", serialize_with = "crate::types::serialize_time")]
    pub resets_at: SystemTime,
}

impl Client {
    /// What a budget has spent and holds, in all processes on the store. A tenant's client reads its tenant's part of
    /// a budget that is `per = "tenant"`.
    ///
    /// # Errors
    ///
    /// `config` if there is no such budget, or `store`.
    pub async fn spending(&self, budget: &str) -> Result<Spending, Error> {
        let budget = self.budget(budget)?;
        let account = budget.account();
        let balance = budget.store.balance(&account).await?;
        Ok(Spending {
            limit: balance.limit.amount(),
            spent: balance.spent.amount(),
            held: balance.held.amount(),
            resets_at: SystemTime::UNIX_EPOCH + Duration::from_millis(account.period.end.unsigned_abs()),
        })
    }

    /// Gives this client's tenant its own limit under a budget that is `per = "tenant"`. It is kept in the store, for
    /// all processes and periods, until `None` brings the budget's limit back.
    ///
    /// # Errors
    ///
    /// `config`, if there is no such budget for each tenant, if the limit is out of range, or if this is not the client
    /// of a tenant that has its own part of the budget. Otherwise `store`.
    pub async fn set_budget_limit(&self, budget: &str, limit: Option<f64>) -> Result<(), Error> {
        let budget = self.budget(budget)?;
        let mistake = if !budget.spec.per_tenant {
            format!("the budget `{}` is one for all; change its `limit`, or write `per = \"tenant\"`", budget.name)
        } else if self.tenant_id().is_none() || self.tenant_id() != self.root_tenant_id() {
            "call this on `client.tenant(id)`; a tenant of a tenant spends its parent's budget".to_owned()
        } else if limit.is_some_and(|limit| !AMOUNTS.contains(&limit)) {
            format!("a limit must be from {} to {}", AMOUNTS.start(), AMOUNTS.end())
        } else {
            return Ok(budget.store.set_limit(&budget.account().owner, limit.map(Money::of)).await?);
        };
        Err(Error::new(ErrorKind::Config, mistake))
    }

    fn budget(&self, name: &str) -> Result<Budget, Failure> {
        let config = self.config();
        let spec = config.budgets.get(name).ok_or_else(|| {
            let nearest = nearest(name, config.budgets.keys().map(String::as_str));
            let advice = nearest.map(|nearest| format!("; did you mean `{nearest}`?")).unwrap_or_default();
            Failure::config(format!("there is no budget `{}`{advice}", excerpt(name, 60)))
        })?;
        Ok(Budget::new(name, *spec, self.root_tenant_id(), Arc::clone(&self.state.store.spending)))
    }

    /// `None` if nothing limits the call's cost. `outer` is the `max_cost` of the call whose tool is making this one.
    #[inline]
    pub(crate) fn payer(&self, plan: &Plan, outer: Option<Arc<CostCap>>) -> Option<Arc<Payer>> {
        let CostLimits { budget, max_cost, .. } = &plan.policy.cost_limits;
        if budget.is_none() && max_cost.is_none() && outer.is_none() {
            return None;
        }
        let budget = budget.as_ref().map(|(name, spec)| {
            let tenant = self.root_tenant_id().filter(|_| spec.per_tenant);
            let budget = Budget::new(name, *spec, tenant, Arc::clone(&self.state.store.spending));
            (budget, self.state.observer.tenant_alerter(tenant))
        });
        let cap = max_cost.map(|limit| CostCap::new(limit, outer.clone())).or(outer);
        Some(Arc::new(Payer { cap, budget, tasks: self.state.tasks.clone(), settling: Default::default() }))
    }
}
