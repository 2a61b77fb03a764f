//! A known model's first request is one that it takes.

use resilience_runtime::{Adaptation, ErrorKind, Model, Rules};

use super::*;

#[tokio::test(start_paused = true)]
async fn what_is_written_is_translated_for_each_family() {
    use Adaptation::{MaxTokensLowered, MaxTokensRaised, ReasoningEffortChanged as Changed, TemperatureLeftOut};
    let config = "/generationConfig/thinkingConfig";
    #[rustfmt::skip]
    let cases: [(&str, &str, &str, Value, &[Adaptation]); 19] = [
        ("anthropic/claude-haiku-4-5", "high", "max_tokens = 4000", json!({ "/thinking": { "type": "enabled", "budget_tokens": 2000 }, "/output_config/effort": null }), &[]),
        ("anthropic/claude-haiku-4-5", "high", "max_tokens = 900\ntemperature = 0.2", json!({ "/thinking": null, "/temperature": 0.2 }), &[Adaptation::ThinkingChanged]),
        ("anthropic/claude-haiku-4-5", "", "max_tokens = 99000", json!({ "/max_tokens": 64000 }), &[MaxTokensLowered]),
        ("anthropic/claude-haiku-4-5", "", "temperature = 1.5", json!({ "/temperature": 1.0, "/max_tokens": 8192 }), &[Adaptation::TemperatureLowered]),
        ("anthropic/claude-opus-4-6", "xhigh", "temperature = 0.2", json!({ "/output_config/effort": "high", "/temperature": null }), &[TemperatureLeftOut, Changed]),
        ("anthropic/claude-haiku-5-5", "", "", json!({ "/thinking": null, "/max_tokens": 32000 }), &[]),
        ("anthropic/claude-sonnet-5-5", "none", "", json!({ "/thinking/type": "between_tools" }), &[]),
        ("anthropic/claude-opus-5-5", "none", "", json!({ "/thinking": null, "/output_config/effort": "low" }), &[Changed]),
        ("anthropic/claude-opus-5-6", "high", "", json!({ "/thinking": null, "/output_config/effort": "high" }), &[]),
        ("gemini/gemini-3.1-pro-preview", "none", "", json!({ config: { "includeThoughts": true, "thinkingLevel": "LOW" } }), &[Changed]),
        ("gemini/gemini-2.5-pro", "none", "", json!({ config: { "includeThoughts": true, "thinkingBudget": 128 } }), &[Changed]),
        ("gemini/gemini-2.5-flash-lite", "none", "", json!({ config: { "includeThoughts": false, "thinkingBudget": 0 } }), &[]),
        ("openai/gpt-6-luna", "", "temperature = 0.2", json!({ "/temperature": null, "/reasoning": null }), &[TemperatureLeftOut]),
        ("openai/gpt-6-luna", "none", "temperature = 0.2\nmax_tokens = 15", json!({ "/temperature": 0.2, "/max_output_tokens": 16 }), &[MaxTokensRaised]),
        ("openai/gpt-4o", "low", "", json!({ "/reasoning": null }), &[Adaptation::ReasoningEffortLeftOut]),
        ("azure/gpt-6-luna", "max", "", json!({ "/reasoning_effort": "xhigh" }), &[Changed]),
        ("deepseek/deepseek-flash", "none", "", json!({ "/thinking/type": "disabled", "/reasoning_effort": null }), &[]),
        ("mistral/mistral-small-latest", "low", "", json!({ "/reasoning_effort": "high" }), &[Changed]),
        ("openrouter/anthropic/claude-sonnet-4.6", "", "", json!({ "/response_format/json_schema/schema/properties/degrees/minimum": null, "/response_format/type": "json_schema" }), &[]),
    ];
    for (model, effort, defaults, expected, adaptations) in cases {
        let table = if effort.is_empty() { String::new() } else { format!("reasoning_effort = '{effort}'") };
        let kitchen = Kitchen::new(model, &table, defaults);
        let report = kitchen.ask().await.unwrap().report;
        let sent = kitchen.last().json();
        for (path, value) in expected.as_object().unwrap() {
            assert_eq!(sent.pointer(path).unwrap_or(&Value::Null), value, "{model} {effort} {path}");
        }
        assert_eq!(Vec::from_iter(report.attempts[0].adaptations.iter()), adaptations, "{model} {effort}");
        assert_eq!(report.attempts.len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn tools_go_to_responses_where_chat_does_not_take_them() {
    let kitchen = Kitchen::new("azure/prod", "family = 'gpt-6-astra'", "");
    kitchen.a.script([Reply::tool_call("read_dial", json!({ "oven": "left" })), answer()]);
    assert_eq!(kitchen.ask_with_tool().await.unwrap().value.degrees, 160);
    kitchen.ask().await.unwrap();
    let paths: Vec<_> =
        kitchen.a.requests().iter().map(|it| it.path().rsplit('/').next().unwrap().to_owned()).collect();
    assert_eq!(paths, ["responses", "responses", "completions"]);

    let on_chat = Kitchen::new("azure/gpt-6-luna", "api = 'chat'", "");
    let report = on_chat.ask_with_tool().await.unwrap().report;
    assert_eq!(on_chat.last().json()["reasoning_effort"], "none");
    assert!(report.attempts[0].adaptations.contains(Adaptation::ReasoningEffortChanged));
}

#[tokio::test(start_paused = true)]
async fn a_change_is_in_every_report_and_in_one_alert() {
    let kitchen = Kitchen::new("anthropic/claude-haiku-5-5", "", "temperature = 0.2");
    for _ in 0..3 {
        let report = kitchen.ask().await.unwrap().report;
        assert_eq!(json!(report)["attempts"][0]["adaptations"], json!(["temperature_left_out"]));
        assert!(report.to_string().contains("`temperature` left out"), "{report}");
    }
    assert_eq!(kitchen.alerts().await, [AlertKind::RequestAdapted]);
}

#[tokio::test(start_paused = true)]
async fn adapt_false_sends_what_was_written_and_takes_the_refusal() {
    let kitchen = Kitchen::new("anthropic/claude-haiku-5-5", "adapt = false", "temperature = 0.2")
        .refusing(|sent| sent["temperature"] == 0.2, "`temperature` is deprecated for this model.");
    assert_eq!((kitchen.ask().await.unwrap_err().kind(), kitchen.a.hits()), (ErrorKind::InvalidRequest, 1));
}

#[tokio::test(start_paused = true)]
async fn a_model_near_its_retirement_is_alerted_once() {
    for (day, alerts) in [("2020-01-01", &[AlertKind::ModelRetiring][..]), ("9999-01-01", &[]), ("never", &[])] {
        let kitchen = Kitchen::new("openai/gpt-5", &format!("retires = '{day}'"), "");
        for _ in 0..3 {
            kitchen.ask().await.unwrap();
        }
        assert_eq!(kitchen.alerts().await, alerts, "{day}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_model_that_thinks_unseen_is_not_taken_for_a_hang() {
    for (table, model) in [("", "a"), ("reasoning_effort = 'none'", "b")] {
        let kitchen = Kitchen::new("azure/gpt-6-luna", table, "");
        kitchen.a.script([answer().after(crate::rig::secs(100))]);
        assert_eq!(kitchen.ask().await.unwrap().report.model.as_deref(), Some(model));
    }
}

#[test]
fn settings_in_code_meet_the_files_checks() {
    let model = || Model::new("openai", "gpt-5");
    let refusal = |model: Model, rules: Rules| {
        Client::builder().model("a", model).default_model("a").rules(rules).build().unwrap_err().to_string()
    };
    assert!(refusal(model().efforts(["hgh"]), Rules::new()).contains("`high`"));
    assert!(refusal(model().family("gpt-6-lunna"), Rules::new()).contains("gpt-6-luna"));
    assert!(refusal(model(), Rules::new().forbid_retired_by("June")).contains("takes a date"));
}

#[tokio::test(start_paused = true)]
async fn forbid_adaptation_knows_the_limits_of_a_protocol() {
    for (model, effort, key) in
        [("azure/gpt-6-luna", "max", "reasoning_effort"), ("anthropic/claude-haiku-4-5", "high", "max_tokens")]
    {
        let rules = "max_tokens = 1024\n[rules]\nforbid_adaptation = true";
        let kitchen = Kitchen::new(model, &format!("reasoning_effort = '{effort}'"), rules);
        let error = kitchen.ask().await.unwrap_err().to_string();
        assert!(error.contains(key) && error.contains("forbid_adaptation") && kitchen.a.hits() == 0, "{error}");
    }
}
