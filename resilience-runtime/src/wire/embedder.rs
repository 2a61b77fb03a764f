//! The forms that a request for embeddings has.

use resilience_policy::{Api, ModelSpec};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Embedder {
    OpenAi,
    Gemini,
    /// Vertex AI's `:predict`.
    VertexPredict,
    /// Vertex AI's `:embedContent`, which Gemini's embedders have from the second on.
    VertexContent,
    /// On Bedrock, each maker has a form of its own.
    Titan,
    Cohere,
    Nova,
}

impl Embedder {
    /// `None` for a model on Bedrock whose name does not show its maker.
    pub(super) fn of(spec: &ModelSpec, api: Api) -> Option<Self> {
        Some(match api {
            Api::Converse => {
                let makers = [("titan", Self::Titan), ("cohere", Self::Cohere), ("nova", Self::Nova)];
                makers.into_iter().find(|(word, _)| spec.is_named(word))?.1
            }
            Api::Gemini if spec.provider != "vertex" => Self::Gemini,
            Api::Gemini if spec.is_named("gemini") && !spec.is_named("embedding-001") => Self::VertexContent,
            Api::Gemini => Self::VertexPredict,
            Api::Chat | Api::Responses | Api::Anthropic => Self::OpenAi,
        })
    }

    /// The most texts that the form has room for.
    pub(super) fn most_texts(self) -> usize {
        if matches!(self, Self::VertexContent | Self::Titan | Self::Nova) { 1 } else { usize::MAX }
    }
}
