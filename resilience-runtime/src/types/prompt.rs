use std::borrow::Cow;

use super::{Attachment, Message, Part, Role};

/// What a model is asked: system text, earlier turns, and the user's text and attachments.
///
/// A string converts into a prompt of one user message, so most functions never name this type.
///
/// ```
/// use resilience_runtime::{Message, Prompt};
///
/// let earlier = [Message::user("What goes with feta?"), Message::assistant("Spinach.")];
/// let prompt = Prompt::new().system("You are a chef.").history(earlier).user("And with halloumi?");
/// assert_eq!(prompt.messages().len(), 3);
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Prompt {
    pub(crate) system: Option<String>,
    pub(crate) messages: Vec<Message>,
}

impl Prompt {
    /// An empty prompt.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the system text. If the policy has `system` too, the model gets that first and then this.
    pub fn system(mut self, text: impl Into<String>) -> Self {
        self.system = Some(text.into());
        self
    }

    /// Adds earlier turns, such as the `messages` of an [`Answer`](crate::Answer).
    pub fn history(mut self, messages: impl IntoIterator<Item = Message>) -> Self {
        self.messages.extend(messages);
        self
    }

    /// Adds a user message.
    pub fn user(mut self, text: impl Into<String>) -> Self {
        self.messages.push(Message::user(text));
        self
    }

    /// Adds an image or a PDF to the last message if that is the user's, and otherwise as a new user message.
    pub fn attach(mut self, attachment: Attachment) -> Self {
        let part = Part::Attachment(attachment);
        match self.messages.last_mut() {
            Some(last) if last.role == Role::User => last.parts.push(part),
            _ => self.messages.push(Message::new(Role::User, vec![part])),
        }
        self
    }

    /// The turns so far, without the system text.
    #[must_use]
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }
}

impl From<String> for Prompt {
    fn from(text: String) -> Self {
        Self::from(vec![Message::user(text)])
    }
}

impl From<&str> for Prompt {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<&String> for Prompt {
    fn from(text: &String) -> Self {
        text.clone().into()
    }
}

impl From<Cow<'_, str>> for Prompt {
    fn from(text: Cow<'_, str>) -> Self {
        text.into_owned().into()
    }
}

impl From<Vec<Message>> for Prompt {
    fn from(messages: Vec<Message>) -> Self {
        Self { system: None, messages }
    }
}
