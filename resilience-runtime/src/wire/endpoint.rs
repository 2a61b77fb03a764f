//! One model at one provider, with everything worked out that does not depend on the call.

use std::sync::Arc;

use http::HeaderMap;
use resilience_policy::{Api, Facts, ModelSpec, OnChat, Preset, names_a_secret, preset, provider_names};
use url::Url;

use super::by_effort::ByEffort;
use super::capabilities::Capabilities;
use super::errors::ErrorContext;
use super::host::{self, Base, Cloud, Credentials, Env, Host, Settings, Urls};
use super::refusal::{self, Change};
use super::reply::RequestContext;
use super::request::Model;
use super::{BatchLimits, ChatRequest, Decoder, Lesson, ModelRequest, Notices, RequestBody, cut, native};
use crate::ErrorKind;
use crate::types::{Adaptation, Digest, Failure, Origin, Secret, excerpt};

pub(crate) struct Endpoint {
    base: Base,
    urls: Urls,
    credentials: Credentials,
    model: Model,
    /// The same model on Responses, if it takes tools only there.
    for_tools: Option<Box<(Url, Model)>>,
    tools_need_responses: ByEffort,
    deployment: Option<String>,
    scope: Option<String>,
    adapts: bool,
    /// It thinks with no sign on the wire, in the protocol that its address turned out to have.
    pub(crate) thinks_unseen: ByEffort,
    pub(crate) notices: Notices,
}

impl Endpoint {
    pub(crate) fn new(spec: &ModelSpec, env: Env<'_>) -> Result<Self, Failure> {
        let preset = preset(&spec.provider).ok_or_else(|| {
            let known = provider_names().collect::<Vec<_>>().join(", ");
            Failure::config(format!("unknown provider `{}`; use one of {known}", excerpt(&spec.provider, 60)))
        })?;
        Self::at_host(spec, preset, host::of(preset), env)
    }

    pub(super) fn at_host(spec: &ModelSpec, preset: &Preset, host: &dyn Host, env: Env<'_>) -> Result<Self, Failure> {
        if spec.name.trim().is_empty() {
            return Err(Failure::config("the model has no `name`; give it the one that its provider uses"));
        }
        spec.check_name().map_err(Failure::config)?;
        let base = Base::new(spec, preset, host, env)?;
        let settings = Settings { spec, preset, base: &base, env };
        let (facts, named_api) = (spec.facts(), spec.api.or(base.api()));
        // Gateways choose the protocol themselves.
        let may_choose = named_api.is_none() && matches!(preset.name, "openai" | "azure");
        let needs_responses = may_choose && facts.on_chat == OnChat::Nothing;
        let api = named_api.or(needs_responses.then_some(Api::Responses)).unwrap_or_else(|| host.api(&settings));
        let mut urls = host.urls(&settings, api)?;
        base.keep_pasted(&mut urls, api);
        let mut credentials = Credentials::new(&settings, host, api)?;
        credentials.note_query(&urls.generate);
        let model_on = |api: Api| {
            // Journals store this, so its layout must never change.
            let server = format!("{} {}", api.stored_name(), base.as_str());
            let origin = Digest::new("origin 1").part(preset.name).part(server).part(&spec.name).finish();
            Model::new(spec, api, Capabilities::new(&settings, api, facts), origin.into(), host.body_fields(spec, api))
        };
        let tools_need_responses = ByEffort::new(spec, |spec| tools_need_responses(spec, &facts));
        let for_tools = match may_choose && api == Api::Chat && tools_need_responses.ever() {
            true => Some(Box::new((host.urls(&settings, Api::Responses)?.generate, model_on(Api::Responses)?))),
            false => None,
        };
        let scope = host.scope(&settings);
        Ok(Self {
            model: model_on(api)?,
            for_tools,
            tools_need_responses,
            deployment: deployment(&settings, &urls, &credentials, scope.as_deref()),
            scope,
            adapts: spec.adapt != Some(false),
            thinks_unseen: ByEffort::new(spec, |spec| spec.thinks_unseen_on(Some(api))),
            notices: Notices::new(facts.retires),
            base,
            urls,
            credentials,
        })
    }

