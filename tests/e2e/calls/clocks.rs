use resilience_runtime::testing::Reply;
use resilience_runtime::{ErrorKind, Policy};

use crate::rig::{Rig, ms, once, secs, story};

fn clocks() -> Policy {
    once().timeout_first_token(secs(3)).timeout_idle(secs(2)).timeout_attempt(secs(10))
}

#[tokio::test(start_paused = true)]
async fn each_clock_fires_on_time_hangs_up_and_names_its_key() {
    for (reply, after, key) in [
        (Reply::hang(), 3, "timeout_first_token"),
        (Reply::keep_alives(), 3, "timeout_first_token"),
        (Reply::text("half an answer").after(secs(1)).stall(), 3, "timeout_idle"),
        (Reply::text("on and on").gap(secs(1)).endless(), 10, "timeout_attempt"),
    ] {
        let rig = Rig::new();
        rig.a.script([reply]);
        let report = rig.ask(&clocks()).await.unwrap().report;
        assert_eq!((story(&report)[0].as_str(), report.duration, rig.a.open()), ("a:timeout", secs(after), 0), "{key}");
        assert!(report.attempts[0].message.as_ref().unwrap().contains(key));
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_but_steady_answer_is_left_alone_and_timed() {
    let rig = Rig::new();
    rig.a.script([Reply::text("abcd").after(ms(2900)).gap(ms(1900))]);
    let attempt = rig.ask(&clocks()).await.unwrap().report.attempts.remove(0);
    assert_eq!((attempt.error, attempt.first_token, attempt.longest_gap), (None, Some(ms(2900)), ms(1900)));
}

#[tokio::test(start_paused = true)]
async fn a_models_own_longer_clock_wins() {
    let rig = Rig::with(|builder, a| builder.model("a", a.timeout_first_token(secs(8))));
    rig.a.script([Reply::text("thought it through").after(secs(7))]);
    assert_eq!(rig.value(&clocks()).await, "thought it through");
}

#[tokio::test(start_paused = true)]
async fn the_deadline_ends_whatever_is_running() {
    let rig = Rig::new();
    rig.a.script([Reply::text("on and on").gap(ms(100)).endless()]);
    let error = rig.ask(&once().deadline(secs(5))).await.unwrap_err();
    assert_eq!((error.kind(), error.report().duration, rig.hits()), (ErrorKind::Deadline, secs(5), [1, 0, 0]));

    let stuck = |_: &String| std::future::pending::<Result<(), String>>();
    let call = rig.client.call("hi").policy(Policy::new().model("b").deadline(secs(5))).validate_async(stuck);
    let error = call.send().await.unwrap_err();
    assert_eq!((error.kind(), error.report().duration), (ErrorKind::Deadline, secs(5)));
}

#[tokio::test(start_paused = true)]
async fn retries_keep_out_of_the_fallbacks_reserve() {
    let rig = Rig::new();
    rig.a.script([Reply::hang()]);
    let policy =
        Policy::new().fallback(["b"]).retries(9).backoff(ms(1)).timeout_first_token(secs(5)).deadline(secs(18));
    let report = rig.ask(&policy).await.unwrap().report;
    assert_eq!((rig.hits(), report.attempts[3].start), ([3, 1, 0], secs(13)));
}

#[tokio::test(start_paused = true)]
async fn built_in_clocks_give_every_model_a_turn() {
    let rig = Rig::new();
    [&rig.a, &rig.b, &rig.c].iter().for_each(|fake| fake.script([Reply::hang()]));
    let error = rig.ask(&Policy::new().fallback(["b", "c"]).retries(0).deadline(secs(10))).await.unwrap_err();
    assert_eq!(story(error.report()), ["a:timeout", "b:timeout", "c:timeout"]);
}

#[tokio::test(start_paused = true)]
async fn a_complete_answer_is_kept_though_its_stream_is_left_open() {
    let rig = Rig::new();
    let body = "data: {\"choices\":[{\"delta\":{\"content\":\"whole\"},\"finish_reason\":\"stop\"}]}\n\n";
    rig.a.script([Reply::raw(200, "text/event-stream", body.to_owned() + &":\n".repeat(100)).stall()]);
    let answer = rig.ask(&clocks()).await.unwrap();
    assert_eq!((answer.value.as_str(), answer.report.duration), ("whole", secs(1)));
}

#[tokio::test(start_paused = true)]
async fn an_error_whose_body_stalls_or_breaks_is_judged_by_its_status() {
    for reply in [Reply::status(401).stall(), Reply::status(401).cut()] {
        let rig = Rig::new();
        rig.a.script([reply]);
        assert_eq!(rig.ask(&clocks()).await.unwrap_err().kind(), ErrorKind::Auth);
    }
}

#[tokio::test(start_paused = true)]
async fn an_error_that_comes_as_the_clock_falls_is_judged_by_its_body() {
    let rig = Rig::new();
    rig.a.script([Reply::quota().after(secs(3))]);
    assert_eq!(story(&rig.ask(&clocks()).await.unwrap().report), ["a:quota", "b:ok"]);
}

#[tokio::test(start_paused = true)]
async fn a_flood_ends_at_the_limit() {
    let rig = Rig::with(|builder, _| builder.reply_bytes(100_000));
    rig.a.script([Reply::text("x").endless()]);
    assert_eq!(story(&rig.ask(&clocks()).await.unwrap().report), ["a:server", "b:ok"]);
}

#[tokio::test(start_paused = true)]
async fn with_no_deadline_written_a_long_answer_finishes_and_an_endless_one_ends_after_ten_minutes() {
    let rig = Rig::new();
    rig.a.script([Reply::text("x".repeat(20)).chunks(20).gap(secs(10)), Reply::text("on").gap(secs(10)).endless()]);
    assert_eq!(rig.ask(&Policy::new()).await.unwrap().report.duration, secs(190));
    let error = rig.ask(&Policy::new()).await.unwrap_err();
    assert_eq!((error.kind(), error.report().duration), (ErrorKind::Deadline, secs(600)));
}

#[tokio::test(start_paused = true)]
async fn with_no_deadline_written_a_hang_ends_within_a_minute() {
    for reply in [Reply::hang(), Reply::text("half an answer").stall()] {
        let rig = Rig::new();
        rig.a.script([reply]);
        assert!(rig.ask(&Policy::new().retries(9)).await.unwrap_err().report().duration <= secs(60));
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_answer_that_breaks_leaves_its_retry_and_those_who_share_it_their_time() {
    let rig = Rig::new();
    let long = || Reply::text("x".repeat(20)).chunks(20).gap(secs(10));
    rig.a.script([long().cut(), long()]);
    let results = rig.many(2, &Policy::new().cache(secs(1))).await;
    assert!(results.iter().all(Result::is_ok) && rig.a.hits() == 2, "{results:?}");
}

#[tokio::test(start_paused = true)]
async fn a_model_that_thinks_with_no_sign_has_five_minutes_and_its_fallback_still_gets_a_turn() {
    let rig = Rig::with(|builder, a| builder.model("a", a.thinks(true)));
    rig.a.script([Reply::text("thought through").after(secs(250)), Reply::hang()]);
    assert_eq!(rig.value(&Policy::new()).await, "thought through");
    let report = rig.ask(&Policy::new().fallback(["b"])).await.unwrap().report;
    assert_eq!((story(&report).join(" "), report.duration), ("a:timeout a:timeout b:ok".to_owned(), secs(400)));
}

#[tokio::test(start_paused = true)]
async fn silence_in_an_open_tool_call_is_bounded_by_the_thinking_timeout() {
    let rig = Rig::new();
    let opening = r#"data: {"choices":[{"delta":{"tool_calls":[{"index":0,"id":"1","function":{"name":"f"}}]}}]}"#;
    rig.a.script([Reply::raw(200, "text/event-stream", format!("{opening}\n\n{}", ":\n".repeat(100))).stall()]);
    let report = rig.ask(&clocks().timeout_thinking(secs(7))).await.unwrap().report;
    assert_eq!(report.duration, secs(7));
    assert!(report.attempts[0].message.as_ref().unwrap().contains("timeout_thinking"));
}

#[tokio::test(start_paused = true)]
async fn white_space_alone_is_no_progress() {
    let rig = Rig::new();
    rig.a.script([Reply::text(" \n \n").gap(secs(1)).endless()]);
    let report = rig.ask(&clocks()).await.unwrap().report;
    assert_eq!((story(&report)[0].as_str(), report.duration), ("a:timeout", secs(3)));
}

#[tokio::test(start_paused = true)]
async fn after_a_pause_of_the_process_what_is_on_its_way_is_read_before_a_timeout_is_judged() {
    let rig = Rig::new();
    rig.a.script([Reply::text("in the socket").after(ms(5_010))]);
    let policy = clocks();
    let pause = async {
        tokio::time::sleep(secs(1)).await;
        tokio::time::advance(secs(4)).await;
    };
    assert_eq!(tokio::join!(rig.value(&policy), pause).0, "in the socket");
}

/// Takes a stock count.
#[resilience_runtime::tool(read_only, timeout = "2m")]
async fn count_stock() -> u32 {
    tokio::time::sleep(secs(70)).await;
    12
}

#[tokio::test(start_paused = true)]
async fn a_built_in_deadline_leaves_a_tool_its_own_timeout_and_starts_afresh_after_it() {
    let rig = Rig::new();
    let asks = || Reply::tool_call("count_stock", serde_json::json!({})).after(secs(25));
    rig.a.script([asks(), asks(), Reply::text("twelve").after(secs(25))]);
    let answer = rig.client.call::<String>("hi").tool::<count_stock>().send().await.unwrap();
    assert_eq!(answer.report.duration, secs(3 * 25 + 2 * 70));
}

#[tokio::test(start_paused = true)]
async fn the_timeout_of_a_request_for_embeddings_grows_with_its_batch() {
    for (texts, is_answered) in [(1, false), (500, true)] {
        let rig = Rig::with(|builder, a| builder.model("a", a.batch_size(500)));
        rig.a.script([Reply::embeddings(vec![[1.0]; texts]).after(secs(12))]);
        let embedded = rig.client.embed(vec!["text"; texts]).policy(Policy::new().model("a")).send().await;
        assert_eq!(embedded.is_ok(), is_answered);
    }
}
