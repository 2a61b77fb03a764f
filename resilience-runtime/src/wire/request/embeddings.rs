//! Requests for embeddings, in OpenAI's form and in Gemini's.

use resilience_policy::InputType;

use super::{Json, Model, cloud_embeddings, gemini, refuse};
use crate::types::Failure;
use crate::wire::embedder::Embedder;

pub(super) fn encode(
    model: &Model,
    texts: &[String],
    dimensions: Option<u32>,
    input_type: Option<InputType>,
) -> Result<Vec<u8>, Failure> {
    let Some(embeddings) = model.capabilities.embeddings else {
        return Err(refuse(format!("provider `{}` has no embeddings; use a model of another", model.provider)));
    };
    if let Some(position) = texts.iter().position(String::is_empty) {
        return Err(refuse(format!("text {position} of the request is empty, and an empty text has no embedding")));
    }
    let mut json = Json::with_capacity(texts.iter().map(|text| text.len() + 16).sum::<usize>() + 128);
    if !matches!(model.capabilities.embedder, Some(Embedder::OpenAi | Embedder::Gemini)) {
        return cloud_embeddings::encode(model, texts, dimensions, input_type, json);
    }
    if model.capabilities.embedder == Some(Embedder::OpenAi) {
        // A full batch is a quarter of the size in base64.
        let format = if model.capabilities.base64_embeddings { "base64" } else { "float" };
        json.raw(&model.opening).raw(r#","input":"#).value(texts).raw(r#","encoding_format":"#).value(format);
        if let Some(dimensions) = dimensions {
            json.key(embeddings.dimensions_field).value(&dimensions);
        }
        // The others that speak this protocol refuse the field, or ignore it.
        if model.name.contains("voyage") {
            json.optional(
                r#""input_type":"#,
                input_type.map(|it| if it == InputType::Query { "query" } else { "document" }),
            );
        }
        json.raw("}");
        return Ok(model.with_extra_fields(json));
    }
    let resource = gemini::resource(&model.name);
    json.raw(r#"{"requests":["#);
    for text in texts {
        // Fields such as `taskType` belong to each request of the batch.
        let mut one = Json::with_capacity(text.len() + 128);
        one.raw(r#"{"model":"#).value(&resource).raw(r#","content":{"parts":[{"text":"#).value(text).raw("}]}");
        one.optional(r#""taskType":"#, input_type.map(google_task));
        one.optional(r#""outputDimensionality":"#, dimensions).raw("}");
        json.next("").merged(&one.into_bytes(), &model.extra);
    }
    json.raw("]}");
    Ok(json.into_bytes())
}

pub(super) fn google_task(input_type: InputType) -> &'static str {
    if input_type == InputType::Query { "RETRIEVAL_QUERY" } else { "RETRIEVAL_DOCUMENT" }
}
