//! Vertex AI: Gemini and Claude, each in its vendor's protocol, under a project and a location.

use http::HeaderName;
use resilience_policy::{Api, ModelSpec};
use serde_json::{Map, Value};

use super::{Cloud, Env, Host, Settings, Urls, below, cloud_setting, name_in_path, vendors_key_header};
use crate::types::Failure;
use crate::wire::embedder::Embedder;

/// The version that takes a temperature.
const ANTHROPIC_VERSION: &str = "vertex-2023-10-16";
/// What people copy in front of a model's name.
const NAME_PREFIXES: [&str; 4] = ["publishers/", "google/", "anthropic/", "models/"];

pub(super) struct Vertex;

impl Host for Vertex {
    fn urls(&self, settings: &Settings<'_>, api: Api) -> Result<Urls, Failure> {
        let Settings { spec, base, env, .. } = *settings;
        let streams = spec.stream != Some(false);
        let (version, publisher, verb) = match api {
            Api::Gemini => ("/v1beta1", "google", if streams { "streamGenerateContent" } else { "generateContent" }),
            Api::Anthropic => ("/v1", "anthropic", if streams { "streamRawPredict" } else { "rawPredict" }),
            _ => {
                return Err(Failure::config(
                    "provider `vertex` takes its protocol from the model's name; remove `api`",
                ));
            }
        };
        if base.path().contains("/projects/") {
            return Err(Failure::config("end the base URL before `/projects/`, and write `project` and `location`"));
        }
        let name = NAME_PREFIXES.iter().fold(name_in_path(spec)?.trim(), |name, it| name.trim_start_matches(it));
        if name.contains('/') {
            return Err(Failure::config(
                "provider `vertex` has Google's and Anthropic's models; write the name alone, as in `gemini-3.6-flash`",
            ));
        }
        let (project, location) = (project(spec, env)?, location(spec, env)?);
        let models = ["projects", &project, "locations", &location, "publishers", publisher, "models"];
        let at = |verb: &str| below(&below(&base.versioned(version), &models), &[&format!("{name}:{verb}")]);
        let mut generate = at(verb);
        if streams && api == Api::Gemini && !generate.query_pairs().any(|(key, _)| key == "alt") {
            generate.query_pairs_mut().append_pair("alt", "sse");
        }
        let takes_content = Embedder::of(spec, api) == Some(Embedder::VertexContent);
        Ok(Urls { generate, embed: at(if takes_content { "embedContent" } else { "predict" }) })
    }

    fn address(&self, spec: &ModelSpec, env: Env<'_>) -> Result<Option<String>, Failure> {
        Ok(Some(match location(spec, env)?.as_str() {
            "global" => "https://aiplatform.googleapis.com".to_owned(),
            several @ ("us" | "eu") => format!("https://aiplatform.{several}.rep.googleapis.com"),
            region => format!("https://{region}-aiplatform.googleapis.com"),
        }))
    }

    fn scope(&self, &Settings { spec, env, .. }: &Settings<'_>) -> Option<String> {
        Some(format!("{}/{}", project(spec, env).ok()?, location(spec, env).ok()?))
    }

    fn cloud(&self, _: &Settings<'_>) -> Option<Cloud> {
        Some(Cloud::Google)
    }

    fn api(&self, settings: &Settings<'_>) -> Api {
        if settings.spec.is_named("claude") { Api::Anthropic } else { Api::Gemini }
    }

    fn key_header(&self, _: Api) -> HeaderName {
        vendors_key_header(Api::Gemini)
    }

    fn key_prefixes(&self) -> Option<&'static [&'static str]> {
        Some(&["AIza", "AQ."])
    }

    fn version_header<'a>(&self, _: &'a ModelSpec, _: Api) -> Option<(&'static str, &'a str)> {
        None
    }

    fn body_fields(&self, spec: &ModelSpec, api: Api) -> Map<String, Value> {
        let version = spec.api_version.as_deref().unwrap_or(ANTHROPIC_VERSION);
        let fields = [("model".to_owned(), Value::Null), ("anthropic_version".to_owned(), version.into())];
        fields.into_iter().filter(|_| api == Api::Anthropic).collect()
    }
}

fn project(spec: &ModelSpec, env: Env<'_>) -> Result<String, Failure> {
    required("project", spec.project.as_deref(), ["GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"], spec, env)
}

/// It has no default, since it says where the data may go.
fn location(spec: &ModelSpec, env: Env<'_>) -> Result<String, Failure> {
    required("location", spec.location.as_deref(), ["GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION"], spec, env)
}

/// For Claude, the variable of Anthropic's SDK comes before Google's.
fn required(
    key: &str,
    written: Option<&str>,
    [googles, anthropics]: [&str; 2],
    spec: &ModelSpec,
    env: Env<'_>,
) -> Result<String, Failure> {
    let variables = [anthropics, googles];
    cloud_setting(key, written, &variables[usize::from(!spec.is_named("claude"))..], env)?.ok_or_else(|| {
        Failure::config(format!("provider `vertex` needs a {key}; give the model a `{key}`, or set {googles}"))
    })
}
