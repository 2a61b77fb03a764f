//! What a rehearsal leaves alone, and what it does when told to.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use resilience_runtime::rehearse::{Eval, Fault, GameDay};
use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Answer, Client, Error, Model, Source, llm_call, tool};

use super::{dish, ms, two_models};

/// Orders groceries.
#[tool(side_effect)]
async fn order(#[context] orders: &AtomicUsize) -> String {
    format!("order {}", orders.fetch_add(1, Ordering::Relaxed))
}

#[llm_call(model = "a", fallback = ["b"], retries = 0, tools = [order], context = orders.clone(), name = "restock", idempotency_key = "k")]
async fn restock(orders: &Arc<AtomicUsize>) -> Result<Answer<String>, Error> {
    "Restock."
}

/// Asks a buyer.
#[tool(read_only)]
async fn delegate(#[context] orders: &Arc<AtomicUsize>) -> Result<String, Error> {
    Ok(restock(orders).await?.value)
}

#[llm_call(model = "b", tools = [delegate], context = orders.clone())]
async fn manage(orders: &Arc<AtomicUsize>) -> Result<String, Error> {
    "Manage."
}

/// Both models call the first tool that they are offered, and then answer with its result.
fn tool_users() -> (Client, Arc<AtomicUsize>) {
    let fake = FakeModel::from_fn(|request| {
        let body = request.json();
        match body["messages"][2]["content"].as_str() {
            Some(result) => Reply::text(result),
            None => Reply::tool_call(body["tools"][0]["function"]["name"].as_str().unwrap(), serde_json::json!({})),
        }
    });
    (Client::builder().model("a", &fake).model("b", &fake).build().unwrap(), Arc::default())
}

#[tokio::test(start_paused = true)]
async fn side_effects_do_not_run_and_nothing_is_journalled() {
    let (client, orders) = tool_users();
    let day = GameDay::new(|| client.scope(restock(&orders))).run().await.unwrap();
    assert_eq!(day[Fault::Outage].seen["answer from b"], 10);
    let eval = Eval::new([()], |()| client.scope(restock(&orders)), |(), answer| answer.value == "Done.");
    eval.run().await.unwrap().require(1.0).unwrap();
    assert_eq!(orders.load(Ordering::Relaxed), 0);

    let real = client.scope(restock(&orders)).await.unwrap();
    assert_eq!((real.value.as_str(), real.report.source), ("order 0", Source::Model));
    let day = GameDay::new(|| client.scope(restock(&orders))).faults([Fault::EverythingDown]).run().await.unwrap();
    assert_eq!(day[Fault::EverythingDown].availability, 0.0, "the real journal was replayed");
}

#[tokio::test(start_paused = true)]
async fn a_call_inside_a_tool_is_rehearsed_too() {
    let (client, orders) = tool_users();
    let day =
        GameDay::new(|| client.scope(manage(&orders))).faults([Fault::Outage]).against(["a"]).run().await.unwrap();
    assert_eq!((day[Fault::Outage].fallback_rate, orders.load(Ordering::Relaxed)), (1.0, 0));
    assert!(day[Fault::Outage].breaker_closed);
}

#[tokio::test(start_paused = true)]
async fn side_effects_run_when_told_to() {
    let (client, orders) = tool_users();
    let day = GameDay::new(|| client.scope(restock(&orders))).faults([Fault::Healthy]).calls(3);
    day.real_side_effects().run().await.unwrap();
    assert_eq!(orders.load(Ordering::Relaxed), 3);
    Eval::new([()], |()| client.scope(restock(&orders)), |(), _| true).real_side_effects().run().await.unwrap();
    assert_eq!(orders.load(Ordering::Relaxed), 5);
}

/// Who answers an ordinary call in the middle of a game day, and how many alerts the client's own hook got.
async fn bystander(shared: bool) -> (String, usize) {
    let alerts = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&alerts);
    let client = two_models().0.on_alert(move |_| _ = counted.fetch_add(1, Ordering::Relaxed)).build().unwrap();
    let day = GameDay::new(|| client.scope(dish("eggs"))).faults([Fault::Outage]);
    let (day, answer) = tokio::join!(if shared { day.shared_breakers() } else { day }.run(), async {
        tokio::time::sleep(ms(1500)).await;
        client.scope(dish("eggs")).await.unwrap()
    });
    assert!(day.unwrap()[Fault::Outage].breaker_closed);
    assert_eq!(client.scope(dish("eggs")).await.unwrap(), "a");
    client.flush_hooks().await;
    (answer, alerts.load(Ordering::Relaxed))
}

#[tokio::test(start_paused = true)]
async fn the_clients_breakers_and_hooks_are_disturbed_only_when_told_to() {
    assert_eq!(bystander(false).await, ("a".to_owned(), 0));
    assert_eq!(bystander(true).await, ("b".to_owned(), 2));
}

#[llm_call(model = "a", fallback = ["b"], retries = 0, cache = "1h", stale_if_error = "1h")]
async fn cached() -> Result<Answer<String>, Error> {
    "The usual."
}

#[tokio::test(start_paused = true)]
async fn the_cache_hides_no_fault_and_keeps_no_rehearsed_answer() {
    let client = two_models().0.build().unwrap();
    let day = || GameDay::new(|| client.scope(cached())).faults([Fault::Outage, Fault::EverythingDown]);
    let cold = day().run().await.unwrap();
    assert_eq!(client.scope(cached()).await.unwrap().report.source, Source::Model);
    let warm = day().stale_answers().run().await.unwrap();
    assert_eq!([&cold, &warm].map(|day| day[Fault::Outage].seen["answer from b"]), [10, 10]);
    assert_eq!([&cold, &warm].map(|day| day[Fault::EverythingDown].availability), [0.0, 1.0]);
    assert_eq!(warm[Fault::EverythingDown].seen["stale answer"], 10);

    let report = Eval::new([(); 2], |()| client.scope(cached()), |(), answer| answer.report.source == Source::Model);
    report.run().await.unwrap().require(1.0).unwrap();
}

#[tokio::test(start_paused = true)]
async fn real_rate_limits_hold_and_injected_faults_use_none() {
    let (builder, a, b) = two_models();
    let limited = |fake| Model::from(fake).requests_per_minute(4);
    let client = builder.model("a", limited(&a)).model("b", limited(&b)).build().unwrap();
    let day = GameDay::new(|| client.scope(dish("eggs"))).faults([Fault::MalformedOutput]).run().await.unwrap();
    assert_eq!((day[Fault::MalformedOutput].availability, b.hits()), (0.4, 4));
    assert_eq!(client.scope(dish("eggs")).await.unwrap(), "a");
}

#[tokio::test(start_paused = true)]
async fn a_tenants_own_key_is_used() {
    let (builder, _, b) = two_models();
    let tenant = builder.build().unwrap().tenant("acme").with_api_key("b", "acme-key").unwrap();
    GameDay::new(|| tenant.scope(dish("eggs"))).faults([Fault::Outage]).calls(1).run().await.unwrap();
    assert_eq!(b.requests()[0].header("authorization"), Some("Bearer acme-key"));
}
