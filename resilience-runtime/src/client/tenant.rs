//! Whom a client calls for: an identity that keeps stored data apart, and keys of its own.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use resilience_policy::{Link, ModelSpec, preset};

use super::reload::same_destination;
use super::route::check_key;
use super::tenant_models::OwnModels;
use super::{Client, Route, TenantLimits, spec_of};
use crate::Error;
use crate::backend::{ApiKey, Credential};
use crate::observe::{Labels, OPERATOR_KEY_WITHHELD};
use crate::types::Failure;

/// Begins a separator or an escape in an id, so that no chain of ids spells another. Ids are stored data.
const MARK: &str = "\u{1f}";
const SEPARATOR: &str = "\u{1f}/";
const ESCAPED_MARK: &str = "\u{1f}_";
/// In bytes, with the ids of the tenants above it.
const LONGEST_ID: usize = 1024;

#[derive(Clone, Default)]
pub(super) struct Tenant {
    id: Option<String>,
    /// [`Client::tenant`] was given what looks like a report's id, so this may not be the tenant that was meant.
    is_ambiguous: bool,
    /// By the label that each was given for.
    pub(super) keys: BTreeMap<String, (ModelSpec, ApiKey)>,
    pub(super) models: OwnModels,
    /// Its own and those of the tenants above it, outermost first, each with its owner's id.
    pub(super) limits: Vec<(String, TenantLimits)>,
    allow_operator_keys: bool,
    pub(super) labels: Labels,
}

impl Tenant {
    fn is_bound_like(&self, other: &Self) -> bool {
        self.models.covers(&other.models)
            && other.limits.iter().all(|(owner, _)| self.limits.iter().any(|(own, _)| own == owner))
    }
}

impl Client {
    /// A client for one tenant. No other tenant sees its cached answers or its journals, and neither do calls on `self`.
    ///
    /// It is cheap enough to make for each request. It shares everything else with `self`, keys included, until
    /// [`Client::with_api_key`] gives it its own. A tenant of a tenant is apart from both its parent and its namesakes.
    ///
    /// With an id of over 1,024 bytes, counting those of its parents, each of its calls is `config`.
    #[must_use]
    pub fn tenant(&self, id: impl fmt::Display) -> Self {
        let given = id.to_string();
        let own = given.replace(MARK, ESCAPED_MARK);
        let mut tenant = self.tenant.as_deref().cloned().unwrap_or_default();
        tenant.is_ambiguous |= given.contains(SEPARATOR) || given.contains(ESCAPED_MARK);
        tenant.id = Some(match tenant.id {
            Some(parent) => parent + SEPARATOR + &own,
            None => own,
        });
        Self { state: Arc::clone(&self.state), tenant: Some(Arc::new(tenant)) }
    }

    /// The tenant that an [`Approval`](crate::Approval), an [`InDoubt`](crate::InDoubt), a report or an alert names.
    ///
    /// Such an id also holds those of the tenant's parents, which [`Client::tenant`] would take for part of one name.
    /// The result has the keys, models and limits of `self`, so give it its own again.
    ///
    /// # Errors
    ///
    /// `config`, if `self` is a tenant's and the id is neither its own nor one below it.
    pub fn tenant_from_id(&self, id: &str) -> Result<Self, Error> {
        if !self.oversees(Some(id)) {
            return Err(Failure::config("that id names neither this client's tenant nor one below it").into());
        }
        let inherited = self.tenant.as_deref().cloned().unwrap_or_default();
        let tenant = Tenant { id: Some(id.to_owned()), is_ambiguous: false, ..inherited };
        Ok(Self { state: Arc::clone(&self.state), tenant: Some(Arc::new(tenant)) })
    }

    /// Refuses side effects that were perhaps meant to resume another tenant's journal.
    pub(crate) fn check_tenant_is_unambiguous(&self) -> Result<(), Failure> {
        if !self.tenant.as_ref().is_some_and(|tenant| tenant.is_ambiguous) {
            return Ok(());
        }
        Err(Failure::config(
            "`tenant(..)` was given the joined id of a tenant of a tenant, so this call would not find that tenant's \
             journal, and would repeat its side effects; write `client.tenant_from_id(id)?`",
        ))
    }

    /// This client with another key for one model, which is an alias or `"provider/name"`. The key also serves that
    /// model's other names, at the same address.
    ///
    /// Breakers and rate limits belong to a key, so a tenant whose quota is spent stops nobody else. Where a tenant
    /// has its own key for a call's first model, the call skips each later model that would use the operator's key:
    /// see [`Client::allow_operator_keys`].
    ///
    /// # Errors
    ///
    /// `config`, if there is no such alias or provider: a slip here must not bill the wrong account. Also if the key
    /// is over 16 KiB.
    pub fn with_api_key(mut self, model: &str, key: impl Into<ApiKey>) -> Result<Self, Error> {
        let (spec, key) = (spec_of(&self.settings().config, model)?, key.into());
        check_key(&key)?;
        Arc::make_mut(self.tenant.get_or_insert_default()).keys.insert(model.to_owned(), (spec, key));
        Ok(self)
    }

    /// Lets this tenant's calls fall back from its own key to the operator's, who then pays for them. It holds for the
    /// tenants below this one too.
    #[must_use]
    pub fn allow_operator_keys(mut self) -> Self {
        Arc::make_mut(self.tenant.get_or_insert_default()).allow_operator_keys = true;
        self
    }

