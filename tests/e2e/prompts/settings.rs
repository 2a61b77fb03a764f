use std::collections::BTreeMap;

use resilience_runtime::Adaptation::{BodyLeftOut, SeedLeftOut, StopLeftOut, TopPLeftOut};
use resilience_runtime::{ErrorKind, Event, llm_call};
use serde_json::json;

use super::*;
use crate::rig::secs;

fn sampled() -> Policy {
    Policy::new().top_p(0.9).seed(7).stop(["END"])
}

#[tokio::test(start_paused = true)]
async fn each_protocol_is_told_the_settings_that_it_has() {
    let cases = [
        (CHAT, vec!["/top_p", "/stop/0", "/seed"], vec![]),
        ("mistral/mistral-small-latest", vec!["/top_p", "/stop/0", "/random_seed"], vec![]),
        (GEMINI, vec!["/generationConfig/topP", "/generationConfig/stopSequences/0", "/generationConfig/seed"], vec![]),
        (CLAUDE, vec!["/top_p", "/stop_sequences/0"], vec![SeedLeftOut]),
        (BEDROCK, vec!["/inferenceConfig/topP", "/inferenceConfig/stopSequences/0"], vec![SeedLeftOut]),
        (RESPONSES, vec!["/top_p"], vec![SeedLeftOut, StopLeftOut]),
    ];
    for (model, paths, adapted) in cases {
        let pair = Pair::new(model);
        let answer = pair.ask("hi", sampled()).await.unwrap();
        for (path, value) in paths.iter().zip([json!(0.9), json!("END"), json!(7)]) {
            assert_eq!(pair.sent().pointer(path), Some(&value), "{model}");
        }
        assert_eq!(adaptations(&answer), adapted, "{model}");
        assert_eq!(pair.sent().to_string().contains("seed"), !adapted.contains(&SeedLeftOut), "{model}");
    }
}

#[tokio::test(start_paused = true)]
async fn top_p_is_left_out_where_the_catalogue_says_that_it_is_refused() {
    for (model, policy) in
        [(CLAUDE, Policy::new().temperature(0.2)), ("openai/gpt-6-luna", Policy::new().reasoning_effort("high"))]
    {
        let pair = Pair::new(model);
        assert_eq!(adaptations(&pair.ask("hi", policy.top_p(0.9)).await.unwrap()), [TopPLeftOut], "{model}");
        assert_eq!(pair.sent().get("top_p"), None);
    }
}

