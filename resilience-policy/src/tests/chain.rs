use super::*;
use crate::ModelSpec;

#[test]
fn a_shorthand_splits_at_its_first_slash() {
    let parts = |text| ModelSpec::from_shorthand(text).map(|spec| format!("{} {}", spec.provider, spec.name));
    assert_eq!(parts("OpenRouter/Meta/Llama").unwrap(), "openrouter Meta/Llama");
    assert_eq!(parts("Custom:Acme/m").unwrap(), "custom:acme m");
    assert_says(&parts("antropic/claude").unwrap_err(), &["`anthropic`"]);
    assert_says(&parts("custom:/m").unwrap_err(), &["custom:NAME"]);
    for incomplete in ["openai", "openai/", "/m"] {
        assert_says(&parts(incomplete).unwrap_err(), &["provider/name"]);
    }
}

#[test]
fn an_unknown_model_fails_the_build_with_the_nearest_name() {
    assert_eq!(function("fallback = ['c', 'bb']").fails("fallback", &["`b`"]).item, Some(1));
    function("model = 'antropic/claude'").no_file().fails("model", &["`anthropic`"]);
}

#[test]
fn with_no_file_aliases_and_the_default_are_left_until_run_time() {
    assert_eq!(function("model = 'x', fallback = ['y']").no_file().labels(), ["x", "y"]);
    assert_eq!(function("fallback = ['y']").no_file().labels().len(), 2);
}

#[test]
fn at_run_time_an_unknown_fallback_leaves_the_first_model_usable() {
    let chain = function("fallback = ['bb']").at(RUN).policy().chain;
    assert_eq!(chain[0].spec.as_ref().unwrap().name, "model-a");
    assert_says(chain[1].spec.as_ref().unwrap_err(), &["`bb`", "`b`"]);
}

#[test]
fn the_environment_names_the_model_when_nothing_else_does() {
    let env = |model| Stage::Run { env_model: Some(model) };
    assert_eq!(function("").no_file().at(env(" groq/m ")).labels(), ["groq/m"]);
    assert_eq!(function("").at(env("groq/m")).labels(), ["a"]);
    for stage in [RUN, env(""), env("gpt-4o")] {
        let link = function("").no_file().at(stage).policy().chain.remove(0);
        assert_says(&link.spec.unwrap_err(), &["RESILIENCE_MODEL", "provider/name"]);
    }
}

#[test]
fn a_model_may_stand_in_a_chain_once() {
    assert_eq!(function("fallback = ['b', 'b']").fails("fallback", &["twice"]).item, Some(1));
    function("model = 'b', fallback = ['b']").at(RUN).fails("fallback", &["twice", "first model"]);
    function("fallback = ['a']").fails("fallback", &["twice", "`default`"]);
    function("fallback = ['openai/model-a']").fails("fallback", &["twice", "`a` is the same"]);
    let other_account = "models.d = { provider = 'openai', name = 'model-a', api_key_env = 'SPARE_KEY' }";
    assert_eq!(function("fallback = ['d']").file(other_account).labels(), ["a", "d"]);
}

#[test]
fn an_operator_may_make_a_fallback_the_default() {
    let moved = function("fallback = ['groq/m'], hedge_after = '1s'").no_file();
    let policy = moved.at(Stage::Run { env_model: Some("groq/m") }).policy();
    assert_eq!((policy.chain.len(), policy.hedge_after), (1, None));
}

#[test]
fn a_model_caps_retries_and_overrides_the_breaker() {
    let file = "breaker = { consecutive = 9, window = 50 }
                models.d = { provider = 'litellm', name = 'd', retries = 1, breaker.consecutive = 2 }";
    let chain = function("retries = 3, fallback = ['d']").file(file).policy().chain;
    let seen: Vec<_> = chain.iter().map(|it| (it.retries, it.breaker.consecutive, it.breaker.window)).collect();
    assert_eq!(seen, [(3, 9, 50), (1, 2, 50)]);
}

#[test]
fn embeddings_fall_back_only_within_one_vector_space() {
    function("model = 'openai/e', fallback = ['gemini/f']").embed().fails("fallback", &["same_vector_space"]);
    assert_eq!(function("model = 'openai/e', fallback = ['azure/e']").embed().labels().len(), 2);
    assert_eq!(function("model = 'a', fallback = ['b'], same_vector_space = true").embed().labels().len(), 2);
}

#[test]
fn equal_names_prove_nothing_on_servers_that_choose_their_own() {
    let file = "models.x = { provider = 'compatible', name = 'e', base_url = 'http://127.0.0.1:1/v1' }
                models.x2 = { provider = 'compatible', name = 'e', base_url = 'HTTP://127.0.0.1:1/v1/', retries = 0 }
                models.y = { provider = 'compatible', name = 'e', base_url = 'http://127.0.0.1:2/v1' }
                models.proxied = { provider = 'openai', name = 'e', base_url = 'http://127.0.0.1:3/v1' }";
    let chain =
        |first, second, more| function(&format!("model = '{first}', fallback = ['{second}']{more}")).file(file).embed();
    for (first, second) in [("x", "y"), ("ollama/e", "vllm/e"), ("openai/e", "x")] {
        chain(first, second, "").fails("fallback", &["different servers", "same_vector_space"]);
        assert_eq!(chain(first, second, ", same_vector_space = true").labels().len(), 2);
    }
    assert_eq!(chain("x", "x2", "").labels().len(), 2);
    assert_eq!(chain("openai/e", "proxied", "").labels().len(), 2);
}
