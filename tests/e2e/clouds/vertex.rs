//! Where Vertex AI differs from the vendors' own hosts, and what a tenant may say of a cloud.

use resilience_runtime::testing::Reply;
use resilience_runtime::{ErrorKind, Model};
use serde_json::json;

use super::{last, on, pantry, vertex};

fn one_call() -> [Reply; 2] {
    [Reply::tool_call("pantry", json!({"item": "rice"})), Reply::text("done")]
}

#[tokio::test(start_paused = true)]
async fn claude_has_its_version_in_the_body_and_its_last_block_marked_for_the_cache() {
    let (client, fake) = on(vertex("claude-haiku-4-5@20251001").prompt_caching(true), one_call());
    client.call::<String>("Dinner?").tool::<pantry>().send().await.unwrap();
    for request in fake.requests() {
        let sent = request.json();
        assert_eq!(
            (sent.get("model"), sent.get("cache_control"), request.header("anthropic-version")),
            (None, None, None)
        );
        assert_eq!(sent["anthropic_version"], "vertex-2023-10-16");
        let end = sent["messages"].as_array().unwrap().last().unwrap();
        assert_eq!(end["content"][0]["cache_control"], json!({"type": "ephemeral"}));
        assert_eq!(request.body().matches("cache_control").count(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn gemini_gets_ids_of_calls_from_its_third_generation_on() {
    for (name, ids) in [("gemini-2.5-flash", 0), ("gemini-3.6-flash", 2)] {
        let (client, fake) = on(vertex(name), one_call());
        client.call::<String>("Dinner?").tool::<pantry>().send().await.unwrap();
        assert_eq!(last(&fake)["contents"].to_string().matches(r#""id""#).count(), ids);
    }
}

#[tokio::test(start_paused = true)]
async fn a_tenant_without_a_key_stays_in_the_operators_project() {
    let (client, fake) = on(vertex("gemini-a").project("operator").location("eu"), [Reply::text("ok")]);
    let tenant = |model: Model| client.clone().with_model("m", model);
    for moved in [vertex("gemini-b").project("other"), Model::new("bedrock", "m").region("us-east-1")] {
        assert_eq!(tenant(moved).unwrap_err().kind(), ErrorKind::Config);
    }
    let own = vertex("gemini-b").project("own").location("us").api_key("token");
    for (model, place) in [(vertex("gemini-b"), "/operator/locations/eu/"), (own, "/own/locations/us/")] {
        tenant(model).unwrap().call::<String>("hi").send().await.unwrap();
        assert!(fake.requests().pop().unwrap().path().contains(place));
    }
}
