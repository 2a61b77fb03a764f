//! What is observed of a call as a whole.

use std::collections::BTreeMap;

use resilience_policy::{Policy, is_own_mistake};

use super::identifier::identifier;
use super::meters::{Ending, FunctionMeter};
use super::{AlertKind, Alerter, Meters, Observer, Trace};
use crate::ErrorKind;
use crate::types::{Attempt, Error, Failure, Outcome, Report, Source};

/// The code of a model that was skipped because it would have served a tenant on the operator's key.
pub(crate) const OPERATOR_KEY_WITHHELD: &str = "operator_key_withheld";

/// The caller's own names for a call.
pub(crate) type Labels = BTreeMap<String, String>;

/// One call under way, as its observer sees it.
#[derive(Clone, Copy)]
pub(crate) struct Observed<'a> {
    pub(crate) observer: &'a Observer,
    pub(crate) function: &'a str,
    pub(crate) tenant: Option<&'a str>,
    pub(crate) policy: &'a Policy,
    pub(crate) meters: &'a Meters,
    pub(crate) trace: &'a Trace,
}

impl Observed<'_> {
    /// The caller has its answer or its error, or has gone.
    pub(crate) fn finished(self, report: &Report) {
        let is_first = |model: &String| self.policy.chain.iter().any(|link| link.turn == 0 && link.label == *model);
        let ending = match (report.source, report.error) {
            _ if report.dropped => Ending::Dropped,
            (Source::Model, Some(_)) => Ending::Error,
            (Source::Model, None) if report.model.as_ref().is_none_or(is_first) => Ending::Primary,
            (Source::Model, None) => Ending::Fallback,
            (Source::Cache, _) => Ending::Cache,
            (Source::Replay, _) => Ending::Replay,
            (Source::Stale, _) => Ending::Stale,
            (Source::Degraded, _) => Ending::Degraded,
        };
        if let (Ending::Stale | Ending::Degraded, Some(kind)) = (ending, report.error) {
            self.trace.in_scope(|| self.substituted(ending, kind));
        }
        self.observer.finished(&self.meters.function, self.trace, ending, report);
    }

    /// The error's own words stay out of the alert, since they may quote an answer.
    #[cold]
    fn substituted(self, ending: Ending, kind: ErrorKind) {
        let substitute = if ending == Ending::Stale { "a stale answer" } else { "the value of `degrade`" };
        let message = format!("the call failed with `{kind}`, and its caller was given {substitute}");
        self.alerter(None).raise(AlertKind::AnswerDegraded, message);
    }

    /// An attempt has failed, its reply has been refused, or a model has been skipped.
    pub(crate) fn attempt_failed(self, attempt: &Attempt, is_fallback: bool) {
        let Some(kind) = attempt.error else { return };
        let mut models = self.policy.chain.iter().zip(&self.meters.models);
        if let Some((_, meter)) = models.find(|(link, _)| link.label == attempt.model) {
            let was_skipped = attempt.outcome == Outcome::Skipped;
            meter.count_failure(was_skipped);
            self.observer.exporter.attempt_failed(&meter.series, was_skipped, kind);
        }
        let (alert, what) = match kind {
            ErrorKind::Config if attempt.code.as_deref() == Some(OPERATOR_KEY_WITHHELD) => return,
            ErrorKind::Quota => (AlertKind::QuotaSpent, "the quota is spent"),
            ErrorKind::ModelNotFound => (AlertKind::ModelGone, "the provider does not have the model"),
            _ if is_fallback && is_own_mistake(kind) => {
                (AlertKind::FallbackMisconfigured, "a fallback is misconfigured")
            }
            _ => return,
        };
        self.alerter(Some(&attempt.model)).raise(alert, format!("{what} {}", cause(attempt, kind)));
    }

    pub(crate) fn alerter(self, model: Option<&str>) -> Alerter {
        Alerter::new(&self.observer.alerts, Some(self.function), model, self.tenant)
    }
}

/// Why an attempt failed, with no text from the provider's reply, which may quote the prompt.
fn cause(attempt: &Attempt, kind: ErrorKind) -> String {
    // Nothing was sent, so the words are ours, and they say which setting is missing.
    if let (Outcome::Skipped, ErrorKind::Config, Some(message)) = (attempt.outcome, kind, &attempt.message) {
        return format!("({kind}): {message}");
    }
    let facts = [
        Some(kind.to_string()),
        attempt.status.map(|status| format!("status {status}")),
        attempt.code.as_deref().and_then(identifier).map(|code| format!("code {code}")),
        attempt.request_id.as_deref().and_then(identifier).map(|id| format!("request id {id}")),
    ];
    format!("({})", facts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

impl Observer {
    /// Observes a call that was refused before it had a plan, and gives its error.
    #[cold]
    pub(crate) fn refused(&self, function: String, tenant: Option<&str>, labels: Labels, failure: Failure) -> Error {
        let (meter, trace) = (self.function_meter(&function), Trace::of_call(&function, tenant));
        trace.record_labels(Some(&labels));
        let tenant = tenant.map(str::to_owned);
        let report = Report { function, tenant, labels, cost: Some(0.0), ..Report::default() };
        let error = Error::of_call(failure, report, None);
        self.finished(&meter, &trace, Ending::Error, error.report());
        error
    }

    fn finished(&self, meter: &FunctionMeter, trace: &Trace, ending: Ending, report: &Report) {
        // A stored answer is mended again each time it is read, which says nothing new about a model.
        let was_repaired = (report.source == Source::Model && !report.repairs.is_empty())
            || report.attempts.iter().any(|attempt| attempt.error == Some(ErrorKind::InvalidOutput));
        meter.count(ending, was_repaired);
        meter.count_usage(report);
        self.exporter.call(&meter.series, ending, was_repaired, report);
        trace.end_call(ending, report);
        self.report_hooks.send(0, report);
        #[cfg(feature = "testing")]
        if let Some(kept) = &self.kept_reports {
            crate::types::lock(kept).push(report.clone());
        }
    }
}
