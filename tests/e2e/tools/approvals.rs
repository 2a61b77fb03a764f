//! Tool calls that wait for a person.

use std::sync::Arc;

use futures_util::future::join_all;
use resilience_runtime::rehearse::GameDay;
use resilience_runtime::testing::{Reply, Request};
use resilience_runtime::{
    Answer, Approval, Client, Decision, DynamicTool, Error, ErrorKind, Event, Rules, Settlement, ToolError, llm_call,
    tool,
};
use serde_json::{Value, json};

use super::redis_server::Server;
use super::{Shop, named, results, rig, unkeyed};
use crate::rig::{Rig, count, secs};

const DAY: u64 = 24 * 60 * 60;

/// Refunds an order.
#[tool(side_effect, needs_approval = amount > 100 || order == "odd" || shop.items().len() > 5)]
async fn refund(#[context] shop: &Shop, order: &str, amount: u32) -> Result<String, ToolError> {
    Ok(format!("{} of {amount}", shop.run(order, "").await?))
}

#[llm_call(
    tools = [refund], context = Arc::clone(shop), idempotency_key = key, client = client, name = "support",
    degrade = "later".to_owned(),
)]
pub(super) async fn support(client: &Client, shop: &Arc<Shop>, key: &str) -> Result<Answer<String>, Error> {
    "Help."
}

fn asking(orders: &[(&str, u32)]) -> Reply {
    let ask = |reply: Reply, (order, amount): &(&str, u32)| {
        reply.and_tool_call("refund", json!({"order": order, "amount": amount.to_string()}))
    };
    orders.iter().fold(Reply::text(""), ask)
}

/// Asks for these refunds until it has heard of them.
pub(super) fn refunds(orders: &'static [(&'static str, u32)]) -> impl Fn(&Request) -> Reply {
    move |request| if results(request).is_empty() { asking(orders) } else { Reply::text("done") }
}

async fn pauses(client: &Client, shop: &Arc<Shop>) -> Vec<Approval> {
    assert_eq!(support(client, shop, "k").await.unwrap_err().kind(), ErrorKind::AwaitingApproval);
    client.approvals().await.unwrap()
}

async fn approve(client: &Client, approval: &Approval) -> Result<(), ErrorKind> {
    client.decide(&approval.id, Decision::approve("ann")).await.map_err(|error| error.kind())
}

/// The same tool as a later release might have it, which needs no approval.
fn later_refund(shop: &Arc<Shop>, amount: Value) -> DynamicTool {
    let (shop, schema) = (Arc::clone(shop), json!({"properties": {"order": {"type": "string"}, "amount": amount}}));
    DynamicTool::side_effect("refund", "Refunds.", schema, move |arguments| {
        let shop = Arc::clone(&shop);
        async move { shop.run(arguments["order"].as_str().unwrap(), "").await }
    })
}

async fn with(client: &Client, tool: DynamicTool) -> Result<String, Error> {
    let call = client.call("Help.").policy(named().name("support")).idempotency_key("k");
    Ok(call.toolset(tool).send().await?.value)
}

pub(crate) async fn a_turn_is_decided_call_by_call(rig: Rig) {
    let (client, shop) = (&rig.client, Arc::default());
    rig.a.script_fn(refunds(&[("o1", 20), ("o2", 250), ("o3", 900), ("o2", 250), ("o4", 5)]));
    let waiting = pauses(client, &shop).await;
    let [second, third] = &waiting[..] else { panic!("{waiting:?}") };
    assert_eq!((&*second.function, &*second.key, &*second.tool), ("support", "k", "refund"));
    assert_eq!(second.arguments, json!({"order": "o2", "amount": 250}));
    assert_eq!(second.expires_at, second.asked_at + secs(7 * DAY));
    assert_eq!((shop.items(), client.in_doubt().await.unwrap()), (vec!["o1".to_owned()], Vec::new()));

    client.decide(&third.id, Decision::deny("bob", "too dear")).await.unwrap();
    let error = client.decide(&third.id, Decision::approve("ann")).await.unwrap_err();
    assert!(error.to_string().contains("denied by \"bob\""), "{error}");
    assert_eq!((pauses(client, &shop).await, rig.a.hits()), (vec![second.clone()], 1));

    let rivals = join_all((0..4).map(|_| approve(client, second))).await;
    assert_eq!((rivals.iter().flatten().count(), shop.items().len()), (1, 1));
    assert_eq!(count(&join_all((0..4).map(|_| support(client, &shop, "k"))).await, "done"), 4);
    assert_eq!(shop.items(), ["o1", "o2", "o4"]);
    let told = results(&rig.a.requests()[1]);
    assert!(told[2].ends_with("too dear") && !told[2].contains("bob") && told[3].starts_with("Not run"), "{told:?}");
    assert_eq!(
        (client.approvals().await.unwrap(), approve(client, second).await),
        (vec![], Err(ErrorKind::InvalidRequest))
    );
}

