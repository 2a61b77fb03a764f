use std::fmt;
use std::time::Duration;

use super::advice::Advice;
use super::{Failure, Report};
use crate::ErrorKind;

const LONGEST_HINT: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// Why a call failed. Its `Display` names every model that was tried, with the cause.
///
/// Neither `Display` nor `Debug` holds a credential, or more than an excerpt of what a provider sent.
#[derive(Clone)]
pub struct Error(Box<Inner>);

#[derive(Clone)]
struct Inner {
    failure: Failure,
    report: Report,
    output: Option<String>,
    /// The call had no idempotency key and started a side effect, which another call would repeat.
    has_unkeyed_effects: bool,
    /// What a provider of the user's says of the reply that it failed on.
    status: Option<u16>,
    request_id: Option<String>,
}

impl Error {
    /// An error with no attempts in its report: for early returns, tests and providers of your own.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Failure::new(kind, message).into()
    }

    pub(crate) fn of_call(failure: Failure, report: Report, output: Option<String>) -> Self {
        let report = Report { error: Some(failure.kind), ..report };
        Self(Box::new(Inner { failure, report, output, has_unkeyed_effects: false, status: None, request_id: None }))
    }

    pub(crate) fn with_unkeyed_effects(mut self, has_them: bool) -> Self {
        self.0.has_unkeyed_effects = has_them;
        self
    }

    /// Adds the wait that a provider asked for, up to a week.
    #[must_use]
    pub fn with_retry_after(mut self, wait: Duration) -> Self {
        self.0.failure.hint = Some(wait.min(LONGEST_HINT));
        self
    }

    /// For a provider of your own: the HTTP status of the reply, for the attempt's report. A request that was turned away
    /// with one is known to cost nothing.
    #[must_use]
    pub fn with_status(mut self, status: u16) -> Self {
        self.0.status = Some(status);
        self
    }

    /// For a provider of your own: its name for the request that failed, for the attempt's report.
    #[must_use]
    pub fn with_request_id(mut self, id: impl Into<String>) -> Self {
        self.0.request_id = Some(id.into());
        self
    }

    pub(crate) fn reply(&self) -> (Option<u16>, Option<&str>) {
        (self.0.status, self.0.request_id.as_deref())
    }

    /// What stopped the call, or else how the last real attempt failed.
    #[must_use]
    pub fn kind(&self) -> ErrorKind {
        self.0.failure.kind
    }

    /// Every attempt and wait of the call, and the side effects that it started.
    #[must_use]
    pub fn report(&self) -> &Report {
        &self.0.report
    }

    /// The whole text of the last answer that was refused as invalid, truncated or filtered.
    #[must_use]
    pub fn output(&self) -> Option<&str> {
        self.0.output.as_deref()
    }

    /// How long the provider asked callers to wait, if it said. For advice on any error, see [`Error::retry_in`].
    #[must_use]
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.failure.hint
    }

    /// How long to wait before making the same call again, or `None` if that cannot help or is not safe.
    ///
    /// It is never `Some` after a side effect that has no key, or one that has to be settled.
    #[must_use]
    pub fn retry_in(&self) -> Option<Duration> {
        self.advice().retry_in
    }

    /// The status that an HTTP handler could answer with. It is 429 or 503 only where a retry is safe.
    #[must_use]
    pub fn http_status(&self) -> u16 {
        self.advice().status
    }

    /// A fixed English sentence for an end user. It holds no prompt, output, model name or provider's words.
    #[must_use]
    pub fn user_message(&self) -> &'static str {
        self.advice().message
    }

    fn advice(&self) -> Advice {
        Advice::on(&self.0.failure, &self.0.report, self.0.has_unkeyed_effects)
    }

    pub(crate) fn into_failure(self) -> Failure {
        self.0.failure
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::of_call(failure, Report::default(), None)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind(), self.0.failure.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message = &self.0.failure.message;
        f.debug_struct("Error").field("kind", &self.kind()).field("message", message).finish_non_exhaustive()
    }
}

impl std::error::Error for Error {}
