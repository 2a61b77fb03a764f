//! What a provider wants back with its own tool turn. Journals store this format, so it only ever grows.

use serde::{Deserialize, Serialize};

use super::ChatRequest;
use crate::types::{Digest, Message};

/// The `data` of a [`Native`](crate::types::Native). The turn's text and calls are in the message, not here.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct ProviderMetadata {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) marks: Vec<Mark>,
    /// The [`binding`] of the request that the turn answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) binding: Option<String>,
}

/// Something that stood `at` this many bytes into the turn's text.
#[derive(Serialize, Deserialize)]
pub(super) struct Mark {
    pub(super) at: usize,
    pub(super) what: Marked,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Marked {
    /// A new block of text, with its phase or signature.
    Text(Option<String>),
    /// The next call.
    Call(CallMetadata),
    /// JSON that goes back unchanged, such as signed reasoning.
    Item(String),
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct CallMetadata {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) signature: Option<String>,
    /// The provider gave the call no id, and expects none back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) anonymous: bool,
}

impl Marked {
    /// Whether it adds nothing to the message's own text and calls.
    pub(super) fn is_plain(&self) -> bool {
        match self {
            Self::Text(tag) => tag.is_none(),
            Self::Call(metadata) => *metadata == CallMetadata::default(),
            Self::Item(_) => false,
        }
    }
}

/// A digest of the request that the turn at `position` answered: its system text, schema, tools and length.
///
/// Claude refuses a thinking block once the system text, the tools or the earlier messages have changed, and accepts
/// the same turn without it.
pub(super) fn binding(chat: &ChatRequest<'_>, position: usize) -> String {
    let start = Digest::new("binding 1").optional(chat.system).optional(chat.output.map(|shape| shape.plain()));
    let tools = chat.tools.iter();
    let digest =
        tools.fold(start, |digest, tool| digest.part(tool.name).part(tool.description).part(tool.parameters.plain()));
    digest.part(position.to_string()).finish()
}

/// Whether the request sends anything signed or encrypted back to the model at `origin`.
pub(super) fn any_item_of(origin: &str, chat: &ChatRequest<'_>) -> bool {
    chat.messages.iter().any(|message| items_of(origin, message).is_some())
}

/// What the model at `origin` wants back with this turn, if it wrote the turn and wants anything.
pub(super) fn items_of<'a>(origin: &str, message: &'a Message) -> Option<&'a serde_json::Value> {
    message.native.as_ref().filter(|native| native.origin == origin)?.data.get("marks")
}
