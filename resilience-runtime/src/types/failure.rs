use std::time::Duration;

use crate::ErrorKind;

/// How one step of a call failed. The driver turns these into the caller's [`Error`](super::Error).
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Failure {
    pub(crate) kind: ErrorKind,
    pub(crate) message: String,
    /// How long the provider asked us to wait.
    pub(crate) hint: Option<Duration>,
    /// The provider said that a retry would not help, whatever the kind suggests.
    pub(crate) no_retry: bool,
    /// Set when one of our own clocks ended the attempt.
    pub(crate) expired: Option<Clock>,
}

/// The clocks of one attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Clock {
    Connect,
    FirstToken,
    Idle,
    Attempt,
}

impl Failure {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: None, no_retry: false, expired: None }
    }

    pub(crate) fn config(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Config, message)
    }

    pub(crate) fn server(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Server, message)
    }

    pub(crate) fn store(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Store, message)
    }

    /// One of our clocks ran out. The message names the key to raise.
    pub(crate) fn expired(clock: Clock, after: Duration) -> Self {
        let (what, key) = match clock {
            Clock::Connect => ("no connection within", "timeout_connect"),
            Clock::FirstToken => ("no first token within", "timeout_first_token"),
            Clock::Idle => ("no further token for", "timeout_idle"),
            Clock::Attempt => ("no complete answer within", "timeout_attempt"),
        };
        let after = Duration::new(after.as_secs(), after.subsec_millis() * 1_000_000);
        let message = format!("{what} {after:?}; raise `{key}` if the model needs longer");
        Self { expired: Some(clock), ..Self::new(ErrorKind::Timeout, message) }
    }
}

/// At most `limit` characters of a text that someone else wrote, on one line.
pub(crate) fn excerpt(text: &str, limit: usize) -> String {
    let mut rest = text.trim().chars();
    let mut kept: String = rest.by_ref().take(limit).map(|c| if c.is_control() { ' ' } else { c }).collect();
    if rest.next().is_some() {
        kept.push('…');
    }
    kept
}
