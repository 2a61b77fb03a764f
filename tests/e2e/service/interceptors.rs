use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, OnceLock};

use resilience_runtime::interceptor::{Interceptor, Rejection, Request, Response};
use resilience_runtime::testing::Reply;
use resilience_runtime::{Breaker, Client, ErrorKind, Policy, Source};
use tokio::time::timeout;

use super::{Reports, keeping, pay, taken, using};
use crate::rig::{Rig, ms, once, secs};

type Log = Arc<Mutex<Vec<String>>>;

struct Spy<F>(F, Log);

impl<F: Fn(&mut Request) -> Result<(), Rejection> + Send + Sync + 'static> Interceptor for Spy<F> {
    async fn before(&self, request: &mut Request) -> Result<(), Rejection> {
        self.0(request)
    }

    async fn after(&self, request: &Request, Response { attempt, text, .. }: &Response) {
        let error = attempt.error.map_or("-", |kind| kind.as_str());
        self.1
            .lock()
            .unwrap()
            .push(format!("{} {:?} {error} {text}", request.model, attempt.outcome).trim().to_owned());
    }
}

fn spied(before: impl Fn(&mut Request) -> Result<(), Rejection> + Send + Sync + 'static) -> (Rig, Log) {
    let log = Log::default();
    let breaker = Breaker::new().consecutive(3);
    (Rig::with(|builder, _| builder.breaker(breaker).interceptor(Spy(before, Arc::clone(&log)))), log)
}

async fn endings(rig: &Rig, log: &Log) -> Vec<String> {
    assert!(rig.client.shutdown(secs(1)).await.is_empty());
    log.lock().unwrap().clone()
}

fn redact(request: &mut Request) -> Result<(), Rejection> {
    request.edit_text(|text| *text = text.replace("ann@example.com", "[address]"));
    request.set_header("X-Request-Id", request.id.clone())
}

#[tokio::test(start_paused = true)]
async fn retries_re_asks_fallbacks_and_embeddings_are_all_edited() {
    let (rig, log) = spied(redact);
    rig.a.script([Reply::status(503), Reply::text("ask ann@example.com")]);
    rig.b.script([Reply::text("7")]);
    let policy = once().retries(1).system("You work for ann@example.com");
    let answer = rig.client.call::<u32>("How old is ann@example.com?").policy(policy).send().await.unwrap();
    assert!(answer.messages[0].text().contains("ann@example.com"));
    rig.c.script([Reply::embeddings([[1.0]])]);
    rig.client.embed(["ann@example.com"]).policy(Policy::new().model("c")).send().await.unwrap();

    let sent = [rig.a.requests(), rig.b.requests(), rig.c.requests()].concat();
    assert!(sent.iter().all(|request| request.body().contains("[address]") && !request.body().contains("ann@")));
    let header = |at: usize, name| sent[at].header(name).unwrap();
    assert_ne!(header(0, "x-request-id"), header(1, "x-request-id"));
    assert_eq!(header(0, "idempotency-key"), header(1, "idempotency-key"));
    assert_ne!(header(1, "idempotency-key"), header(2, "idempotency-key"));
    let asked = "a Answered - ask ann@example.com";
    assert_eq!(endings(&rig, &log).await, ["a Failed overloaded", asked, asked, "b Answered - 7", "c Answered -"]);
}

