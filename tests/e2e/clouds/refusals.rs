//! What the clouds' refusals teach.

use resilience_runtime::testing::Reply;
use resilience_runtime::{ErrorKind, Model, Policy, StructuredMode, ToolChoice};
use serde_json::json;

use super::{ARN, CLAUDE, NOVA, Oven, bedrock, on, pantry, vertex};

fn refusal(message: &str) -> Reply {
    let body = json!({ "message": message }).to_string();
    Reply::raw(400, "application/json", body).header("x-amzn-errortype", "ValidationException")
}

/// The model refuses every request that holds `part`. Two calls then take one request more than they would have.
async fn assert_learns(model: Model, policy: Policy, part: &'static str, message: &'static str) {
    let (client, fake) = on(model, []);
    fake.script_fn(move |request| match request.body() {
        body if body.contains(part) => refusal(message),
        body if body.contains("3 jars") => Reply::json(&json!({"degrees": 160})),
        _ => Reply::tool_call("pantry", json!({"item": "eggs"})),
    });
    for _ in 0..2 {
        let oven = client.call::<Oven>("Flan?").policy(policy.clone().retries(0)).tool::<pantry>().send().await;
        assert_eq!(oven.unwrap_or_else(|error| panic!("{message}: {error}")).value.degrees, 160);
    }
    assert_eq!(fake.hits(), 5, "{message}");
}

#[tokio::test(start_paused = true)]
async fn an_option_that_is_refused_is_left_out_from_then_on() {
    let (plain, strict) = (Policy::new, || bedrock(CLAUDE).structured(StructuredMode::Schema));
    let forced = || Policy::new().tool_choice(ToolChoice::Required);
    let effort = |name| bedrock(name).reasoning_effort("high");
    for (model, policy, part, message) in [
        (bedrock(ARN), plain().temperature(0.5), "temperature", "This model doesn't support the temperature field."),
        (bedrock(ARN), plain(), ":8192", "The maximum tokens you requested exceeds the model limit of 2048."),
        (bedrock(ARN), forced(), "toolChoice", "This model doesn't support the toolConfig.toolChoice.any field."),
        (effort(CLAUDE), forced(), "toolChoice", "Thinking may not be enabled when tool_choice forces tool use."),
        (effort(ARN), plain(), "effort", "This model doesn't support the outputConfig field."),
        (effort("qwen.q"), plain(), "reasoning_config", "extraneous key [reasoning_config] is not permitted"),
        (effort("anthropic.claude-9"), plain(), "adaptive", "adaptive thinking is not supported on this model"),
        (strict(), plain(), "textFormat", "output_config.format: Extra inputs are not permitted"),
        (strict(), plain(), "textFormat", "This model doesn't support the outputConfig.textFormat field."),
        (strict(), plain(), r#""strict":true"#, "tools.0.custom.strict: Extra inputs are not permitted"),
        (
            bedrock(NOVA).prompt_caching(true),
            plain(),
            "cachePoint",
            "Malformed input request: #/messages/0/content/0: extraneous key [cachePoint] is not permitted",
        ),
        (vertex("claude-9").prompt_caching(true), plain(), "cache_control", "cache_control is not supported"),
        (vertex("claude-9"), plain().temperature(0.5), "temperature", "`temperature` is deprecated for this model."),
    ] {
        assert_learns(model, policy, part, message).await;
    }
}

#[tokio::test(start_paused = true)]
async fn what_the_user_wrote_in_the_body_is_not_taken_back() {
    let model = bedrock(ARN).body_field("inferenceConfig", json!({"temperature": 0.5}));
    let (client, fake) = on(model, [refusal("This model doesn't support the temperature field.")]);
    assert_eq!(
        (client.call::<String>("hi").send().await.unwrap_err().kind(), fake.hits()),
        (ErrorKind::InvalidRequest, 1)
    );
}

#[tokio::test(start_paused = true)]
async fn a_model_that_needs_a_profile_says_so() {
    let (client, _) =
        on(bedrock(NOVA), [refusal("Invocation of model ID m with on-demand throughput isn’t supported.")]);
    assert!(client.call::<String>("hi").send().await.unwrap_err().to_string().contains("inference profile"));
}

#[tokio::test(start_paused = true)]
async fn claude_on_vertex_does_without_structured_outputs_where_an_organization_forbids_them() {
    let message = "Organization Policy constraint constraints/vertexai.allowedPartnerModelFeatures violated for \
                   `projects/1` attempting to use a disallowed feature structured_outputs for Partner model claude.";
    let body = json!([{ "error": { "code": 400, "message": message, "status": "FAILED_PRECONDITION" } }]).to_string();
    let (client, fake) = on(vertex("claude-sonnet-4-6"), []);
    fake.script_fn(move |request| match ["output_config", r#""strict":true"#].map(|it| request.body().contains(it)) {
        [false, false] => Reply::json(&json!({"degrees": 160})),
        _ => Reply::raw(400, "application/json", body.clone()),
    });
    for _ in 0..2 {
        assert_eq!(client.call::<Oven>("Flan?").tool::<pantry>().send().await.unwrap().value.degrees, 160);
    }
    assert_eq!(fake.hits(), 3);
}
