use std::collections::HashMap;

use super::*;

async fn status(fake: &FakeModel) -> u16 {
    fake.transport().send(post(CHAT, false)).await.unwrap().status
}

#[tokio::test]
async fn replies_come_in_order_and_the_last_repeats() {
    let fake = FakeModel::new([500, 429].map(Reply::status));
    assert_eq!([status(&fake).await, status(&fake).await, status(&fake).await], [500, 429, 429]);
    fake.script([401, 404].map(Reply::status));
    assert_eq!([status(&fake).await, status(&fake).await], [401, 404]);
    assert_eq!((fake.hits(), fake.requests().len()), (5, 5));
}

#[tokio::test]
async fn a_function_sees_the_request_and_may_use_its_own_fake() {
    let fake = FakeModel::from_fn(|request| Reply::json(&request.json()["model"]));
    let seen = Seen::read(fake.transport().send(post(CHAT, false)).await.unwrap()).await;
    assert_eq!(seen.json()["choices"][0]["message"]["content"], "\"m\"");
    let same = fake.clone();
    fake.script_fn(move |_| Reply::status(500 + same.hits() as u16));
    assert_eq!(status(&fake).await, 502);
}

#[tokio::test]
async fn an_empty_script_says_so() {
    let seen = Seen::read(FakeModel::new([]).transport().send(post(CHAT, true)).await.unwrap()).await;
    assert!(seen.status == 500 && seen.body.contains("the script is empty"));
}

#[tokio::test]
async fn a_reply_that_cannot_be_sent_is_a_400_that_says_why() {
    for (reply, path, why) in [
        (Reply::status(42), CHAT, "42 is no final HTTP status"),
        (Reply::text("a").header("x-note", "a\r\nb: c"), CHAT, "x-note"),
        (Reply::json(&HashMap::from([((1, 2), 3)])), CHAT, "is not JSON"),
        (Reply::embeddings([[1.0]]), CHAT, "cannot answer /v1/chat/completions"),
        (Reply::text("a"), "/v1/embeddings", "needs `Reply::embeddings`"),
        (Reply::text("a"), "/v1/other?key=secret", "has the path /v1/other\""),
    ] {
        let seen = Seen::of(reply, path, true).await;
        assert!(seen.status == 400 && seen.body.contains(why), "{}", seen.body);
    }
}

#[tokio::test(start_paused = true)]
async fn the_record_has_everything_but_debug_shows_no_credential() {
    let fake = FakeModel::new([Reply::text("a")]);
    fake.transport().send(post("/v1/messages?key=secret", true)).await.unwrap();
    let request = &fake.requests()[0];
    assert_eq!((request.path(), request.header("Authorization")), ("/v1/messages?key=secret", Some("Bearer secret")));
    assert_eq!((request.json(), request.at()), (asking(true), Instant::now()));
    assert!(!format!("{request:?} {fake:?}").contains("secret"));
}

#[tokio::test]
async fn the_record_keeps_only_the_latest_requests() {
    let fake = FakeModel::new([Reply::disconnect()]);
    for number in 0..4100 {
        drop(fake.transport().send(post_to("http://fake.invalid", CHAT, &json!(number))).await);
    }
    let requests = fake.requests();
    assert_eq!((fake.hits(), requests.len(), requests[0].body()), (4100, 4096, "4"));
}

#[tokio::test(start_paused = true)]
async fn a_reply_is_open_until_it_is_sent_or_abandoned() {
    let fake = FakeModel::new([Reply::text("a"), Reply::text("a").stall(), Reply::hang()]);
    let transport = fake.transport();
    let finishing = transport.send(post(CHAT, true)).await.unwrap();
    let stalling = transport.send(post(CHAT, true)).await.unwrap();
    assert!(timeout(SECOND, transport.send(post(CHAT, true))).await.is_err());
    assert_eq!(fake.open(), 2);
    Seen::read(finishing).await;
    assert_eq!(fake.open(), 1);
    drop(stalling);
    assert_eq!((fake.open(), fake.peak()), (0, 3));
}
