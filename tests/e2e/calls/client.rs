use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{ApiKey, Client, ClientBuilder, Error, ErrorKind, Model, Policy, Rules, llm_call};

use crate::process::in_own_process;
use crate::rig::{Rig, ms, secs, story};

#[llm_call]
async fn greet() -> Result<String, Error> {
    "hello"
}

#[llm_call(client = client)]
async fn greet_with(client: &Client) -> Result<String, Error> {
    "hello"
}

fn answering(text: &str) -> Client {
    Client::builder().model("a", &FakeModel::new([Reply::text(text)])).default_model("a").build().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_takes_the_nearest_client() {
    let server = FakeModel::new([Reply::text("file")]).listen().await.unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    let text = format!(
        "\u{feff}default = 'a'\r\n[models.a]\r\nprovider = 'OpenAI'\r\nname = 'm'\r\nbase_url = '{}'\r\n",
        server.base_url()
    );
    std::fs::write(&file, text).unwrap();
    if in_own_process(&[("RESILIENCE_CONFIG", file.path().to_str().unwrap())]) {
        assert_eq!(greet().await.unwrap(), "file");
        answering("installed").install().unwrap();
        assert_eq!(greet().await.unwrap(), "installed");
        assert_eq!(answering("second").install().unwrap_err().kind(), ErrorKind::Config);
        let scoped = answering("scoped");
        assert_eq!(scoped.scope(greet()).await.unwrap(), "scoped");
        assert_eq!(scoped.scope(greet_with(&answering("named"))).await.unwrap(), "named");

        Client::forbid_default();
        assert_eq!(scoped.scope(greet()).await.unwrap(), "scoped");
        let lost = scoped.scope(async { tokio::spawn(greet()).await }).await.unwrap().unwrap_err();
        assert!(lost.to_string().contains("greet") && lost.to_string().contains("tokio::spawn"), "{lost}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn variables_alone_are_enough() {
    let server = FakeModel::new([Reply::text("from the environment")]).listen().await.unwrap();
    let url = server.base_url().to_string();
    if in_own_process(&[("RESILIENCE_MODEL", "openai/m"), ("OPENAI_BASE_URL", &url)]) {
        assert_eq!(greet().await.unwrap(), "from the environment");
    }
}

#[tokio::test]
async fn with_nothing_set_the_error_says_what_to_set() {
    if in_own_process(&[]) {
        assert!(greet().await.unwrap_err().to_string().contains("RESILIENCE_MODEL"));
        let client = Client::builder().model("a", Model::new("anthropic", "m")).model("b", Model::new("groq", "m"));
        let error = client.build().unwrap().check().await.unwrap_err().to_string();
        assert!(error.contains("ANTHROPIC_API_KEY") && error.contains("GROQ_API_KEY"), "{error}");
    }
}

#[test]
fn a_bad_file_is_named_with_its_line() {
    let error = ClientBuilder::from_toml("[breaker]\ncool_down = '1s'\n").unwrap_err().to_string();
    assert!(error.contains("resilience.toml:2") && error.contains("cooldown"), "{error}");
    assert!(ClientBuilder::from_file("no/such.toml").unwrap_err().to_string().contains("no/such.toml"));
}

#[tokio::test]
async fn checks_and_rules_bind_builder_calls_too() {
    let rig = Rig::with(|builder, _| builder.rules(Rules::new().max_deadline(secs(30))));
    let refusal = async |policy| rig.ask(&policy).await.unwrap_err().to_string();
    assert!(refusal(Policy::new().deadline(secs(31))).await.contains("max_deadline"));
    assert!(refusal(Policy::new().fallback(["bb"])).await.contains("`b`"));
    assert!(refusal(Policy::new().timeout_idle(ms(0))).await.contains("zero"));
    assert!(refusal(Policy::new().deadline(std::time::Duration::MAX)).await.starts_with("config"));
    assert_eq!(rig.value(&Policy::new().deadline(secs(31)).exempt("max_deadline", "a nightly report")).await, "from a");
}

#[llm_call(fallback = ["nonesuch"], validate = |text| -> Result<(), String> { text.parse::<String>().map(drop).map_err(|never| match never {}) })]
async fn greet_with_a_spare() -> Result<String, Error> {
    "hello"
}

#[tokio::test]
async fn a_fallback_that_does_not_exist_is_passed_over_but_satisfies_no_rule() {
    assert_eq!(answering("fine").scope(greet_with_a_spare()).await.unwrap(), "fine");
    let strict = Rig::with(|builder, _| builder.rules(Rules::new().require_fallback()));
    assert!(strict.client.scope(greet_with_a_spare()).await.unwrap_err().to_string().contains("require_fallback"));
}

#[tokio::test]
async fn code_adds_to_a_files_tables_and_the_check_holds_the_defaults_to_the_rules() {
    let file = "[defaults]\nsystem = 'Be brief.'\n[rules]\nmax_deadline = '1m'\n";
    let fake = FakeModel::new([Reply::text("fine")]);
    let builder = ClientBuilder::from_toml(file).unwrap().model("a", &fake).default_model("a");
    let builder = builder.rules(Rules::new().max_attempts(20)).defaults(Policy::new().retries(1));
    builder.clone().build().unwrap().scope(greet()).await.unwrap();
    assert!(fake.requests()[0].body().contains("Be brief."));
    let too_patient = builder.defaults(Policy::new().deadline(secs(300))).build().unwrap();
    assert!(too_patient.check().await.unwrap_err().to_string().contains("max_deadline"));
}

#[tokio::test]
async fn a_tenants_key_serves_each_name_of_its_model_and_the_tenants_below_it() {
    let rig = Rig::new();
    let tenant = rig.client.tenant("acme").with_api_key("OpenAI/a", "theirs").unwrap();
    tenant.tenant("ann").scope(greet()).await.unwrap();
    assert_eq!(rig.a.requests()[0].header("authorization"), Some("Bearer theirs"));
}

#[tokio::test(start_paused = true)]
async fn a_key_that_expires_is_fetched_for_each_attempt_and_kept_out_of_errors() {
    let fetches = Arc::new(AtomicU32::new(0));
    let key = ApiKey::from_fn(move || {
        let number = fetches.fetch_add(1, Ordering::Relaxed);
        async move { if number == 0 { Err("the vault is down") } else { Ok(format!("token-{number}\n")) } }
    });
    let rig = Rig::with(|builder, _| builder.api_key("a", key));
    rig.a.script([Reply::raw(500, "text/plain", "token-1 is no good"), Reply::text("fine")]);
    let report = rig.ask(&Policy::new()).await.unwrap().report;
    assert_eq!(story(&report), ["a:connection", "a:server", "a:ok"]);
    assert_eq!(rig.a.requests()[1].header("authorization"), Some("Bearer token-2"));
    assert!(!format!("{report:?}").contains("token-1"));
}
