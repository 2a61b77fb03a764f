use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use resilience_policy::Config;
use resilience_runtime::{Client, ClientBuilder, Error, ErrorKind, Model, Policy, Rules, llm_call, load_config};

use super::pay;
use crate::process::in_own_process;
use crate::rig::{Rig, secs};

#[llm_call(model = "a", fallback = ["b"], deadline = "10s")]
async fn tuned() -> Result<String, Error> {
    "hello"
}

const TUNED: &str = "e2e::service::settings::tuned";

#[tokio::test]
async fn a_functions_table_overrides_its_attribute_under_the_rules() {
    let rig = Rig::new();
    let reload = |table: &str| {
        let builder = ClientBuilder::from_toml(&format!(
            "[models.b]\nprovider = 'openai'\nname = 'b'\n[functions.'{TUNED}']\n{table}"
        ))?;
        rig.client.reload(builder.model("a", &rig.a).model("b", &rig.b).rules(Rules::new().max_deadline(secs(20))))
    };
    assert_eq!(rig.client.scope(tuned()).await.unwrap(), "from a");
    reload("model = 'b'").unwrap();
    assert_eq!(rig.client.scope(tuned()).await.unwrap(), "from b");
    assert!(reload("exempt = 'max_deadline'").is_err() && reload("model = 'gone'").is_err());

    let error = reload("deadline = '30s'").unwrap_err().to_string();
    assert_eq!(rig.client.scope(tuned()).await.unwrap(), "from b");
    assert!(error.contains(TUNED) && error.contains("max_deadline"), "{error}");
}

const PROFILES: &str = r#"default = "fast"
[models.fast]
provider = "openai"
name = "small"
api_key_env = "PRODUCTION_KEY"
[store]
url_env = "REDIS_URL"
[rules]
max_attempts = 20
[profiles.development]
models.fast = { provider = "ollama", name = "llama" }
store.url = "memory"
[profiles.staging]
models.fast.name = "large"
rules.max_attempts = 10
"#;

#[test]
fn a_profile_lies_over_the_file_and_every_profile_is_checked() {
    let under = |profile| Config::parse_profile(PROFILES, "f", profile).unwrap();
    let fast = |config: &Config| (config.models["fast"].name.clone(), config.models["fast"].api_key_env.is_some());
    assert_eq!(fast(&under(None)), ("small".to_owned(), true));
    assert_eq!(fast(&under(Some("Staging"))), ("large".to_owned(), true));
    assert_eq!(fast(&under(Some("development"))), ("llama".to_owned(), false));
    assert_eq!(under(Some("staging")).rules.max_attempts, Some(10));

    let mistake = |text: &str, profile| Config::parse_profile(text, "f", profile).unwrap_err().join("; ");
    assert!(mistake(PROFILES, Some("stagin")).contains("`staging`"));
    assert!(mistake(&PROFILES.replace("= 10", "= 30"), None).contains("only tighten"));
    assert!(mistake(&format!("{PROFILES}rules.require_idempotency_key = false"), None).contains("only tighten"));
    assert!(mistake(&format!("{PROFILES}default = 'gone'"), None).starts_with("f:16: with [profiles.staging]"));
}

#[tokio::test]
async fn the_environment_chooses_the_profile() {
    if in_own_process(&[("RESILIENCE_PROFILE", "development")]) {
        // Any other profile needs a key and a Redis.
        ClientBuilder::from_toml(PROFILES).unwrap().build().unwrap().check().await.unwrap();
    }
}

#[expect(dead_code, reason = "it is checked without being called")]
#[llm_call(name = "misspelt_alias", model = "quartermastre")]
async fn misspelt<T: ToString>(thing: T) -> Result<String, Error> {
    thing.to_string()
}

#[expect(dead_code, reason = "it is checked without being called")]
#[llm_call(name = "checkout", tools = [pay], context = Arc::clone(paid), idempotency_key = "k")]
async fn checkout(paid: &Arc<AtomicUsize>) -> Result<String, Error> {
    "buy"
}

fn local() -> Model {
    Model::new("ollama", "llama")
}

#[tokio::test]
async fn check_finds_a_misspelt_alias_and_leaves_other_clients_functions_alone() {
    let with = |alias| Client::builder().model(alias, local()).default_model(alias).build().unwrap();
    with("unrelated").check().await.unwrap();
    let error = with("quartermaster").check().await.unwrap_err().to_string();
    assert!(error.contains("function `misspelt_alias`") && error.contains("did you mean `quartermaster`"), "{error}");
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn check_refuses_a_redis_that_may_forget_if_the_client_serves_keyed_effects() {
    let server = crate::tools::redis_server::Server::start();
    let serving = |allow| {
        Rig::with(|builder, _| {
            builder.store(&server.url).store_allow_volatile(allow).function("checkout", Policy::new())
        })
    };
    assert_eq!(serving(false).client.check().await.unwrap_err().kind(), ErrorKind::Config);
    serving(true).client.check().await.unwrap();
}

#[tokio::test]
async fn check_wants_a_store_for_keyed_effects_and_every_alias_once_the_client_is_installed() {
    if !in_own_process(&[]) {
        return;
    }
    let problems = async |client: &Client| client.check().await.err().map(|it| it.to_string()).unwrap_or_default();
    let loaded = || load_config!().unwrap().model("local", local()).default_model("local");
    let found = problems(&loaded().build().unwrap()).await;
    assert!(found.contains("function `checkout`: it has side effects") && !found.contains("misspelt_alias"), "{found}");

    let client = loaded().store("memory").function("checkout", Policy::new().retries(1)).build().unwrap();
    client.install().unwrap();
    let found = problems(&client).await;
    assert!(found.contains("misspelt_alias") && !found.contains("`checkout`") && !found.contains("probed"), "{found}");
}
