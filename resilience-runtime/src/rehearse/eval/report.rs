//! What an eval found.

use std::fmt;
use std::ops::Index;
use std::time::Duration;

use serde::Serialize;

use super::Trial;
use crate::rehearse::figures::{percentiles, share};
use crate::rehearse::table;
use crate::rehearse::take::{CallSample, mistake, no_such_model};
use crate::types::millis;
use crate::{Attempt, Error, ErrorKind, Report, Usage, WaitCause};
use resilience_policy::rounded_time;

/// What an [`Eval`](super::Eval) found. It prints as a table, and `report["b"]` is one model's row.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct EvalReport {
    /// One for each model, in the order of the chain.
    pub models: Vec<ModelScore>,
}

/// How one model did by itself. Rates run from 0 to 1.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ModelScore {
    /// The alias, or `"provider/name"`.
    pub model: String,
    /// How many cases it was given.
    pub cases: usize,
    /// The share whose value passed the check.
    pub pass_rate: f64,
    /// The share in which its output was invalid as written, and so was mended locally or turned down.
    pub repair_rate: f64,
    /// The median time of a case, less any wait for a configured rate limit or a bulkhead.
    #[serde(rename = "p50_ms", serialize_with = "millis")]
    pub p50: Duration,
    /// The 99th percentile by nearest rank, which of under 100 cases is the slowest.
    #[serde(rename = "p99_ms", serialize_with = "millis")]
    pub p99: Duration,
    /// The tokens of all its attempts.
    pub usage: Usage,
    /// What they cost; `None` if that is not known, as when the model has no price.
    pub cost: Option<f64>,
    /// The cases that did not pass, in order.
    pub failures: Vec<FailedCase>,
}

/// A case that a model did not pass.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FailedCase {
    /// Its place among the cases, from 0.
    pub case: usize,
    /// The closure's error, as it prints; `None` if there was a value and the check refused it.
    pub error: Option<String>,
}

impl EvalReport {
    /// The threshold for CI: that every model passed at least this share of its cases.
    ///
    /// # Errors
    ///
    /// `invalid_output`, naming each model that did not; `config`, if `pass_rate` is not from 0 to 1.
    pub fn require(&self, pass_rate: f64) -> Result<(), Error> {
        if !(0.0..=1.0).contains(&pass_rate) {
            return Err(mistake(format!("the pass rate {pass_rate} is not from 0 to 1; write 0.9 for 90%")));
        }
        let below = self.models.iter().filter(|score| score.pass_rate < pass_rate);
        let below: Vec<String> = below.map(|score| format!("`{}` passed {}", score.model, score.passed())).collect();
        if below.is_empty() {
            return Ok(());
        }
        let message = format!("the eval requires a pass rate of {}: {}", table::percent(pass_rate), below.join(", "));
        Err(Error::new(ErrorKind::InvalidOutput, message))
    }

    pub(super) fn score(mut cases: Vec<(usize, Vec<Trial>)>) -> Self {
        cases.sort_by_key(|(case, _)| *case);
        let mut by_model: Vec<(String, Vec<_>)> = Vec::new();
        for (case, trials) in cases {
            for (model, take) in trials {
                match by_model.iter_mut().find(|(known, _)| *known == model) {
                    Some((_, takes)) => takes.push((case, take)),
                    None => by_model.push((model, vec![(case, take)])),
                }
            }
        }
        Self { models: by_model.into_iter().map(|(model, takes)| ModelScore::measure(model, &takes)).collect() }
    }
}

impl ModelScore {
    fn measure(model: String, takes: &[(usize, CallSample<bool>)]) -> Self {
        // The closure may make other calls too, which are no part of this model's bill.
        let is_own = |report: &&Report| report.attempts.iter().any(|attempt| attempt.model == model);
        let reports = || takes.iter().flat_map(|(_, take)| &take.reports).filter(is_own);
        let mut usage = Usage::default();
        reports().for_each(|report| usage += report.usage);
        let [p50, p99] = percentiles(takes.iter().map(|(_, take)| take.duration.saturating_sub(queued(take))));
        let failed = takes.iter().filter(|(_, take)| take.result != Ok(true));
        Self {
            cases: takes.len(),
            pass_rate: share(takes, |(_, take)| take.result == Ok(true)),
            repair_rate: share(takes, |(_, take)| take.reports.iter().filter(is_own).any(needed_repair)),
            p50,
            p99,
            usage,
            cost: reports().map(|report| report.cost).reduce(|sum, cost| Some(sum? + cost?)).flatten(),
            failures: failed.map(|(case, take)| FailedCase { case: *case, error: take.result.clone().err() }).collect(),
            model,
        }
    }

    fn passed(&self) -> String {
        format!("{}/{}", self.cases.saturating_sub(self.failures.len()), self.cases)
    }

    fn errors(&self) -> impl Iterator<Item = (usize, &String)> {
        self.failures.iter().filter_map(|failed| Some((failed.case, failed.error.as_ref()?)))
    }

    fn row(&self) -> [String; 9] {
        [
            self.model.clone(),
            self.passed(),
            table::percent(self.pass_rate),
            self.errors().count().to_string(),
            table::percent(self.repair_rate),
            rounded_time(self.p50),
            rounded_time(self.p99),
            self.usage.input_tokens.saturating_add(self.usage.output_tokens).to_string(),
            self.cost.map_or("unknown".to_owned(), |cost| format!("{cost:.6}")),
        ]
    }
}

fn needed_repair(report: &Report) -> bool {
    let was_invalid = |attempt: &Attempt| attempt.error == Some(ErrorKind::InvalidOutput);
    !report.repairs.is_empty() || report.attempts.iter().any(was_invalid)
}

/// The time that the eval's own load cost, which says nothing of the model.
fn queued(take: &CallSample<bool>) -> Duration {
    let waits = take.reports.iter().flat_map(|report| &report.waits);
    waits
        .filter(|wait| matches!(wait.cause, WaitCause::RateLimit | WaitCause::Bulkhead))
        .map(|wait| wait.duration)
        .sum()
}

impl Index<&str> for EvalReport {
    type Output = ModelScore;

    /// Panics if the eval did not run that model.
    #[track_caller]
    fn index(&self, model: &str) -> &ModelScore {
        let Some(score) = self.models.iter().find(|score| score.model == model) else {
            let known: Vec<String> = self.models.iter().map(|score| score.model.clone()).collect();
            panic!("{}", no_such_model(model, &known))
        };
        score
    }
}

impl fmt::Display for EvalReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let headings = ["model", "passed", "pass rate", "errors", "repair rate", "p50", "p99", "tokens", "cost"];
        table::write(f, headings, self.models.iter().map(ModelScore::row))?;
        for score in &self.models {
            if let Some((case, error)) = score.errors().next() {
                writeln!(f, "\nThe first error of {}, on case {case}: {error}", score.model)?;
            }
        }
        Ok(())
    }
}
