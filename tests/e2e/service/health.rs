use resilience_runtime::testing::Reply;
use resilience_runtime::{Breaker, Client, Error, ErrorKind, Model, llm_call};
use serde_json::json;
use tokio::time::sleep;

use crate::rig::{Rig, secs};

#[llm_call(client = client, name = "probed", model = "a", fallback = ["b"], retries = 0)]
async fn probed(client: &Client) -> Result<String, Error> {
    "hello"
}

#[llm_call(client = client, name = "probed_keyed", model = "a", idempotency_key = "k", degrade = String::new())]
async fn probed_keyed(client: &Client) -> Result<String, Error> {
    "hello"
}

#[tokio::test(start_paused = true)]
async fn it_follows_the_breakers_and_a_shutdown_without_a_request() {
    let rig = Rig::with(|builder, _| builder.breaker(Breaker::new().consecutive(1).cooldown(secs(10))));
    let health = async |name| json!(rig.client.health(name).await);
    let (closed, open) = (json!({ "a": "closed", "b": "closed" }), json!({ "a": "open", "b": "open" }));
    assert_eq!(health("probed").await, json!({ "ready": true, "reason": null, "models": closed, "store": null }));
    assert_eq!(health("misspelt").await["reason"], "config");
    assert_eq!(rig.hits(), [0, 0, 0]);

    rig.a.script([Reply::status(503)]);
    rig.b.script([Reply::status(503)]);
    probed(&rig.client).await.unwrap_err();
    let down = json!({ "ready": false, "reason": "breaker_open", "models": open, "store": null });
    assert_eq!(health("probed").await, down);
    assert_eq!(health("probed_keyed").await["ready"], true);
    sleep(secs(11)).await;
    assert_eq!(health("probed").await["ready"], true);
    rig.client.shutdown(secs(1)).await;
    assert_eq!(health("probed").await["reason"], "shutdown");
}

#[tokio::test]
async fn a_store_that_is_down_matters_only_to_a_keyed_function() {
    let folder = tempfile::tempdir().unwrap();
    let rig = Rig::with(|builder, _| builder.store(format!("sqlite://{}", folder.path().display())));
    assert!(rig.client.health("probed").await.ready);
    let keyed = rig.client.health("probed_keyed").await;
    assert_eq!((keyed.ready, keyed.reason, keyed.store), (false, Some(ErrorKind::Store), Some(false)));
    assert_eq!(probed_keyed(&rig.client).await.unwrap(), "", "only `degrade` can answer");
}

#[tokio::test]
async fn a_computed_model_needs_no_default_and_keyed_effects_need_a_store() {
    #[expect(dead_code, reason = "it is probed without being called")]
    #[llm_call(client = client, name = "probed_computed", model = model)]
    async fn computed(client: &Client, model: &str) -> Result<String, Error> {
        "hello"
    }
    let local = || Client::builder().model("local", Model::new("ollama", "llama"));
    assert!(local().build().unwrap().health("probed_computed").await.ready);
    let checkout = async |builder: resilience_runtime::ClientBuilder| {
        builder.default_model("local").build().unwrap().health("checkout").await.reason
    };
    assert_eq!((checkout(local()).await, checkout(local().store("memory")).await), (Some(ErrorKind::Config), None));
}
