//! A tenant's own models, laid over the client's settings.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use resilience_policy::{Config, ModelSpec};

use super::route::check_key;
use super::snapshot::Snapshot;
use super::{Client, Model};
use crate::Error;
use crate::types::{Failure, excerpt, lock};

type ByAlias = BTreeMap<String, Model>;
/// The client's settings, and the tenant's that were made from them.
type Derived = Option<(Weak<Snapshot>, Arc<Snapshot>)>;

#[derive(Clone, Default)]
pub(super) struct OwnModels(Option<Arc<(ByAlias, Mutex<Derived>)>>);

impl Client {
    /// This client with another model under one of its aliases: a tenant's own deployment, or a model for its plan.
    ///
    /// A model with an [`api_key`](Model::api_key) gets nothing of the operator's, and counts as the tenant's own key
    /// (see [`Client::with_api_key`]). One without runs on the operator's account: at the alias's address, with its key
    /// and headers, or at the usual address if it has another provider. The team's rules hold for both. It copies the
    /// settings, so keep the client for the tenant's later requests.
    ///
    /// Requests go to whatever address the model has, so vet one that a customer typed.
    ///
    /// # Errors
    ///
    /// `config`, if there is no such alias, if the model has a mistake or names a variable of the environment, or if it
    /// has no `api_key` and a `base_url`, `region`, `project`, `location` or `ca_file`.
    pub fn with_model(mut self, alias: &str, model: impl Into<Model>) -> Result<Self, Error> {
        let mut model: Model = model.into();
        let config = self.config();
        let operators = config.models.get(alias).ok_or_else(|| {
            Failure::config(format!("a tenant's model replaces an alias, and there is no `{}`", excerpt(alias, 60)))
        })?;
        if model.transport.is_some() && model.spec.name.is_empty() {
            alias.clone_into(&mut model.spec.name);
        }
        check(alias, &model, operators)?;
        self.state.observer.register_alias(alias, operators);
        let tenant = Arc::make_mut(self.tenant.get_or_insert_default());
        tenant.keys.extend(model.key.clone().map(|key| (alias.to_owned(), (model.spec.clone(), key))));
        let mut models = tenant.models.0.as_ref().map(|own| own.0.clone()).unwrap_or_default();
        models.insert(alias.to_owned(), model);
        tenant.models = OwnModels(Some(Arc::new((models, Mutex::default()))));
        Ok(self)
    }

    /// Such a client's calls cannot use the plans that all tenants share.
    #[inline]
    pub(crate) fn has_own_models(&self) -> bool {
        self.tenant.as_ref().is_some_and(|tenant| tenant.models.0.is_some())
    }
}

fn check(alias: &str, model: &Model, operators: &ModelSpec) -> Result<(), Failure> {
    let Model { spec, key, .. } = model;
    if spec.api_key_env.is_some() || !spec.headers_env.is_empty() {
        return Err(Failure::config("a tenant's model cannot read the operator's variables; give it an `api_key`"));
    }
    if spec.base_url.is_some() && key.is_none() {
        return Err(Failure::config(
            "a tenant's own address never gets the operator's key; give the model an `api_key`, which can be any text \
             if its server takes none",
        ));
    }
    if key.is_none() && [&spec.region, &spec.project, &spec.location, &spec.ca_file].iter().any(|it| it.is_some()) {
        return Err(Failure::config(
            "a tenant's own `region`, `project`, `location` or `ca_file` never gets the operator's credentials; give \
             the model an `api_key`",
        ));
    }
    key.iter().try_for_each(check_key)?;
    let spec = at_operators_address(model, operators).unwrap_or_else(|| spec.clone());
    let problems = Config { models: [(alias.to_owned(), spec)].into(), ..Config::default() }.check();
    if problems.is_empty() { Ok(()) } else { Err(Failure::config(problems.join("; "))) }
}

/// A model with no key, of the alias's own provider, must not bypass the operator's gateway or region.
fn at_operators_address(Model { spec, key, .. }: &Model, operators: &ModelSpec) -> Option<ModelSpec> {
    let is_free = |(name, _): &&(String, String)| {
        !operators.headers.iter().chain(&operators.headers_env).any(|(taken, _)| taken.eq_ignore_ascii_case(name))
    };
    (key.is_none() && spec.provider.eq_ignore_ascii_case(&operators.provider)).then(|| ModelSpec {
        base_url: operators.base_url.clone(),
        region: operators.region.clone(),
        project: operators.project.clone(),
        location: operators.location.clone(),
        ca_file: operators.ca_file.clone(),
        api_key_env: operators.api_key_env.clone(),
        api: spec.api.or(operators.api),
        api_version: spec.api_version.clone().or_else(|| operators.api_version.clone()),
        headers: operators.headers.iter().chain(spec.headers.iter().filter(is_free)).cloned().collect(),
        headers_env: operators.headers_env.clone(),
        ..spec.clone()
    })
}

impl OwnModels {
    pub(super) fn covers(&self, other: &Self) -> bool {
        let has = |alias| self.0.as_ref().is_some_and(|own| own.0.contains_key(alias));
        other.0.iter().flat_map(|theirs| theirs.0.keys()).all(has)
    }

    /// They are made again after each reload.
    pub(super) fn over(&self, shared: Arc<Snapshot>) -> Arc<Snapshot> {
        let Some((models, derived)) = self.0.as_deref() else { return shared };
        let mut derived = lock(derived);
        derived.take_if(|(from, _)| from.as_ptr() != Arc::as_ptr(&shared));
        Arc::clone(&derived.get_or_insert_with(|| (Arc::downgrade(&shared), Arc::new(derive(&shared, models)))).1)
    }
}

fn derive(shared: &Snapshot, models: &ByAlias) -> Snapshot {
    let (mut config, mut additions) = (Config::clone(&shared.config), shared.additions.clone());
    for (alias, model @ Model { spec, key, transport }) in models {
        let Some(slot) = config.models.get_mut(alias) else { continue };
        *slot = at_operators_address(model, slot).unwrap_or_else(|| {
            additions.keys.remove(alias);
            spec.clone()
        });
        additions.keys.extend(key.clone().map(|key| (alias.clone(), key)));
        additions.transports.extend(transport.clone().map(|transport| (alias.clone(), transport)));
    }
    Snapshot {
        config: Arc::new(config),
        workspace_rules: shared.workspace_rules.clone(),
        additions,
        env_model: shared.env_model.clone(),
        #[cfg(feature = "chaos")]
        chaos: shared.chaos.clone(),
        tenant_models: models.iter().filter(|(_, model)| model.key.is_some()).map(|(alias, _)| alias.clone()).collect(),
        ..Snapshot::default()
    }
}
