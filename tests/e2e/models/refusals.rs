//! What adapting to a refusal costs, and whom it affects.

use resilience_runtime::{Adaptation, ErrorKind};

use super::*;
use crate::rig::{ms, story};

const NO_TEMPERATURE: &str = "This model takes no temperature.";

fn cold() -> Kitchen {
    Kitchen::new("openai/quince-7", "", "temperature = 0.2").refusing(|sent| sent["temperature"] == 0.2, NO_TEMPERATURE)
}

#[tokio::test(start_paused = true)]
async fn hundreds_of_calls_that_meet_one_refusal_use_no_retry_and_open_no_breaker() {
    let kitchen = cold();
    kitchen.a.script_fn(|request| match request.json().get("temperature") {
        Some(_) => refusal(NO_TEMPERATURE).after(ms(fastrand::u64(1..500))),
        None => answer().after(ms(20_000)),
    });
    for result in futures_util::future::join_all((0..500).map(|_| kitchen.ask())).await {
        assert_eq!(story(&result.unwrap().report), ["a:invalid_request", "a:ok"]);
    }
    assert_eq!(story(&kitchen.ask().await.unwrap().report), ["a:ok"]);
    assert_eq!((kitchen.a.hits(), kitchen.b.hits()), (1001, 0));
    assert_eq!(kitchen.alerts().await, [AlertKind::RequestAdapted]);
}

#[tokio::test(start_paused = true)]
async fn a_fallback_that_refuses_an_option_answers_in_the_outage() {
    let kitchen = cold();
    kitchen.b.script([Reply::status(503)]);
    let report = kitchen.ask_under(Policy::new().model("b").fallback(["a"])).await.unwrap().report;
    assert_eq!(story(&report), ["b:overloaded", "a:invalid_request", "a:ok"]);
    assert_eq!(kitchen.alerts().await, [AlertKind::RequestAdapted]);
}

#[tokio::test(start_paused = true)]
async fn a_step_adapts_twice_and_the_next_call_goes_on_from_there() {
    let kitchen = Kitchen::new("compatible/quince-7", "reasoning_effort = 'low'", "temperature = 0.2");
    kitchen.a.script_fn(|request| {
        let refused = ["temperature", "stream_options", "reasoning_effort"]
            .into_iter()
            .find(|it| request.json().get(it).is_some());
        refused.map_or_else(answer, |field| refusal(&format!("Unknown field: {field}")))
    });
    assert_eq!((kitchen.ask().await.unwrap_err().kind(), kitchen.a.hits()), (ErrorKind::InvalidRequest, 3));
    assert_eq!(story(&kitchen.ask().await.unwrap().report), ["a:invalid_request", "a:ok"]);
}

#[tokio::test(start_paused = true)]
async fn a_change_that_did_not_help_is_forgotten() {
    let kitchen = cold().refusing(|_| true, NO_TEMPERATURE);
    assert_eq!((kitchen.ask().await.unwrap_err().kind(), kitchen.a.hits()), (ErrorKind::InvalidRequest, 2));
    kitchen.a.script([answer()]);
    kitchen.ask().await.unwrap();
    assert_eq!(kitchen.last().json()["temperature"], 0.2);
    assert_eq!(kitchen.alerts().await, []);
}

#[tokio::test(start_paused = true)]
async fn a_schema_that_is_too_large_moves_into_the_prompt_alone_and_is_still_enforced() {
    let kitchen = Kitchen::new("anthropic/claude-haiku-5-5", "", "repairs = 0\nfallback_on = []")
        .refusing(|sent| sent["output_config"].to_string().contains("degrees"), "Schema is too complex.");
    let report = kitchen.ask().await.unwrap().report;
    assert!(report.attempts[1].adaptations.contains(Adaptation::SchemaInPrompt));
    assert!(kitchen.last().json()["system"].as_str().unwrap().contains("degrees"));

    kitchen.a.script([Reply::json(&json!({ "degrees": 900 })), Reply::json(&json!({ "value": true }))]);
    assert_eq!(story(&kitchen.ask().await.unwrap().report), ["a:invalid_output", "b:ok"]);
    _ = kitchen.client.call::<bool>(PROMPT).send().await;
    assert!(kitchen.last().json()["output_config"]["format"].is_object());
}

#[tokio::test(start_paused = true)]
async fn reasoning_that_is_not_taken_back_is_left_out_of_that_conversation_only() {
    let kitchen = Kitchen::new("anthropic/claude-haiku-5-5", "adapt = false\nbreaker.consecutive = 1", "");
    let call = |oven: &str| Reply::tool_call("read_dial", json!({ "oven": oven })).reasoning(oven);
    let refused = refusal("messages.1.content.0: Invalid `signature` in `thinking` block");
    kitchen.a.script([call("left"), refused, call("right"), answer(), call("top"), answer()]);
    let report = kitchen.ask_with_tool().await.unwrap().report;
    assert_eq!(story(&report), ["a:ok", "a:server", "a:ok", "a:ok"]);
    assert!(report.attempts[3].adaptations.contains(Adaptation::EarlierReasoningLeftOut));
    kitchen.ask_with_tool().await.unwrap();
    let signed: Vec<_> = kitchen.a.requests().iter().map(|request| request.body().contains("signature")).collect();
    assert_eq!(signed, [false, true, false, false, false, true]);
}

#[tokio::test(start_paused = true)]
async fn a_member_of_a_pool_is_asked_again_itself() {
    let (a, b) = (cold().a, cold().a);
    let file = "default = 'p'\npools.p.models = ['a', 'b']\ndefaults = { temperature = 0.2, retries = 0 }
        models.a = { provider = 'openai', name = 'x' }\nmodels.b = { provider = 'openai', name = 'y' }";
    for _ in 0..20 {
        let client = ClientBuilder::from_toml(file).unwrap().fake("a", &a).fake("b", &b).build().unwrap();
        let attempts = client.call::<Oven>(PROMPT).send().await.unwrap().report.attempts;
        assert!(attempts.len() == 2 && attempts[0].model == attempts[1].model, "{attempts:?}");
    }
}
