//! What a client tells the outside of its calls: spans, metrics, hooks, alerts, costs and statistics.
//!
//! With nobody listening, a healthy call pays for a few atomic additions. Everything else is behind a branch.

mod alert;
mod attempt;
mod call;
mod content;
#[cfg_attr(not(feature = "metrics"), path = "no_export.rs")]
mod export;
mod histogram;
mod hook;
mod identifier;
mod meters;
mod names;
mod spans;
pub mod stats;
mod timeline;
mod timeouts;
mod tool;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use resilience_policy::{Config, Policy};

pub(crate) use alert::Alerter;
pub use alert::{Alert, AlertKind};
pub(crate) use attempt::Tracked;
pub(crate) use call::{Labels, OPERATOR_KEY_WITHHELD, Observed};
pub(crate) use meters::Meters;
pub(crate) use spans::Trace;
pub(crate) use tool::TrackedTool;

use self::alert::Alerts;
use self::export::Exporter;
use self::hook::{Callback, Hooks};
use self::meters::{FunctionMeter, ModelMeter, Table};
use self::stats::{BreakerState, Stats, Totals};
use crate::types::{Failure, Report};

/// How many reports may wait for one hook.
const QUEUED_REPORTS: usize = 4096;

/// What a client's builder collects.
#[derive(Clone, Default)]
pub(crate) struct Listeners {
    pub(crate) on_report: Vec<Callback<Report>>,
    pub(crate) on_alert: Vec<Callback<Alert>>,
    pub(crate) trace_content: Option<bool>,
}

/// All of one client's observation state.
pub(crate) struct Observer {
    alerts: Arc<Alerts>,
    report_hooks: Hooks<Report>,
    /// Where a rehearsal wants each report, at once.
    #[cfg(feature = "testing")]
    kept_reports: Option<Arc<std::sync::Mutex<Vec<Report>>>>,
    trace_content: AtomicBool,
    exporter: Exporter,
    functions: Table<FunctionMeter>,
    models: Table<ModelMeter>,
}

impl Observer {
    pub(crate) fn new(listeners: Listeners) -> Result<Self, Failure> {
        let exporter = Exporter::on();
        let observer = Self::with(Alerts::live(exporter), exporter);
        observer.listen(listeners)?;
        Ok(observer)
    }

    /// Replaces whatever `listeners` sets, and keeps the rest. If it fails, nothing has changed.
    pub(crate) fn listen(&self, listeners: Listeners) -> Result<(), Failure> {
        let Listeners { on_report, on_alert, trace_content } = listeners;
        self.report_hooks.prepare(on_report.len())?;
        if let Some(hooks) = self.alerts.hooks() {
            hooks.prepare(on_alert.len())?;
            hooks.replace(on_alert);
        }
        self.report_hooks.replace(on_report);
        if let Some(trace) = trace_content {
            self.trace_content.store(trace, Relaxed);
        }
        Ok(())
    }

    fn traces_content(&self) -> bool {
        self.trace_content.load(Relaxed)
    }

    /// For rehearsals, which must page nobody: it has no hooks and no metrics, and keeps its alerts in a list.
    #[cfg_attr(not(feature = "testing"), allow(dead_code, reason = "only rehearsals record"))]
    pub(crate) fn recording() -> Self {
        Self::with(Alerts::Recorded(Default::default()), Exporter::OFF)
    }

    #[cfg(feature = "testing")]
    pub(crate) fn keeping_reports(self, list: &Arc<std::sync::Mutex<Vec<Report>>>) -> Self {
        Self { kept_reports: Some(Arc::clone(list)), ..self }
    }

    fn with(alerts: Alerts, exporter: Exporter) -> Self {
        Self {
            alerts: Arc::new(alerts),
            report_hooks: Hooks::new("on_report", 1, QUEUED_REPORTS, exporter),
            #[cfg(feature = "testing")]
            kept_reports: None,
            trace_content: false.into(),
            exporter,
            functions: Table::default(),
            models: Table::default(),
        }
    }

    /// The alerts that a [recording](Self::recording) observer has had since this was last called, oldest first.
    #[cfg_attr(not(feature = "testing"), allow(dead_code, reason = "only rehearsals record"))]
    pub(crate) fn take_alerts(&self) -> Vec<Alert> {
        self.alerts.take()
    }

    pub(crate) fn is_recording(&self) -> bool {
        matches!(*self.alerts, Alerts::Recorded(_))
    }

    /// Raises alerts about one model's breaker, which may be a tenant's own.
    pub(crate) fn alerter(&self, model: &str, tenant: Option<&str>) -> Alerter {
        Alerter::new(&self.alerts, None, Some(model), tenant)
    }

    /// Raises alerts about a budget, which belongs to no function or model.
    pub(crate) fn tenant_alerter(&self, tenant: Option<&str>) -> Alerter {
        Alerter::new(&self.alerts, None, None, tenant)
    }

    /// Where the calls of one plan are counted.
    pub(crate) fn meters(&self, function: &str, policy: &Policy, config: &Config) -> Meters {
        let models = policy.chain.iter().map(|link| match &link.spec {
            Ok(spec) => self.model_meter(&link.label, spec, config.models.contains_key(&link.label)),
            Err(_) => self.other_models(),
        });
        Meters { function: self.function_meter(function), models: models.collect() }
    }

    /// Waits until every hook has been given all that is queued for it now.
    pub(crate) async fn flush(&self) {
        if let Some(hooks) = self.alerts.hooks() {
            hooks.flush().await;
        }
        self.report_hooks.flush().await;
    }

    /// `breaker` gives the state of a model's breaker, by its label.
    pub(crate) fn stats(&self, config: &Config, breaker: impl Fn(&str) -> Option<BreakerState>) -> Stats {
        for (alias, spec) in &config.models {
            self.model_meter(alias, spec, true);
        }
        let (functions, models) = (self.functions.all(), self.models.all());
        let (reports, alerts) = (&self.report_hooks, self.alerts.hooks());
        let functions = functions.iter().filter_map(|(name, meter)| Some((name.clone(), meter.read()?))).collect();
        Stats {
            totals: Totals::of(&functions),
            functions,
            models: models.iter().map(|(label, meter)| (label.clone(), meter.read(breaker(label)))).collect(),
            dropped_reports: reports.dropped(),
            dropped_alerts: alerts.map_or(0, Hooks::dropped),
            hook_panics: reports.panics() + alerts.map_or(0, Hooks::panics),
        }
    }
}
