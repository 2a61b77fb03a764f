//! What is sent to Converse.

use resilience_runtime::testing::Reply;
use resilience_runtime::{Attachment, Error, ErrorKind, Message, Policy, Prompt, StructuredMode, ToolChoice, tool};
use serde_json::json;

use super::{ARN, CLAUDE, NOVA, Oven, bedrock, last, on, pantry, pdf, png};

/// Draws a chart.
#[tool(read_only)]
async fn chart() -> Result<Attachment, Error> {
    Ok(png())
}

#[tokio::test(start_paused = true)]
async fn a_tool_loop_gets_its_signed_reasoning_back_and_its_cache_points() {
    let calls = Reply::text("Looking.").reasoning("hm").and_tool_call("pantry", json!({"item": ""}));
    let (client, fake) = on(bedrock(CLAUDE).reasoning_effort("low").prompt_caching(true), [calls, Reply::text("done")]);
    let prompt = Prompt::new().system("You cook.").user("Dinner?");
    assert_eq!(client.call::<String>(prompt).tool::<pantry>().send().await.unwrap().value, "done");
    let (sent, cache_point) = (last(&fake), json!({"cachePoint": {"type": "default"}}));
    assert_eq!(sent["system"], json!([{"text": "You cook."}, cache_point]));
    assert_eq!(sent["additionalModelRequestFields"], json!({"thinking": {"type": "enabled", "budget_tokens": 1024}}));
    assert_eq!(
        sent["messages"][1]["content"],
        json!([
            {"reasoningContent": {"reasoningText": {"text": "hm", "signature": "fake-signature-0"}}},
            {"text": "Looking."},
            {"toolUse": {"toolUseId": "tooluse_0_2", "name": "pantry", "input": {"item": ""}}},
        ])
    );
    let results = &sent["messages"][2]["content"];
    assert_eq!((&results[0]["toolResult"]["status"], &results[1]), (&json!("error"), &cache_point));
}

#[tokio::test(start_paused = true)]
async fn an_unknown_vendor_is_sent_only_what_all_take_until_it_has_a_family() {
    for (model, is_rich) in [(bedrock(ARN), false), (bedrock(ARN).family("claude-haiku-4-5"), true)] {
        let calls = Reply::tool_call("pantry", json!({"item": ""})).and_tool_call("chart", json!({}));
        let (client, fake) = on(model.prompt_caching(true), [calls, Reply::text("done")]);
        client.call::<String>("Dinner?").tool::<pantry>().tool::<chart>().send().await.unwrap();
        let sent = last(&fake);
        let results = sent["messages"][2].to_string();
        assert_eq!(["cachePoint", "status", "image"].map(|word| results.contains(word)), [is_rich; 3], "{sent}");
        assert!(sent.to_string().contains(png().base64()) && results.contains("name an item"), "{sent}");
    }
}

#[tokio::test(start_paused = true)]
async fn each_vendor_is_told_the_effort_in_its_own_field() {
    let nova_2 = json!({"reasoningConfig": {"type": "enabled", "maxReasoningEffort": "medium"}});
    for (name, effort, additional, output) in [
        ("global.anthropic.claude-opus-5", "max", json!({"thinking": {"type": "adaptive"}}), json!({"effort": "max"})),
        ("global.anthropic.claude-opus-5", "none", json!({"thinking": {"type": "disabled"}}), json!(null)),
        ("openai.gpt-oss-20b-1:0", "max", json!({"reasoning_effort": "high"}), json!(null)),
        ("qwen.qwen3-32b-v1:0", "high", json!({"reasoning_config": "high"}), json!(null)),
        ("qwen.qwen3-32b-v1:0", "none", json!(null), json!(null)),
        ("openai.gpt-6-luna", "minimal", json!(null), json!({"effort": "low"})),
        (NOVA, "high", json!(null), json!(null)),
        ("us.amazon.nova-2-lite-v1:0", "high", nova_2, json!(null)),
        ("us.amazon.nova-2-lite-v1:0", "none", json!(null), json!(null)),
    ] {
        let (client, fake) = on(bedrock(name).reasoning_effort(effort), [Reply::text("ok")]);
        client.call::<String>("hi").send().await.unwrap();
        let sent = last(&fake);
        assert_eq!((&sent["additionalModelRequestFields"], &sent["outputConfig"]), (&additional, &output), "{name}");
        assert!(sent["inferenceConfig"]["maxTokens"].as_u64().is_some_and(|limit| name != NOVA || limit <= 10_000));
    }
}

