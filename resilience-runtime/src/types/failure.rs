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
    /// No connection was made, so the provider cannot have billed the request.
    pub(crate) never_connected: bool,
    /// Set when one of our own clocks ended the attempt.
    pub(crate) expired: Option<Clock>,
    /// The provider's code or type for the error. Unlike its message, it is safe to log.
    pub(crate) code: Option<Box<str>>,
    pub(crate) origin: Origin,
}

/// Where a failure came from, as far as that changes what it says about the model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Origin {
    /// The provider failed this one request.
    #[default]
    Request,
    /// The reply's code or type says that the quota is spent or that the model does not exist, for every request.
    Account,
    /// An established connection broke, and took all of its requests with it.
    BrokenConnection,
    /// A connection that was closing, or had been used before, never answered. The server may have read the request.
    ClosingConnection,
    /// The server said that it did not process the request.
    Unprocessed,
    /// A 429 while other requests get through, which only shows a rate to keep to.
    Throttled,
    /// This process has no descriptor or port left, its proxy refuses it, or it does not trust the certificate.
    ThisProcess,
    /// The provider does not take back the signed or encrypted reasoning of an earlier turn.
    EarlierReasoning,
    /// The server is still loading the model.
    Loading,
}

/// The clocks of one attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Clock {
    Connect,
    FirstToken,
    Idle,
    Thinking,
    Attempt,
}

impl Failure {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            hint: None,
            no_retry: false,
            never_connected: false,
            expired: None,
            code: None,
            origin: Origin::Request,
        }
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
            Clock::Thinking => ("still thinking in silence after", "timeout_thinking"),
            Clock::Attempt => ("no complete answer within", "timeout_attempt"),
        };
        let after = Duration::new(after.as_secs(), after.subsec_millis() * 1_000_000);
        let message =
            format!("{what} {}; raise `{key}` if the model needs longer", resilience_policy::show_duration(after));
        Self { expired: Some(clock), ..Self::new(ErrorKind::Timeout, message) }
    }
}
