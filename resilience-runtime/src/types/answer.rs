use super::{Citation, Message, Report};

/// A value together with the story of how it was obtained.
///
/// Return `Result<Answer<T>, _>` in place of `Result<T, _>` to get one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Answer<T> {
    /// The validated value.
    pub value: T,
    /// Which model answered, after which attempts, and at what cost.
    pub report: Report,
    /// The conversation, with this answer last and without the system text. Pass it to
    /// [`Prompt::history`](crate::Prompt::history) to continue. A degraded answer adds nothing to it.
    pub messages: Vec<Message>,
    /// The sources that the `provider_tools` found for it.
    pub citations: Vec<Citation>,
}

impl<T> Answer<T> {
    /// An answer with an empty report and no messages, for early returns and tests.
    pub fn new(value: T) -> Self {
        Self::reported(value, Report::default())
    }

    pub(crate) fn reported(value: T, report: Report) -> Self {
        Self { value, report, messages: Vec::new(), citations: Vec::new() }
    }
}
