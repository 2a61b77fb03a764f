//! Control of the loop, and images in results, on each protocol.

use std::sync::Arc;

use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{
    Adaptation, Attachment, Client, DynamicTool, Error, ErrorKind, Model, Policy, ToolChoice, llm_call, tool,
};
use serde_json::{Value, json};

use super::{Shop, calls, look, named, post, rig};

const PNG: &[u8] = b"\x89PNG a chart";

/// Draws a chart.
#[tool(read_only)]
async fn chart() -> Result<Attachment, Error> {
    Attachment::new(PNG)
}

#[llm_call(
    tools = [look], context = Arc::clone(shop), client = client, tool_choice = "look", max_steps = 3, answer_on_last_step,
)]
async fn browse(client: &Client, shop: &Arc<Shop>) -> Result<String, Error> {
    "Look around."
}

fn on(model: Model, replies: [Reply; 2]) -> (Client, FakeModel) {
    let fake = FakeModel::new(replies);
    (Client::builder().model("m", model).fake("m", &fake).default_model("m").build().unwrap(), fake)
}

fn protocols() -> [Model; 4] {
    ["compatible", "openai", "anthropic", "gemini"].map(|provider| match provider {
        "compatible" => Model::new(provider, "m").base_url("http://localhost:1/v1").images(true),
        "openai" => Model::new(provider, "m").responses_api(),
        _ => Model::new(provider, "m"),
    })
}

#[tokio::test(start_paused = true)]
async fn each_protocol_is_told_the_choice_for_the_first_step_and_the_last() {
    let gemini = |config| json!({"functionCallingConfig": config});
    let expected = [
        ("tool_choice", json!({"type": "function", "function": {"name": "chart"}}), json!("none")),
        ("tool_choice", json!({"type": "function", "name": "chart"}), json!("none")),
        (
            "tool_choice",
            json!({"type": "tool", "name": "chart", "disable_parallel_tool_use": true}),
            json!({"type": "none"}),
        ),
        (
            "toolConfig",
            gemini(json!({"mode": "ANY", "allowedFunctionNames": ["chart"]})),
            gemini(json!({"mode": "NONE"})),
        ),
    ];
    let policy = Policy::new().tool_choice(ToolChoice::Named("chart".into())).parallel_tools(false);
    for (at, (model, (field, first, last))) in protocols().into_iter().zip(expected).enumerate() {
        let (client, fake) = on(model, [Reply::tool_call("chart", json!({})), Reply::text("done")]);
        let call = client.call::<String>("hi").policy(policy.clone().max_steps(2).answer_on_last_step(true));
        call.tool::<chart>().send().await.unwrap();
        let sent: Vec<Value> = fake.requests().iter().map(|request| request.json()).collect();
        assert_eq!((&sent[0][field], &sent[1][field]), (&first, &last));
        assert_eq!(sent[0]["parallel_tool_calls"] == false, at < 2);
    }
}

