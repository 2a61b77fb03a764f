use std::sync::Arc;

use resilience_runtime::testing::Reply;
use resilience_runtime::{
    Client, DynamicTool, EffectState, Error, ErrorKind, Outcome, Policy, Price, Source, TenantLimits, Usage, tool,
};
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::{Reports, keeping, reporting_rig, taken, using};
use crate::rig::{Rig, ms, secs};

#[tokio::test(start_paused = true)]
async fn a_dropped_call_is_reported_once_with_the_usage_so_far() {
    let reports = Reports::default();
    let rig = Rig::with(|builder, a| keeping(&reports, builder).model("a", a.price(Price::per_million(1e6, 1e6))));
    rig.a.script([Reply::text("not a number").usage(10, 5), Reply::hang()]);
    let tenant = rig.client.tenant("acme").with_api_key("a", "their-key").unwrap();
    timeout(secs(1), tenant.call::<u32>("count").send()).await.unwrap_err();

    let [report] = &taken(&rig, &reports).await[..] else { panic!("one report") };
    assert!(report.dropped && report.to_string().contains("dropped by its caller"));
    assert_eq!((report.tenant.as_deref(), report.usage.input_tokens, report.cost), (Some("acme"), 10, None));
    let last = &report.attempts[1];
    assert_eq!((&*last.model, last.outcome, last.duration, last.tenant_key), ("a", Outcome::Abandoned, secs(1), true));
    let totals = rig.client.stats().totals;
    assert_eq!((totals.calls, totals.dropped, totals.errors), (1, 1, 0));
    assert_eq!((totals.usage.output_tokens, totals.cost, totals.unknown_costs), (5, 15.0, 1));
}

#[tokio::test(start_paused = true)]
async fn so_are_a_stream_an_embedding_and_a_call_that_was_degrading() {
    let (rig, reports) = reporting_rig();
    rig.a.script([Reply::text("a long answer").stall()]);
    drop(rig.client.call::<String>("hi").stream().await.unwrap());
    rig.b.script([Reply::hang()]);
    timeout(secs(1), rig.client.embed(["x"]).policy(Policy::new().model("b")).send()).await.unwrap_err();
    rig.c.script([Reply::status(503)]);
    let call = rig.client.call::<String>("hi").policy(Policy::new().model("c").retries(0));
    timeout(secs(1), call.degrade_async(|_| std::future::pending()).send()).await.unwrap_err();
    let seen: Vec<_> =
        taken(&rig, &reports).await.iter().map(|it| (it.dropped, it.attempts[0].model.clone())).collect();
    assert_eq!(seen, ["a", "b", "c"].map(|model| (true, model.to_owned())));
}

#[tokio::test(start_paused = true)]
async fn a_shared_request_is_billed_once_when_the_call_that_began_it_is_dropped() {
    let (rig, reports) = reporting_rig();
    rig.a.script([Reply::text("shared").usage(7, 3).after(secs(2))]);
    let policy = Policy::new().cache(secs(60));
    let follower = async {
        sleep(ms(100)).await;
        rig.ask(&policy).await.unwrap()
    };
    let (leader, follower) = tokio::join!(async { timeout(secs(1), rig.ask(&policy)).await.is_err() }, follower);
    assert!(leader && follower.report.source == Source::Cache);
    let mut billed: Vec<_> = taken(&rig, &reports).await.iter().map(|it| (it.dropped, it.usage.input_tokens)).collect();
    billed.sort_unstable();
    assert_eq!(billed, [(false, 0), (true, 7)]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_dropped_amid_its_tools_lists_their_effects() {
    let (rig, reports) = reporting_rig();
    let pay = DynamicTool::side_effect("pay", "Pays.", json!({"type": "object"}), |arguments| async move {
        sleep(secs(arguments["seconds"].as_u64().unwrap())).await;
        Ok("paid")
    });
    rig.a.script([Reply::tool_call("pay", json!({"seconds": 1})).and_tool_call("pay", json!({"seconds": 5}))]);
    let call = rig.client.call::<String>("Pay twice.").policy(Policy::new().name("payer")).idempotency_key("k");
    timeout(secs(3), call.toolset(pay).send()).await.unwrap_err();

    let [report] = &taken(&rig, &reports).await[..] else { panic!("one report") };
    let states: Vec<_> = report.effects.iter().map(|effect| effect.state).collect();
    assert_eq!((report.dropped, states), (true, vec![EffectState::Done, EffectState::InDoubt]));
}

/// Asks another model.
#[tool(read_only)]
async fn look_up(#[context] client: &Client) -> Result<String, Error> {
    Ok(client.label("feature", "inner").call("help").policy(Policy::new().model("b")).send().await?.value)
}

#[tokio::test(start_paused = true)]
async fn labels_of_scopes_and_calls_add_up_and_reach_nested_calls_but_no_provider() {
    let (rig, reports) = reporting_rig();
    rig.a.script_fn(using("look_up", Reply::text("done")));
    let call = rig.client.label("feature", "outer").call::<String>("hi");
    let call = call.tool_with::<look_up, _>(&Arc::new(rig.client.clone())).send();
    rig.client.label("request_id", "r-17").scope(rig.client.label("user", 5).scope(call)).await.unwrap();
    let labels: Vec<_> = taken(&rig, &reports).await.iter().map(|it| serde_json::json!(it.labels)).collect();
    let expected = |feature| serde_json::json!({ "feature": feature, "request_id": "r-17", "user": "5" });
    assert_eq!(labels, ["inner", "outer"].map(expected));
    assert!(!rig.a.requests()[0].body().contains("r-17"));

    let error = rig.client.label("huge", "x".repeat(9000)).call::<String>("hi").send().await.unwrap_err();
    assert!(error.kind() == ErrorKind::Config && error.report().labels.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_reader_who_hangs_up_is_billed_and_limited_by_estimate() {
    let reports = Reports::default();
    let rig = Rig::with(|builder, a| keeping(&reports, builder).model("a", a.price(Price::per_million(1e6, 2e6))));
    rig.a.script([Reply::text("whole").usage(1, 1), Reply::text("word".repeat(100)).chunks(1).stall()]);
    let tenant = rig.client.tenant("acme").with_limits(TenantLimits::new().tokens_per_minute(100)).unwrap();
    let call = || tenant.call::<String>("tell".repeat(50));
    call().send().await.unwrap();
    drop(call().stream().await.unwrap());
    sleep(ms(1)).await;
    assert_eq!(call().send().await.unwrap_err().kind(), ErrorKind::RateLimited);

    let reports = taken(&rig, &reports).await;
    let (whole, cut) = (&reports[0].attempts[0], &reports[1].attempts[0]);
    assert_eq!((whole.cost, whole.estimated_cost, &whole.estimated_usage), (Some(3.0), None, &None));
    assert_eq!((cut.cost, cut.estimated_cost), (None, Some(250.0)));
    assert_eq!(cut.estimated_usage.as_deref(), Some(&Usage::new(50, 100)));
}
