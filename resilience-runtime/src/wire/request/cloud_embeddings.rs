//! Requests for embeddings on Bedrock and Vertex AI. Where a form can, it forbids the server to cut a long text, since
//! the vector would then stand for its start alone.

use resilience_policy::InputType;

use super::embeddings::google_task;
use super::{Json, Model, refuse};
use crate::types::Failure;
use crate::wire::embedder::Embedder;

/// The fields of `body` that `:predict` takes with each text.
const OF_AN_INSTANCE: [&str; 2] = ["task_type", "title"];

pub(super) fn encode(
    model: &Model,
    texts: &[String],
    dimensions: Option<u32>,
    input_type: Option<InputType>,
    mut json: Json,
) -> Result<Vec<u8>, Failure> {
    let is_query = input_type == Some(InputType::Query);
    match (model.capabilities.embedder, texts) {
        (Some(Embedder::Titan), [text]) => {
            json.raw(r#"{"inputText":"#).value(text).optional(r#""dimensions":"#, dimensions).raw("}");
        }
        (Some(Embedder::Cohere), _) => {
            json.raw(r#"{"texts":"#).value(texts).raw(r#","input_type":"#);
            json.value(if is_query { "search_query" } else { "search_document" }).raw(r#","truncate":"NONE""#);
            json.optional(r#""output_dimension":"#, dimensions).raw("}");
        }
        (Some(Embedder::Nova), [text]) => {
            json.raw(r#"{"taskType":"SINGLE_EMBEDDING","singleEmbeddingParams":{"embeddingPurpose":"#);
            json.value(if is_query { "TEXT_RETRIEVAL" } else { "GENERIC_INDEX" });
            json.optional(r#""embeddingDimension":"#, dimensions);
            json.raw(r#","text":{"truncationMode":"NONE","value":"#).value(text).raw("}}}");
        }
        (Some(Embedder::VertexContent), [text]) => {
            json.raw(r#"{"content":{"parts":[{"text":"#).value(text);
            json.raw(r#"}]},"embedContentConfig":{"autoTruncate":false"#);
            json.optional(r#""taskType":"#, input_type.map(google_task));
            json.optional(r#""outputDimensionality":"#, dimensions).raw("}}");
        }
        (Some(Embedder::VertexPredict), _) => return Ok(predict(model, texts, dimensions, input_type, json)),
        (Some(_), _) => return Err(refuse("this model embeds one text in a request")),
        (None, _) => {
            return Err(refuse(
                "the name shows none of Bedrock's embedders; give the model a `family`: \"titan-embed\", \
                 \"cohere.embed\" or \"nova-2-multimodal-embeddings\"",
            ));
        }
    }
    Ok(model.with_extra_fields(json))
}

fn predict(
    model: &Model,
    texts: &[String],
    dimensions: Option<u32>,
    input_type: Option<InputType>,
    mut json: Json,
) -> Vec<u8> {
    let mut extra = model.extra.clone();
    extra.extend(input_type.map(|it| ("task_type".to_owned(), google_task(it).into())));
    let of_each: Vec<_> = OF_AN_INSTANCE.iter().filter_map(|name| Some((name, extra.shift_remove(*name)?))).collect();
    json.raw(r#"{"instances":["#);
    for text in texts {
        json.next(r#"{"content":"#).value(text);
        for (name, value) in &of_each {
            json.key(name).value(value);
        }
        json.raw("}");
    }
    json.raw(r#"],"parameters":{"autoTruncate":false"#).optional(r#""outputDimensionality":"#, dimensions).raw("}}");
    let mut merged = Json::with_capacity(0);
    merged.merged(&json.into_bytes(), &extra);
    merged.into_bytes()
}
