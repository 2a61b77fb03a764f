//! What a checkup found.

use std::fmt;
use std::time::Duration;

use resilience_policy::{ModelSpec, rounded_time};
use serde::Serialize;

use crate::types::{kind_name, optional_millis, write_table};
use crate::{Adaptations, Error, ErrorKind, Outcome, Report, Usage};

/// What [`Client::checkup`](crate::Client::checkup) found. Its `Display` is a table.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CheckupReport {
    /// One for each model, in the order of their names.
    pub models: Vec<ModelCheckup>,
    /// The tokens of the whole checkup.
    pub usage: Usage,
    /// What it cost, unless that is unknown for some model.
    pub cost: Option<f64>,
}

/// One model's row of a [`CheckupReport`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ModelCheckup {
    /// The alias, or `"provider/name"`.
    pub model: String,
    /// A reply came from its address, if only an error.
    pub reachable: bool,
    /// `None` if the reply does not tell, as with a timeout or a 500.
    pub key_accepted: Option<bool>,
    /// Why it gave no usable answer.
    #[serde(serialize_with = "kind_name")]
    pub error: Option<ErrorKind>,
    /// The cause in words, which may quote the provider.
    pub message: Option<String>,
    /// What its last request had left out or changed.
    pub adaptations: Adaptations,
    /// How long the first token took.
    #[serde(rename = "first_token_ms", serialize_with = "optional_millis")]
    pub first_token: Option<Duration>,
    /// The day on which it retires, as in `"2027-06-01"`, if that is known.
    pub retires: Option<String>,
    /// The tokens of its requests.
    pub usage: Usage,
    /// Those tokens at its `price`, if it has one.
    pub cost: Option<f64>,
}

impl CheckupReport {
    pub(super) fn new(models: Vec<ModelCheckup>) -> Self {
        let mut usage = Usage::default();
        models.iter().for_each(|model| usage += model.usage);
        Self { usage, cost: models.iter().try_fold(0.0, |sum, model| Some(sum + model.cost?)), models }
    }

    /// Whether there is a model, and every model answered.
    #[must_use]
    pub fn is_healthy(&self) -> bool {
        !self.models.is_empty() && self.models.iter().all(|model| model.error.is_none())
    }
}

impl ModelCheckup {
    pub(super) fn new(model: String, spec: Option<&ModelSpec>, outcome: Result<Report, Error>) -> Self {
        let (report, error) = match &outcome {
            Ok(report) => (report, None),
            Err(error) => (error.report(), Some(error)),
        };
        let sent = || report.attempts.iter().filter(|attempt| attempt.outcome != Outcome::Skipped);
        let (last, kind) = (sent().next_back(), error.map(Error::kind));
        let got_in = kind.is_none() || sent().any(|attempt| attempt.first_token.is_some());
        Self {
            model,
            reachable: got_in || sent().any(|attempt| attempt.status.is_some()),
            key_accepted: match kind {
                Some(ErrorKind::Auth) => Some(false),
                // A provider knows whose account it is before it speaks of its limits, or judges the request.
                Some(
                    ErrorKind::Quota | ErrorKind::RateLimited | ErrorKind::InvalidRequest | ErrorKind::ContentFilter,
                ) => last.map(|_| true),
                _ => got_in.then_some(true),
            },
            error: kind,
            message: error.map(|error| last.and_then(|it| it.message.clone()).unwrap_or_else(|| error.to_string())),
            adaptations: last.map(|attempt| attempt.adaptations).unwrap_or_default(),
            first_token: sent().find_map(|attempt| attempt.first_token),
            retires: spec.and_then(|spec| spec.facts().retires).map(|day| day.to_string()),
            usage: report.usage,
            cost: if last.is_some() { report.cost } else { Some(0.0) },
        }
    }

    fn row(&self) -> [String; 7] {
        let yes_or_no = |yes| if yes { "yes" } else { "no" }.to_owned();
        let cells = [
            Some(self.model.clone()),
            Some(self.error.map_or("ok", ErrorKind::as_str).to_owned()),
            Some(yes_or_no(self.reachable)),
            self.key_accepted.map(yes_or_no),
            self.first_token.map(rounded_time),
            self.retires.clone(),
            (!self.adaptations.is_empty()).then(|| self.adaptations.to_string()),
        ];
        cells.map(|cell| cell.unwrap_or_else(|| "-".to_owned()))
    }
}

impl fmt::Display for CheckupReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let headings = ["model", "result", "reachable", "key accepted", "first token", "retires", "adapted"];
        write_table(f, headings, self.models.iter().map(ModelCheckup::row))?;
        for ModelCheckup { model, message, .. } in &self.models {
            if let Some(message) = message {
                writeln!(f, "`{model}`: {message}")?;
            }
        }
        write!(f, "{} tokens in and {} out, ", self.usage.input_tokens, self.usage.output_tokens)?;
        match self.cost {
            Some(cost) => write!(f, "cost {cost:.6}"),
            None => f.write_str("cost unknown"),
        }
    }
}
