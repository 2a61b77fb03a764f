//! Kinds, hints and request ids. The `.jsonl` files are synthetic: reconstructed replies, model-labelled.

use std::time::Duration;

use resilience_policy::is_transient;

use super::*;
use crate::types::Origin;

fn headers<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> HeaderMap {
    pairs.into_iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
}

fn fail(api: Api, status: u16, headers: &HeaderMap, body: &str) -> Failure {
    match drive(&mut decoder(api, status, headers), body.as_bytes().chunks(13)) {
        Ok(Reply { stop: Stop::Filtered(why), .. }) => Failure::new(ErrorKind::ContentFilter, why),
        read => read.expect_err(body),
    }
}

#[test]
fn known_errors_get_their_kind_and_hint_on_every_protocol() {
    let mut failed = String::new();
    for line in include_str!("provider-errors.jsonl").lines().chain(include_str!("more-errors.jsonl").lines()) {
        let row: Value = serde_json::from_str(line).unwrap();
        let headers =
            headers(row["headers"].as_object().unwrap().iter().map(|(name, value)| (&**name, value.as_str().unwrap())));
        let (status, body) = (row["status"].as_u64().unwrap() as u16, row["body"].as_str().unwrap());
        let apis = if body.contains("promptFeedback") { &[Api::Gemini][..] } else { &APIS };
        for api in apis {
            let failure = fail(*api, status, &headers, body);
            let retry = is_transient(failure.kind) && !failure.no_retry;
            let found = json!([failure.kind.as_str(), retry, failure.hint.map(|hint| hint.as_millis())]);
            if found != json!([row["kind"], row["retry"], row["wait_ms"]]) {
                failed += &format!("{} on {api:?}: {found}\n", row["id"]);
            }
        }
    }
    assert!(failed.is_empty(), "{failed}");
}

#[test]
fn codes_outrank_phrases_which_outrank_the_status() {
    let cases = [
        (429, "project_spend_limit_exceeded", "", "quota"),
        (400, "blocked_api_access", "", "quota"),
        (400, "", "You have reached your specified API usage limits.", "quota"),
        (429, "", "Your project has exceeded its monthly spending cap.", "quota"),
        (429, "", "You exceeded your current quota, limit: 0.5", "rate_limited"),
        (429, "", "Too many tokens; reduce the length of the messages.", "rate_limited"),
        (429, "resource_unavailable", "", "overloaded"),
        (403, "model_not_found", "", "model_not_found"),
        (400, "", "Invalid model name passed in model=x", "model_not_found"),
        (400, "", "Incorrect API key provided", "auth"),
        (400, "FAILED_PRECONDITION", "User location is not supported", "auth"),
        (400, "", "Content Exists Risk", "content_filter"),
        (500, "", "litellm.ContextWindowExceededError: too long", "context_length"),
        (400, "3051", "", "context_length"),
        (400, "json_validate_failed", "", "server"),
        (400, "", "`timeout` and `quota` are not known fields", "invalid_request"),
        (409, "", "", "server"),
        (524, "", "", "timeout"),
    ];
    for (status, code, message, kind) in cases {
        let outside = json!({ "error": { "code": code, "message": message } }).to_string();
        let inside = events(&[json!({ "error": { "code": status, "type": code, "message": message } })]);
        for api in APIS {
            assert_eq!(fail(api, status, &HeaderMap::new(), &outside).kind.as_str(), kind, "{outside}");
            assert_eq!(fail(api, 200, &HeaderMap::new(), &inside).kind.as_str(), kind, "{inside}");
        }
    }
}

