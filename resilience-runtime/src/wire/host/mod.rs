//! Where requests go and how they are authenticated, apart from the protocol that they are written in.
//!
//! A provider that serves a protocol at the usual paths needs only a preset. One with paths or credentials of its own
//! also gets a file here that implements [`Host`], and a line in [`of`].

mod address;
mod azure;
mod bedrock;
mod credentials;
mod standard;
mod vertex;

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

/// A cloud whose machines have credentials of their own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Cloud {
    /// A signature names its region.
    Aws {
        region: Option<String>,
    },
    Google,
}

impl Cloud {
    /// The Cargo feature that reads those credentials.
    fn feature(&self) -> &'static str {
        if *self == Self::Google { "gcp" } else { "aws" }
    }

    fn is_built_in(&self) -> bool {
        (cfg!(feature = "gcp") && *self == Self::Google) || (cfg!(feature = "aws") && *self != Self::Google)
    }
}

/// The defaults are those of each protocol's own vendor.
pub(super) trait Host {
    fn urls(&self, settings: &Settings<'_>, api: Api) -> Result<Urls, Failure>;

    /// The address, where it follows from the model's other settings and no base URL is given.
    fn address(&self, _spec: &ModelSpec, _env: Env<'_>) -> Result<Option<String>, Failure> {
        Ok(None)
    }

    /// What decides who answers and who pays, besides the address and the key.
    fn scope(&self, _settings: &Settings<'_>) -> Option<String> {
        None
    }

    fn cloud(&self, _settings: &Settings<'_>) -> Option<Cloud> {
        None
    }

    /// The protocol, where neither the model's table nor its address names one.
    fn api(&self, settings: &Settings<'_>) -> Api {
        settings.preset.api
    }

    /// The header for a key. In `authorization` it goes as a bearer token.
    fn key_header(&self, api: Api) -> HeaderName {
        vendors_key_header(api)
    }

    /// How a key begins, at a host whose other credentials are all bearer tokens.
    fn key_prefixes(&self) -> Option<&'static [&'static str]> {
        None
    }

    /// A header that names the version of the protocol.
    fn version_header<'a>(&self, spec: &'a ModelSpec, api: Api) -> Option<(&'static str, &'a str)> {
        (api == Api::Anthropic).then(|| ("anthropic-version", spec.api_version.as_deref().unwrap_or(ANTHROPIC_VERSION)))
    }

    /// Fields to set in the protocol's body. `null` removes one, and the user's `body` overrides them.
    fn body_fields(&self, _spec: &ModelSpec, _api: Api) -> Map<String, Value> {
        Map::new()
    }
}

pub(super) fn of(preset: &Preset) -> &'static dyn Host {
    match preset.name {
        "azure" => &azure::Azure,
        "bedrock" => &bedrock::Bedrock,
        "vertex" => &vertex::Vertex,
        _ => &standard::Standard,
    }
}

fn vendors_key_header(api: Api) -> HeaderName {
    match api {
        Api::Anthropic => HeaderName::from_static("x-api-key"),
        Api::Gemini => HeaderName::from_static("x-goog-api-key"),
        Api::Chat | Api::Responses | Api::Converse => AUTHORIZATION,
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

/// `region`, `project` or `location`: as it is written, or else from the first of `variables` that is set.
fn cloud_setting(
    key: &str,
    written: Option<&str>,
    variables: &[&str],
    env: Env<'_>,
) -> Result<Option<String>, Failure> {
    let found = (written.map(|value| (key, value.to_owned())))
        .or_else(|| variables.iter().find_map(|name| Some((*name, variable(env, name)?))));
    found.map(|(source, value)| ModelSpec::cloud_setting(key, source, &value).map_err(Failure::config)).transpose()
}

/// A variable's value, where a blank one counts as unset.
pub(super) fn variable(env: Env<'_>, name: &str) -> Option<String> {
    env(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
