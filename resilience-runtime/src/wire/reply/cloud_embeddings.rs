//! Finds the vectors in a reply of Bedrock or Vertex AI, where each embedder has a place of its own for them.

use http::HeaderMap;
use serde::Deserialize;

use super::embeddings::parse;
use super::error::DecodeError;
use super::fields::{Count, List, Raw, optional};
use crate::types::Usage;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Response<'a> {
    /// Titan, and `:embedContent`.
    #[serde(borrow)]
    embedding: Raw<'a>,
    /// Cohere and Nova.
    embeddings: Raw<'a>,
    predictions: Option<List<Prediction<'a>>>,
    input_text_token_count: Count,
    usage_metadata: Raw<'a>,
}

#[derive(Deserialize)]
struct Prediction<'a> {
    #[serde(borrow)]
    embeddings: Wrapped<'a>,
}

/// An object around a vector, or around Cohere's list of them.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Wrapped<'a> {
    #[serde(borrow, alias = "embedding", alias = "float")]
    values: Raw<'a>,
    statistics: Raw<'a>,
}

#[derive(Deserialize)]
struct Tokens {
    #[serde(alias = "promptTokenCount")]
    token_count: Count,
}

/// Bedrock counts in a header.
pub(super) fn input_tokens(headers: &HeaderMap) -> u64 {
    let count = headers.get("x-amzn-bedrock-input-token-count").and_then(|count| count.to_str().ok());
    count.and_then(|count| count.trim().parse().ok()).unwrap_or(0)
}

pub(super) fn read<'a>(json: &'a str, usage: &mut Usage) -> Result<Vec<Raw<'a>>, DecodeError> {
    let response: Response<'a> = parse(json)?;
    let tokens = |raw: Raw<'_>| optional::<Tokens>(raw).map_or(0, |tokens| tokens.token_count.or_zero());
    let mut counted = response.input_text_token_count.or_zero().max(tokens(response.usage_metadata));
    let vectors = if let Some(predictions) = &response.predictions {
        counted = predictions.iter().fold(0, |sum, one| tokens(one.embeddings.statistics).saturating_add(sum));
        predictions.iter().map(|one| one.embeddings.values).collect()
    } else if let Some(list) = unwrapped(response.embeddings) {
        serde_json::from_str::<List<Raw<'a>>>(list.get())?.iter().copied().map(unwrapped).collect()
    } else if response.embedding.is_some() {
        vec![unwrapped(response.embedding)]
    } else {
        return Err(DecodeError::reported(json));
    };
    usage.input_tokens = usage.input_tokens.max(counted);
    Ok(vectors)
}

fn unwrapped(raw: Raw<'_>) -> Raw<'_> {
    if raw?.get().starts_with('{') { optional::<Wrapped<'_>>(raw)?.values } else { raw }
}
