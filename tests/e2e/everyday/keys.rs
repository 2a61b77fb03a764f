use resilience_runtime::{Error, ErrorKind, Policy, llm_call, tool};

use crate::rig::Rig;

/// Looks.
#[tool(read_only)]
async fn look() -> u32 {
    3
}

/// Orders.
#[tool(side_effect)]
async fn order() -> u32 {
    4
}

#[llm_call(idempotency_key = key, name = "greet", tools = [look])]
async fn greet(key: Option<&str>) -> Result<String, Error> {
    "hi"
}

#[llm_call(idempotency_key = key, name = "greet")]
async fn greet_by_reference(key: &Option<String>) -> Result<String, Error> {
    "hi"
}

#[tokio::test(start_paused = true)]
async fn only_a_key_that_is_there_replays() {
    let rig = Rig::new();
    for (key, hits) in [(None, 1), (None, 2), (Some("k"), 3), (Some("k"), 3)] {
        rig.client.scope(greet(key)).await.unwrap();
        assert_eq!(rig.a.hits(), hits);
    }
    rig.client.scope(greet_by_reference(&Some("k".to_owned()))).await.unwrap();
    let call = || rig.client.call::<String>("hi").policy(Policy::new().name("greet"));
    call().idempotency_key(Some('k')).send().await.unwrap();
    assert_eq!(rig.a.hits(), 3);
    call().idempotency_key(None::<u64>).send().await.unwrap();
    assert_eq!(rig.a.hits(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_side_effect_needs_a_key_and_an_empty_key_is_still_refused() {
    let rig = Rig::new();
    let call = rig.client.call::<String>("hi").policy(Policy::new().name("shop")).tool::<order>();
    assert_eq!(call.idempotency_key(None::<&str>).send().await.unwrap_err().kind(), ErrorKind::Config);
    assert_eq!(rig.client.scope(greet(Some(""))).await.unwrap_err().kind(), ErrorKind::Config);
    assert_eq!(rig.a.hits(), 0);
}
