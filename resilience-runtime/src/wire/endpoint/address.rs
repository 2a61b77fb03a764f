//! From a base URL, as people write one, to the URLs of requests.

use std::net::IpAddr;

use resilience_policy::{Api, ModelSpec, Preset};
use url::Url;

use super::{Env, variable};
use crate::types::Failure;

/// What people leave on a base URL when they copy it from an example request.
const OPERATIONS: [&str; 4] = ["/chat/completions", "/responses", "/messages", "/embeddings"];

pub(super) struct Base {
    url: Url,
    query: Option<String>,
}

impl Base {
    pub(super) fn new(spec: &ModelSpec, preset: &Preset, env: Env<'_>) -> Result<Self, Failure> {
        let written = spec.base_url.as_ref().map(|url| (url.trim().to_owned(), "base_url"));
        let (text, source) = written
            .or_else(|| preset.base_url_env.and_then(|name| Some((variable(env, name)?, name))))
            .or_else(|| Some((preset.base_url?.to_owned(), "base_url")))
            .ok_or_else(|| {
                let or_variable = preset.base_url_env.map(|name| format!(", or set {name}")).unwrap_or_default();
                Failure::config(format!(
                    "provider `{}` has no address; give the model a `base_url`{or_variable}",
                    preset.name
                ))
            })?;
        let parsed =
            if preset.name == "ollama" && !text.contains("://") { ollama_host(&text) } else { text.parse().ok() };
        // The text is never quoted, since it may hold a password.
        let mut url = parsed.filter(|url: &Url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            Failure::config(format!("`{source}` is not an HTTP URL; write it like `https://example.com/v1`"))
        })?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Failure::config(format!(
                "`{source}` holds a user name or password; put the credential in `api_key_env` or `headers_env`"
            )));
        }
        let query = url.query().filter(|query| !query.is_empty()).map(str::to_owned);
        let path = url.path().trim_end_matches('/');
        let path = OPERATIONS.iter().find_map(|operation| path.strip_suffix(operation)).unwrap_or(path).to_owned();
        url.set_path(&path);
        url.set_query(None);
        url.set_fragment(None);
        Ok(Self { url, query })
    }

    pub(super) fn as_str(&self) -> &str {
        self.url.as_str().trim_end_matches('/')
    }

    pub(super) fn is_loopback(&self) -> bool {
        match self.host().trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
            Err(_) => self.is_within("localhost"),
        }
    }

    pub(super) fn is_within(&self, domain: &str) -> bool {
        self.host()
            .strip_suffix(domain)
            .is_some_and(|rest| rest.is_empty() || rest.ends_with('.') || domain.starts_with('-'))
    }

    /// Whether the provider's usual variables are meant for this address.
    pub(super) fn is_providers_own(&self, preset: &Preset, env: Env<'_>) -> bool {
        let in_variable = || Self::new(&ModelSpec::default(), preset, env).ok();
        preset.domains.is_empty()
            || (self.url.scheme() == "https" && preset.domains.iter().any(|domain| self.is_within(domain)))
            || in_variable().is_some_and(|other| self.is_under(&other))
    }

    /// The path counts too, since a shared gateway tells its customers apart by it.
    fn is_under(&self, other: &Self) -> bool {
        let rest = self.path().strip_prefix(other.path().trim_end_matches("/v1"));
        (self.url.scheme(), self.host(), self.url.port()) == (other.url.scheme(), other.host(), other.url.port())
            && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default().trim_end_matches('.')
    }

    fn path(&self) -> &str {
        self.url.path().trim_end_matches('/')
    }

    /// The base with `version_path` after it, or as much of that as it lacks.
    fn versioned(&self, version_path: &str) -> Url {
        let path = self.path();
        let has_version = matches!(path.rsplit('/').next().map(str::as_bytes), Some([b'v', b'0'..=b'9', ..]));
        let ends = version_path.match_indices('/').map(|(at, _)| at).chain([version_path.len()]);
        let overlap = ends.filter(|&end| end > 0).rfind(|&end| path.ends_with(&version_path[..end]));
        let missing = overlap.map_or(if has_version { "" } else { version_path }, |end| &version_path[end..]);
        self.at(&format!("{path}{missing}"))
    }

    fn at(&self, path: &str) -> Url {
        let mut url = self.url.clone();
        url.set_path(path);
        url.set_query(self.query.as_deref());
        url
    }
}