#[tokio::test(start_paused = true)]
async fn in_memory() {
    a_turn_is_decided_call_by_call(rig()).await;
}

#[tokio::test]
async fn on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    let url = format!("sqlite://{}", folder.path().join("ledger.db").display());
    a_turn_is_decided_call_by_call(Rig::with(|builder, _| builder.store(url))).await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn on_redis() {
    let server = Server::with("--appendonly yes");
    a_turn_is_decided_call_by_call(Rig::with(|builder, _| builder.store(&server.url))).await;
}

#[tokio::test(start_paused = true)]
async fn a_request_outlasts_retention_and_then_expires_as_a_denial() {
    let (rig, shop) = (Rig::with(|builder, _| builder.store("memory").store_retention(secs(DAY))), Arc::default());
    rig.a.script_fn(refunds(&[("odd", 1)]));
    let waiting = pauses(&rig.client, &shop).await;
    tokio::time::advance(secs(7 * DAY - 1)).await;
    assert_eq!(pauses(&rig.client, &shop).await, waiting);
    tokio::time::advance(secs(DAY / 2)).await;
    assert_eq!(rig.client.approvals().await.unwrap(), []);
    assert_eq!(approve(&rig.client, &waiting[0]).await, Err(ErrorKind::InvalidRequest));
    assert_eq!(support(&rig.client, &shop, "k").await.unwrap().value, "done");
    assert!(shop.items().is_empty() && results(&rig.a.requests()[1])[0].contains("in time"));

    // The key's next journal is another one.
    tokio::time::advance(secs(2 * DAY)).await;
    assert_ne!(pauses(&rig.client, &shop).await[0].id, waiting[0].id);
    assert_eq!(approve(&rig.client, &waiting[0]).await, Err(ErrorKind::InvalidRequest));
}

#[tokio::test(start_paused = true)]
async fn a_model_that_insists_gets_the_same_denial() {
    let (rig, shop) = (rig(), Arc::default());
    rig.a.script([asking(&[("o1", 250)]), asking(&[("o1", 250)]), asking(&[("o1", 240)])]);
    let id = &pauses(&rig.client, &shop).await[0].id;
    rig.client.decide(id, Decision::deny(7, "no")).await.unwrap();
    assert_eq!(pauses(&rig.client, &shop).await[0].arguments["amount"], 240);
    assert!(results(&rig.a.requests()[2]).iter().all(|told| told.contains("denied")));
}

#[tokio::test(start_paused = true)]
async fn a_later_release_cannot_waive_a_request_or_change_what_was_approved() {
    let (rig, shop) = (rig(), Arc::default());
    let kind = async |tool| with(&rig.client, tool).await.unwrap_err().kind();
    rig.a.script_fn(refunds(&[("o1", 250)]));
    let first = pauses(&rig.client, &shop).await;
    assert_eq!(kind(later_refund(&shop, json!({"type": "integer"}))).await, ErrorKind::AwaitingApproval);
    assert_eq!(rig.client.approvals().await.unwrap(), first);
    approve(&rig.client, &first[0]).await.unwrap();

    let other = DynamicTool::read_only("look", "Looks.", json!({}), |_| async { Ok("") });
    let error = with(&rig.client, other).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Config && error.to_string().contains("`refund`"), "{error}");

    let as_text = later_refund(&shop, json!({"type": "string"}));
    assert_eq!(kind(as_text.clone()).await, ErrorKind::AwaitingApproval);
    let again = rig.client.approvals().await.unwrap();
    assert_eq!((&again[0].arguments["amount"], shop.items().len()), (&json!("250"), 0));
    approve(&rig.client, &again[0]).await.unwrap();
    assert_eq!((with(&rig.client, as_text).await.unwrap(), shop.items().len()), ("done".to_owned(), 1));
}

#[tokio::test(start_paused = true)]
async fn a_later_release_can_add_a_request_and_a_doubt_hides_none() {
    let (rig, shop) = (rig(), Arc::default());
    rig.a.script_fn(refunds(&[("lost", 5), ("o2", 250), ("o3", 5)]));
    assert_eq!(support(&rig.client, &shop, "k").await.unwrap_err().kind(), ErrorKind::Tool);
    let (doubts, waiting) = (rig.client.in_doubt().await.unwrap(), rig.client.approvals().await.unwrap());
    assert_eq!((doubts.len(), waiting.len()), (1, 1));
    rig.client.settle(&doubts[0], Settlement::Happened("paid".into())).await.unwrap();
    assert_eq!(rig.client.approvals().await.unwrap(), waiting);

    let stricter = later_refund(&shop, json!({"type": "integer"})).needs_approval_if(|_| panic!("a bug in the rule"));
    assert_eq!(with(&rig.client, stricter).await.unwrap_err().kind(), ErrorKind::AwaitingApproval);
    assert_eq!((rig.client.approvals().await.unwrap().len(), shop.items().len()), (2, 1));
}

