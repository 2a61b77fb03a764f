//! Request bodies, one protocol a file.

mod anthropic;
mod attachments;
mod chat;
mod cloud_embeddings;
mod converse;
mod embeddings;
mod format;
mod function;
mod gemini;
mod history;
mod json;
mod options;
mod provider_tools;
mod responses;
mod sampling;
mod tool_images;
mod tool_use;
mod transcript;

use std::sync::Arc;

use resilience_policy::{Api, Effort, ModelSpec};
use serde_json::{Map, Value};

use super::capabilities::Capabilities;
use super::embedder::Embedder;
use super::refusal::Lessons;
use super::{BatchLimits, ChatRequest, ModelRequest, RequestBody};
use crate::ErrorKind;
use crate::types::{Adaptation, Adaptations, Failure, Message, Part, Role, excerpt};
pub(crate) use function::merge;
pub(super) use gemini::resource as gemini_resource;
pub(super) use history::fresh_id;
use json::Json;
use options::Options;

/// Everything about a model that shapes its requests.
#[derive(Clone)]
pub(super) struct Model {
    pub(super) api: Api,
    pub(super) capabilities: Capabilities,
    pub(super) lessons: Arc<Lessons>,
    /// Marks the turns that this model wrote.
    pub(super) origin: Arc<str>,
    pub(super) batch: BatchLimits,
    name: String,
    /// The start of a body, up to and including the model's name.
    opening: String,
    stream: bool,
    provider: String,
    reasoning_effort: Option<String>,
    effort: Option<Effort>,
    /// The host's fields, and then the user's.
    pub(super) extra: Map<String, Value>,
    /// It is sent a function's `body` only if that was written for this protocol.
    body_api: Option<Api>,
    /// Set if `extra` replaces the token limit, or removes it.
    token_limit_in_body: Option<Option<u64>>,
}

impl Model {
    pub(super) fn new(
        spec: &ModelSpec,
        api: Api,
        capabilities: Capabilities,
        origin: Arc<str>,
        mut extra: Map<String, Value>,
    ) -> Result<Self, Failure> {
        let field = |(name, json): &(String, String)| match serde_json::from_str(json) {
            Ok(value) => Ok((name.clone(), value)),
            Err(error) => {
                Err(Failure::config(format!("the `body` field `{}` is not JSON: {error}", excerpt(name, 60))))
            }
        };
        let usual = capabilities.embeddings.map_or((usize::MAX, usize::MAX), |batch| (batch.texts, batch.bytes));
        extra.extend(spec.body.iter().map(field).collect::<Result<Vec<_>, _>>()?);
        let texts = spec.batch_size.map_or(usual.0, |size| size.max(1) as usize);
        Ok(Self {
            api,
            capabilities,
            token_limit_in_body: token_limit_in(&extra),
            origin,
            batch: BatchLimits {
                texts: texts.min(capabilities.embedder.map_or(1, Embedder::most_texts)),
                bytes: usual.1,
            },
            name: spec.name.clone(),
            opening: format!(r#"{{"model":{}"#, Value::from(spec.name.as_str())),
            stream: spec.stream.unwrap_or(true),
            provider: spec.provider.clone(),
            reasoning_effort: spec.reasoning_effort.as_ref().map(|effort| effort.trim().to_lowercase()),
            effort: spec.effort(),
            lessons: Arc::default(),
            body_api: spec.body_api(),
            extra,
        })
    }

    pub(super) fn encode(&self, model_request: &ModelRequest<'_>) -> Result<RequestBody, Failure> {
        let mut adaptations = Adaptations::default();
        adaptations.add_if(model_request.parameters().leaves_out_body(self.body_api), Adaptation::BodyLeftOut);
        let chat = match model_request {
            ModelRequest::Chat(chat) => chat,
            ModelRequest::Embed { parameters, .. } if parameters.has_foreign_body(self.body_api) => {
                return Err(refuse(
                    "`body` is written for the first model's protocol, and this one's vectors could differ without it; \
                     give each model a `body` in its own table",
                ));
            }
            ModelRequest::Embed { texts, dimensions, parameters } => {
                let bytes = embeddings::encode(self, texts, *dimensions, parameters.input_type)?.into();
                return Ok(RequestBody { bytes, adaptations });
            }
        };
        let mut prefix = chat.prefix;
        let has_tool_images = chat.messages.iter().any(Message::has_tool_images);
        let fitted = has_tool_images.then(|| tool_images::fitted(self, chat.messages, &mut prefix));
        let chat = &ChatRequest { messages: fitted.as_deref().unwrap_or(chat.messages), prefix, ..*chat };
        self.with_options(chat, |options| {
            let mut prefix = prefix.filter(|_| options.capabilities.marks_prefix);
            let changed = transcript::alternate(chat.messages, &mut prefix);
            let (messages, positions) =
                changed.as_ref().map_or((chat.messages, &[][..]), |changed| (&changed.messages, &changed.positions));
            let body = self.encode_turn(&ChatRequest { messages, prefix, ..*chat }, options, positions)?;
            Ok(RequestBody { bytes: body.into(), adaptations: Adaptations(adaptations.0 | options.adaptations.0) })
        })
    }

    /// The limit on output tokens that the request carries.
    pub(super) fn token_limit(&self, chat: &ChatRequest<'_>) -> Option<u64> {
        match self.token_limit_in_body {
            Some(limit) => limit,
            None if chat.parameters.max_tokens.is_none() && !matches!(self.api, Api::Anthropic | Api::Converse) => None,
            None => self.with_options(chat, |options| options.max_tokens.map(u64::from)),
        }
    }

    fn with_options<T>(&self, chat: &ChatRequest<'_>, then: impl FnOnce(&Options<'_>) -> T) -> T {
        let taught;
        let options = if self.lessons.is_empty() {
            Options::new(self, &self.capabilities, chat)
        } else {
            taught = self.lessons.apply(self.capabilities, &self.origin, chat);
            let mut options = Options::new(self, &taught, chat);
            options.note_lessons(self, chat);
            options
        };
        then(&options)
    }

