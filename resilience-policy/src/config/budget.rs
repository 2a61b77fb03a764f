//! `[budgets.NAME]`: the most that calls may spend in a period.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::check::Fault;
use crate::text::duration::DAY;
use crate::{Config, range};

/// What a limit may be. Spending is counted in billionths, in 64 bits.
pub const AMOUNTS: RangeInclusive<f64> = 0.0..=1e9;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BudgetSpec {
    pub limit: f64,
    pub period: Period,
    pub per_tenant: bool,
}

/// When a budget starts afresh.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Period {
    /// At midnight, UTC.
    Day,
    /// On the first of each month, UTC.
    Month,
    /// At each multiple of this time since the start of 1970, UTC. It is from a second to 366 days.
    Every(Duration),
}

impl Config {
    pub(super) fn budget_faults(&self) -> Vec<Fault> {
        let mut faults = Vec::new();
        let mut report = |path: &[&str], message: Option<String>| {
            let path = path.iter().map(|name| (*name).to_owned()).collect();
            faults.extend(message.map(|message| Fault { path, item: None, message }));
        };
        for (name, budget) in &self.budgets {
            report(&["budgets", name, "limit"], range::within("limit", &budget.limit, &AMOUNTS));
            if let Period::Every(length) = budget.period {
                let short = (length < Duration::from_secs(1)).then(|| "`period` must be a second or more".to_owned());
                report(&["budgets", name, "period"], short.or_else(|| range::at_most("period", &length, DAY * 366)));
            }
        }
        let is_code = |code: &String| code.len() == 3 && code.chars().all(|c| c.is_ascii_alphabetic());
        let bad_currency = self.currency.as_ref().filter(|code| !is_code(code));
        report(&["currency"], bad_currency.map(|_| "`currency` takes three letters, such as \"USD\"".to_owned()));
        faults
    }
}