#[tokio::test(start_paused = true)]
async fn a_doubt_does_not_fit_a_later_journal_under_its_key() {
    let (rig, shop) = (Rig::with(|builder, _| builder.store("memory").store_retention(secs(DAY))), Arc::default());
    rig.a.script_fn(refunds(&[("always lost", 5)]));
    support(&rig.client, &shop, "k").await.unwrap_err();
    let doubt = rig.client.in_doubt().await.unwrap().remove(0);
    rig.client.settle(&doubt, Settlement::DidNotHappen).await.unwrap();
    tokio::time::advance(secs(2 * DAY)).await;
    support(&rig.client, &shop, "k").await.unwrap_err();
    rig.client.settle(&doubt, Settlement::DidNotHappen).await.unwrap_err();
}

#[tokio::test(start_paused = true)]
async fn a_nested_tenant_resumes_by_its_id_and_never_starts_afresh() {
    let (rig, shop) = (rig(), Arc::<Shop>::default());
    rig.a.script_fn(refunds(&[("o1", 20), ("o2", 500)]));
    let waiting = pauses(&rig.client.tenant("acme").tenant("ann"), &shop).await;
    approve(&rig.client, &waiting[0]).await.unwrap();
    let id = waiting[0].tenant.as_deref().unwrap();

    let error = support(&rig.client.tenant(id), &shop, "k").await.unwrap_err();
    assert!(error.kind() == ErrorKind::Config && error.to_string().contains("tenant_from_id"), "{error}");
    assert_eq!(rig.client.tenant("other").tenant_from_id(id).unwrap_err().kind(), ErrorKind::Config);
    support(&rig.client.tenant_from_id(id).unwrap(), &shop, "k").await.unwrap();
    assert_eq!(shop.items(), ["o1", "o2"]);
}

