use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Client, Model, Price, Report};
use serde_json::{Value, json};

use super::{a_then_b, ms, only_a, report};

/// A million tokens in and half a million out: 6 at the prices of [`priced`].
fn billed(text: &str) -> Reply {
    Reply::text(text).usage(1_000_000, 500_000)
}

fn priced(replies: impl IntoIterator<Item = Reply>) -> Model {
    Model::from(&FakeModel::new(replies)).price(Price::per_million(2.0, 8.0))
}

fn before_b(a: Model) -> Client {
    Client::builder().model("a", a).model("b", priced([billed("b")])).build().unwrap()
}

fn costs(report: &Report) -> (Vec<Option<f64>>, Option<f64>) {
    (report.attempts.iter().map(|attempt| attempt.cost).collect(), report.cost)
}

fn whole(usage: &Value) -> Reply {
    let body = json!({"choices": [{"message": {"content": "soup"}, "finish_reason": "stop"}], "usage": usage});
    Reply::raw(200, "application/json", body.to_string())
}

#[tokio::test(start_paused = true)]
async fn refused_replies_are_paid_for_and_error_statuses_are_not() {
    let client = before_b(priced([Reply::status(500), billed("cut").truncated()]));
    let report = report(&client, a_then_b().retries(1)).await;
    assert_eq!(costs(&report), (vec![Some(0.0), Some(6.0), Some(6.0)], Some(12.0)));
}

#[tokio::test(start_paused = true)]
async fn a_model_with_no_price_makes_the_cost_null_until_it_is_skipped() {
    let client = before_b(Model::from(&FakeModel::new([billed("a"), Reply::quota()])));
    let first = json!(report(&client, a_then_b()).await);
    assert_eq!((first.get("cost"), first["attempts"][0].get("cost")), (Some(&Value::Null), Some(&Value::Null)));
    assert_eq!(costs(&report(&client, a_then_b()).await), (vec![None, Some(6.0)], None));
    assert_eq!(costs(&report(&client, a_then_b()).await), (vec![Some(0.0), Some(6.0)], Some(6.0)));
}

#[tokio::test(start_paused = true)]
async fn a_request_whose_usage_never_arrived_has_no_cost() {
    for reply in [Reply::hang(), billed("a long answer").cut(), Reply::status(504)] {
        assert_eq!(costs(&report(&before_b(priced([reply])), a_then_b()).await), (vec![None, Some(6.0)], None));
    }
    assert_eq!(costs(&report(&before_b(priced([whole(&Value::Null)])), a_then_b()).await), (vec![None], None));
    let raced = report(&before_b(priced([Reply::hang()])), a_then_b().hedge_after(ms(100))).await;
    assert_eq!(costs(&raced), (vec![None, Some(6.0)], None));
}

#[tokio::test(start_paused = true)]
async fn input_that_was_counted_before_a_stall_is_not_taken_for_the_whole_cost() {
    let claude = Model::new("anthropic", "claude").price(Price::per_million(2.0, 8.0));
    let fake = FakeModel::new([billed("a long answer").stall()]);
    let report = report(&Client::builder().model("a", claude).fake("a", &fake).build().unwrap(), only_a()).await;
    assert_eq!((report.usage.input_tokens, report.cost), (1_000_000, None));
}

#[tokio::test(start_paused = true)]
async fn cached_and_cache_write_tokens_have_their_own_prices() {
    let usage = json!({"input_tokens": 1_000_000, "cache_read_input_tokens": 2_000_000,
                       "cache_creation_input_tokens": 4_000_000, "output_tokens": 1_000_000});
    let body = json!({"type": "message", "content": [{"type": "text", "text": "soup"}], "stop_reason": "end_turn",
                      "usage": usage});
    let fake = FakeModel::new([Reply::raw(200, "application/json", body.to_string())]);
    let plain = Price::per_million(2.0, 8.0);
    for (price, cost) in [(plain, 14.0 + 8.0), (plain.cached_input(0.25).cache_write(2.5), 2.0 + 0.5 + 10.0 + 8.0)] {
        let builder = Client::builder().model("a", Model::new("anthropic", "claude").price(price));
        assert_eq!(report(&builder.fake("a", &fake).build().unwrap(), only_a()).await.cost, Some(cost));
    }
}

#[tokio::test(start_paused = true)]
async fn a_shared_or_cached_answer_is_paid_for_once() {
    let client = before_b(priced([billed("a").after(ms(100))]));
    let cached = || report(&client, only_a().cache(ms(60_000)));
    let (leader, follower) = tokio::join!(cached(), cached());
    assert_eq!([leader.cost, follower.cost, cached().await.cost], [Some(6.0), Some(0.0), Some(0.0)]);
}
