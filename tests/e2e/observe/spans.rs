use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, LazyLock, Mutex};

use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Client, Model};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::{DefaultGuard, NoSubscriber};
use tracing::{Dispatch, Instrument as _, info_span};
use tracing_subscriber::layer::{Context, SubscriberExt as _};
use tracing_subscriber::{Layer, Registry};

use super::{a_then_b, ask, models, ms, only_a, order};

#[derive(Clone, Debug, Default)]
struct Fields(BTreeMap<&'static str, String>);

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name(), value.to_owned());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

/// The spans that have closed, each with the names from its root down to it.
#[derive(Clone, Default)]
struct Closed(Arc<Mutex<Vec<(String, Fields)>>>);

impl Layer<Registry> for Closed {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, Registry>) {
        let mut fields = Fields([("otel.name", attributes.metadata().name().to_owned())].into());
        attributes.record(&mut fields);
        context.span(id).unwrap().extensions_mut().insert(fields);
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, Registry>) {
        values.record(context.span(id).unwrap().extensions_mut().get_mut::<Fields>().unwrap());
    }

    fn on_close(&self, id: Id, context: Context<'_, Registry>) {
        let line = context.span(&id).unwrap().scope().from_root();
        let mut line: Vec<Fields> = line.map(|span| span.extensions().get::<Fields>().unwrap().clone()).collect();
        let path = Vec::from_iter(line.iter().map(|fields| &*fields.0["otel.name"])).join(" > ");
        self.0.lock().unwrap().push((path, line.pop().unwrap()));
    }
}

impl Closed {
    fn install() -> (Self, DefaultGuard) {
        // With a single subscriber, `tracing` lets another test's thread decide that a span is of no interest.
        static SECOND: LazyLock<Dispatch> = LazyLock::new(|| Dispatch::new(NoSubscriber::new()));
        LazyLock::force(&SECOND);
        let closed = Self::default();
        (closed.clone(), tracing::subscriber::set_default(Registry::default().with(closed)))
    }

    fn paths(&self) -> Vec<String> {
        let mut paths = Vec::from_iter(self.0.lock().unwrap().iter().map(|(path, _)| path.clone()));
        paths.sort();
        paths
    }

    /// Of the last span that closed with this path.
    fn fields(&self, path: &str) -> Value {
        json!(self.0.lock().unwrap().iter().rfind(|(closed, _)| closed == path).unwrap().1.0)
    }
}

fn shopping() -> [Reply; 2] {
    [Reply::tool_call("order", json!({"item": "feta"})), Reply::text("on its way")]
}

#[tokio::test(start_paused = true)]
async fn a_call_and_its_attempts_carry_the_conventional_names() {
    let (closed, _installed) = Closed::install();
    let b = FakeModel::new([Reply::text("soup").after(ms(250)).usage(12, 40).header("x-request-id", "r1")]);
    let gemini = Model::new("gemini", "flash").base_url("http://127.0.0.1:9");
    let client = models([Reply::status(503)], []).model("b", gemini).fake("b", &b).build().unwrap();
    ask(&client.tenant("acme"), a_then_b().max_tokens(50).temperature(0.5)).await.unwrap();

    assert_eq!(
        closed.fields("dinner"),
        json!({"otel.name": "dinner", "resilience.function": "dinner", "resilience.tenant": "acme",
               "resilience.outcome": "fallback", "resilience.model": "b",
               "resilience.attempts": "a: overloaded, b: answered", "otel.status_code": "ok"})
    );
    let failed = closed.fields("dinner > chat a");
    assert_eq!((&failed["error.type"], &failed["otel.status_code"]), (&json!("overloaded"), &json!("error")));
    assert_eq!(
        closed.fields("dinner > chat flash"),
        json!({"otel.name": "chat flash", "otel.kind": "client", "gen_ai.operation.name": "chat",
               "gen_ai.provider.name": "gcp.gemini", "gen_ai.request.model": "flash", "resilience.model": "b",
               "server.address": "127.0.0.1", "server.port": "9", "gen_ai.request.max_tokens": "50",
               "gen_ai.request.temperature": "0.5", "gen_ai.request.stream": "true", "gen_ai.output.type": "text",
               "gen_ai.response.finish_reasons": "stop", "gen_ai.response.time_to_first_chunk": "0.25",
               "gen_ai.usage.input_tokens": "12", "gen_ai.usage.output_tokens": "40", "resilience.request_id": "r1"})
    );
}

