//! One model at one provider, with everything worked out that does not depend on the call.

mod address;
mod credentials;

use std::sync::Arc;

use bytes::Bytes;
use http::HeaderMap;
use resilience_policy::{Api, ModelSpec, Preset, preset, provider_names};
use url::Url;

use super::errors::ErrorContext;
use super::reply::Asked;
use super::request::Model;
use super::{Ask, BatchLimits, Decoder, Work, native};
use crate::types::{Digest, Failure, Secret, excerpt};
use address::{Base, Urls};
use credentials::Credentials;

type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

pub(crate) struct Endpoint {
    base: Base,
    urls: Urls,
    credentials: Credentials,
    model: Model,
    is_vendor: bool,
}

impl Endpoint {
    pub(crate) fn new(spec: &ModelSpec, env: Env<'_>) -> Result<Self, Failure> {
        let preset = preset(&spec.provider).ok_or_else(|| {
            let known = provider_names().collect::<Vec<_>>().join(", ");
            Failure::config(format!("unknown provider `{}`; use one of {known}", excerpt(&spec.provider, 60)))
        })?;
        if spec.name.trim().is_empty() {
            return Err(Failure::config("the model has no `name`; give it the one that its provider uses"));
        }
        let base = Base::new(spec, preset, env)?;
        let preset = adapt(*preset, spec, &base);
        let urls = Urls::new(&base, spec, &preset, env);
        let mut credentials = Credentials::new(spec, &preset, &base, env)?;
        credentials.note_query(&urls.generate);
        let origin = Digest::new("origin 1").part(preset.name).part(urls.identity()).part(&spec.name).finish();
        let is_vendor = preset.domains.iter().any(|domain| base.is_within(domain));
        Ok(Self { is_vendor, base, urls, credentials, model: Model::new(spec, preset, Arc::from(origin))? })
    }

    /// Without a trailing slash, and without a query, which might hold a secret.
    pub(crate) fn base_url(&self) -> &str {
        self.base.as_str()
    }

    pub(crate) fn is_loopback(&self) -> bool {
        self.base.is_loopback()
    }

    /// The key in `api_key_env`, or else in the provider's usual variables. `None` if the server may need none.
    pub(crate) fn key_from_env(&self, env: Env<'_>) -> Result<Option<Secret>, Failure> {
        self.credentials.key_from_env(env)
    }

    /// The headers of every request that is made with this key.
    pub(crate) fn headers(&self, key: Option<&Secret>) -> Result<HeaderMap, Failure> {
        self.credentials.headers(key)
    }

    /// The credentials other than the key, to be removed from whatever the provider says.
    pub(crate) fn secrets(&self) -> &[Secret] {
        self.credentials.secrets()
    }

    pub(crate) fn url(&self, work: &Work<'_>) -> &Url {
        match work {
            Work::Generate(_) => &self.urls.generate,
            Work::Embed { .. } => &self.urls.embed,
        }
    }

    /// The request's body, or why this model cannot take the work.
    pub(crate) fn encode(&self, work: &Work<'_>) -> Result<Bytes, Failure> {
        self.model.encode(work).map(Bytes::from)
    }

    pub(crate) fn batch_limits(&self) -> BatchLimits {
        self.model.batch
    }

    /// `limit` bounds one event, the whole answer and an error's body, in bytes.
    pub(crate) fn decoder(&self, work: &Work<'_>, status: u16, headers: &HeaderMap, limit: usize) -> Decoder {
        let api = self.model.preset.api;
        let mut decoder = match *work {
            Work::Embed { texts, dimensions } => Decoder::of_vectors(texts.len(), dimensions, status, headers, limit),
            Work::Generate(_) => Decoder::of_turn(api, status, headers, limit),
        };
        match work {
            _ if status >= 400 => decoder.explain_errors_with(ErrorContext {
                auth_advice: self.credentials.withheld_advice.clone(),
                sent_reasoning: matches!(work, Work::Generate(ask) if native::any_item_of(&self.model.origin, ask)),
                output_began: false,
            }),
            Work::Generate(ask) => decoder.answering(self.asked(ask)),
            Work::Embed { .. } => {}
        }
        decoder
    }

    fn asked(&self, ask: &Ask<'_>) -> Asked {
        let has_tools = !ask.tools.is_empty();
        let is_bound = has_tools && self.model.preset.api == Api::Anthropic;
        Asked {
            origin: has_tools.then(|| Arc::clone(&self.model.origin)),
            binding: is_bound.then(|| native::binding(ask, ask.messages.len())),
            is_typed: ask.output.is_some(),
            unreported_token_limit: self.model.token_limit(ask).filter(|_| !self.is_vendor),
        }
    }
}

/// The preset as it holds for this model at this address.
fn adapt(mut preset: Preset, spec: &ModelSpec, base: &Base) -> Preset {
    if preset.name == "openai" && !base.is_within("api.openai.com") {
        preset.api = Api::Chat;
        // Other servers may ignore `max_completion_tokens`, and their grammars may leave no room for a tool call.
        if !base.is_within("azure.com") && !is_openai_model(&spec.name) {
            preset.chat.max_completion_tokens = false;
            preset.any_schema = true;
            preset.format_with_tools = spec.api == Some(Api::Responses);
        }
    }
    preset.api = spec.api.unwrap_or(preset.api);
    if preset.api == Api::Gemini && ["gemini-1", "gemini-2"].iter().any(|old| spec.name.contains(old)) {
        preset.format_with_tools = false;
    }
    preset.structured = spec.structured.unwrap_or(preset.structured);
    preset.images = spec.images.unwrap_or(preset.images);
    preset.pdfs = spec.pdfs.unwrap_or(preset.pdfs);
    preset
}

/// Whether the name is of OpenAI's reasoning models, which refuse `max_tokens` behind a proxy too.
fn is_openai_model(name: &str) -> bool {
    matches!(name.as_bytes(), [b'g', b'p', b't', b'-', b'5'..=b'9', ..] | [b'o', b'1'..=b'9', ..])
}

/// A variable's value, where a blank one counts as unset.
fn variable(env: Env<'_>, name: &str) -> Option<String> {
    env(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
