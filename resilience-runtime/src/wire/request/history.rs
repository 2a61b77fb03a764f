//! Makes earlier turns fit the model that is asked now, whichever model wrote them.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use crate::types::{Message, Part, ToolCall, ToolResult};
use crate::wire::native::{CallMetadata, Marked, ProviderMetadata};

/// Follows a conversation from its start. What it makes of a turn depends on earlier turns alone, so a growing
/// transcript keeps its prefix, as prompt caches and signatures require.
pub(super) struct History<'a> {
    origin: &'a str,
    used_ids: BTreeSet<String>,
    /// The calls that await a result: the id in the message, and the id on the wire.
    awaited: Vec<(&'a str, Option<String>)>,
}

/// An assistant's turn, in the order in which it was written.
pub(super) struct Turn<'a> {
    pub(super) pieces: Vec<Piece<'a>>,
    /// This model wrote it.
    pub(super) is_own: bool,
    pub(super) binding: Option<String>,
}

pub(super) enum Piece<'a> {
    /// Text that is not empty, with its phase or signature.
    Text(String, Option<String>),
    Call(Call<'a>),
    /// A JSON object for this model only.
    Item(String),
}

pub(super) struct Call<'a> {
    /// Unique in the transcript. It is absent only where Gemini gave none.
    pub(super) id: Option<String>,
    pub(super) name: Cow<'a, str>,
    /// Always a JSON object.
    pub(super) arguments: Cow<'a, str>,
    pub(super) signature: Option<String>,
}

/// The result of a call, under the same id and name as that call has on the wire.
pub(super) struct CallResult<'a> {
    pub(super) id: Option<String>,
    pub(super) name: Cow<'a, str>,
    pub(super) result: &'a ToolResult,
}

impl<'a> History<'a> {
    pub(super) fn new(origin: &'a str) -> Self {
        Self { origin, used_ids: BTreeSet::new(), awaited: Vec::new() }
    }

    pub(super) fn turn(&mut self, message: &'a Message) -> Turn<'a> {
        let native = message.native.as_ref().filter(|native| native.origin == self.origin);
        let kept = native.and_then(|native| ProviderMetadata::deserialize(&native.data).ok());
        let is_own = kept.is_some();
        let ProviderMetadata { marks, binding } = kept.unwrap_or_default();
        let (text, mut calls) = (message.text(), message.calls());
        let (mut pieces, mut written, mut tag) = (Vec::new(), 0, None);
        self.awaited.clear();
        for mark in marks {
            if let Some(before) = text.get(written..mark.at).filter(|before| !before.is_empty()) {
                pieces.push(Piece::Text(before.to_owned(), tag.take()));
                written = mark.at;
            }
            match mark.what {
                Marked::Text(next) => tag = next,
                Marked::Call(metadata) => pieces.extend(calls.next().map(|call| self.call(call, is_own, metadata))),
                Marked::Item(json) if is_object(&json) => pieces.push(Piece::Item(json)),
                Marked::Item(_) => {}
            }
        }
        pieces
            .extend(text.get(written..).filter(|rest| !rest.is_empty()).map(|rest| Piece::Text(rest.to_owned(), tag)));
        pieces.extend(calls.map(|call| self.call(call, is_own, CallMetadata::default())));
        Turn { pieces, is_own, binding }
    }

    fn call(&mut self, call: &'a ToolCall, is_own: bool, metadata: CallMetadata) -> Piece<'a> {
        let id = (!metadata.anonymous).then(|| {
            if is_own && self.used_ids.insert(call.id.clone()) { call.id.clone() } else { fresh_id(&mut self.used_ids) }
        });
        self.awaited.push((&call.id, id.clone()));
        let (name, arguments) = (legal_name(&call.name), legal_arguments(&call.arguments));
        Piece::Call(Call { id, name, arguments, signature: metadata.signature })
    }

    pub(super) fn results(&mut self, message: &'a Message) -> impl Iterator<Item = CallResult<'a>> {
        message.parts.iter().filter_map(|part| {
            let Part::ToolResult(result) = part else { return None };
            let call = self.awaited.iter().position(|(id, _)| *id == result.id);
            let id = call.map_or_else(|| Some(result.id.clone()), |call| self.awaited.remove(call).1);
            Some(CallResult { id, name: legal_name(&result.name), result })
        })
    }
}

impl CallResult<'_> {
    /// For the protocols that have no field to mark a failure.
    pub(super) fn text(&self) -> Cow<'_, str> {
        let content = &self.result.content;
        let says_so = content.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("error"));
        if self.result.is_error && !says_so { format!("Error: {content}").into() } else { content.into() }
    }
}

/// Nine letters and digits, which is what the strictest provider wants.
pub(in crate::wire) fn fresh_id(used: &mut BTreeSet<String>) -> String {
    let mut candidates = (used.len() + 1..).map(|number| format!("call{number:05}"));
    let id = candidates.find(|id| !used.contains(id)).unwrap_or_default();
    used.insert(id.clone());
    id
}

pub(super) fn is_object(json: &str) -> bool {
    json.starts_with('{') && json.ends_with('}') && serde_json::from_str::<IgnoredAny>(json).is_ok()
}

/// A model may invent any name, and providers refuse a history in which a name is not of this form.
fn legal_name(name: &str) -> Cow<'_, str> {
    let is_legal = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    match name.len() {
        0 => "unnamed".into(),
        ..=64 if name.chars().all(is_legal) => name.into(),
        _ => name.chars().take(64).map(|c| if is_legal(c) { c } else { '_' }).collect(),
    }
}

/// Servers parse the arguments in a history, so what the model got wrong goes back inside an object.
fn legal_arguments(arguments: &str) -> Cow<'_, str> {
    match arguments.trim() {
        "" | "null" => "{}".into(),
        json if serde_json::from_str::<Map<String, Value>>(json).is_ok() => json.into(),
        _ => json!({ "invalid_arguments": arguments }).to_string().into(),
    }
}
