//! A side effect that the model asks for again.

use std::collections::HashSet;
use std::sync::Arc;

use resilience_runtime::testing::Reply;
use resilience_runtime::{Source, ToolError, tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Shop, calls, named, restock, results, rig};

#[tokio::test(start_paused = true)]
async fn a_repeat_is_told_to_the_model_and_listed_also_after_a_resume() {
    let (rig, shop) = (rig(), Arc::default());
    let turns = ["lock", "unlock", "lock"].map(|item| calls(&[("post", item)]));
    rig.a.script(turns.into_iter().chain([Reply::status(500), Reply::text("done")]));
    rig.b.script([Reply::status(500)]);
    let failed = restock(&rig.client, &shop, "k", "door").await.unwrap_err();
    let resumed = restock(&rig.client, &shop, "k", "door").await.unwrap();
    let replayed = restock(&rig.client, &shop, "k", "door").await.unwrap();
    assert_eq!((shop.items().len(), replayed.report.source), (2, Source::Replay));
    for report in [failed.report(), &resumed.report, &replayed.report] {
        assert_eq!((report.effects.len(), &report.repeats[..]), (2, &report.effects[..1]));
    }
    for request in &rig.a.requests()[3..] {
        let told = results(request).remove(2);
        assert!(told.starts_with("Not run") && told.ends_with("receipt for lock"), "{told}");
    }
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code)]
struct Überweisung {
    #[serde(default, alias = "qty")]
    quantity: u32,
    amount: Option<rust_decimal::Decimal>,
    account: Option<uuid::Uuid>,
    due: Option<chrono::DateTime<chrono::Utc>>,
    speed: Option<Speed>,
    tags: Option<HashSet<String>>,
    steps: Option<Vec<String>>,
    memo: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
enum Speed {
    #[serde(alias = "Rapid")]
    Fast,
    Slow,
}

/// Pays.
#[tool(side_effect)]
async fn pay(#[context] shop: &Shop, transfer: Überweisung) -> Result<String, ToolError> {
    _ = transfer;
    shop.run("payment", "").await
}

/// How often `pay` runs when one call asks for the first, and fails, and its retry asks for the second.
async fn runs(first: &Value, second: &Value) -> usize {
    let (rig, shop) = (rig(), Arc::<Shop>::default());
    let paying = |transfer| Reply::tool_call("pay", json!({"transfer": transfer}));
    rig.a.script([paying(first), Reply::status(500), paying(second), Reply::text("done")]);
    let call = || rig.client.call::<String>("hi").policy(named().retries(0)).tool_with::<pay, _>(&shop);
    call().idempotency_key("k").send().await.unwrap_err();
    let report = call().idempotency_key("k").send().await.unwrap().report;
    assert_eq!(report.effects.len() + report.repeats.len(), 2, "{:?}", results(&rig.a.requests()[3]));
    shop.items().len()
}

#[tokio::test(start_paused = true)]
async fn arguments_that_mean_the_same_are_one_effect() {
    let id = "67e55044-10b1-426f-9247-bb680e5fe0c8";
    for (first, second) in [
        (json!({}), json!({"quantity": 0, "memo": null})),
        (json!({"quantity": 15}), json!({"quantity": "15"})),
        (json!({"quantity": 15}), json!({"qty": 15})),
        (json!({"speed": "Fast"}), json!({"speed": "Rapid"})),
        (json!({"amount": "1.50"}), json!({"amount": 1.5})),
        (json!({"account": id}), json!({"account": id.to_uppercase()})),
        (json!({"due": "2025-01-01T12:00:00Z"}), json!({"due": "2025-01-01T13:00:00.000+01:00"})),
        (json!({"speed": "Fast"}), json!({"speed": "fast"})),
        (json!({"tags": ["a", "b"]}), json!({"tags": ["b", "a"]})),
    ] {
        assert_eq!(runs(&first, &second).await, 1, "{first} and {second}");
    }
}

#[tokio::test(start_paused = true)]
async fn arguments_that_differ_are_two() {
    for (first, second) in [
        (json!({"qty": 1}), json!({"qty": 2})),
        (json!({"qty": 1}), json!({})),
        (json!({"amount": "0.10000000000000000001"}), json!({"amount": 0.1})),
        (json!({"amount": "1.50"}), json!({"amount": "15.0"})),
        (json!({"speed": "Fast"}), json!({"speed": "Slow"})),
        (json!({"steps": ["a", "b"]}), json!({"steps": ["b", "a"]})),
        (json!({"memo": "1.50"}), json!({"memo": "1.5"})),
        (json!({"memo": "a"}), json!({"memo": "A"})),
    ] {
        assert_eq!(runs(&first, &second).await, 2, "{first} and {second}");
    }
}

#[tokio::test(start_paused = true)]
async fn decimals_that_one_float_would_hold_are_two_effects() {
    let (rig, shop) = (rig(), Arc::<Shop>::default());
    let paying = |amount| Reply::raw_tool_call("pay", &format!(r#"{{"transfer": {{"amount": {amount}}}}}"#));
    rig.a.script([paying("12345678901234567.01"), paying("12345678901234567.02"), Reply::text("done")]);
    rig.client
        .call::<String>("hi")
        .policy(named())
        .tool_with::<pay, _>(&shop)
        .idempotency_key("k")
        .send()
        .await
        .unwrap();
    assert_eq!(shop.items().len(), 2);
}
