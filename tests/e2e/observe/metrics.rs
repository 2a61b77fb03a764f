use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use metrics::{
    Counter, CounterFn, Gauge, Histogram, HistogramFn, Key, KeyName, Metadata, Recorder, SharedString, Unit,
};
use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Model, Price};
use serde_json::json;

use super::{a_then_b, ask, models, ms, only_a, order};

/// The values of each series, by its name and the values of its labels.
#[derive(Clone, Default)]
struct Recorded(Arc<Mutex<BTreeMap<String, Vec<f64>>>>);

struct Series(Recorded, String);

impl Recorded {
    fn series(&self, key: &Key) -> Arc<Series> {
        let words = [key.name()].into_iter().chain(key.labels().map(metrics::Label::value));
        Arc::new(Series(self.clone(), Vec::from_iter(words).join(" ")))
    }
}

impl HistogramFn for Series {
    fn record(&self, value: f64) {
        self.0.0.lock().unwrap().entry(self.1.clone()).or_default().push(value);
    }
}

impl CounterFn for Series {
    fn increment(&self, value: u64) {
        self.record(value as f64);
    }

    fn absolute(&self, _: u64) {}
}

impl Recorder for Recorded {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(self.series(key))
    }

    fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::noop()
    }

    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::from_arc(self.series(key))
    }
}

#[tokio::test(start_paused = true)]
async fn every_series_has_its_value_though_the_recorder_came_late() {
    let paced = |reply: Reply| reply.after(ms(250)).usage(1_000_000, 500_000);
    let b = [Reply::text("soup"), Reply::tool_call("order", json!({"item": "feta"})), Reply::text("done")];
    let b = Model::from(&FakeModel::new(b.map(paced))).price(Price::per_million(2.0, 8.0));
    let client = models([Reply::quota()], []).model("b", b).build().unwrap();
    ask(&client, a_then_b().model("b").fallback(["a"])).await.unwrap();

    let recorded = Recorded::default();
    let _installed = metrics::set_default_local_recorder(&recorded);
    client.call::<String>("Shop").policy(a_then_b()).tool::<order>().idempotency_key(1).send().await.unwrap();
    ask(&client, only_a()).await.unwrap_err();
    assert_eq!(
        json!(*recorded.0.lock().unwrap()),
        json!({
            "gen_ai.client.operation.duration a chat openai a quota": [0.0],
            "gen_ai.client.operation.duration b chat openai b": [0.25, 0.25],
            "gen_ai.client.operation.time_to_first_chunk b chat openai b": [0.25, 0.25],
            "gen_ai.client.token.usage b chat openai b input": [1e6, 1e6],
            "gen_ai.client.token.usage b chat openai b output": [5e5, 5e5],
            "resilience.alerts breaker_opened": [1.0],
            "resilience.alerts quota_spent": [1.0],
            "resilience.attempt.cost b": [6.0, 6.0],
            "resilience.attempts.failed a quota": [1.0],
            "resilience.attempts.skipped a breaker_open": [1.0],
            "resilience.call.duration dinner": [1.0, 0.0],
            "resilience.calls dinner error breaker_open": [1.0],
            "resilience.calls dinner fallback": [1.0],
            "resilience.tool.duration order": [0.5],
        })
    );
}

#[tokio::test(start_paused = true)]
async fn a_dropped_call_is_counted_without_its_tenant_or_its_labels() {
    let (client, recorded) = (models([Reply::hang()], []).build().unwrap(), Recorded::default());
    let _installed = metrics::set_default_local_recorder(&recorded);
    tokio::time::timeout(ms(100), ask(&client.tenant("acme").label("user", "ann"), only_a())).await.unwrap_err();
    let series = recorded.0.lock().unwrap();
    assert_eq!(series["resilience.calls dinner dropped"], [1.0]);
    assert!(series.keys().all(|name| !name.contains("acme") && !name.contains("ann")));
}

#[tokio::test(start_paused = true)]
async fn names_made_at_run_time_stop_adding_series() {
    let (client, recorded) = (models([], []).build().unwrap(), Recorded::default());
    let _installed = metrics::set_default_local_recorder(&recorded);
    for n in 0..400 {
        _ = ask(&client, only_a().name(format!("job {n}")).model(format!("custom:absent/{n}"))).await;
    }
    assert_eq!(recorded.0.lock().unwrap().len(), 2 * (256 + 1) + (64 + 1));
}
