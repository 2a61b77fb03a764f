//! Where requests go and how they are authenticated, apart from the protocol that they are written in.
//!
//! A provider that serves a protocol at the usual paths needs only a preset. One with paths or credentials of its own
//! also gets a file here that implements [`Host`], and a line in [`of`].

mod address;
mod azure;
mod credentials;
mod standard;

use http::HeaderName;
use http::header::AUTHORIZATION;
use resilience_policy::{Api, ModelSpec, Preset};
use serde_json::{Map, Value};
use url::Url;

use crate::types::Failure;
pub(super) use address::Base;
pub(super) use credentials::Credentials;

/// The version that gateways know, and the only one that takes a temperature.
const ANTHROPIC_VERSION: &str = "2023-06-01";

pub(super) type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

/// One model's settings, as a host sees them.
pub(super) struct Settings<'a> {
    pub(super) spec: &'a ModelSpec,
    pub(super) preset: &'a Preset,
    pub(super) base: &'a Base,
    pub(super) env: Env<'a>,
}

pub(super) struct Urls {
    pub(super) generate: Url,
    pub(super) embed: Url,
}

/// The defaults are those of each protocol's own vendor.
pub(super) trait Host {
    fn urls(&self, settings: &Settings<'_>, api: Api) -> Result<Urls, Failure>;

    /// The protocol, where neither the model's table nor its address names one.
    fn api(&self, settings: &Settings<'_>) -> Api {
        settings.preset.api
    }

    /// The header for a key. In `authorization` it goes as a bearer token.
    fn key_header(&self, api: Api) -> HeaderName {
        vendors_key_header(api)
    }

    /// A header that names the version of the protocol.
    fn version_header<'a>(&self, spec: &'a ModelSpec, api: Api) -> Option<(&'static str, &'a str)> {
        (api == Api::Anthropic).then(|| ("anthropic-version", spec.api_version.as_deref().unwrap_or(ANTHROPIC_VERSION)))
    }

    /// Fields to set in the protocol's body. `null` removes one, and the user's `body` overrides them.
    fn body_fields(&self, _api: Api) -> Map<String, Value> {
        Map::new()
    }
}

pub(super) fn of(preset: &Preset) -> &'static dyn Host {
    match preset.name {
        "azure" => &azure::Azure,
        _ => &standard::Standard,
    }
}

fn vendors_key_header(api: Api) -> HeaderName {
    match api {
        Api::Anthropic => HeaderName::from_static("x-api-key"),
        Api::Gemini => HeaderName::from_static("x-goog-api-key"),
        Api::Chat | Api::Responses => AUTHORIZATION,
    }
}

/// Each of `segments` is escaped, so that a model's name stays one segment of the path.
pub(super) fn below(root: &Url, segments: &[&str]) -> Url {
    let mut url = root.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

/// The name, for a host that puts it in a path. A proxy may decode an escaped slash, and then follow `..`.
pub(super) fn name_in_path(spec: &ModelSpec) -> Result<&str, Failure> {
    if spec.name.split(['/', '\\']).any(|part| matches!(part.trim(), "." | "..")) {
        return Err(Failure::config(
            "this provider puts the model's name in a URL, so no part of it may be `.` or `..`",
        ));
    }
    Ok(&spec.name)
}

/// A variable's value, where a blank one counts as unset.
pub(super) fn variable(env: Env<'_>, name: &str) -> Option<String> {
    env(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
