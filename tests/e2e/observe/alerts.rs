use resilience_runtime::testing::Reply;
use resilience_runtime::{Alert, AlertKind, Breaker, Client, Source};
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::{Heard, a_then_b, ask, models, ms, only_a, order};

fn listening(a: impl IntoIterator<Item = Reply>, b: impl IntoIterator<Item = Reply>) -> (Client, Heard<Alert>) {
    let heard = Heard::new();
    let breaker = Breaker::new().consecutive(2).cooldown(ms(1000));
    (models(a, b).breaker(breaker).on_alert(heard.hook()).build().unwrap(), heard)
}

fn kinds(alerts: &[Alert]) -> Vec<(AlertKind, Option<&str>)> {
    alerts.iter().map(|alert| (alert.kind, alert.model.as_deref())).collect()
}

#[tokio::test(start_paused = true)]
async fn an_outage_alerts_once_when_the_breaker_opens_and_once_when_it_closes() {
    let (client, heard) =
        listening([500, 500, 500].map(Reply::status).into_iter().chain([Reply::text("a")]), [Reply::text("b")]);
    for _ in 0..10 {
        ask(&client, a_then_b()).await.unwrap();
        sleep(ms(400)).await;
    }
    let alerts = heard.take(&client).await;
    assert_eq!(kinds(&alerts), [(AlertKind::BreakerOpened, Some("a")), (AlertKind::BreakerClosed, Some("a"))]);
    assert_eq!(
        json!(alerts[0]),
        json!({"kind": "breaker_opened", "model": "a", "function": null, "tenant": null,
               "message": "the circuit breaker opened"})
    );
}

#[tokio::test(start_paused = true)]
async fn a_spent_quota_and_a_retired_model_alert_though_a_fallback_answers() {
    for (reply, kind) in [(Reply::quota(), AlertKind::QuotaSpent), (Reply::status(404), AlertKind::ModelGone)] {
        let (client, heard) = listening([reply], [Reply::text("b")]);
        for _ in 0..3 {
            ask(&client, a_then_b()).await.unwrap();
        }
        let alerts = heard.take(&client).await;
        assert_eq!(kinds(&alerts), [(AlertKind::BreakerOpened, Some("a")), (kind, Some("a"))]);
        assert_eq!(alerts[1].function.as_deref(), Some("dinner"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_breaker_names_a_tenant_only_if_the_key_is_its_own() {
    for (has_key, breakers) in [(true, Some("acme")), (false, None)] {
        let (client, heard) = listening([Reply::quota()], []);
        let tenant = client.tenant("acme");
        let tenant = if has_key { tenant.with_api_key("a", "sk-acme").unwrap() } else { tenant };
        ask(&tenant, only_a()).await.unwrap_err();
        let alerts = heard.take(&client).await;
        assert_eq!(Vec::from_iter(alerts.iter().map(|alert| alert.tenant.as_deref())), [breakers, Some("acme")]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_bad_key_alerts_on_a_fallback_where_no_caller_would_see_it() {
    let (client, heard) = listening([Reply::status(500), Reply::status(401)], [Reply::status(401)]);
    ask(&client, a_then_b()).await.unwrap_err();
    assert_eq!(kinds(&heard.take(&client).await), [(AlertKind::FallbackMisconfigured, Some("b"))]);
    ask(&client, a_then_b()).await.unwrap_err();
    assert_eq!(heard.take(&client).await, []);
}

#[tokio::test(start_paused = true)]
async fn degraded_and_stale_answers_alert_and_a_degrade_that_declines_does_not() {
    let (client, heard) = listening([Reply::text("soup"), Reply::refusal("no")], []);
    let stale = || only_a().stale_if_error(ms(60_000));
    ask(&client, stale()).await.unwrap();
    assert_eq!(ask(&client, stale()).await.unwrap().report.source, Source::Stale);
    let call = || client.call::<String>("Dinner?").policy(only_a());
    call().degrade(|_| "toast".into()).send().await.unwrap();
    call().degrade_async(|_| async { None }).send().await.unwrap_err();
    let said = |what| {
        format!(
            "answer_degraded, function `dinner`: the call failed with `content_filter`, and its caller was given {what}"
        )
    };
    let alerts = heard.take(&client).await;
    assert_eq!(
        Vec::from_iter(alerts.iter().map(Alert::to_string)),
        ["a stale answer", "the value of `degrade`"].map(said)
    );
}

#[tokio::test(start_paused = true)]
async fn an_effect_in_doubt_alerts_after_its_call_was_dropped_and_when_it_stops_a_later_call() {
    let (client, heard) = listening([Reply::tool_call("order", json!({"item": "lost"}))], []);
    let call = || client.call::<String>("Shop").policy(only_a()).tool::<order>().idempotency_key(1).send();
    timeout(ms(100), call()).await.unwrap_err();
    sleep(ms(1000)).await;
    assert_eq!(kinds(&heard.take(&client).await), [(AlertKind::EffectInDoubt, None)]);

    let error = call().await.unwrap_err();
    let alerts = heard.take(&client).await;
    assert_eq!(kinds(&alerts), [(AlertKind::EffectInDoubt, None)]);
    assert!(alerts[0].message.contains(&format!("`order` with the key {}", error.report().effects[0].key)));
}
