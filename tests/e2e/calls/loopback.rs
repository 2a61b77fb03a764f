//! Over real sockets.

use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Client, Model, Policy};

use crate::rig::{ms, secs, story};

#[tokio::test]
async fn a_connection_is_reused_after_a_stream_and_needs_no_key() {
    let fake = FakeModel::new([Reply::text("fine")]);
    let server = fake.listen().await.unwrap();
    let model = Model::new("openai", "m").base_url(format!("{}/", server.base_url()));
    let client = Client::builder().model("a", model).default_model("a").build().unwrap();
    for _ in 0..20 {
        assert_eq!(client.call::<String>("hi").send().await.unwrap().value, "fine");
    }
    // On a busy machine a call can start just before the last one's connection is back in the pool.
    assert!(server.connections() <= 3, "{}", server.connections());
}

#[tokio::test]
async fn a_chain_crosses_all_four_protocols() {
    let half = || Reply::text(r#"{"value": [1, 2]}"#);
    let fakes = [half().cut(), half().fail_midway(), Reply::status(503), half()].map(|reply| FakeModel::new([reply]));
    let servers = futures_util::future::try_join_all(fakes.iter().map(FakeModel::listen)).await.unwrap();
    let client = Client::builder()
        .model("chat", Model::new("deepseek", "m").base_url(servers[0].base_url()))
        .model("claude", Model::new("anthropic", "m").base_url(servers[1].origin()))
        .model("gemini", Model::new("gemini", "m").base_url(servers[2].origin()))
        .model("responses", Model::new("openai", "m").responses_api().base_url(servers[3].base_url()));
    let policy = Policy::new().model("chat").fallback(["claude", "gemini", "responses"]).retries(0);
    let answer = client.build().unwrap().call::<Vec<u8>>("Count.").policy(policy).send().await.unwrap();
    assert_eq!(story(&answer.report), ["chat:connection", "claude:overloaded", "gemini:overloaded", "responses:ok"]);
    assert_eq!(answer.value, [1, 2]);
}

#[tokio::test]
async fn dropping_a_call_closes_its_connection() {
    let fake = FakeModel::new([Reply::hang()]);
    let server = fake.listen().await.unwrap();
    let model = Model::new("openai", "m").base_url(server.base_url());
    let client = Client::builder().model("a", model).default_model("a").build().unwrap();
    let until_open = async |open| {
        while fake.open() != open {
            tokio::time::sleep(ms(5)).await;
        }
    };
    tokio::select! {
        result = client.call::<String>("hi").send() => panic!("{result:?}"),
        () = until_open(1) => {}
    }
    tokio::time::timeout(secs(10), until_open(0)).await.unwrap();
}

#[tokio::test]
async fn the_retry_after_a_timeout_leaves_the_idle_connections() {
    let fake = FakeModel::new([Reply::text("fine").after(ms(50))]);
    let server = fake.listen().await.unwrap();
    let model = Model::new("openai", "m").base_url(server.base_url());
    let client = Client::builder().model("a", model).default_model("a").build().unwrap();
    futures_util::future::try_join_all((0..4).map(|_| client.call::<String>("hi").send())).await.unwrap();
    let opened = server.connections();

    fake.script([Reply::hang(), Reply::text("fine")]);
    let policy = Policy::new().timeout_first_token(secs(1));
    let answer = client.call::<String>("hi").policy(policy).send().await.unwrap();
    assert_eq!(story(&answer.report), ["a:timeout", "a:ok"]);
    assert_eq!((opened, server.connections()), (4, 5));
}
