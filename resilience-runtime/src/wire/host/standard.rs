//! A host that serves each protocol at the paths that its vendor uses.

use resilience_policy::Api;
use url::Url;

use super::{Host, Settings, Urls, below, name_in_path};
use crate::types::Failure;
use crate::wire::request::gemini_resource;

const TOGETHER_CHAT: &str = "api-inference.together.ai";
const TOGETHER_EMBEDDINGS: &str = "api.together.ai";

pub(super) struct Standard;

impl Host for Standard {
    fn urls(&self, settings: &Settings<'_>, api: Api) -> Result<Urls, Failure> {
        let base = settings.base;
        Ok(match api {
            Api::Gemini => gemini(&base.versioned("/v1beta"), settings)?,
            Api::Anthropic => under(&base.versioned("/v1"), api),
            Api::Chat if base.is_within(TOGETHER_CHAT) => {
                let mut urls = under(&base.versioned(settings.preset.version_path), api);
                // A fixed, legal host name.
                _ = urls.embed.set_host(Some(TOGETHER_EMBEDDINGS));
                urls
            }
            Api::Chat | Api::Responses | Api::Converse => under(&base.versioned(settings.preset.version_path), api),
        })
    }

    /// Most servers that copy OpenAI have only Chat Completions.
    fn api(&self, settings: &Settings<'_>) -> Api {
        match settings.preset.api {
            Api::Responses if !settings.base.is_within("api.openai.com") => Api::Chat,
            api => api,
        }
    }
}

/// The URLs of a protocol that names the model in the body.
pub(super) fn under(root: &Url, api: Api) -> Urls {
    let operation: &[&str] = match api {
        Api::Responses => &["responses"],
        Api::Anthropic => &["messages"],
        Api::Chat | Api::Gemini | Api::Converse => &["chat", "completions"],
    };
    Urls { generate: below(root, operation), embed: below(root, &["embeddings"]) }
}

fn gemini(root: &Url, settings: &Settings<'_>) -> Result<Urls, Failure> {
    let resource = gemini_resource(name_in_path(settings.spec)?);
    let (collection, name) = resource.split_once('/').unwrap_or_default();
    let method = |method: &str| below(root, &[collection, &format!("{name}:{method}")]);
    let is_pasted_whole_reply = settings.base.whole_path().is_some_and(|path| path.ends_with(":generateContent"));
    let streams = settings.spec.stream.unwrap_or(true) && !is_pasted_whole_reply;
    let mut generate = method(if streams { "streamGenerateContent" } else { "generateContent" });
    if streams && !generate.query_pairs().any(|(key, _)| key == "alt") {
        generate.query_pairs_mut().append_pair("alt", "sse");
    }
    Ok(Urls { generate, embed: method("batchEmbedContents") })
}
