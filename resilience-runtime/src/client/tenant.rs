//! Whom a client calls for: an identity that keeps stored data apart, and keys of its own.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use resilience_policy::ModelSpec;

use super::{Client, spec_of};
use crate::Error;
use crate::backend::ApiKey;

/// Begins a separator or an escape in an id, so that no chain of ids spells another. Ids are stored data.
const MARK: &str = "\u{1f}";
const SEPARATOR: &str = "\u{1f}/";
const ESCAPED_MARK: &str = "\u{1f}_";

#[derive(Clone, Default)]
pub(super) struct Tenant {
    id: Option<String>,
    /// By the label that each was given for.
    keys: BTreeMap<String, (ModelSpec, ApiKey)>,
}

impl Client {
    /// A client for one tenant. No other tenant sees its cached answers or its journals, and neither do calls on `self`.
    ///
    /// It is cheap enough to make for each request. It shares everything else with `self`, keys included, until
    /// [`Client::with_api_key`] gives it its own. A tenant of a tenant is apart from both its parent and its namesakes.
    #[must_use]
    pub fn tenant(&self, id: impl fmt::Display) -> Self {
        let own = id.to_string().replace(MARK, ESCAPED_MARK);
        let mut tenant = self.tenant.as_deref().cloned().unwrap_or_default();
        tenant.id = Some(match tenant.id {
            Some(parent) => parent + SEPARATOR + &own,
            None => own,
        });
        Self { shared: Arc::clone(&self.shared), tenant: Some(Arc::new(tenant)) }
    }

    /// This client with another key for one model, which is an alias or `"provider/name"`. The key also serves that
    /// model's other names, at the same address.
    ///
    /// Breakers and rate limits belong to a key, so a tenant whose quota is spent stops nobody else.
    ///
    /// # Errors
    ///
    /// `config`, if there is no such alias or provider: a slip here must not bill the wrong account.
    pub fn with_api_key(mut self, model: &str, key: impl Into<ApiKey>) -> Result<Self, Error> {
        let spec = spec_of(&self.shared.config, model)?;
        Arc::make_mut(self.tenant.get_or_insert_default()).keys.insert(model.to_owned(), (spec, key.into()));
        Ok(self)
    }

    pub(super) fn without_tenant(&self) -> Self {
        Self { shared: Arc::clone(&self.shared), tenant: None }
    }

    pub(crate) fn tenant_id(&self) -> Option<&str> {
        self.tenant.as_ref()?.id.as_deref()
    }

    /// Whether `tenant` is this client's own, or one below it.
    pub(crate) fn oversees(&self, tenant: Option<&str>) -> bool {
        let below = |own| tenant.and_then(|tenant| tenant.strip_prefix(own));
        self.tenant_id().is_none_or(|own| below(own).is_some_and(|rest| rest.is_empty() || rest.starts_with(SEPARATOR)))
    }

    pub(super) fn has_own_keys(&self) -> bool {
        self.tenant.as_ref().is_some_and(|tenant| !tenant.keys.is_empty())
    }

    pub(super) fn own_key(&self, label: &str, spec: &ModelSpec) -> Option<&ApiKey> {
        let keys = &self.tenant.as_ref()?.keys;
        let same_model = |(given, _): &&(ModelSpec, ApiKey)| {
            (&given.provider, &given.name, &given.base_url) == (&spec.provider, &spec.name, &spec.base_url)
        };
        keys.get(label).or_else(|| keys.values().find(same_model)).map(|(_, key)| key)
    }
}
