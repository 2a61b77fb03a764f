use std::time::Instant;

use resilience_runtime::AlertKind::{AnswerDegraded, BreakerClosed, BreakerOpened, ModelGone, QuotaSpent};
use resilience_runtime::rehearse::{Fault, FaultReport, GameDay};
use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Answer, Client, Error, Event, Model, Policy, Streamed, llm_call};
use serde_json::json;

use super::{Named, assert_refused, dish, ms, two_models};

fn seen(report: &FaultReport) -> Vec<(&str, usize)> {
    report.seen.iter().map(|(ending, count)| (ending.as_str(), *count)).collect()
}

#[tokio::test(start_paused = true)]
async fn every_figure_of_every_fault_is_right() {
    // With a written cooldown, no call waits a random time for a breaker.
    let client = two_models().0.breaker(resilience_runtime::Breaker::new().cooldown(ms(30_000))).build().unwrap();
    let day = GameDay::new(|| client.scope(dish("eggs"))).run().await.unwrap();

    // A breaker opens on the fifth failure, so five of the ten calls pay for a hang.
    let expected = [
        (Fault::Healthy, 1.0, 0.0, 100, 100, false, false, "answer from a"),
        (Fault::Outage, 1.0, 1.0, 200, 200, false, true, "answer from b"),
        (Fault::Hang, 1.0, 1.0, 200, 3200, true, true, "answer from b"),
        (Fault::Stall, 1.0, 1.0, 200, 2200, true, true, "answer from b"),
        (Fault::RateLimit, 1.0, 1.0, 200, 200, false, false, "answer from b"),
        (Fault::QuotaSpent, 1.0, 1.0, 200, 200, false, true, "answer from b"),
        (Fault::ModelRetired, 1.0, 1.0, 200, 200, false, true, "answer from b"),
        (Fault::MalformedOutput, 1.0, 1.0, 200, 200, false, false, "answer from b"),
        (Fault::EverythingDown, 0.0, 0.0, 0, 0, false, true, "breaker_open error"),
    ];
    assert_eq!(day.faults.len(), expected.len());
    for (got, (fault, available, fallback, p50, p99, timeout, breaker, ending)) in day.faults.iter().zip(expected) {
        assert_eq!((got.fault, got.calls, got.availability, got.fallback_rate), (fault, 10, available, fallback));
        assert_eq!((got.p50, got.p99, got.timeout_fired), (ms(p50), ms(p99), timeout), "{fault}");
        assert_eq!([got.breaker_opened, got.breaker_closed], [breaker; 2], "{fault}");
        assert_eq!([got.alerted(BreakerOpened), got.alerted(BreakerClosed)], [breaker; 2], "{fault}");
        assert_eq!(got.alerted(QuotaSpent), fault == Fault::QuotaSpent);
        assert_eq!(got.alerted(ModelGone), fault == Fault::ModelRetired);
        assert!(got.seen.contains_key(ending) && got.degraded_rate == 0.0, "{day}");
    }
    let down = &day[Fault::EverythingDown];
    assert_eq!(seen(down), [("breaker_open error", 5), ("overloaded error", 5)]);
    assert_eq!(down.models, ["a", "b"]);
    assert!(down.error.as_ref().unwrap().contains("injected `everything_down`"));
    assert_eq!(day[Fault::Hang].slowest.as_ref().unwrap().duration, ms(3200));
}

#[tokio::test(start_paused = true)]
async fn it_prints_a_table_and_serializes() {
    let client = two_models().0.build().unwrap();
    let day = GameDay::new(|| client.scope(dish("eggs"))).faults([Fault::Hang]).run().await.unwrap();
    let table = "\
fault  available  fallback  degraded  p50    p99   timeout  breaker
hang   100%       100%      0%        200ms  3.2s  fired    opened, closed

fault  on  the user saw        alerts
hang   a   10 x answer from b  breaker_opened, breaker_closed
";
    assert_eq!(day.to_string(), table);
    let hang = &serde_json::to_value(&day).unwrap()["faults"][0];
    assert_eq!([&hang["fault"], &hang["p99_ms"]], [&json!("hang"), &json!(3200.0)]);
    assert_eq!([&hang["seen"], &hang["alerts"][0]["kind"]], [&json!({"answer from b": 10}), &json!("breaker_opened")]);
}

#[tokio::test(start_paused = true)]
async fn a_flaky_fallback_and_a_primary_that_stays_down_both_show() {
    let (builder, a, b) = two_models();
    a.script([Reply::status(500)]);
    b.script([Reply::text("b"), Reply::status(500), Reply::text("b")]);
    let client = builder.build().unwrap();
    let day = GameDay::new(|| client.scope(dish("eggs"))).faults([Fault::QuotaSpent]).calls(4).run().await.unwrap();
    let got = &day[Fault::QuotaSpent];
    assert_eq!((got.availability, got.fallback_rate), (0.75, 0.75));
    assert_eq!(seen(got), [("answer from b", 3), ("server error", 1)]);
    assert!(got.breaker_opened && !got.breaker_closed && day.to_string().contains("stayed open"));
}

