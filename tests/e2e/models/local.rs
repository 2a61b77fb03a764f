//! What local servers do that hosted ones do not.

use resilience_runtime::WaitCause;

use super::*;
use crate::rig::{secs, story};

async fn long_prompt(provider: &str, usage: Value) -> Vec<String> {
    let kitchen = Kitchen::new(&format!("{provider}/small"), "", "");
    let body =
        json!({ "choices": [{ "message": { "content": "Bake it." }, "finish_reason": "stop" }], "usage": usage });
    kitchen.a.script([Reply::raw(200, "application/json", body.to_string())]);
    story(&kitchen.client.call::<String>("one more egg, ".repeat(1000)).send().await.unwrap().report)
}

#[tokio::test(start_paused = true)]
async fn a_prompt_that_ollama_cut_is_no_answer() {
    assert_eq!(long_prompt("ollama", json!({ "prompt_tokens": 512 })).await, ["a:context_length", "b:ok"]);
    let cached = json!({ "prompt_tokens": 9, "prompt_tokens_details": { "cached_tokens": 3000 } });
    for (provider, usage) in [
        ("ollama", json!({ "prompt_tokens": 3000 })),
        ("ollama", cached),
        ("ollama", json!(null)),
        ("groq", json!({ "prompt_tokens": 9 })),
    ] {
        assert_eq!(long_prompt(provider, usage.clone()).await, ["a:ok"], "{provider} {usage}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_model_that_is_loading_is_waited_for_as_long_as_a_first_token() {
    for (loads_for, model) in [(100, "a"), (1000, "b")] {
        let (kitchen, ready) = (Kitchen::new("llamacpp/small", "", ""), tokio::time::Instant::now() + secs(loads_for));
        let body = json!({ "error": { "message": "Loading model", "type": "unavailable_error", "code": 503 } });
        let loading = Reply::raw(503, "application/json", body.to_string());
        kitchen.a.script_fn(move |request| if request.at() < ready { loading.clone() } else { answer() });
        let report = kitchen.ask().await.unwrap().report;
        assert_eq!((report.model.as_deref(), report.waits[0].cause), (Some(model), WaitCause::Loading));
        assert_eq!(kitchen.alerts().await, []);
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_that_may_ignore_the_schema_gets_it_in_the_prompt_too() {
    let local = "base_url = 'http://localhost:8080'";
    for (model, table, is_shown) in [("small", local, true), ("claude-haiku-5-5", local, false), ("small", "", false)] {
        let kitchen = Kitchen::new(&format!("anthropic/{model}"), table, "");
        kitchen.ask().await.unwrap();
        assert_eq!(kitchen.last().json()["system"].to_string().contains("degrees"), is_shown, "{model} {table}");
    }
}
