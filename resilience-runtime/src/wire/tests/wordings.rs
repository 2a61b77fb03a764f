//! Errors that only their wording tells apart. The sentences are synthetic, and model-labelled.

use super::*;

fn check(kind: &str, cases: &[(u16, &str)]) {
    let is_misread = |(status, message): &&(u16, &str)| {
        let body = json!({ "error": { "message": message } }).to_string();
        drive(&mut decoder(Api::Chat, *status, &HeaderMap::new()), [body.as_bytes()]).unwrap_err().kind.as_str() != kind
    };
    let misread: Vec<_> = cases.iter().filter(is_misread).collect();
    assert!(misread.is_empty(), "not {kind}: {misread:#?}");
}

#[test]
fn a_spent_quota_is_recognised_in_any_words() {
    check(
        "quota",
        &[
            (403, "Key limit exceeded (total limit)."),
            (403, "Your team has either used all available credits or reached its monthly spending limit."),
            (403, "The free quota of this account has been used up."),
            (403, "Sorry, your account balance is insufficient"),
            (403, "You don't have enough funds for this request."),
            (400, "Access denied: the account is in arrears."),
            (400, "ExceededBudget: User=7 over budget."),
            (429, "You have run out of credits. Top up to go on."),
            (429, "Your organization has hit its spend cap."),
            (429, "Too many tokens per day, please wait before trying again."),
            (429, "Monthly request limit reached."),
            (429, "No credits remaining."),
            (429, "You have exhausted your monthly token allotment"),
            (403, "Your free tier has been exhausted"),
            (400, "Your prepaid tokens are used up"),
            (400, "Account has been suspended due to unpaid invoices"),
            (429, "账户余额不足"),
        ],
    );
}

#[test]
fn an_overlong_prompt_is_recognised_in_any_words() {
    check(
        "context_length",
        &[
            (400, "Input length 900 exceeds the maximum allowed input length of 800 tokens."),
            (400, "Too many input tokens. Max input tokens: 8192, request input token count: 9000"),
            (400, "Input is too long for requested model."),
            (400, "The conversation does not fit in the context window."),
            (400, "Your request exceeded model token limit: 8192"),
            (400, "The decoder prompt (length 5000) is longer than the maximum model length of 4096."),
            (400, "Please reduce the length of the messages or completion."),
            (400, "Total tokens 9000 are over the limit of 8000"),
            (400, "Range of input length should be [1, 30720]"),
            (400, "The prompt has 9000 tokens. The limit is 8000."),
            (400, "messages.0.content.1.image.source.base64: image exceeds 5 MB maximum"),
            (422, "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096."),
            (500, "input is too large to process. increase the physical batch size"),
            (500, "Context size has been exceeded."),
            (400, "Context overflow"),
            (400, "The conversation no longer fits"),
        ],
    );
}

#[test]
fn errors_that_share_their_words_keep_their_kinds() {
    check(
        "auth",
        &[
            (403, "Insufficient permissions to read this project's budget."),
            (403, "This API requires a quota project, which is not set."),
            (403, "Your plan does not include this model."),
            (403, "The key has expired."),
        ],
    );
    check(
        "rate_limited",
        &[
            (429, "Your budget of 6000 tokens per minute is exhausted."),
            (429, "Quota exceeded for online_prediction_requests_per_base_model. Please submit a quota increase."),
            (429, "Rate limit exceeded. Add 10 credits to raise your daily limit, once it is reached."),
            (429, "Input token limit exceeded: 30000 TPM."),
            (429, "Too many tokens, please wait before trying again."),
        ],
    );
    check(
        "invalid_request",
        &[
            (400, "max_tokens is too large: 90000. This model supports at most 16384 completion tokens."),
            (400, "Invalid request: max_tokens: 90000 > 64000, the maximum allowed number of output tokens"),
            (400, "The thinking budget exceeds max_tokens."),
            (400, "Invalid 'messages[1].tool_calls[0].id': string too long."),
            (400, "Invalid request: the tool's description is too long."),
            (400, "Text content must have a length greater than 0."),
            (422, "max_tokens: Input should be less than or equal to 4096"),
        ],
    );
    check("server", &[(500, "context deadline exceeded"), (500, "CUDA ran out of memory")]);
}