#[tokio::test(start_paused = true)]
async fn a_degraded_answer_is_available_and_counted_apart() {
    #[llm_call(model = "a", fallback = ["b"], degrade = 7, client = client)]
    async fn count(client: &Client) -> anyhow::Result<Answer<u32>> {
        "How many?"
    }
    let (builder, _, b) = two_models();
    b.script([Reply::text("3")]);
    let client = builder.build().unwrap();
    let faults = [Fault::MalformedOutput, Fault::EverythingDown];
    let day = GameDay::new(|| count(&client)).faults(faults).calls(2).run().await.unwrap();
    assert_eq!(seen(&day[Fault::MalformedOutput]), [("answer from b", 2)]);
    let down = &day[Fault::EverythingDown];
    assert_eq!((down.availability, down.fallback_rate, down.degraded_rate), (1.0, 0.0, 1.0));
    assert!(down.alerted(AnswerDegraded) && seen(down) == [("degraded answer", 2)]);
}

#[llm_call(model = "a", fallback = ["b"], retries = 0, timeout_idle = "2s", restart)]
async fn story() -> Result<Streamed<String>, Error> {
    "Tell a story."
}

#[tokio::test(start_paused = true)]
async fn the_reader_of_a_stream_sees_a_stall_as_a_restart() {
    let client = two_models().0.build().unwrap();
    let restarts = std::cell::Cell::new(0);
    let read = || async {
        let mut events = story().await?;
        while let Some(event) = events.next_event().await {
            restarts.set(restarts.get() + u32::from(matches!(event?, Event::Restart)));
        }
        Ok::<_, Error>(())
    };
    let day = client.scope(GameDay::new(read).faults([Fault::Stall]).calls(2).run()).await.unwrap();
    assert_eq!((restarts.get(), day[Fault::Stall].p50, day[Fault::Stall].fallback_rate), (2, ms(2200), 1.0));
}

#[tokio::test(start_paused = true)]
async fn faults_against_two_models_reach_the_third() {
    let c = FakeModel::new([Reply::text("c")]);
    let client = two_models().0.model("c", &c).build().unwrap();
    let call = || client.call::<String>("hi").policy(Policy::new().model("a").fallback(["b", "c"])).send();
    let day = GameDay::new(call).faults([Fault::ModelRetired]).against(["a", "b"]).run().await.unwrap();
    assert_eq!(seen(&day[Fault::ModelRetired]), [("answer from c", 10)]);
    assert!(day[Fault::ModelRetired].breaker_closed);
}

#[tokio::test(start_paused = true)]
async fn custom_providers_and_embeddings_get_every_fault() {
    let model = || Model::new("custom:named", "vectors");
    let builder = Client::builder().provider("named", Named).model("a", model());
    let client = builder.provider("other", Named).model("b", Model::new("custom:other", "vectors")).build().unwrap();
    let call = || client.embed(["eggs"]).policy(Policy::new().model("a").fallback(["b"])).send();
    let day = GameDay::new(call).run().await.unwrap();
    let rates: Vec<f64> = day.faults.iter().map(|fault| fault.fallback_rate).collect();
    assert_eq!(rates, [0.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.0], "{day}");
}

#[tokio::test]
async fn on_real_time_a_breaker_closes_without_its_cooldown() {
    let fake = FakeModel::new([Reply::text("hi")]);
    let server = fake.listen().await.unwrap();
    let model = |name| Model::new("openai", name).base_url(server.base_url()).api_key("test");
    let breaker = resilience_runtime::Breaker::new().cooldown(ms(600_000));
    let client = Client::builder().model("a", model("a")).model("b", model("b")).breaker(breaker).build().unwrap();
    let started = Instant::now();
    let day = GameDay::new(|| client.scope(dish("eggs"))).faults([Fault::Outage]).run().await.unwrap();
    assert!(day[Fault::Outage].breaker_closed && started.elapsed() < ms(600_000));
    let asked: Vec<_> = fake.requests().iter().map(|request| request.json()["model"].clone()).collect();
    assert_eq!(asked, [["b"; 10].as_slice(), &["a"]].concat());
}

#[tokio::test(start_paused = true)]
async fn a_game_day_that_would_measure_nothing_is_refused() {
    let client = two_models().0.build().unwrap();
    let day = || GameDay::new(|| client.scope(dish("eggs")));
    assert_refused(day().against(["c"]).run().await, "no model `c` in the chain, which has `a`, `b`");
    assert_refused(day().faults([]).run().await, "`faults` is empty");
    assert_refused(day().calls(0).run().await, "`calls` is 0");
    assert_refused(GameDay::new(|| tokio::spawn(client.scope(dish("eggs")))).run().await, "made no call");
    assert_refused(GameDay::new(|| client.scope(story())).run().await, "read a stream to its end");
    let keyless = || client.call::<String>("hi").idempotency_key("").send();
    assert_refused(GameDay::new(keyless).run().await, "`idempotency_key` is empty");
}

#[tokio::test(start_paused = true)]
async fn it_can_run_in_a_task_of_its_own() {
    let client = two_models().0.build().unwrap();
    let day = tokio::spawn(GameDay::new(move || client.scope(dish("eggs"))).faults([Fault::Outage]).run());
    assert_eq!(day.await.unwrap().unwrap()[Fault::Outage].availability, 1.0);
}
