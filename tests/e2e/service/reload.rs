use std::sync::Arc;

use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Breaker, Client, ClientBuilder, ErrorKind, Model, Policy, Rules, Source};
use tokio::time::sleep;

use super::{Reports, keeping, reporting_rig, taken};
use crate::rig::{Rig, ms, once, secs, story};

fn models(rig: &Rig) -> ClientBuilder {
    Client::builder().model("a", &rig.a).model("b", &rig.b).model("c", &rig.c).default_model("a")
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_thousand_reloads_fail_no_call_mix_no_settings_and_keep_none_alive() {
    let fake = FakeModel::from_fn(|request| {
        let body = request.json();
        Reply::text(format!("{} {}", body["model"].as_str().unwrap(), body["messages"][0]["content"].as_str().unwrap()))
    });
    // Each generation's key holds a handle, so their count is the number of settings that are still in memory.
    let alive = Arc::new(());
    let settings = |generation: u32| {
        let (name, held) = (format!("m{generation}"), Arc::clone(&alive));
        let key = resilience_runtime::ApiKey::from_fn(move || {
            std::future::ready(Ok::<_, String>(format!("key-{}", Arc::strong_count(&held))))
        });
        let builder = Client::builder().model(&name, Model::from(&fake).api_key(key)).default_model(&name);
        builder.defaults(Policy::new().system(name))
    };
    #[resilience_runtime::llm_call(client = client)]
    async fn ask(client: &Client) -> Result<String, resilience_runtime::Error> {
        "hello"
    }
    let client = settings(0).build().unwrap();
    for generation in 1..=1000 {
        let clients = [client.clone(), client.tenant("acme")];
        let calls = clients.map(|client| tokio::spawn(async move { ask(&client).await }));
        client.reload(settings(generation)).unwrap();
        for call in calls {
            let answer = call.await.unwrap().unwrap();
            let (model, system) = answer.split_once(' ').unwrap();
            assert_eq!(model, system);
        }
    }
    assert_eq!(ask(&client).await.unwrap(), "m1000 m1000");
    assert_eq!(Arc::strong_count(&alive), 2);
    assert!(client.stats().models.len() < 300);
}

#[tokio::test(start_paused = true)]
async fn a_running_call_keeps_its_settings() {
    let rig = Rig::with(|builder, _| builder.defaults(once()));
    rig.a.script([Reply::status(503).after(secs(1))]);
    let reloading = async {
        sleep(ms(100)).await;
        rig.client.reload(models(&rig).defaults(once().fallback(["c"]))).unwrap();
        rig.value(&Policy::new()).await
    };
    let policy = Policy::new();
    assert_eq!(tokio::join!(rig.value(&policy), reloading), ("from b".to_owned(), "from c".to_owned()));
}

#[tokio::test(start_paused = true)]
async fn breakers_the_cache_and_journals_carry_over() {
    let breaker = Breaker::new().consecutive(1).cooldown(secs(60));
    let rig = Rig::with(|builder, _| builder.breaker(breaker));
    rig.a.script([Reply::status(503)]);
    let keyed = || rig.client.call::<String>("hi").policy(once().name("keyed")).idempotency_key("k").send();
    keyed().await.unwrap();
    let cached = once().cache(secs(60));
    rig.value(&cached).await;
    rig.client.reload(models(&rig).breaker(breaker)).unwrap();
    assert_eq!(story(&rig.ask(&once()).await.unwrap().report), ["a:breaker_open", "b:ok"]);
    assert_eq!(rig.ask(&cached).await.unwrap().report.source, Source::Cache);
    assert_eq!(keyed().await.unwrap().report.source, Source::Replay);
}

#[tokio::test]
async fn hooks_and_rules_carry_over_unless_they_are_set_anew() {
    let (rig, first) = reporting_rig();
    rig.client.reload(models(&rig).rules(Rules::new().require_fallback())).unwrap();
    rig.value(&once()).await;
    let second = Reports::default();
    rig.client.reload(keeping(&second, models(&rig))).unwrap();
    assert_eq!(rig.ask(&Policy::new()).await.unwrap_err().kind(), ErrorKind::Config);
    assert_eq!((taken(&rig, &first).await.len(), taken(&rig, &second).await.len()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_key_stays_with_its_address_and_a_refused_reload_changes_nothing() {
    let fake = FakeModel::new([Reply::text("hi")]);
    let at = |host: &str| {
        Client::builder()
            .model("a", Model::from(&fake).base_url(format!("https://{host}.invalid/v1")))
            .default_model("a")
    };
    let client = at("one").api_key("a", "operator").build().unwrap();
    let tenant = client.tenant("acme").with_api_key("a", "theirs").unwrap();
    client.reload(at("one")).unwrap();
    for refused in [at("two"), at("one").default_model("gone"), at("one").store("sqlite://other.db")] {
        assert_eq!(client.reload(refused).unwrap_err().kind(), ErrorKind::Config);
    }
    client.call::<String>("hi").send().await.unwrap();
    assert_eq!(fake.requests()[0].header("authorization"), Some("Bearer operator"));

    client.reload(at("two").api_key("a", "another")).unwrap();
    assert_eq!(tenant.call::<String>("hi").send().await.unwrap_err().kind(), ErrorKind::Config);
    assert_eq!(fake.hits(), 1);
}

#[tokio::test(start_paused = true)]
async fn settings_that_would_break_a_working_function_are_refused() {
    #[resilience_runtime::llm_call(client = client, model = "c")]
    async fn on_c(client: &Client) -> Result<String, resilience_runtime::Error> {
        "hello"
    }
    let rig = Rig::new();
    on_c(&rig.client).await.unwrap();
    let without_c = Client::builder().model("a", &rig.a).default_model("a");
    let keyless = models(&rig).model("d", Model::new("openai", "m").api_key_env("RESILIENCE_TEST_UNSET_KEY"));
    let stricter = models(&rig).rules(Rules::new().require_fallback());
    for (refused, names) in [(without_c, "on_c"), (keyless.clone(), "model `d`"), (stricter, "require_fallback")] {
        let error = rig.client.reload(refused).unwrap_err();
        assert!(error.kind() == ErrorKind::Config && error.to_string().contains(names), "{error}");
        assert_eq!(on_c(&rig.client).await.unwrap(), "from c");
    }
    assert!(!rig.client.stats().models.contains_key("d"));
    keyless.clone().build().unwrap().reload(keyless).unwrap();
}
