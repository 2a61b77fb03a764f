//! A conversation, in no provider's dialect. Its serialized form is stored in journals, so it only ever grows.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Attachment;

/// One turn of a conversation. It is serializable, so that a conversation can be kept and continued.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub(crate) role: Role,
    pub(crate) parts: Vec<Part>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) native: Option<Box<Native>>,
}

/// Who speaks in a [`Message`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// The application or its user.
    User,
    /// The model.
    Assistant,
    /// The results of every tool call in the message before.
    Tool,
}

/// A piece of a [`Message`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Part {
    /// Plain text.
    Text(String),
    /// An image, a PDF or audio.
    Attachment(Attachment),
    /// The model asks for a tool.
    ToolCall(ToolCall),
    /// What a tool gave back.
    ToolResult(ToolResult),
}

/// A model's request to run a tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// Pairs the call with its result. It is unique within one message only.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The arguments as the model wrote them, which need not be valid JSON.
    pub arguments: String,
}

impl ToolCall {
    /// A call, for providers of your own. `arguments` is JSON text.
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: impl Into<String>) -> Self {
        Self { id: id.into(), name: name.into(), arguments: arguments.into() }
    }
}

/// What goes back to the model for one [`ToolCall`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolResult {
    /// The id of the call.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The result, or what went wrong.
    pub content: String,
    /// Whether `content` describes a failure.
    pub is_error: bool,
    /// The images that the tool returned beside `content`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Attachment>,
}

/// What a provider wants back with its own turn, such as signed reasoning. No other provider is sent it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Native {
    /// Identifies the endpoint and model that wrote the turn.
    pub(crate) origin: String,
    pub(crate) data: Value,
}

impl Message {
    /// Something that the user said.
    pub fn user(text: impl Into<String>) -> Self {
        Self::new(Role::User, vec![Part::Text(text.into())])
    }

    /// Something that the model said.
    pub fn assistant(text: impl Into<String>) -> Self {
        Self::new(Role::Assistant, vec![Part::Text(text.into())])
    }

    pub(crate) fn new(role: Role, parts: Vec<Part>) -> Self {
        Self { role, parts, native: None }
    }

    /// Who speaks.
    #[must_use]
    pub fn role(&self) -> Role {
        self.role
    }

    /// The pieces, in order.
    #[must_use]
    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// The text parts, joined.
    #[must_use]
    pub fn text(&self) -> String {
        self.parts
            .iter()
            .filter_map(|part| if let Part::Text(text) = part { Some(text.as_str()) } else { None })
            .collect()
    }

    pub(crate) fn has_tool_images(&self) -> bool {
        let has_images = |part: &Part| matches!(part, Part::ToolResult(result) if !result.images.is_empty());
        self.role == Role::Tool && self.parts.iter().any(has_images)
    }

    /// Puts a note in place of each tool's image that a model cannot take. To refuse the request instead would leave
    /// the call stuck after its effects.
    pub(crate) fn keep_tool_images(&mut self, takes: impl Fn(&Attachment) -> bool) {
        for part in &mut self.parts {
            let Part::ToolResult(ToolResult { content, images, .. }) = part else { continue };
            for image in images.extract_if(.., |image| !takes(image)) {
                let gap = if content.is_empty() { "" } else { "\n" };
                *content += &format!("{gap}[A file ({}) is left out, since you cannot take it.]", image.media_type());
            }
        }
    }

    pub(crate) fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.parts.iter().filter_map(|part| if let Part::ToolCall(call) = part { Some(call) } else { None })
    }
}