#[tokio::test(start_paused = true)]
async fn each_protocol_is_shown_an_image_and_a_blind_model_is_told_of_it() {
    let image = Attachment::new(PNG).unwrap();
    let places = [
        "/messages/4/content/1/image_url/url",
        "/input/2/output/0/image_url",
        "/messages/2/content/0/content/0/source/data",
        "/contents/2/parts/1/inlineData/data",
    ];
    for (model, place) in protocols().into_iter().zip(places) {
        for takes_images in [true, false] {
            let (client, fake) =
                on(model.clone().images(takes_images), [Reply::tool_call("chart", json!({})), Reply::text("ok")]);
            client.call::<String>("hi").tool::<chart>().send().await.unwrap();
            let sent = &fake.requests()[1];
            let shown =
                sent.json().pointer(place).and_then(Value::as_str).is_some_and(|it| it.ends_with(image.base64()));
            assert_eq!((shown, sent.body().contains("left out")), (takes_images, !takes_images), "{}", sent.body());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_replay_has_the_image() {
    let rig = rig();
    rig.a.script([Reply::tool_call("chart", json!({})), Reply::text("ok")]);
    let ask = || rig.client.call::<String>("hi").policy(named()).idempotency_key("k").tool::<chart>().send();
    let (first, replay) = (ask().await.unwrap().messages, ask().await.unwrap().messages);
    assert!(first == replay && serde_json::to_string(&replay).unwrap().contains("image/png"));
}

#[tokio::test(start_paused = true)]
async fn a_model_that_ignores_the_choice_is_asked_again() {
    let (rig, shop) = (rig(), Arc::<Shop>::default());
    let look_at = |item| calls(&[("look", item)]);
    rig.a.script([Reply::text("a guess"), look_at("eggs"), look_at("milk"), look_at("feta"), Reply::text("done")]);
    assert_eq!(browse(&rig.client, &shop).await.unwrap(), "done");
    assert_eq!(shop.items(), ["eggs", "milk"]);
    let sent = rig.a.requests();
    assert!(sent[1].body().contains("Call `look` first.") && sent[2].json()["tool_choice"].is_null());
    assert!(sent[4].body().contains("Call no tool now."));
}

#[tokio::test(start_paused = true)]
async fn a_model_that_refuses_the_options_is_asked_without_them() {
    let rig = rig();
    let refusal =
        |message: &str| Reply::raw(400, "application/json", json!({"error": {"message": message}}).to_string());
    rig.a.script([
        refusal("Thinking may not be enabled when tool_choice forces tool use."),
        refusal("Unsupported parameter: 'parallel_tool_calls' is not supported with this model."),
        Reply::tool_call("chart", json!({})),
        Reply::text("done"),
    ]);
    let policy = Policy::new().tool_choice(ToolChoice::Required).parallel_tools(false).retries(0);
    let report = rig.client.call::<String>("hi").policy(policy).tool::<chart>().send().await.unwrap().report;
    let sent = rig.a.requests()[2].json();
    assert!(sent["tool_choice"].is_null() && sent["parallel_tool_calls"].is_null(), "{sent}");
    assert!(report.attempts[2].adaptations.contains(Adaptation::ToolOptionLeftOut));
}

#[tokio::test(start_paused = true)]
async fn without_parallel_tools_a_turn_runs_in_the_order_of_asking() {
    let (rig, shop) = (rig(), Arc::<Shop>::default());
    rig.a.script([calls(&[("look", "slow"), ("post", "eggs"), ("look", "milk")]), Reply::text("done")]);
    let call = rig.client.call::<String>("hi").policy(named().parallel_tools(false)).idempotency_key("k");
    call.tool_with::<look, _>(&shop).tool_with::<post, _>(&shop).send().await.unwrap();
    assert_eq!(shop.items(), ["slow", "eggs", "milk"]);
}

#[tokio::test(start_paused = true)]
async fn a_choice_that_cannot_be_met_sends_nothing() {
    let rig = rig();
    let named = Policy::new().tool_choice(ToolChoice::Named("map".into()));
    let required = Policy::new().tool_choice(ToolChoice::Required);
    for call in [
        rig.client.call::<String>("hi").policy(named).tool::<chart>(),
        rig.client.call("hi").policy(required.clone().max_steps(1)).tool::<chart>(),
        rig.client.call("hi").policy(required.clone()).toolset(Vec::new()),
        rig.client.call("hi").policy(required),
    ] {
        assert_eq!((call.send().await.unwrap_err().kind(), rig.a.hits()), (ErrorKind::Config, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_strict_model_is_not_made_to_invent_an_optional_argument() {
    for (required, is_strict) in [(json!(["path"]), false), (json!(["path", "head"]), true)] {
        let (client, fake) = on(Model::new("openai", "m").responses_api(), [Reply::text("ok"), Reply::text("ok")]);
        let schema =
            json!({"properties": {"path": {"type": "string"}, "head": {"type": "integer"}}, "required": required});
        let read = DynamicTool::read_only("read", "Reads.", schema, |_| async { Ok("") });
        client.call::<String>("hi").toolset(read).send().await.unwrap();
        let sent = &fake.requests()[0].json()["tools"][0];
        assert_eq!((&sent["parameters"]["required"], &sent["strict"]), (&required, &json!(is_strict)));
    }
}
