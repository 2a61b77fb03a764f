use std::sync::Arc;

use resilience_runtime::testing::Reply;
use resilience_runtime::{Client, EffectState, ErrorKind, IdempotencyKey, Model, Settlement, Source, ToolError};
use tokio::time::{sleep, timeout};

use super::{Shop, calls, look, named, order, post, restock, results, rig, wanting};
use crate::rig::{Rig, secs};

#[tokio::test(start_paused = true)]
async fn a_whole_turn_retry_orders_once_though_the_model_rewords() {
    let (rig, shop) = (rig(), Arc::default());
    rig.a.script([calls(&[("order", "eggs")]), Reply::status(500)]);
    rig.b.script([Reply::status(500)]);
    let error = restock(&rig.client, &shop, "k", "eggs").await.unwrap_err();
    assert_eq!((error.kind(), error.report().effects[0].state), (ErrorKind::Server, EffectState::Done));
    rig.a.script_fn(wanting("order", "a dozen eggs"));
    let answer = restock(&rig.client, &shop, "k", "eggs").await.unwrap();
    let again = restock(&rig.client, &shop, "k", "eggs").await.unwrap();
    assert_eq!((answer.value.as_str(), shop.items().len()), ("receipt for eggs", 1));
    assert_eq!(
        (again.report.source, again.messages, again.report.effects),
        (Source::Replay, answer.messages, answer.report.effects)
    );
    let requests = rig.a.requests();
    assert_eq!((requests.len(), requests[1].header("idempotency-key")), (3, requests[2].header("idempotency-key")));
}

#[tokio::test(start_paused = true)]
async fn journals_never_collide_and_a_key_takes_one_prompt() {
    let (rig, shop) = (rig(), Arc::<Shop>::default());
    rig.a.script_fn(wanting("order", "eggs"));
    restock(&rig.client, &shop, "k", "eggs").await.unwrap();
    for (tenant, key) in [("", "k"), ("a:b", "c"), ("a", "b:c"), ("a", "'\"\0🍳")] {
        restock(&rig.client.tenant(tenant), &shop, key, "eggs").await.unwrap();
    }
    for nested in [rig.client.tenant("x").tenant("a:b"), rig.client.tenant_from_id("x\u{1f}_/a:b").unwrap()] {
        restock(&nested, &shop, "c", "eggs").await.unwrap();
    }
    assert_eq!(shop.keys().iter().collect::<std::collections::HashSet<_>>().len(), 7);
    let refusal = async |key| restock(&rig.client, &shop, key, "milk").await.unwrap_err().kind();
    assert_eq!([refusal("k").await, refusal(" ").await], [ErrorKind::IdempotencyConflict, ErrorKind::Config]);
}

#[tokio::test(start_paused = true)]
async fn duplicates_wait_for_the_first_while_it_renews_its_lease() {
    let (rig, shop) = (Rig::with(|builder, _| builder.store("memory").store_lease(secs(1))), Arc::default());
    rig.a.script_fn(wanting("post", "slow"));
    let answers =
        futures_util::future::try_join_all((0..10).map(|_| restock(&rig.client, &shop, "k", "eggs"))).await.unwrap();
    assert_eq!(answers.iter().filter(|answer| answer.report.source == Source::Replay).count(), 9);
    assert_eq!((shop.items().len(), rig.a.hits()), (1, 2));
}

