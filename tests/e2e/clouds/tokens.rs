//! Tokens that expire: kept, renewed by one fetch, and replaced once when the provider refuses them.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::future::join_all;
use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{ApiKey, Client, ErrorKind, Model, Policy};
use tokio::time::{Instant, sleep};

use super::{NOVA, bedrock, on, vertex};
use crate::rig::{secs, story};

/// Gives `eyJ-token-1`, `eyJ-token-2` and so on, each for an hour, after as many seconds as `takes` says for its
/// number. With `None` that fetch fails.
fn issuer(takes: fn(usize) -> Option<u64>) -> (ApiKey, Arc<AtomicUsize>) {
    let fetches = Arc::<AtomicUsize>::default();
    let count = Arc::clone(&fetches);
    let key = ApiKey::expiring(move || {
        let number = count.fetch_add(1, Relaxed) + 1;
        async move {
            sleep(secs(takes(number).ok_or("the token service is down")?)).await;
            Ok::<_, &str>((format!("eyJ-token-{number}"), secs(3600)))
        }
    });
    (key, fetches)
}

fn gemini() -> Model {
    vertex("gemini-3.5-flash-lite")
}

async fn token_of_a_call(client: &Client, fake: &FakeModel) -> String {
    client.call::<String>("hi").send().await.unwrap();
    fake.requests().pop().unwrap().header("authorization").unwrap().replace("Bearer eyJ-token-", "")
}

#[tokio::test(start_paused = true)]
async fn one_fetch_serves_a_burst_and_the_next_makes_no_call_wait() {
    let (key, fetches) = issuer(|_| Some(1));
    let (client, fake) = on(gemini().api_key(key), [Reply::text("ok")]);
    assert_eq!(join_all((0..200).map(|_| token_of_a_call(&client, &fake))).await, ["1"; 200]);
    sleep(secs(3400)).await;
    let before = Instant::now();
    assert_eq!(join_all((0..200).map(|_| token_of_a_call(&client, &fake))).await, ["1"; 200]);
    assert_eq!(before.elapsed(), secs(0));
    sleep(secs(2)).await;
    assert_eq!((&*token_of_a_call(&client, &fake).await, fetches.load(Relaxed)), ("2", 2));
}

#[tokio::test(start_paused = true)]
async fn a_token_outlives_an_outage_of_its_service_but_not_its_own_end() {
    let (key, fetches) = issuer(|number| (number == 1).then_some(0));
    let (client, fake) = on(gemini().api_key(key), [Reply::text("ok")]);
    for wait in [0, 3400, 1, 1, 1] {
        sleep(secs(wait)).await;
        assert_eq!(token_of_a_call(&client, &fake).await, "1");
    }
    assert_eq!(fetches.load(Relaxed), 2);
    sleep(secs(200)).await;
    assert_eq!((client.call::<String>("hi").send().await.unwrap_err().kind(), fake.hits()), (ErrorKind::Connection, 5));
}

#[tokio::test(start_paused = true)]
async fn a_slow_fetch_serves_the_retry_and_one_that_hangs_is_given_up() {
    let policy = || Policy::new().timeout_first_token(secs(5)).retries(1);
    let (key, fetches) = issuer(|_| Some(7));
    let (client, _) = on(gemini().api_key(key), [Reply::text("ok")]);
    let report = client.call::<String>("hi").policy(policy()).send().await.unwrap().report;
    assert_eq!((story(&report), fetches.load(Relaxed)), (vec!["m:timeout".to_owned(), "m:ok".to_owned()], 1));

    let (key, _) = issuer(|number| Some(if number == 1 { 1_000_000 } else { 0 }));
    let (client, fake) = on(gemini().api_key(key), [Reply::text("ok")]);
    client.call::<String>("hi").policy(policy()).send().await.unwrap_err();
    sleep(secs(30)).await;
    assert_eq!(token_of_a_call(&client, &fake).await, "2");
}

#[tokio::test(start_paused = true)]
async fn a_token_that_the_provider_calls_expired_is_replaced_once_for_all_calls() {
    let error = |status, body: &str| Reply::raw(status, "application/json", body);
    let entra =
        r#"{"statusCode":401,"message":"Access token is missing, invalid, audience is incorrect, or have expired."}"#;
    for (model, expired) in [
        (gemini(), Reply::status(401)),
        (vertex("claude-haiku-4-5"), Reply::status(401)),
        (bedrock(NOVA), error(403, r#"{"Message":"Bearer Token has expired"}"#)),
        (Model::new("azure", "prod"), error(401, entra)),
    ] {
        let (key, fetches) = issuer(|_| Some(1));
        let (client, fake) = on(model.api_key(key), []);
        fake.script_fn(move |request| match request.header("authorization") {
            Some("Bearer eyJ-token-2") => Reply::text("ok"),
            _ => expired.clone(),
        });
        let call = || client.call::<String>("hi").policy(Policy::new().retries(0)).send();
        for answer in join_all((0..100).map(|_| call())).await {
            assert_eq!(story(&answer.unwrap().report), ["m:auth", "m:ok"]);
        }
        assert_eq!(fetches.load(Relaxed), 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_that_a_new_token_does_not_mend_is_auth_and_floods_no_token_service() {
    let (key, fetches) = issuer(|_| Some(0));
    let (client, fake) = on(gemini().api_key(key), []);
    fake.script_fn(|request| Reply::raw(401, "text/plain", format!("bad: {:?}", request.header("authorization"))));
    for _ in 0..20 {
        let error = client.call::<String>("hi").send().await.unwrap_err();
        assert!(error.kind() == ErrorKind::Auth && !format!("{error} {:?}", error.report()).contains("eyJ-token"));
    }
    assert_eq!((fake.hits(), fetches.load(Relaxed)), (40, 2));
    fake.script([Reply::status(403)]);
    client.call::<String>("hi").send().await.unwrap_err();
    assert_eq!(fake.hits(), 41, "a missing permission is no expiry");
}

#[tokio::test(start_paused = true)]
async fn tokens_that_rotate_share_one_breaker_and_projects_do_not() {
    let count = AtomicUsize::new(0);
    let brief = ApiKey::expiring(move || {
        std::future::ready(Ok::<_, String>((format!("token-{}", count.fetch_add(1, Relaxed)), secs(0))))
    });
    let fake = FakeModel::new([Reply::status(503)]);
    let (server, spare) = (gemini().api_key(brief), FakeModel::new([Reply::text("spare")]));
    let client = Client::builder().model("a", server).fake("a", &fake).model("b", &spare).build().unwrap();
    let ask =
        async |client: &Client| client.call::<String>("hi").policy(crate::rig::once().model("a")).send().await.unwrap();
    for _ in 0..20 {
        ask(&client).await;
    }
    assert_eq!((fake.hits(), fake.requests()[4].header("authorization")), (5, Some("Bearer token-4")));

    for (project, hits) in [("one", 10), ("two", 15)] {
        let moved = client.clone().with_model("a", gemini().project(project).api_key("the same")).unwrap();
        for _ in 0..20 {
            ask(&moved).await;
        }
        assert_eq!(fake.hits(), hits);
    }
}
