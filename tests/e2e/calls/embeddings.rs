use resilience_runtime::testing::{Reply, Request};
use resilience_runtime::{ErrorKind, Policy};

use crate::rig::{Rig, secs, story};

/// Each text is a number, and its vector is that number.
fn echo(request: &Request) -> Reply {
    let texts: Vec<String> = serde_json::from_value(request.json()["input"].clone()).unwrap();
    Reply::embeddings(texts.iter().map(|text| [text.parse().unwrap()]))
}

fn policy() -> Policy {
    Policy::new().model("a").fallback(["b"]).same_vector_space(true).retries(0)
}

#[tokio::test(start_paused = true)]
async fn a_batch_is_split_and_keeps_its_order_through_a_fallback() {
    let rig = Rig::with(|builder, a| builder.model("a", a.batch_size(2)));
    rig.a.script_fn(|request| if request.body().contains(r#""0""#) { echo(request) } else { Reply::hang() });
    rig.b.script_fn(echo);
    let answer = rig.client.embed(["0", "1", "2", "3", "4"]).policy(policy()).send().await.unwrap();
    assert_eq!(answer.value, [[0.0], [1.0], [2.0], [3.0], [4.0]]);
    assert_eq!(story(&answer.report), ["a:ok", "a:timeout", "a:timeout", "b:ok", "b:ok"]);
    assert_eq!(answer.report.duration, secs(5));
}

#[tokio::test(start_paused = true)]
async fn vectors_of_the_wrong_number_or_length_are_never_returned() {
    let rig = Rig::with(|builder, a| builder.model("a", a.batch_size(1)));
    rig.a.script([Reply::embeddings([[1.0]]), Reply::embeddings([[1.0], [2.0]])]);
    rig.b.script([Reply::embeddings([[1.0, 2.0]])]);
    let error = rig.client.embed(["x", "y"]).policy(policy()).send().await.unwrap_err();
    assert_eq!(story(error.report()), ["a:ok", "a:server", "b:server"]);
    assert!(error.to_string().contains("2 dimensions"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn an_empty_text_is_refused_and_an_empty_batch_costs_nothing() {
    let rig = Rig::new();
    let error = rig.client.embed(["x", " "]).policy(policy()).send().await.unwrap_err();
    assert!(error.kind() == ErrorKind::InvalidRequest && error.to_string().contains("index 1"), "{error}");
    assert!(rig.client.embed([""; 0]).policy(policy()).send().await.unwrap().value.is_empty());
    assert_eq!(rig.hits(), [0; 3]);
}
