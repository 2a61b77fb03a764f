use resilience_runtime::testing::Reply;
use resilience_runtime::{Attachment, Breaker, ErrorKind, Policy, Prompt, Source, WaitCause};

use crate::rig::{Rig, ms, once, secs, story};

#[tokio::test(start_paused = true)]
async fn each_model_gets_its_retries_in_order() {
    let rig = Rig::new();
    rig.a.script([Reply::status(503)]);
    rig.b.script([Reply::disconnect()]);
    let answer = rig.ask(&Policy::new().fallback(["b", "c"]).timeout_first_token(secs(1))).await.unwrap();
    assert_eq!((answer.value.as_str(), answer.report.model.as_deref()), ("from c", Some("c")));
    assert_eq!(rig.hits(), [3, 3, 1]);
}

#[tokio::test(start_paused = true)]
async fn lasting_failures_move_on_without_a_retry() {
    let too_long = Reply::raw(400, "application/json", r#"{"error":{"code":"context_length_exceeded"}}"#);
    for (reply, kind) in [
        (Reply::quota(), "quota"),
        (Reply::status(404), "model_not_found"),
        (too_long, "context_length"),
        (Reply::refusal("No."), "content_filter"),
        (Reply::text("half").truncated(), "truncated"),
        (Reply::status(500).header("x-should-retry", "false"), "server"),
    ] {
        let rig = Rig::new();
        rig.a.script([reply]);
        let answer = rig.ask(&Policy::new().fallback(["b"])).await.unwrap();
        assert_eq!(story(&answer.report), [format!("a:{kind}"), "b:ok".to_owned()]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_own_mistake_is_hidden_by_nothing_unless_fallback_on_names_it() {
    let rig = Rig::new();
    rig.a.script([Reply::status(401)]);
    rig.b.script([Reply::status(500)]);
    let call = |policy| rig.client.call("hi").policy(policy).degrade(|error| error.kind().to_string()).send();
    assert_eq!(call(once()).await.unwrap_err().kind(), ErrorKind::Auth);
    assert_eq!(rig.hits(), [1, 0, 0]);
    let answer = call(once().fallback_on([ErrorKind::Auth])).await.unwrap();
    assert_eq!((answer.value.as_str(), answer.report.source), ("server", Source::Degraded));
}

#[tokio::test(start_paused = true)]
async fn a_fallbacks_own_fault_is_passed_over_and_is_not_the_cause() {
    let rig = Rig::new();
    rig.a.script([Reply::status(503)]);
    rig.b.script([Reply::status(401)]);
    let error = rig.ask(&once().fallback(["b", "custom:none/such"])).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Overloaded);
    assert_eq!(story(error.report()), ["a:overloaded", "b:auth", "custom:none/such:config"]);
    assert!(["`a`", "`b`", "`custom:none/such`"].iter().all(|model| error.to_string().contains(model)), "{error}");
}

#[tokio::test(start_paused = true)]
async fn stop_on_keeps_the_retries_and_spares_the_fallback() {
    let rig = Rig::new();
    rig.a.script([Reply::status(500)]);
    let error = rig.ask(&Policy::new().fallback(["b"]).stop_on([ErrorKind::Server])).await.unwrap_err();
    assert_eq!((error.kind(), rig.hits()), (ErrorKind::Server, [3, 0, 0]));
}

#[tokio::test(start_paused = true)]
async fn backoff_is_spread_over_its_whole_range_and_capped() {
    fastrand::seed(1);
    let rig = Rig::with(|builder, _| builder.breaker(Breaker::new().enabled(false)).retry_budget(10_000, 0.0));
    rig.a.script([Reply::status(500)]);
    let policy = Policy::new().retries(3).backoff(secs(1)).backoff_max(secs(3));
    let reports: Vec<_> = rig.many(200, &policy).await.into_iter().map(|result| result.unwrap_err()).collect();
    for (retry, cap) in [secs(1), secs(2), secs(3)].into_iter().enumerate() {
        let waits = reports.iter().map(|error| &error.report().attempts).map(|a| a[retry + 1].start - a[retry].start);
        let (least, most) = (waits.clone().min().unwrap(), waits.max().unwrap());
        assert!(least < cap / 10 && cap * 9 / 10 < most && most <= cap + ms(1), "{least:?}..{most:?} of {cap:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_hint_replaces_the_backoff_and_holds_other_calls_back() {
    let rig = Rig::new();
    rig.a.script([Reply::status(429).retry_after(secs(3)), Reply::text("fine")]);
    let policy = Policy::new().fallback(["b"]);
    let later = async {
        tokio::time::sleep(secs(1)).await;
        rig.ask(&policy).await.unwrap()
    };
    let (first, later) = tokio::join!(rig.ask(&policy), later);
    assert_eq!(first.unwrap().report.duration, secs(3));
    assert_eq!(later.report.waits[0].cause, WaitCause::Hint);
    assert!((secs(2)..=ms(2501)).contains(&later.report.duration), "{:?}", later.report);
    assert_eq!(rig.hits(), [3, 0, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_day_long_hint_moves_on_and_holds_for_one_cooldown_only() {
    let rig = Rig::new();
    rig.a.script([Reply::status(429).retry_after(secs(86_400)), Reply::text("back")]);
    let policy = Policy::new().fallback(["b"]);
    assert_eq!(rig.ask(&policy).await.unwrap().report.duration, ms(0));
    assert_eq!(story(&rig.ask(&policy).await.unwrap().report), ["a:rate_limited", "b:ok"]);
    tokio::time::sleep(secs(30)).await;
    assert_eq!((rig.value(&policy).await.as_str(), rig.a.hits()), ("back", 2));
}

#[tokio::test(start_paused = true)]
async fn the_last_model_waits_for_a_long_hint_only_if_it_fits() {
    let rig = Rig::new();
    rig.a.script([
        Reply::status(429).retry_after(secs(20)),
        Reply::text("fine"),
        Reply::status(429).retry_after(secs(90)),
    ]);
    assert_eq!(rig.ask(&Policy::new()).await.unwrap().report.duration, secs(20));
    let error = rig.ask(&Policy::new()).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.retry_after(), error.report().duration),
        (ErrorKind::RateLimited, Some(secs(90)), ms(0))
    );
}

#[tokio::test(start_paused = true)]
async fn the_idempotency_header_follows_the_body_and_the_call() {
    let rig = Rig::new();
    rig.a.script([Reply::status(500), Reply::text(" "), Reply::text("fine")]);
    rig.value(&Policy::new()).await;
    rig.value(&Policy::new()).await;
    let requests = rig.a.requests();
    let keys: Vec<_> = requests.iter().map(|request| request.header("idempotency-key").unwrap()).collect();
    let [first, retry, re_ask, other] = keys[..] else { panic!("{keys:?}") };
    assert!(first == retry && retry != re_ask && other != first && other != re_ask, "{keys:?}");
}

#[tokio::test(start_paused = true)]
async fn a_model_that_cannot_take_an_image_is_skipped() {
    let rig = Rig::with(|builder, a| builder.model("a", a.images(false)));
    let prompt = Prompt::from("What is this?").attach(Attachment::new(b"\x89PNG....").unwrap());
    let answer = rig.client.call::<String>(prompt).policy(once()).send().await.unwrap();
    assert_eq!((story(&answer.report), rig.a.hits()), (vec!["a:invalid_request".to_owned(), "b:ok".to_owned()], 0));
    assert!(rig.b.requests()[0].body().contains("image/png"));
}

#[tokio::test(start_paused = true)]
async fn a_model_that_cannot_take_the_prompt_does_not_turn_an_outage_into_a_mistake() {
    let rig = Rig::with(|builder, a| builder.model("a", a.images(false)));
    rig.b.script([Reply::quota()]);
    let prompt = Prompt::from("What is this?").attach(Attachment::new(b"\x89PNG....").unwrap());
    for kind in ["quota", "breaker_open"] {
        let call = rig.client.call(prompt.clone()).policy(once()).degrade(|error| error.kind().to_string());
        assert_eq!(call.send().await.unwrap().value, kind);
    }
}

#[test]
fn an_unusable_attachment_is_refused_with_the_reason() {
    let refusal = |bytes: Vec<u8>| Attachment::new(bytes).unwrap_err().to_string();
    assert!(refusal(b"BM a bitmap".to_vec()).contains("PNG"));
    assert!(refusal(Vec::new()).contains("empty"));
    assert!(refusal(vec![0; (20 << 20) + 1]).contains("20 MiB"));
}

#[tokio::test(start_paused = true)]
async fn secrets_in_headers_and_addresses_are_kept_out_of_errors_too() {
    let rig = Rig::with(|builder, a| {
        builder.model("a", a.header("x-api-key", "header-secret").base_url("http://127.0.0.1:9/v1?key=query-secret"))
    });
    rig.a.script([Reply::raw(401, "text/plain", "neither header-secret nor query-secret")]);
    let error = rig.ask(&Policy::new()).await.unwrap_err().to_string();
    assert!(error.contains("neither [redacted] nor [redacted]"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn an_error_quotes_an_excerpt_and_never_the_key() {
    let key = "sk-secret-0123456789";
    let rig = Rig::with(|builder, _| builder.api_key("a", key));
    // Wherever a cut falls, no part of the key may be left.
    for padding in (470..500).chain(1960..2000) {
        let message = format!("{}{key}{}", "x".repeat(padding), "y".repeat(100_000));
        rig.a.script([Reply::raw(
            401,
            "application/json",
            serde_json::json!({"error": {"message": message}}).to_string(),
        )]);
        let error = rig.ask(&Policy::new()).await.unwrap_err();
        let shown = format!("{error} {error:?} {}", serde_json::to_string(error.report()).unwrap());
        assert!(!shown.contains("sk-s") && shown.len() < 4000, "{shown}");
    }
}
