//! Keeps what a server was given out of what it says back.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::path::Path;
use std::sync::Mutex;

use percent_encoding::percent_decode_str;
use url::Url;

use crate::types::{Secret, lock};

/// Replacing shorter values, such as `true` or `8080`, would only shred the text.
const SHORTEST: usize = 8;
const TOKENS_KEPT: usize = 16;
const CREDENTIAL_ENDINGS: [&str; 10] =
    ["key", "token", "secret", "password", "pass", "_pat", "auth", "authorization", "credentials", "cookie"];

#[derive(Default)]
pub(super) struct Secrets {
    /// Values whose name or place says that they are credentials.
    credentials: Vec<Secret>,
    /// Any other value may be one too. It may also be a word that a result rightly holds, so only errors lose it.
    settings: Vec<Secret>,
    /// The latest bearer tokens.
    tokens: Mutex<VecDeque<Secret>>,
}

impl Secrets {
    /// Takes a variable, a header or a parameter of a query.
    pub(super) fn add(&mut self, name: &str, value: &str) {
        if let Some(url) = web_address(value) {
            return self.add_url(&url);
        }
        if std::env::split_paths(value).any(|path| path.is_absolute() && Path::exists(&path)) {
            return;
        }
        let list = if names_a_credential(name) { &mut self.credentials } else { &mut self.settings };
        // In `Bearer abc`, the last word is what a server would echo.
        keep(list, [value, value.split_whitespace().next_back().unwrap_or_default()]);
    }

    /// Takes `--api-key=abc`, `--token abc` and URLs. Other arguments are what makes an error readable.
    pub(super) fn add_arguments(&mut self, arguments: &[String]) {
        let mut flag = "";
        for argument in arguments {
            let named = argument.split_once('=').filter(|_| web_address(argument).is_none());
            let (name, value) = named.unwrap_or((flag, argument));
            if names_a_credential(name) || web_address(value).is_some() {
                self.add(name, value);
            }
            flag = if argument.starts_with('-') && named.is_none() { argument } else { "" };
        }
    }

    pub(super) fn add_url(&mut self, url: &Url) {
        if let Some(password) = url.password() {
            keep(&mut self.credentials, [password, &percent_decode_str(password).decode_utf8_lossy()]);
        }
        for (name, value) in url.query_pairs() {
            keep(if names_a_credential(&name) { &mut self.credentials } else { &mut self.settings }, [&*value]);
        }
        // Some hosted servers put the credential in the path.
        keep(&mut self.settings, url.path().split('/').chain([url.username()]));
    }

    pub(super) fn add_token(&self, token: &Secret) {
        let mut tokens = lock(&self.tokens);
        if token.expose().len() >= SHORTEST && !tokens.contains(token) {
            tokens.truncate(TOKENS_KEPT - 1);
            tokens.push_front(token.clone());
        }
    }

    /// Only whole copies go, since a result may rightly hold text that starts as a credential does.
    pub(super) fn redact_result(&self, text: &mut String) {
        let tokens = lock(&self.tokens).clone();
        for secret in self.credentials.iter().chain(&tokens).map(Secret::expose) {
            if text.contains(secret) {
                *text = text.replace(secret, "[redacted]");
            }
        }
    }

    pub(super) fn redact_error(&self, text: &mut String) {
        self.redact_result(text);
        let tokens = lock(&self.tokens).clone();
        self.credentials.iter().chain(&tokens).chain(&self.settings).for_each(|secret| secret.redact(text));
    }
}

fn web_address(value: &str) -> Option<Url> {
    Url::parse(value).ok().filter(Url::has_host)
}

fn names_a_credential(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    CREDENTIAL_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

fn keep<'a>(list: &mut Vec<Secret>, values: impl IntoIterator<Item = &'a str>) {
    list.extend(values.into_iter().map(Secret::new).filter(|secret| secret.expose().len() >= SHORTEST));
    // The longest goes first, or one that is part of another would leave the other's rest.
    list.sort_by_key(|secret| Reverse(secret.expose().len()));
    list.dedup();
}