/// Ollama's own tools take a host without a scheme, and then assume its port.
fn ollama_host(text: &str) -> Option<Url> {
    let host = if text.starts_with(':') { "localhost" } else { "" };
    let mut url: Url = format!("http://{host}{text}").parse().ok()?;
    if url.port().is_none() && !text.contains(":80") {
        url.set_port(Some(11434)).ok()?;
    }
    Some(url)
}

pub(super) struct Urls {
    pub(super) generate: Url,
    pub(super) embed: Url,
    identity: String,
}

impl Urls {
    pub(super) fn new(base: &Base, spec: &ModelSpec, preset: &Preset, env: Env<'_>) -> Self {
        let operation = if preset.api == Api::Responses { "responses" } else { "chat/completions" };
        let (generate, embed) = match preset.api {
            Api::Gemini => gemini(&base.versioned("/v1beta"), spec),
            Api::Anthropic => pair(&base.versioned("/v1"), "messages"),
            _ if preset.name == "azure" => azure(base, spec, operation, env),
            _ => pair(&base.versioned(preset.version_path), operation),
        };
        let identity = format!("{} {}", preset.api.stored_name(), base.as_str());
        Self { generate, embed, identity }
    }

    /// The server and the protocol, whether or not replies are streamed.
    pub(super) fn identity(&self) -> &str {
        &self.identity
    }
}

fn pair(root: &Url, operation: &str) -> (Url, Url) {
    (below(root, operation), below(root, "embeddings"))
}

/// Escapes each segment, so that a model's name cannot reach the query or the host.
fn below(root: &Url, path: &str) -> Url {
    let mut url = root.clone();
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.pop_if_empty().extend(path.split('/'));
    }
    url
}

fn gemini(root: &Url, spec: &ModelSpec) -> (Url, Url) {
    let resource = crate::wire::request::gemini_resource(&spec.name);
    let method = |name: &str| below(root, &format!("{resource}:{name}"));
    let streams = spec.stream.unwrap_or(true);
    let mut generate = method(if streams { "streamGenerateContent" } else { "generateContent" });
    if streams {
        generate.query_pairs_mut().append_pair("alt", "sse");
    }
    (generate, method("batchEmbedContents"))
}

/// With an API version, the classic URLs that name the deployment; without one, the `v1` URLs.
fn azure(base: &Base, spec: &ModelSpec, operation: &str, env: Env<'_>) -> (Url, Url) {
    let path = base.path();
    let resource =
        path.rfind("/openai/").and_then(|at| path.get(..at)).or(path.strip_suffix("/openai")).unwrap_or(path);
    let mut root = base.at(&format!("{resource}/openai"));
    let (in_url, others): (Vec<_>, Vec<_>) = root.query_pairs().into_owned().partition(|(key, _)| key == "api-version");
    let is_v1 = path.ends_with("/openai/v1");
    let version = (spec.api_version.clone())
        .or_else(|| in_url.into_iter().next().map(|(_, version)| version))
        .or_else(|| variable(env, "OPENAI_API_VERSION").filter(|_| !is_v1));
    let Some(version) = version else { return pair(&below(&root, "v1"), operation) };
    root.query_pairs_mut().clear().extend_pairs(others).append_pair("api-version", &version);
    if is_v1 || !version.starts_with(|c: char| c.is_ascii_digit()) {
        return pair(&below(&root, "v1"), operation);
    }
    let (generate, embed) = pair(&below(&root, &format!("deployments/{}", spec.name)), operation);
    (if operation == "responses" { below(&root, operation) } else { generate }, embed)
}
