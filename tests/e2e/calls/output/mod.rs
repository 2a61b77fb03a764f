mod large;
mod types;

use resilience_runtime::testing::Reply;
use resilience_runtime::{ErrorKind, Message, Policy, Prompt, Repair, Role};
use serde_json::json;

use crate::rig::{Rig, once, story};

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
struct Timer {
    #[schemars(range(max = 240))]
    minutes: u32,
}

#[tokio::test(start_paused = true)]
async fn invalid_output_is_re_asked_with_its_errors_and_the_next_model_starts_afresh() {
    let rig = Rig::new();
    rig.a.script([Reply::json(&json!({"minutes": 9000})).usage(10, 1)]);
    rig.b.script([Reply::json(&json!({"minutes": 12})).usage(20, 2)]);
    let answer = rig.client.call::<Timer>("How long?").policy(once()).send().await.unwrap();
    assert_eq!(story(&answer.report), ["a:invalid_output", "a:invalid_output", "b:ok"]);
    let re_ask = &rig.a.requests()[1].json()["messages"];
    assert!(re_ask[1].to_string().contains("9000") && re_ask[2].to_string().contains("minutes"), "{re_ask}");
    assert!(!rig.b.requests()[0].body().contains("9000"));
    assert_eq!((answer.value, answer.messages.len()), (Timer { minutes: 12 }, 2));
    assert_eq!((answer.report.usage.input_tokens, answer.report.usage.output_tokens), (40, 4));
}

#[tokio::test(start_paused = true)]
async fn local_repair_saves_the_request_unless_it_is_off() {
    let rig = Rig::new();
    let messy = "```json\n{\"minutes\": \"12\"}\n```";
    rig.a.script([Reply::text(messy)]);
    let call = |policy| rig.client.call::<Timer>("How long?").policy(policy).send();
    assert_eq!(call(Policy::new()).await.unwrap().report.repairs, [Repair::Surroundings, Repair::Scalar]);
    let error = call(Policy::new().local_repair(false).repairs(0)).await.unwrap_err();
    assert_eq!((error.kind(), error.output(), rig.a.hits()), (ErrorKind::InvalidOutput, Some(messy), 2));
}

#[tokio::test(start_paused = true)]
async fn allow_truncated_takes_cut_text_and_marks_it() {
    let rig = Rig::new();
    rig.a.script([Reply::text("Once upon a").truncated(), Reply::text("").truncated()]);
    let policy = Policy::new().allow_truncated(true);
    let answer = rig.ask(&policy).await.unwrap();
    assert!(answer.value == "Once upon a" && answer.report.truncated);
    assert_eq!(rig.ask(&policy).await.unwrap_err().kind(), ErrorKind::Truncated);
}

#[tokio::test(start_paused = true)]
async fn a_conversation_survives_serialization_and_continues() {
    let rig = Rig::new();
    let stored = serde_json::to_string(&rig.ask(&Policy::new()).await.unwrap().messages).unwrap();
    let prompt = Prompt::new().system("Be brief.").history(serde_json::from_str::<Vec<Message>>(&stored).unwrap());
    let call = rig.client.call::<String>(prompt.user("And then?")).policy(Policy::new().system("You are a chef."));
    let roles: Vec<_> = call.send().await.unwrap().messages.iter().map(Message::role).collect();
    assert_eq!(roles, [Role::User, Role::Assistant, Role::User, Role::Assistant]);
    assert_eq!(rig.a.requests()[1].json()["messages"][0]["content"], "You are a chef.\n\nBe brief.");
}
