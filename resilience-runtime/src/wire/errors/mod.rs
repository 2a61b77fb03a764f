//! Turns a provider's error into a [`Failure`], by rules that hold for every vendor and protocol, since a gateway
//! may pass on any vendor's error in any of them.

mod body;
mod classify;
mod hint;
mod meaning;

use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use resilience_policy::is_transient;

use super::EXCERPT;
use crate::ErrorKind;
use crate::types::{Failure, Origin, excerpt};
pub(super) use body::{ErrorBody, parse_bounded};
pub(crate) use hint::allowances;
pub(super) use meaning::{Words, find};

/// How many headers may name a request. A provider's own ranks before a gateway's.
const REQUEST_IDS: usize = 7;
const MAX_REQUEST_ID: usize = 200;
const CDN_HEADERS: [&str; 6] = ["cf-ray", "x-amz-cf-id", "x-azure-ref", "x-vercel-mitigated", "x-served-by", "x-iinfo"];
/// Words of Bedrock's, and the setting that they call for.
const ADVICE: [(&str, &str); 2] = [
    ("on-demand throughput", "name an inference profile: put `us.`, `eu.` or `global.` in front of `name`"),
    ("tool use in streaming mode", "give the model `stream = false`"),
];

/// What the status and headers of a response say.
pub(super) struct ResponseHead {
    pub(super) status: u16,
    pub(super) request_id: Option<String>,
    pub(super) context: ErrorContext,
    /// A 403's headers say that it is a web page or a challenge, or that a CDN passed it on.
    is_page: bool,
    is_from_cdn: bool,
    retry_after: Option<Duration>,
    refill: Option<Duration>,
    should_retry: Option<bool>,
    /// AWS names its errors in a header.
    error_type: Option<String>,
}

/// What an error's meaning depends on, besides the response.
#[derive(Default)]
pub(super) struct ErrorContext {
    /// Goes into the message of a failure to authenticate.
    pub(super) auth_advice: Option<Arc<str>>,
    /// The request held signed or encrypted reasoning of an earlier turn.
    pub(super) sent_reasoning: bool,
    /// The server runs the model itself.
    pub(super) loads_model: bool,
    pub(super) output_began: bool,
}

impl ResponseHead {
    pub(super) fn new(status: u16, headers: &HeaderMap) -> Self {
        let mut head = Self {
            status,
            request_id: None,
            context: ErrorContext::default(),
            is_page: false,
            is_from_cdn: false,
            retry_after: None,
            refill: None,
            should_retry: None,
            error_type: None,
        };
        // One pass over a good reply's few headers costs less than looking up each name.
        let (mut best, mut has_hint) = (REQUEST_IDS, false);
        for (name, value) in headers {
            let rank = match name.as_str() {
                "request-id" => 0,
                "x-request-id" => 1,
                "x-amzn-requestid" => 2,
                "x-generation-id" => 3,
                "mistral-correlation-id" => 4,
                "apim-request-id" => 5,
                "x-litellm-call-id" => 6,
                other => {
                    has_hint |= other.starts_with("retry-after") || other == "x-amz-retry-after";
                    continue;
                }
            };
            if let Some(id) = value.to_str().ok().and_then(request_id).filter(|_| rank < best) {
                (best, head.request_id) = (rank, Some(id));
            }
        }
        if has_hint {
            head.retry_after = hint::retry_after(headers);
        }
        if !head.is_success() {
            head.refill = hint::refill(headers);
            head.should_retry =
                hint::header(headers, "x-should-retry").and_then(|word| word.to_lowercase().parse().ok());
            let error_type = hint::header(headers, "x-amzn-errortype").and_then(|name| name.split(':').next());
            head.error_type = error_type.map(str::to_owned);
        }
        if status == 403 {
            let has = |name, part| hint::header(headers, name).is_some_and(|value| value.to_lowercase().contains(part));
            head.is_page = headers.contains_key("cf-mitigated") || has("content-type", "html");
            head.is_from_cdn = CDN_HEADERS.iter().any(|name| headers.contains_key(*name))
                || ["cloudflare", "cloudfront", "akamai"].into_iter().any(|name| has("server", name));
        }
        head
    }

