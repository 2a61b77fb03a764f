use super::*;
use crate::unkeyed_side_effect;

fn exempt(f: Function, rule: &str, reason: &str) -> Function {
    f.with(|f| f.keys.exempt.push((rule.to_owned(), reason.to_owned())))
}

#[test]
fn max_deadline_refuses_a_written_deadline_and_cuts_the_built_in_one() {
    let file = "rules.max_deadline = '20s'";
    function("deadline = '10m'").file(file).fails("deadline", &["max_deadline", "10m", "20s"]);
    let policy = function("").file(file).policy();
    assert_eq!((policy.deadline.waiting(), policy.chain[0].clocks.first_token), (time("20s"), time("18s")));
}

#[test]
fn max_attempts_shows_its_arithmetic() {
    let file = "rules.max_attempts = 12";
    function("retries = 4, fallback = ['b', 'c']")
        .file(file)
        .fails("retries", &["max_attempts", "3 models × (1 + 4 retries + 1 repair) = 18"]);
    assert!(function("fallback = ['b', 'c']").file(file).resolve().is_ok());
}

#[test]
fn a_missing_fallback_is_one_error_under_both_rules() {
    let file = "rules = { require_fallback = true, distinct_providers = true }";
    function("").file(file).fails("", &["require_fallback", "another provider"]);
    function("fallback = ['b']").file(file).fails("fallback", &["distinct_providers", "`openai`"]);
    function("fallback = ['cc']").file(file).fails("fallback", &["unknown model"]);
    assert!(function("fallback = ['b', 'c']").file(file).resolve().is_ok());
    assert!(function("").file(file).at(Stage::Compile { expressions: &["fallback"] }).resolve().is_ok());
}

#[test]
fn compatible_servers_at_two_addresses_are_distinct() {
    let file = "rules.distinct_providers = true
                models.x = { provider = 'compatible', name = 'm', base_url = 'http://127.0.0.1:1' }
                models.y = { provider = 'compatible', name = 'm', base_url = 'http://127.0.0.1:2' }";
    assert!(function("model = 'x', fallback = ['y']").file(file).resolve().is_ok());
}

#[test]
fn allowed_providers_binds_every_model_however_it_was_chosen() {
    let file = "rules.allowed_providers = ['OpenAI']";
    assert_eq!(function("fallback = ['b', 'c']").file(file).fails("fallback", &["`anthropic`"]).item, Some(1));
    function("model = 'groq/e'").file(file).embed().fails("model", &["allowed_providers"]);
    let from_env = function("").no_file().at(Stage::Run { env_model: Some("groq/m") });
    from_env.with(|f| f.workspace = Some(config(file))).fails("", &["allowed_providers", "`groq`"]);
}

#[test]
fn require_degrade_wants_the_key() {
    let strict = || function("").file("rules.require_degrade = true");
    strict().fails("", &["require_degrade"]);
    assert!(strict().with(|f| f.traits.degrade = true).resolve().is_ok());
}

fn with_workspace(f: Function, rules: &str) -> Function {
    f.with(|f| f.workspace = Some(Config::parse(rules, "root.toml").unwrap()))
}

#[test]
fn a_side_effect_needs_a_key_by_default() {
    let effect = || function("name = 'n'").tools().with(|f| f.traits.side_effects = true);
    effect().fails("", &["require_idempotency_key", "on by default", "idempotency_key = request_id, name = "]);
    effect().no_file().fails("", &["require_idempotency_key"]);
    assert!(function("").tools().resolve().is_ok());
    assert!(effect().with(|f| f.traits.idempotency_key = true).resolve().is_ok());
    assert!(exempt(effect(), "require_idempotency_key", "the tool only logs").resolve().is_ok());
}

#[test]
fn only_written_values_of_require_idempotency_key_merge() {
    let (on, off) = ("rules.require_idempotency_key = true", "rules.require_idempotency_key = false");
    for (file, root, origin) in [
        ("", "", Some("on by default")),
        (off, "", None),
        ("", off, None),
        (off, on, Some("set in root.toml")),
        (on, off, Some("set in resilience.toml")),
    ] {
        let f = with_workspace(function("").file(file), root);
        let message = unkeyed_side_effect("pay", &f.keys, &f.context());
        assert_eq!(message.is_some(), origin.is_some(), "{file} under {root}");
        assert_says(&message.unwrap_or_default(), origin.as_slice());
    }
}

