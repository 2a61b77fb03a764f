//! OpenAI Chat Completions, and the servers that copy it.

use super::format::{self, Format};
use super::history::{History, Piece, Turn, is_object};
use super::{Json, Model, Options, user_message};
use crate::types::{Media, Message, Part, Prefix, Role};
use crate::wire::{ChatRequest, ToolSpec};

pub(super) fn encode(model: &Model, chat: &ChatRequest<'_>, options: &Options<'_>, json: &mut Json) {
    let quirks = &options.capabilities.chat;
    let (format, system) = format::choose(options.capabilities, chat);
    json.raw(&model.opening).raw(r#","messages":["#);
    // Here only the system text and a user's message can be marked, so the mark moves back to the last of those.
    let marked = chat.prefix.map(|prefix| {
        let mut within = chat.messages.iter().take(prefix.messages);
        within.rposition(|message| message.role == Role::User).map_or_else(Prefix::default, |at| Prefix {
            messages: at + 1,
            parts: prefix.ends_in(at).unwrap_or(chat.messages[at].parts.len()),
        })
    });
    match system {
        Some(system) if marked.is_some_and(|prefix| prefix.messages == 0) => {
            json.raw(r#"{"role":"system","content":[{"type":"text","text":"#).value(&*system);
            json.raw(super::anthropic::CACHE_CONTROL).raw("}]}");
        }
        Some(system) => _ = json.raw(r#"{"role":"system","content":"#).value(&*system).raw("}"),
        None => {}
    }
    let mut history = History::new(options.origin(model));
    for (position, message) in chat.messages.iter().enumerate() {
        match message.role {
            Role::User => user(model, message, marked.and_then(|prefix| prefix.ends_in(position)), json),
            Role::Assistant => {
                assistant(&history.turn(message), quirks.reasoning_in_history && !chat.tools.is_empty(), json)
            }
            Role::Tool => history.results(message).for_each(|outcome| {
                json.next(r#"{"role":"tool","tool_call_id":"#).value(&outcome.id);
                json.raw(r#","content":"#).value(&outcome.text()).raw("}");
            }),
        }
    }
    json.raw("]");
    if !chat.tools.is_empty() {
        json.raw(r#","tools":["#);
        for tool in chat.tools {
            json.next(r#"{"type":"function","function":{"#);
            if function(options, tool, json) {
                json.raw(r#","strict":true"#);
            }
            json.raw("}}");
        }
        json.raw("]");
        super::tool_use::encode(model.api, chat.tool_use, options.capabilities, json);
    }
    match format {
        Format::Text => {}
        Format::Json => _ = json.raw(r#","response_format":{"type":"json_object"}"#),
        Format::Strict(_) | Format::Loose(_) => {
            json.raw(r#","response_format":{"type":"json_schema","json_schema":{"#);
            named_schema(format, json).raw("}}");
        }
    }
    let limit = if quirks.max_completion_tokens { r#""max_completion_tokens":"# } else { r#""max_tokens":"# };
    options.encode_sampling(model.api, json.optional(limit, options.max_tokens));
    json.optional(r#""reasoning_effort":"#, options.effort);
    if options.thinking.is_some() {
        json.raw(r#","thinking":{"type":"disabled"}"#);
    }
    if options.capabilities.prompt_caching && quirks.cache_control {
        json.raw(super::anthropic::CACHE_CONTROL);
    }
    json.raw(match (model.stream, quirks.stream_options) {
        (true, true) => r#","stream":true,"stream_options":{"include_usage":true}}"#,
        (true, false) => r#","stream":true}"#,
        (false, _) => r#","stream":false}"#,
    });
}

/// The members that describe a tool in both of OpenAI's protocols. Returns whether its schema is strict.
pub(super) fn function(options: &Options<'_>, tool: &ToolSpec<'_>, json: &mut Json) -> bool {
    let strict = format::strict_parameters(options.capabilities, tool);
    json.next(r#""name":"#).value(tool.name).raw(r#","description":"#).value(tool.description);
    json.raw(r#","parameters":"#)
        .raw(strict.map_or_else(|| tool.parameters.loose_parameters(), |translation| &translation.json));
    strict.is_some()
}

/// The members that describe an output's schema in both of OpenAI's protocols.
pub(super) fn named_schema<'j>(format: Format<'_>, json: &'j mut Json) -> &'j mut Json {
    match format {
        Format::Strict(translation) => json.next(r#""name":"output","strict":true,"schema":"#).raw(&translation.json),
        Format::Loose(schema) => json.next(r#""name":"output","strict":false,"schema":"#).raw(schema),
        Format::Text | Format::Json => json,
    }
}

fn user(model: &Model, message: &Message, cached: Option<usize>, json: &mut Json) {
    user_message(message, cached, json, |part, json| {
        match part {
            Part::Text(text) => json.next(r#"{"type":"text","text":"#).value(text).raw("}"),
            Part::Attachment(audio) if audio.media() == Media::Audio => {
                json.next(r#"{"type":"input_audio","input_audio":{"data":"#).value(audio.base64());
                json.raw(r#","format":"#).value(audio.extension()).raw("}}")
            }
            Part::Attachment(image) if !image.is_pdf() => {
                json.next(r#"{"type":"image_url","image_url":{"url":"#).file_url(image).raw("}}")
            }
            Part::Attachment(pdf) if model.capabilities.chat.document_url => {
                json.next(r#"{"type":"document_url","document_url":"#).file_url(pdf).raw("}")
            }
            Part::Attachment(pdf) => {
                json.next(r#"{"type":"file","file":{"filename":"document.pdf","file_data":"#).file_url(pdf).raw("}}")
            }
            Part::ToolCall(_) | Part::ToolResult(_) => json,
        };
    });
}

fn assistant(turn: &Turn<'_>, mut lacks_reasoning: bool, json: &mut Json) {
    let (mut text, mut calls) = (String::new(), Vec::new());
    json.next(r#"{"role":"assistant""#);
    for piece in &turn.pieces {
        match piece {
            Piece::Text(more, _) => text.push_str(more),
            Piece::Call(call) => calls.push(call),
            // The members of an item are members of the message.
            Piece::Item(fields) => {
                lacks_reasoning &= !fields.starts_with(r#"{"reasoning_content":"#);
                if let Some(members) = fields.get(1..fields.len() - 1).filter(|members| !members.trim().is_empty()) {
                    json.next(members);
                }
            }
        }
    }
    if lacks_reasoning {
        json.raw(r#","reasoning_content":" ""#);
    }
    json.raw(r#","content":"#).value(&(calls.is_empty() || !text.is_empty()).then_some(text));
    if !calls.is_empty() {
        json.raw(r#","tool_calls":["#);
        for call in calls {
            json.next(r#"{"id":"#).value(&call.id).raw(r#","type":"function","function":{"name":"#).value(&call.name);
            json.raw(r#","arguments":"#).value(&call.arguments).raw("}");
            if let Some(extra) = call.signature.as_ref().filter(|extra| is_object(extra)) {
                json.raw(r#","extra_content":"#).raw(extra);
            }
            json.raw("}");
        }
        json.raw("]");
    }
    json.raw("}");
}
