use super::*;
use crate::ErrorKind;

#[tokio::test(start_paused = true)]
async fn a_stream_opens_at_once_and_paces_its_tokens() {
    let start = Instant::now();
    let reply = Reply::text("abc").after(5 * SECOND).gap(SECOND);
    let body = reply.respond(post(CHAT, true)).await.unwrap().body;
    let times: Vec<_> = body.map(|_| start.elapsed().as_secs()).collect().await;
    assert_eq!(times, [0, 5, 6, 7, 7]);
}

#[tokio::test(start_paused = true)]
async fn any_other_response_waits_before_its_status() {
    for (reply, stream) in [(Reply::text("a"), false), (Reply::status(500), true), (Reply::disconnect(), true)] {
        let start = Instant::now();
        drop(reply.after(SECOND).respond(post(CHAT, stream)).await);
        assert_eq!(start.elapsed(), SECOND);
    }
}

#[tokio::test(start_paused = true)]
async fn an_interrupted_stream_delivers_half_the_text() {
    let reply = Reply::text("abcdefgh");
    for (path, pointer) in STREAMS {
        for (reply, ended) in [
            (reply.clone().stall(), Ended::Never),
            (reply.clone().cut(), Ended::Broken),
            (reply.clone().fail_midway(), Ended::Properly),
        ] {
            let seen = Seen::of(reply, path, true).await;
            assert_eq!((seen.pieces(pointer).concat().as_str(), &seen.ended), ("abcd", &ended), "{path}");
            assert_eq!(seen.body.contains("overloaded"), ended == Ended::Properly, "{path}");
        }
    }
    let thinking = Seen::of(reply.reasoning("let me see").cut(), ANTHROPIC, true).await;
    assert_eq!(thinking.pieces("/delta/text").concat(), "abcd");
}

#[tokio::test(start_paused = true)]
async fn an_interrupted_whole_body_delivers_half_its_bytes() {
    let raw = Reply::raw(200, "text/plain", "abcd");
    for (reply, ended) in [(raw.clone().stall(), Ended::Never), (raw.cut(), Ended::Broken)] {
        let seen = Seen::of(reply, CHAT, false).await;
        assert_eq!((seen.body.as_str(), seen.ended), ("ab", ended));
    }
    let failed = Seen::of(Reply::text("a").fail_midway(), CHAT, false).await;
    assert_eq!((failed.status, &failed.json()["error"]["code"]), (200, &json!("server_is_overloaded")));
}

#[tokio::test(start_paused = true)]
async fn keep_alives_hold_no_text_and_an_endless_reply_never_runs_out() {
    for (path, pointer) in STREAMS {
        let idle = Seen::of(Reply::keep_alives().gap(SECOND), path, true).await;
        assert!(idle.ended == Ended::Never && idle.body.lines().count() > 100 && idle.pieces(pointer).is_empty());

        let endless = Seen::of(Reply::text("a").endless().gap(7 * SECOND), path, true).await;
        assert_eq!(
            (endless.pieces(pointer).concat(), endless.ended),
            (format!("a{}", " and on".repeat(8)), Ended::Never)
        );
    }
}

#[tokio::test]
async fn a_flood_lets_the_readers_timer_fire() {
    let body = Reply::text("a").endless().respond(post(CHAT, true)).await.unwrap().body;
    assert!(timeout(Duration::from_millis(5), body.count()).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_hang_never_answers_and_a_disconnect_fails() {
    for reply in [Reply::hang(), Reply::status(500).after(Duration::MAX)] {
        assert!(timeout(86_400 * SECOND, reply.respond(post(CHAT, true))).await.is_err());
    }
    assert_eq!(Reply::disconnect().respond(post(CHAT, true)).await.err().unwrap().kind, ErrorKind::Connection);
}

#[tokio::test]
async fn a_spent_quota_differs_from_a_rate_limit_only_in_the_body() {
    for (path, mark) in [(CHAT, "insufficient_quota"), (ANTHROPIC, "enforced_spend_limit_reached"), (GEMINI, "PerDay")]
    {
        let (spent, limited) =
            (Seen::of(Reply::quota(), path, true).await, Seen::of(Reply::status(429), path, true).await);
        assert_eq!((spent.status, limited.status), (429, 429));
        assert!(spent.body.contains(mark) && !limited.body.contains(mark), "{path}");
    }
}

#[tokio::test]
async fn a_hint_is_a_header_except_at_gemini() {
    let reply = Reply::status(429).retry_after(Duration::from_millis(1500));
    assert_eq!(reply.clone().respond(post(CHAT, true)).await.unwrap().headers["retry-after"], "1.5");
    let gemini = reply.respond(post(GEMINI, true)).await.unwrap();
    assert!(!gemini.headers.contains_key("retry-after"));
    assert_eq!(Seen::read(gemini).await.json()["error"]["details"][1]["retryDelay"], "1.5s");
}
