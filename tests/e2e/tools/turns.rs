use std::sync::Arc;

use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Client, EffectState, Error, ErrorKind, Model, Role, llm_call, tool};

use super::{Shop, calls, look, order, restock, results, rig, unkeyed};
use crate::calls::streams::events;
use crate::rig::secs;

#[tokio::test(start_paused = true)]
async fn reads_run_together_and_effects_in_turn() {
    let (rig, shop) = (rig(), Arc::default());
    rig.a.script([
        calls(&[("order", "slow"), ("look", "slow"), ("post", "slow"), ("look", "slow")]),
        Reply::text("done"),
    ]);
    let answer = restock(&rig.client, &shop, "k", "eggs").await.unwrap();
    assert_eq!(answer.report.duration, secs(9));
    assert_eq!(answer.report.effects.iter().map(|effect| effect.tool.as_str()).collect::<Vec<_>>(), ["order", "post"]);
    let roles: Vec<_> = answer.messages.iter().map(|message| message.role()).collect();
    assert_eq!(roles, [Role::User, Role::Assistant, Role::Tool, Role::Assistant]);
}

#[tokio::test(start_paused = true)]
async fn trouble_that_changed_nothing_goes_back_to_the_model() {
    let (rig, shop) = (rig(), Arc::default());
    let troubles = [
        ("nonesuch", "x"),
        ("look", "always lost"),
        ("look", "stuck"),
        ("look", "panic"),
        ("look", "huge"),
        ("order", "closed"),
    ];
    rig.a.script([
        calls(&troubles).and_tool_call("order", [1]),
        Reply::raw_tool_call("order", r#"{"item": "eg"#),
        Reply::text("sorry"),
    ]);
    let answer = restock(&rig.client, &shop, "k", "eggs").await.unwrap();
    let told = results(&rig.a.requests()[2]);
    for (result, word) in told.iter().zip(["no tool", "no reply", "timeout", "panicked", "262144", "closed"]) {
        assert!(result.contains(word), "{result}");
    }
    assert_eq!((told.len(), shop.items().len(), answer.report.effects.len()), (8, 5, 0));
}

#[tokio::test(start_paused = true)]
async fn messy_arguments_are_repaired_and_a_huge_receipt_is_still_a_success() {
    let (rig, shop) = (rig(), Arc::default());
    rig.a.script([Reply::raw_tool_call("order", "{'Item': 'huge',}"), Reply::text("done")]);
    let answer = restock(&rig.client, &shop, "k", "eggs").await.unwrap();
    assert_eq!(answer.report.effects[0].state, EffectState::Done);
    assert!(results(&rig.a.requests()[1])[0].starts_with("It succeeded"));
}

#[tokio::test(start_paused = true)]
async fn nothing_runs_from_a_broken_or_truncated_turn_or_on_the_last_step() {
    let (rig, shop) = (rig(), Arc::<Shop>::default());
    let ordering = || calls(&[("order", "eggs"), ("order", "milk")]);
    let looking = || calls(&[("look", "rice")]);
    rig.a.script([ordering().cut(), ordering().truncated(), looking(), looking(), looking(), ordering()]);
    for key in ["cut", "truncated"] {
        assert_eq!(restock(&rig.client, &shop, key, "eggs").await.unwrap().value, "from b");
    }
    assert_eq!(restock(&rig.client, &shop, "endless", "eggs").await.unwrap().value, "later");
    assert_eq!(shop.items(), ["rice"; 3]);
}

#[tokio::test(start_paused = true)]
async fn an_equal_effect_runs_once_unless_it_is_repeatable() {
    let (rig, shop) = (rig(), Arc::default());
    let turn = || calls(&[("order", "eggs"), ("order", "eggs"), ("insist", "milk")]);
    rig.a.script([turn(), turn(), Reply::text("done")]);
    restock(&rig.client, &shop, "k", "eggs").await.unwrap();
    assert_eq!(shop.items(), ["eggs", "milk", "milk"]);
    assert_ne!(shop.keys()[1], shop.keys()[2]);
    let told = results(&rig.a.requests()[2]).remove(4);
    assert!(told.starts_with("Not run") && told.ends_with("receipt for eggs"), "{told}");
}

#[tokio::test(start_paused = true)]
async fn a_fallback_continues_the_transcript_without_anothers_signature() {
    let protocols = || ["openai", "anthropic", "gemini", "mistral"].map(|provider| Model::new(provider, "m"));
    for (from, to) in protocols().into_iter().flat_map(|from| protocols().map(|to| (from.clone(), to))) {
        let a = FakeModel::new([calls(&[("order", "eggs")]).reasoning("hm"), Reply::status(503)]);
        let b = FakeModel::new([calls(&[("look", "rice")]), Reply::text("done")]);
        let client =
            Client::builder().store("memory").model("a", from).model("b", to.base_url("http://127.0.0.1:9/v1"));
        let (client, shop) = (client.fake("a", &a).fake("b", &b).default_model("a").build().unwrap(), Arc::default());
        assert_eq!(restock(&client, &shop, "k", "eggs").await.unwrap().value, "done");
        let continued = b.requests().remove(0);
        assert!(continued.body().contains("receipt for eggs") && !continued.body().contains("fake-signature"));
        assert_eq!((shop.items(), a.hits()), (vec!["eggs".to_owned(), "rice".to_owned()], 2));
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_tells_of_its_tools_and_restarts_for_the_next_turn() {
    let (rig, shop) = (rig(), Arc::<Shop>::default());
    let turn = Reply::text("One moment.").and_tool_call("look", serde_json::json!({"item": "rice"}));
    rig.a.script([turn.and_tool_call("order", serde_json::json!({"item": "closed"})), Reply::text("3")]);
    let call =
        rig.client.call::<u8>("How many?").policy(unkeyed()).tool_with::<look, _>(&shop).tool_with::<order, _>(&shop);
    let seen = events(call.stream().await.unwrap()).await;
    assert_eq!(seen, "One moment.<look></look true><order></order false><restart>3<done 3>");
}

#[llm_call(model = "c", deadline = "1h", timeout_first_token = "50m")]
async fn expert() -> Result<String, Error> {
    "Think."
}

/// Asks an expert.
#[tool(side_effect, timeout = "2h")]
async fn consult() -> Result<String, Error> {
    expert().await
}

#[tokio::test(start_paused = true)]
async fn a_call_inside_a_tool_inherits_the_client_and_the_deadline() {
    let rig = rig();
    rig.a.script([Reply::raw_tool_call("consult", "")]);
    rig.c.script([Reply::hang()]);
    let error =
        rig.client.call::<String>("hi").policy(unkeyed().deadline(secs(5))).tool::<consult>().send().await.unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::Deadline | ErrorKind::Tool), "{error}");
    tokio::time::sleep(secs(1)).await;
    assert_eq!((rig.c.hits(), rig.c.open()), (1, 0));
}
