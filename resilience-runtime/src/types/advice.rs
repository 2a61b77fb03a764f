//! What the handler of a request can do about an error.

use std::time::Duration;

use resilience_policy::is_transient;

use super::{Failure, Report};
use crate::ErrorKind;

const SOON: Duration = Duration::from_secs(1);
const AFTER_OUTAGE: Duration = Duration::from_secs(5);
const AFTER_DECISION: Duration = Duration::from_secs(60);

const BUSY: &str = "There are too many requests at the moment. Please try again shortly.";
const UNAVAILABLE: &str = "The service is unavailable at the moment. Please try again shortly.";
const TOO_SLOW: &str = "The answer took too long. Please try again.";
const NO_ANSWER: &str = "No usable answer could be produced for this request.";
const TOO_LONG: &str = "The request is too long. Please shorten it.";
const DECLINED: &str = "This request cannot be processed.";
const CONFLICT: &str = "This request conflicts with an earlier one.";
const PENDING: &str = "The request is waiting for approval.";
const SPENT: &str = "The usage limit has been reached.";
const PARTLY_DONE: &str = "The request may have been carried out in part. Please check before you repeat it.";
const BROKEN: &str = "Something went wrong on our side.";

pub(super) struct Advice {
    pub(super) retry_in: Option<Duration>,
    pub(super) status: u16,
    pub(super) message: &'static str,
}

impl Advice {
    pub(super) fn on(failure: &Failure, report: &Report, has_unkeyed_effects: bool) -> Self {
        use ErrorKind as Kind;
        let never = |status, message| Self { retry_in: None, status, message };
        let after = |usual, status, message| Self { retry_in: Some(failure.hint.unwrap_or(usual)), status, message };
        match failure.kind {
            _ if has_unkeyed_effects => never(500, PARTLY_DONE),
            Kind::Tool => never(500, PARTLY_DONE),
            kind if is_transient(kind) && failure.no_retry => never(502, BROKEN),
            // These speak of the last model alone, and an earlier one may be back soon.
            Kind::Quota | Kind::ModelNotFound | Kind::ContextLength | Kind::OverBudget if had_outage(report) => {
                Self { retry_in: Some(AFTER_OUTAGE), status: 503, message: UNAVAILABLE }
            }
            Kind::RateLimited => after(AFTER_OUTAGE, 429, BUSY),
            Kind::BulkheadFull => after(SOON, 429, BUSY),
            Kind::Shutdown => after(SOON, 503, UNAVAILABLE),
            Kind::Connection | Kind::Server | Kind::Overloaded | Kind::BreakerOpen | Kind::Store => {
                after(AFTER_OUTAGE, 503, UNAVAILABLE)
            }
            Kind::Timeout | Kind::Deadline => after(AFTER_OUTAGE, 504, TOO_SLOW),
            Kind::InvalidOutput => after(SOON, 502, NO_ANSWER),
            Kind::Truncated | Kind::MaxSteps => never(502, NO_ANSWER),
            Kind::AwaitingApproval => after(AFTER_DECISION, 202, PENDING),
            Kind::OverBudget => never(402, SPENT),
            Kind::ContextLength => never(413, TOO_LONG),
            Kind::ContentFilter => never(422, DECLINED),
            Kind::InvalidRequest => never(400, DECLINED),
            Kind::IdempotencyConflict => never(409, CONFLICT),
            Kind::Interceptor => match failure.code.as_deref() {
                Some("failed") => after(AFTER_OUTAGE, 503, UNAVAILABLE),
                Some("panicked" | "misused") => never(500, BROKEN),
                _ => never(403, DECLINED),
            },
            // Among them `auth`, `quota` and `config`, which are the operator's to mend.
            _ => never(500, BROKEN),
        }
    }
}

/// Whether some model's last attempt failed for a reason that passes.
fn had_outage(report: &Report) -> bool {
    let mut seen = Vec::new();
    report.attempts.iter().rev().any(|attempt| {
        let is_last = !seen.contains(&&attempt.model);
        seen.extend(is_last.then_some(&attempt.model));
        is_last && attempt.error.is_some_and(|kind| is_transient(kind) || kind == ErrorKind::BreakerOpen)
    })
}
