//! Turns a server's result into the text and images that a model can read.

use std::collections::HashSet;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;

use super::secrets::Secrets;
use crate::{Attachment, ToolOutput};

pub(super) fn output(result: CallToolResult, secrets: &Secrets) -> ToolOutput {
    let structured = result.structured_content.filter(|structured| adds_to(structured, &result.content));
    let (mut texts, mut images) = (Vec::new(), Vec::new());
    for block in result.content {
        match read(block) {
            Piece::Text(text) => texts.push(text),
            Piece::Image(image) => images.push(image),
        }
    }
    texts.extend(structured.map(|structured| structured.to_string()));
    let (mut text, is_error) = (texts.join("\n"), result.is_error == Some(true));
    if text.trim().is_empty() && images.is_empty() {
        text = if is_error { "It failed, and gave no reason." } else { "It gave an empty result." }.to_owned();
    }
    secrets.redact_result(&mut text);
    let output = if is_error { ToolOutput::error(text) } else { ToolOutput::text(text) };
    images.into_iter().fold(output, ToolOutput::with_image)
}

enum Piece {
    Text(String),
    Image(Attachment),
}

/// A link is passed on and never fetched.
fn read(block: ContentBlock) -> Piece {
    match block {
        ContentBlock::Text(text) => Piece::Text(text.text),
        ContentBlock::Image(image) => image_or_note(&image.data, &image.mime_type),
        ContentBlock::Audio(audio) => left_out(&audio.mime_type),
        ContentBlock::ResourceLink(link) => {
            let description = link.description.map(|text| format!(" {text}")).unwrap_or_default();
            Piece::Text(format!("[{}]({}){description}", link.name, link.uri))
        }
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { uri, text, .. } => Piece::Text(format!("{uri}:\n{text}")),
            ResourceContents::BlobResourceContents { uri, blob, .. } => image_or_note(&blob, &uri),
            _ => left_out("a resource"),
        },
        _ => left_out("content"),
    }
}

/// The bytes decide, since a provider refuses the whole request over an image of another type than it claims.
fn image_or_note(base64: &str, label: &str) -> Piece {
    let packed: Vec<u8> = base64.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
    let attachment = STANDARD.decode(packed).ok().and_then(|bytes| Attachment::new(bytes).ok());
    attachment
        .filter(|attachment| attachment.media() == crate::types::Media::Image)
        .map_or_else(|| left_out(label), Piece::Image)
}

fn left_out(label: &str) -> Piece {
    Piece::Text(format!("[Left out, since it is not text or a PNG, JPEG, GIF or WebP image: {label}]"))
}

/// Whether `structured` has a word that the blocks lack. Most servers say everything twice, and some only sum it up.
fn adds_to(structured: &Value, blocks: &[ContentBlock]) -> bool {
    let as_json = blocks.iter().filter_map(|block| serde_json::from_str(&block.as_text()?.text).ok());
    let (mut said, mut wanted) = (String::new(), String::new());
    as_json.chain(serde_json::to_value(blocks)).for_each(|value| write_leaves(&value, &mut said));
    write_leaves(structured, &mut wanted);
    let said: HashSet<&str> = words(&said).collect();
    (blocks.is_empty() && !structured.is_null()) || words(&wanted).any(|word| !said.contains(word))
}

fn write_leaves(value: &Value, out: &mut String) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| write_leaves(item, out)),
        Value::Object(members) => members.values().for_each(|member| write_leaves(member, out)),
        Value::String(text) => out.extend([text, " "]),
        Value::Null => {}
        other => out.extend([&other.to_string(), " "]),
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}
