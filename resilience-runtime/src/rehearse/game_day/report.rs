//! What a game day found.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Index;
use std::time::Duration;

use serde::Serialize;

use crate::client::SeenModel;
use crate::rehearse::figures::{percentiles, share};
use crate::rehearse::take::CallSample;
use crate::rehearse::{Fault, table};
use crate::types::millis;
use crate::{Alert, AlertKind, ErrorKind, Report, Source};
use resilience_policy::rounded_time;

/// What a [`GameDay`](super::GameDay) found. It prints as a table, and `report[Fault::Hang]` is one fault's row.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GameDayReport {
    /// One for each fault, in the order in which they ran.
    pub faults: Vec<FaultReport>,
}

/// The calls under one fault. Rates run from 0 to 1. The calls of the recovery count in none of the figures.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FaultReport {
    /// What was injected.
    pub fault: Fault,
    /// The models that had it.
    pub models: Vec<String>,
    /// How many times the closure ran.
    pub calls: usize,
    /// The share that returned `Ok`, be it with a stale or a degraded answer.
    pub availability: f64,
    /// The share that a model other than the first answered.
    pub fallback_rate: f64,
    /// The share that got a stale or a degraded answer.
    pub degraded_rate: f64,
    /// The median time of the closure.
    #[serde(rename = "p50_ms", serialize_with = "millis")]
    pub p50: Duration,
    /// The 99th percentile by nearest rank, which of under 100 calls is the slowest.
    #[serde(rename = "p99_ms", serialize_with = "millis")]
    pub p99: Duration,
    /// A clock ended some attempt. An attempt that ran into the `deadline` does not count.
    pub timeout_fired: bool,
    /// The breaker of a model with the fault was open after the calls.
    pub breaker_opened: bool,
    /// Every such breaker closed again once the fault had ended.
    pub breaker_closed: bool,
    /// The first alert of each kind for each model, those of the recovery included.
    pub alerts: Vec<Alert>,
    /// How many calls ended in each way, such as "answer from b", "degraded answer" or "overloaded error".
    pub seen: BTreeMap<String, usize>,
    /// The first error that the closure returned, as it prints.
    pub error: Option<String>,
    /// The report of the slowest call.
    pub slowest: Option<Report>,
}

impl FaultReport {
    /// Whether an alert of this kind fired.
    #[must_use]
    pub fn alerted(&self, kind: AlertKind) -> bool {
        self.alerts.iter().any(|alert| alert.kind == kind)
    }

    /// All but what became of the breakers.
    pub(super) fn measure(
        fault: Fault,
        struck: &[SeenModel],
        takes: Vec<CallSample<()>>,
        all_alerts: Vec<Alert>,
    ) -> Self {
        let rate = |counts: fn(&Report) -> bool| share(&takes, |take| take.reports.iter().any(counts));
        let reports = || takes.iter().flat_map(|take| &take.reports);
        let [p50, p99] = percentiles(takes.iter().map(|take| take.duration));
        let mut seen = BTreeMap::new();
        takes.iter().for_each(|take| *seen.entry(ending(take)).or_default() += 1);
        let mut alerts: Vec<Alert> = Vec::new();
        for alert in all_alerts {
            if !alerts.iter().any(|earlier| (earlier.kind, &earlier.model) == (alert.kind, &alert.model)) {
                alerts.push(alert);
            }
        }
        Self {
            fault,
            models: struck.iter().map(|model| model.label.clone()).collect(),
            calls: takes.len(),
            availability: share(&takes, |take| take.result.is_ok()),
            fallback_rate: rate(fell_back),
            degraded_rate: rate(|report| matches!(report.source, Source::Stale | Source::Degraded)),
            p50,
            p99,
            timeout_fired: reports()
                .flat_map(|report| &report.attempts)
                .any(|attempt| attempt.error == Some(ErrorKind::Timeout)),
            breaker_opened: false,
            breaker_closed: false,
            alerts,
            seen,
            error: takes.iter().find_map(|take| take.result.clone().err()),
            slowest: reports().max_by_key(|report| report.duration).cloned(),
        }
    }

    fn figures(&self) -> [String; 8] {
        let breaker = match (self.breaker_opened, self.breaker_closed) {
            (false, _) => "-",
            (true, true) => "opened, closed",
            (true, false) => "stayed open",
        };
        [
            self.fault.to_string(),
            table::percent(self.availability),
            table::percent(self.fallback_rate),
            table::percent(self.degraded_rate),
            rounded_time(self.p50),
            rounded_time(self.p99),
            if self.timeout_fired { "fired" } else { "-" }.to_owned(),
            breaker.to_owned(),
        ]
    }

    fn story(&self) -> [String; 4] {
        let mut kinds = Vec::new();
        for alert in &self.alerts {
            if !kinds.contains(&alert.kind) {
                kinds.push(alert.kind);
            }
        }
        [
            self.fault.to_string(),
            table::list(self.models.iter().cloned()),
            table::list(self.seen.iter().map(|(ending, count)| format!("{count} x {ending}"))),
            table::list(kinds.iter().map(AlertKind::to_string)),
        ]
    }
}

/// A model that is skipped is an attempt too, so the first attempt is always the first model's.
fn fell_back(report: &Report) -> bool {
    let first = report.attempts.first().map(|attempt| &attempt.model);
    report.source == Source::Model && report.model.is_some() && report.model.as_ref() != first
}

/// What the closure's caller got. The call that ended last is the outermost.
fn ending(take: &CallSample<()>) -> String {
    let last = take.reports.last();
    match (&take.result, last.map(|report| (report.source, &report.model))) {
        (Err(_), _) => last
            .and_then(|report| report.error)
            .map_or("closure's own error".to_owned(), |kind| format!("{kind} error")),
        (Ok(()), Some((Source::Stale, _))) => "stale answer".to_owned(),
        (Ok(()), Some((Source::Degraded, _))) => "degraded answer".to_owned(),
        (Ok(()), Some((_, Some(model)))) => format!("answer from {model}"),
        (Ok(()), _) => "closure's own answer".to_owned(),
    }
}

impl Index<Fault> for GameDayReport {
    type Output = FaultReport;

    /// Panics if the game day left that fault out.
    #[track_caller]
    fn index(&self, fault: Fault) -> &FaultReport {
        let Some(report) = self.faults.iter().find(|report| report.fault == fault) else {
            panic!("the game day did not inject `{fault}`; add it to its `faults`")
        };
        report
    }
}

impl fmt::Display for GameDayReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let headings = ["fault", "available", "fallback", "degraded", "p50", "p99", "timeout", "breaker"];
        table::write(f, headings, self.faults.iter().map(FaultReport::figures))?;
        writeln!(f)?;
        table::write(f, ["fault", "on", "the user saw", "alerts"], self.faults.iter().map(FaultReport::story))
    }
}
