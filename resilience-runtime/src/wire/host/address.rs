//! A base URL, as people write one.

use std::net::IpAddr;

use resilience_policy::{Api, ModelSpec, Preset};
use url::Url;

use super::{Env, Host, Urls, variable};
use crate::types::Failure;

/// How the address of a request ends, and the protocol that this shows. Embeddings show none.
const OPERATIONS: [(&str, Option<Api>); 7] = [
    ("/chat/completions", Some(Api::Chat)),
    ("/responses", Some(Api::Responses)),
    ("/messages", Some(Api::Anthropic)),
    (":generateContent", Some(Api::Gemini)),
    (":streamGenerateContent", Some(Api::Gemini)),
    ("/embeddings", None),
    (":batchEmbedContents", None),
];

pub(in crate::wire) struct Base {
    /// With no operation and no query.
    url: Url,
    query: Option<String>,
    /// Set if the address was that of a request, pasted whole: its path, and its protocol.
    pasted: Option<(String, Option<Api>)>,
    pub(in crate::wire) is_from_variable: bool,
}

impl Base {
    pub(in crate::wire) fn new(
        spec: &ModelSpec,
        preset: &Preset,
        host: &dyn Host,
        env: Env<'_>,
    ) -> Result<Self, Failure> {
        if let Some(written) = &spec.base_url {
            return Self::parse(written.trim(), "base_url", preset);
        }
        if let Some(from_variable) = Self::from_variable(preset, env) {
            return from_variable;
        }
        let usual = host.address(spec, env)?.or_else(|| preset.base_url.map(str::to_owned)).ok_or_else(|| {
            let or_variable = preset.base_url_env.map(|name| format!(", or set {name}")).unwrap_or_default();
            Failure::config(format!(
                "provider `{}` has no address; give the model a `base_url`{or_variable}",
                preset.name
            ))
        })?;
        Self::parse(&usual, "base_url", preset)
    }

    fn from_variable(preset: &Preset, env: Env<'_>) -> Option<Result<Self, Failure>> {
        let name = preset.base_url_env?;
        Some(Self::parse(&variable(env, name)?, name, preset))
    }

    /// `source` is the key or the variable that held the text.
    fn parse(text: &str, source: &str, preset: &Preset) -> Result<Self, Failure> {
        let parsed =
            if preset.name == "ollama" && !text.contains("://") { ollama_host(text) } else { text.parse().ok() };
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
        let (root, pasted) = match OPERATIONS.iter().find_map(|(end, api)| Some((path.strip_suffix(end)?, end, *api))) {
            None => (path.to_owned(), None),
            Some((root, end, api)) => {
                // Gemini's methods follow the collection and the model.
                let root = if end.starts_with(':') { root.rsplitn(3, '/').last().unwrap_or_default() } else { root };
                (root.to_owned(), Some((path.to_owned(), api)))
            }
        };
        url.set_path(&root);
        url.set_query(None);
        url.set_fragment(None);
        Ok(Self { url, query, pasted, is_from_variable: source != "base_url" })
    }

    /// The protocol that a pasted address shows.
    pub(in crate::wire) fn api(&self) -> Option<Api> {
        self.pasted.as_ref()?.1
    }

    /// The path of a pasted address. A variable serves all of a provider's models, so one that names a model has none.
    pub(in crate::wire) fn whole_path(&self) -> Option<&str> {
        let names_a_model = |path: &str| path.contains("/deployments/") || path.contains(':');
        Some(self.pasted.as_ref()?.0.as_str()).filter(|path| !(self.is_from_variable && names_a_model(path)))
    }

    /// Puts a pasted address in place of the one that the host worked out for the same operation.
    pub(in crate::wire) fn keep_pasted(&self, urls: &mut Urls, api: Api) {
        match (self.whole_path(), self.api()) {
            (Some(path), None) => urls.embed.set_path(path),
            (Some(path), Some(pasted)) if pasted == api => urls.generate.set_path(path),
            _ => {}
        }
    }

    pub(in crate::wire) fn as_str(&self) -> &str {
        self.url.as_str().trim_end_matches('/')
    }

    pub(in crate::wire) fn is_loopback(&self) -> bool {
        match self.host().trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
            Err(_) => self.is_within("localhost"),
        }
    }

    pub(in crate::wire) fn is_within(&self, domain: &str) -> bool {
        if domain.contains('*') {
            return self.aws_region().is_some_and(|region| self.is_within(&domain.replace('*', region)));
        }
        self.host()
            .strip_suffix(domain)
            .is_some_and(|rest| rest.is_empty() || rest.ends_with('.') || domain.starts_with('-'))
    }

    /// The last part of the host's name that has the form of a region of AWS.
    pub(super) fn aws_region(&self) -> Option<&str> {
        self.host().rsplit('.').find(|label| ModelSpec::is_aws_region(label))
    }

    /// Whether the provider's usual variables are meant for this address.
    pub(in crate::wire) fn is_providers_own(&self, preset: &Preset, env: Env<'_>) -> bool {
        let in_variable = || Self::from_variable(preset, env)?.ok();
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

    pub(in crate::wire) fn path(&self) -> &str {
        self.url.path().trim_end_matches('/')
    }

    /// The base with `version_path` after it, or as much of that as it lacks.
    pub(in crate::wire) fn versioned(&self, version_path: &str) -> Url {
        let path = self.path();
        let has_version = matches!(path.rsplit('/').next().map(str::as_bytes), Some([b'v', b'0'..=b'9', ..]));
        let ends = version_path.match_indices('/').map(|(at, _)| at).chain([version_path.len()]);
        let overlap = ends.filter(|&end| end > 0).rfind(|&end| path.ends_with(&version_path[..end]));
        let missing = overlap.map_or(if has_version { "" } else { version_path }, |end| &version_path[end..]);
        self.at(&format!("{path}{missing}"))
    }

    pub(in crate::wire) fn at(&self, path: &str) -> Url {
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
