//! A model's headers, and where its key comes from and goes.

use std::sync::Arc;

use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue};
use resilience_policy::Api;

use super::{Cloud, Env, Host, Settings, variable};
use crate::types::{Failure, Secret, excerpt};

const ANTHROPIC_OAUTH_BETA: &str = "oauth-2025-04-20";

pub(in crate::wire) struct Credentials {
    headers: HeaderMap,
    secrets: Vec<Secret>,
    key_header: HeaderName,
    key_prefixes: Option<&'static [&'static str]>,
    named_variable: Option<String>,
    usual_variables: Vec<&'static str>,
    needs_key: bool,
    /// The value of the preset's variable for bearer tokens.
    token: Option<Secret>,
    /// The headers that came from the preset's variable for them.
    pub(in crate::wire) variable_headers: Vec<(String, String)>,
    /// What to tell the user if the server wants the key that was kept from it.
    pub(in crate::wire) withheld_advice: Option<Arc<str>>,
    /// The cloud whose credentials on this machine may stand in for a key. They go only where its variables do.
    pub(in crate::wire) cloud: Option<Cloud>,
}

impl Credentials {
    pub(in crate::wire) fn new(settings: &Settings<'_>, host: &dyn Host, api: Api) -> Result<Self, Failure> {
        let Settings { spec, preset, base, env } = *settings;
        let mut this = Self {
            headers: HeaderMap::new(),
            secrets: Vec::new(),
            key_header: host.key_header(api),
            key_prefixes: host.key_prefixes(),
            named_variable: spec.api_key_env.clone(),
            usual_variables: preset.key_env.iter().copied().chain(preset.token_env).collect(),
            needs_key: preset.needs_key && !base.is_loopback(),
            token: preset.token_env.and_then(|name| variable(env, name)).map(|token| Secret::new(&token)),
            variable_headers: Vec::new(),
            withheld_advice: None,
            cloud: None,
        };
        let is_providers_own = base.is_providers_own(preset, env);
        let names_usual_key = spec.api_key_env.as_deref().is_some_and(|name| this.usual_variables.contains(&name));
        this.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if let Some((name, version)) = host.version_header(spec, api) {
            this.add(name, version, false)?;
        }
        for (name, source) in preset.optional_headers.iter().filter(|_| is_providers_own || names_usual_key) {
            if let Some(value) = variable(env, source) {
                this.add(name, &value, false)?;
            }
        }
        let lines =
            preset.headers_env.filter(|_| is_providers_own || names_usual_key).and_then(|name| variable(env, name));
        for (name, value) in lines.iter().flat_map(|lines| lines.lines()).filter_map(|line| line.split_once(':')) {
            this.add(name.trim(), value.trim(), true)?;
            this.variable_headers.push((name.trim().to_owned(), value.trim().to_owned()));
        }
        for (name, value) in &spec.headers {
            this.add(name, value.trim(), resilience_policy::names_a_secret(name))?;
        }
        for (name, source) in &spec.headers_env {
            this.add(name, &variable(env, source).ok_or_else(|| unset(source, "headers_env"))?, true)?;
        }
        if this.headers.contains_key(&this.key_header) {
            this.usual_variables.clear();
        }
        let has_credential = this.headers.contains_key(&this.key_header) || this.headers.contains_key(AUTHORIZATION);
        this.needs_key &= is_providers_own && !has_credential;
        let cloud = host.cloud(settings).filter(|_| !has_credential && spec.api_key_env.is_none());
        if is_providers_own {
            this.cloud = cloud;
        } else {
            let withheld = std::mem::take(&mut this.usual_variables);
            let name = withheld.iter().find(|name| variable(env, name).is_some()).or(withheld.first());
            this.withheld_advice = name.filter(|_| spec.api_key_env.is_none() && !has_credential).map(|name| {
                let own = cloud.and(preset.base_url_env).map(|variable| {
                    format!(". The machine's own credentials go only to the cloud, or to the address in {variable}")
                });
                let advice =
                    format!("to send it, give the model `api_key_env = \"{name}\"`{}", own.unwrap_or_default());
                format!("{name} is not sent to this `base_url`; {advice}").into()
            });
        }
        Ok(this)
    }

