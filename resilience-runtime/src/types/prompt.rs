use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;

use super::{Attachment, Message, Part, Role};

/// About what one image, one page or a minute of audio costs.
const ATTACHMENT_TOKENS: usize = 1500;
/// What a chat template puts around a part.
const PART_TOKENS: usize = 4;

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
    /// Each input with its output, or with the reason why that is not JSON.
    pub(crate) examples: Vec<(String, Result<Value, String>)>,
    pub(crate) prefix: Option<Prefix>,
}

/// The start of a prompt that the provider is asked to cache: the system text, and then the first `messages`, of
/// which the last counts only as far as its first `parts`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Prefix {
    pub(crate) messages: usize,
    pub(crate) parts: usize,
}

impl Prefix {
    pub(crate) fn of_all(messages: &[Message]) -> Self {
        Self { messages: messages.len(), parts: messages.last().map_or(0, |last| last.parts.len()) }
    }

    /// How many of its parts the prefix takes, if it ends in the message at this index.
    pub(crate) fn ends_in(self, index: usize) -> Option<usize> {
        (self.messages == index + 1).then_some(self.parts)
    }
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

    /// Adds a file to the last message if that is the user's, and otherwise as a new user message.
    pub fn attach(mut self, attachment: Attachment) -> Self {
        let part = attachment.text().map_or(Part::Attachment(attachment), Part::Text);
        let ends_prefix = self.prefix == Some(Prefix::of_all(&self.messages));
        match self.messages.last_mut().filter(|last| last.role == Role::User) {
            None => self.messages.push(Message::new(Role::User, vec![part])),
            Some(last) => match (last.parts.last_mut(), part) {
                // Some servers take only one string for a message.
                (Some(Part::Text(text)), Part::Text(file)) if !ends_prefix => text.extend(["\n\n", &file]),
                (_, part) => last.parts.push(part),
            },
        }
        self
    }

    /// Shows the model one input with the answer that is wanted for it.
    ///
    /// Examples go before all messages, as earlier turns, and are no part of [`Answer::messages`](crate::Answer). One
    /// that does not fit the call's output type fails the call with `config`, before any request.
    pub fn example(mut self, input: impl Into<String>, output: impl Serialize) -> Self {
        // By way of text, so that an `f32` keeps its short form.
        let output = serde_json::to_string(&output).and_then(|json| serde_json::from_str(&json));
        self.examples.push((input.into(), output.map_err(|error| error.to_string())));
        self
    }

    /// Asks the provider to cache the tools, the system text, the examples, and the messages that have been added so far.
    ///
    /// What is added afterwards may differ from call to call. Providers that cache by themselves need no mark, and get
    /// none. A prompt has one mark, and a later one replaces it.
    pub fn cache_prefix(mut self) -> Self {
        self.prefix = Some(Prefix::of_all(&self.messages));
        self
    }

    /// Drops the oldest exchanges until the prompt is estimated at no more than this many tokens.
    ///
    /// It cuts only before a user's turn, so a tool's call keeps its result. The system text, the examples and the last
    /// of the user's turns always stay, even if they alone are over the size. So does a [marked](Self::cache_prefix)
    /// prefix that holds no turn of the model's.
    pub fn trim_to(mut self, tokens: usize) -> Self {
        let of_example = |(input, output): &(String, Result<Value, String>)| {
            tokens_in(input) + output.as_ref().map_or(0, |output| tokens_in(&output.to_string()))
        };
        let marked = self.prefix.and_then(|prefix| self.messages.get(..prefix.messages)).unwrap_or_default();
        let pinned = if marked.iter().all(|message| message.role == Role::User) { marked } else { &[] };
        let mut size = self.system.as_deref().map_or(0, tokens_in)
            + self.examples.iter().map(of_example).sum::<usize>()
            + pinned.iter().flat_map(|message| &message.parts).map(tokens_of).sum::<usize>();
        let (first, mut keep_from) = (pinned.len(), None);
        for (at, message) in self.messages.iter().enumerate().skip(first).rev() {
            size += message.parts.iter().map(tokens_of).sum::<usize>();
            if size > tokens && keep_from.is_some() {
                break;
            }
            if at == first || (message.role == Role::User && self.messages[at - 1].role != Role::User) {
                keep_from = Some(at);
            }
        }
        let dropped = self.messages.drain(first..keep_from.unwrap_or(first)).len();
        if first > 0 {
            return self;
        }
        self.prefix = self.prefix.map(|prefix| match prefix.messages.saturating_sub(dropped) {
            0 => Prefix::default(),
            messages => Prefix { messages, ..prefix },
        });
        self
    }

    /// The turns so far, without the system text.
    #[must_use]
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }
}

fn tokens_of(part: &Part) -> usize {
    PART_TOKENS
        + match part {
            Part::Text(text) => tokens_in(text),
            Part::Attachment(_) => ATTACHMENT_TOKENS,
            Part::ToolCall(call) => tokens_in(&call.name) + tokens_in(&call.arguments),
            Part::ToolResult(result) => tokens_in(&result.content) + result.images.len() * ATTACHMENT_TOKENS,
        }
}

/// Four ASCII characters to a token, and one for any other character.
fn tokens_in(text: &str) -> usize {
    text.chars().map(|c| if c.is_ascii() { 1 } else { 4 }).sum::<usize>().div_ceil(4)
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
        Self { messages, ..Self::default() }
    }
}
