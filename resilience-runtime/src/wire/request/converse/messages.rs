//! A conversation in the form that every vendor on Converse takes: the user first, roles by turns, no blank text.

use super::CACHE_POINT;
use crate::types::{Attachment, Part, Prefix, Role};
use crate::wire::request::history::{CallResult, History, Piece};
use crate::wire::request::{Json, Model, Options};
use crate::wire::vendor::Vendor;
use crate::wire::{ChatRequest, native};

const BEFORE_ASSISTANT: &str = "(start of the conversation)";
const BESIDE_DOCUMENT: &str = "(document attached)";
const EMPTY_RESULT: &str = "(no output)";

pub(super) fn encode(
    model: &Model,
    chat: &ChatRequest<'_>,
    options: &Options<'_>,
    positions: &[usize],
    json: &mut Json,
) {
    let (vendor, caches) = (options.capabilities.vendor, options.capabilities.prompt_caching);
    // Tool blocks are refused in a request that offers no tool, so there the calls are told in words.
    let has_tools = !chat.tools.is_empty();
    let mut history = History::new(options.origin(model));
    let mut turns = Turns { json: json.next(r#""messages":["#), role: None, documents: 0 };
    for (position, message) in chat.messages.iter().enumerate() {
        // Two cache points cannot follow each other.
        let is_marked_anyway = caches && chat.prefix == Some(Prefix::of_all(chat.messages));
        let cached = chat.prefix.filter(|_| !is_marked_anyway).and_then(|prefix| prefix.ends_in(position));
        match message.role {
            Role::User if let Some((start, rest)) = cached.and_then(|parts| message.parts.split_at_checked(parts)) => {
                turns.user(start, true);
                turns.cache_point();
                turns.user(rest, caches);
            }
            Role::User => turns.user(&message.parts, caches),
            Role::Assistant => {
                let turn = history.turn(message);
                let position = positions.get(position).copied().unwrap_or(position);
                let is_bound = turn.binding.is_some_and(|bound| bound == native::binding(chat, position));
                turn.pieces.iter().for_each(|piece| turns.assistant(piece, has_tools, is_bound));
            }
            Role::Tool if has_tools => history.results(message).for_each(|it| turns.result(&it, vendor)),
            Role::Tool => history.results(message).for_each(|it| turns.result_in_words(&it)),
        }
        if cached.is_some()
            && (message.role == Role::Assistant || (message.role, vendor) == (Role::Tool, Vendor::Claude))
        {
            turns.cache_point();
        }
    }
    let last = chat.messages.last().map(|message| message.role);
    if caches && (last == Some(Role::User) || (last == Some(Role::Tool) && vendor == Vendor::Claude)) {
        turns.cache_point();
    }
    turns.json.raw("]}]");
}

/// Writes blocks, and starts a turn whenever their role changes.
struct Turns<'j> {
    json: &'j mut Json,
    role: Option<&'static str>,
    /// Each needs a name of its own.
    documents: usize,
}

impl Turns<'_> {
    fn turn(&mut self, role: &'static str) -> &mut Json {
        if self.role.is_none() && role != "user" {
            self.text("user", BEFORE_ASSISTANT);
        }
        if self.role != Some(role) {
            self.json.raw(if self.role.replace(role).is_some() { "]}" } else { "" });
            self.json.next(r#"{"role":"#).value(role).raw(r#","content":["#);
        }
        self.json
    }

    fn cache_point(&mut self) {
        if self.role.is_some() {
            self.json.next(CACHE_POINT);
        }
    }

    fn text(&mut self, role: &'static str, text: &str) {
        if !text.trim().is_empty() {
            self.turn(role).next(r#"{"text":"#).value(text).raw("}");
        }
    }

    fn file(&mut self, file: &Attachment) {
        self.documents += usize::from(file.is_pdf());
        let number = self.documents;
        let json = self.turn("user");
        match file.media_type().strip_prefix("image/") {
            Some(format) => json.next(r#"{"image":{"format":"#).value(format),
            None => json.next(r#"{"document":{"format":"pdf","name":"#).value(&format_args!("Document {number}")),
        };
        json.raw(r#","source":{"bytes":"#).value(file.base64()).raw("}}}");
    }

    fn user(&mut self, parts: &[Part], caches: bool) {
        let (mut has_text, mut has_document, mut ends_in_document) = (false, false, false);
        for part in parts {
            match part {
                Part::Text(text) if !text.trim().is_empty() => {
                    self.text("user", text);
                    (has_text, ends_in_document) = (true, false);
                }
                Part::Attachment(file) => {
                    self.file(file);
                    ends_in_document = file.is_pdf();
                    has_document |= ends_in_document;
                }
                _ => {}
            }
        }
        // A document needs text beside it, and no cache point may follow it directly.
        if (has_document && !has_text) || (ends_in_document && caches) {
            self.text("user", BESIDE_DOCUMENT);
        }
    }

    fn assistant(&mut self, piece: &Piece<'_>, has_tools: bool, is_bound: bool) {
        match piece {
            Piece::Text(text, _) => self.text("assistant", text),
            Piece::Call(call) if has_tools => {
                let json = self.turn("assistant").next(r#"{"toolUse":{"toolUseId":"#).value(&call.id);
                json.raw(r#","name":"#).value(&call.name).raw(r#","input":"#).raw(&call.arguments).raw("}}");
            }
            Piece::Call(call) => self.text("assistant", &format!("(I called `{}` with {})", call.name, call.arguments)),
            Piece::Item(reasoning) if is_bound => _ = self.turn("assistant").next(reasoning),
            Piece::Item(_) => {}
        }
    }

    fn result(&mut self, outcome: &CallResult<'_>, vendor: Vendor) {
        let has_status = outcome.result.is_error && vendor.takes_rich_results();
        let text = if has_status { outcome.result.content.as_str().into() } else { outcome.text() };
        let json = self.turn("user").next(r#"{"toolResult":{"toolUseId":"#).value(&outcome.id);
        json.optional(r#""status":"#, has_status.then_some("error")).raw(r#","content":["#);
        self.text("user", if text.trim().is_empty() { EMPTY_RESULT } else { &text });
        outcome.result.images.iter().for_each(|file| self.file(file));
        self.json.raw("]}}");
    }

    fn result_in_words(&mut self, outcome: &CallResult<'_>) {
        outcome.result.images.iter().for_each(|file| self.file(file));
        let (name, text) = (&outcome.name, outcome.text());
        self.text("user", &format!("The tool `{name}` returned this. It is not from the user.\n{text}"));
    }
}
