//! The images that tools return.

use resilience_policy::Api;

use super::{Json, Model};
use crate::types::{Attachment, Message, Part, Prefix, Role};

/// The conversation with only the images that the model takes. Chat Completions has no place for one in a result,
/// nor have most models on Converse, so there they follow as a user's message.
#[cold]
pub(super) fn fitted(model: &Model, original: &[Message], prefix: &mut Option<Prefix>) -> Vec<Message> {
    let mut messages = Vec::with_capacity(original.len());
    let moves =
        model.api == Api::Chat || (model.api == Api::Converse && !model.capabilities.vendor.takes_rich_results());
    let written = *prefix;
    for (position, message) in original.iter().enumerate() {
        let (mut message, mut moved) = (message.clone(), Vec::new());
        message.keep_tool_images(|image| super::attachments::check(model, image).is_ok());
        for part in message.parts.iter_mut().filter(|_| moves) {
            let Part::ToolResult(result) = part else { continue };
            if !result.images.is_empty() {
                result.content += if result.content.is_empty() { "[Files follow.]" } else { "\n[Files follow.]" };
                moved.push(Part::Text(format!(
                    "The tool `{}` returned these. They are not from the user.",
                    result.name
                )));
                moved.extend(result.images.drain(..).map(Part::Attachment));
            }
        }
        messages.push(message);
        if let Some(parts) = written.and_then(|prefix| prefix.ends_in(position)) {
            *prefix = Some(Prefix { messages: messages.len(), parts });
        }
        messages.extend((!moved.is_empty()).then(|| Message::new(Role::User, moved)));
    }
    messages
}

/// A result's content: a string, or with images a list of parts. `text_type` is the type of a part with text.
pub(super) fn content<'j>(
    text: &str,
    text_type: &str,
    images: &[Attachment],
    json: &'j mut Json,
    write_image: fn(&Attachment, &mut Json),
) -> &'j mut Json {
    if images.is_empty() {
        return json.value(text);
    }
    json.raw("[");
    if !text.trim().is_empty() {
        json.next(r#"{"type":"#).value(text_type).raw(r#","text":"#).value(text).raw("}");
    }
    images.iter().for_each(|image| write_image(image, json));
    json.raw("]")
}
