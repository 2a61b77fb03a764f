use std::time::Duration;

use super::*;
use crate::Deadline;

/// The timeouts to connect, for the first token, between tokens and for the whole attempt.
type Timeouts = (Duration, Duration, Duration, Option<Duration>);

fn clocks(connect: &str, first_token: &str, idle: &str, attempt: Option<&str>) -> Timeouts {
    (time(connect), time(first_token), time(idle), attempt.map(time))
}

fn timeouts(link: &crate::Link) -> Timeouts {
    (link.clocks.connect, link.clocks.first_token, link.clocks.idle, link.clocks.attempt)
}

#[test]
fn only_a_built_in_deadline_has_a_limit_beyond_it() {
    let built_in = |waiting, limit| Deadline::BuiltIn { waiting: time(waiting), limit: time(limit) };
    assert_eq!(function("").policy().deadline, built_in("60s", "10m"));
    assert_eq!(function("").file("rules.max_deadline = '2m'").policy().deadline, built_in("60s", "2m"));
    assert_eq!(function("timeout_thinking = '20m'").policy().deadline, built_in("60s", "21m"));
    assert_eq!(function("deadline = '60s'").policy().deadline, Deadline::Written(time("60s")));
}

#[test]
fn the_thinking_timeout_gives_way_to_the_deadline_but_not_below_written_timeouts() {
    let thinking = |attribute| function(attribute).policy().chain[0].clocks.thinking;
    assert_eq!(thinking(""), time("5m"));
    assert_eq!(thinking("fallback = ['b']"), time("270s"));
    assert_eq!(thinking("deadline = '20s', fallback = ['b']"), time("9s"));
    assert_eq!(thinking("timeout_idle = '8m'"), time("8m"));
    assert_eq!(thinking("timeout_thinking = '3s'"), time("3s"));
}

#[test]
fn a_model_that_starts_in_silence_has_the_thinking_timeout_for_its_first_token() {
    for table in ["provider = 'openai', thinks = true", "provider = 'openai', stream = false", "provider = 'ollama'"] {
        let file = format!("models.d = {{ name = 'd', {table} }}");
        let first_token = |attribute| function(attribute).file(&file).policy().chain[0].clocks.first_token;
        assert_eq!(first_token("model = 'd'"), time("5m"), "{table}");
        assert_eq!(first_token("model = 'd', timeout_first_token = '4s'"), time("4s"), "{table}");
    }
}

#[test]
fn with_nothing_written_the_built_in_values_hold() {
    let policy = function("").policy();
    assert_eq!(timeouts(&policy.chain[0]), clocks("2s", "30s", "15s", None));
    assert_eq!(
        (policy.deadline.waiting(), policy.backoff, policy.backoff_max),
        (time("60s"), time("500ms"), time("8s"))
    );
    assert_eq!((policy.chain[0].retries, policy.repairs, policy.max_steps), (2, 1, 1));
    assert_eq!(function("").tools().policy().max_steps, 8);
    assert_eq!(function("").with(|f| f.traits.mode = Mode::Stream).policy().deadline.waiting(), time("10m"));
    assert_eq!(timeouts(&function("model = 'a'").embed().policy().chain[0]), clocks("2s", "5s", "5s", Some("5s")));
}

#[test]
fn built_in_clocks_are_cut_so_that_every_model_gets_a_turn() {
    let policy = function("deadline = '3s', fallback = ['b', 'c']").policy();
    assert_eq!(timeouts(&policy.chain[2]), clocks("900ms", "900ms", "900ms", None));
    assert_eq!(timeouts(&function("timeout_attempt = '4s'").policy().chain[0]), clocks("2s", "4s", "4s", Some("4s")));
}

#[test]
fn built_in_backoff_bends_to_the_written_one() {
    assert_eq!(function("backoff = '20s'").policy().backoff_max, time("20s"));
    assert_eq!(function("backoff_max = '100ms'").policy().backoff, time("100ms"));
}

#[test]
fn the_built_in_deadline_grows_only_when_written_clocks_need_it() {
    let deadline = |attribute| function(attribute).policy().deadline.waiting();
    assert_eq!(deadline("timeout_first_token = '25s', timeout_idle = '40s', fallback = ['b', 'c']"), time("60s"));
    assert_eq!(deadline("timeout_first_token = '90s'"), time("150s"));
    assert_eq!(deadline("timeout_idle = '90s'"), time("150s"));
    assert_eq!(deadline("timeout_first_token = '40s', fallback = ['b', 'c']"), time("3m"));
    assert_eq!(
        function("timeout_first_token = '90s'").file("rules.max_deadline = '2m'").policy().deadline.waiting(),
        time("2m")
    );
}

