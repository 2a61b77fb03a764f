use std::sync::Arc;

use futures_util::future::join_all;
use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{
    Answer, Client, Error, ErrorKind, Model, Policy, Rules, Source, TenantLimits, llm_call, tool,
};
use tokio::time::sleep;

use super::using;
use crate::process::in_own_process;
use crate::rig::{Rig, count, secs};

#[llm_call(client = client, model = "a", retries = 0)]
async fn ask(client: &Client) -> Result<Answer<String>, Error> {
    "hello"
}

#[tokio::test(start_paused = true)]
async fn a_busy_tenant_and_its_users_fill_their_own_places_and_nobody_elses() {
    let rig = Rig::new();
    rig.a.script([Reply::text("ok").after(secs(1))]);
    let limited = |id| rig.client.tenant(id).with_limits(TenantLimits::new().max_concurrency(2).max_queue(1)).unwrap();
    let noisy = join_all((0..10).map(async |user| ask(&limited("noisy").tenant(user)).await));
    let (noisy, quiet) = tokio::join!(noisy, async { ask(&limited("quiet")).await });
    assert_eq!((count(&noisy, "ok"), count(&noisy, "bulkhead_full"), rig.a.peak()), (3, 7, 3));
    assert!(quiet.unwrap().report.waits.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_tenants_rates_outlast_many_other_tenants_and_refill() {
    let rig = Rig::new();
    rig.a.script([Reply::text("ok").usage(100, 50)]);
    for limits in [TenantLimits::new().calls_per_minute(1), TenantLimits::new().tokens_per_minute(100)] {
        let tenant = |id: u32| rig.client.tenant(id).with_limits(limits).unwrap();
        ask(&tenant(0)).await.unwrap();
        for other in 1..600 {
            ask(&tenant(other)).await.unwrap();
        }
        let error = ask(&tenant(0)).await.unwrap_err();
        assert_eq!((error.kind(), error.http_status()), (ErrorKind::RateLimited, 429));
        sleep(error.retry_in().unwrap() + secs(1)).await;
        ask(&tenant(0)).await.unwrap();
    }
}

/// Asks another model.
#[tool(read_only)]
async fn consult(#[context] client: &Client) -> Result<String, Error> {
    Ok(client.call("help").policy(Policy::new().model("b")).send().await?.value)
}

#[tokio::test(start_paused = true)]
async fn a_nested_call_needs_no_second_place() {
    // Its tool runs in a tenant's scope, which binds the whole process.
    if !in_own_process(&[]) {
        return;
    }
    let rig = Rig::new();
    rig.a.script_fn(using("consult", Reply::text("done")));
    let tenant = rig.client.tenant("acme").with_limits(TenantLimits::new().max_concurrency(1)).unwrap();
    tenant.call::<String>("hi").tool_with::<consult, _>(&Arc::new(tenant.clone())).send().await.unwrap();
    assert_eq!(rig.hits(), [2, 1, 0]);
}

#[tokio::test]
async fn a_tenants_address_gets_its_own_key_and_nothing_of_the_operators() {
    if !in_own_process(&[("OPENAI_API_KEY", "operator-variable"), ("OPENAI_ORG_ID", "operator-org")]) {
        return;
    }
    let (ours, theirs) = (FakeModel::new([Reply::text("ours")]), FakeModel::new([Reply::text("theirs")]));
    let (our_server, their_server) = (ours.listen().await.unwrap(), theirs.listen().await.unwrap());
    let at = |url: String| Model::new("openai", "m").chat_api().base_url(url);
    let operators = at(our_server.base_url()).api_key("operator-code").header("x-gateway", "operator-header");
    let settings = Client::builder().model("a", operators);
    let client = settings.clone().build().unwrap();
    let own = at(their_server.base_url());
    for (alias, refused) in
        [("a", own.clone()), ("a", own.clone().api_key_env("OPENAI_API_KEY")), ("z", own.clone().api_key("k"))]
    {
        assert_eq!(client.tenant("acme").with_model(alias, refused).unwrap_err().kind(), ErrorKind::Config);
    }
    let tenant = client.tenant("acme").with_model("a", own.api_key("their-key")).unwrap();
    let answer = ask(&tenant).await.unwrap();
    assert!(answer.value == "theirs" && answer.report.attempts[0].tenant_key);
    assert_eq!(ask(&client.tenant("other")).await.unwrap().value, "ours");
    let request = &theirs.requests()[0];
    assert_eq!(request.header("authorization"), Some("Bearer their-key"));
    assert_eq!((request.header("x-gateway"), request.header("openai-organization")), (None, None));

    let moved = settings.model("a", Model::new("compatible", "m").base_url(our_server.base_url()).api_key("new"));
    client.reload(moved.rules(Rules::new().allowed_providers(["compatible"]))).unwrap();
    assert_eq!(ask(&tenant).await.unwrap_err().kind(), ErrorKind::Config);
}

#[tokio::test(start_paused = true)]
async fn a_tenants_model_without_a_key_runs_on_the_operators_account() {
    let rig = Rig::with(|builder, _| builder.api_key("a", "operator"));
    let tenant = rig.client.tenant("premium").with_model("a", Model::new("openai", "larger").chat_api()).unwrap();
    assert!(!ask(&tenant).await.unwrap().report.attempts[0].tenant_key);
    let request = &rig.a.requests()[0];
    assert_eq!(
        (request.json()["model"].as_str(), request.header("authorization")),
        (Some("larger"), Some("Bearer operator"))
    );
}

#[tokio::test(start_paused = true)]
async fn a_full_memory_store_refuses_new_keys_and_forgets_no_journal() {
    let rig = Rig::with(|builder, _| builder.store_memory_bytes(10_000).store_retention(secs(60)));
    let call = |key: u32| rig.client.call::<String>("hi").policy(Policy::new().name("f")).idempotency_key(key).send();
    let mut kept = 0;
    while call(kept).await.is_ok() {
        kept += 1;
        assert!(kept < 30);
    }
    assert!(kept > 5 && call(100).await.unwrap_err().kind() == ErrorKind::Store);
    for key in 0..kept {
        assert_eq!(call(key).await.unwrap().report.source, Source::Replay);
    }
    sleep(secs(120)).await;
    call(100).await.unwrap();
}

#[tokio::test]
async fn a_tenants_model_without_a_key_goes_through_the_operators_gateway() {
    let gateway = FakeModel::new([Reply::text("ok")]);
    let server = gateway.listen().await.unwrap();
    let operators = Model::new("compatible", "small").base_url(server.base_url()).api_key("operator");
    let client = Client::builder().model("a", operators.header("x-team", "support")).build().unwrap();
    let larger = Model::new("compatible", "larger").header("X-Team", "another");
    let answer = ask(&client.tenant("premium").with_model("a", larger).unwrap()).await.unwrap();
    let request = &gateway.requests()[0];
    assert!(!answer.report.attempts[0].tenant_key && request.json()["model"] == "larger");
    assert_eq!((request.header("authorization"), request.header("x-team")), (Some("Bearer operator"), Some("support")));
}