#[test]
fn errors_are_found_wherever_a_stream_puts_them() {
    let cases = [
        ("event: error\ndata: Overloaded\n\n", "overloaded"),
        ("error: {\"code\":400,\"type\":\"exceed_context_size_error\"}\n\n", "context_length"),
        ("data: {\"type\":\"error\",\"code\":\"insufficient_quota\",\"message\":\"m\"}\n\n", "quota"),
        ("data: {\"object\":\"error\",\"message\":\"m\",\"code\":401}\n\n", "auth"),
        ("data: {\"error\":\"server busy\"}\n\n", "overloaded"),
        ("data: {\"x_groq\":{\"error\":\"over capacity\"}}\n\n", "overloaded"),
        ("data: {\"error\":{\"code\":400,\"metadata\":{\"error_type\":\"invalid_prompt\"}}}\n\n", "invalid_request"),
        ("{\n\"error\": {\n\"message\": \"}\",\n\"code\": 429\n}\n}\n", "rate_limited"),
    ];
    for (api, (error, kind)) in APIS.into_iter().flat_map(|api| cases.map(|case| (api, case))) {
        let after_output = if ["auth", "invalid_request"].contains(&kind) { "server" } else { kind };
        for (text, kind) in [("", kind), ("half", after_output)] {
            let stream = events(&[text_event(api, text)]) + error;
            let failure = decoder(api, 200, &HeaderMap::new()).feed(stream.as_bytes()).expect_err(error);
            assert_eq!(failure.kind.as_str(), kind, "{api:?} {error}");
        }
    }
}

#[test]
fn hints_come_from_the_most_exact_source() {
    let spent = |name| (name, "0");
    let hint = |pairs: &[(&str, &str)], message: &str| {
        let headers = headers(pairs.iter().copied().chain([("date", "Tue, 01 Dec 2026 12:00:00 GMT")]));
        fail(Api::Chat, 429, &headers, message).hint.map(|hint| hint.as_millis())
    };
    assert_eq!(hint(&[("retry-after-ms", "NaN"), ("retry-after", "1.5")], "try again in 9s"), Some(1500));
    assert_eq!(hint(&[("retry-after", "0")], "Please try again in 1m26.4s. Thanks"), Some(86_400));
    assert_eq!(hint(&[], "Please retry after 86400 seconds."), Some(86_400_000));
    assert_eq!(hint(&[("retry-after", "1e300")], ""), Some(Duration::from_hours(72).as_millis()));
    for useless in ["-1", "inf", "soon", "Tue, 01 Dec 2026 11:00:00 GMT"] {
        assert_eq!(hint(&[("retry-after", useless)], "try again in a while"), None);
    }
    let reset = ("x-ratelimit-reset-tokens", "6m0s");
    assert_eq!(hint(&[reset, spent("x-ratelimit-remaining-tokens")], ""), Some(360_000));
    assert_eq!(hint(&[reset, spent("x-ratelimit-remaining-requests")], ""), None);
    let reset = ("anthropic-ratelimit-tokens-reset", "2026-12-01T12:01:00Z");
    assert_eq!(hint(&[reset, spent("anthropic-ratelimit-tokens-remaining")], ""), Some(60_000));
    assert_eq!(hint(&[("x-ratelimit-reset", "1796126410000"), spent("x-ratelimit-remaining")], ""), Some(10_000));
}

#[test]
fn a_provider_or_a_redirect_can_forbid_a_retry() {
    assert!(fail(Api::Chat, 500, &headers([("x-should-retry", "false")]), "").no_retry);
    assert_eq!(fail(Api::Chat, 400, &headers([("x-should-retry", "true")]), "").kind, ErrorKind::Server);
    let redirect = fail(Api::Chat, 307, &HeaderMap::new(), "");
    assert!(redirect.kind == ErrorKind::Server && redirect.no_retry && redirect.message.contains("base_url"));
}

