//! Error bodies, as each provider words them.

use std::time::Duration;

use serde_json::{Value, json};

pub(crate) struct Fault<'a> {
    pub(crate) status: u16,
    pub(crate) cause: Cause,
    /// In place of the cause's usual message.
    pub(crate) message: Option<&'a str>,
    pub(crate) retry_after: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cause {
    Invalid,
    BadKey,
    Forbidden,
    UnknownModel,
    RateLimit,
    Quota,
    Timeout,
    Overloaded,
    Internal,
    /// The body names no type, so the status alone tells.
    Other,
}

impl Cause {
    pub(crate) fn of(status: u16) -> Self {
        match status {
            400 => Self::Invalid,
            401 => Self::BadKey,
            402 => Self::Quota,
            403 => Self::Forbidden,
            404 => Self::UnknownModel,
            429 => Self::RateLimit,
            408 | 504 => Self::Timeout,
            503 | 529 => Self::Overloaded,
            500 | 502 => Self::Internal,
            _ => Self::Other,
        }
    }
}

impl Fault<'_> {
    fn message(&self) -> &str {
        self.message.unwrap_or(match self.cause {
            Cause::Invalid => "The request is invalid.",
            Cause::BadKey => "The API key is not valid.",
            Cause::Forbidden => "This key lacks the permission.",
            Cause::UnknownModel => "The model does not exist.",
            Cause::RateLimit => "Rate limit reached.",
            Cause::Quota => "You exceeded your current quota.",
            Cause::Timeout => "The request timed out.",
            Cause::Overloaded => "The model is overloaded.",
            Cause::Internal => "The server had an error.",
            Cause::Other => "The request failed.",
        })
    }

    pub(super) fn openai(&self) -> Value {
        let (kind, code) = match self.cause {
            Cause::Invalid => (Some("invalid_request_error"), None),
            Cause::BadKey => (Some("invalid_request_error"), Some("invalid_api_key")),
            Cause::Forbidden => (Some("request_forbidden"), Some("unsupported_country_region_territory")),
            Cause::UnknownModel => (Some("invalid_request_error"), Some("model_not_found")),
            Cause::RateLimit => (Some("requests"), Some("rate_limit_exceeded")),
            Cause::Quota => (Some("insufficient_quota"), Some("insufficient_quota")),
            Cause::Overloaded => (Some("server_error"), Some("server_is_overloaded")),
            Cause::Internal => (Some("server_error"), None),
            Cause::Timeout | Cause::Other => (None, None),
        };
        json!({"error": {"message": self.message(), "type": kind, "param": null, "code": code}})
    }

    pub(super) fn anthropic(&self) -> Value {
        let kind = match self.cause {
            Cause::Invalid => "invalid_request_error",
            Cause::BadKey => "authentication_error",
            Cause::Forbidden => "permission_error",
            Cause::UnknownModel => "not_found_error",
            Cause::Quota if self.status == 402 => "billing_error",
            Cause::RateLimit | Cause::Quota => "rate_limit_error",
            Cause::Timeout => "timeout_error",
            Cause::Overloaded => "overloaded_error",
            Cause::Internal => "api_error",
            Cause::Other => "error",
        };
        let mut error = json!({"type": kind, "message": self.message()});
        if self.cause == Cause::Quota {
            error["details"] = json!({"error_code": "enforced_spend_limit_reached"});
        }
        json!({"type": "error", "error": error})
    }

    /// Bedrock names the error in a header, which is filled from `__type`.
    pub(super) fn bedrock(&self) -> Value {
        let name = match self.cause {
            Cause::Invalid => Some("ValidationException"),
            Cause::BadKey => Some("UnrecognizedClientException"),
            Cause::Forbidden => Some("AccessDeniedException"),
            Cause::UnknownModel => Some("ResourceNotFoundException"),
            Cause::RateLimit | Cause::Quota => Some("ThrottlingException"),
            Cause::Timeout => Some("ModelTimeoutException"),
            Cause::Overloaded => Some("ServiceUnavailableException"),
            Cause::Internal => Some("InternalServerException"),
            Cause::Other => None,
        };
        let is_spent = self.cause == Cause::Quota;
        json!({"__type": name, "message": if is_spent { "Too many tokens per day." } else { self.message() }})
    }

    pub(super) fn gemini(&self) -> Value {
        let status = match self.cause {
            Cause::Invalid => Some("INVALID_ARGUMENT"),
            Cause::BadKey => Some("UNAUTHENTICATED"),
            Cause::Forbidden => Some("PERMISSION_DENIED"),
            Cause::UnknownModel => Some("NOT_FOUND"),
            Cause::RateLimit | Cause::Quota => Some("RESOURCE_EXHAUSTED"),
            Cause::Timeout => Some("DEADLINE_EXCEEDED"),
            Cause::Overloaded => Some("UNAVAILABLE"),
            Cause::Internal => Some("INTERNAL"),
            Cause::Other => None,
        };
        let quota_id = match self.cause {
            Cause::RateLimit => Some("GenerateRequestsPerMinutePerProjectPerModel"),
            Cause::Quota => Some("GenerateRequestsPerDayPerProjectPerModel"),
            _ => None,
        };
        let violation = quota_id
            .map(|id| json!({"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": id}]}));
        let hint = self.retry_after.map(|wait| {
            json!({"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": format!("{}s", wait.as_secs_f64())})
        });
        let details = Value::from_iter(violation.into_iter().chain(hint));
        // An overload that is reported inside a 200 still has its own code.
        let code = if self.cause == Cause::Overloaded { 503 } else { self.status };
        json!({"error": {"code": code, "message": self.message(), "status": status, "details": details}})
    }
}
