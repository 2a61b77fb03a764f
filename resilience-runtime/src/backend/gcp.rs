//! Google's Application Default Credentials.

use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use google_cloud_auth::credentials::{Builder, CacheableResource, Credentials};
use http::header::AUTHORIZATION;

use super::token_cache::{Token, TokenCache, unavailable};
use crate::ErrorKind;
use crate::types::{Failure, Secret, excerpt, lock};

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
/// Google's crate renews a token four minutes early and does not say when it expires, so it is asked this often.
const LIFE: Duration = Duration::from_secs(120);

/// They come from the process's environment, so all clients share them.
static CACHE: LazyLock<Arc<TokenCache>> = LazyLock::new(|| Arc::new(TokenCache::new(load)));
static SOURCE: Mutex<Option<Credentials>> = Mutex::new(None);

pub(super) fn credentials() -> Arc<TokenCache> {
    Arc::clone(&CACHE)
}

/// A source keeps its token and its last error, so one that was refused or has failed is replaced.
async fn load(was_refused: bool) -> Result<(Token, Duration), Failure> {
    let kept = lock(&SOURCE).take().filter(|_| !was_refused);
    if let Some(source) = kept
        && let Ok(token) = ask(source).await
    {
        return Ok((token, LIFE));
    }
    // The parser's own words could quote the file, which holds a private key.
    let source = Builder::default().with_scopes([SCOPE]).build().map_err(|error| {
        let fault = if error.is_loading() { "cannot be read" } else { "is not one that Google's library takes" };
        Failure::config(format!(
            "the file of Google credentials {fault}; check GOOGLE_APPLICATION_CREDENTIALS, or run \
             `gcloud auth application-default login`"
        ))
    })?;
    Ok((ask(source).await?, LIFE))
}

async fn ask(source: Credentials) -> Result<Token, Failure> {
    let mut headers = match source.headers(http::Extensions::new()).await {
        Ok(CacheableResource::New { data, .. }) => data,
        Ok(CacheableResource::NotModified) => return Err(unavailable("Google's library gave no token")),
        Err(error) if error.is_transient() => return Err(unavailable(&format!("Google: {error}"))),
        Err(error) => {
            let message = format!("Google gave no token for this machine: {}", excerpt(&error.to_string(), 300));
            return Err(Failure::new(ErrorKind::Auth, message));
        }
    };
    let bearer = headers.remove(AUTHORIZATION);
    let secret = bearer.as_ref().and_then(|value| Some(Secret::new(value.to_str().ok()?.split_once(' ')?.1)));
    let secret = secret.ok_or_else(|| unavailable("Google's library gave no token"))?;
    *lock(&SOURCE) = Some(source);
    // What is left names the project whose quota is used.
    Ok(Token { headers, ..secret.into() })
}
