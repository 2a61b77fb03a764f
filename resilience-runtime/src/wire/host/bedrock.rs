//! Amazon Bedrock: one address for each region, and the model's id in the path.

use http::HeaderName;
use http::header::AUTHORIZATION;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use resilience_policy::{Api, ModelSpec};

use super::standard::Standard;
use super::{Cloud, Env, Host, Settings, Urls, cloud_setting, name_in_path};
use crate::types::Failure;

/// AWS escapes all but these, and so also the `:` and `/` of an ARN.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) struct Bedrock;

impl Host for Bedrock {
    fn urls(&self, settings: &Settings<'_>, api: Api) -> Result<Urls, Failure> {
        let Settings { spec, base, .. } = *settings;
        if api != Api::Converse {
            return Standard.urls(settings, api);
        }
        if base.path().contains("/model/") {
            return Err(Failure::config("the base URL is the address of a request; end it before `/model/`"));
        }
        let id = utf8_percent_encode(name_in_path(spec)?.trim(), ESCAPED);
        let at = |operation: &str| base.at(&format!("{}/model/{id}/{operation}", base.path()));
        let generate = at(if spec.stream == Some(false) { "converse" } else { "converse-stream" });
        Ok(Urls { generate, embed: at("invoke") })
    }

    fn address(&self, spec: &ModelSpec, env: Env<'_>) -> Result<Option<String>, Failure> {
        let region = region(spec, None, env)?.ok_or_else(|| {
            Failure::config("provider `bedrock` needs a region; give the model a `region`, or set AWS_REGION")
        })?;
        Ok(Some(format!("https://bedrock-runtime.{region}.amazonaws.com")))
    }

    fn scope(&self, settings: &Settings<'_>) -> Option<String> {
        let Settings { spec, preset, base, env } = *settings;
        let in_address = base.aws_region().filter(|_| preset.domains.iter().any(|domain| base.is_within(domain)));
        region(spec, in_address, env).ok().flatten()
    }

    fn cloud(&self, settings: &Settings<'_>) -> Option<Cloud> {
        Some(Cloud::Aws { region: self.scope(settings) })
    }

    fn key_header(&self, _: Api) -> HeaderName {
        AUTHORIZATION
    }
}

fn region(spec: &ModelSpec, in_address: Option<&str>, env: Env<'_>) -> Result<Option<String>, Failure> {
    let written = in_address.or(spec.region.as_deref());
    let in_arn = || spec.name.strip_prefix("arn:")?.split(':').nth(2).filter(|it| ModelSpec::is_aws_region(it));
    Ok(cloud_setting("region", written, &["AWS_REGION", "AWS_DEFAULT_REGION"], env)?
        .or_else(|| in_arn().map(Into::into)))
}