    /// Refuses a call on this client if its tenant's id is too long, or if it would leave the tenant of `scope`.
    #[inline]
    pub(crate) fn check_tenant(&self, scope: Option<&Self>) -> Result<(), Failure> {
        if let Some(bytes) = self.tenant_id().map(str::len).filter(|bytes| *bytes > LONGEST_ID) {
            let message =
                format!("the tenant's id has {bytes} bytes, over the limit of {LONGEST_ID}; use a shorter one");
            return Err(Failure::config(message));
        }
        if scope.is_some_and(|scope| scope.tenant_id().is_some() && !self.derives_from(scope)) {
            return Err(Failure::config(
                "the call is in a tenant's scope, but its client is not derived from that tenant's, so it would use \
                 other keys, journals and cached answers; remove its `client` key or use the tenant's client. If the \
                 work is not this tenant's, say so with `client.scope(..)` around the call",
            ));
        }
        Ok(())
    }

    /// Whether this client has the state, the identity, the keys, the models and the limits that `ancestor` has.
    fn derives_from(&self, ancestor: &Self) -> bool {
        let has_key = |label| self.tenant.as_ref().is_some_and(|tenant| tenant.keys.contains_key(label));
        Arc::ptr_eq(&self.state, &ancestor.state)
            && ancestor.oversees(self.tenant_id())
            && ancestor.tenant.iter().flat_map(|tenant| tenant.keys.keys()).all(has_key)
            && ancestor.tenant.iter().all(|theirs| self.tenant.as_ref().is_some_and(|own| own.is_bound_like(theirs)))
    }

    /// If the tenant has its own key for the first model, closes each later route that the operator would pay for.
    pub(super) fn withhold_operator_keys(&self, chain: &[Link], routes: &mut [Result<Route, Failure>]) {
        let has_own_key = |link: &Link| link.spec.as_ref().is_ok_and(|spec| self.own_key(&link.label, spec).is_some());
        let is_bound = self.tenant.as_ref().is_some_and(|tenant| tenant.id.is_some() && !tenant.allow_operator_keys);
        if !is_bound || !chain.iter().take_while(|link| link.turn == 0).any(has_own_key) {
            return;
        }
        for (link, route) in chain.iter().zip(routes) {
            let Ok(spec) = &link.spec else { continue };
            if !has_own_key(link) && !route.as_ref().is_ok_and(|route| uses_no_account(spec, route)) {
                let message = "the tenant has its own key for the first model, and this one would use the operator's; \
                               give it a key with `with_api_key`, or call `allow_operator_keys()` on the tenant's client";
                *route = Err(Failure { code: Some(OPERATOR_KEY_WITHHELD.into()), ..Failure::config(message) });
            }
        }
    }

    pub(super) fn without_tenant(&self) -> Self {
        Self { state: Arc::clone(&self.state), tenant: None }
    }

    pub(crate) fn tenant_id(&self) -> Option<&str> {
        self.tenant.as_ref()?.id.as_deref()
    }

    /// The first of the chain of tenants that this client was derived through.
    pub(super) fn root_tenant_id(&self) -> Option<&str> {
        self.tenant_id()?.split(SEPARATOR).next()
    }

    /// Whether `tenant` is this client's own, or one below it.
    pub(crate) fn oversees(&self, tenant: Option<&str>) -> bool {
        let below = |own| tenant.and_then(|tenant| tenant.strip_prefix(own));
        self.tenant_id().is_none_or(|own| below(own).is_some_and(|rest| rest.is_empty() || rest.starts_with(SEPARATOR)))
    }

    pub(super) fn has_own_keys(&self) -> bool {
        self.tenant.as_ref().is_some_and(|tenant| !tenant.keys.is_empty())
    }

    /// A key never follows its alias to another provider or address.
    pub(crate) fn own_key(&self, label: &str, spec: &ModelSpec) -> Option<&ApiKey> {
        let keys = &self.tenant.as_ref()?.keys;
        let fits = |(given, _): &&(ModelSpec, ApiKey)| same_destination(given, spec);
        let of_same_model = || keys.values().filter(fits).find(|(given, _)| given.name == spec.name);
        keys.get(label).filter(fits).or_else(of_same_model).map(|(_, key)| key)
    }

    /// Refuses a call if a reload has moved a model away from the tenant's key for it, since the operator would pay.
    #[inline]
    pub(crate) fn check_own_keys(&self, chain: &[Link]) -> Result<(), Failure> {
        let Some(tenant) = &self.tenant else { return Ok(()) };
        let has_moved = |link: &&Link| {
            tenant.keys.contains_key(&link.label)
                && link.spec.as_ref().is_ok_and(|spec| self.own_key(&link.label, spec).is_none())
        };
        chain.iter().find(has_moved).map_or(Ok(()), |link| {
            Err(Failure::config(format!(
                "`{}` has moved to another provider or address since the tenant gave it a key; give it \
                 one for the new address",
                link.label
            )))
        })
    }
}

/// A local server that is sent no credential. A gateway or a custom provider may hold the operator's keys itself.
fn uses_no_account(spec: &ModelSpec, route: &Route) -> bool {
    preset(&spec.provider).is_some_and(|preset| preset.local)
        && matches!(route.credential, Credential::Fixed { key: None, .. })
        && spec.headers.is_empty()
        && spec.headers_env.is_empty()
}