#[tokio::test(start_paused = true)]
async fn a_tools_result_is_edited_and_its_journal_is_not_and_a_replay_meets_nobody() {
    let ((rig, log), paid) = (spied(redact), Arc::new(AtomicUsize::new(0)));
    rig.a.script_fn(using("pay", Reply::text("done")));
    let call = || rig.client.call::<String>("buy").policy(Policy::new().name("buy")).tool_with::<pay, _>(&paid);
    call().idempotency_key("k").send().await.unwrap();
    assert!(rig.a.requests()[1].body().contains("paid by [address]"));
    let replay = call().idempotency_key("k").send().await.unwrap();
    assert_eq!(replay.report.source, Source::Replay);
    assert!(serde_json::to_string(&replay.messages).unwrap().contains("paid by ann@example.com"));
    assert_eq!(endings(&rig, &log).await.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_veto_a_failure_a_panic_and_a_misuse_each_end_the_call_with_nothing_sent() {
    let (rig, log) = spied(|request| match request.labels["how"].as_str() {
        "veto" => Err(Rejection::veto("it names a rival")),
        "fail" => Err(std::io::Error::other("the filter is down").into()),
        "header" => request.set_header("x-note", "two\r\nlines"),
        _ => panic!("a bug"),
    });
    for (how, status) in [("veto", 403), ("fail", 503), ("header", 500), ("panic", 500)] {
        let call = rig.client.label("how", how).call::<String>("hi").policy(once().retries(2));
        let error = call.degrade(|_| "sorry".into()).send().await.unwrap_err();
        assert_eq!((error.kind(), error.http_status()), (ErrorKind::Interceptor, status), "{error}");
    }
    assert_eq!(rig.hits(), [0, 0, 0]);
    assert_eq!(endings(&rig, &log).await, ["a Skipped interceptor"; 4]);
}

#[tokio::test(start_paused = true)]
async fn the_veto_of_a_hedge_ends_the_call_too() {
    let (rig, _) = spied(|request| if request.model == "b" { Err(Rejection::veto("not there")) } else { Ok(()) });
    rig.a.script([Reply::text("late").after(secs(2))]);
    let error = rig.ask(&once().fallback(["b", "c"]).hedge_after(ms(500))).await.unwrap_err();
    assert_eq!((error.kind(), rig.hits()), (ErrorKind::Interceptor, [1, 0, 0]));
}

#[tokio::test(start_paused = true)]
async fn a_trial_of_an_open_breaker_is_edited_like_any_request() {
    let (rig, _) = spied(redact);
    rig.a.script([Reply::status(503), Reply::status(503), Reply::status(503), Reply::text("back")]);
    let call = || rig.client.call::<String>("ann@example.com").policy(Policy::new().retries(4)).send();
    assert_eq!(call().await.unwrap().value, "back");
    assert!(rig.a.requests().iter().all(|request| !request.body().contains("ann@")));
}

#[tokio::test(start_paused = true)]
async fn it_sees_the_tenant_hears_of_a_dropped_call_outlasts_a_reload_and_cannot_replace_the_key() {
    let (rig, log) = spied(|request| {
        assert_eq!((request.tenant.as_deref(), request.function.as_str()), (Some("acme"), "chat"));
        request.set_header("Authorization", "Bearer another")
    });
    rig.client.reload(Client::builder().model("a", &rig.a).default_model("a")).unwrap();
    rig.a.script([Reply::text("half").chunks(1).stall()]);
    let call = rig.client.tenant("acme").with_api_key("a", "theirs").unwrap().call::<String>("hi");
    timeout(secs(1), call.policy(Policy::new().name("chat")).send()).await.unwrap_err();
    assert_eq!(rig.a.requests()[0].header("authorization"), Some("Bearer theirs"));
    assert_eq!(endings(&rig, &log).await, ["a Abandoned - half"]);
}

#[tokio::test(start_paused = true)]
async fn one_that_calls_itself_without_end_is_stopped() {
    struct Endless(Arc<OnceLock<Client>>);
    impl Interceptor for Endless {
        async fn before(&self, _: &mut Request) -> Result<(), Rejection> {
            self.0.get().unwrap().call::<String>("may I?").send().await?;
            Ok(())
        }
    }
    let own = Arc::new(OnceLock::new());
    let rig = Rig::with(|builder, _| builder.interceptor(Endless(Arc::clone(&own))));
    own.set(rig.client.clone()).unwrap();
    let error = rig.ask(&Policy::new()).await.unwrap_err();
    assert!(error.to_string().contains("keep coming back"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn its_own_calls_have_the_tenant_and_the_labels_of_the_call() {
    #[resilience_runtime::llm_call(name = "moderate", model = "b")]
    async fn moderate() -> Result<String, resilience_runtime::Error> {
        "may I?"
    }
    struct Moderated;
    impl Interceptor for Moderated {
        async fn before(&self, request: &mut Request) -> Result<(), Rejection> {
            if request.function != "moderate" {
                moderate().await?;
            }
            Ok(())
        }
    }
    let reports = Reports::default();
    let rig = Rig::with(|builder, _| keeping(&reports, builder).interceptor(Moderated));
    rig.client.tenant("acme").label("request_id", 7).call::<String>("hi").send().await.unwrap();
    let inner = &taken(&rig, &reports).await[0];
    assert_eq!(
        (&*inner.function, inner.tenant.as_deref(), &*inner.labels["request_id"]),
        ("moderate", Some("acme"), "7")
    );
}

#[tokio::test(start_paused = true)]
async fn an_edit_leaves_a_tools_arguments_json() {
    let (rig, _) = spied(|request| {
        request.edit_text(|text| *text = text.replace("4711", "[pin]"));
        Ok(())
    });
    let arguments = serde_json::json!({ "pin": 4711, "notes": ["it is 4711", 2] });
    rig.a.script([Reply::tool_call("pay", arguments), Reply::text("done")]);
    let call = rig.client.call::<String>("buy").policy(Policy::new().name("buy")).idempotency_key("k");
    call.tool_with::<pay, _>(&Arc::new(AtomicUsize::new(0))).send().await.unwrap();
    let sent = &rig.a.requests()[1].json()["messages"][1]["tool_calls"][0]["function"]["arguments"];
    assert_eq!(sent, r#"{"pin":"[pin]","notes":["it is [pin]",2]}"#);
}
