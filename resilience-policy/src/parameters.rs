//! What a request tells the model beside its prompt.

use std::borrow::Cow;

use crate::{Api, Effort, InputType, Keys, Mode, ModelSpec, ProviderTool, Value};

/// A new parameter is a key, a field here, and a line in each encoder that can send it. Unset ones are not sent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parameters {
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,
    pub top_p: Option<f64>,
    pub stop: Vec<String>,
    pub seed: Option<u32>,
    /// In place of the model's own.
    pub effort: Option<Effort>,
    /// Pairs of a request field's name and its value as JSON text, sorted.
    pub body: Vec<(String, String)>,
    /// The protocol of the first model, in whose words `body` is written.
    pub body_api: Option<Api>,
    /// A field may change the vectors, so no model of the chain goes without `body`.
    pub is_for_embeddings: bool,
    /// With their names in lower case, sorted.
    pub headers: Vec<(String, String)>,
    pub provider_tools: Vec<ProviderTool>,
    pub input_type: Option<InputType>,
}

impl Parameters {
    pub(crate) fn of(keys: &Keys, mode: Mode, first_api: Option<Api>) -> Self {
        let sorted = |fields: &Option<Vec<(String, Value)>>, write: fn(&(String, Value)) -> (String, String)| {
            let mut pairs: Vec<_> = fields.iter().flatten().map(write).collect();
            pairs.sort_by(|one, other| one.0.cmp(&other.0));
            pairs
        };
        Self {
            temperature: keys.temperature,
            max_tokens: keys.max_tokens,
            top_p: keys.top_p,
            stop: keys.stop.clone().unwrap_or_default(),
            seed: keys.seed,
            effort: keys.reasoning_effort.as_deref().map(Effort::of),
            body: sorted(&keys.body, |(name, value)| (name.clone(), value.to_json())),
            body_api: first_api,
            is_for_embeddings: mode == Mode::Embed,
            headers: sorted(&keys.headers, |(name, value)| {
                (name.to_ascii_lowercase(), value.name(name).unwrap_or_default())
            }),
            provider_tools: keys.provider_tools.iter().flatten().map(ProviderTool::of).collect(),
            input_type: keys.input_type,
        }
    }

    /// Fields of another protocol would be refused, and nobody would learn of it until the fallback was needed.
    #[must_use]
    pub fn leaves_out_body(&self, api: Option<Api>) -> bool {
        !self.body.is_empty() && !self.is_for_embeddings && self.body_api != api
    }

    /// Whether a model of this protocol would not understand the `body` of an embedding function.
    #[must_use]
    pub fn has_foreign_body(&self, api: Option<Api>) -> bool {
        // These three have one form for embeddings.
        let form = |api| if matches!(api, Some(Api::Responses | Api::Anthropic)) { Some(Api::Chat) } else { api };
        !self.body.is_empty() && form(self.body_api) != form(api)
    }

    /// The values as the parts of a digest. Cached answers are stored under it, so a new parameter must add its name
    /// and value only when it is set.
    #[must_use]
    pub fn digest_parts(&self) -> Vec<Option<Vec<u8>>> {
        // The chain, which the digest holds too, decides `body_api`.
        let Self {
            temperature,
            max_tokens,
            top_p,
            stop,
            seed,
            effort,
            body,
            body_api: _,
            is_for_embeddings: _,
            headers,
            provider_tools,
            input_type,
        } = self;
        let mut parts = vec![
            temperature.map(|value| value.to_be_bytes().into()),
            max_tokens.map(|value| value.to_be_bytes().into()),
        ];
        let mut add = |texts: &[&str]| parts.extend(texts.iter().map(|text| Some(text.as_bytes().to_vec())));
        top_p.iter().for_each(|value| add(&["top_p", &value.to_string()]));
        stop.iter().for_each(|sequence| add(&["stop", sequence]));
        seed.iter().for_each(|value| add(&["seed", &value.to_string()]));
        effort.and_then(Effort::word).iter().for_each(|word| add(&["reasoning_effort", word]));
        body.iter().for_each(|(name, json)| add(&["body", name, json]));
        headers.iter().for_each(|(name, value)| add(&["header", name, value]));
        for tool in provider_tools {
            match tool {
                ProviderTool::WebSearch => add(&["provider_tool", "web_search"]),
                ProviderTool::Definition(json) => add(&["provider_tool", json]),
            }
        }
        input_type
            .iter()
            .for_each(|kind| add(&["input_type", if *kind == InputType::Query { "query" } else { "document" }]));
        parts
    }
}

impl ModelSpec {
    /// The model as a function with this `reasoning_effort` asks it.
    #[must_use]
    pub fn at_effort(&self, effort: Option<Effort>) -> Cow<'_, Self> {
        match effort.and_then(Effort::word) {
            Some(word) => Cow::Owned(Self { reasoning_effort: Some(word.to_owned()), ..self.clone() }),
            None => Cow::Borrowed(self),
        }
    }

    /// The protocol whose fields a `body` for this model would name.
    #[must_use]
    pub fn body_api(&self) -> Option<Api> {
        if self.provider == "bedrock" { self.api.or(Some(Api::Converse)) } else { self.likely_api() }
    }
}

/// So that a request with nothing set can be written with `..Default::default()`.
impl Default for &Parameters {
    fn default() -> Self {
        static NONE: Parameters = Parameters {
            temperature: None,
            max_tokens: None,
            top_p: None,
            stop: Vec::new(),
            seed: None,
            effort: None,
            body: Vec::new(),
            body_api: None,
            is_for_embeddings: false,
            headers: Vec::new(),
            provider_tools: Vec::new(),
            input_type: None,
        };
        &NONE
    }
}
