//! The kind of an error: by a specific code, then by a phrase, then by the status.

use super::ErrorBody;
use super::meaning::Words;
use crate::ErrorKind::{
    self, Auth, ContentFilter, ContextLength, InvalidRequest, ModelNotFound, Overloaded, Quota, RateLimited, Server,
    Timeout,
};

/// Words that are separated by `|`, and the kind that each of them means.
type Table = [(ErrorKind, &'static str)];

/// Codes that mean one thing under any status. The numbers are Mistral's.
const SPECIFIC_CODES: &Table = &[
    (Quota, "insufficient_quota|credit_balance_exhausted|billing_not_active|billing_hard_limit_reached|billing_error"),
    (Quota, "project_spend_limit_exceeded|organization_spend_limit_exceeded|organization_usage_limit_exceeded"),
    (Quota, "enforced_spend_limit_reached|contract_spend_limit_reached|blocked_api_access|budget_exceeded"),
    (Quota, "payment_required|token_limit_exceeded|daily_quota|insufficient_balance|insufficient_credits"),
    (ContextLength, "context_length_exceeded|exceed_context_size_error|request_too_large|payload_too_large"),
    (ContextLength, "string_above_max_length|max_tokens_per_request|3051|3059"),
    (ContentFilter, "content_filter|responsibleaipolicyviolation|content_policy_violation|invalid_prompt|refusal"),
    (ContentFilter, "cyber_policy|bio_policy|misalignment_policy_violation|image_content_policy_violation"),
    (ContentFilter, "moderation_blocked"),
    (ModelNotFound, "model_not_found|deploymentnotfound|model_decommissioned|model_deprecated|invalid_model"),
    (ModelNotFound, "unknown_model|model_not_available|model_not_supported|1500"),
    (Auth, "invalid_api_key|api_key_invalid|api_key_expired|organization_on_hold|account_deactivated"),
    // The last is what LiteLLM says of a wrong key when it has no database to look it up in.
    (Auth, "unsupported_country_region_territory|no_db_connection"),
    (Overloaded, "server_is_overloaded|overloaded_error|provider_overloaded|capacity_exceeded|resource_unavailable"),
    (Overloaded, "service_tier_capacity_exceeded|engine_overloaded|modelnotreadyexception|3505"),
    (RateLimited, "servicequotaexceededexception"),
    (Auth, "incompletesignature|incompletesignatureexception|expiredtokenexception|unrecognizedclientexception"),
    // The model wrote something unusable, and another sample may be good.
    (Server, "tool_use_failed|json_validate_failed|output_parse_failed"),
    (InvalidRequest, "not_supported_error|malformed_prompt"),
];

/// Names of errors, which gateways pass on inside a message, and a spent balance in Chinese.
const SPENT: &str = "exceededbudget|budgetexceeded|insufficient_quota|余额不足|额度不足|额度已用尽|欠费";
const BUSY: &str = "overloaded|capacity exceeded|over capacity|server busy|high demand|resource unavailable";

/// Causes that some vendors give in words alone, and that gateways pass on under any status.
const PHRASES: &Table = &[
    (ContextLength, "contextwindowexceeded"),
    // An organization's policy on Vertex AI, which the request can do without.
    (InvalidRequest, "disallowed feature structured_outputs"),
    (ContentFilter, "contentpolicyviolationerror|content filtering policy|content management policy"),
    (ContentFilter, "content exists risk|violating our usage policy|rejected as a result of our safety system"),
    (ContentFilter, "requires moderation|violates usage guidelines|blocked by guardrail|blocked by a guardrail"),
    (ModelNotFound, "invalid model name|invalid model:|is not a valid model id|model not exist|model not found"),
    (ModelNotFound, "has been decommissioned|unknown model|no such model|model identifier is invalid"),
    (Auth, "api key not valid|api key expired|incorrect api key|invalid api key|organization has been disabled"),
];

/// Codes that outrank the status, though not a phrase.
const GENERAL_CODES: &Table = &[
    (RateLimited, "rate_limit_exceeded|rate_limit_error|ratelimitreached|slow_down|throttlingexception|1300"),
    (RateLimited, "resource_exhausted|rate_limited|too_many_requests"),
    (Auth, "failed_precondition|authentication|permission_denied|unauthenticated"),
    (Timeout, "timeout|timeout_error|deadline_exceeded|modeltimeoutexception"),
    (Server, "provider_unavailable"),
];

/// Types that servers derive from the status, so that they matter only where there is none.
const STATUS_NAMES: &Table = &[
    (Auth, "authentication_error|permission_error|accessdeniedexception"),
    (ModelNotFound, "not_found_error|not_found|notfounderror|resourcenotfoundexception"),
    (Overloaded, "unavailable|unavailable_error|service_unavailable_error|serviceunavailableexception"),
    (Timeout, "cancelled|request_timeout"),
    (Server, "server_error|api_error|server|internal"),
    (InvalidRequest, "invalid_request_error|invalid_request|invalid_argument|badrequesterror|validationexception"),
    (InvalidRequest, "invalid_image|invalid_image_format|invalid_base64_image|unsupported_parameter"),
    (InvalidRequest, "invalid_image_url|invalid_image_mode|image_too_large|image_too_small|image_parse_error"),
    (InvalidRequest, "image_file_too_large|unsupported_image_media_type|empty_image_file|image_file_not_found"),
    (InvalidRequest, "failed_to_download_image|data_residency_mismatch"),
];

/// `status` is the response's, or else the one that an error inside a success gives.
pub(super) fn kind(status: Option<u16>, error_body: &ErrorBody) -> ErrorKind {
    // Bedrock's throttling speaks of too many tokens, and inside a stream has no status to show that it means a rate.
    let is_throttled = error_body.codes.iter().any(|code| code == "throttlingexception");
    let status = if is_throttled { Some(429) } else { status };
    let by_code = |table: &Table| error_body.codes.iter().find_map(|code| find(table, |word| word == code));
    by_limit_source(status, &error_body.limit_source)
        .or_else(|| by_code(SPECIFIC_CODES))
        .or_else(|| (status == Some(413)).then_some(ContextLength))
        .or_else(|| (!error_body.is_page).then(|| by_phrase(status, &error_body.message.to_lowercase())).flatten())
        .or_else(|| by_code(GENERAL_CODES).filter(|_| status != Some(402)))
        .or_else(|| status.map(by_status))
        .or_else(|| by_code(STATUS_NAMES))
        .unwrap_or(Server)
}

/// Whether a code or type says that the quota is spent or that the model does not exist.
///
/// A status, a number or a message does not: gateways answer 404 to one request's image, and 402 to one that is too dear.
pub(super) fn holds_for_every_request(kind: ErrorKind, error_body: &ErrorBody) -> bool {
    let says_so = |code: &String| match code.as_str() {
        // A status in words, and a cap on the cost of one request.
        "payment_required" | "token_limit_exceeded" => false,
        // Anthropic and Google have one type for whatever is missing, and name it at the start of the message.
        "not_found_error" => kind == ModelNotFound && error_body.message.starts_with("model: "),
        "not_found" => kind == ModelNotFound && error_body.message.starts_with("models/"),
        code => code.parse::<u32>().is_err() && find(SPECIFIC_CODES, |word| word == code) == Some(kind),
    };
    matches!(kind, Quota | ModelNotFound) && error_body.codes.iter().any(says_so)
}

/// Whether the error is about signed or encrypted reasoning, as after a change of key or deployment.
pub(super) fn refuses_reasoning(error_body: &ErrorBody) -> bool {
    let text = [&error_body.message.to_lowercase(), " ", &error_body.codes.join(" ")].concat();
    let subjects = "encrypt|decrypt|signature|thinking block|`thinking`|redacted_thinking|reasoning item|'rs_|\
        reasoning_details|reasoningcontent|different conversation";
    subjects.split('|').any(|subject| text.contains(subject))
}

pub(super) fn is_loading(error_body: &ErrorBody) -> bool {
    let words = Words::new(&error_body.message.to_lowercase());
    words.has("model") && words.has("loading|being loaded|warming up")
}

fn find(table: &Table, matches: impl Fn(&str) -> bool) -> Option<ErrorKind> {
    table.iter().find(|(_, words)| words.split('|').any(&matches)).map(|(kind, _)| *kind)
}

fn by_limit_source(status: Option<u16>, source: &str) -> Option<ErrorKind> {
    match source {
        "" => None,
        "openrouter_in_flight_budget" => Some(RateLimited),
        _ => matches!(status, Some(402 | 403)).then_some(Quota),
    }
}

fn by_phrase(status: Option<u16>, text: &str) -> Option<ErrorKind> {
    let says = |phrases: &str| phrases.split('|').any(|phrase| text.contains(phrase));
    let has_no_allowance =
        text.split("limit: 0").skip(1).any(|rest| !rest.trim_start_matches('.').starts_with(char::is_numeric));
    let words = Words::new(text);
    match status {
        Some(401) => None,
        _ if says(SPENT) || words.says_quota_is_spent(status) => Some(Quota),
        None | Some(429) if has_no_allowance => Some(Quota),
        // One request is over the limit for a whole minute, so waiting cannot help.
        _ if says("request too large") => Some(ContextLength),
        None | Some(429 | 500..) if says(BUSY) => Some(Overloaded),
        // A rate limit's advice to send less is not about the context.
        Some(429) => None,
        Some(403) if says("request blocked:") => Some(ContentFilter),
        None if says("rate limit reached|rate limit exceeded|too many requests") => Some(RateLimited),
        _ if says("too many tokens, please wait") => Some(RateLimited),
        _ if says("expected maxlength") && !says("tool|name") => Some(ContextLength),
        _ if words.says_prompt_is_too_long() => Some(ContextLength),
        _ if says("model") && says("` does not exist|' not found|\" not found") => Some(ModelNotFound),
        _ => find(PHRASES, |phrase| text.contains(phrase)),
    }
}

fn by_status(status: u16) -> ErrorKind {
    match status {
        401 | 403 | 407 | 451 => Auth,
        402 => Quota,
        404 | 410 => ModelNotFound,
        408 | 499 | 504 | 522 | 524 => Timeout,
        429 => RateLimited,
        498 | 503 | 529 => Overloaded,
        409 | 421 | 423..=425 => Server,
        400..500 => InvalidRequest,
        _ => Server,
    }
}
