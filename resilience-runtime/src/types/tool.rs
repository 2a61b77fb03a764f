//! The types that a tool's own signature uses.

use std::fmt;

use super::Attachment;

type AnyError = Box<dyn std::error::Error + Send + Sync>;

/// A chain of causes can be a circle.
const MAX_CAUSES: usize = 16;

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

/// A tool's result, where that is more than text or JSON.
///
/// ```
/// use resilience_runtime::{Attachment, ToolError, ToolOutput, tool};
///
/// /// Shows the floor plan.
/// #[tool(read_only)]
/// async fn floor_plan() -> Result<ToolOutput, ToolError> {
///     let image = Attachment::new(std::fs::read("plan.png")?)?;
///     Ok(ToolOutput::text("The ground floor.").with_image(image))
/// }
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct ToolOutput {
    pub(crate) text: String,
    pub(crate) images: Vec<Attachment>,
    pub(crate) is_error: bool,
}

impl ToolOutput {
    /// A result that the model reads as it is.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// The tool ran to its end and reports a failure, which the model is shown as one.
    ///
    /// A side effect counts as having happened: it is not in doubt, and equal arguments do not run it again. Where
    /// nothing happened for certain, return [`ToolError::rejected`].
    pub fn error(text: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::text(text) }
    }

    /// Adds an image. A model that takes none is told that it was left out.
    pub fn with_image(mut self, image: Attachment) -> Self {
        self.images.push(image);
        self
    }
}

impl From<String> for ToolOutput {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}

impl From<&str> for ToolOutput {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

impl From<serde_json::Value> for ToolOutput {
    /// JSON, except that a string is left as it is.
    fn from(value: serde_json::Value) -> Self {
        match value {
            serde_json::Value::String(text) => Self::text(text),
            value => Self::text(value.to_string()),
        }
    }
}

impl From<Attachment> for ToolOutput {
    fn from(image: Attachment) -> Self {
        Self::default().with_image(image)
    }
}

/// How a tool's run ended, its retries included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ToolOutcome {
    /// It gave a result.
    Succeeded,
    /// It ran to its end, and gave [`ToolOutput::error`].
    ReportedError,
    /// It gave [`ToolError::rejected`], so nothing happened.
    Rejected,
    /// It gave another error, panicked or ran out of time. A side effect is then in doubt.
    Failed,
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

    /// As [`ToolError::failed`], from an `anyhow::Error` or a boxed error, whose causes join the message.
    ///
    /// `?` cannot convert those, so write `.map_err(ToolError::from_boxed)?`.
    pub fn from_boxed(error: impl Into<Box<dyn std::error::Error>>) -> Self {
        let error = error.into();
        let mut message = error.to_string();
        for cause in std::iter::successors(error.source(), |cause| cause.source()).take(MAX_CAUSES) {
            let cause = cause.to_string();
            // Many errors quote their own cause.
            if !message.ends_with(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        Self::failed(message)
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
