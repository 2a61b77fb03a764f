use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use futures_util::FutureExt as _;
use futures_util::future::BoxFuture;

use crate::ErrorKind;
use crate::types::{Failure, Secret, excerpt};

pub(super) type Fetch = Arc<dyn Fn() -> BoxFuture<'static, Result<Secret, Failure>> + Send + Sync>;

/// A credential given in code: a string converts into one, and [`ApiKey::from_fn`] makes one that expires.
#[derive(Clone)]
pub struct ApiKey(pub(crate) KeySource);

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
        let read = |fetched: Result<String, E>| match fetched {
            Ok(key) => {
                let key = Secret::new(&key);
                key.check_length().map(|()| key)
            }
            Err(error) => {
                let message = format!("the key could not be fetched: {}", excerpt(&error.to_string(), 300));
                Err(Failure::new(ErrorKind::Connection, message))
            }
        };
        Self(KeySource::Fetched(Arc::new(move || fetch().map(read).boxed())))
    }
}

impl From<&str> for ApiKey {
    fn from(key: &str) -> Self {
        Self(KeySource::Fixed(Secret::new(key)))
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
