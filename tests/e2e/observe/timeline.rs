use resilience_runtime::Report;
use resilience_runtime::testing::Reply;

use super::{a_then_b, models, ms, only_a, report};

#[tokio::test(start_paused = true)]
async fn each_attempt_and_wait_has_a_bar_and_a_cause() {
    let limited = Reply::raw(429, "text/plain", "slow down").header("retry-after", "1");
    let answer = Reply::text("soup").chunks(2).after(ms(500)).gap(ms(500)).usage(12, 40);
    let client = models([limited, Reply::hang()], [answer]).build().unwrap();
    let timeline = report(&client, a_then_b().retries(1).timeout_first_token(ms(2000))).await.to_string();
    let starts = [
        "dinner: answered by `b` in 4s, 12 tokens in and 40 out, cost unknown",
        "  a |=                                       |     0s  rate_limited: ",
        "  a |..........                              |     1s  waited for the provider's retry hint",
        "  a |          ====================          |     2s  timeout: no first token within 2s",
        "  b |                              =====#####|     1s  answered",
    ];
    assert_eq!(timeline.lines().count(), starts.len(), "{timeline}");
    assert!(timeline.lines().zip(starts).all(|(line, start)| line.starts_with(start)), "{timeline}");
}

#[tokio::test(start_paused = true)]
async fn a_call_that_took_no_time_still_prints() {
    let client = models([Reply::quota()], []).build().unwrap();
    report(&client, only_a()).await;
    let timeline = report(&client, only_a()).await.to_string();
    let start = "dinner: failed (breaker_open) in 0s, 0 tokens in and 0 out, cost 0.000000\n  a |x ";
    assert!(timeline.starts_with(start) && timeline.contains("skipped, breaker_open"), "{timeline}");
    assert_eq!(Report::default().to_string().lines().count(), 1);
}