    /// The address and the protocol of this request.
    fn way(&self, model_request: &ModelRequest<'_>) -> (&Url, &Model) {
        match (model_request, &self.for_tools) {
            (ModelRequest::Chat(chat), Some(for_tools))
                if !chat.tools.is_empty() && self.tools_need_responses.at(chat.parameters.effort) =>
            {
                (&for_tools.0, &for_tools.1)
            }
            (ModelRequest::Chat(_), _) => (&self.urls.generate, &self.model),
            (ModelRequest::Embed { .. }, _) => (&self.urls.embed, &self.model),
        }
    }

    /// A stable digest of whatever decides who answers, besides the written `provider`, `name`, `base_url` and `body`:
    /// a base URL from the environment, `api`, the API version and headers. `None` if there is nothing of the kind.
    pub(crate) fn deployment(&self) -> Option<&str> {
        self.deployment.as_deref()
    }

    /// The region, or the project and location, of a model in a cloud.
    pub(crate) fn scope(&self) -> Option<&str> {
        self.scope.as_deref()
    }

    /// The cloud whose credentials on this machine are meant for this model, if it has no key.
    pub(crate) fn cloud(&self) -> Option<&Cloud> {
        self.credentials.cloud.as_ref()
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

    pub(crate) fn url(&self, model_request: &ModelRequest<'_>) -> &Url {
        self.way(model_request).0
    }

    /// The request's body, or why this model cannot take the request.
    pub(crate) fn encode(&self, model_request: &ModelRequest<'_>) -> Result<RequestBody, Failure> {
        self.way(model_request).1.for_function(model_request.parameters()).encode(model_request)
    }

    /// What the refusal of `sent` teaches. Empty if the request is at fault in a way that the library must not mend.
    pub(crate) fn diagnose(
        &self,
        failure: &Failure,
        sent: &RequestBody,
        model_request: &ModelRequest<'_>,
    ) -> Vec<Lesson> {
        let (ModelRequest::Chat(chat), (_, model)) = (model_request, self.way(model_request)) else {
            return Vec::new();
        };
        if failure.origin == Origin::EarlierReasoning && !sent.adaptations.contains(Adaptation::EarlierReasoningLeftOut)
        {
            // Nobody wrote it, so `adapt = false` does not keep it.
            return Vec::from_iter(Lesson::for_conversation(Change::NoReasoning, &model.origin, chat));
        }
        if !self.adapts || !matches!(failure.kind, ErrorKind::InvalidRequest | ErrorKind::ContextLength) {
            return Vec::new();
        }
        let model = model.for_function(chat.parameters);
        let mut lessons = refusal::diagnose(&failure.message, &sent.bytes, &model.extra, model.api, chat);
        if failure.kind == ErrorKind::ContextLength {
            // Some servers speak of their window when it is only the token limit that is too high.
            let states_the_limit =
                ["less than or equal", "at most"].iter().any(|words| failure.message.contains(words));
            lessons.retain(|lesson| states_the_limit && lesson.lowers_output_limit());
        }
        lessons
    }

    /// From now on, [`Self::encode`] heeds these.
    pub(crate) fn remember(&self, model_request: &ModelRequest<'_>, lessons: &[Lesson]) {
        self.way(model_request).1.lessons.add(lessons);
    }

    pub(crate) fn forget(&self, model_request: &ModelRequest<'_>, lessons: &[Lesson]) {
        self.way(model_request).1.lessons.remove(lessons);
    }

    pub(crate) fn has_lessons(&self) -> bool {
        !self.model.lessons.is_empty() || self.for_tools.as_ref().is_some_and(|way| !way.1.lessons.is_empty())
    }

    pub(crate) fn batch_limits(&self) -> BatchLimits {
        self.model.batch
    }

    /// `limit` bounds one event, the whole answer and an error's body, in bytes.
    pub(crate) fn decoder(
        &self,
        model_request: &ModelRequest<'_>,
        status: u16,
        headers: &HeaderMap,
        limit: usize,
    ) -> Decoder {
        let model = self.way(model_request).1;
        let mut decoder = match *model_request {
            ModelRequest::Embed { texts, dimensions, .. } => {
                Decoder::of_vectors(model.capabilities.embedder, texts.len(), dimensions, status, headers, limit)
            }
            ModelRequest::Chat(_) => Decoder::of_turn(model.api, status, headers, limit),
        };
        match model_request {
            _ if status >= 400 => decoder.set_error_context(ErrorContext {
                auth_advice: self.credentials.withheld_advice.clone(),
                sent_reasoning: matches!(model_request, ModelRequest::Chat(chat) if native::any_item_of(&model.origin, chat)),
                loads_model: model.capabilities.loads_model,
                output_began: false,
            }),
            ModelRequest::Chat(chat) => decoder.set_request(request_context(model, chat)),
            ModelRequest::Embed { .. } => {}
        }
        if model.capabilities.cuts_prompts {
            decoder.least_input = cut::least_tokens(model_request);
        }
        decoder
    }
}

fn request_context(model: &Model, chat: &ChatRequest<'_>) -> RequestContext {
    let has_tools = !chat.tools.is_empty();
    let is_bound = has_tools && matches!(model.api, Api::Anthropic | Api::Converse);
    RequestContext {
        origin: has_tools.then(|| Arc::clone(&model.origin)),
        binding: is_bound.then(|| native::binding(chat, chat.messages.len())),
        is_typed: chat.output.is_some(),
        unreported_token_limit: if model.capabilities.reports_truncation {
            None
        } else {
            model.for_function(chat.parameters).token_limit(chat)
        },
    }
}

fn tools_need_responses(spec: &ModelSpec, facts: &Facts) -> bool {
    let thinks = facts.thinks_at(spec.effort().and_then(|written| facts.effort_for(written)));
    facts.on_chat == OnChat::NoTools
        || (facts.on_chat == OnChat::ToolsWithoutThinking && thinks && !spec.body_sets_thinking())
}

/// See [`Endpoint::deployment`]. It is a digest because a query or a header may hold a secret.
fn deployment(settings: &Settings<'_>, urls: &Urls, credentials: &Credentials, scope: Option<&str>) -> Option<String> {
    let Settings { spec, preset, base, env } = *settings;
    let mut facts: Vec<(String, String)> = Vec::new();
    let mut add = |name: &str, value: &str| facts.push((name.to_ascii_lowercase(), value.trim().to_owned()));
    if base.is_from_variable {
        let address = base.at(base.whole_path().unwrap_or(base.path()));
        if Some(address.as_str().trim_end_matches('/')) != preset.base_url {
            add("base url", address.as_str());
        }
    }
    scope.iter().for_each(|scope| add("cloud scope", scope));
    spec.api.iter().for_each(|api| add("api name", api.stored_name()));
    let in_url = urls.generate.query_pairs().find(|(key, _)| key == "api-version").map(|(_, version)| version);
    spec.api_version.as_deref().or(in_url.as_deref()).iter().for_each(|version| add("api version", version));
    spec.headers.iter().filter(|(name, _)| !names_a_secret(name)).for_each(|(name, value)| add(name, value));
    spec.headers_env.iter().for_each(|(name, source)| add(name, &host::variable(env, source).unwrap_or_default()));
    credentials.variable_headers.iter().for_each(|(name, value)| add(name, value));
    facts.sort();
    let digest = facts.iter().fold(Digest::new("deployment 1"), |digest, (name, value)| digest.part(name).part(value));
    (!facts.is_empty()).then(|| digest.finish())
}
