use resilience_runtime::Source;
use serde_json::json;

use super::*;

#[tokio::test(start_paused = true)]
async fn the_version_and_the_finish_reason_are_read_from_each_protocol() {
    let chunk =
        |delta, reason| json!({ "id": "c", "model": "v-7", "choices": [{ "delta": delta, "finish_reason": reason }] });
    let claude =
        json!({ "model": "v-7", "content": [{ "type": "text", "text": "ok" }], "stop_reason": "stop_sequence" });
    let response = json!({ "model": "v-7", "status": "completed", "output": [{ "type": "message", "content": "ok" }] });
    let candidate = json!({ "content": { "parts": [{ "text": "ok" }] }, "finishReason": "STOP" });
    for (model, reply, reason) in [
        (CHAT, events(&[chunk(json!({ "content": "ok" }), None), chunk(json!({}), Some("stop"))]), "stop"),
        (CLAUDE, events(&[json!({ "type": "message_start", "message": claude })]), "stop_sequence"),
        (RESPONSES, events(&[json!({ "type": "response.completed", "response": response })]), "completed"),
        (GEMINI, events(&[json!({ "candidates": [candidate], "modelVersion": "v-7" })]), "STOP"),
    ] {
        let pair = Pair::new(model);
        pair.a.script([reply]);
        let report = pair.ask("hi", Policy::new()).await.unwrap().report;
        assert_eq!((report.model_version.as_deref(), report.finish_reason.as_deref()), (Some("v-7"), Some(reason)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_replay_says_what_the_model_said_and_no_log_shows_its_reasoning() {
    let pair = Pair::new(CLAUDE);
    pair.a.script([Reply::text("Yes.").reasoning("Her salary is 90.")]);
    let mut versions = Vec::new();
    for source in [Source::Model, Source::Replay] {
        let call = pair.client.call::<String>("hi").policy(Policy::new().name("raise")).idempotency_key("k");
        let report = call.send().await.unwrap().report;
        assert_eq!((report.source, report.reasoning()), (source, "Her salary is 90."));
        assert_eq!(report.finish_reason.as_deref(), Some("end_turn"));
        assert!(!format!("{report} {report:?} {}", serde_json::to_string(&report).unwrap()).contains("salary"));
        versions.push(report.model_version.unwrap());
    }
    assert_eq!(versions[0], versions[1]);
}