    fn add(&mut self, name: &str, value: &str, is_secret: bool) -> Result<(), Failure> {
        let refuse = |fault: &str| Failure::config(format!("the header `{}` {fault}", excerpt(name, 60)));
        let name =
            HeaderName::try_from(name).map_err(|_| refuse("has an illegal name; use letters, digits and `-`"))?;
        let mut header = HeaderValue::try_from(value)
            .map_err(|_| refuse("has a line break or control character in its value; remove it"))?;
        header.set_sensitive(is_secret);
        self.headers.try_insert(name, header).map_err(|_| refuse("is one too many; remove some headers"))?;
        if is_secret {
            // A provider may echo a token without the scheme before it.
            self.secrets.extend(
                [Some(value), value.split_once(' ').map(|(_, token)| token)].into_iter().flatten().map(Secret::new),
            );
        }
        Ok(())
    }

    /// A gateway may take its key in the address.
    pub(in crate::wire) fn note_query(&mut self, url: &url::Url) {
        let secrets = url.query_pairs().filter(|(name, _)| resilience_policy::names_a_secret(name));
        self.secrets.extend(secrets.map(|(_, value)| Secret::new(&value)));
    }

    pub(in crate::wire) fn secrets(&self) -> &[Secret] {
        &self.secrets
    }

    pub(in crate::wire) fn key_from_env(&self, env: Env<'_>) -> Result<Option<Secret>, Failure> {
        let key = match &self.named_variable {
            Some(name) => Some(variable(env, name).ok_or_else(|| unset(name, "api_key_env"))?),
            None => self.usual_variables.iter().find_map(|name| variable(env, name)),
        };
        if key.is_none() && self.needs_key && !self.cloud.as_ref().is_some_and(Cloud::is_built_in) {
            let usual = self.usual_variables.join(" or ");
            let own = self
                .cloud
                .as_ref()
                .map(|cloud| format!(". For the machine's own credentials, turn on the feature `{}`", cloud.feature()));
            return Err(Failure::config(format!(
                "no API key: set {usual}, or name another variable in `api_key_env`{}",
                own.unwrap_or_default()
            )));
        }
        Ok(key.as_deref().map(Secret::new))
    }

    pub(in crate::wire) fn headers(&self, key: Option<&Secret>) -> Result<HeaderMap, Failure> {
        let mut headers = self.headers.clone();
        let Some(key) = key.filter(|key| !key.expose().is_empty()) else { return Ok(headers) };
        let text = key.expose();
        if !text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return Err(illegal_key());
        }
        // Tokens from a callback are told by their form: a JWT, or Anthropic's OAuth prefix.
        let is_token = match self.key_prefixes {
            Some(prefixes) => !prefixes.iter().any(|prefix| text.starts_with(prefix)),
            None => self.token.as_ref() == Some(key) || text.starts_with("eyJ") || text.starts_with("sk-ant-oat"),
        };
        if text.starts_with("sk-ant-oat") {
            headers.append("anthropic-beta", HeaderValue::from_static(ANTHROPIC_OAUTH_BETA));
        }
        let (name, value) = if is_token || self.key_header == AUTHORIZATION {
            (AUTHORIZATION, HeaderValue::try_from(format!("Bearer {text}")))
        } else {
            (self.key_header.clone(), HeaderValue::try_from(text))
        };
        let mut value = value.map_err(|_| illegal_key())?;
        value.set_sensitive(true);
        headers.insert(name, value);
        Ok(headers)
    }
}

fn illegal_key() -> Failure {
    Failure::config("the API key holds a line break or another character that is not printable ASCII; copy it again")
}

fn unset(name: &str, setting: &str) -> Failure {
    // What does not look like a variable's name may be the secret itself, put in the wrong place.
    let has_one_case = name == name.to_uppercase() || (name == name.to_lowercase() && name.len() < 24);
    Failure::config(if has_one_case && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        format!("{name} is not set, and the model's `{setting}` names it; set it in the environment")
    } else {
        format!("the variable that `{setting}` names is not set; `{setting}` takes a variable's name, not its value")
    })
}