#[test]
fn the_built_in_first_token_clock_outlasts_a_written_hedge_or_connect() {
    for (attribute, written) in [("hedge_after = '28s'", "28s"), ("timeout_connect = '70s'", "70s")] {
        let policy = function(&format!("{attribute}, fallback = ['b']")).policy();
        assert!(policy.chain[0].clocks.first_token > time(written), "{policy:?}");
    }
}

#[test]
fn the_longer_of_a_models_clock_and_the_functions_wins() {
    let file = "models.d = { provider = 'openai', name = 'd', timeout_first_token = '2m', timeout_idle = '1s' }";
    let written = function("model = 'd', timeout_first_token = '3s', timeout_idle = '4s', deadline = '10s'").file(file);
    assert_eq!(timeouts(&written.policy().chain[0]), clocks("2s", "2m", "4s", None));
    assert_eq!(function("model = 'd'").file(file).policy().deadline.waiting(), time("3m"));
}

#[test]
fn an_inner_clock_may_not_outlast_an_outer_one() {
    for (inner, outer) in [
        ("timeout_connect", "timeout_first_token"),
        ("timeout_first_token", "timeout_attempt"),
        ("timeout_idle", "timeout_attempt"),
        ("timeout_first_token", "deadline"),
        ("timeout_attempt", "deadline"),
        ("backoff", "backoff_max"),
    ] {
        function(&format!("{inner} = '9s', {outer} = '5s'")).fails(inner, &[outer, "9s", "5s"]);
        assert!(function(&format!("{inner} = '5s', {outer} = '5s'")).resolve().is_ok());
    }
}

#[test]
fn one_wrong_clock_is_one_error() {
    function("timeout_first_token = '9s', timeout_idle = '9s', deadline = '1s', fallback = ['b']")
        .fails("deadline", &["timeout_first_token", "timeout_idle"]);
    function("timeout_connect = '9m', timeout_first_token = '2s', timeout_attempt = '3s', deadline = '9s'")
        .fails("timeout_connect", &["deadline"]);
}

#[test]
fn a_fallback_that_cannot_start_is_shown_by_arithmetic() {
    let chain = "fallback = ['b', 'c'], retries = 9";
    function(&format!("{chain}, timeout_first_token = '5s', deadline = '10s'"))
        .fails("deadline", &["2 earlier models × `timeout_first_token` of 5s = 10s", "15s"]);
    function(&format!("{chain}, timeout_attempt = '6s', deadline = '10s'")).fails("deadline", &["= 12s"]);
    assert!(function(&format!("{chain}, timeout_first_token = '5s', deadline = '11s'")).resolve().is_ok());
    let hedged = format!("{chain}, timeout_first_token = '5s', deadline = '10s', hedge_after = '1s'");
    assert!(function(&hedged).resolve().is_ok());
}

#[test]
fn a_hedge_needs_a_second_model_and_time_to_start() {
    function("hedge_after = '1s'").fails("hedge_after", &["fallback"]);
    function("hedge_after = '1s', fallback = ['bb']").fails("fallback", &["`b`"]);
    function("hedge_after = '3s', timeout_first_token = '3s', fallback = ['b']")
        .fails("hedge_after", &["timeout_first_token"]);
}

#[test]
fn checks_that_need_an_expression_wait_until_run_time() {
    let unknown = Stage::Compile { expressions: &["deadline", "model"] };
    let file = "defaults.deadline = '5s'";
    assert!(function("timeout_first_token = '9s', fallback = ['a']").file(file).at(unknown).resolve().is_ok());
}

#[test]
fn any_accepted_clocks_can_be_added_to_an_instant() {
    let mut rng = fastrand::Rng::with_seed(2);
    let mut accepted = 0;
    for _ in 0..3_000 {
        let mut f = function("fallback = ['b', 'c'], when_busy = 'wait'").at(RUN);
        let keys = &mut f.keys;
        for clock in [
            &mut keys.timeout_connect,
            &mut keys.timeout_first_token,
            &mut keys.timeout_idle,
            &mut keys.timeout_attempt,
            &mut keys.deadline,
            &mut keys.hedge_after,
            &mut keys.backoff,
        ] {
            let extremes = [Duration::ZERO, Duration::from_nanos(1), time("1s"), time("1d"), Duration::MAX];
            *clock = rng.choice(extremes).filter(|_| rng.u8(..3) == 0);
        }
        if let Ok(policy) = f.resolve() {
            accepted += 1;
            assert!(policy.deadline.waiting() <= time("7d") && policy.backoff <= policy.backoff_max, "{policy:?}");
            assert!(policy.chain.iter().all(|link| link.clocks.first_token <= policy.deadline.waiting()), "{policy:?}");
            assert!(policy.worst_case_requests() >= 12);
        }
    }
    assert!(accepted > 500, "{accepted}");
}
