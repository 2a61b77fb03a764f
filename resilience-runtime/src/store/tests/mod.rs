//! `suite` holds what every store must do. Each store's module runs it, and adds the faults of its own kind.

#[macro_use]
mod suite;
mod open;
#[cfg(all(feature = "postgres", unix))]
mod postgres;
#[cfg(feature = "redis")]
pub(super) mod redis;
mod spending;
#[cfg(feature = "sqlite")]
mod sqlite;

mod memory {
    suite!("memory", #[tokio::test(start_paused = true)]);
}

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use resilience_policy::StoreSpec;

use super::{Claim, Claimant, Journals, Label, Store};
use crate::ErrorKind;
use crate::types::Failure;

/// Over by the time a test has slept for `A_WHILE`.
const BRIEF: Duration = Duration::from_millis(20);
const A_WHILE: Duration = Duration::from_millis(80);
/// Outlasts any test.
const LONG: Duration = Duration::from_secs(600);

const ID: &str = "0123456789abcdef0123456789abcdef";
static LABEL: LazyLock<Label> =
    LazyLock::new(|| Label { tenant: None, function: "shop::restock".into(), key: "request-1".into() });

fn id(number: u8) -> String {
    format!("{number:02x}").repeat(16)
}

fn texts(entries: &[&str]) -> Vec<String> {
    entries.iter().map(|&entry| entry.to_owned()).collect()
}

fn granted(entries: &[&str]) -> Result<Claim, Failure> {
    Ok(Claim::Granted(texts(entries)))
}

fn by<'a>(id: &'a str, token: &'a str) -> Claimant<'a> {
    Claimant { id, token, label: &LABEL, fingerprint: Some("prompt"), reopen: false }
}

fn spec(url: &str) -> StoreSpec {
    StoreSpec { url: Some(url.to_owned()), lease: LONG, ..StoreSpec::default() }
}

fn journals(url: &str, lease: Duration, retention: Duration) -> Arc<dyn Journals> {
    Store::open(&StoreSpec { lease, retention, ..spec(url) }, &|_| None).unwrap().journals
}

/// The message of a `store` failure.
#[track_caller]
fn failure<T: std::fmt::Debug>(outcome: Result<T, Failure>) -> String {
    let failure = outcome.unwrap_err();
    assert_eq!(failure.kind, ErrorKind::Store, "{}", failure.message);
    failure.message
}
