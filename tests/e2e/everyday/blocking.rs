use std::sync::{Arc, Barrier, OnceLock};
use std::thread;

use resilience_runtime::interceptor::{Interceptor, Rejection, Request};
use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{
    Answer, Client, Error, ErrorKind, Event, Model, Source, StreamedList, block_on, llm_call, llm_embed, tool,
};
use serde_json::json;
use tokio::runtime::Builder;

use crate::process::in_own_process;
use crate::rig::{Rig, ms, secs};

async fn yields() -> Result<(), Error> {
    tokio::task::yield_now().await;
    Ok(())
}

#[tracing::instrument]
#[llm_call(backoff = "1ms", validate = |_| yields().await)]
fn greet(name: &str) -> Result<String, Error> {
    format!("Greet {name}")
}

struct Index(Client);

impl Index {
    #[llm_embed(model = "a", client = self.0)]
    #[tracing::instrument(skip(self))]
    fn embed(&self, text: &str) -> anyhow::Result<Vec<f32>> {
        anyhow::ensure!(!text.is_empty());
        text
    }
}

#[llm_call]
fn count() -> Result<StreamedList<u32>, Error> {
    "Count"
}

#[test]
fn a_plain_function_blocks_and_so_can_a_builder_and_a_stream() {
    let rig = Rig::new();
    rig.a.script([Reply::status(503), Reply::text("hello")]);
    assert_eq!(rig.client.in_scope(|| greet("Ada")).unwrap(), "hello");
    assert_eq!(block_on(rig.client.call::<String>("hi").send()).unwrap().value, "hello");

    rig.a.script([Reply::embeddings([vec![0.5, 1.0]])]);
    assert_eq!(Index(rig.client.clone()).embed("hi").unwrap(), [0.5, 1.0]);

    rig.a.script([Reply::text("[1, 2]").gap(ms(1))]);
    let mut stream = rig.client.in_scope(count).unwrap();
    let events: Vec<_> = std::iter::from_fn(|| block_on(stream.next_event())).collect();
    assert!(matches!(events[..], [Ok(Event::Item(1)), Ok(Event::Item(2)), Ok(Event::Done(_))]));
    assert!(block_on(rig.client.shutdown(secs(60))).is_empty());
}

#[test]
fn threads_call_at_the_same_time_and_share_connections() {
    const THREADS: usize = 8;
    let fake = FakeModel::new([Reply::hang()]);
    let server = block_on(fake.listen()).unwrap();
    let model = Model::new("openai", "m").base_url(server.base_url());
    let client = Client::builder().model("a", model).default_model("a").build().unwrap();
    fake.script_fn(|request| Reply::text(request.json()["messages"][0]["content"].as_str().unwrap()).after(ms(300)));
    let together = Barrier::new(THREADS);
    thread::scope(|threads| {
        for number in 0..THREADS {
            let (client, together) = (&client, &together);
            threads.spawn(move || {
                together.wait();
                for _ in 0..3 {
                    assert_eq!(client.in_scope(|| greet(&number.to_string())).unwrap(), format!("Greet {number}"));
                }
            });
        }
    });
    assert!(fake.peak() > 1 && server.connections() < fake.hits());
}

#[test]
fn inside_any_runtime_it_neither_panics_nor_hangs_and_keeps_the_scope() {
    let rig = Rig::new();
    rig.a.script([Reply::text("hello").after(ms(1))]);
    let work = || {
        rig.client.scope(async {
            // More than a task's budget, after which Tokio leaves wake-ups to the scheduler.
            (0..150).for_each(|_| assert_eq!(greet("Ada").unwrap(), "hello"));
        })
    };
    let single = Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    for runtime in [single, Builder::new_multi_thread().worker_threads(1).build().unwrap()] {
        runtime.block_on(runtime.spawn(work())).unwrap();
        tokio::task::LocalSet::new().block_on(&runtime, work());
        let client = rig.client.clone();
        runtime.block_on(runtime.spawn_blocking(move || client.in_scope(|| greet("Ada")))).unwrap().unwrap();
    }
}

/// Asks another model.
#[tool(side_effect)]
async fn consult() -> Result<String, Error> {
    inner()
}

#[llm_call(model = "b")]
fn inner() -> Result<String, Error> {
    "hi"
}

#[llm_call(tools = [consult], idempotency_key = key, name = "outer")]
fn outer(key: usize) -> Result<String, Error> {
    "hi"
}

#[test]
fn side_effects_that_block_do_not_starve_each_other() {
    let rig = Rig::new();
    rig.a.script_fn(|request| match request.body().contains("from b") {
        true => Reply::text("consulted"),
        false => Reply::tool_call("consult", json!({})),
    });
    rig.b.script([Reply::text("from b").after(ms(100))]);
    thread::scope(|threads| {
        for key in 0..8 {
            let client = &rig.client;
            threads.spawn(move || assert_eq!(client.in_scope(|| outer(key)).unwrap(), "consulted"));
        }
    });
    assert_eq!(rig.b.hits(), 8);
}

#[test]
fn an_interceptor_that_blocks_on_itself_without_end_is_stopped() {
    struct Endless(Arc<OnceLock<Client>>);
    impl Interceptor for Endless {
        async fn before(&self, _: &mut Request) -> Result<(), Rejection> {
            self.0.get().unwrap().in_scope(inner)?;
            Ok(())
        }
    }
    let own = Arc::new(OnceLock::new());
    let rig = Rig::with(|builder, _| builder.interceptor(Endless(Arc::clone(&own))));
    own.set(rig.client.clone()).unwrap();
    let error = rig.client.in_scope(inner).unwrap_err();
    assert!(error.to_string().contains("keep coming back"), "{error}");
}

#[llm_call(cache = "1m")]
fn remembered() -> Result<Answer<String>, Error> {
    "hi"
}

#[test]
fn tenants_on_one_thread_do_not_mix() {
    if !in_own_process(&[]) {
        return;
    }
    let rig = Rig::new();
    rig.client.install().unwrap();
    let (acme, zenith) = (rig.client.tenant("acme"), rig.client.tenant("zenith"));
    let source = || remembered().unwrap().report.source;
    acme.label("user", "lovelace").in_scope(|| {
        assert_eq!(source(), Source::Model);
        // As when a pool's worker takes up another job while it waits.
        let stolen = zenith.in_scope(remembered).unwrap().report;
        assert_eq!(stolen.source, Source::Model);
        assert!(!serde_json::to_string(&stolen).unwrap().contains("lovelace"));
        assert_eq!(source(), Source::Cache);
        let own = acme.in_scope(remembered).unwrap().report;
        assert!(serde_json::to_string(&own).unwrap().contains("lovelace"));

        assert_eq!(thread::spawn(remembered).join().unwrap().unwrap_err().kind(), ErrorKind::Config);
        assert_eq!(block_on(zenith.call::<String>("hi").send()).unwrap_err().kind(), ErrorKind::Config);
    });
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| acme.in_scope(|| panic!("in a job")))).is_err());
    assert_eq!(remembered().unwrap_err().kind(), ErrorKind::Config);
}
