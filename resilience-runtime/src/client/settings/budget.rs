use resilience_policy::{BudgetSpec, Period};

use crate::ClientBuilder;

/// The most that calls may spend in a period: `[budgets.NAME]`.
///
/// ```
/// use resilience_runtime::{Budget, Client, Period};
///
/// let builder = Client::builder().budget("team", Budget::new(500.0, Period::Month).per_tenant());
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Budget(BudgetSpec);

impl Budget {
    /// One budget for all calls. `limit` is in the currency of the models' prices.
    pub fn new(limit: f64, period: Period) -> Self {
        Self(BudgetSpec { limit, period, per_tenant: false })
    }

    /// Gives each tenant the whole limit. Calls with no tenant share one.
    pub fn per_tenant(self) -> Self {
        Self(BudgetSpec { per_tenant: true, ..self.0 })
    }
}

impl ClientBuilder {
    /// Adds or replaces a budget, for `budget = "NAME"`: `[budgets.NAME]`.
    pub fn budget(mut self, name: impl Into<String>, budget: Budget) -> Self {
        self.config.budgets.insert(name.into(), budget.0);
        self
    }

    /// What the written prices are in, such as `"USD"`: `currency`. Built-in prices are in dollars, so they are
    /// counted together with written ones only under `"USD"`.
    pub fn currency(mut self, code: impl Into<String>) -> Self {
        self.config.currency = Some(code.into());
        self
    }
}
