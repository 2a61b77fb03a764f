use futures_util::{StreamExt as _, stream};
use resilience_runtime::interceptor::{self, Interceptor, Rejection};
use resilience_runtime::provider::{Piece, Provider, Reply, Request};
use resilience_runtime::{Client, Error, ErrorKind, Model, Policy, Price, Prompt, Usage};
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::rig::secs;

/// Is busy until a given time. Then it thinks for a minute, and tells what it was sent.
struct Thinker(Instant);

impl Provider for Thinker {
    async fn generate(&self, request: Request) -> Result<Reply, Error> {
        if Instant::now() < self.0 {
            let busy = Error::new(ErrorKind::RateLimited, "busy").with_retry_after(secs(2));
            return Err(busy.with_status(429).with_request_id("req-1"));
        }
        let mut usage = Usage::new(10, 2);
        usage.cached_tokens = 8;
        let signatures: Vec<_> = request.messages.iter().filter_map(|message| request.signature(message)).collect();
        let text = Piece::Text(json!([request.headers, signatures]).to_string());
        let rest = [
            text,
            Piece::Signature(json!("signed")),
            Piece::Usage(usage),
            Piece::RequestId("req-2".into()),
            Piece::End,
        ];
        let after_silence = stream::once(sleep(secs(60))).flat_map(move |()| stream::iter(rest.clone()));
        Ok(Reply::stream(stream::iter([Piece::Thinking]).chain(after_silence).map(Ok)))
    }
}

struct Tracing;

impl Interceptor for Tracing {
    async fn before(&self, request: &mut interceptor::Request) -> Result<(), Rejection> {
        request.set_header("traceparent", "00-1")
    }
}

#[tokio::test(start_paused = true)]
async fn a_custom_provider_has_hints_ids_cached_tokens_headers_and_thinking() {
    let model = |name| Model::new("custom:own", name).price(Price::per_million(1e6, 1e6).cached_input(0.0));
    let builder = Client::builder().provider("own", Thinker(Instant::now() + secs(1))).interceptor(Tracing);
    let client = builder.model("a", model("one")).model("b", model("two")).build().unwrap();
    let ask = |prompt: Prompt, alias| {
        client.call::<String>(prompt).policy(Policy::new().model(alias).timeout_idle(secs(5))).send()
    };

    let first = ask("hi".into(), "a").await.unwrap();
    assert_eq!(first.value, r#"[[["traceparent","00-1"]],[]]"#);
    let [busy, answered] = &first.report.attempts[..] else { panic!("{}", first.report) };
    assert_eq!((busy.status, busy.request_id.as_deref()), (Some(429), Some("req-1")));
    assert!(answered.start >= secs(2) && answered.request_id.as_deref() == Some("req-2"));
    assert_eq!((first.report.usage.cached_tokens, first.report.cost), (8, Some(4.0)));

    let next = || Prompt::new().history(first.messages.clone()).user("go on");
    assert!(ask(next(), "a").await.unwrap().value.contains("signed"));
    assert!(!ask(next(), "b").await.unwrap().value.contains("signed"));
}
