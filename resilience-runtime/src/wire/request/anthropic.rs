//! Anthropic Messages.

use resilience_policy::ThinkingMode;

use super::format::{self, Format};
use super::history::{History, Piece, Turn};
use super::{Json, Model, Options, require_user_content, user_message};
use crate::types::{Attachment, Failure, Message, Part, Prefix, Role, ToolResult};
use crate::wire::schema::Allowance;
use crate::wire::{ChatRequest, native};

pub(super) const MAX_BODY: usize = 32_000_000;
pub(super) const CACHE_CONTROL: &str = r#","cache_control":{"type":"ephemeral"}"#;

pub(super) fn encode(
    model: &Model,
    chat: &ChatRequest<'_>,
    options: &Options<'_>,
    positions: &[usize],
    json: &mut Json,
) -> Result<(), Failure> {
    require_user_content(chat)?;
    let (format, system) = format::choose(options.capabilities, chat);
    let schema = if let Format::Strict(translation) = format { Some(translation) } else { None };
    json.raw(&model.opening).optional(r#""max_tokens":"#, options.max_tokens);
    match system {
        // A breakpoint of its own lets different conversations share the tools and the system text.
        Some(system) if options.capabilities.prompt_caching || chat.prefix.is_some_and(|it| it.messages == 0) => {
            json.raw(r#","system":[{"type":"text","text":"#).value(&system).raw(CACHE_CONTROL).raw("}]")
        }
        system => json.optional(r#""system":"#, system),
    };
    messages(model, chat, options, positions, json);
    if !chat.tools.is_empty() {
        let mut allowance = Allowance::after(schema);
        json.raw(r#","tools":["#);
        for tool in chat.tools {
            json.next(r#"{"name":"#).value(tool.name).raw(r#","description":"#).value(tool.description);
            match format::strict_parameters(options.capabilities, tool)
                .filter(|translation| allowance.take(translation))
            {
                Some(translation) => json.raw(r#","strict":true,"input_schema":"#).raw(&translation.json).raw("}"),
                None => json.raw(r#","input_schema":"#).raw(tool.parameters.plain()).raw("}"),
            };
        }
        json.raw("]");
        super::tool_use::encode(model.api, chat.tool_use, options.capabilities, json);
    }
    match options.thinking {
        None => &mut *json,
        Some(ThinkingMode::Adaptive) => json.raw(r#","thinking":{"type":"adaptive"}"#),
        Some(ThinkingMode::Disabled) => json.raw(r#","thinking":{"type":"disabled"}"#),
        Some(ThinkingMode::BetweenTools) => json.raw(r#","thinking":{"type":"between_tools"}"#),
        Some(ThinkingMode::Budget) => {
            json.raw(r#","thinking":{"type":"enabled","budget_tokens":"#).value(&options.budget).raw("}")
        }
    };
    let effort = options.effort;
    if effort.is_some() || schema.is_some() {
        json.raw(r#","output_config":{"#).optional(r#""effort":"#, effort);
        if let Some(translation) = schema {
            json.next(r#""format":{"type":"json_schema","schema":"#).raw(&translation.json).raw("}");
        }
        json.raw("}");
    }
    if options.capabilities.prompt_caching && !options.capabilities.caches_by_block {
        json.raw(CACHE_CONTROL);
    }
    options.encode_sampling(model.api, json).raw(r#","stream":"#).value(&model.stream).raw("}");
    Ok(())
}

fn messages(model: &Model, chat: &ChatRequest<'_>, options: &Options<'_>, positions: &[usize], json: &mut Json) {
    let mut history = History::new(options.origin(model));
    let marks_last = options.capabilities.prompt_caching && options.capabilities.caches_by_block;
    json.raw(r#","messages":["#);
    for (position, message) in chat.messages.iter().enumerate() {
        let cached = chat.prefix.and_then(|prefix| prefix.ends_in(position));
        // The last block cannot be marked twice.
        let is_marked_anyway = marks_last && chat.prefix == Some(Prefix::of_all(chat.messages));
        let cached = cached.filter(|_| !is_marked_anyway);
        match message.role {
            // A string has no place for the mark.
            Role::User
                if marks_last
                    && cached.is_none()
                    && let [Part::Text(text)] = &message.parts[..] =>
            {
                json.next(r#"{"role":"user","content":[{"type":"text","text":"#).value(text).raw("}]}");
            }
            Role::User => user(message, cached, json),
            Role::Assistant => {
                let mut turn = history.turn(message);
                let position = positions.get(position).copied().unwrap_or(position);
                let still_bound = turn.binding.as_ref().is_some_and(|bound| *bound == native::binding(chat, position));
                turn.pieces.retain(|piece| match piece {
                    Piece::Text(text, _) => !text.trim().is_empty(),
                    Piece::Call(_) => true,
                    Piece::Item(_) => still_bound,
                });
                assistant(&turn, json);
            }
            Role::Tool => {
                json.next(r#"{"role":"user","content":["#);
                for outcome in history.results(message) {
                    json.next(r#"{"type":"tool_result","tool_use_id":"#).value(&outcome.id);
                    // A failure with no content is refused.
                    let ToolResult { content, images, .. } = outcome.result;
                    let text = if content.is_empty() { outcome.text() } else { content.into() };
                    super::tool_images::content(&text, "text", images, json.raw(r#","content":"#), attachment);
                    json.optional(r#""is_error":"#, outcome.result.is_error.then_some(true)).raw("}");
                }
                json.raw("]}");
            }
        }
        if cached.is_some() && message.role != Role::User {
            json.insert_before("}]}", CACHE_CONTROL);
        }
    }
    if marks_last && chat.messages.last().is_some_and(|last| last.role != Role::Assistant) {
        json.insert_before("}]}", CACHE_CONTROL);
    }
    json.raw("]");
}

fn user(message: &Message, cached: Option<usize>, json: &mut Json) {
    user_message(message, cached, json, |part, json| match part {
        Part::Text(text) if !text.trim().is_empty() => _ = json.next(r#"{"type":"text","text":"#).value(text).raw("}"),
        Part::Attachment(file) => attachment(file, json),
        _ => {}
    });
}

fn attachment(file: &Attachment, json: &mut Json) {
    json.next(r#"{"type":"#).value(if file.is_pdf() { "document" } else { "image" });
    if let Some(url) = file.url() {
        json.raw(r#","source":{"type":"url","url":"#).value(url).raw("}}");
        return;
    }
    json.raw(r#","source":{"type":"base64","media_type":"#).value(file.media_type());
    json.raw(r#","data":"#).value(file.base64()).raw("}}");
}

fn assistant(turn: &Turn<'_>, json: &mut Json) {
    if turn.pieces.is_empty() {
        return;
    }
    json.next(r#"{"role":"assistant","content":["#);
    for piece in &turn.pieces {
        match piece {
            Piece::Text(text, _) => json.next(r#"{"type":"text","text":"#).value(text).raw("}"),
            Piece::Call(call) => {
                json.next(r#"{"type":"tool_use","id":"#).value(&call.id).raw(r#","name":"#).value(&call.name);
                json.raw(r#","input":"#).raw(&call.arguments).raw("}")
            }
            Piece::Item(thinking) => json.next(thinking),
        };
    }
    json.raw("]}");
}
