use super::*;
use crate::{ErrorKind, WhenBusy, unknown_key};

#[test]
fn words_ignore_letter_case() {
    let keys = try_keys(r#"when_busy = "Wait", stop_on = ["RateLimited", "CONTENT_FILTER"], temperature = 1"#).unwrap();
    assert_eq!(keys.when_busy, Some(WhenBusy::Wait));
    assert_eq!(keys.stop_on, Some(vec![ErrorKind::RateLimited, ErrorKind::ContentFilter]));
    assert_eq!(keys.temperature, Some(1.0));
}

#[test]
fn a_bad_value_names_its_key_and_the_fix() {
    for (attribute, word) in [
        ("deadline = 30", "\"30s\""),
        ("deadline = '30d'", "7d"),
        ("timeout_idle = '0s'", "zero"),
        ("retries = '2'", "without quotes"),
        ("retries = -1", "negative"),
        ("retries = 1000", "0 to 100"),
        ("max_tokens = 99999999999", "too large"),
        ("temperature = nan", "0 to 2"),
        ("fallback = 'b'", "[\"b\"]"),
        ("when_busy = 'wiat'", "`wait`"),
        ("allow_truncated = 1", "`true`"),
        ("model = ' '", "empty"),
    ] {
        let problem = only(try_keys(attribute).unwrap_err());
        let key = attribute.split(' ').next().unwrap();
        assert_eq!(problem.key, Some(key));
        assert_says(&problem.message, &[key, word]);
    }
}

#[test]
fn each_bad_item_of_a_list_is_blamed() {
    let problems = try_keys("fallback_on = ['timeuot', 'auth', 3]").unwrap_err();
    assert_eq!(problems.iter().map(|problem| problem.item).collect::<Vec<_>>(), [Some(0), Some(2)]);
    assert_says(&problems[0].message, &["`timeout`"]);
}

#[test]
fn each_mode_accepts_its_own_keys() {
    for key in ["retries", "degrade", "crate", "exempt", "hedge_after"] {
        assert_eq!((unknown_key(key, Mode::Stream), unknown_key(key, Mode::Embed)), (None, None), "{key}");
    }
    for key in ["system", "tools", "cache", "repairs", "timeout_idle"] {
        assert_eq!(unknown_key(key, Mode::Value), None);
        assert_says(&unknown_key(key, Mode::Embed).unwrap(), &[key, "embeddings"]);
    }
    assert_eq!(unknown_key("dimensions", Mode::Embed), None);
    assert_says(&unknown_key("dimensions", Mode::Value).unwrap(), &["llm_embed"]);
    assert_says(&unknown_key("retrys", Mode::Value).unwrap(), &["`retries`"]);
}

#[test]
fn values_set_in_code_meet_the_same_ranges() {
    let base = || function("timeout_first_token = '5s'").at(RUN);
    base().with(|f| f.keys.deadline = Some(Duration::ZERO)).fails("deadline", &["zero"]);
    base().with(|f| f.keys.deadline = Some(Duration::MAX)).fails("deadline", &["7d"]);
    base().with(|f| f.keys.backoff = Some(Duration::MAX)).fails("backoff", &["1d"]);
    base().with(|f| f.keys.temperature = Some(f64::NAN)).fails("temperature", &["NaN"]);
    base().file("rules.max_attempts = 4").with(|f| f.keys.retries = Some(u32::MAX)).fails("retries", &["0 to 100"]);
    assert!(function("model = 'a', system = 'x'").embed().fails("system", &["embeddings"]).on_name);
}

#[test]
fn keys_that_do_not_suit_the_function_are_refused() {
    function("cache = '1m'").tools().fails("cache", &["tools"]);
    function("stale_if_error = '1m'").tools().fails("stale_if_error", &["tools"]);
    function("max_steps = 3").fails("max_steps", &["tools"]);
    function("allow_truncated = true").with(|f| f.traits.structured = true).fails("allow_truncated", &["plain text"]);
    assert_eq!(function("stale_if_error = '1m'").policy().stale_if_error, Some(time("1m")));
}

#[test]
fn a_kind_cannot_both_move_on_and_stop() {
    let both = function("fallback_on = ['auth'], stop_on = ['quota', 'auth']");
    assert_eq!(both.fails("stop_on", &["`auth`", "both"]).item, Some(1));
}

#[test]
fn a_kind_that_ends_the_call_cannot_move_on() {
    let futile = function("fallback_on = ['idempotency_conflict', 'deadline']");
    assert_eq!(futile.fails("fallback_on", &["`deadline`"]).item, Some(1));
}

#[test]
fn a_bulkhead_is_either_own_or_shared() {
    let pool = "bulkheads.pool = { max_concurrency = 8, max_queue = 0 }";
    let sizes = |f: Function| f.policy().bulkhead.map(|it| (it.shared, it.max_concurrency, it.max_queue));
    assert_eq!(sizes(function("max_concurrency = 4")), Some((None, 4, 4)));
    assert_eq!(sizes(function("bulkhead = 'pool'").file(pool)), Some((Some("pool".into()), 8, 0)));
    assert_eq!(sizes(function("bulkhead = 'pool'").no_file()), None);
    function("bulkhead = 'pool'").no_file().at(RUN).fails("bulkhead", &["[bulkheads.NAME]"]);
    function("bulkhead = 'pol'").file(pool).fails("bulkhead", &["`pool`"]);
    function("bulkhead = 'pool', max_concurrency = 2, max_queue = 2").file(pool).fails("max_concurrency", &["shared"]);
    function("max_queue = 2").fails("max_queue", &["max_concurrency"]);
}
