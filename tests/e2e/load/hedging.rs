use resilience_runtime::testing::Reply;
use resilience_runtime::{Breaker, ErrorKind, Outcome, Policy};

use crate::rig::{Rig, count, ms, once, secs, story};

fn hedged() -> Policy {
    once().hedge_after(secs(1)).timeout_first_token(secs(5))
}

#[tokio::test(start_paused = true)]
async fn the_first_token_wins_and_the_loser_is_dropped() {
    for (a_takes, winner, outcomes) in [
        (900, "a", &[Outcome::Answered][..]),
        (1400, "a", &[Outcome::Answered, Outcome::Abandoned]),
        (1600, "b", &[Outcome::Abandoned, Outcome::Answered]),
    ] {
        let rig = Rig::new();
        rig.a.script([Reply::text("long answer").after(ms(a_takes)).gap(secs(1))]);
        rig.b.script([Reply::text("short").after(ms(500))]);
        let report = rig.ask(&hedged()).await.unwrap().report;
        assert_eq!((report.model.as_deref(), rig.a.open() + rig.b.open()), (Some(winner), 0));
        assert_eq!(report.attempts.iter().map(|attempt| attempt.outcome).collect::<Vec<_>>(), outcomes);
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_hedge_leaves_the_first_running_and_uses_its_models_attempt() {
    let rig = Rig::new();
    rig.a.script([Reply::text("late").after(secs(3)), Reply::hang()]);
    rig.b.script([Reply::status(500)]);
    assert_eq!(rig.value(&hedged()).await, "late");
    assert_eq!(story(rig.ask(&hedged()).await.unwrap_err().report()), ["a:timeout", "b:server"]);
}

#[tokio::test(start_paused = true)]
async fn the_overtaken_model_gets_its_turn_if_the_winner_fails() {
    let rig = Rig::new();
    rig.a.script([Reply::hang(), Reply::text("second chance")]);
    rig.b.script([Reply::text("abcd").gap(ms(10)).cut()]);
    assert_eq!(rig.value(&hedged()).await, "second chance");
}

#[tokio::test(start_paused = true)]
async fn a_failure_of_the_first_leaves_the_hedge_running_unless_it_is_an_own_mistake() {
    let rig = Rig::new();
    rig.a.script([Reply::status(500).after(secs(2)), Reply::status(401).after(secs(2))]);
    rig.b.script([Reply::text("hedge").after(secs(2))]);
    assert_eq!((rig.value(&hedged()).await.as_str(), rig.b.hits()), ("hedge", 1));
    assert_eq!(rig.ask(&hedged()).await.unwrap_err().kind(), ErrorKind::Auth);
}

#[tokio::test(start_paused = true)]
async fn losing_gives_no_verdict_and_hedges_draw_on_the_budget() {
    let rig = Rig::with(|builder, _| builder.breaker(Breaker::new().consecutive(1)));
    rig.a.script([Reply::text("slow").after(secs(2))]);
    let results = rig.many(50, &hedged()).await;
    assert_eq!((count(&results, "from b"), count(&results, "slow")), (20, 30));
    assert_eq!(rig.value(&once()).await, "slow");
}

#[tokio::test(start_paused = true)]
async fn calls_that_need_no_hedge_earn_hedges_for_those_that_do() {
    let rig = Rig::new();
    rig.many(100, &hedged()).await;
    rig.a.script([Reply::text("slow").after(secs(2))]);
    let results = rig.many(50, &hedged()).await;
    assert_eq!((count(&results, "from b"), count(&results, "slow")), (40, 10));
}
