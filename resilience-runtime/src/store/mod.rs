//! State that outlives a call: journals, and what a fleet of processes shares.

mod fleet;
mod journals;
mod memory;
#[cfg(feature = "postgres")]
mod postgres;
mod queued;
#[cfg(feature = "redis")]
mod redis;
mod rules;
mod spending;
#[cfg(feature = "sqlite")]
mod sqlite;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use resilience_policy::StoreSpec;

use crate::types::Failure;
pub(crate) use fleet::{Fleet, Rate, SharedHealth, SharedOpen};
pub(crate) use journals::{Claim, Claimant, Doubt, Journals, Label, Status};
pub(crate) use queued::Queued;
pub(crate) use spending::{Account, Balance, SpendingStore};

/// A store operation. Its failures are of the kind `store`, and one that failed may still have been applied.
pub(crate) type Fut<'a, T> = BoxFuture<'a, Result<T, Failure>>;

#[derive(Clone)]
pub(crate) struct Store {
    pub(crate) journals: Arc<dyn Journals>,
    pub(crate) fleet: Option<Arc<dyn Fleet>>,
    pub(crate) spending: Arc<dyn SpendingStore>,
    pub(crate) queued: Queued,
}

impl Store {
    /// Chooses the store that `spec` names. Nothing is opened or connected until its first use.
    pub(crate) fn open(spec: &StoreSpec, env: &dyn Fn(&str) -> Option<String>) -> Result<Self, Failure> {
        let url = match (&spec.url, &spec.url_env) {
            (Some(url), _) => url.clone(),
            (None, Some(name)) => env(name).filter(|url| !url.trim().is_empty()).ok_or_else(|| {
                Failure::config(format!("set the environment variable {name}, which the store's `url_env` names"))
            })?,
            (None, None) => return Ok(Self::memory(spec)),
        };
        let url = url.trim_start_matches('\u{feff}').trim();
        let (scheme, rest) = url.split_once("://").unwrap_or((url, ""));
        let scheme = scheme.to_ascii_lowercase();
        let is_redis = matches!(scheme.split('+').next(), Some("redis" | "rediss" | "valkey" | "valkeys"));
        match (scheme.as_str(), rest) {
            ("memory", "") => Ok(Self::memory(spec)),
            #[cfg(feature = "sqlite")]
            ("sqlite", path) => {
                let sqlite = Arc::new(sqlite::Sqlite::new(path, spec.into())?);
                Ok(Self::new(sqlite.clone(), sqlite, None))
            }
            #[cfg(feature = "postgres")]
            ("postgres" | "postgresql", address) => {
                let (journals, spending) = postgres::open(address, spec, env)?;
                Ok(Self::new(journals, spending, None))
            }
            #[cfg(feature = "redis")]
            (scheme, address) if is_redis => {
                let redis = Arc::new(redis::Redis::new(scheme, address, spec)?);
                Ok(Self::new(redis.clone(), redis.clone(), Some(redis)))
            }
            // The URL is never quoted: it may hold a password.
            (scheme, _) => Err(Failure::config(match scheme {
                "sqlite" => "a SQLite store needs the Cargo feature `sqlite` of resilience-runtime",
                "postgres" | "postgresql" => {
                    "a PostgreSQL store needs the Cargo feature `postgres` of resilience-runtime"
                }
                _ if is_redis => "a Redis or Valkey store needs the Cargo feature `redis` of resilience-runtime",
                _ => "the store's URL must be `memory`, `sqlite://PATH`, `postgres://HOST/DATABASE` or `redis://HOST`",
            })),
        }
    }

    pub(crate) fn memory(spec: &StoreSpec) -> Self {
        Self::new(
            Arc::new(memory::Memory::new(spec.into(), spec.memory_bytes)),
            Arc::new(spending::MemorySpending::default()),
            None,
        )
    }

    fn new(journals: Arc<dyn Journals>, spending: Arc<dyn SpendingStore>, fleet: Option<Arc<dyn Fleet>>) -> Self {
        Self { journals, spending, fleet, queued: Queued::default() }
    }
}