    fn body_sets(&self, field: &str) -> bool {
        let within = |table| self.extra.get(table).is_some_and(|it| it.get(field).is_some());
        self.extra.contains_key(field) || within("generationConfig") || within("inferenceConfig")
    }

    /// `positions` says where each message stood in the caller's conversation, if that differs.
    fn encode_turn(
        &self,
        chat: &ChatRequest<'_>,
        options: &Options<'_>,
        positions: &[usize],
    ) -> Result<Vec<u8>, Failure> {
        let mut json = Json::with_capacity(self.check(chat)?);
        match self.api {
            Api::Chat => chat::encode(self, chat, options, &mut json),
            Api::Responses => responses::encode(self, chat, options, &mut json),
            Api::Anthropic => anthropic::encode(self, chat, options, positions, &mut json)?,
            Api::Gemini => gemini::encode(self, chat, options, &mut json)?,
            Api::Converse => converse::encode(self, chat, options, positions, &mut json)?,
        }
        let mut body = self.with_extra_fields(json);
        // These come last, since a list in `body` would replace them.
        if !chat.parameters.provider_tools.is_empty() {
            body = provider_tools::add(self, &chat.parameters.provider_tools, &body)?;
        }
        if self.api == Api::Anthropic && body.len() > anthropic::MAX_BODY {
            let message = format!("the request has {} bytes, and Anthropic's limit is 32 MB", body.len());
            return Err(Failure::new(ErrorKind::ContextLength, message));
        }
        Ok(body)
    }

    fn with_extra_fields(&self, json: Json) -> Vec<u8> {
        let ours = json.into_bytes();
        if self.extra.is_empty() {
            return ours;
        }
        let mut merged = Json::with_capacity(ours.len() + 256);
        merged.merged(&ours, &self.extra);
        merged.into_bytes()
    }

    /// Refuses any part that could not be sent. Otherwise gives roughly the size of the body.
    fn check(&self, chat: &ChatRequest<'_>) -> Result<usize, Failure> {
        if chat.messages.is_empty() && chat.system.is_none() {
            return Err(refuse("the prompt is empty; give it a user message"));
        }
        let mut size = 256 + chat.system.map_or(0, str::len);
        for message in chat.messages {
            for part in &message.parts {
                size += 64
                    + match (part, message.role) {
                        (Part::Text(text), Role::User | Role::Assistant) => text.len() + text.len() / 16,
                        (Part::Attachment(attachment), Role::User) => attachments::check(self, attachment)?,
                        (Part::ToolCall(call), Role::Assistant) => call.arguments.len(),
                        (Part::ToolResult(result), Role::Tool) => result.content.len(),
                        (_, role) => {
                            return Err(refuse(format!("a message of the role {role:?} holds a part of another role")));
                        }
                    };
            }
        }
        Ok(size)
    }
}

/// Set if these fields replace the token limit, or remove it.
fn token_limit_in(fields: &Map<String, Value>) -> Option<Option<u64>> {
    (["max_tokens", "max_completion_tokens", "max_output_tokens"].iter())
        .find_map(|name| fields.get(*name))
        .or_else(|| fields.get("generationConfig")?.get("maxOutputTokens"))
        .or_else(|| fields.get("inferenceConfig")?.get("maxTokens"))
        .map(Value::as_u64)
}

fn refuse(message: impl Into<String>) -> Failure {
    Failure::new(ErrorKind::InvalidRequest, message)
}

/// For the protocols that answer a blank turn, or none, with an error.
fn require_user_content(chat: &ChatRequest<'_>) -> Result<(), Failure> {
    let is_blank = |part: &Part| matches!(part, Part::Text(text) if text.trim().is_empty());
    let mut turns = chat.messages.iter().filter(|message| message.role == Role::User).peekable();
    if turns.peek().is_none() || turns.any(|message| message.parts.iter().all(is_blank)) {
        return Err(refuse("this provider needs a user message, and refuses an empty one"));
    }
    Ok(())
}

/// A user's message in the form that three protocols share: a string if it is one text, and otherwise a list.
///
/// `cached` is the number of its parts that end the prefix to cache.
fn user_message(message: &Message, cached: Option<usize>, json: &mut Json, write_part: impl Fn(&Part, &mut Json)) {
    json.next(r#"{"role":"user","content":"#);
    if let ([Part::Text(text)], None) = (&message.parts[..], cached) {
        json.value(text).raw("}");
        return;
    }
    json.raw("[");
    for (at, part) in message.parts.iter().enumerate() {
        write_part(part, json);
        if cached == Some(at + 1) {
            json.insert_before("}", anthropic::CACHE_CONTROL);
        }
    }
    json.raw("]}");
}
