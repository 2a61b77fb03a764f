//! Puts reqwest's errors into words. Its own `Display` is never used: that quotes the URL, which can hold a key.

use std::error::Error;
use std::iter::successors;

use super::connect::Expired;
use crate::ErrorKind;
use crate::types::{Clock, Failure, excerpt};

const LONGEST_CAUSE: usize = 300;

#[cold]
pub(super) fn of_building(error: reqwest::Error) -> Failure {
    Failure::config(format!(
        "could not set up HTTPS: {}; install the system's CA certificates, or name a bundle in `SSL_CERT_FILE`",
        root(error)
    ))
}

#[cold]
pub(super) fn of_sending(error: reqwest::Error) -> Failure {
    if let Some(Expired(after)) = chain(&error).find_map(|cause| cause.downcast_ref()) {
        return Failure::expired(Clock::Connect, *after);
    }
    if error.is_builder() {
        return Failure::config(format!("`base_url` is no usable http:// or https:// address: {}", root(error)));
    }
    let what = if error.is_connect() { "could not connect to" } else { "no reply from" };
    let origin = error.url().map_or_else(|| "the server".into(), |url| url.origin().ascii_serialization());
    Failure::new(ErrorKind::Connection, format!("{what} {origin}: {}", root(error)))
}

#[cold]
pub(super) fn of_reading(error: reqwest::Error) -> Failure {
    Failure::new(ErrorKind::Connection, format!("the reply broke off: {}", root(error)))
}

fn root(error: reqwest::Error) -> String {
    let error = error.without_url();
    excerpt(&chain(&error).last().unwrap_or(&error).to_string(), LONGEST_CAUSE)
}

fn chain<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    successors(Some(error), |&error| error.source())
}
