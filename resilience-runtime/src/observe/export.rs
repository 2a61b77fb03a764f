//! Counters and histograms, through the `metrics` facade.
//!
//! The keys of a healthy call are made once. Handles are not kept, since one from before the recorder was installed
//! would stay dead, as would one whose series the exporter has expired.

use std::time::Duration;

use metrics::{Key, Label, Level, Metadata, SharedString, Unit, with_recorder};

use super::AlertKind;
use super::meters::Ending;
use super::names::{self, metric};
use crate::ErrorKind;
use crate::types::{Attempt, Report};

static METADATA: Metadata<'static> = Metadata::new(module_path!(), Level::INFO, Some(module_path!()));

pub(super) struct FunctionSeries {
    calls: [Key; Ending::NAMES.len()],
    repaired: Key,
    duration: Key,
}

impl FunctionSeries {
    pub(super) fn new(function: &str) -> Self {
        let key = |name| Key::from_parts(name, vec![label(names::FUNCTION, function)]);
        Self {
            calls: Ending::NAMES.map(|outcome| with(&key(metric::CALLS), names::OUTCOME, outcome)),
            repaired: key(metric::REPAIRED_CALLS),
            duration: key(metric::CALL_DURATION),
        }
    }
}

pub(super) struct ModelSeries {
    /// For chat, and for embeddings.
    operations: [OperationSeries; 2],
    failed: Key,
    skipped: Key,
    cost: Key,
}

struct OperationSeries {
    duration: Key,
    first_chunk: Key,
    input: Key,
    output: Key,
}

impl ModelSeries {
    pub(super) fn new(model: &str, provider: &str, name: &str) -> Self {
        let key = |name| Key::from_parts(name, vec![label(names::MODEL, model)]);
        let operations = [false, true].map(|embeds| {
            let operation = Label::new(names::OPERATION, names::operation(embeds));
            let labels = vec![operation, label(names::PROVIDER, provider), label(names::REQUEST_MODEL, name)];
            let key = |name| key(name).with_extra_labels(labels.clone());
            OperationSeries {
                duration: key(metric::REQUEST_DURATION),
                first_chunk: key(metric::FIRST_CHUNK),
                input: with(&key(metric::TOKEN_USAGE), metric::TOKEN_TYPE, "input"),
                output: with(&key(metric::TOKEN_USAGE), metric::TOKEN_TYPE, "output"),
            }
        });
        let [failed, skipped, cost] =
            [metric::FAILED_ATTEMPTS, metric::SKIPPED_ATTEMPTS, metric::ATTEMPT_COST].map(key);
        Self { operations, failed, skipped, cost }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Exporter {
    is_on: bool,
}

impl Exporter {
    pub(super) const OFF: Self = Self { is_on: false };

    pub(super) fn on() -> Self {
        describe();
        Self { is_on: true }
    }

    pub(super) fn call(self, series: &FunctionSeries, ending: Ending, was_repaired: bool, report: &Report) {
        let calls = &series.calls[ending as usize];
        match report.error {
            None => self.count(calls),
            Some(kind) => self.count(&with(calls, names::ERROR_TYPE, kind.as_str())),
        }
        if was_repaired {
            self.count(&series.repaired);
        }
        self.sample(&series.duration, report.duration.as_secs_f64());
    }

    pub(super) fn request(self, series: &ModelSeries, embeds: bool, attempt: &Attempt, error: Option<&'static str>) {
        let keys = &series.operations[usize::from(embeds)];
        self.time(&keys.duration, error, attempt.duration);
        if let Some(first_token) = attempt.first_token.filter(|_| !embeds) {
            self.sample(&keys.first_chunk, first_token.as_secs_f64());
        }
        for (key, tokens) in [(&keys.input, attempt.usage.input_tokens), (&keys.output, attempt.usage.output_tokens)] {
            if tokens > 0 {
                self.sample(key, tokens as f64);
            }
        }
        if let Some(cost) = attempt.cost {
            self.sample(&series.cost, cost);
        }
    }

    pub(super) fn attempt_failed(self, series: &ModelSeries, was_skipped: bool, kind: ErrorKind) {
        let key = if was_skipped { &series.skipped } else { &series.failed };
        self.count(&with(key, names::ERROR_TYPE, kind.as_str()));
    }

    pub(super) fn tool(self, name: &str, error: Option<&'static str>, duration: Duration) {
        self.time(&Key::from_parts(metric::TOOL_DURATION, vec![label(names::TOOL_NAME, name)]), error, duration);
    }

    pub(super) fn alert(self, kind: AlertKind) {
        self.count(&labelled(metric::ALERTS, metric::ALERT, kind.as_str()));
    }

    pub(super) fn dropped(self, hook: &'static str) {
        self.count(&labelled(metric::HOOK_DROPS, metric::HOOK, hook));
    }

    fn time(self, key: &Key, error: Option<&'static str>, duration: Duration) {
        match error {
            None => self.sample(key, duration.as_secs_f64()),
            Some(error) => self.sample(&with(key, names::ERROR_TYPE, error), duration.as_secs_f64()),
        }
    }

    fn count(self, key: &Key) {
        if self.is_on {
            with_recorder(|recorder| recorder.register_counter(key, &METADATA)).increment(1);
        }
    }

    fn sample(self, key: &Key, value: f64) {
        if self.is_on {
            with_recorder(|recorder| recorder.register_histogram(key, &METADATA)).record(value);
        }
    }
}

fn label(name: &'static str, value: &str) -> Label {
    Label::new(name, SharedString::from_shared(value.into()))
}

fn labelled(metric: &'static str, name: &'static str, value: &'static str) -> Key {
    Key::from_parts(metric, vec![Label::new(name, value)])
}

fn with(key: &Key, name: &'static str, value: &'static str) -> Key {
    key.with_extra_labels(vec![Label::new(name, value)])
}

fn describe() {
    let counters = [
        (metric::CALLS, "Calls that have ended"),
        (metric::REPAIRED_CALLS, "Calls in which a model's output was mended or refused as invalid"),
        (metric::FAILED_ATTEMPTS, "Requests that failed, or whose reply was refused"),
        (metric::SKIPPED_ATTEMPTS, "Turns on which a model was passed over"),
        (metric::ALERTS, "Alerts raised"),
        (metric::HOOK_DROPS, "Reports and alerts that a hook's full queue lost"),
    ];
    let histograms = [
        (metric::CALL_DURATION, Some(Unit::Seconds), "The time of a whole call"),
        (metric::REQUEST_DURATION, Some(Unit::Seconds), "The time of one request to a model"),
        (metric::FIRST_CHUNK, Some(Unit::Seconds), "The time to a request's first token"),
        (metric::TOOL_DURATION, Some(Unit::Seconds), "The time of a tool, with its retries"),
        (metric::TOKEN_USAGE, None, "The tokens of one request"),
        (metric::ATTEMPT_COST, None, "The cost of one request, where it is known"),
    ];
    with_recorder(|recorder| {
        for (name, about) in counters {
            recorder.describe_counter(name.into(), None, about.into());
        }
        for (name, unit, about) in histograms {
            recorder.describe_histogram(name.into(), unit, about.into());
        }
    });
}
