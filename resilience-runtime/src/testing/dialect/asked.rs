use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Protocol;
use crate::testing::Request;

/// What a request says about the form of its reply.
pub(crate) struct Asked {
    pub(crate) protocol: Protocol,
    pub(crate) endpoint: Endpoint,
    pub(crate) streamed: bool,
    pub(super) model: String,
    pub(super) usage_in_stream: bool,
    base64: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Endpoint {
    Generate,
    Embed,
    EmbedOne,
    Unknown,
}

#[derive(Default, Deserialize)]
struct Body {
    model: Option<String>,
    stream: Option<bool>,
    stream_options: Option<StreamOptions>,
    encoding_format: Option<String>,
}

#[derive(Deserialize)]
struct StreamOptions {
    include_usage: Option<bool>,
}

const GEMINI_STREAM: &str = ":streamGenerateContent";
const ROUTES: [(&str, Protocol, Endpoint); 8] = [
    ("/chat/completions", Protocol::Chat, Endpoint::Generate),
    ("/responses", Protocol::Responses, Endpoint::Generate),
    ("/messages", Protocol::Anthropic, Endpoint::Generate),
    ("/embeddings", Protocol::Chat, Endpoint::Embed),
    (":generateContent", Protocol::Gemini, Endpoint::Generate),
    (GEMINI_STREAM, Protocol::Gemini, Endpoint::Generate),
    (":batchEmbedContents", Protocol::Gemini, Endpoint::Embed),
    (":embedContent", Protocol::Gemini, Endpoint::EmbedOne),
];

impl Asked {
    pub(crate) fn of(request: &Request) -> Self {
        let path = request.path_without_query().trim_end_matches('/');
        let route = ROUTES.into_iter().find(|(suffix, ..)| path.ends_with(suffix));
        let (suffix, protocol, endpoint) = route.unwrap_or(("", Protocol::Chat, Endpoint::Unknown));
        let body: Body = serde_json::from_str(request.body()).unwrap_or_default();
        let (streamed, model) = match protocol {
            Protocol::Gemini => {
                (suffix == GEMINI_STREAM, path.trim_end_matches(suffix).rsplit('/').next().map(str::to_owned))
            }
            _ => (body.stream == Some(true), body.model),
        };
        Self {
            protocol,
            endpoint,
            streamed,
            model: model.unwrap_or_else(|| "fake".into()),
            usage_in_stream: body.stream_options.is_some_and(|options| options.include_usage == Some(true)),
            base64: body.encoding_format.as_deref() == Some("base64"),
        }
    }

    /// These vectors, in the form that was asked for.
    pub(crate) fn embeddings(&self, vectors: &[Vec<f32>], input_tokens: u64) -> Value {
        if self.endpoint == Endpoint::EmbedOne {
            return json!({"embedding": {"values": vectors.first()}});
        }
        if self.protocol == Protocol::Gemini {
            return json!({"embeddings": Value::from_iter(vectors.iter().map(|values| json!({"values": values})))});
        }
        let data = vectors.iter().enumerate().map(|(index, vector)| {
            let embedding = if self.base64 {
                json!(BASE64_STANDARD.encode(Vec::from_iter(vector.iter().flat_map(|value| value.to_le_bytes()))))
            } else {
                json!(vector)
            };
            json!({"object": "embedding", "index": index, "embedding": embedding})
        });
        let usage = json!({"prompt_tokens": input_tokens, "total_tokens": input_tokens});
        json!({"object": "list", "model": self.model, "data": Value::from_iter(data), "usage": usage})
    }
}
