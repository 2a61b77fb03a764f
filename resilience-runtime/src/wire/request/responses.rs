//! OpenAI Responses, with nothing stored at the provider.

use super::chat::{function, named_schema};
use super::format::{self, Format};
use super::history::{History, Piece};
use super::{Json, Model, Options, user_message};
use crate::types::{Attachment, Message, Part, Role};
use crate::wire::ChatRequest;

pub(super) fn encode(model: &Model, chat: &ChatRequest<'_>, options: &Options<'_>, json: &mut Json) {
    let (format, system) = format::choose(options.capabilities, chat);
    // JSON mode looks for the word "JSON" in the input alone, and an empty input is refused.
    let in_input = matches!(format, Format::Json) || chat.messages.is_empty();
    json.raw(&model.opening).optional(r#""instructions":"#, system.as_ref().filter(|_| !in_input));
    json.raw(r#","input":["#);
    if let Some(system) = system.filter(|_| in_input) {
        json.raw(r#"{"role":"system","content":"#).value(&system).raw("}");
    }
    let mut history = History::new(options.origin(model));
    for message in chat.messages {
        match message.role {
            Role::User => user(message, json),
            Role::Assistant => history.turn(message).pieces.iter().for_each(|piece| assistant(piece, json)),
            Role::Tool => history.results(message).for_each(|outcome| {
                json.next(r#"{"type":"function_call_output","call_id":"#).value(&outcome.id);
                let (text, images) = (outcome.text(), &outcome.result.images);
                super::tool_images::content(&text, "input_text", images, json.raw(r#","output":"#), attachment)
                    .raw("}");
            }),
        }
    }
    json.raw("]");
    if !chat.tools.is_empty() {
        json.raw(r#","tools":["#);
        for tool in chat.tools {
            let strict = function(options, tool, json.next(r#"{"type":"function""#));
            json.raw(r#","strict":"#).value(&strict).raw("}");
        }
        json.raw("]");
        super::tool_use::encode(model.api, chat.tool_use, options.capabilities, json);
    }
    match format {
        Format::Text => {}
        Format::Json => _ = json.raw(r#","text":{"format":{"type":"json_object"}}"#),
        Format::Strict(_) | Format::Loose(_) => {
            named_schema(format, json.raw(r#","text":{"format":{"type":"json_schema""#)).raw("}}");
        }
    }
    if let Some(effort) = options.effort {
        json.raw(r#","reasoning":{"effort":"#).value(effort).raw("}");
    }
    options.encode_sampling(model.api, json.optional(r#""max_output_tokens":"#, options.max_tokens));
    json.raw(r#","store":false,"stream":"#).value(&model.stream).raw("}");
}

fn user(message: &Message, json: &mut Json) {
    user_message(message, None, json, |part, json| match part {
        Part::Text(text) => _ = json.next(r#"{"type":"input_text","text":"#).value(text).raw("}"),
        Part::Attachment(file) => attachment(file, json),
        Part::ToolCall(_) | Part::ToolResult(_) => {}
    });
}

fn attachment(file: &Attachment, json: &mut Json) {
    let opening = match file.is_pdf() {
        true if file.url().is_some() => r#"{"type":"input_file","file_url":"#,
        true => r#"{"type":"input_file","filename":"document.pdf","file_data":"#,
        false => r#"{"type":"input_image","detail":"auto","image_url":"#,
    };
    json.next(opening).file_url(file).raw("}");
}

fn assistant(piece: &Piece<'_>, json: &mut Json) {
    match piece {
        Piece::Text(text, phase) => {
            json.next(r#"{"type":"message","role":"assistant","content":"#).value(text);
            json.optional(r#""phase":"#, phase.as_ref()).raw("}")
        }
        Piece::Call(call) => {
            json.next(r#"{"type":"function_call","call_id":"#).value(&call.id).raw(r#","name":"#).value(&call.name);
            json.raw(r#","arguments":"#).value(&call.arguments).raw("}")
        }
        Piece::Item(reasoning) => json.next(reasoning),
    };
}
