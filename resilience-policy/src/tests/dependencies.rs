//! A function of a dependency, on the application's client.

use super::*;
use crate::resolve_in_dependency;

const OWN_FILE: &str = "default = 'deepseek/theirs'
    defaults.retries = 9
    rules = { require_degrade = true, require_idempotency_key = false }
    bulkheads.pool.max_concurrency = 3
    [policies.summary]
    model = 'deepseek/theirs'
    fallback = ['groq/theirs']
    hedge_after = '1s'
    bulkhead = 'pool'
    deadline = '5m'
    max_tokens = 77";

fn resolved(function: &Function) -> Result<Policy, Vec<Problem>> {
    let own_file = Config::parse(OWN_FILE, "theirs.toml").unwrap();
    resolve_in_dependency(&function.keys, function.traits, &function.context(), &own_file)
}

fn summary(applications_file: &str) -> Function {
    function("policy = 'summary'").file(applications_file).at(RUN)
}

#[test]
fn its_file_gives_a_named_policy_defaults_and_no_model() {
    let policy = resolved(&summary("")).unwrap();
    let link = only(policy.chain);
    assert_eq!(
        (link.label.as_str(), link.retries, policy.parameters.max_tokens, policy.hedge_after),
        ("a", 2, Some(77), None)
    );
    assert_eq!(policy.bulkhead.unwrap().max_concurrency, 3);
}

#[test]
fn the_application_overrides_that_policy_key_by_key() {
    let file = "policies.summary = { model = 'c', deadline = '1m' }\nbulkheads.pool.max_concurrency = 8";
    let policy = resolved(&summary(file)).unwrap();
    assert_eq!(
        (&*policy.chain[0].label, policy.deadline.limit(), policy.parameters.max_tokens),
        ("c", time("1m"), Some(77))
    );
    assert_eq!(policy.bulkhead.unwrap().max_concurrency, 8);
}

#[test]
fn the_applications_rules_bind_it_and_its_own_do_not() {
    let refusal = |function| only(resolved(&function).unwrap_err()).message;
    assert_says(
        &refusal(summary("rules.max_deadline = '1m'")),
        &["dependency's [policies.summary]", "resilience.toml"],
    );
    assert_says(&refusal(summary("").tools().with(|f| f.traits.side_effects = true)), &["require_idempotency_key"]);

    let elsewhere = function("model = 'groq/m'").file("rules.allowed_providers = ['openai']").at(RUN);
    let excused = elsewhere.with(|f| f.keys.exempt.push(("allowed_providers".to_owned(), "it is cheap".to_owned())));
    assert!(excused.resolve().is_ok());
    assert_says(&refusal(excused), &["allowed_providers", "`groq`"]);
}
