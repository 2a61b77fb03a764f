//! Tools and schemas that are made at run time.

use std::sync::{Arc, Mutex};

use anyhow::Context as _;
use resilience_runtime::testing::Reply;
use resilience_runtime::{Answer, Client, DynamicTool, Error, ErrorKind, ToolError, ToolOutput, Toolset, llm_call};
use serde_json::{Value, json};

use super::{Shop, look, results, rig};
use crate::rig::secs;

type Seen = Arc<Mutex<Vec<Value>>>;

#[llm_call(
    tools = [look], context = Shop::default(), toolset = more, idempotency_key = "k", name = "agent", client = client,
)]
async fn agent(client: &Client, more: &Toolset) -> Result<Answer<String>, Error> {
    "Go."
}

#[llm_call(toolset = tools, max_steps = 3, client = client)]
async fn only_values(client: &Client, tools: Vec<DynamicTool>) -> Result<String, Error> {
    "Go."
}

/// Its schema is of draft 7, as many servers write them.
fn book(seen: &Seen, output: ToolOutput) -> DynamicTool {
    let schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "properties": {"seats": {"$ref": "#/definitions/count"}, "note": {"type": "string"}},
        "required": ["seats"],
        "definitions": {"count": {"type": "integer", "minimum": 1}},
    });
    let seen = Arc::clone(seen);
    DynamicTool::side_effect("book", "Books a table.", schema, move |arguments| {
        seen.lock().unwrap().push(arguments);
        std::future::ready(Ok(output.clone()))
    })
}

fn idle(name: &str, schema: Value) -> DynamicTool {
    DynamicTool::read_only(name, "Does nothing.", schema, |_| std::future::pending::<Result<String, _>>())
}

#[tokio::test(start_paused = true)]
async fn a_value_has_the_repair_validation_timeout_and_journal_of_a_function() {
    let (rig, seen) = (rig(), Seen::default());
    let tools = Toolset::new().with(book(&seen, "booked".into())).with(idle("wait", json!({})).timeout(secs(2)));
    let turn = (Reply::raw_tool_call("book", "{seats: '2',}"))
        .and_tool_call("book", json!({"seats": 0}))
        .and_tool_call("book", json!({"seats": 2}))
        .and_tool_call("wait", json!({}))
        .and_tool_call("look", json!({"item": "eggs"}));
    rig.a.script([turn, Reply::text("done")]);
    for _ in 0..2 {
        assert_eq!(agent(&rig.client, &tools).await.unwrap().report.effects.len(), 1);
    }
    assert_eq!(*seen.lock().unwrap(), [json!({"seats": 2})]);
    let told = results(&rig.a.requests()[1]);
    let expected = ["booked", "invalid", "does not run twice", "`timeout` of 2s", "receipt"];
    assert!(told.iter().zip(expected).all(|(told, expected)| told.contains(expected)), "{told:?}");
    let offered = rig.a.requests()[0].json()["tools"][1]["function"].to_string();
    assert!(!offered.contains("#/definitions") || offered.contains("\"definitions\""), "{offered}");
}

#[tokio::test(start_paused = true)]
async fn a_reported_error_is_an_effect_that_happened() {
    let (rig, seen) = (rig(), Seen::default());
    let ask = |arguments| Reply::tool_call("book", arguments);
    rig.a.script([
        ask(json!({"seats": 2})),
        ask(json!({"seats": 2})),
        ask(json!({"seats": 2, "at": 8})),
        Reply::text("x"),
    ]);
    let report = agent(&rig.client, &book(&seen, ToolOutput::error("full")).into()).await.unwrap().report;
    // A closure gets undeclared keys too, so the third call is another one.
    assert_eq!(*seen.lock().unwrap(), [json!({"seats": 2}), json!({"seats": 2, "at": 8})]);
    assert_eq!((report.effects.len(), report.repeats.len()), (2, 1));
    assert_eq!(results(&rig.a.requests()[1]), ["Error: full"]);
}

#[tokio::test(start_paused = true)]
async fn mistakes_are_found_before_any_request() {
    let rig = rig();
    let deep = (0..100).fold(json!({}), |inner, _| json!({"properties": {"a": inner}}));
    for (tool, said) in [
        (idle("look", json!({})), "two tools"),
        (idle("a.b", json!({})), "providers refuse"),
        (idle("a", json!({"type": "string"})), "an object"),
        (idle("a", json!(null)), "an object"),
        (idle("a", json!({"properties": {"x": {"type": "nonsense"}}})), "does not compile"),
        (idle("a", json!({"properties": {"x": {"$ref": "#/missing"}}})), "does not compile"),
        (idle("a", deep), "limit"),
        (idle("a", json!({})).repeatable(), "`repeatable`"),
        (idle("a", json!({})).timeout(secs(0)), "`timeout`"),
        (idle("a", json!({})).retries(1000), "`retries`"),
        (book(&Seen::default(), "".into()).retries(1), "twice"),
    ] {
        let error = agent(&rig.client, &tool.into()).await.unwrap_err();
        assert!(error.kind() == ErrorKind::Config && error.to_string().contains(said), "{error}");
    }
    let error = only_values(&rig.client, vec![book(&Seen::default(), "".into())]).await.unwrap_err();
    assert!(error.to_string().contains("idempotency_key") && rig.a.hits() == 0, "{error}");
    assert_eq!(only_values(&rig.client, Vec::new()).await.unwrap(), "from a");
}

#[tokio::test(start_paused = true)]
async fn an_answer_can_have_a_schema_that_is_a_value() {
    let rig = rig();
    rig.a.script([Reply::text(r#"{"stars": 9}"#), Reply::text("```json\n{stars: '4'}\n```")]);
    let schema =
        json!({"type": "object", "properties": {"stars": {"type": "integer", "maximum": 5}}, "required": ["stars"]});
    let answer = rig.client.call::<Value>("Rate it.").schema(schema).send().await.unwrap();
    assert_eq!((answer.value, rig.a.hits()), (json!({"stars": 4}), 2));
    assert!(rig.a.requests()[0].body().contains("stars"));
    let error = rig.client.call::<Value>("Rate it.").schema(json!({"type": 3})).send().await.unwrap_err();
    assert_eq!((error.kind(), rig.a.hits()), (ErrorKind::Config, 2));
}

#[test]
fn an_error_of_any_kind_keeps_its_causes() {
    let failed = "x".parse::<u8>().context("no amount").unwrap_err();
    assert_eq!(ToolError::from_boxed(failed).to_string(), "no amount: invalid digit found in string");
    let boxed: Box<dyn std::error::Error> = "no reply".into();
    assert!(!ToolError::from_boxed(boxed).is_rejected());
}
