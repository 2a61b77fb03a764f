use std::sync::{Arc, Mutex};

use resilience_runtime::testing::Reply;
use resilience_runtime::{
    AlertKind, Attachment, Budget, Client, ClientBuilder, Error, ErrorKind, Model, Period, Policy, Price, Prompt,
    ToolError, WhenBusy, llm_call, tool,
};
use tokio::time::{sleep, timeout};

use crate::rig::{Rig, count, ms, secs, story};

/// Each request to `a` reserves 1.00 and costs 0.70, of 10.00 a month for each tenant.
fn budgeted(adjust: impl FnOnce(ClientBuilder, Model) -> ClientBuilder) -> Rig {
    let rig = Rig::with(|builder, a| {
        let a = a.price(Price::per_million(0.0, 100_000.0));
        adjust(builder.model("a", a.clone()).budget("team", Budget::new(10.0, Period::Month).per_tenant()), a)
    });
    rig.a.script([fine()]);
    rig
}

fn fine() -> Reply {
    Reply::text("fine").usage(11, 7).after(ms(100))
}

fn team() -> Policy {
    Policy::new().budget("team").max_tokens(10)
}

async fn figures(client: &Client) -> (f64, f64) {
    let spending = client.spending("team").await.unwrap();
    (spending.spent, spending.held)
}

#[tokio::test(start_paused = true)]
async fn a_crowd_cannot_pass_the_limit_and_each_alert_comes_once() {
    let alerts = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&alerts);
    let rig = budgeted(|builder, _| builder.on_alert(move |alert| seen.lock().unwrap().push(alert.kind)));
    let results = rig.many(50, &team()).await;
    assert_eq!((count(&results, "fine"), count(&results, "over_budget")), (10, 40));
    assert_eq!(figures(&rig.client).await, (7.0, 0.0));
    // What is only held can be waited out.
    assert_eq!(count(&rig.many(50, &team().when_busy(WhenBusy::Wait)).await, "fine"), 3);
    assert_eq!(figures(&rig.client).await, (9.1, 0.0));
    rig.client.flush_hooks().await;
    assert_eq!(*alerts.lock().unwrap(), [AlertKind::BudgetLow, AlertKind::BudgetSpent]);
    sleep(secs(32 * 24 * 3600)).await;
    assert_eq!(rig.value(&team()).await, "fine");
}

