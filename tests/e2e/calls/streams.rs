use resilience_runtime::testing::Reply;
use resilience_runtime::{ErrorKind, Event, Policy, Streamed};
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::rig::{Rig, ms, once, secs};

/// The events in short: runs of text are joined.
pub async fn events<T: std::fmt::Debug>(mut stream: Streamed<T>) -> String {
    let mut seen = String::new();
    while let Some(event) = stream.next_event().await {
        seen += &match event {
            Ok(Event::Text(text)) => text,
            Ok(Event::Reasoning(text)) => format!("({text})"),
            Ok(Event::Restart) => "<restart>".to_owned(),
            Ok(Event::ToolStarted { name, .. }) => format!("<{name}>"),
            Ok(Event::ToolFinished { name, succeeded, .. }) => format!("</{name} {succeeded}>"),
            Ok(Event::Done(answer)) => format!("<done {:?}>", answer.value),
            Ok(other) => panic!("{other:?}"),
            Err(error) => format!("<{}>", error.kind()),
        };
    }
    seen
}

async fn stream(rig: &Rig, policy: Policy) -> Streamed<String> {
    rig.client.call("hi").policy(policy).stream().await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn text_arrives_as_it_is_written_and_reasoning_apart() {
    let rig = Rig::new();
    rig.a.script([Reply::text("abcd").gap(secs(1)), Reply::text("yes").reasoning("hm").chunks(1)]);
    let (started, mut arrivals) = (Instant::now(), Vec::new());
    let mut live = stream(&rig, once()).await;
    while let Some(Ok(Event::Text(_))) = live.next_event().await {
        arrivals.push(started.elapsed().as_secs());
    }
    assert_eq!(arrivals, [0, 1, 2, 3]);
    assert_eq!(events(stream(&rig, once()).await).await, r#"(hm)yes<done "yes">"#);
}

#[tokio::test(start_paused = true)]
async fn with_restart_only_a_failure_after_text_starts_over() {
    let half = || Reply::text("abcd").gap(ms(1));
    for (reply, seen) in [
        (Reply::status(503), ""),
        (half().cut(), "ab<restart>"),
        (half().stall(), "ab<restart>"),
        (half().truncated(), "abcd<restart>"),
    ] {
        let rig = Rig::new();
        rig.a.script([reply]);
        assert_eq!(events(stream(&rig, once().restart(true)).await).await, format!(r#"{seen}from b<done "from b">"#));
    }
}

#[tokio::test(start_paused = true)]
async fn a_reader_that_only_appends_never_sees_two_answers() {
    let text = || Reply::text("abcd").gap(ms(1));
    for (reply, seen) in [
        (text().cut(), "ab<connection>"),
        (text().truncated(), "abcd<truncated>"),
        (text(), "abcd<invalid_output>"),
        (Reply::status(503), r#"from b<done "from b">"#),
        (Reply::text(" \n"), r#"from b<done "from b">"#),
    ] {
        let rig = Rig::new();
        rig.a.script([reply]);
        let call =
            rig.client.call::<String>("hi").policy(Policy::new().fallback(["b"])).degrade(|_| "canned".to_owned());
        let call = call.validate(|text| if text == "abcd" { Err("not that") } else { Ok(()) });
        assert_eq!(events(call.stream().await.unwrap()).await, seen);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_cannot_start_over_names_the_key_and_fails_nobody_who_shared_its_request() {
    let rig = Rig::new();
    rig.a.script([Reply::text("abcd").gap(ms(10)).cut(), Reply::text("whole")]);
    let cached = Policy::new().cache(secs(60));
    let mut live = stream(&rig, cached.clone()).await;
    assert_eq!(rig.value(&cached).await, "whole");
    let error = loop {
        if let Err(error) = live.next_event().await.unwrap() {
            break error;
        }
    };
    assert!(error.to_string().contains("`restart`"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_failure_is_the_functions_error_before_the_first_event_and_an_item_after_it() {
    let rig = Rig::new();
    rig.a.script([Reply::status(500), Reply::text("abcd").cut()]);
    let call = || rig.client.call::<String>("hi").policy(Policy::new().retries(0).restart(true));
    assert_eq!(call().stream().await.unwrap_err().kind(), ErrorKind::Server);
    assert_eq!(events(call().stream().await.unwrap()).await, "ab<connection>");
    let degraded = call().degrade(|_| "canned".to_owned()).stream().await.unwrap();
    assert_eq!(events(degraded).await, r#"ab<restart>canned<done "canned">"#);
}

#[tokio::test(start_paused = true)]
async fn cached_and_replayed_text_comes_as_one_event() {
    let rig = Rig::new();
    let cached = || rig.client.call::<String>("hi").policy(Policy::new().cache(secs(60)));
    let keyed = || rig.client.call::<String>("hi").policy(Policy::new().name("story")).idempotency_key("k");
    for (first, second) in [(cached(), cached()), (keyed(), keyed())] {
        assert_eq!(events(first.stream().await.unwrap()).await, r#"from a<done "from a">"#);
        let event = second.stream().await.unwrap().next_event().await;
        assert!(matches!(event, Some(Ok(Event::Text(text))) if text == "from a"));
    }
    assert_eq!(rig.a.hits(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_slow_reader_is_not_a_stalled_provider() {
    let rig = Rig::new();
    let text = "x".repeat(500);
    rig.a.script([Reply::text(&text).chunks(500).gap(ms(10))]);
    let unread = stream(&rig, once().timeout_idle(secs(1))).await;
    sleep(secs(120)).await;
    assert_eq!((events(unread).await, rig.hits()), (format!("{text}<done {text:?}>"), [1, 0, 0]));
}

#[tokio::test(start_paused = true)]
async fn dropping_the_stream_hangs_up_and_so_does_the_deadline_of_an_unread_one() {
    let rig = Rig::new();
    rig.a.script([Reply::text("on").gap(secs(1)).endless()]);
    let policy = Policy::new().deadline(secs(10));
    let (dropped, unread) = (stream(&rig, policy.clone()).await, stream(&rig, policy).await);
    drop(dropped);
    sleep(ms(1)).await;
    assert_eq!(rig.a.open(), 1);
    sleep(secs(10)).await;
    assert_eq!(rig.a.open(), 0);
    assert!(events(unread).await.ends_with("<deadline>"));
}

#[tokio::test(start_paused = true)]
async fn the_value_so_far_follows_the_reader_and_starts_over_on_a_re_ask() {
    #[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
    struct Dish {
        title: String,
        minutes: u8,
    }
    let rig = Rig::new();
    let written = |text| Reply::text(text).chunks(100).gap(ms(1));
    rig.a.script([written(r#"{"title":"X","minutes":999}"#), written(r#"{"title":"Dal","minutes":35}"#)]);
    let mut stream = rig.client.call::<Dish>("hi").stream().await.unwrap();
    let mut previews = Vec::new();
    while let Some(event) = stream.next_event().await {
        match event.unwrap() {
            Event::Restart => previews.clear(),
            Event::Done(answer) => assert_eq!((answer.value.title.as_str(), answer.value.minutes), ("Dal", 35)),
            _ => previews.extend(stream.json_so_far()),
        }
    }
    assert!(previews.contains(&json!({"title": "Da"})), "{previews:?}");
    assert!(previews.iter().all(|preview| preview["minutes"].is_null() || preview["minutes"] == 35), "{previews:?}");
    assert_eq!(stream.so_far::<Dish>().unwrap().minutes, 35);
}
