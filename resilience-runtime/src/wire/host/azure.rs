//! Azure OpenAI. With an API version it has the classic URLs, which name the deployment; without one, the `v1` URLs.

use http::HeaderName;
use resilience_policy::Api;

use super::standard::{Standard, under};
use super::{Host, Settings, Urls, below, name_in_path, variable, vendors_key_header};
use crate::types::Failure;

pub(super) struct Azure;

impl Host for Azure {
    fn urls(&self, settings: &Settings<'_>, api: Api) -> Result<Urls, Failure> {
        let Settings { spec, base, env, .. } = *settings;
        let deployment = name_in_path(spec)?;
        if matches!(api, Api::Anthropic | Api::Gemini) {
            return Standard.urls(settings, api);
        }
        let path = base.path();
        let resource =
            path.rfind("/openai/").and_then(|at| path.get(..at)).or(path.strip_suffix("/openai")).unwrap_or(path);
        let mut root = base.at(&format!("{resource}/openai"));
        let (in_url, others): (Vec<_>, Vec<_>) =
            root.query_pairs().into_owned().partition(|(key, _)| key == "api-version");
        let is_v1 = path.ends_with("/openai/v1");
        let version = (spec.api_version.clone())
            .or_else(|| in_url.into_iter().next().map(|(_, version)| version))
            .or_else(|| variable(env, "OPENAI_API_VERSION").filter(|_| !is_v1));
        if let Some(version) = &version {
            root.query_pairs_mut().clear().extend_pairs(others).append_pair("api-version", version);
        }
        if is_v1 || !version.is_some_and(|version| version.starts_with(|c: char| c.is_ascii_digit())) {
            return Ok(under(&below(&root, &["v1"]), api));
        }
        let classic = under(&below(&root, &["deployments", deployment]), api);
        Ok(if api == Api::Responses { Urls { generate: under(&root, api).generate, ..classic } } else { classic })
    }

    fn key_header(&self, api: Api) -> HeaderName {
        match api {
            Api::Chat | Api::Responses => HeaderName::from_static("api-key"),
            Api::Anthropic | Api::Gemini | Api::Converse => vendors_key_header(api),
        }
    }
}
