//! The types that a tool's own signature uses.

use std::fmt;

type AnyError = Box<dyn std::error::Error + Send + Sync>;

/// Names one side effect, the same way on every retry, fallback and resumed call.
///
/// A `#[tool(side_effect)]` takes one as a parameter, which the model never sees, and passes it to the service that
/// it calls. The effect happens once only if that service honours the key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct IdempotencyKey(String);

impl IdempotencyKey {
    /// A key of your own, for calling a tool as a plain function.
    pub fn new(key: impl Into<String>) -> Self {
        Self(key.into())
    }

    /// The key as text. One that the runtime made has 32 hexadecimal digits.
    #[must_use]
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for IdempotencyKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A tool's error, which can say that nothing happened.
///
/// `?` converts any standard error into one. For a side effect, every error but [`ToolError::rejected`] leaves the
/// effect in doubt, since its reply may merely have been lost.
///
/// So that `?` can do that, this type does not itself implement [`std::error::Error`]; it converts into a boxed one.
#[derive(Debug)]
pub struct ToolError {
    cause: AnyError,
    rejected: bool,
}

impl ToolError {
    /// Nothing happened, for certain. The model is told the message, and may try something else.
    pub fn rejected(message: impl Into<String>) -> Self {
        Self { cause: message.into().into(), rejected: true }
    }

    /// The tool failed, and may have had its effect all the same.
    pub fn failed(message: impl fmt::Display) -> Self {
        Self { cause: message.to_string().into(), rejected: false }
    }

    /// Whether this was made by [`ToolError::rejected`].
    #[must_use]
    pub fn is_rejected(&self) -> bool {
        self.rejected
    }
}

impl<E: std::error::Error + Send + Sync + 'static> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self { cause: Box::new(error), rejected: false }
    }
}

impl From<ToolError> for AnyError {
    fn from(error: ToolError) -> Self {
        error.cause
    }
}

impl From<ToolError> for Box<dyn std::error::Error> {
    fn from(error: ToolError) -> Self {
        error.cause
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}
