//! Amazon Bedrock's Converse. The model's id, and whether to stream, are in the address.

mod messages;

use resilience_policy::{ThinkingMode, ToolChoice};
use serde_json::json;

use super::format::{self, Format};
use super::{Json, Model, Options, refuse, require_user_content, tool_use};
use crate::types::{Attachment, Failure, Message, Part};
use crate::wire::ChatRequest;
use crate::wire::schema::{Allowance, Translation};
use crate::wire::vendor::Vendor;

const CACHE_POINT: &str = r#"{"cachePoint":{"type":"default"}}"#;

/// What Bedrock takes of one kind of file.
struct FileLimit {
    kind: &'static str,
    bytes: usize,
    in_a_message: usize,
}

const IMAGES: FileLimit = FileLimit { kind: "images", bytes: 3840 << 10, in_a_message: 20 };
const PDFS: FileLimit = FileLimit { kind: "PDFs", bytes: 4608 << 10, in_a_message: 5 };

pub(super) fn encode(
    model: &Model,
    chat: &ChatRequest<'_>,
    options: &Options<'_>,
    positions: &[usize],
    json: &mut Json,
) -> Result<(), Failure> {
    require_user_content(chat)?;
    chat.messages.iter().try_for_each(check_counts)?;
    // The only way to forbid a call is to offer no tool.
    let tools = if chat.tool_use.choice == Some(&ToolChoice::None) { &[] } else { chat.tools };
    let chat = &ChatRequest { tools, ..*chat };
    let (format, system) = format::choose(options.capabilities, chat);
    let schema = if let Format::Strict(translation) = format { Some(translation) } else { None };
    json.raw("{");
    if let Some(system) = system {
        json.raw(r#""system":[{"text":"#).value(&system).raw("}");
        if options.capabilities.prompt_caching || chat.prefix.is_some_and(|prefix| prefix.messages == 0) {
            json.next(CACHE_POINT);
        }
        json.raw("]");
    }
    messages::encode(model, chat, options, positions, json);
    if !tools.is_empty() {
        tool_config(model, chat, options, schema, json);
    }
    json.raw(r#","inferenceConfig":{"#).optional(r#""maxTokens":"#, options.max_tokens);
    options.encode_sampling(model.api, json).raw("}");
    let effort = thinking(options, json);
    if effort.is_some() || schema.is_some() {
        json.raw(r#","outputConfig":{"#).optional(r#""effort":"#, effort);
        if let Some(translation) = schema {
            json.next(r#""textFormat":{"type":"json_schema","structure":{"jsonSchema":{"name":"output","schema":"#);
            json.value(&translation.json).raw("}}}");
        }
        json.raw("}");
    }
    json.raw("}");
    Ok(())
}

fn tool_config(
    model: &Model,
    chat: &ChatRequest<'_>,
    options: &Options<'_>,
    output: Option<&Translation>,
    json: &mut Json,
) {
    let mut allowance = Allowance::after(output);
    json.raw(r#","toolConfig":{"tools":["#);
    for tool in chat.tools {
        let strict = format::strict_parameters(options.capabilities, tool).filter(|it| allowance.take(it));
        json.next(r#"{"toolSpec":{"name":"#).value(tool.name);
        json.optional(r#""description":"#, Some(tool.description).filter(|text| !text.trim().is_empty()));
        json.optional(r#""strict":"#, strict.map(|_| true)).raw(r#","inputSchema":{"json":"#);
        json.raw(strict.map_or_else(|| tool.parameters.plain(), |translation| &translation.json)).raw("}}}");
    }
    json.raw("]");
    tool_use::encode(model.api, chat.tool_use, options.capabilities, json);
    json.raw("}");
}

/// Writes what the vendor has a field of its own for, and returns the effort that is left for Converse's.
fn thinking<'a>(options: &Options<'a>, json: &mut Json) -> Option<&'a str> {
    let mode = options.thinking.map(|mode| match mode {
        ThinkingMode::Adaptive => json!({"type": "adaptive"}),
        ThinkingMode::Disabled => json!({"type": "disabled"}),
        ThinkingMode::BetweenTools => json!({"type": "between_tools"}),
        ThinkingMode::Budget => json!({"type": "enabled", "budget_tokens": options.budget}),
    });
    let (fields, effort) = match (options.capabilities.vendor, options.effort) {
        (Vendor::GptOss, Some(effort)) => (Some(json!({"reasoning_effort": effort})), None),
        (Vendor::Qwen, Some(effort)) => (Some(json!({"reasoning_config": effort})), None),
        (Vendor::Nova, Some(effort)) => {
            (Some(json!({"reasoningConfig": {"type": "enabled", "maxReasoningEffort": effort}})), None)
        }
        (_, effort) => (mode.map(|mode| json!({"thinking": mode})), effort),
    };
    json.optional(r#""additionalModelRequestFields":"#, fields);
    effort
}

pub(super) fn check_size(file: &Attachment) -> Result<(), Failure> {
    let FileLimit { kind, bytes, .. } = if file.is_pdf() { PDFS } else { IMAGES };
    match file.base64().trim_end_matches('=').len() * 3 / 4 {
        size if size > bytes => Err(refuse(format!("Bedrock takes {kind} of up to {bytes} bytes, and one has {size}"))),
        _ => Ok(()),
    }
}

fn check_counts(message: &Message) -> Result<(), Failure> {
    for (is_pdf, FileLimit { kind, in_a_message, .. }) in [(false, IMAGES), (true, PDFS)] {
        let is_one = |part: &&Part| matches!(part, Part::Attachment(file) if file.is_pdf() == is_pdf);
        if message.parts.iter().filter(is_one).count() > in_a_message {
            return Err(refuse(format!("Bedrock takes up to {in_a_message} {kind} in one message")));
        }
    }
    Ok(())
}
