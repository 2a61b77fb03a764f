use resilience_runtime::testing::Reply;
use resilience_runtime::{Answer, Error, ErrorKind, Repair, Streamed, llm_call};
use serde_json::{Value, json};

use crate::rig::Rig;

fn one_of(labels: &[&str]) -> Value {
    json!({"type": "object", "properties": {"label": {"enum": labels}}, "required": ["label"]})
}

async fn looked_up(labels: &[&str]) -> Result<Value, Error> {
    Ok(one_of(labels))
}

#[llm_call(schema = looked_up(labels).await?, cache = "1m")]
async fn classify(labels: &[&str]) -> Result<Answer<Value>, Error> {
    "Classify"
}

#[tokio::test(start_paused = true)]
async fn the_schema_is_sent_and_enforced_with_repair_and_a_re_ask() {
    let rig = Rig::new();
    rig.a.script([Reply::text(r#"{"label": "praise"}"#), Reply::text("```json\n{\"label\": \"BUG\"}\n```")]);
    let answer = rig.client.scope(classify(&["bug", "billing"])).await.unwrap();
    assert_eq!(answer.value, json!({"label": "bug"}));
    assert!(answer.report.repairs.contains(&Repair::LetterCase));
    let requests = rig.a.requests();
    assert!(requests[0].body().contains("billing") && requests[1].body().contains("$.label"));
}

#[tokio::test(start_paused = true)]
async fn each_schema_has_its_own_cached_answer() {
    let rig = Rig::new();
    rig.a.script([Reply::text(r#"{"label": "bug"}"#)]);
    for (labels, hits) in [(["bug", "a"], 1), (["bug", "b"], 2), (["bug", "a"], 2)] {
        rig.client.scope(classify(&labels)).await.unwrap();
        assert_eq!(rig.a.hits(), hits);
    }
}

#[llm_call(schema = schema, repairs = 0)]
async fn fill(schema: &Value) -> Result<Value, Error> {
    "Fill it in"
}

#[tokio::test(start_paused = true)]
async fn a_schema_that_is_none_fails_before_any_request() {
    let rig = Rig::new();
    for schema in [json!("object"), json!({"type": "objekt"}), json!({"$ref": "#/$defs/missing"})] {
        assert_eq!(rig.client.scope(fill(&schema)).await.unwrap_err().kind(), ErrorKind::Config, "{schema}");
    }
    assert_eq!(rig.a.hits(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_schema_that_refers_to_itself_ends() {
    let rig = Rig::new();
    rig.a.script([Reply::text("[[], [[]]]")]);
    let nested = json!({"type": "array", "items": {"$ref": "#"}});
    assert_eq!(rig.client.scope(fill(&nested)).await.unwrap(), json!([[], [[]]]));
    for circle in [json!({"$ref": "#"}), json!({"anyOf": [{"$ref": "#"}, {"$ref": "#"}]})] {
        let outcome = rig.client.scope(fill(&circle)).await.map_err(|error| error.kind());
        assert!(matches!(outcome, Ok(Value::Array(_)) | Err(ErrorKind::Config | ErrorKind::InvalidOutput)));
    }
}

struct Label(String);

impl From<Value> for Label {
    fn from(value: Value) -> Self {
        Self(value.as_str().unwrap_or_default().to_owned())
    }
}

#[llm_call(schema = schemars::json_schema!({"enum": ["yes", "no"]}), output = Value)]
async fn decide() -> Result<Label, Error> {
    "Decide"
}

#[llm_call(schema = schema)]
async fn watch(schema: std::sync::Arc<Value>) -> Result<Streamed<Value>, Error> {
    "Fill it in"
}

#[tokio::test(start_paused = true)]
async fn the_value_can_be_converted_or_streamed() {
    let rig = Rig::new();
    rig.a.script([Reply::text(r#"{"value": "yes"}"#), Reply::text(r#"{"label": "bug"}"#)]);
    assert_eq!(rig.client.scope(decide()).await.unwrap().0, "yes");
    let mut stream = rig.client.scope(watch(one_of(&["bug"]).into())).await.unwrap();
    while let Some(event) = stream.next_event().await {
        event.unwrap();
    }
    assert_eq!(stream.json_so_far(), Some(json!({"label": "bug"})));
}
