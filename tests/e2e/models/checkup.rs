//! A checkup tells what is wrong with each model, and changes nothing for the calls around it.

use resilience_runtime::ErrorKind;

use super::*;
use crate::rig::{ms, story};

const FILE: &str = "
    default = 'main'
    breaker.consecutive = 1
    rules = { require_fallback = true, require_degrade = true }
    defaults = { fallback = ['spare'], temperature = 0.2, hedge_after = '1s', cache = '1h', system = 'Be a chef.' }
    models.main = { provider = 'anthropic', name = 'claude-opus-4-5', price = { input = 1.0, output = 2.0 } }
    models.spare = { provider = 'openai', name = 'gpt-6-luna', price = { input = 1.0, output = 2.0 } }
    models.vectors = { provider = 'openai', name = 'text-embedding-3-small', price = { input = 1.0, output = 0.0 } }";

fn client(main: &FakeModel, spare: &FakeModel) -> Client {
    let vectors = FakeModel::new([Reply::embeddings([[0.5, 0.5]]).usage(1_000_000, 0)]);
    ClientBuilder::from_toml(FILE)
        .unwrap()
        .fake("main", main)
        .fake("spare", spare)
        .fake("vectors", &vectors)
        .build()
        .unwrap()
}

#[tokio::test(start_paused = true)]
async fn each_model_gets_one_request_and_a_row() {
    let sum = Reply::json(&json!({ "sum": 4 })).usage(1_000_000, 500_000);
    let (main, spare) = (FakeModel::new([sum.clone().after(ms(1500))]), FakeModel::new([sum]));
    let client = client(&main, &spare);
    let checkup = client.checkup().typed().tools().await;
    assert!(checkup.is_healthy(), "{checkup}");
    let table = "\
model    result  reachable  key accepted  first token  retires     adapted
main     ok      yes        yes           1.5s         2027-01-22  -
spare    ok      yes        yes           0s           -           `temperature` left out
vectors  ok      yes        yes           0s           -           -
3000000 tokens in and 1000000 out, cost 5.000000";
    assert_eq!(checkup.to_string(), table);
    assert_eq!(json!(checkup)["models"][1]["adaptations"], json!(["temperature_left_out"]));
    let sent = spare.requests()[0].json();
    assert!(sent["tools"][0]["name"] == "note" && sent["text"]["format"].is_object() && sent["instructions"].is_null());

    client.checkup().typed().tools().await;
    assert_eq!((main.hits(), spare.hits()), (2, 2));
}

#[tokio::test(start_paused = true)]
async fn a_failure_is_a_row_and_opens_no_breaker() {
    for (reply, kind, reachable, key_accepted) in [
        (Reply::status(401), ErrorKind::Auth, true, Some(false)),
        (Reply::quota(), ErrorKind::Quota, true, Some(true)),
        (Reply::status(429).retry_after(ms(20_000)), ErrorKind::RateLimited, true, Some(true)),
        (Reply::status(500), ErrorKind::Server, true, None),
        (Reply::hang(), ErrorKind::Timeout, false, None),
    ] {
        let kitchen = Kitchen::new("openai/quince-7", "breaker.consecutive = 1", "");
        kitchen.a.script([reply, answer()]);
        let checkup = kitchen.client.checkup().await;
        let row = &checkup.models[0];
        assert_eq!((row.error, row.reachable, row.key_accepted), (Some(kind), reachable, key_accepted), "{checkup}");
        assert!(!checkup.is_healthy() && checkup.models[1].error.is_none(), "{checkup}");
        assert_eq!(story(&kitchen.ask().await.unwrap().report), ["a:ok"], "{kind}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_model_behind_an_open_breaker_is_asked_all_the_same() {
    let kitchen = Kitchen::new("openai/quince-7", "breaker.consecutive = 1", "");
    kitchen.a.script([Reply::quota(), answer()]);
    kitchen.ask().await.unwrap();
    let checkup = kitchen.client.checkup().models(["a", "nobody"]).await;
    assert_eq!(Vec::from_iter(checkup.models.iter().map(|row| row.error)), [None, Some(ErrorKind::Config)]);
    assert_eq!(story(&kitchen.ask().await.unwrap().report), ["a:breaker_open", "b:ok"]);
}

#[resilience_runtime::llm_call(name = "checked_flan", model = "a", fallback = ["mistral/quince-8"])]
async fn flan() -> Result<String, Error> {
    PROMPT
}

#[tokio::test(start_paused = true)]
async fn a_fallback_that_only_an_attribute_names_is_checked() {
    let (main, spare) = (FakeModel::new([Reply::text("ok")]), FakeModel::new([Reply::status(401)]));
    let file = "models.a = { provider = 'groq', name = 'quince-7' }\nfunctions.checked_flan.retries = 0";
    let client = ClientBuilder::from_toml(file).unwrap().fake("a", &main).fake("mistral/quince-8", &spare);
    let client = client.build().unwrap();
    assert_eq!(client.scope(flan()).await.unwrap(), "ok");
    let checkup = client.checkup().await;
    let rows: Vec<_> = checkup.models.iter().map(|row| (row.model.as_str(), row.error)).collect();
    assert_eq!(rows, [("a", None), ("mistral/quince-8", Some(ErrorKind::Auth))]);
}
