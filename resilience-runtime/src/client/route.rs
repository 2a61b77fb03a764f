//! The way to one model: its backend, the credential to use, and the guards that belong to that pair.

use std::sync::Arc;

use resilience_policy::ModelSpec;

use super::snapshot::Snapshot;
use super::{Client, env};
use crate::backend::{ApiKey, Backend, Credential, Custom, HttpBackend, KeySource};
use crate::guard::{Health, Limiter};
use crate::store::Rate;
use crate::transport::{Http, Transport};
use crate::types::{Digest, Failure, Secret};
use crate::wire::Endpoint;

#[derive(Clone)]
pub(crate) struct Route {
    pub(crate) backend: Arc<Backend>,
    /// Tells apart deployments that have the same provider, name and written address.
    pub(crate) deployment: Option<String>,
    pub(crate) credential: Credential,
    pub(crate) health: Arc<Health>,
    pub(crate) limiter: Option<Arc<Limiter>>,
}

impl Route {
    pub(super) fn new(client: &Client, settings: &Snapshot, label: &str, spec: &ModelSpec) -> Result<Self, Failure> {
        let state = &*client.state;
        let backend = settings.backend(&state.network, label, spec)?;
        let tenant_key = client.own_key(label, spec);
        let given = tenant_key.or_else(|| settings.additions.keys.get(label));
        // A replay fetches no token, and takes the empty key of a machine that has none.
        let given = given.filter(|_| settings.replay().is_none());
        let is_fake = settings.additions.transports.contains_key(label) || settings.replay().is_some();
        let credential = credential(&backend, given, is_fake)?;

        let id = Digest::new("model 1").part(backend.address()).part(&spec.name).optional(is_fake.then_some(label));
        let id = match &credential {
            Credential::Fixed { key, .. } => id.optional(key.as_ref().map(Secret::expose)),
            // Its tokens change, so it is known by whose it is.
            _ if given.is_none() => id.part("the machine's"),
            _ => id.part(label).optional(tenant_key.and(client.tenant_id())),
        };
        // Each project has a quota of its own.
        let id = backend.endpoint().and_then(Endpoint::scope).into_iter().fold(id, Digest::part).finish();
        let rate = Rate { requests: spec.requests_per_minute, tokens: spec.tokens_per_minute };
        Ok(Self {
            deployment: backend.deployment().map(str::to_owned),
            backend,
            credential,
            health: state.guards.health(&id, || state.observer.alerter(label, tenant_key.and(client.tenant_id()))),
            limiter: state.guards.limiter(&id, rate),
        })
    }
}

impl Client {
    /// Follows the fleet on every configured model, so that the first call to a fallback already heeds its breaker.
    pub(crate) fn follow_fleet(&self) {
        self.state.guards.follow_fleet(|| {
            let (root, settings) = (self.without_tenant(), self.settings());
            settings.config.models.iter().for_each(|(alias, spec)| drop(Route::new(&root, &settings, alias, spec)));
        });
    }
}

pub(super) fn check_key(key: &ApiKey) -> Result<(), Failure> {
    match &key.0 {
        KeySource::Fixed(key) => key.check_length(),
        KeySource::Fetched(_) => Ok(()),
    }
}

fn credential(backend: &Backend, given: Option<&ApiKey>, is_fake: bool) -> Result<Credential, Failure> {
    let Backend::Http(http) = backend else {
        return match given {
            None => Ok(Credential::Fixed { key: None, headers: http::HeaderMap::new() }),
            Some(_) => {
                Err(Failure::config("a custom provider holds its own credentials; remove the model's `api_key`"))
            }
        };
    };
    if let Some(ApiKey(_, Some(cache))) = given {
        return Ok(Credential::Cached(Arc::clone(cache)));
    }
    let key = match given.map(|key| &key.0) {
        Some(KeySource::Fetched(fetch)) => return Ok(Credential::Fetched(Arc::clone(fetch))),
        Some(KeySource::Fixed(key)) if key.expose().is_empty() => {
            return Err(Failure::config("the `api_key` that was given in code is empty"));
        }
        Some(KeySource::Fixed(key)) => Some(key.clone()),
        None if is_fake => None,
        None => http.endpoint.key_from_env(&env)?,
    };
    let cloud = http.endpoint.cloud().filter(|_| key.is_none() && !is_fake);
    if let Some(credential) = cloud.and_then(Credential::of_machine) {
        return credential;
    }
    key.iter().try_for_each(Secret::check_length)?;
    Ok(Credential::Fixed { headers: http.endpoint.headers(key.as_ref())?, key })
}