#[tokio::test(start_paused = true)]
async fn a_refused_setting_is_learned_once_and_the_others_stay() {
    for (field, message, adapted) in [
        ("top_p", "Unsupported parameter: 'top_p' is not supported with this model.", TopPLeftOut),
        ("top_p", "`temperature` and `top_p` cannot both be specified for this model.", TopPLeftOut),
        ("stop", "Unsupported parameter: 'stop' is not supported with this model.", StopLeftOut),
        ("seed", "Unknown name \"seed\": Cannot find field.", SeedLeftOut),
    ] {
        let pair = Pair::new(CHAT);
        let refusal = Reply::raw(400, "application/json", json!({ "error": { "message": message } }).to_string());
        pair.a.script_fn(
            move |request| if request.json().get(field).is_some() { refusal.clone() } else { Reply::text("ok") },
        );
        for _ in 0..2 {
            assert_eq!(adaptations(&pair.ask("hi", sampled().temperature(0.5)).await.unwrap()), [adapted], "{message}");
        }
        assert_eq!((pair.a.hits(), &pair.sent()["temperature"]), (3, &json!(0.5)), "{message}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_answer_ends_at_a_stop_sequence_that_the_model_wrote_past() {
    for chunks in 1..12 {
        let pair = Pair::new(RESPONSES);
        pair.a.script([Reply::text("é EN, é END é ENDS").chunks(chunks).gap(secs(1)).truncated()]);
        let call = pair.client.call::<String>("hi").policy(Policy::new().stop(["ENDS", "END é"]));
        let (mut stream, mut shown) = (call.stream().await.unwrap(), String::new());
        let answer = loop {
            match stream.next_event().await.unwrap().unwrap() {
                Event::Text(text) => shown += &text,
                Event::Done(answer) => break answer,
                _ => {}
            }
        };
        assert_eq!((&*shown, &*answer.value, answer.report.truncated), ("é EN, é ", "é EN, é ", false));
    }
}

#[tokio::test(start_paused = true)]
async fn what_goes_wrong_after_a_stop_sequence_costs_no_answer() {
    let past = || Reply::text(format!("Feta END{}", " and more".repeat(500)));
    for reply in [past().stall(), past().chunks(500).gap(crate::rig::ms(100))] {
        let pair = Pair::new(RESPONSES);
        pair.a.script([reply]);
        let answer = pair.ask("hi", Policy::new().stop([" END"])).await.unwrap();
        assert_eq!((&*answer.value, pair.a.hits()), ("Feta", 1));
        assert!(answer.report.duration < secs(2) && answer.report.attempts[0].estimated_usage.is_some());
    }
}

#[tokio::test(start_paused = true)]
async fn text_that_only_began_like_a_stop_sequence_is_not_lost() {
    let pair = Pair::new(RESPONSES);
    pair.a.script([Reply::text("the EN").chunks(6).gap(secs(1))]);
    let mut stream = pair.client.call::<String>("hi").policy(Policy::new().stop(["END"])).stream().await.unwrap();
    let mut shown = String::new();
    while let Some(event) = stream.next_event().await {
        if let Event::Text(text) = event.unwrap() {
            shown += &text;
        }
    }
    assert_eq!(shown, "the EN");
}

#[tokio::test(start_paused = true)]
async fn one_functions_effort_and_body_do_not_reach_another() {
    let pair = Pair::with("openai/gpt-6-luna", CHAT, "reasoning_effort = 'low'\nbody = { metadata = { team = 'x' } }");
    let own = Policy::new().reasoning_effort("High").body_field("metadata", json!({ "job": "y" })).header("X-Job", "y");
    pair.ask("hi", own).await.unwrap();
    assert_eq!(pair.sent()["reasoning"]["effort"], "high");
    assert_eq!(pair.sent()["metadata"], json!({ "team": "x", "job": "y" }));
    assert_eq!(pair.a.requests()[0].header("x-job"), Some("y"));
    pair.ask("hi", Policy::new()).await.unwrap();
    assert_eq!(pair.sent()["reasoning"]["effort"], "low");
    assert_eq!(pair.sent()["metadata"], json!({ "team": "x" }));
    assert_eq!(pair.a.requests()[1].header("x-job"), None);
}

#[tokio::test(start_paused = true)]
async fn a_body_for_one_protocol_does_not_kill_a_fallback_on_another() {
    let pair = Pair::with(RESPONSES, CLAUDE, "");
    pair.a.script([Reply::status(500)]);
    let answer = pair.ask("hi", crate::rig::once().body_field("service_tier", "flex")).await.unwrap();
    assert_eq!((&pair.sent()["service_tier"], adaptations(&answer)), (&json!("flex"), vec![BodyLeftOut]));
    assert_eq!(pair.b.requests()[0].json().get("service_tier"), None);
}

#[tokio::test(start_paused = true)]
async fn each_layer_adds_to_the_headers_and_the_body() {
    let file = "headers = { x-job = 'model' }\n[defaults]\nheaders = { X-Team = 'a', X-Job = 'b' }\nbody = { top_k = 4, more = { a = 1 } }";
    let pair = Pair::with(CHAT, CHAT, file);
    pair.ask("hi", Policy::new().header("x-job", "c").body_field("min_p", 0.5).body_field("more", json!({ "b": 2 })))
        .await
        .unwrap();
    let request = &pair.a.requests()[0];
    assert_eq!((request.header("x-team"), request.header("x-job")), (Some("a"), Some("c")));
    assert_eq!((&request.json()["top_k"], &request.json()["min_p"]), (&json!(4), &json!(0.5)));
    assert_eq!(request.json()["more"], json!({ "a": 1, "b": 2 }));
}

#[tokio::test(start_paused = true)]
async fn each_setting_has_its_own_cached_answer() {
    let (pair, plain) = (Pair::new(RESPONSES), || Policy::new().cache(secs(60)));
    let policies = [
        plain(),
        plain().top_p(0.5),
        plain().seed(1),
        plain().stop(["x"]),
        plain().reasoning_effort("low"),
        plain().body_field("a", 1),
        plain().header("a", "1"),
        plain().provider_tools(["web_search"]),
    ];
    for policy in policies.iter().chain(&policies) {
        pair.ask("hi", policy.clone()).await.unwrap();
    }
    assert_eq!(pair.a.hits(), policies.len());
}

#[tokio::test(start_paused = true)]
async fn a_mistaken_setting_is_refused_before_any_request() {
    let pair = Pair::new(CHAT);
    for (policy, words) in [
        (Policy::new().top_p(1.5), "from 0 to 1"),
        (Policy::new().stop([""]), "1 to 256 bytes"),
        (Policy::new().reasoning_effort("hihg"), "high"),
        (Policy::new().body_field("messages", 1), "written by the runtime"),
        (Policy::new().header("Host", "x"), "written by the runtime"),
        (Policy::new().header("x-note", "a\r\nx-other: b"), "one line"),
        (Policy::new().header("x-api-key", "hunter2"), "holds a secret"),
        (Policy::new().body_field("extra", json!({ "Authorization": "Bearer hunter2hunter2" })), "holds a secret"),
        (Policy::new().body_field("id", u64::MAX), "no `i64` holds"),
    ] {
        let error = pair.ask("hi", policy).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config);
        assert!(error.to_string().contains(words) && !error.to_string().contains("hunter2"), "{error}");
    }
    let typed = pair.client.call::<Vec<u8>>("hi").policy(Policy::new().stop(["]"])).send().await;
    assert!(typed.unwrap_err().to_string().contains("only for plain text"));
    assert_eq!(pair.a.hits(), 0);
}

#[tokio::test(start_paused = true)]
async fn the_attribute_takes_them_written_out_or_computed() {
    #[llm_call(top_p = 0.5, stop = ["END"], seed = 3, body(top_k = 4, extra(on = true)), headers(x_job = "j"))]
    async fn written() -> Result<String, Error> {
        "hi"
    }
    #[llm_call(temperature = heat, fallback = spares, retries = 0, body = json!({ "user": user }), headers = headers)]
    async fn computed(
        heat: Option<f32>,
        spares: &[String],
        user: &str,
        headers: BTreeMap<&str, &str>,
    ) -> Result<String, Error> {
        "hi"
    }
    let pair = Pair::with(CHAT, "compatible/spare", "");
    pair.client.scope(written()).await.unwrap();
    assert_eq!((&pair.sent()["seed"], &pair.sent()["extra"]), (&json!(3), &json!({ "on": true })));
    assert_eq!(pair.a.requests()[0].header("x-job"), Some("j"));

    pair.a.script([Reply::status(500)]);
    let answer = pair.client.scope(computed(Some(0.7), &["b".to_owned()], "u1", [("x-id", "9")].into())).await;
    assert_eq!(answer.unwrap(), "from b");
    let request = &pair.b.requests()[0];
    assert_eq!((&request.json()["temperature"], &request.json()["user"]), (&json!(0.7), &json!("u1")));
    assert_eq!(request.header("x-id"), Some("9"));
    assert_eq!(pair.client.scope(computed(None, &[], "u1", [].into())).await.unwrap_err().kind(), ErrorKind::Server);
    assert_eq!(pair.sent().get("temperature"), None);
}