#[tokio::test(start_paused = true)]
async fn neither_a_drop_nor_the_deadline_cuts_an_effect_in_half() {
    let (rig, shop) = (rig(), Arc::<Shop>::default());
    rig.a.script_fn(wanting("post", "slow"));
    let call = |key, deadline| {
        let call = rig.client.call::<String>("hi").policy(named().deadline(secs(deadline)));
        call.tool_with::<post, _>(&shop).idempotency_key(key).degrade(|_| "later".to_owned()).send()
    };
    timeout(secs(1), call("dropped", 60)).await.unwrap_err();
    let error = call("late", 1).await.unwrap_err();
    assert_eq!((error.kind(), error.report().effects[0].state), (ErrorKind::Deadline, EffectState::InDoubt));
    for key in ["dropped", "late"] {
        assert_eq!(call(key, 60).await.unwrap().value, "receipt for slow");
    }
    assert_eq!(shop.items().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_keyed_effect_in_doubt_runs_again_under_its_key() {
    for (tool, failing_calls) in [("order", 1), ("insist", 0)] {
        let (rig, shop) = (rig(), Arc::default());
        rig.a.script_fn(wanting(tool, "lost"));
        for _ in 0..failing_calls {
            assert_eq!(restock(&rig.client, &shop, "k", "eggs").await.unwrap_err().kind(), ErrorKind::Tool);
        }
        assert_eq!(restock(&rig.client, &shop, "k", "eggs").await.unwrap().value, "receipt for lost");
        assert!(matches!(&shop.keys()[..], [first, second] if first == second) && rig.a.hits() == 2);
    }
}

/// The next release of `post`.
#[resilience_runtime::tool(side_effect, name = "post")]
async fn post_with_key(#[context] shop: &Shop, key: IdempotencyKey, item: &str) -> Result<String, ToolError> {
    shop.run(item, key.as_str()).await
}

#[tokio::test(start_paused = true)]
async fn a_tool_that_has_gained_a_key_does_not_rerun_what_it_started_without_one() {
    let (rig, shop) = (rig(), Arc::<Shop>::default());
    rig.a.script_fn(wanting("post", "lost"));
    let call = || rig.client.call::<String>("hi").policy(named()).idempotency_key("k");
    call().tool_with::<post, _>(&shop).send().await.unwrap_err();
    assert_eq!(call().tool_with::<post_with_key, _>(&shop).send().await.unwrap_err().kind(), ErrorKind::Tool);
    assert_eq!((shop.items().len(), &rig.client.in_doubt().await.unwrap()[0].effect_key), (1, &None));
}

#[tokio::test(start_paused = true)]
async fn a_rejected_second_run_does_not_lift_the_doubt_from_the_first() {
    for tool in ["order", "insist"] {
        let (rig, shop) = (rig(), Arc::default());
        rig.a.script_fn(wanting(tool, "lost then closed"));
        for _ in 0..2 {
            assert_eq!(restock(&rig.client, &shop, "k", "eggs").await.unwrap_err().kind(), ErrorKind::Tool);
        }
        assert_eq!(rig.a.hits(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn an_unkeyed_effect_in_doubt_waits_to_be_settled_however_long() {
    let happened = Settlement::Happened("found it".to_owned());
    for (item, settlement, answer, runs) in [
        ("lost", Settlement::DidNotHappen, "receipt for lost", 2),
        ("stuck", happened.clone(), "found it", 1),
        ("panic", happened, "found it", 1),
    ] {
        let (rig, shop) = (rig(), Arc::default());
        let client = rig.client.tenant("t");
        rig.a.script_fn(wanting("post", item));
        for _ in 0..2 {
            assert_eq!(restock(&client, &shop, "k", "eggs").await.unwrap_err().kind(), ErrorKind::Tool);
            sleep(secs(30 * 86_400)).await;
        }
        let [doubt] = &rig.client.in_doubt().await.unwrap()[..] else { panic!() };
        assert_eq!(
            (doubt.tenant.as_deref(), doubt.idempotency_key.as_str(), doubt.tool.as_str()),
            (Some("t"), "k", "post")
        );
        let stranger = rig.client.tenant("other");
        assert!(
            stranger.in_doubt().await.unwrap().is_empty() && stranger.settle(doubt, settlement.clone()).await.is_err()
        );
        client.settle(doubt, settlement.clone()).await.unwrap();
        assert!(client.settle(doubt, settlement).await.is_err() && client.in_doubt().await.unwrap().is_empty());
        assert_eq!(
            (restock(&client, &shop, "k", "eggs").await.unwrap().value.as_str(), shop.items().len()),
            (answer, runs)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_replayed_answer_that_fails_validation_is_asked_again_after_the_same_effects() {
    let (rig, shop) = (rig(), Arc::<Shop>::default());
    rig.a.script([calls(&[("order", "eggs")]), Reply::text("90"), Reply::text("15")]);
    let at_most = async |limit| {
        let call = rig.client.call::<u8>("When?").policy(named()).tool_with::<order, _>(&shop).idempotency_key("k");
        call.validate(|minutes| if *minutes <= limit { Ok(()) } else { Err("too late") }).send().await.unwrap().value
    };
    assert_eq!([at_most(100).await, at_most(20).await, at_most(100).await], [90, 15, 15]);
    assert_eq!((shop.items().len(), results(&rig.a.requests()[2]).len()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_degraded_answer_finishes_no_journal_and_retention_ends_one() {
    let (rig, shop) = (Rig::with(|builder, _| builder.store("memory").store_retention(secs(100))), Arc::default());
    rig.a.script([Reply::status(500), Reply::text("fine")]);
    rig.b.script([Reply::status(500)]);
    let source = async || restock(&rig.client, &shop, "k", "eggs").await.unwrap().report.source;
    assert_eq!([source().await, source().await, source().await], [Source::Degraded, Source::Model, Source::Replay]);
    sleep(secs(200)).await;
    assert_eq!(source().await, Source::Model);
}

#[tokio::test(start_paused = true)]
async fn side_effects_need_a_store_that_was_chosen() {
    let model = Model::new("compatible", "m").base_url("http://127.0.0.1:9/v1");
    let client = Client::builder().model("a", model.clone()).model("b", model).default_model("a").build().unwrap();
    let error = restock(&client, &Arc::default(), "k", "eggs").await.unwrap_err();
    assert_eq!((error.kind(), error.report().attempts.len()), (ErrorKind::Config, 0));
    assert!(error.to_string().contains("[store]"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn an_answer_is_replayed_only_under_its_own_system_text() {
    let (rig, shop) = (rig(), Arc::<Shop>::default());
    rig.a.script_fn(|request| wanting("look", if request.body().contains("French") { "riz" } else { "Reis" })(request));
    let translate = async |language: &str| {
        let policy = named().system(format!("Answer in {language}.")).max_steps(2);
        let call = rig.client.call::<String>("Rice").policy(policy).tool_with::<look, _>(&shop);
        let answer = call.idempotency_key("k").send().await.unwrap();
        (answer.value, answer.report.source, answer.messages.len())
    };
    for (language, word) in [("French", "riz"), ("German", "Reis"), ("French", "riz")] {
        for source in [Source::Model, Source::Replay] {
            assert_eq!(translate(language).await, (format!("receipt for {word}"), source, 4));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_function_with_side_effects_replays_under_any_system_text() {
    let (rig, shop) = (rig(), Arc::<Shop>::default());
    rig.a.script_fn(wanting("post", "eggs"));
    for (time, source) in [("It is noon.", Source::Model), ("It is one.", Source::Replay)] {
        let call = rig.client.call::<String>("hi").policy(named().system(time)).tool_with::<post, _>(&shop);
        assert_eq!(call.idempotency_key("k").send().await.unwrap().report.source, source);
    }
}