    pub(super) fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Takes an id from the body, unless a header gave one.
    pub(super) fn offer_request_id(&mut self, id: &str) {
        if self.request_id.is_none() {
            self.request_id = request_id(id);
        }
    }

    /// The failure for an error's body, or for an error inside a success.
    pub(super) fn failure(&mut self, mut error_body: ErrorBody) -> Failure {
        self.offer_request_id(&error_body.request_id);
        if let Some(error_type) = self.error_type.take() {
            error_body.add_code_text(&error_type);
        }
        let status = if self.is_success() { error_body.status } else { Some(self.status) };
        let kind = classify::kind(status, &error_body);
        if let Some((why, origin)) = self.not_the_callers_fault(kind, &error_body) {
            let message = format!("HTTP {}, {why}: {}", self.status, excerpt(&error_body.message, EXCERPT));
            return Failure { no_retry: true, origin, code: error_body.loggable_code, ..Failure::server(message) };
        }
        let kind = match kind {
            // A request that was being answered had been accepted.
            ErrorKind::InvalidRequest | ErrorKind::Auth | ErrorKind::ModelNotFound if self.context.output_began => {
                ErrorKind::Server
            }
            ErrorKind::InvalidRequest if self.should_retry == Some(true) => ErrorKind::Server,
            kind => kind,
        };
        let hint = (self.retry_after.or(error_body.retry_delay))
            .or_else(|| hint::in_text(&error_body.message))
            .or(self.refill.filter(|_| kind == ErrorKind::RateLimited));
        let origin = match self.status {
            407 => Origin::ThisProcess,
            503 if self.context.loads_model && classify::is_loading(&error_body) => Origin::Loading,
            _ if classify::holds_for_every_request(kind, &error_body) => Origin::Account,
            _ => Origin::Request,
        };
        Failure {
            origin,
            code: error_body.loggable_code.take(),
            hint: hint.filter(|_| is_transient(kind)),
            no_retry: self.should_retry == Some(false) || matches!(self.status, 300..400 | 501 | 505),
            ..Failure::new(kind, self.describe(kind, &error_body))
        }
    }

    /// Refusals that look like the caller's mistake, which would end the call, although another model may well answer.
    fn not_the_callers_fault(&self, kind: ErrorKind, error_body: &ErrorBody) -> Option<(&'static str, Origin)> {
        let is_cdns = error_body.is_page || (!error_body.is_json && (self.is_page || self.is_from_cdn));
        match kind {
            ErrorKind::Auth if self.status == 403 && is_cdns => {
                Some(("from a CDN or firewall in front of the provider", Origin::Request))
            }
            ErrorKind::InvalidRequest if self.context.sent_reasoning && classify::refuses_reasoning(error_body) => {
                Some(("as the provider does not take back the reasoning of an earlier turn", Origin::EarlierReasoning))
            }
            _ => None,
        }
    }

    fn describe(&self, kind: ErrorKind, error_body: &ErrorBody) -> String {
        let status = self.status;
        let said = if error_body.message.is_empty() { error_body.codes.first() } else { Some(&error_body.message) };
        let said = said.map(|said| format!(": {}", excerpt(said, EXCERPT))).unwrap_or_default();
        if let Some(advice) = self.context.auth_advice.as_ref().filter(|_| kind == ErrorKind::Auth) {
            return format!("HTTP {status} ({advice}){said}");
        }
        if let Some((_, advice)) = ADVICE.iter().find(|(words, _)| error_body.message.contains(words)) {
            return format!("HTTP {status} ({advice}){said}");
        }
        match status {
            200..300 => format!("HTTP {status}, then an error{said}"),
            300..400 => {
                format!("HTTP {status}, a redirect, which is not followed; set `base_url` to the final address")
            }
            407 => format!("HTTP 407: the proxy refuses this process; check the credentials in its URL{said}"),
            404 | 405 if error_body.codes.is_empty() => format!("HTTP {status} (check `base_url` and `name`){said}"),
            400 | 422 if !error_body.field.is_empty() => format!("HTTP {status}, about `{}`{said}", error_body.field),
            _ => format!("HTTP {status}{said}"),
        }
    }
}

fn request_id(id: &str) -> Option<String> {
    (1..=MAX_REQUEST_ID).contains(&id.len()).then(|| id.to_owned())
}
