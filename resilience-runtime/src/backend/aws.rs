//! AWS's standard chain of credentials, and SigV4.

use std::error::Error;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use aws_config::Region;
use aws_config::default_provider::credentials::DefaultCredentialsChain;
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials as _;
use aws_credential_types::provider::error::CredentialsError;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use http::HeaderValue;

use super::token_cache::{Token, TokenCache, unavailable};
use crate::guard::{Idle, Registry};
use crate::transport::Request;
use crate::types::{Failure, Secret};

/// Keys that never expire are read again after this long, since their file may have changed.
const UNDATED_LIFE: Duration = Duration::from_secs(900);
/// The signer writes the first three. The transport or a proxy may rewrite the others.
const UNSIGNED: [&str; 7] =
    ["authorization", "x-amz-date", "x-amz-security-token", "accept-encoding", "connection", "expect", "te"];

/// The chain reads the process's environment, so all clients share it. A role is assumed in the model's region.
static BY_REGION: LazyLock<Registry<String, TokenCache>> = LazyLock::new(Registry::default);

impl Idle for TokenCache {}

pub(super) fn credentials(region: Option<&str>) -> Result<Arc<TokenCache>, Failure> {
    let region = region
        .map(str::to_owned)
        .ok_or_else(|| Failure::config("a signature needs a region; give the model a `region`, or set AWS_REGION"))?;
    Ok(BY_REGION.get(region.clone(), || TokenCache::new(move |_| load(region.clone()))))
}

/// A new chain each time, since one keeps the files as it first read them.
async fn load(region: String) -> Result<(Token, Duration), Failure> {
    let chain = DefaultCredentialsChain::builder().region(Region::new(region.clone())).build().await;
    let credentials = chain.provide_credentials().await.map_err(|error| explain(&error))?;
    let left = |expiry: SystemTime| expiry.duration_since(SystemTime::now()).unwrap_or_default();
    let life = credentials.expiry().map_or(UNDATED_LIFE, left);
    let secret = Secret::new(credentials.session_token().unwrap_or(credentials.access_key_id()));
    Ok((Token { signer: Some(Signer { credentials, region }), ..secret.into() }, life))
}

/// Only the outermost cause is told. Deeper ones quote files and replies, which may hold a secret.
fn explain(error: &CredentialsError) -> Failure {
    match error {
        CredentialsError::CredentialsNotLoaded(_) => Failure::config(
            "no AWS credentials in the environment, the profile, or the container's or instance's role; set some up, \
             or set AWS_BEARER_TOKEN_BEDROCK",
        ),
        CredentialsError::InvalidConfiguration(_) => Failure::config(
            "the settings for AWS credentials cannot be used; `aws sts get-caller-identity` will say what is wrong",
        ),
        _ => {
            let cause = error.source().map(|cause| cause.to_string()).unwrap_or_default();
            unavailable(&format!("AWS: {error}: {}", cause.split([':', '\n']).next().unwrap_or_default()))
        }
    }
}

pub(super) struct Signer {
    credentials: Credentials,
    region: String,
}

impl Signer {
    pub(super) fn sign(&self, mut request: Request, now: SystemTime) -> Result<Request, Failure> {
        let unsignable = || Failure::config("the request cannot be signed; check the AWS credentials and the headers");
        let identity = self.credentials.clone().into();
        let parameters = SigningParams::builder().identity(&identity).region(&self.region).name("bedrock").time(now);
        let parameters = parameters.settings(SigningSettings::default()).build().map_err(|_| unsignable())?;
        // The signer can log what it is shown, so it is shown a secret only where AWS requires that.
        let headers = request.headers.iter().filter(|(name, value)| {
            !UNSIGNED.contains(&name.as_str()) && (!value.is_sensitive() || name.as_str().starts_with("x-amz-"))
        });
        let headers = headers.filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let signable = SignableRequest::new("POST", request.url.as_str(), headers, SignableBody::Bytes(&request.body));
        let signed = signable.and_then(|signable| sign(signable, &parameters.into())).map_err(|_| unsignable())?;
        for header in signed.into_parts().0.into_parts().0 {
            let mut value = HeaderValue::try_from(header.value()).map_err(|_| unsignable())?;
            value.set_sensitive(true);
            request.headers.insert(header.name(), value);
        }
        Ok(request)
    }
}

#[cfg(test)]
mod tests {
    use http::header::{AUTHORIZATION, CONTENT_TYPE};

    use super::*;

    /// botocore gives this signature. The path is escaped twice for it.
    #[test]
    fn a_signature_is_the_one_that_botocore_makes() {
        let url = "https://bedrock-runtime.us-east-1.amazonaws.com/model/us.amazon.nova-micro-v1%3A0/converse";
        let request = Request {
            url: url.parse().unwrap(),
            headers: [(CONTENT_TYPE, HeaderValue::from_static("application/json"))].into_iter().collect(),
            body: "{}".into(),
            connect_timeout: Duration::ZERO,
            is_connecting: None,
        };
        let credentials = Credentials::new("id", "secret", None, None, "test");
        let new_year_2026 = SystemTime::UNIX_EPOCH + Duration::from_secs(1_767_225_600);
        let signed = Signer { credentials, region: "us-east-1".into() }.sign(request, new_year_2026).unwrap();
        assert_eq!(
            signed.headers[AUTHORIZATION],
            "AWS4-HMAC-SHA256 Credential=id/20260101/us-east-1/bedrock/aws4_request, \
             SignedHeaders=content-type;host;x-amz-date, \
             Signature=c65dcc67d8b644a052c589063ffebbf7f6f137a27b35699b5e09e0986a8eb46a"
        );
    }
}