#[tokio::test(start_paused = true)]
async fn an_unknown_cost_is_charged_as_reserved_and_a_refusal_is_free() {
    for (reply, charged) in [
        (Reply::status(400), 0.0),
        (Reply::status(503), 0.0),
        (Reply::status(308), 0.0),
        (Reply::raw(200, "application/json", r#"{"error": {"message": "Rate limit exceeded", "code": 429}}"#), 0.0),
        (Reply::text("half of it").fail_midway(), 1.0),
        (Reply::status(504), 1.0),
        (Reply::hang(), 1.0),
        (Reply::text("half of it").cut(), 1.0),
        (Reply::text("on and on").gap(ms(10)).endless(), 1.0),
    ] {
        let rig = budgeted(|builder, _| builder);
        rig.a.script([reply]);
        _ = timeout(secs(1), rig.ask(&team().retries(0))).await;
        assert_eq!(figures(&rig.client).await, (charged, 0.0));
    }
}

#[tokio::test]
async fn a_request_that_never_connected_is_free() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let model =
        Model::new("compatible", "m").base_url(format!("http://{closed}/v1")).price(Price::per_million(1.0, 1.0));
    let rig = budgeted(|builder, _| builder.model("a", model));
    assert_eq!(rig.ask(&team().retries(0)).await.unwrap_err().kind(), ErrorKind::Connection);
    assert_eq!(figures(&rig.client).await, (0.0, 0.0));
}

#[tokio::test(start_paused = true)]
async fn a_cheaper_model_answers_when_the_first_does_not_fit() {
    let rig = budgeted(|builder, a| builder.model("cheap", a.price(Price::per_million(0.0, 1.0))));
    let answer = rig.ask(&team().max_tokens(101).fallback(["cheap"])).await.unwrap();
    assert_eq!(story(&answer.report), ["a:over_budget", "cheap:ok"]);
}

#[tokio::test(start_paused = true)]
async fn tenants_spend_apart_and_one_can_have_its_own_limit() {
    let rig = budgeted(|builder, _| builder);
    let (acme, other) = (rig.client.tenant("acme"), rig.client.tenant("other"));
    let ask =
        async |client: &Client| client.call::<String>("hello").policy(team()).send().await.map_err(|it| it.kind());
    acme.set_budget_limit("team", Some(1.5)).await.unwrap();
    ask(&acme.tenant("ann")).await.unwrap();
    assert_eq!(ask(&acme).await.unwrap_err(), ErrorKind::OverBudget);
    assert_eq!([figures(&other).await, figures(&rig.client).await], [(0.0, 0.0); 2]);
    assert_eq!(acme.tenant("ann").set_budget_limit("team", Some(99.0)).await.unwrap_err().kind(), ErrorKind::Config);
    acme.set_budget_limit("team", None).await.unwrap();
    ask(&acme).await.unwrap();
}

#[tool(read_only)]
async fn ask_again() -> Result<String, ToolError> {
    Ok(inner().await.unwrap_or_else(|error| error.kind().to_string()))
}

#[llm_call(max_tokens = 10)]
async fn inner() -> Result<String, Error> {
    "inner"
}

#[llm_call(max_tokens = 10, tools = [ask_again])]
async fn outer() -> Result<String, Error> {
    "outer"
}

#[tokio::test(start_paused = true)]
async fn max_cost_covers_steps_and_the_calls_inside_tools() {
    for (max_cost, outcome, requests) in [(2.4, Ok("fine".to_owned()), 3), (2.3, Err(ErrorKind::OverBudget), 2)] {
        let rig = budgeted(|builder, _| builder.defaults(Policy::new().max_cost(max_cost)));
        rig.a.script([Reply::tool_call("ask_again", serde_json::json!({})).usage(11, 7), fine()]);
        assert_eq!((rig.client.scope(outer()).await.map_err(|error| error.kind()), rig.a.hits()), (outcome, requests));
    }
}

#[tokio::test(start_paused = true)]
async fn patient_calls_wait_for_the_part_of_max_cost_that_is_only_held() {
    #[tool(read_only)]
    async fn ask_many() -> Result<String, ToolError> {
        futures_util::future::join_all((0..20).map(|_| inner())).await;
        Ok("done".to_owned())
    }
    #[llm_call(max_tokens = 10, tools = [ask_many])]
    async fn fan_out() -> Result<String, Error> {
        "outer"
    }

    let rig = budgeted(|builder, _| builder.defaults(Policy::new().max_cost(5.0).when_busy(WhenBusy::Wait)));
    rig.a.script([Reply::tool_call("ask_many", serde_json::json!({})).usage(11, 1), fine().usage(11, 1)]);
    rig.client.scope(fan_out()).await.unwrap();
    assert_eq!(rig.a.hits(), 22);
}

#[tokio::test(start_paused = true)]
async fn the_worst_case_is_that_of_the_request_as_it_is_sent() {
    let rig = budgeted(|builder, a| {
        let searching = a.clone().body_field("web_search_options", serde_json::json!({}));
        let priced_by_input = a.clone().price(Price::per_million(100.0, 0.0));
        builder.model("many", a.body_field("n", 11)).model("searching", searching).model("a", priced_by_input)
    });
    let kind = async |prompt: Prompt, policy: Policy| {
        rig.client.call::<String>(prompt).policy(policy).send().await.err().map(|it| it.kind())
    };
    let with = |bytes: &[u8]| {
        Prompt::new().user("Read this.").attach(Attachment::new([bytes, &[0; 500_000]].concat()).unwrap())
    };
    assert_eq!(kind("hello".into(), team().model("many")).await, Some(ErrorKind::OverBudget));
    assert_eq!(kind("hello".into(), team().model("searching")).await, Some(ErrorKind::Config));
    assert_eq!(kind("語".repeat(40_000).into(), team()).await, Some(ErrorKind::OverBudget));
    assert_eq!(kind(with(b"\x89PNG\r\n\x1a\n"), team()).await, None);
    assert_eq!(kind(with(b"%PDF-"), team()).await, Some(ErrorKind::Config));
    assert_eq!(kind(with(b"%PDF-"), team().max_input_tokens(200_000)).await, Some(ErrorKind::OverBudget));
    assert_eq!(kind(with(b"%PDF-"), team().max_input_tokens(20_000)).await, None);
}

#[tokio::test(start_paused = true)]
async fn a_cost_that_cannot_be_bounded_is_refused_before_any_request() {
    let rig = budgeted(|builder, _| builder);
    for (policy, words) in [
        (Policy::new().budget("team"), "needs `max_tokens`"),
        (team().fallback(["b"]), "`b` has none"),
        (team().budget("taem"), "did you mean `team`"),
    ] {
        let error = rig.ask(&policy).await.unwrap_err();
        assert!(error.kind() == ErrorKind::Config && error.to_string().contains(words), "{error}");
    }
    assert_eq!(rig.hits(), [0; 3]);
}

#[tokio::test]
async fn spending_outlasts_its_client_and_a_store_that_is_down_stops_the_call() {
    let folder = tempfile::tempdir().unwrap();
    let on = |path: &std::path::Path| budgeted(|builder, _| builder.store(format!("sqlite://{}", path.display())));
    let file = folder.path().join("store.db");
    on(&file).value(&team()).await;
    assert_eq!(figures(&on(&file).client).await, (0.7, 0.0));
    let broken = on(folder.path());
    assert_eq!((broken.ask(&team()).await.unwrap_err().kind(), broken.a.hits()), (ErrorKind::Store, 0));
}

/// That this compiles shows that the macro has the price list too.
#[cfg(feature = "prices")]
#[llm_call(model = "openai/gpt-4o-mini", max_tokens = 10_000, max_cost = 0.001)]
async fn dear() -> Result<String, Error> {
    "hello"
}

#[cfg(feature = "prices")]
#[tokio::test]
async fn listed_prices_bound_a_call() {
    let fake = resilience_runtime::testing::FakeModel::new([fine()]);
    let server = fake.listen().await.unwrap();
    let model = Model::new("openai", "gpt-4o-mini").base_url(server.base_url()).api_key("test");
    let client = Client::builder().model("openai/gpt-4o-mini", model).build().unwrap();
    assert_eq!((client.scope(dear()).await.unwrap_err().kind(), fake.hits()), (ErrorKind::OverBudget, 0));
}

#[tokio::test(start_paused = true)]
async fn a_request_whose_key_never_came_is_free() {
    let fails = resilience_runtime::ApiKey::from_fn(|| async { Err::<String, _>("the token service is down") });
    let hangs = resilience_runtime::ApiKey::from_fn(std::future::pending::<Result<String, String>>);
    for key in [fails, hangs] {
        let rig = budgeted(|builder, a| builder.model("a", a.api_key(key)));
        assert_eq!(count(&rig.many(5, &team()).await, "fine"), 0);
        assert_eq!((figures(&rig.client).await, rig.a.hits()), ((0.0, 0.0), 0));
    }
}

#[tokio::test]
async fn a_request_is_free_until_its_connection_is_made() {
    // It never answers, so a TLS handshake hangs, while a plain request is sent.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for (scheme, charged) in [("https", 0.0), ("http", 1.0)] {
        let address = format!("{scheme}://{}/v1", silent.local_addr().unwrap());
        let model = Model::new("compatible", "m").base_url(address).price(Price::per_million(0.0, 100_000.0));
        let rig = budgeted(|builder, _| builder.model("a", model));
        assert!(timeout(secs(1), rig.ask(&team())).await.is_err());
        assert_eq!(figures(&rig.client).await, (charged, 0.0));
    }
}

#[tokio::test(start_paused = true)]
async fn max_cost_covers_the_calls_that_a_tool_spawns() {
    #[tool(read_only)]
    async fn spawn_some() -> Result<String, ToolError> {
        let client = CLIENT.get().unwrap();
        futures_util::future::join_all((0..20).map(|_| tokio::spawn(client.scope(inner())))).await;
        Ok("done".to_owned())
    }
    #[llm_call(max_tokens = 10, tools = [spawn_some])]
    async fn spawning() -> Result<String, Error> {
        "outer"
    }
    static CLIENT: std::sync::OnceLock<Client> = std::sync::OnceLock::new();

    let rig = budgeted(|builder, _| builder.defaults(Policy::new().max_cost(5.0)));
    rig.a.script([Reply::tool_call("spawn_some", serde_json::json!({})).usage(11, 7), fine()]);
    CLIENT.get_or_init(|| rig.client.clone()).scope(spawning()).await.unwrap();
    assert_eq!(rig.a.hits(), 1 + 4 + 1);
}
