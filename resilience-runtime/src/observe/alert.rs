//! Events that someone should hear of, and their way to the log and the hooks.

use std::fmt;
use std::sync::{Arc, Mutex};

use serde::Serialize;

use super::export::Exporter;
use super::hook::Hooks;
use crate::types::lock;

/// How many alerts of one kind may wait. Each kind has its own room, so that a flood of one loses none of another.
const QUEUED_OF_A_KIND: usize = 1024;
const KINDS: usize = AlertKind::EffectInDoubt as usize + 1;

/// An event that someone should hear of: see [`ClientBuilder::on_alert`](crate::ClientBuilder::on_alert).
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Alert {
    /// What happened.
    pub kind: AlertKind,
    /// The alias or `"provider/name"`, if it concerns one model.
    pub model: Option<String>,
    /// The function's `name`. A breaker belongs to all functions, so its alerts have none.
    pub function: Option<String>,
    /// The tenant whose call it was, or whose own key the breaker guards.
    pub tenant: Option<String>,
    /// What happened, in words. Of a provider's reply it holds only the status, the code and the request id.
    pub message: String,
}

/// What an [`Alert`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AlertKind {
    /// A model's circuit breaker opened, so calls pass the model over.
    BreakerOpened,
    /// A trial succeeded, and the model is in use again.
    BreakerClosed,
    /// A provider said that the account's money or allowance is spent.
    QuotaSpent,
    /// A provider does not have the model, or has retired it.
    ModelGone,
    /// A fallback was needed, and failed with `auth`, `invalid_request` or `config`.
    FallbackMisconfigured,
    /// A model does not take an option as it is written, so its requests are adapted. It is raised once for each change.
    RequestAdapted,
    /// A model that is in use retires within 60 days. It is raised once.
    ModelRetiring,
    /// Four fifths of a budget are spent.
    BudgetLow,
    /// A budget has too little left for a request.
    BudgetSpent,
    /// A caller was given the value of `degrade`, or a stale answer.
    AnswerDegraded,
    /// A side effect started, and whether it happened is not on record.
    EffectInDoubt,
}

impl AlertKind {
    /// The name that JSON, logs and metrics use, such as `"breaker_opened"`.
    #[must_use]
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::BreakerOpened => "breaker_opened",
            Self::BreakerClosed => "breaker_closed",
            Self::QuotaSpent => "quota_spent",
            Self::ModelGone => "model_gone",
            Self::FallbackMisconfigured => "fallback_misconfigured",
            Self::RequestAdapted => "request_adapted",
            Self::ModelRetiring => "model_retiring",
            Self::BudgetLow => "budget_low",
            Self::BudgetSpent => "budget_spent",
            Self::AnswerDegraded => "answer_degraded",
            Self::EffectInDoubt => "effect_in_doubt",
        }
    }
}

impl fmt::Display for AlertKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Display for Alert {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.kind)?;
        for (what, name) in [("model", &self.model), ("function", &self.function), ("tenant", &self.tenant)] {
            if let Some(name) = name {
                write!(f, ", {what} `{name}`")?;
            }
        }
        write!(f, ": {}", self.message)
    }
}

/// Where a client's alerts go.
pub(super) enum Alerts {
    Live { hooks: Hooks<Alert>, exporter: Exporter },
    Recorded(Mutex<Recording>),
}

#[derive(Default)]
pub(super) struct Recording {
    alerts: Vec<Alert>,
    of_kind: [usize; KINDS],
}

impl Alerts {
    pub(super) fn live(exporter: Exporter) -> Self {
        Self::Live { hooks: Hooks::new("on_alert", KINDS, QUEUED_OF_A_KIND, exporter), exporter }
    }

    pub(super) fn hooks(&self) -> Option<&Hooks<Alert>> {
        match self {
            Self::Live { hooks, .. } => Some(hooks),
            Self::Recorded(_) => None,
        }
    }

    pub(super) fn take(&self) -> Vec<Alert> {
        match self {
            Self::Live { .. } => Vec::new(),
            Self::Recorded(recording) => std::mem::take(&mut *lock(recording)).alerts,
        }
    }

    fn raise(&self, alert: Alert) {
        match self {
            Self::Live { hooks, exporter } => {
                log(&alert);
                exporter.alert(alert.kind);
                hooks.send(alert.kind as usize, &alert);
            }
            Self::Recorded(recording) => {
                tracing::debug!("in a rehearsal: {alert}");
                let Recording { alerts, of_kind } = &mut *lock(recording);
                if let Some(count) = of_kind.get_mut(alert.kind as usize).filter(|count| **count < QUEUED_OF_A_KIND) {
                    *count += 1;
                    alerts.push(alert);
                }
            }
        }
    }
}

fn log(Alert { kind, model, function, tenant, message }: &Alert) {
    macro_rules! at {
        ($level:ident) => {
            tracing::$level!(alert = kind.as_str(), model, function, tenant, "{message}")
        };
    }
    match kind {
        AlertKind::BreakerClosed => at!(info),
        AlertKind::BreakerOpened | AlertKind::BudgetLow | AlertKind::AnswerDegraded => at!(warn),
        AlertKind::RequestAdapted | AlertKind::ModelRetiring => at!(warn),
        _ => at!(error),
    }
}

/// Raises alerts about one subject. It owns what it needs, so it can outlive a call.
pub(crate) struct Alerter {
    alerts: Arc<Alerts>,
    function: Option<String>,
    model: Option<String>,
    tenant: Option<String>,
}

impl Alerter {
    pub(super) fn new(alerts: &Arc<Alerts>, function: Option<&str>, model: Option<&str>, tenant: Option<&str>) -> Self {
        let [function, model, tenant] = [function, model, tenant].map(|name| name.map(str::to_owned));
        Self { alerts: Arc::clone(alerts), function, model, tenant }
    }

    pub(crate) fn raise(&self, kind: AlertKind, message: impl Into<String>) {
        let (function, model, tenant) = (self.function.clone(), self.model.clone(), self.tenant.clone());
        self.alerts.raise(Alert { kind, model, function, tenant, message: message.into() });
    }

    /// `why` must not quote the tool, whose words may hold its arguments.
    pub(crate) fn in_doubt(&self, tool: &str, key: &str, why: &str) {
        let message = format!("the side effect `{tool}` with the key {key} is in doubt: {why}; see `Client::in_doubt`");
        self.raise(AlertKind::EffectInDoubt, message);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::observe::Observer;

    #[test]
    fn a_recording_is_bounded_and_keeps_a_rare_alert_through_a_flood() {
        let observer = Observer::recording();
        let alerter = observer.alerter("a", Some("acme"));
        (0..5000).for_each(|_| alerter.raise(AlertKind::AnswerDegraded, "again"));
        alerter.raise(AlertKind::BreakerClosed, "it is back");
        let alerts = observer.take_alerts();
        assert_eq!(alerts.len(), QUEUED_OF_A_KIND + 1);
        assert_eq!(alerts[QUEUED_OF_A_KIND].to_string(), "breaker_closed, model `a`, tenant `acme`: it is back");
        assert_eq!(observer.take_alerts(), []);
    }
}
