use resilience_runtime::stats::{BreakerState, Percentiles};
use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Breaker, Client, ClientBuilder, Policy};
use serde_json::json;
use tokio::time::sleep;

use super::{a_then_b, ask, models, ms, only_a};

async fn ask_often(client: &Client, policy: Policy, times: usize) {
    for _ in 0..times {
        _ = ask(client, policy.clone()).await;
    }
}

fn millis(times: &Percentiles) -> [Option<u128>; 4] {
    [times.p50, times.p90, times.p99, times.max].map(|time| time.map(|time| time.as_millis()))
}

fn paced(first_token: u64, gap: u64) -> Reply {
    Reply::text("two pieces").chunks(2).after(ms(first_token)).gap(ms(gap))
}

#[tokio::test(start_paused = true)]
async fn each_rate_is_its_share_of_the_calls() {
    let (good, down) = (|| Reply::text("[1]"), || Reply::status(500));
    let a = [good(), good(), good(), Reply::text("```json\n[1]\n```"), Reply::text("no"), good(), down()];
    let client = models(a, [good(), good(), good(), down()]).breaker(Breaker::new().consecutive(9)).build().unwrap();
    let call = || client.call::<Vec<u8>>("Count").policy(a_then_b());
    for _ in 0..9 {
        _ = call().send().await;
    }
    call().degrade(|_| Vec::new()).send().await.unwrap();

    let stats = json!(client.stats());
    assert_eq!(
        stats["functions"],
        json!({"dinner": {
            "availability": 0.9, "fallback_rate": 0.3, "repair_rate": 0.2, "degraded_rate": 0.1, "calls": 10,
            "errors": 1, "fallbacks": 3, "repaired": 2, "degraded": 1, "stale": 0, "cached": 0, "replayed": 0,
            "dropped": 0, "usage": client.stats().totals.usage, "cost": 0.0, "unknown_costs": 10,
        }})
    );
    let counts = |model: &str| ["requests", "failures"].map(|count| stats["models"][model][count].clone());
    assert_eq!((counts("a"), counts("b")), ([json!(11), json!(6)], [json!(5), json!(2)]));
}

#[tokio::test(start_paused = true)]
async fn the_breaker_shows_each_of_its_states() {
    let client = models([Reply::quota(), Reply::text("a")], []).build().unwrap();
    let state = || client.stats().models["a"].breaker.unwrap();
    assert_eq!(state(), BreakerState::Closed);
    ask_often(&client, only_a(), 3).await;
    assert_eq!((state(), client.stats().models["a"].skips), (BreakerState::Open, 2));
    sleep(ms(30_000)).await;
    assert_eq!(state(), BreakerState::HalfOpen);
    ask_often(&client, only_a(), 1).await;
    assert_eq!(state(), BreakerState::Closed);
}

#[tokio::test(start_paused = true)]
async fn percentiles_are_those_of_the_script() {
    let client = models((1..=20).map(|n| paced(2 * n, n)), []).build().unwrap();
    ask_often(&client, only_a(), 20).await;
    let model = &client.stats().models["a"];
    assert_eq!(millis(&model.first_token), [20, 36, 40, 40].map(Some));
    assert_eq!(millis(&model.longest_gap), [10, 18, 20, 20].map(Some));
    assert_eq!(millis(&model.total), [30, 54, 60, 60].map(Some));
}

#[tokio::test(start_paused = true)]
async fn timeouts_are_suggested_from_a_hundred_samples_and_can_be_pasted() {
    let fake = FakeModel::new([paced(1520, 100)]);
    let client = Client::builder().model("a", &fake).build().unwrap();
    ask_often(&client, only_a(), 99).await;
    let early = &client.stats().models["a"].timeouts;
    assert!(early.lines.is_empty() && early.notes[0].contains("too few samples (99 of the 100"), "{early:?}");

    ask_often(&client, only_a(), 1).await;
    let timeouts = &client.stats().models["a"].timeouts;
    let lines = [r#"timeout_first_token = "3.1s""#, r#"timeout_idle = "1s""#, r#"timeout_attempt = "4.1s""#];
    assert_eq!((&timeouts.lines[..], &timeouts.notes[..]), (&lines.map(String::from)[..], &[][..]));
    let pasted = ClientBuilder::from_toml(&format!("[defaults]\n{}", timeouts.lines.join("\n"))).unwrap();
    ask(&pasted.model("a", &fake).build().unwrap(), only_a()).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn attempts_that_were_cut_off_withhold_a_suggestion_rather_than_lower_it() {
    let cuts = [
        (Reply::hang(), a_then_b(), "timeout_first_token", "timeout_idle"),
        (Reply::hang(), a_then_b().hedge_after(ms(500)), "timeout_first_token", "timeout_idle"),
        (paced(10, 10).stall(), a_then_b(), "timeout_idle", "timeout_first_token"),
    ];
    for (slow, policy, hidden, known) in cuts {
        let script = (0..110).map(|n| if n % 22 == 0 { slow.clone() } else { paced(10, 10) });
        let client = models(script, [Reply::text("b")]).build().unwrap();
        ask_often(&client, policy, 110).await;
        let model = &client.stats().models["a"];
        assert_eq!(millis(&model.total), [Some(20), Some(20), None, Some(20)]);
        assert_eq!(model.timeouts.lines, [format!("{known} = \"1s\"")]);
        assert!(model.timeouts.notes[0].contains(&format!("`{hidden}`: 5 of 110 requests were cut off")));
    }
}

#[tokio::test(start_paused = true)]
async fn embeddings_get_only_the_timeout_that_they_take() {
    let client = models([Reply::embeddings([[1.0]]).after(ms(700))], []).build().unwrap();
    for _ in 0..100 {
        client.embed(["feta"]).policy(only_a()).send().await.unwrap();
    }
    assert_eq!(client.stats().models["a"].timeouts.lines, [r#"timeout_attempt = "1.4s""#]);
}

#[tokio::test(start_paused = true)]
async fn names_past_the_limits_share_other_and_an_alias_never_does() {
    let client = models([Reply::text("a")], []).build().unwrap();
    for n in 0..300 {
        _ = ask(&client, only_a().name(format!("job {n}")).model(format!("custom:absent/{n}"))).await;
    }
    ask_often(&client, only_a(), 1).await;
    let stats = client.stats();
    assert_eq!((stats.functions.len(), stats.functions["other"].calls), (257, 301 - 256));
    assert_eq!((stats.models.len(), stats.models["other"].skips, stats.models["a"].requests), (67, 300 - 64, 1));
}
