//! Google Gemini.

use resilience_policy::ThinkingMode;

use super::format::{self, Format};
use super::history::{History, Piece, Turn};
use super::{Json, Model, Options, require_user_content};
use crate::types::{Attachment, Failure, Message, Part, Role};
use crate::wire::ChatRequest;
use crate::wire::schema::Dialect;

/// Stands in for the signature of a call that another model made.
const FOREIGN_SIGNATURE: &str = "skip_thought_signature_validator";

/// The model's name within its collection, which people write with or without it.
pub(in crate::wire) fn resource(name: &str) -> String {
    if name.starts_with("models/") || name.starts_with("tunedModels/") {
        name.to_owned()
    } else {
        format!("models/{name}")
    }
}

pub(super) fn encode(
    model: &Model,
    chat: &ChatRequest<'_>,
    options: &Options<'_>,
    json: &mut Json,
) -> Result<(), Failure> {
    require_user_content(chat)?;
    let (format, system) = format::choose(options.capabilities, chat);
    json.raw("{");
    if let Some(system) = system {
        json.raw(r#""systemInstruction":{"parts":[{"text":"#).value(&system).raw("}]}");
    }
    json.next(r#""contents":["#);
    let mut history = History::new(options.origin(model));
    let has_ids = options.capabilities.call_ids;
    for message in chat.messages {
        match message.role {
            Role::User => user(message, json),
            Role::Assistant => assistant(&history.turn(message), has_ids, json),
            Role::Tool => {
                json.next(r#"{"role":"user","parts":["#);
                let mut images = Vec::new();
                for outcome in history.results(message) {
                    images.extend(&outcome.result.images);
                    json.next(r#"{"functionResponse":{"name":"#).value(&outcome.name);
                    json.optional(r#""id":"#, outcome.id.filter(|_| has_ids));
                    json.raw(r#","response":{"#).key(if outcome.result.is_error { "error" } else { "output" });
                    json.value(&outcome.result.content).raw("}}}");
                }
                images.into_iter().for_each(|image| attachment(image, json));
                json.raw("]}");
            }
        }
    }
    json.raw("]");
    if !chat.tools.is_empty() {
        json.raw(r#","tools":[{"functionDeclarations":["#);
        for tool in chat.tools {
            let schema = tool
                .parameters
                .translation(Dialect::Gemini)
                .map_or_else(|| tool.parameters.plain(), |translation| &translation.json);
            json.next(r#"{"name":"#).value(tool.name).raw(r#","description":"#).value(tool.description);
            json.raw(r#","parametersJsonSchema":"#).raw(schema).raw("}");
        }
        json.raw("]}]");
        super::tool_use::encode(model.api, chat.tool_use, options.capabilities, json);
    }
    json.raw(r#","generationConfig":{"#);
    options.encode_sampling(model.api, json.optional(r#""maxOutputTokens":"#, options.max_tokens));
    if !matches!(format, Format::Text) {
        json.next(r#""responseMimeType":"application/json""#);
    }
    if let Format::Strict(translation) = format {
        json.raw(r#","responseJsonSchema":"#).raw(&translation.json);
    }
    if options.effort.is_some() || options.thinking.is_some() {
        thinking(options, json);
    }
    json.raw("}}");
    Ok(())
}

fn thinking(options: &Options<'_>, json: &mut Json) {
    let budget = options.thinking.map(|mode| if mode == ThinkingMode::Disabled { 0 } else { options.budget });
    // Streamed thoughts keep the clocks from taking a long think for a hang.
    json.next(r#""thinkingConfig":{"includeThoughts":"#).value(&(budget != Some(0)));
    json.optional(r#""thinkingBudget":"#, budget);
    json.optional(r#""thinkingLevel":"#, options.effort.map(str::to_uppercase)).raw("}");
}

fn user(message: &Message, json: &mut Json) {
    json.next(r#"{"role":"user","parts":["#);
    for part in &message.parts {
        match part {
            Part::Text(text) if !text.is_empty() => _ = json.next(r#"{"text":"#).value(text).raw("}"),
            Part::Attachment(file) => attachment(file, json),
            _ => {}
        }
    }
    json.raw("]}");
}

fn attachment(file: &Attachment, json: &mut Json) {
    let (opening, field) = match file.url() {
        Some(_) => (r#"{"fileData":{"mimeType":"#, r#","fileUri":"#),
        None => (r#"{"inlineData":{"mimeType":"#, r#","data":"#),
    };
    json.next(opening).value(file.media_type()).raw(field).value(file.identity()).raw("}}");
}

fn assistant(turn: &Turn<'_>, has_ids: bool, json: &mut Json) {
    if turn.pieces.is_empty() {
        return;
    }
    let mut stand_in = (!turn.is_own).then_some(FOREIGN_SIGNATURE);
    json.next(r#"{"role":"model","parts":["#);
    for piece in &turn.pieces {
        let signature = match piece {
            Piece::Text(text, signature) => {
                json.next(r#"{"text":"#).value(text);
                signature.as_deref()
            }
            Piece::Call(call) => {
                json.next(r#"{"functionCall":{"name":"#).value(&call.name);
                json.optional(r#""id":"#, call.id.as_ref().filter(|_| has_ids));
                json.raw(r#","args":"#).raw(&call.arguments).raw("}");
                call.signature.as_deref().or(stand_in.take())
            }
            Piece::Item(part) => {
                json.next(part);
                continue;
            }
        };
        json.optional(r#""thoughtSignature":"#, signature).raw("}");
    }
    json.raw("]}");
}
