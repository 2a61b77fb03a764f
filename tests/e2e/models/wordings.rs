//! Refusals in many wordings. They are model-written, after the forms that vendors, gateways and validators use.

use resilience_runtime::ErrorKind;

use super::*;

/// Each message is given while the field at `path` is as it was first sent. The second request must have `then` there.
async fn adapts(model: &str, table: &str, defaults: &str, path: &'static str, then: Value, messages: &[&str]) {
    for message in messages {
        let kitchen = Kitchen::new(&format!("{model}/quince-7"), table, defaults);
        let uses_tool = path.starts_with("/tools") || message.contains("Function");
        let ask = async || if uses_tool { kitchen.ask_with_tool().await } else { kitchen.ask().await };
        kitchen.a.script([refusal(message), answer()]);
        ask().await.unwrap_or_else(|error| panic!("{message}: {error}"));
        ask().await.unwrap();
        let sent: Vec<_> =
            kitchen.a.requests().iter().map(|it| it.json().pointer(path).cloned().unwrap_or_default()).collect();
        assert!(sent[0] != then && sent[1..] == [then.clone(), then.clone()], "{message}: {sent:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_temperature_is_left_out_or_lowered() {
    let messages = [
        "temperature: not allowed here",
        "This is a reasoning model. It takes no temperature.",
        "Thinking is on for quince-7-thinking. The temperature must then be 1.",
        "POST /v1/messages failed: temperature is not accepted",
        "Schema validation failed: temperature is not allowed",
        "Requests with tools cannot set temperature",
        "Sampling parameters cannot be set on this model.",
        "The request is invalid. Only the default Temperature works with reasoning.",
        "litellm.UnsupportedParamsError: quince does not support parameters: ['temperature'], for model=quince-7",
        "When thinking is on, `temperature` has to be 1.",
        "Invalid input: temperature must be omitted",
        r#"{"error":{"message":"That is not supported with this model.","param":"temperature"}}"#,
        r#"{"detail":[{"type":"extra_forbidden","loc":["body","temperature"],"msg":"Extra inputs are not permitted"}]}"#,
        r#"{"error":{"message":"Provider returned error","metadata":{"raw":"{\"message\":\"temperature is fixed\"}"}}}"#,
    ];
    adapts("openai", "reasoning_effort = 'low'", "temperature = 0.2", "/temperature", Value::Null, &messages).await;
    adapts("xai", "", "temperature = 1.8", "/temperature", json!(1.0), &["temperature must be between 0 and 1"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_token_limit_is_moved_into_range_or_renamed() {
    let too_high = [
        "max_tokens is too large: 20000. This model supports at most 8192 completion tokens, whereas you provided 20000.",
        "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]",
        "Error code: 400 - the maximum tokens you requested exceeds the model limit of 8,192.",
        "`max_tokens` must be less than or equal to `8192`, which is less than the `context_window` of quince-7-2026",
        "maxOutputTokens is 20000 but the supported range is from 1 (inclusive) to 8193 (exclusive).",
        "max_tokens must be in 1-8192",
        "The output limit of this model is 8192 tokens",
        "max_tokens is too high for this model",
        r#"{"detail":[{"loc":["body","max_tokens"],"msg":"Input should be less than or equal to 8192","input":20000}]}"#,
    ];
    adapts("groq", "", "max_tokens = 20000", "/max_tokens", json!(8192), &too_high).await;
    let too_low = ["max_tokens must be at least 32", "max_tokens: should be greater than 31"];
    adapts("groq", "", "max_tokens = 20", "/max_tokens", json!(32), &too_low).await;
    let renamed = [
        "Unrecognized request argument supplied: max_tokens",
        "Send max_completion_tokens, not max_tokens.",
        "max_tokens is deprecated as of build 312.",
    ];
    adapts("groq", "", "max_tokens = 500", "/max_completion_tokens", json!(500), &renamed).await;
}

#[tokio::test(start_paused = true)]
async fn an_effort_becomes_the_nearest_or_is_left_out() {
    let none = [
        "reasoning_effort must be one of low, medium or high",
        "'none' is not a valid reasoning effort.",
        "Reasoning is mandatory for this endpoint and cannot be disabled.",
    ];
    adapts("xai", "reasoning_effort = 'none'", "", "/reasoning_effort", json!("low"), &none).await;
    let xhigh = ["Effort 'xhigh' is unavailable.", "Invalid reasoning.effort. Expected 'low' | 'medium' | 'high'"];
    adapts("openai", "reasoning_effort = 'xhigh'", "", "/reasoning/effort", json!("high"), &xhigh).await;
    let no_field =
        ["Model quince-7 does not support parameter reasoningEffort.", "\"quince-7\" does not support thinking"];
    adapts("xai", "reasoning_effort = 'low'", "", "/reasoning_effort", Value::Null, &no_field).await;
    let advice = ["reasoning_effort is not supported, use temperature instead"];
    adapts("xai", "reasoning_effort = 'low'", "temperature = 0.2", "/reasoning_effort", Value::Null, &advice).await;
    let tools = ["Function tools with reasoning_effort are not supported on this endpoint. Set it to 'none'."];
    adapts("azure", "", "", "/reasoning_effort", json!("none"), &tools).await;
}

#[tokio::test(start_paused = true)]
async fn thinking_is_asked_for_in_another_mode() {
    let adaptive = ["thinking.type: Input should be 'enabled' or 'disabled'", "Adaptive mode is for newer models."];
    adapts("anthropic", "reasoning_effort = 'high'", "", "/thinking/type", json!("enabled"), &adaptive).await;
    adapts("anthropic", "reasoning_effort = 'none'", "", "/thinking", Value::Null, &["Thinking cannot be turned off."])
        .await;
    let level = "/generationConfig/thinkingConfig/thinkingLevel";
    adapts("gemini", "reasoning_effort = 'none'", "", level, json!("LOW"), &["thinking_budget cannot be 0"]).await;
    adapts("gemini", "reasoning_effort = 'low'", "", level, Value::Null, &["Thinking level is not supported."]).await;
}

#[tokio::test(start_paused = true)]
async fn a_schema_moves_and_the_librarys_other_fields_go() {
    let json_mode = [
        "json_schema is not available for this model",
        "Invalid schema for response_format 'output': 'temperature' is not a keyword.",
    ];
    adapts("xai", "", "temperature = 0.2", "/response_format/type", json!("json_object"), &json_mode).await;
    let no_format = ["Unknown parameter: response_format", "This model has no structured outputs."];
    adapts("xai", "", "", "/response_format", Value::Null, &no_format).await;
    let with_tools = ["Function calling with a response mime type: 'application/json' is unsupported"];
    adapts("gemini", "", "", "/generationConfig/responseMimeType", Value::Null, &with_tools).await;
    adapts("anthropic", "", "", "/output_config", Value::Null, &["output_config: Extra inputs are not permitted"])
        .await;
    let strict = ["tools.0.custom.strict: Extra inputs are not permitted", "Strict tools are not offered here."];
    adapts("anthropic", "", "", "/tools/0/strict", Value::Null, &strict).await;
    adapts("vllm", "", "", "/stream_options", Value::Null, &["include_usage is unknown"]).await;
    let caching = ["system.0.cache_control: Extra inputs are not permitted"];
    adapts("anthropic", "prompt_caching = true", "", "/cache_control", Value::Null, &caching).await;
}

#[tokio::test(start_paused = true)]
async fn what_the_caller_wrote_is_refused_after_one_request() {
    for (table, message) in [
        ("", "messages[0].content: 'temperature' is no type of part"),
        ("", "messages.1.content.0.thinking: Field required"),
        ("", "Cannot process 'Which oven temperature suits a flan?'"),
        ("", "The image is larger than max_tokens allows"),
        ("", "Invalid schema for function 'read_dial': in context ('properties', 'temperature'), a type is missing."),
        ("", "Invalid schema for function 'read_dial': in strict mode, every property is required."),
        ("", "tools[0].function.parameters: JSON schema is invalid"),
        ("", "The tool `set_temperature` has an illegal name"),
        ("", "This model does not support tools."),
        ("", "Unsupported parameter: 'top_k'."),
        ("", "Bad request"),
        ("", "Property 'temperature' of function 'read_dial' has no type"),
        ("", "Tool call arguments must be a valid JSON object"),
        ("", "Unsupported MIME type: application/zip"),
        ("", "Missing reasoning_content in the assistant message at index 2"),
        ("", "The user message has an invalid text format"),
        ("", "Roles in messages must alternate. See the guide to thinking."),
        ("", "Unsupported parameter: 'tools'. Supported parameters: temperature, max_tokens."),
        ("", "max_tokens must be at most 1200, which is what this conversation has left"),
        ("body = { top_k = 3 }", "top_k is not supported, use temperature instead"),
        ("body = { top_k = 3 }", "unknown field `top_k`, expected one of `temperature`, `max_tokens`"),
        ("", r#"{"error":{"message":"'temperature' is not allowed","param":"input[0].content"}}"#),
        ("", r#"{"detail":[{"loc":["body","messages",0],"msg":"Bad","input":{"temperature":0.2}}]}"#),
        ("body = { top_p = 0.9 }", "top_p is not supported. Use temperature alone."),
        ("body = { max_output_tokens = 9000 }", "max_output_tokens must be at most 4096"),
        ("body = { reasoning = { effort = 'max' } }", "Unsupported reasoning.effort: 'max'"),
        ("body = { reasoning = { summary = 'auto' } }", "You must be verified to get reasoning summaries."),
    ] {
        let table = format!("reasoning_effort = 'low'\n{table}");
        let kitchen =
            Kitchen::new("openai/quince-7", &table, "temperature = 0.2\nmax_tokens = 5000").refusing(|_| true, message);
        let kind = kitchen.ask_with_tool().await.map(|answer| answer.report).map_err(|error| error.kind());
        assert_eq!(kitchen.a.hits(), 1, "{message}");
        assert!(matches!(kind, Err(ErrorKind::InvalidRequest)) || message.contains("image"), "{message}: {kind:?}");
    }
}
