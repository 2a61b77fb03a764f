//! The test kit's faults, game days, recordings and prices mean the same in the clouds as elsewhere.

use resilience_runtime::rehearse::{Fault, GameDay};
use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Client, ErrorKind, Model, Policy};

use super::{CLAUDE, bedrock, on, vertex};
use crate::rig::{ms, once};

fn models() -> [Model; 3] {
    [bedrock(CLAUDE), vertex("claude-haiku-4-5@20251001"), vertex("gemini-3.5-flash-lite")]
}

#[tokio::test(start_paused = true)]
async fn each_scripted_fault_has_its_kind() {
    use ErrorKind::*;
    let text = || Reply::text("an answer of some length");
    let faults = [
        (Reply::status(400), InvalidRequest),
        (Reply::status(401), Auth),
        (Reply::status(403), Auth),
        (Reply::status(404), ModelNotFound),
        (Reply::status(429), RateLimited),
        (Reply::status(500), Server),
        (Reply::status(503), Overloaded),
        (Reply::quota(), Quota),
        (Reply::keep_alives(), Timeout),
        (Reply::refusal("no"), ContentFilter),
        (text().truncated(), Truncated),
        (text().stall(), Timeout),
        (text().cut(), Connection),
        (text().fail_midway(), Overloaded),
    ];
    for model in models().into_iter().flat_map(|model| [model.clone().stream(false), model]) {
        for (reply, kind) in &faults {
            let (client, _) = on(model.clone(), [reply.clone()]);
            let error = client.call::<String>("hi").policy(Policy::new().retries(0)).send().await.unwrap_err();
            assert_eq!(error.kind(), *kind, "{model:?} {reply:?}: {error}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_hint_is_kept_to_and_usage_is_read() {
    for model in models() {
        let (client, fake) = on(model, [Reply::status(429).retry_after(ms(1500)), Reply::text("crème 🍮").usage(7, 9)]);
        let answer = client.call::<String>("hi").send().await.unwrap();
        let (requests, usage) = (fake.requests(), answer.report.usage);
        assert!((ms(1500)..ms(3000)).contains(&(requests[1].at() - requests[0].at())));
        assert_eq!((&*answer.value, usage.input_tokens, usage.output_tokens), ("crème 🍮", 7, 9));
    }
}

#[tokio::test(start_paused = true)]
async fn a_game_day_moves_calls_from_one_cloud_to_the_other() {
    let ([a, b, _], fake) = (models(), FakeModel::new([Reply::text("ok")]));
    let builder = Client::builder().model("a", a).model("b", b).fake("a", &fake).fake("b", &fake);
    let client = builder.default_model("a").build().unwrap();
    let day = GameDay::new(|| client.call::<String>("hi").policy(once()).send()).run().await.unwrap();
    for fault in [Fault::Outage, Fault::Hang, Fault::Stall, Fault::RateLimit, Fault::QuotaSpent] {
        assert_eq!((day[fault].availability, day[fault].fallback_rate), (1.0, 1.0), "{day}");
    }
}

#[tokio::test]
async fn a_recording_is_replayed_without_a_key_or_a_place() {
    let server = FakeModel::new([Reply::text("recorded")]).listen().await.unwrap();
    let (folder, patient) = (tempfile::tempdir().unwrap(), Policy::new().timeout_first_token(ms(30_000)));
    let file = folder.path().join("recording.json");
    for (at, model) in models().into_iter().enumerate() {
        let real = model.clone().base_url(server.origin()).api_key("a key of some length");
        let real = if at == 0 { real } else { real.project("p").location("eu") };
        let builder = |model| Client::builder().model("m", model).default_model("m");
        for replays in [false, true] {
            let builder =
                if replays { builder(model.clone()).replay(&file) } else { builder(real.clone()).record(&file) };
            let client = builder.unwrap().build().unwrap();
            assert_eq!(client.call::<String>("hi").policy(patient.clone()).send().await.unwrap().value, "recorded");
        }
    }
}

#[cfg(feature = "prices")]
#[tokio::test(start_paused = true)]
async fn listed_prices_know_the_clouds_names() {
    for model in models().into_iter().chain([bedrock(super::NOVA)]) {
        let (client, _) = on(model.clone(), [Reply::text("ok").usage(1000, 1000)]);
        let cost = client.call::<String>("hi").send().await.unwrap().report.cost;
        assert!(cost.is_some_and(|cost| (0.0001..0.1).contains(&cost)), "{model:?}: {cost:?}");
    }
}
