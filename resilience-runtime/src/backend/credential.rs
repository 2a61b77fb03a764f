use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt as _, TryFutureExt as _};

use super::token_cache::{TokenCache, unavailable};
use crate::ErrorKind;
use crate::types::{Failure, Secret};
use crate::wire::Cloud;

pub(super) type Fetch = Arc<dyn Fn() -> BoxFuture<'static, Result<Secret, Failure>> + Send + Sync>;

/// A credential given in code: a string converts into one, and [`ApiKey::expiring`] makes one that is renewed.
#[derive(Clone)]
pub struct ApiKey(pub(crate) KeySource, pub(crate) Option<Arc<TokenCache>>);

#[derive(Clone)]
pub(crate) enum KeySource {
    Fixed(Secret),
    Fetched(Fetch),
}

impl ApiKey {
    /// Calls `fetch` before every attempt, so it should cache its token until that is about to expire.
    ///
    /// Its time counts towards `timeout_first_token`. Its error fails the attempt as `connection`, so that an outage
    /// of the token service is retried and falls back like any other.
    pub fn from_fn<F, E>(fetch: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, E>> + Send + 'static,
        E: fmt::Display,
    {
        let read = |fetched: Result<String, E>| checked(&fetched.map_err(|error| unavailable(&error.to_string()))?);
        Self(KeySource::Fetched(Arc::new(move || fetch().map(read).boxed())), None)
    }

    /// Like [`ApiKey::from_fn`], but `fetch` gives a token and how long it lasts, and the token is kept for that long.
    ///
    /// One fetch is in flight at a time, for all clones. A token is renewed in the background five minutes before it
    /// expires, and at once if a provider says that it has.
    pub fn expiring<F, E>(fetch: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(String, Duration), E>> + Send + 'static,
        E: fmt::Display,
    {
        let cache = Arc::new(TokenCache::new(move |_| {
            fetch().map(|fetched| {
                let (key, life) = fetched.map_err(|error| unavailable(&error.to_string()))?;
                Ok((checked(&key)?.into(), life))
            })
        }));
        let shared = Arc::clone(&cache);
        let secret = move || Arc::clone(&shared).get().map_ok(|token| token.secret.clone()).boxed();
        Self(KeySource::Fetched(Arc::new(secret)), Some(cache))
    }
}

fn checked(key: &str) -> Result<Secret, Failure> {
    let key = Secret::new(key);
    key.check_length().map(|()| key)
}

impl From<&str> for ApiKey {
    fn from(key: &str) -> Self {
        Self(KeySource::Fixed(Secret::new(key)), None)
    }
}

impl From<&String> for ApiKey {
    fn from(key: &String) -> Self {
        key.as_str().into()
    }
}

impl From<String> for ApiKey {
    fn from(key: String) -> Self {
        key.as_str().into()
    }
}

impl fmt::Debug for ApiKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ApiKey").finish_non_exhaustive()
    }
}

/// A key, ready for one endpoint.
#[derive(Clone)]
pub(crate) enum Credential {
    Fixed { key: Option<Secret>, headers: http::HeaderMap },
    Fetched(Fetch),
    Cached(Arc<TokenCache>),
}

impl Credential {
    /// The machine's own credentials for this cloud. `None` in a build without its feature.
    pub(crate) fn of_machine(cloud: &Cloud) -> Option<Result<Self, Failure>> {
        match cloud {
            #[cfg(feature = "aws")]
            Cloud::Aws { region } => Some(super::aws::credentials(region.as_deref()).map(Self::Cached)),
            #[cfg(feature = "gcp")]
            Cloud::Google => Some(Ok(Self::Cached(super::gcp::credentials()))),
            #[cfg(not(all(feature = "aws", feature = "gcp")))]
            _ => None,
        }
    }

    /// Whether the provider refused the credential in a way that a new one may mend.
    pub(crate) fn has_expired(&self, status: Option<u16>, failure: &Failure) -> bool {
        let says_so = |text: &str| text.to_ascii_lowercase().contains("expired");
        let is_said = || says_so(&failure.message) || failure.code.as_deref().is_some_and(says_so);
        failure.kind == ErrorKind::Auth
            && status.is_some()
            && match self {
                Self::Fixed { .. } => false,
                Self::Fetched(_) => is_said() || failure.code.as_deref() == Some("UNAUTHENTICATED"),
                Self::Cached(_) => is_said() || status == Some(401),
            }
    }
}

/// Every credential that one request carried. A gateway that fails can echo any of them, even as the model's answer.
#[derive(Clone, Default)]
pub(crate) struct Secrets<'a> {
    pub(super) key: Option<Cow<'a, Secret>>,
    pub(super) in_headers: &'a [Secret],
}

impl Secrets<'_> {
    /// Removes them from a text that the provider wrote.
    pub(crate) fn redact(&self, text: &mut String) {
        self.key.as_deref().into_iter().chain(self.in_headers).for_each(|secret| secret.redact(text));
    }
}
