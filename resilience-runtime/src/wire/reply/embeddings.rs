//! Embeddings, in OpenAI's form and in Gemini's.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;

use super::error::DecodeError;
use super::fields::{Count, List, Raw, optional};
use super::{cloud_embeddings, openai_usage};
use crate::types::{Failure, Usage};
use crate::wire::Reply;
use crate::wire::embedder::Embedder;

/// Room for 4,096 numbers that each have an indented line of their own.
pub(super) const BYTES_PER_VECTOR: usize = 128 << 10;

#[derive(Clone, Copy)]
pub(super) struct Expected {
    pub(super) embedder: Option<Embedder>,
    pub(super) count: usize,
    pub(super) dimensions: Option<u32>,
}

#[derive(Deserialize)]
struct Response<'a> {
    #[serde(alias = "embeddings")]
    data: Option<List<Entry<'a>>>,
    #[serde(borrow)]
    usage: Raw<'a>,
    #[serde(rename = "usageMetadata")]
    gemini_usage: Raw<'a>,
}

#[derive(Deserialize)]
struct Entry<'a> {
    #[serde(default)]
    index: Count,
    #[serde(borrow, alias = "values")]
    embedding: Raw<'a>,
}

#[derive(Deserialize)]
struct GeminiUsage {
    #[serde(rename = "promptTokenCount")]
    prompt: Count,
}

pub(super) fn read(json: &str, expected: Expected, usage: &mut Usage) -> Result<Reply, DecodeError> {
    if !matches!(expected.embedder, Some(Embedder::OpenAi | Embedder::Gemini)) {
        let entries = cloud_embeddings::read(json, usage)?;
        return collect(entries.into_iter().map(|vector| (Count(None), vector)).collect(), expected);
    }
    let response: Response<'_> = parse(json)?;
    let entries = response.data.ok_or_else(|| DecodeError::reported(json))?;
    openai_usage::read(response.usage, usage);
    if let Some(GeminiUsage { prompt }) = optional(response.gemini_usage) {
        usage.input_tokens = prompt.or_zero();
    }
    collect(entries.iter().map(|entry| (entry.index, entry.embedding)).collect(), expected)
}

pub(super) fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, DecodeError> {
    serde_json::from_str(json).or_else(|error| DecodeError::check(json).and(Err(error.into())))
}

/// Takes each vector with its index, if it has one.
fn collect(entries: Vec<(Count, Raw<'_>)>, expected: Expected) -> Result<Reply, DecodeError> {
    let (count, wanted) = (entries.len(), expected.count);
    if count != wanted {
        return Err(DecodeError::server(format!("the reply has {count} vectors for {wanted} texts")));
    }
    let mut vectors = vec![Vec::new(); count];
    for (position, (index, embedding)) in entries.into_iter().enumerate() {
        let index = index.0.map_or(position, |index| usize::try_from(index).unwrap_or(usize::MAX));
        let Some(vector) = vectors.get_mut(index).filter(|vector| vector.is_empty()) else {
            return Err(DecodeError::server(format!("the reply gives index {index} twice, or has no such text")));
        };
        *vector = numbers(embedding.map_or("[]", |numbers| numbers.get()))?;
        if vector.is_empty() || !vector.iter().all(|number| number.is_finite()) {
            return Err(DecodeError::server(format!(
                "vector {index} of the reply is empty, or holds a number out of range"
            )));
        }
    }
    check_lengths(&vectors, expected.dimensions)?;
    Ok(Reply { vectors, ..Reply::default() })
}

/// A list, or base64 of little-endian floats. A server may give either, whichever was asked for.
fn numbers(json: &str) -> Result<Vec<f32>, DecodeError> {
    if !json.starts_with('"') {
        return Ok(serde_json::from_str(json)?);
    }
    let bytes = STANDARD.decode(serde_json::from_str::<String>(json)?).unwrap_or_default();
    match bytes.as_chunks() {
        (floats, []) => Ok(floats.iter().copied().map(f32::from_le_bytes).collect()),
        _ => Err(DecodeError::server("a vector of the reply ends in the middle of a number")),
    }
}

fn check_lengths(vectors: &[Vec<f32>], dimensions: Option<u32>) -> Result<(), Failure> {
    let Some(length) = vectors.first().map(Vec::len) else { return Ok(()) };
    if let Some(other) = vectors.iter().map(Vec::len).find(|other| *other != length) {
        return Err(Failure::server(format!("the reply has vectors of {length} and of {other} dimensions")));
    }
    match dimensions {
        Some(asked) if asked as usize != length => {
            let message = format!("the model gave {length} dimensions, not the {asked} asked for; remove `dimensions`");
            Err(Failure { no_retry: true, ..Failure::server(message) })
        }
        _ => Ok(()),
    }
}
