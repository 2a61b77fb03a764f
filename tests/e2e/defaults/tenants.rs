use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Client, Error, ErrorKind, Model, Policy, llm_call, tool};

use super::{assert_refused, restock, shop};
use crate::process::in_own_process;
use crate::rig::{Rig, ms, once, story};

#[llm_call(client = client)]
async fn greet_on(client: &Client) -> Result<String, Error> {
    "Hi."
}

#[tokio::test]
async fn a_scope_that_was_lost_to_a_spawn_gets_nobodys_receipt() {
    if !in_own_process(&[]) {
        return;
    }
    let (client, fake, orders) = shop();
    client.install().unwrap();
    // Neither a tenant's `client` key nor a scope of the operator's makes the process a strict one.
    client.scope(greet_on(&client.tenant("acme"))).await.unwrap();
    assert_eq!(restock(orders.clone()).await.unwrap(), "receipt 0");

    let hits = fake.hits();
    let lost = client.tenant("acme").scope(async { tokio::spawn(restock(orders.clone())).await }).await;
    assert_refused(lost.unwrap(), "tokio::spawn(client.scope(..))");
    assert_refused(restock(orders.clone()).await, "serves tenants");
    assert_eq!(fake.hits(), hits);

    let kept = tokio::spawn(client.tenant("acme").scope(restock(orders.clone()))).await.unwrap();
    assert_eq!(kept.unwrap(), "receipt 1");
    assert_eq!(client.scope(restock(orders)).await.unwrap(), "receipt 0");
}

#[tokio::test]
async fn in_a_tenants_scope_only_clients_derived_from_the_tenants_are_used() {
    let (client, fake, _) = shop();
    let acme = client.tenant("acme").with_api_key("a", "acme-key").unwrap();
    let namesake = shop().0.tenant("acme").with_api_key("a", "acme-key").unwrap();
    let keyed = |id| client.tenant(id).with_api_key("a", "another").unwrap();
    for stranger in [client.clone(), keyed("globex"), keyed("acme2"), client.tenant("acme"), namesake] {
        assert_refused(acme.scope(greet_on(&stranger)).await, "tenant's scope");
        // Each builder is made outside the scope, and sent inside it.
        assert_refused(acme.scope(stranger.call::<String>("Hi.").send()).await, "tenant's scope");
        assert_refused(acme.scope(stranger.call::<String>("Hi.").stream()).await, "tenant's scope");
        assert_refused(acme.scope(stranger.embed(["Hi."]).send()).await, "tenant's scope");
    }
    assert_refused(acme.tenant("ann").scope(greet_on(&acme)).await, "tenant's scope");
    let spawned = acme.scope(async { tokio::spawn(client.call::<String>("Hi.").send()).await }).await;
    assert_refused(spawned.unwrap(), "tenant's scope");
    assert_eq!(fake.hits(), 0);

    for own in [acme.clone(), acme.tenant("ann"), keyed("acme"), acme.clone().allow_operator_keys()] {
        acme.scope(greet_on(&own)).await.unwrap();
    }
    acme.scope(client.scope(greet_on(&client))).await.unwrap();
    acme.scope(async { client.scope(client.call::<String>("Hi.").send()).await }).await.unwrap();
}

/// Asks the operator's model.
#[tool(read_only)]
async fn consult(#[context] client: &Client) -> Result<String, Error> {
    greet_on(client).await
}

#[llm_call(tools = [consult], context = operator.clone())]
async fn delegate(operator: &Client) -> Result<String, Error> {
    "Ask."
}

#[tokio::test]
async fn a_tool_cannot_leave_its_tenant_either() {
    let (client, ..) = shop();
    assert!(client.tenant("acme").scope(delegate(&client)).await.unwrap().contains("tenant's scope"));
    assert_eq!(client.scope(delegate(&client)).await.unwrap(), "hello");
}

#[tokio::test(start_paused = true)]
async fn a_tenant_with_its_own_key_does_not_fall_back_to_the_operators() {
    let rig = Rig::with(|builder, _| builder.api_key("b", "operator-key"));
    let acme = rig.client.tenant("acme").with_api_key("a", "acme-key").unwrap();
    let ask = async |client: &Client, policy: Policy| client.call::<String>("Hi.").policy(policy).send().await;

    rig.a.script([Reply::text("slow").after(ms(900))]);
    assert_eq!(ask(&acme, once().hedge_after(ms(100))).await.unwrap().value, "slow");
    rig.a.script([Reply::status(500)]);
    let error = ask(&acme.tenant("ann"), once()).await.unwrap_err();
    assert_eq!((error.kind(), story(error.report())), (ErrorKind::Server, vec!["a:server".into(), "b:config".into()]));
    assert!(error.to_string().contains("allow_operator_keys()"), "{error}");
    assert_eq!(rig.b.hits(), 0);

    let with_both = acme.clone().with_api_key("b", "acme-b").unwrap();
    for client in [acme.allow_operator_keys(), rig.client.tenant("keyless"), with_both] {
        assert_eq!(ask(&client, once()).await.unwrap().value, "from b");
    }
    let keys = Vec::from_iter(rig.b.requests().iter().map(|sent| sent.header("authorization").unwrap().to_owned()));
    assert_eq!(keys, ["Bearer operator-key", "Bearer operator-key", "Bearer acme-b"]);
}

#[tokio::test(start_paused = true)]
async fn it_does_fall_back_to_a_local_server_that_takes_no_key() {
    let local = FakeModel::new([Reply::text("local")]);
    let rig = Rig::with(|builder, _| builder.model("b", Model::new("llamacpp", "m")).fake("b", &local));
    rig.a.script([Reply::status(500)]);
    let acme = rig.client.tenant("acme").with_api_key("a", "acme-key").unwrap();
    assert_eq!(acme.call::<String>("Hi.").policy(once()).send().await.unwrap().value, "local");
}

#[llm_call(client = client, name = "receipt", idempotency_key = "ticket 1")]
async fn receipt_on(client: Client) -> Result<String, Error> {
    "My usual."
}

#[tokio::test]
async fn a_spawned_call_that_names_the_operators_client_gets_nobodys_receipt() {
    let rig = Rig::new();
    let lost = rig.client.tenant("acme").scope(async { tokio::spawn(receipt_on(rig.client.clone())).await }).await;
    assert_refused(lost.unwrap(), "tenant.scope(..)");
    assert_eq!(rig.a.hits(), 0);
    assert!(rig.client.scope(receipt_on(rig.client.clone())).await.is_ok() && greet_on(&rig.client).await.is_ok());
}