#[tokio::test(start_paused = true)]
async fn a_schema_goes_in_the_prompt_unless_the_table_says_that_it_is_enforced() {
    let answer = || [Reply::json(&json!({"degrees": 160}))];
    let (client, fake) = on(bedrock(CLAUDE), answer());
    assert_eq!(client.call::<Oven>("Flan?").tool::<pantry>().send().await.unwrap().value.degrees, 160);
    let sent = last(&fake);
    assert!(sent["system"].to_string().contains("degrees") && !sent.to_string().contains("strict"), "{sent}");

    let (client, fake) = on(bedrock(CLAUDE).structured(StructuredMode::Schema), answer());
    client.call::<Oven>("Flan?").tool::<pantry>().send().await.unwrap();
    let sent = last(&fake);
    let schema = sent["outputConfig"]["textFormat"]["structure"]["jsonSchema"]["schema"].as_str().unwrap();
    assert!(schema.contains("degrees") && !schema.contains(r#""maximum""#), "{schema}");
    assert_eq!(sent["toolConfig"]["tools"][0]["toolSpec"]["strict"], true);
}

#[tokio::test(start_paused = true)]
async fn a_step_that_may_call_no_tool_is_offered_none_and_still_sees_the_results() {
    let (client, fake) = on(bedrock(NOVA), [Reply::tool_call("pantry", json!({"item": "rice"})), Reply::text("done")]);
    let policy = Policy::new().tool_choice(ToolChoice::Named("pantry".into())).max_steps(2).answer_on_last_step(true);
    client.call::<String>("Dinner?").policy(policy).tool::<pantry>().send().await.unwrap();
    assert_eq!(fake.requests()[0].json()["toolConfig"]["toolChoice"], json!({"tool": {"name": "pantry"}}));
    let sent = last(&fake).to_string();
    assert!(
        sent.contains("3 jars of rice") && ["toolConfig", "toolUse", "toolResult"].iter().all(|it| !sent.contains(it))
    );
}

#[tokio::test(start_paused = true)]
async fn the_user_speaks_first_and_documents_have_names_and_text() {
    let (client, fake) = on(bedrock(NOVA), [Reply::text("ok")]);
    let prompt =
        Prompt::new().history([Message::assistant("Welcome.")]).user(" ").attach(pdf()).attach(png()).attach(pdf());
    client.call::<String>(prompt).send().await.unwrap();
    let document = |name| json!({"document": {"format": "pdf", "name": name, "source": {"bytes": pdf().base64()}}});
    let image = json!({"image": {"format": "png", "source": {"bytes": png().base64()}}});
    assert_eq!(
        last(&fake)["messages"],
        json!([
            {"role": "user", "content": [{"text": "(start of the conversation)"}]},
            {"role": "assistant", "content": [{"text": "Welcome."}]},
            {"role": "user", "content": [document("Document 1"), image, document("Document 2"), {"text": "(document attached)"}]},
        ])
    );
}

#[tokio::test(start_paused = true)]
async fn files_over_bedrocks_limits_are_not_sent() {
    let (client, fake) = on(bedrock(CLAUDE), [Reply::text("ok")]);
    let large = Attachment::new([&b"\x89PNG"[..], &vec![0; 3840 << 10]].concat()).unwrap();
    for (files, said) in
        [(vec![large], "up to 3932160 bytes"), (vec![pdf(); 6], "5 PDFs"), (vec![png(); 21], "20 images")]
    {
        let prompt = files.into_iter().fold(Prompt::from("Read."), Prompt::attach);
        let error = client.call::<String>(prompt).send().await.unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidRequest && error.to_string().contains(said), "{error}");
    }
    assert_eq!(fake.hits(), 0);
}