#[tokio::test(start_paused = true)]
async fn a_dropped_calls_span_has_its_labels_and_its_outcome() {
    let (closed, _installed) = Closed::install();
    let client = models([Reply::hang()], []).build().unwrap().label("user", "ann");
    timeout(ms(100), ask(&client, only_a())).await.unwrap_err();
    let fields = closed.fields("dinner");
    assert_eq!(fields["resilience.labels"], r#"{"user":"ann"}"#);
    assert_eq!(fields["resilience.outcome"], "dropped");
}

#[tokio::test(start_paused = true)]
async fn both_sides_of_a_streamed_race_are_children_of_the_call() {
    let (closed, _installed) = Closed::install();
    let client = models([Reply::hang()], [Reply::text("soup")]).build().unwrap();
    let call = client.call::<String>("Dinner?").policy(a_then_b().hedge_after(ms(100)));
    let mut stream = call.stream().instrument(info_span!("web")).await.unwrap();
    while stream.next_event().await.is_some() {}
    assert_eq!(closed.paths(), ["web", "web > dinner", "web > dinner > chat a", "web > dinner > chat b"]);
    let loser = closed.fields("web > dinner > chat a");
    assert_eq!((&loser["resilience.outcome"], &loser["error.type"]), (&json!("abandoned"), &Value::Null));
}

#[tokio::test(start_paused = true)]
async fn a_shared_request_stays_under_the_call_that_began_it() {
    let (closed, _installed) = Closed::install();
    let client = models([Reply::status(500).after(ms(200))], [Reply::text("soup")]).build().unwrap();
    let cached = || ask(&client, a_then_b().cache(ms(1000)));
    let first = timeout(ms(100), cached().instrument(info_span!("first")));
    let (first, second) = tokio::join!(first, cached().instrument(info_span!("second")));
    assert!(first.is_err() && second.is_ok());
    let first = ["first", "first > dinner", "first > dinner > chat a", "first > dinner > chat b"];
    assert_eq!(closed.paths(), [&first[..], &["second", "second > dinner"]].concat());
}

#[tokio::test(start_paused = true)]
async fn an_effect_that_outlives_its_call_stays_under_it() {
    let (closed, _installed) = Closed::install();
    let client = models(shopping(), []).build().unwrap();
    timeout(ms(100), client.call::<String>("Shop").policy(only_a()).tool::<order>().idempotency_key(1).send())
        .await
        .unwrap_err();
    sleep(ms(1000)).await;
    let tool = "dinner > execute_tool order";
    assert_eq!(closed.paths(), ["dinner", "dinner > chat a", tool, &format!("{tool} > shop")]);
}

async fn shop_for_a_salad(client: Client) -> Closed {
    let (closed, _installed) = Closed::install();
    client
        .call::<String>("A salad")
        .policy(only_a().system("Be thrifty"))
        .tool::<order>()
        .idempotency_key(1)
        .send()
        .await
        .unwrap();
    closed
}

#[tokio::test(start_paused = true)]
async fn content_is_left_out_unless_it_is_asked_for() {
    let closed = shop_for_a_salad(models(shopping(), []).build().unwrap()).await;
    let all = format!("{:?}", closed.0.lock().unwrap());
    assert!(all.contains("execute_tool"));
    assert!(!["salad", "thrifty", "feta", "receipt", "on its way"].iter().any(|word| all.contains(word)), "{all}");

    let closed = shop_for_a_salad(models(shopping(), []).trace_content(true).build().unwrap()).await;
    let (chat, tool) = (closed.fields("dinner > chat a"), closed.fields("dinner > execute_tool order"));
    let parsed = |field: &Value| serde_json::from_str::<Value>(field.as_str().unwrap()).unwrap();
    let text = |content| json!([{"type": "text", "content": content}]);
    assert_eq!(parsed(&chat["gen_ai.system_instructions"]), text("Be thrifty"));
    assert_eq!(parsed(&chat["gen_ai.input.messages"])[0], json!({"role": "user", "parts": text("A salad")}));
    assert_eq!(parsed(&chat["gen_ai.output.messages"])[0]["parts"], text("on its way"));
    assert_eq!(parsed(&tool["gen_ai.tool.call.arguments"]), json!({"item": "feta"}));
    assert_eq!(tool["gen_ai.tool.call.result"], "receipt 7");
}
