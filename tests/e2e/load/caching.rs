use resilience_runtime::testing::Reply;
use resilience_runtime::{Client, ErrorKind, Policy, Source};
use tokio::time::{sleep, timeout};

use crate::rig::{Rig, count, ms, secs};

fn cached() -> Policy {
    Policy::new().cache(secs(10)).stale_if_error(secs(60)).retries(0).deadline(secs(5))
}

#[tokio::test(start_paused = true)]
async fn an_answer_is_fresh_then_stale_then_gone() {
    let rig = Rig::new();
    rig.a.script([
        Reply::text("first"),
        Reply::status(500),
        Reply::text("on").gap(secs(1)).endless(),
        Reply::status(401),
        Reply::status(500),
    ]);
    let source = async || rig.ask(&cached()).await.map(|answer| answer.report.source).map_err(|error| error.kind());
    assert_eq!([source().await, source().await], [Ok(Source::Model), Ok(Source::Cache)]);
    sleep(secs(10)).await;
    assert_eq!(
        [source().await, source().await, source().await],
        [Ok(Source::Stale), Ok(Source::Stale), Err(ErrorKind::Auth)]
    );
    sleep(secs(60)).await;
    assert_eq!(source().await, Err(ErrorKind::Server));
}

#[tokio::test(start_paused = true)]
async fn the_key_covers_everything_that_shapes_the_answer() {
    let rig = Rig::new();
    rig.a.script([Reply::text("1")]);
    let ask =
        async |client: &Client, prompt, policy| client.call::<String>(prompt).policy(policy).send().await.unwrap();
    let client = &rig.client;
    ask(client, "hi", cached()).await;
    for (client, prompt, policy) in [
        (&client.tenant("t"), "hi", cached()),
        (&client.tenant(""), "hi", cached()),
        (client, "ho", cached()),
        (client, "hi", cached().name("other")),
        (client, "hi", cached().fallback(["b"])),
        (client, "hi", cached().system("")),
        (client, "hi", cached().temperature(0.5)),
        (client, "hi", cached().max_tokens(9)),
    ] {
        assert_eq!(ask(client, prompt, policy).await.report.source, Source::Model);
    }
    assert_eq!(client.call::<u8>("hi").policy(cached()).send().await.unwrap().report.source, Source::Model);
}

#[tokio::test(start_paused = true)]
async fn concurrent_misses_share_one_request_and_its_failure() {
    let rig = Rig::new();
    rig.a.script([Reply::status(500).after(secs(1)), Reply::text("shared").after(secs(1))]);
    assert_eq!((count(&rig.many(20, &cached()).await, "server"), rig.a.hits()), (20, 1));
    assert_eq!((count(&rig.many(20, &cached()).await, "shared"), rig.a.hits()), (20, 2));
}

#[tokio::test(start_paused = true)]
async fn callers_with_other_keys_or_checks_do_not_inherit_a_failure() {
    let rig = Rig::new();
    rig.a.script_fn(|request| match request.header("authorization") {
        Some(_) => Reply::status(401).after(secs(1)),
        None => Reply::text("90").after(secs(1)),
    });
    let revoked = rig.client.clone().with_api_key("a", "revoked").unwrap();
    let call = |client: &Client| client.call::<u8>("How long?").policy(cached().repairs(0));
    let picky = call(&rig.client).validate(|_| Err("too long"));
    let (first, second, picky, content) =
        tokio::join!(call(&revoked).send(), call(&revoked).send(), picky.send(), call(&rig.client).send());
    assert_eq!([first, second].map(|result| result.unwrap_err().kind()), [ErrorKind::Auth; 2]);
    assert_eq!((picky.unwrap_err().kind(), content.unwrap().value, rig.a.hits()), (ErrorKind::InvalidOutput, 90, 3));
}

#[tokio::test(start_paused = true)]
async fn the_shared_request_outlives_its_first_caller_but_not_its_last() {
    let rig = Rig::new();
    rig.a.script([Reply::hang(), Reply::text("7").after(secs(2))]);
    let call = || rig.client.call::<u8>("hi").policy(cached()).send();
    timeout(secs(1), call()).await.unwrap_err();
    assert_eq!(rig.a.open(), 0);
    let (_, second) = tokio::join!(timeout(secs(1), call()), async {
        sleep(ms(1)).await;
        call().await
    });
    assert_eq!((second.unwrap().value, call().await.unwrap().value, rig.a.hits()), (7, 7, 2));
}

#[tokio::test(start_paused = true)]
async fn an_answer_whose_caller_left_before_validating_it_does_not_displace_a_stale_one() {
    let rig = Rig::new();
    rig.a.script([Reply::text("15"), Reply::text("90").after(secs(2)), Reply::status(500)]);
    let quick = |minutes: &u8| if *minutes <= 20 { Ok(()) } else { Err("too long") };
    let call = || rig.client.call::<u8>("How long?").policy(cached()).validate(quick).send();
    call().await.unwrap();
    sleep(secs(10)).await;
    let (_, second) = tokio::join!(timeout(secs(1), call()), async {
        sleep(ms(1)).await;
        call().await.unwrap()
    });
    assert_eq!((second.value, second.report.source), (15, Source::Stale));
}

#[tokio::test(start_paused = true)]
async fn a_cached_value_is_validated_again_and_a_degraded_one_is_not_stored() {
    let rig = Rig::new();
    rig.a.script([Reply::status(500), Reply::text("90"), Reply::text("15")]);
    let at_most = async |limit| {
        let call = rig.client.call::<u8>("How long?").policy(cached()).degrade(|_| 0);
        call.validate(|minutes| if *minutes <= limit { Ok(()) } else { Err("too long") }).send().await.unwrap().value
    };
    assert_eq!([at_most(100).await, at_most(100).await, at_most(20).await, at_most(100).await], [0, 90, 15, 15]);
}
