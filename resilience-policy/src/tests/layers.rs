use super::*;
use crate::ErrorKind;

#[test]
fn the_attribute_overrides_its_policy_which_overrides_the_defaults() {
    let file = "defaults = { retries = 5, repairs = 5, max_tokens = 5 }\npolicies.p = { retries = 4, repairs = 4 }";
    let policy = function("policy = 'p', retries = 3").file(file).policy();
    assert_eq!((policy.chain[0].retries, policy.repairs, policy.parameters.max_tokens), (3, 4, Some(5)));
}

#[test]
fn an_unknown_policy_is_one_error_whatever_it_might_have_held() {
    let file = "policies.patient.fallback = ['b']\nrules.require_fallback = true";
    function("policy = 'pateint', hedge_after = '1s'").file(file).fails("policy", &["policy", "`patient`"]);
}

#[test]
fn with_no_file_a_policy_is_left_until_run_time() {
    assert!(function("policy = 'p'").no_file().resolve().is_ok());
    function("policy = 'p'").no_file().at(RUN).fails("policy", &["[policies.NAME]"]);
}

#[test]
fn a_conflict_blames_the_attribute_and_names_the_other_origin() {
    let file = "defaults.timeout_first_token = '20s'\npolicies.p.deadline = '10s'";
    function("deadline = '5s'").file(file).fails("deadline", &["20s (from [defaults])"]);
    function("policy = 'p'").file(file).fails("policy", &["10s (from [policies.p])"]);
}

#[test]
fn defaults_that_do_not_suit_a_function_do_not_apply() {
    let file = "defaults = { cache = '1h', allow_truncated = true, hedge_after = '2s', max_queue = 3, dimensions = 8 }";
    let policy = function("").file(file).tools().with(|f| f.traits.structured = true).policy();
    assert_eq!((policy.cache, policy.allow_truncated, policy.hedge_after), (None, false, None));
    assert_eq!((policy.bulkhead, policy.dimensions), (None, None));
    assert_eq!(function("fallback = ['b'], timeout_first_token = '1s'").file(file).policy().hedge_after, None);
    let suited = function("fallback = ['b']").file(file).policy();
    assert_eq!((suited.cache, suited.allow_truncated, suited.hedge_after), (Some(time("1h")), true, Some(time("2s"))));
}

#[test]
fn a_named_policy_that_does_not_suit_is_an_error() {
    function("policy = 'p'").file("policies.p.cache = '1h'").tools().fails("policy", &["[policies.p]", "tools"]);
}

#[test]
fn an_inherited_fallback_leaves_out_the_first_model() {
    let file = "defaults.fallback = ['a', 'b', 'c']";
    assert_eq!(function("model = 'b'").file(file).labels(), ["b", "a", "c"]);
    assert_eq!(function("").file(file).labels(), ["a", "b", "c"]);
    assert_eq!(function("fallback = []").file(file).labels(), ["a"]);
}

#[test]
fn an_embedding_inherits_no_chat_model_or_chat_key() {
    let file = "defaults = { model = 'b', fallback = ['c'], system = 'x', cache = '1h', retries = 7 }";
    let policy = function("model = 'openai/embedder'").file(file).embed().policy();
    assert_eq!((policy.chain.len(), policy.chain[0].retries, policy.repairs), (1, 7, 0));
    assert_eq!((policy.system, policy.cache), (None, None));
    function("").file(file).embed().fails("", &["`model`"]);
    assert_eq!(function("policy = 'p'").file("policies.p.model = 'c'").embed().labels(), ["c"]);
}

#[test]
fn the_later_layer_decides_between_keys_that_exclude_each_other() {
    let file = "bulkheads.pool.max_concurrency = 8\ndefaults = { bulkhead = 'pool', stop_on = ['auth', 'quota'] }";
    let policy = function("max_concurrency = 2, fallback_on = ['auth']").file(file).policy();
    assert_eq!(policy.bulkhead.unwrap().shared, None);
    assert_eq!((policy.fallback_on, policy.stop_on), (vec![ErrorKind::Auth], vec![ErrorKind::Quota]));
    let file = "bulkheads.pool.max_concurrency = 8\ndefaults = { max_concurrency = 2, max_queue = 1 }";
    assert_eq!(function("bulkhead = 'pool'").file(file).policy().bulkhead.unwrap().max_queue, 8);
}

#[test]
fn separate_mistakes_all_come_at_once() {
    let wrong = function("fallback = ['bb'], max_steps = 2, backoff = '9s', backoff_max = '1s'");
    let keys: Vec<_> = wrong.resolve().unwrap_err().iter().filter_map(|problem| problem.key).collect();
    assert_eq!(keys, ["fallback", "max_steps", "backoff"]);
}
