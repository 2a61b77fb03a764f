//! A tool loop moves from any provider to any other, and back.

use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Client, Model};
use serde_json::{Value, json};

use super::{ARN, CLAUDE, bedrock, last, pantry, vertex};
use crate::rig::once;

fn models(name: &str) -> Vec<Model> {
    let presets = resilience_policy::provider_names().map(|provider| Model::new(provider, name));
    let clouds = [bedrock(&format!("{CLAUDE}{name}")), bedrock(&format!("{ARN}{name}")).stream(false)];
    let others = [vertex(&format!("claude-{name}")), vertex(&format!("gemini-2.5-{name}"))];
    presets.chain(clouds).chain(others).chain([Model::new("openai", name).chat_api()]).collect()
}

/// The values of these keys, at any depth and in order.
fn under<'a>(node: &'a Value, keys: &[&str]) -> Vec<&'a Value> {
    match node {
        Value::Array(items) => items.iter().flat_map(|item| under(item, keys)).collect(),
        Value::Object(fields) => (fields.iter())
            .flat_map(|(key, value)| if keys.contains(&key.as_str()) { vec![value] } else { under(value, keys) })
            .collect(),
        _ => Vec::new(),
    }
}

#[track_caller]
fn assert_continues(sent: &Value, items: &[&str], foreign_signature: &str) {
    let text = sent.to_string();
    assert!(items.iter().all(|item| text.matches(&format!("3 jars of {item}")).count() == 1), "{text}");
    assert!(!text.contains(foreign_signature), "{text}");
    // Each id stands once with its call and once with its result. Responses' reasoning has an id too.
    let mut ids = under(sent, &["id", "call_id", "tool_call_id", "tool_use_id", "toolUseId"]);
    ids.retain(|id| !id.as_str().unwrap().starts_with("rs_"));
    assert!(ids.iter().all(|id| ids.iter().filter(|other| *other == id).count() == 2), "{text}");
    assert!(ids.len() == 2 * items.len() || sent.get("contents").is_some(), "{text}");
}

#[tokio::test(start_paused = true)]
async fn every_pair_of_providers_shares_a_tool_loop() {
    let call = |item: &str| Reply::tool_call("pantry", json!({ "item": item })).reasoning("hm");
    for (first, second) in models("a").iter().flat_map(|a| models("b").into_iter().map(move |b| (a.clone(), b))) {
        // The fakes number their signatures by the request: 0 is `a`'s, and 1 is `b`'s.
        let a = FakeModel::new([call("rice"), Reply::status(503), Reply::text("done")]);
        let b = FakeModel::new([Reply::tool_call("pantry", json!({"item": "tea"})), call("salt"), Reply::status(503)]);
        let builder = Client::builder().model("a", first).model("b", second).fake("a", &a).fake("b", &b);
        let client = builder.default_model("a").build().unwrap();
        assert_eq!(
            client.call::<String>("Dinner?").policy(once()).tool::<pantry>().send().await.unwrap().value,
            "done"
        );
        assert_continues(&b.requests()[0].json(), &["rice"], "fake-signature-0");
        assert_continues(&last(&a), &["rice", "tea", "salt"], "fake-signature-1");
    }
}
