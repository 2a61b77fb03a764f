//! The keys of a `[models.ALIAS]` table.

use super::json::{Unfit, to_json};
use super::reader::{Entry, Reader};
use super::tables::{breaker, public_url, read_keys};
use crate::config::model::normal_provider;
use crate::text::{secret, shown};
use crate::{Api, ModelSpec, Price, Structured, Value};

const APIS: [(&str, Api); 2] = [("chat", Api::Chat), ("responses", Api::Responses)];
const STRUCTURED: [(&str, Structured); 3] =
    [("schema", Structured::Schema), ("json", Structured::Json), ("prompt", Structured::Prompt)];

pub(super) fn model(reader: &mut Reader, table: &Entry<'_>) -> ModelSpec {
    let mut spec = ModelSpec::default();
    let lower_case = |value: &Value, key: &str| value.name(key).map(|word| word.to_lowercase());
    read_keys!(reader, entry in &reader.table(table), {
        "provider" => spec.provider = normal_provider(&reader.read(entry, Value::text).unwrap_or_default()),
        "name" => spec.name = reader.read(entry, Value::name).unwrap_or_default(),
        "family" => spec.family = reader.read(entry, Value::name),
        "adapt" => spec.adapt = reader.read(entry, Value::flag),
        "shows_thinking" => spec.overrides.extend(fact(reader, entry, "shows_thinking")),
        "efforts" => spec.overrides.extend(fact(reader, entry, "efforts")),
        "thinking_modes" => spec.overrides.extend(fact(reader, entry, "thinking_modes")),
        "sampling" => spec.overrides.extend(fact(reader, entry, "sampling")),
        "output_limit" => spec.overrides.extend(fact(reader, entry, "output_limit")),
        "schema_dialect" => spec.overrides.extend(fact(reader, entry, "schema_dialect")),
        "on_chat" => spec.overrides.extend(fact(reader, entry, "on_chat")),
        "retires" => spec.overrides.extend(fact(reader, entry, "retires")),
        "api" => spec.api = reader.read(entry, |value, key| value.word(key, "`api`", &APIS)),
        "base_url" => spec.base_url = public_url(reader, entry),
        "region" => spec.region = reader.read(entry, lower_case),
        "project" => spec.project = reader.read(entry, lower_case),
        "location" => spec.location = reader.read(entry, lower_case),
        "ca_file" => spec.ca_file = reader.read(entry, Value::name),
        "api_key_env" => spec.api_key_env = reader.read(entry, Value::name),
        "api_version" => spec.api_version = reader.read(entry, Value::name),
        "stream" => spec.stream = reader.read(entry, Value::flag),
        "structured" => spec.structured = reader.read(entry, |value, key| value.word(key, "`structured` mode", &STRUCTURED)),
        "images" => spec.images = reader.read(entry, Value::flag),
        "pdfs" => spec.pdfs = reader.read(entry, Value::flag),
        "reasoning_effort" => spec.reasoning_effort = reader.read(entry, lower_case),
        "prompt_caching" => spec.prompt_caching = reader.read(entry, Value::flag),
        "headers" => spec.headers = pairs(reader, entry, header),
        "headers_env" => spec.headers_env = pairs(reader, entry, |reader, entry| reader.read(entry, Value::name)),
        "body" => spec.body = pairs(reader, entry, body_field),
        "batch_size" => spec.batch_size = reader.read(entry, Value::count),
        "timeout_first_token" => spec.timeout_first_token = reader.read(entry, Value::duration),
        "timeout_idle" => spec.timeout_idle = reader.read(entry, Value::duration),
        "timeout_thinking" => spec.timeout_thinking = reader.read(entry, Value::duration),
        "thinks" => spec.thinks = reader.read(entry, Value::flag),
        "retries" => spec.retries = reader.read(entry, Value::count),
        "requests_per_minute" => spec.requests_per_minute = reader.read(entry, Value::count),
        "tokens_per_minute" => spec.tokens_per_minute = reader.read(entry, Value::count),
        "breaker" => spec.breaker = breaker(reader, entry),
        "price" => spec.price = price(reader, entry),
    });
    spec
}

/// A key of the catalogue. Its value is checked with the whole configuration, as one from code is.
fn fact(reader: &mut Reader, entry: &Entry<'_>, key: &'static str) -> Option<(&'static str, Value)> {
    reader.read(entry, |value, _| Ok((key, value.clone())))
}

fn pairs(
    reader: &mut Reader,
    table: &Entry<'_>,
    read: fn(&mut Reader, &Entry<'_>) -> Option<String>,
) -> Vec<(String, String)> {
    reader.table(table).iter().filter_map(|entry| Some((entry.key.to_owned(), read(reader, entry)?))).collect()
}

fn header(reader: &mut Reader, entry: &Entry<'_>) -> Option<String> {
    let value = reader.read(entry, Value::name)?;
    if secret::names_a_secret(entry.key) || value.to_ascii_lowercase().starts_with("bearer ") {
        reader.refuse_secret(entry);
        return None;
    }
    Some(value)
}

fn body_field(reader: &mut Reader, entry: &Entry<'_>) -> Option<String> {
    let is_secret = entry.value.is_str() && secret::names_a_secret(entry.key);
    match to_json(entry.value) {
        Ok(json) if !is_secret => return Some(json),
        Ok(_) | Err(Unfit::Secret) => reader.refuse_secret(entry),
        Err(Unfit::Number) => {
            reader.refuse(entry, format!("`{}` holds a number that JSON cannot: write a finite one", shown(entry.key)));
        }
    }
    None
}

fn price(reader: &mut Reader, table: &Entry<'_>) -> Option<Price> {
    let (mut input, mut output, mut cached_input, mut cache_write) = (None, None, None, None);
    read_keys!(reader, entry in &reader.table(table), {
        "input" => input = reader.read(entry, Value::number),
        "output" => output = reader.read(entry, Value::number),
        "cached_input" => cached_input = reader.read(entry, Value::number),
        "cache_write" => cache_write = reader.read(entry, Value::number),
    });
    for (key, value) in [("input", input), ("output", output)] {
        if value.is_none() {
            reader.require(table, key);
        }
    }
    Some(Price { input: input?, output: output?, cached_input, cache_write })
}
