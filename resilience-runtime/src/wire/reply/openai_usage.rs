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
    cached_tokens: Count,
    num_cached_tokens: Count,
    cached_prompt_tokens: Count,
    cached_input_tokens: Count,
    cached_content_token_count: Count,
    #[serde(rename = "cacheReadInputTokens")]
    bedrock_cache_read: Count,
    #[serde(rename = "cacheWriteInputTokens")]
    bedrock_cache_write: Count,
    cache_read_tokens: Count,
    cache_read_input_tokens: Count,
    cache_write_tokens: Count,
    cache_write_input_tokens: Count,
    cache_creation_tokens: Count,
    cache_creation_input_tokens: Count,
    #[serde(borrow)]
    prompt_tokens_details: Raw<'a>,
    prompt_token_details: Raw<'a>,
    input_tokens_details: Raw<'a>,
    completion_tokens_details: Raw<'a>,
    output_tokens_details: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    cached_tokens: Count,
    cache_read_tokens: Count,
    cache_read_input_tokens: Count,
    cache_write_tokens: Count,
    cache_creation_tokens: Count,
    cache_creation_input_tokens: Count,
    reasoning_tokens: Count,
}

/// Replaces `usage`, unless the report counts nothing.
pub(super) fn read(raw: Raw<'_>, usage: &mut Usage) {
    let Some(counts) = optional::<Counts<'_>>(raw) else { return };
    let input = counts.prompt_tokens_details.or(counts.input_tokens_details).or(counts.prompt_token_details);
    let input: Details = optional(input).unwrap_or_default();
    let output: Details =
        optional(counts.completion_tokens_details.or(counts.output_tokens_details)).unwrap_or_default();
    let mut reported = Usage {
        input_tokens: counts.prompt_tokens.0.or(counts.input_tokens.0).unwrap_or(0),
        output_tokens: counts.completion_tokens.0.or(counts.output_tokens.0).unwrap_or(0),
        cached_tokens: largest([
            input.cached_tokens,
            input.cache_read_tokens,
            input.cache_read_input_tokens,
            counts.prompt_cache_hit_tokens,
            counts.cached_tokens,
            counts.num_cached_tokens,
            counts.cached_prompt_tokens,
            counts.cached_input_tokens,
            counts.cached_content_token_count,
            counts.bedrock_cache_read,
            counts.cache_read_tokens,
            counts.cache_read_input_tokens,
        ]),
        cache_write_tokens: largest([
            input.cache_write_tokens,
            input.cache_creation_tokens,
            input.cache_creation_input_tokens,
            counts.cache_write_tokens,
            counts.bedrock_cache_write,
            counts.cache_write_input_tokens,
            counts.cache_creation_tokens,
            counts.cache_creation_input_tokens,
        ]),
        reasoning_tokens: output.reasoning_tokens.or_zero(),
    };
    // xAI leaves reasoning out of the completion, which shows in the total.
    let with_reasoning = reported.output_tokens.saturating_add(reported.reasoning_tokens);
    if counts.total_tokens.0 == reported.input_tokens.checked_add(with_reasoning) {
        reported.output_tokens = with_reasoning;
    }
    // A gateway that passes on Anthropic's counts leaves the cache out of the input, which shows in the sums.
    let cached = reported.cached_tokens.saturating_add(reported.cache_write_tokens);
    let with_cached = reported.input_tokens.saturating_add(cached);
    if cached > reported.input_tokens || counts.total_tokens.0 == with_cached.checked_add(reported.output_tokens) {
        // Some leave out only what was written to it.
        let has_reads = reported.cached_tokens <= reported.input_tokens
            && input.cached_tokens.or_zero() > 0
            && counts.total_tokens.0 != with_cached.checked_add(reported.output_tokens);
        reported.input_tokens = with_cached - if has_reads { reported.cached_tokens } else { 0 };
    }
    if reported != Usage::default() {
        *usage = reported;
    }
}

/// Gateways give one count under several names, and zero under some of them.
fn largest<const N: usize>(counts: [Count; N]) -> u64 {
    counts.into_iter().map(Count::or_zero).max().unwrap_or(0)
}
