use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde::de::IgnoredAny;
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
    /// Which of Bedrock's embedders was asked.
    is_titan: bool,
    is_nova: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Endpoint {
    Generate,
    Embed,
    EmbedOne,
    Predict,
    Unknown,
}

#[derive(Default, Deserialize)]
struct Body {
    model: Option<String>,
    stream: Option<bool>,
    stream_options: Option<StreamOptions>,
    encoding_format: Option<String>,
    #[serde(rename = "inputText")]
    input_text: Option<IgnoredAny>,
    #[serde(rename = "singleEmbeddingParams")]
    single_embedding: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct StreamOptions {
    include_usage: Option<bool>,
}

const GEMINI_STREAM: &str = ":streamGenerateContent";
const CONVERSE_STREAM: &str = "/converse-stream";
const ROUTES: [(&str, Protocol, Endpoint); 14] = [
    ("/chat/completions", Protocol::Chat, Endpoint::Generate),
    ("/responses", Protocol::Responses, Endpoint::Generate),
    ("/messages", Protocol::Anthropic, Endpoint::Generate),
    ("/embeddings", Protocol::Chat, Endpoint::Embed),
    (":generateContent", Protocol::Gemini, Endpoint::Generate),
    (GEMINI_STREAM, Protocol::Gemini, Endpoint::Generate),
    (":batchEmbedContents", Protocol::Gemini, Endpoint::Embed),
    (":embedContent", Protocol::Gemini, Endpoint::EmbedOne),
    (":predict", Protocol::Gemini, Endpoint::Predict),
    (":rawPredict", Protocol::Anthropic, Endpoint::Generate),
    (":streamRawPredict", Protocol::Anthropic, Endpoint::Generate),
    ("/converse", Protocol::Converse, Endpoint::Generate),
    (CONVERSE_STREAM, Protocol::Converse, Endpoint::Generate),
    ("/invoke", Protocol::Converse, Endpoint::Embed),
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
            Protocol::Converse => (suffix == CONVERSE_STREAM, None),
            _ => (body.stream == Some(true), body.model),
        };
        Self {
            protocol,
            endpoint,
            streamed,
            model: model.unwrap_or_else(|| "fake".into()),
            usage_in_stream: body.stream_options.is_some_and(|options| options.include_usage == Some(true)),
            base64: body.encoding_format.as_deref() == Some("base64"),
            is_titan: body.input_text.is_some(),
            is_nova: body.single_embedding.is_some(),
        }
    }

    /// These vectors, in the form that was asked for.
    pub(crate) fn embeddings(&self, vectors: &[Vec<f32>], input_tokens: u64) -> Value {
        if self.endpoint == Endpoint::EmbedOne {
            return json!({"embedding": {"values": vectors.first()}});
        }
        if self.endpoint == Endpoint::Predict {
            let statistics = json!({"token_count": input_tokens / vectors.len().max(1) as u64, "truncated": false});
            let each = vectors.iter().map(|values| json!({"embeddings": {"values": values, "statistics": statistics}}));
            return json!({"predictions": Value::from_iter(each)});
        }
        if self.protocol == Protocol::Converse {
            return match vectors.first() {
                first if self.is_titan => json!({"embedding": first, "inputTextTokenCount": input_tokens}),
                first if self.is_nova => json!({"embeddings": [{"embeddingType": "TEXT", "embedding": first}]}),
                _ => json!({"embeddings": vectors}),
            };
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