impl Snapshot {
    fn backend(&self, network: &Http, label: &str, spec: &ModelSpec) -> Result<Arc<Backend>, Failure> {
        let label = label.to_owned();
        if let Some(backend) = self.backends.find(&label) {
            return Ok(backend);
        }
        let backend = match self.additions.transports.get(&label) {
            Some(transport) => fake_backend(spec, Arc::clone(transport), &|_| None)?,
            None if spec.provider.starts_with("custom:") && self.additions.recording.is_some() => {
                return Err(Failure::config("a custom provider cannot be recorded or replayed; put a fake under it"));
            }
            None if let Some(replay) = self.replay() => {
                fake_backend(spec, replay.transport(spec, None), &|name| replay.variable(name))?
            }
            None if spec.provider.starts_with("custom:") => self.custom_backend(spec)?,
            None => {
                let endpoint = Endpoint::new(spec, &|name| self.variable_for(&label, name))?;
                let private = spec.ca_file.as_ref().map(|path| Http::trusting(path.trim().as_ref())).transpose()?;
                let network = private.as_ref().unwrap_or(network);
                let transport = network.transport(endpoint.is_loopback(), endpoint.base_url().starts_with("https"))?;
                let mut http = HttpBackend { endpoint, transport };
                if let Some(recording) = &self.additions.recording {
                    http.transport = recording.transport(spec, Some(&http));
                }
                Backend::Http(Box::new(http))
            }
        };
        #[cfg(feature = "chaos")]
        let backend = self.chaos.inject_faults(&label, spec, backend);
        Ok(self.backends.get(label, || backend))
    }

    fn custom_backend(&self, spec: &ModelSpec) -> Result<Backend, Failure> {
        let provider = self.additions.providers.get(&spec.provider.to_lowercase()).ok_or_else(|| {
            let name = spec.provider.trim_start_matches("custom:");
            Failure::config(format!(
                "no provider `{name}` is registered; add `.provider(\"{name}\", ..)` to the client's builder"
            ))
        })?;
        if spec.base_url.is_some()
            || spec.ca_file.is_some()
            || spec.api_key_env.is_some()
            || !(spec.headers.is_empty() && spec.headers_env.is_empty())
        {
            return Err(Failure::config(
                "a custom provider holds its own address and credentials; remove `base_url`, `ca_file`, `api_key_env` \
                 and headers",
            ));
        }
        Ok(Backend::Custom(Box::new(Custom { provider: Arc::clone(provider), spec: spec.clone() })))
    }
}

/// A fake keeps the protocol of the model that it stands in for, and needs none of this machine's variables.
fn fake_backend(
    spec: &ModelSpec,
    transport: Arc<dyn Transport>,
    variable: &dyn Fn(&str) -> Option<String>,
) -> Result<Backend, Failure> {
    let mut spec = ModelSpec { headers_env: Vec::new(), ..spec.clone() };
    if spec.provider.starts_with("custom:") {
        "compatible".clone_into(&mut spec.provider);
    }
    if spec.provider == "vertex" {
        spec.project.get_or_insert_with(|| "fake".to_owned());
        spec.location.get_or_insert_with(|| "global".to_owned());
    }
    let endpoint = Endpoint::new(&spec, variable).or_else(|_| {
        // Some providers have no address of their own.
        Endpoint::new(&ModelSpec { base_url: Some("http://fake.invalid/v1".to_owned()), ..spec }, &|_| None)
    })?;
    Ok(Backend::Http(Box::new(HttpBackend { endpoint, transport })))
}