#[test]
fn a_key_needs_a_written_name() {
    let keyed = |keys| function(keys).with(|f| f.traits.idempotency_key = true);
    keyed("").fails("idempotency_key", &["`name = ", "report.function"]);
    keyed("policy = 'later'").no_file().fails("idempotency_key", &["`name = "]);
    assert!(keyed("name = 'restock'").resolve().is_ok());
}

#[test]
fn a_message_names_the_file_whose_rule_is_the_stricter() {
    let slow = |own: &str| with_workspace(function("deadline = '10m'").file(own), "rules.max_deadline = '2m'");
    slow("rules.max_deadline = '1m'").fails("deadline", &["set in resilience.toml"]);
    slow("rules.max_deadline = '5m'").fails("deadline", &["set in root.toml"]);
    let listed = function("model = 'groq/m'").file("rules.allowed_providers = ['openai', 'groq']");
    with_workspace(listed, "rules.allowed_providers = ['openai', 'xai']").fails("model", &["and root.toml"]);
}

#[test]
fn embeddings_need_no_stand_in() {
    let file = "rules = { require_fallback = true, distinct_providers = true, require_degrade = true }";
    assert!(function("model = 'a'").file(file).embed().resolve().is_ok());
}

#[test]
fn the_stricter_of_the_files_and_the_workspaces_rule_holds_once() {
    for (file, workspace) in [("1m", "5m"), ("5m", "1m"), ("1m", "1m")] {
        function("deadline = '10m'")
            .file(&format!("rules.max_deadline = '{file}'"))
            .with(|f| f.workspace = Some(config(&format!("rules.max_deadline = '{workspace}'"))))
            .fails("deadline", &["over 60s"]);
    }
    let wider = function("model = 'c'").file("rules.allowed_providers = ['openai', 'anthropic']");
    wider.with(|f| f.workspace = Some(config("rules.allowed_providers = ['openai']"))).fails("model", &["`anthropic`"]);
}

#[test]
fn an_exemption_needs_a_real_rule_and_a_reason() {
    let slow = || function("deadline = '10m'").file("rules.max_deadline = '2m'");
    assert_eq!(exempt(slow(), "max_deadline", "a nightly job").policy().deadline.waiting(), time("10m"));
    exempt(slow(), "max_attempts", "a nightly job").fails("deadline", &["max_deadline"]);
    assert_eq!(exempt(slow(), "max_deadline", " ").fails("exempt", &["reason"]).item, Some(0));
    exempt(slow(), "max_dedline", "a nightly job").fails("exempt", &["`max_deadline`"]);
}

#[test]
fn forbid_retired_by_goes_by_its_own_date_and_the_latest_wins() {
    let chain = || function("fallback = ['openai/gpt-6-luna', 'openai/gpt-4o-mini']");
    let by = |day: &str| format!("rules.forbid_retired_by = '{day}'");
    assert!(chain().resolve().is_ok() && chain().file(&by("2027-01-13")).resolve().is_ok());
    let problem =
        chain().file(&by("2027-01-14")).fails("fallback", &["gpt-4o-mini", "2027-01-14", "forbid_retired_by"]);
    assert_eq!(problem.item, Some(1));
    with_workspace(chain().file(&by("2020-01-01")), &by("2027-06-01")).fails("fallback", &["root.toml"]);
    assert!(exempt(chain().file(&by("2027-06-01")), "forbid_retired_by", "it moves in May").resolve().is_ok());
    assert_says(&file_mistake(&by("soon")), &["forbid_retired_by", "2027-06-01"]);
}

#[test]
fn forbid_adaptation_blames_the_key_that_a_model_refuses() {
    let file = "rules.forbid_adaptation = true
                models.quick = { provider = 'openai', name = 'gpt-6-luna', reasoning_effort = 'none' }
                models.slow = { provider = 'openai', name = 'gpt-6-astra', reasoning_effort = 'none' }";
    let strict = |attribute| function(attribute).file(file);
    strict("temperature = 0.2, fallback = ['openai/gpt-6-luna']")
        .fails("temperature", &["gpt-6-luna", "while it thinks"]);
    strict("max_tokens = 99000, model = 'anthropic/claude-haiku-4-5'")
        .fails("max_tokens", &["64000", "forbid_adaptation"]);
    strict("fallback = ['slow']").fails("fallback", &["reasoning_effort", "\"low\""]);
    assert!(strict("temperature = 0.2, fallback = ['quick', 'c']").resolve().is_ok());
    assert!(function("temperature = 0.2, model = 'openai/gpt-6-luna'").resolve().is_ok());
}