#[tokio::test(start_paused = true)]
async fn a_tenant_sees_and_decides_only_its_own() {
    let (rig, shop) = (rig(), Arc::default());
    rig.a.script_fn(refunds(&[("o1", 250)]));
    let (acme, other) = (rig.client.tenant("acme"), rig.client.tenant("acme2"));
    let waiting = pauses(&acme, &shop).await;
    assert_eq!((other.approvals().await.unwrap(), rig.client.approvals().await.unwrap()), (vec![], waiting.clone()));
    assert_eq!(approve(&other, &waiting[0]).await, Err(ErrorKind::InvalidRequest));
    for (id, by) in [("", "ann"), (&"é".repeat(32), "ann"), (&"0".repeat(64), "ann"), (&waiting[0].id, " ")] {
        assert_eq!(acme.decide(id, Decision::approve(by)).await.unwrap_err().kind(), ErrorKind::InvalidRequest);
    }
    assert_eq!(approve(&acme, &waiting[0]).await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn a_call_that_could_not_pause_or_breaks_the_rule_sends_nothing() {
    let (rig, shop) = (rig(), Arc::<Shop>::default());
    let call = rig.client.call::<String>("hi").policy(unkeyed()).tool_with::<refund, _>(&shop);
    assert_eq!((call.send().await.unwrap_err().kind(), rig.a.hits()), (ErrorKind::Config, 0));

    let (client, inner_shop) = (rig.client.clone(), Arc::clone(&shop));
    let delegate = DynamicTool::read_only("delegate", "Asks.", json!({}), move |_| {
        let (client, shop) = (client.clone(), Arc::clone(&inner_shop));
        async move { Ok(support(&client, &shop, "inner").await.unwrap_err().kind().as_str()) }
    });
    rig.a.script_fn(|request| results(request).pop().map_or(Reply::tool_call("delegate", json!({})), Reply::text));
    assert_eq!((with(&rig.client, delegate).await.unwrap(), rig.a.hits()), ("config".to_owned(), 2));

    let strict = Rig::with(|builder, _| builder.store("memory").rules(Rules::new().require_approval()));
    let error = support(&strict.client, &shop, "k").await.unwrap_err();
    assert!(error.to_string().contains("require_approval") && strict.a.hits() == 0, "{error}");
    with(&strict.client, later_refund(&shop, json!({})).needs_approval()).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_stream_says_what_ran_what_waits_and_what_was_denied() {
    let (rig, shop) = (rig(), Arc::<Shop>::default());
    rig.a.script_fn(refunds(&[("closed", 5), ("o2", 250)]));
    let watch = async || {
        let call = rig.client.call::<String>("hi").policy(named()).idempotency_key("k").tool_with::<refund, _>(&shop);
        let (mut events, mut seen) = (call.stream().await.unwrap(), Vec::new());
        while let Some(event) = events.next_event().await {
            seen.push(match event {
                Ok(Event::ToolStarted { arguments, .. }) => format!("started {}", arguments["amount"]),
                Ok(Event::ToolFinished { outcome, content, .. }) => format!("{outcome:?}: {content}"),
                Ok(Event::AwaitingApproval(approval)) => format!("waits {}", approval.arguments["amount"]),
                Ok(Event::ToolDenied { name, .. }) => format!("denied {name}"),
                Ok(Event::Done(answer)) => answer.value,
                Ok(_) => continue,
                Err(error) => error.kind().to_string(),
            });
        }
        seen
    };
    assert_eq!(watch().await, ["started 5", "Rejected: the shop is closed", "waits 250", "awaiting_approval"]);
    rig.client.decide(&rig.client.approvals().await.unwrap()[0].id, Decision::deny("bob", "")).await.unwrap();
    assert_eq!(watch().await, ["denied refund", "done"]);
}

#[tokio::test(start_paused = true)]
async fn a_rehearsal_never_waits_and_never_runs_a_tool_that_needs_approval() {
    let (rig, shop) = (rig(), Arc::default());
    rig.a.script_fn(refunds(&[("o1", 250), ("o2", 5)]));
    let day = GameDay::new(|| support(&rig.client, &shop, "k")).real_side_effects().run().await.unwrap();
    assert!(!shop.items().is_empty() && shop.items().iter().all(|order| order == "o2"), "{day}");
    assert_eq!(rig.client.approvals().await.unwrap(), []);
}

#[tokio::test(start_paused = true)]
async fn a_rule_sees_the_earlier_effects_of_its_turn() {
    let (rig, shop) = (rig(), Arc::default());
    rig.a.script_fn(refunds(&[("a", 9), ("b", 9), ("c", 9), ("d", 9), ("e", 9), ("f", 9), ("g", 9), ("h", 9)]));
    let waiting = pauses(&rig.client, &shop).await;
    let orders: Vec<_> = waiting.iter().map(|approval| &approval.arguments["order"]).collect();
    assert_eq!((orders, shop.items().concat()), (vec![&json!("g"), &json!("h")], "abcdef".to_owned()));
    rig.client.decide(&waiting[0].id, Decision::deny("bob", "enough")).await.unwrap();
    approve(&rig.client, &waiting[1]).await.unwrap();
    assert_eq!(support(&rig.client, &shop, "k").await.unwrap().value, "done");
    assert_eq!(shop.items().concat(), "abcdefh");
}

#[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
struct Line {
    #[serde(alias = "sum")]
    amount: rust_decimal::Decimal,
    labels: Value,
}

/// Pays for some lines.
#[tool(side_effect, needs_approval)]
async fn pay(#[context] shop: &Shop, lines: Vec<Line>) -> Result<String, ToolError> {
    shop.run(&format!("{} {}", lines[0].amount, lines[0].labels), "").await
}

#[tokio::test(start_paused = true)]
async fn a_person_is_not_shown_keys_that_the_tool_ignores() {
    let (rig, shop) = (rig(), Arc::<Shop>::default());
    let asked = r#"{"dry_run": true, "lines": [{"in": "JPY", "sum": 900.00000000000000001, "labels": {"a": [1]}}]}"#;
    rig.a.script([Reply::raw_tool_call("pay", asked), Reply::text("done")]);
    let call =
        || rig.client.call::<String>("hi").policy(named()).idempotency_key("k").tool_with::<pay, _>(&shop).send();
    assert_eq!(call().await.unwrap_err().kind(), ErrorKind::AwaitingApproval);
    let waiting = rig.client.approvals().await.unwrap();
    assert_eq!(waiting[0].arguments, json!({"lines": [{"amount": "900.00000000000000001", "labels": {"a": [1]}}]}));
    approve(&rig.client, &waiting[0]).await.unwrap();
    call().await.unwrap();
    assert_eq!(shop.items(), [r#"900.00000000000000001 {"a":[1]}"#]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_shared_a_denial_does_not_run_once_its_tool_is_repeatable() {
    let (rig, shop) = (rig(), Arc::default());
    rig.a.script_fn(refunds(&[("o1", 250), ("o1", 250)]));
    let id = &pauses(&rig.client, &shop).await[0].id;
    rig.client.decide(id, Decision::deny("bob", "no")).await.unwrap();
    let later = later_refund(&shop, json!({"type": "integer"})).repeatable();
    assert_eq!(with(&rig.client, later).await.unwrap_err().kind(), ErrorKind::AwaitingApproval);
    assert_eq!((rig.client.approvals().await.unwrap().len(), shop.items().len()), (1, 0));
}
