//! Usage as OpenAI's three endpoints, and the servers that copy them, report it.

use serde::Deserialize;

use super::fields::{Count, Raw, optional};
use crate::types::Usage;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Counts<'a> {
    prompt_tokens: Count,
    input_tokens: Count,
    completion_tokens: Count,
    output_tokens: Count,
    total_tokens: Count,
    prompt_cache_hit_tokens: Count,
    #[serde(borrow)]
    prompt_tokens_details: Raw<'a>,
    input_tokens_details: Raw<'a>,
    completion_tokens_details: Raw<'a>,
    output_tokens_details: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    cached_tokens: Count,
    cache_write_tokens: Count,
    reasoning_tokens: Count,
}

/// Replaces `usage`, unless the report counts nothing.
pub(super) fn read(raw: Raw<'_>, usage: &mut Usage) {
    let Some(counts) = optional::<Counts<'_>>(raw) else { return };
    let input: Details = optional(counts.prompt_tokens_details.or(counts.input_tokens_details)).unwrap_or_default();
    let output: Details =
        optional(counts.completion_tokens_details.or(counts.output_tokens_details)).unwrap_or_default();
    let mut reported = Usage {
        input_tokens: counts.prompt_tokens.0.or(counts.input_tokens.0).unwrap_or(0),
        output_tokens: counts.completion_tokens.0.or(counts.output_tokens.0).unwrap_or(0),
        cached_tokens: input.cached_tokens.0.or(counts.prompt_cache_hit_tokens.0).unwrap_or(0),
        cache_write_tokens: input.cache_write_tokens.or_zero(),
        reasoning_tokens: output.reasoning_tokens.or_zero(),
    };
    // xAI leaves reasoning out of the completion, which shows in the total.
    let with_reasoning = reported.output_tokens.saturating_add(reported.reasoning_tokens);
    if counts.total_tokens.0 == reported.input_tokens.checked_add(with_reasoning) {
        reported.output_tokens = with_reasoning;
    }
    if reported != Usage::default() {
        *usage = reported;
    }
}
