//! Adds the tools that a provider runs by itself. A model that lacks them is refused, since it would answer from memory.

use resilience_policy::{Api, ProviderTool, preset};
use serde_json::{Map, Value, json};

use super::{Json, Model, refuse};
use crate::types::Failure;

#[cold]
pub(super) fn add(model: &Model, tools: &[ProviderTool], body: &[u8]) -> Result<Vec<u8>, Failure> {
    let mut fields: Map<String, Value> = serde_json::from_slice(body)
        .map_err(|error| refuse(format!("`provider_tools` cannot be added to this request: {error}")))?;
    let mut has_any = false;
    for tool in tools {
        let (field, value) = match tool {
            ProviderTool::WebSearch => web_search(model)?,
            ProviderTool::Definition(json) => match serde_json::from_str(json).ok().filter(|it| fits(it, model)) {
                Some(definition) => ("tools", Value::Array(vec![definition])),
                None => continue,
            },
        };
        match (fields.entry(field).or_insert(Value::Null), value) {
            (Value::Array(known), Value::Array(more)) => known.extend(more),
            (Value::Object(_), Value::Object(_)) => {}
            (known, value) => *known = value,
        }
        has_any = true;
    }
    if !has_any {
        return Err(refuse("none of the `provider_tools` is written for this model's protocol; add one that is"));
    }
    let mut json = Json::with_capacity(body.len() + 256);
    json.value(&fields);
    Ok(json.into_bytes())
}

/// The field that asks for it, and its value.
fn web_search(model: &Model) -> Result<(&'static str, Value), Failure> {
    Ok(match (model.api, model.provider.as_str()) {
        (Api::Responses, _) => ("tools", json!([{ "type": "web_search" }])),
        (Api::Anthropic, _) => ("tools", json!([{ "type": "web_search_20250305", "name": "web_search" }])),
        (Api::Gemini, _) => ("tools", json!([{ "googleSearch": {} }])),
        (Api::Chat, "openrouter") => ("plugins", json!([{ "id": "web" }])),
        (Api::Chat, provider) if provider == "litellm" || (provider == "openai" && model.name.contains("search")) => {
            ("web_search_options", json!({}))
        }
        (Api::Chat, "openai" | "azure" | "xai") => {
            return Err(refuse("this model searches the web only on Responses; give it `api = \"responses\"`"));
        }
        (Api::Chat | Api::Converse, _) => return Err(refuse("this model has no web search that the library knows of")),
    })
}

/// Anthropic's types end in a date, and Gemini's tools have no type. A local server runs no tool, and may ignore one.
fn fits(definition: &Value, model: &Model) -> bool {
    let (api, is_local) = (model.api, preset(&model.provider).is_some_and(|preset| preset.local));
    let is_dated = |kind: &str| kind.rsplit('_').next().is_some_and(|end| end.len() == 8 && end.parse::<u32>().is_ok());
    match definition["type"].as_str() {
        None => api == Api::Gemini,
        Some(kind) if is_dated(kind) => api == Api::Anthropic,
        Some(_) => !is_local && matches!(api, Api::Responses | Api::Chat),
    }
}