#[test]
fn a_message_has_the_status_and_a_bounded_excerpt() {
    let cut_off = fail(Api::Chat, 503, &HeaderMap::new(), r#"{"error":"#);
    assert_eq!((cut_off.kind, &*cut_off.message), (ErrorKind::Overloaded, r#"HTTP 503: {"error":"#));
    let long = fail(Api::Chat, 400, &HeaderMap::new(), &json!({ "detail": "é\n".repeat(90_000) }).to_string()).message;
    assert!(long.starts_with("HTTP 400: é é") && long.chars().count() < 2100);
}

#[test]
fn a_request_id_survives_a_failure() {
    let id = |headers: HeaderMap| {
        let mut decoder = decoder(Api::Anthropic, 500, &headers);
        drive(&mut decoder, [&br#"{"error":{"message":"m"},"request_id":"body"}"#[..]]).unwrap_err();
        decoder.take_request_id()
    };
    assert_eq!(id(headers([("x-litellm-call-id", "gateway"), ("request-id", "own")])).as_deref(), Some("own"));
    assert_eq!(id(HeaderMap::new()).as_deref(), Some("body"));
}

#[test]
fn only_a_code_or_type_speaks_for_the_whole_account() {
    let cases = [
        (429, json!({ "code": "insufficient_quota" }), "quota", Origin::Account),
        (400, json!({ "type": "billing_error" }), "quota", Origin::Account),
        (404, json!({ "code": "DeploymentNotFound" }), "model_not_found", Origin::Account),
        (404, json!({ "type": "not_found_error", "message": "model: m" }), "model_not_found", Origin::Account),
        (404, json!({ "type": "not_found_error", "message": "No such file" }), "model_not_found", Origin::Request),
        (404, json!({ "code": 404, "message": "No endpoint takes images" }), "model_not_found", Origin::Request),
        (400, json!({ "code": "1500" }), "model_not_found", Origin::Request),
        (402, json!({ "code": 402, "type": "payment_required" }), "quota", Origin::Request),
        (400, json!({ "message": "Your credit balance is too low" }), "quota", Origin::Request),
        (407, json!({}), "auth", Origin::ThisProcess),
    ];
    for (status, error, kind, origin) in cases {
        let failure = fail(Api::Chat, status, &HeaderMap::new(), &json!({ "error": error }).to_string());
        assert_eq!((failure.kind.as_str(), failure.origin), (kind, origin), "{error}");
    }
}

#[test]
fn a_code_is_kept_only_if_it_can_hold_neither_prose_nor_a_key() {
    let kept = |code: &str| {
        let body = json!({ "error": { "code": code, "type": "fallback_type" } }).to_string();
        fail(Api::Chat, 400, &HeaderMap::new(), &body).code.unwrap()
    };
    for code in ["invalid_value", "RESOURCE_EXHAUSTED", "ResponsibleAIPolicyViolation", "3051"] {
        assert_eq!(&*kept(code), code);
    }
    let keys = ["sk-abc", "gsk_a1b2c3", "qWeRtYuIoPaSdFgH", "abcdefabcdefabcdefabcdef", "4111111111111111"];
    for code in keys.into_iter().chain(["400", "my secret", "the_patient_has_had_a_bad_week", "a\u{1b}b"]) {
        assert_eq!(&*kept(code), "fallback_type", "{code}");
    }
}

#[test]
fn a_cdns_refusal_is_no_bad_key() {
    let cdn = headers([("server", "cloudflare")]);
    for (headers, body) in
        [(&HeaderMap::new(), "<html><title>Access denied</title></html>"), (&cdn, "error code: 1020")]
    {
        let failure = fail(Api::Chat, 403, headers, body);
        assert_eq!((failure.kind, failure.no_retry), (ErrorKind::Server, true), "{body}");
    }
    assert_eq!(fail(Api::Chat, 403, &cdn, r#"{"error":{"message":"Not allowed."}}"#).kind, ErrorKind::Auth);
    assert_eq!(fail(Api::Chat, 403, &HeaderMap::new(), "Forbidden").kind, ErrorKind::Auth);
    assert_eq!(fail(Api::Chat, 401, &cdn, "<html></html>").kind, ErrorKind::Auth);
}
