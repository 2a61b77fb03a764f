use std::sync::{Arc, RwLock};

use resilience_runtime::testing::Reply;
use resilience_runtime::{Alert, AlertKind, ErrorKind, Prompt, Report, Source};

use super::{Heard, ask, models, only_a};

#[tokio::test(start_paused = true)]
async fn every_kind_of_call_is_reported_once_with_how_it_ended() {
    let heard = Heard::<Report>::new();
    let a = [Reply::text("soup"), Reply::text("soup"), Reply::status(500)];
    let client = models(a, [Reply::embeddings([[1.0, 2.0]]), Reply::status(503)]);
    let client = client.on_report(heard.hook()).build().unwrap();
    let call = |name: &str| client.call::<String>("Dinner?").policy(only_a().name(name));
    let embed = |name: &str| client.embed(["feta"]).policy(only_a().model("b").name(name));

    call("value").send().await.unwrap();
    let mut stream = call("stream").stream().await.unwrap();
    while stream.next_event().await.is_some() {}
    call("error").send().await.unwrap_err();
    call("degraded").degrade(|_| "toast".into()).send().await.unwrap();
    embed("vectors").send().await.unwrap();
    embed("no vectors").send().await.unwrap_err();
    call("empty key").idempotency_key("").send().await.unwrap_err();
    client.call::<String>(Prompt::new()).policy(only_a().name("no prompt")).send().await.unwrap_err();

    let reports = heard.take(&client).await;
    assert_eq!(
        Vec::from_iter(reports.iter().map(|report| (&*report.function, report.source, report.error))),
        [
            ("value", Source::Model, None),
            ("stream", Source::Model, None),
            ("error", Source::Model, Some(ErrorKind::Server)),
            ("degraded", Source::Degraded, Some(ErrorKind::Server)),
            ("vectors", Source::Model, None),
            ("no vectors", Source::Model, Some(ErrorKind::Overloaded)),
            ("empty key", Source::Model, Some(ErrorKind::Config)),
            ("no prompt", Source::Model, Some(ErrorKind::InvalidRequest)),
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn a_hook_that_panics_harms_neither_a_call_nor_another_hook() {
    let heard = Heard::new();
    let client = models([Reply::text("soup")], []).on_report(|_| panic!("a broken hook")).on_report(heard.hook());
    let client = client.build().unwrap();
    for _ in 0..3 {
        assert_eq!(ask(&client, only_a()).await.unwrap().value, "soup");
    }
    assert_eq!((heard.take(&client).await.len(), client.stats().hook_panics), (3, 3));
}

#[tokio::test(start_paused = true)]
#[expect(clippy::await_holding_lock, reason = "the lock is what keeps the hooks stuck")]
async fn stuck_hooks_hold_no_call_up_and_a_flood_loses_no_other_kind_of_alert() {
    let (reports, alerts, gate) = (Heard::new(), Heard::new(), Arc::new(RwLock::new(())));
    let client = models([Reply::status(404)], [Reply::quota()])
        .on_report(behind(&gate, reports.hook()))
        .on_alert(behind(&gate, alerts.hook()))
        .build()
        .unwrap();
    let closed = gate.write().unwrap();
    for _ in 0..4199 {
        client.call::<String>("Dinner?").policy(only_a()).degrade(|_| "toast".into()).send().await.unwrap();
    }
    ask(&client, only_a().model("b")).await.unwrap_err();
    drop(closed);

    let stats = client.stats();
    assert_eq!((reports.take(&client).await.len(), stats.dropped_reports), (4096, 4200 - 4096));
    assert_eq!(stats.dropped_alerts, 4199 - 1024);
    assert_eq!(alerts.take(&client).await.last().map(|alert: &Alert| alert.kind), Some(AlertKind::QuotaSpent));
    ask(&client, only_a()).await.unwrap_err();
    assert_eq!(reports.take(&client).await.len(), 1);
}

fn behind<T, H: Fn(&T)>(gate: &Arc<RwLock<()>>, hook: H) -> impl Fn(&T) + use<T, H> {
    let gate = Arc::clone(gate);
    move |item| {
        drop(gate.read());
        hook(item);
    }
}
