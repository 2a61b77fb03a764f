//! The names in spans and metrics: OpenTelemetry's for generative AI, which are not yet stable, and our own.

use crate::wire::{Reply, Stop};

// Read by the bridge from `tracing` to OpenTelemetry.
pub(super) const SPAN_NAME: &str = "otel.name";
pub(super) const SPAN_KIND: &str = "otel.kind";
pub(super) const SPAN_STATUS: &str = "otel.status_code";

pub(super) const ERROR_TYPE: &str = "error.type";
pub(super) const HTTP_STATUS: &str = "http.response.status_code";
pub(super) const SERVER_ADDRESS: &str = "server.address";
pub(super) const SERVER_PORT: &str = "server.port";
pub(super) const OPERATION: &str = "gen_ai.operation.name";
pub(super) const PROVIDER: &str = "gen_ai.provider.name";
pub(super) const REQUEST_MODEL: &str = "gen_ai.request.model";
pub(super) const MAX_TOKENS: &str = "gen_ai.request.max_tokens";
pub(super) const TEMPERATURE: &str = "gen_ai.request.temperature";
pub(super) const STREAM: &str = "gen_ai.request.stream";
pub(super) const OUTPUT_TYPE: &str = "gen_ai.output.type";
pub(super) const FINISH_REASONS: &str = "gen_ai.response.finish_reasons";
pub(super) const FIRST_CHUNK: &str = "gen_ai.response.time_to_first_chunk";
pub(super) const INPUT_TOKENS: &str = "gen_ai.usage.input_tokens";
pub(super) const OUTPUT_TOKENS: &str = "gen_ai.usage.output_tokens";
pub(super) const REASONING_TOKENS: &str = "gen_ai.usage.reasoning.output_tokens";
pub(super) const CACHE_READ_TOKENS: &str = "gen_ai.usage.cache_read.input_tokens";
pub(super) const CACHE_WRITE_TOKENS: &str = "gen_ai.usage.cache_write.input_tokens";
pub(super) const TOOL_NAME: &str = "gen_ai.tool.name";
pub(super) const TOOL_CALL_ID: &str = "gen_ai.tool.call.id";

// Content, which is left out unless asked for.
pub(super) const SYSTEM_INSTRUCTIONS: &str = "gen_ai.system_instructions";
pub(super) const INPUT_MESSAGES: &str = "gen_ai.input.messages";
pub(super) const OUTPUT_MESSAGES: &str = "gen_ai.output.messages";
pub(super) const TOOL_ARGUMENTS: &str = "gen_ai.tool.call.arguments";
pub(super) const TOOL_RESULT: &str = "gen_ai.tool.call.result";

pub(super) const FUNCTION: &str = "resilience.function";
pub(super) const TENANT: &str = "resilience.tenant";
pub(super) const LABELS: &str = "resilience.labels";
pub(super) const MODEL: &str = "resilience.model";
pub(super) const OUTCOME: &str = "resilience.outcome";
pub(super) const ATTEMPTS: &str = "resilience.attempts";
pub(super) const COST: &str = "resilience.cost";
pub(super) const REQUEST_ID: &str = "resilience.request_id";
pub(super) const ERROR_CODE: &str = "resilience.error_code";
pub(super) const SIDE_EFFECT: &str = "resilience.side_effect";

pub(super) const EXECUTE_TOOL: &str = "execute_tool";
/// Stands where an error's kind would, for the loser of a race.
pub(super) const ABANDONED: &str = "abandoned";

#[cfg(feature = "metrics")]
pub(super) mod metric {
    pub(crate) const REQUEST_DURATION: &str = "gen_ai.client.operation.duration";
    pub(crate) const FIRST_CHUNK: &str = "gen_ai.client.operation.time_to_first_chunk";
    pub(crate) const TOKEN_USAGE: &str = "gen_ai.client.token.usage";
    pub(crate) const CALLS: &str = "resilience.calls";
    pub(crate) const REPAIRED_CALLS: &str = "resilience.calls.repaired";
    pub(crate) const CALL_DURATION: &str = "resilience.call.duration";
    pub(crate) const FAILED_ATTEMPTS: &str = "resilience.attempts.failed";
    pub(crate) const SKIPPED_ATTEMPTS: &str = "resilience.attempts.skipped";
    pub(crate) const ATTEMPT_COST: &str = "resilience.attempt.cost";
    pub(crate) const TOOL_DURATION: &str = "resilience.tool.duration";
    pub(crate) const ALERTS: &str = "resilience.alerts";
    pub(crate) const HOOK_DROPS: &str = "resilience.hook.dropped";

    // Labels that no span has.
    pub(crate) const TOKEN_TYPE: &str = "gen_ai.token.type";
    pub(crate) const ALERT: &str = "resilience.alert";
    pub(crate) const HOOK: &str = "resilience.hook";
}

pub(super) fn operation(embeds: bool) -> &'static str {
    if embeds { "embeddings" } else { "chat" }
}

/// The conventions' name for a preset, where they have another.
pub(super) fn provider(preset: &str) -> &str {
    match preset {
        "azure" => "azure.ai.openai",
        "bedrock" => "aws.bedrock",
        "vertex" => "gcp.vertex_ai",
        "gemini" => "gcp.gemini",
        "mistral" => "mistral_ai",
        "xai" => "x_ai",
        other => other.strip_prefix("custom:").unwrap_or(other),
    }
}

pub(super) fn finish_reason(reply: &Reply) -> &'static str {
    match reply.stop {
        Stop::Done if reply.calls.is_empty() => "stop",
        Stop::Done => "tool_call",
        Stop::Length => "length",
        Stop::Filtered(_) => "content_filter",
    }
}
