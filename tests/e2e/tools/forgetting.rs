//! Keys that are forgotten on purpose.

use std::sync::Arc;

use resilience_runtime::testing::Reply;
use resilience_runtime::{Client, Decision, ErrorKind, Settlement, Source};

use super::approvals::{refunds, support};
use super::{restock, rig, wanting};
use crate::rig::{Rig, secs};

async fn refusal(client: &Client, name: &str, key: &str) -> String {
    let error = client.forget(name, key).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidRequest);
    error.to_string()
}

pub(crate) async fn a_forgotten_key_starts_afresh_for_its_tenant_alone(rig: Rig) {
    let (shop, tenant) = (Arc::default(), rig.client.tenant("acme"));
    rig.a.script_fn(wanting("post", "eggs"));
    for client in [&rig.client, &tenant] {
        assert!(!client.forget("restock", 7).await.unwrap());
        restock(client, &shop, "7", "eggs").await.unwrap();
    }
    assert!(!tenant.forget("another", 7).await.unwrap());
    assert!(tenant.forget("restock", 7).await.unwrap());
    assert!(!tenant.forget("restock", 7).await.unwrap());
    assert_eq!(restock(&rig.client, &shop, "7", "eggs").await.unwrap().report.source, Source::Replay);
    restock(&tenant, &shop, "7", "other words").await.unwrap();
    assert_eq!(shop.items().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_forgotten_key_starts_afresh() {
    a_forgotten_key_starts_afresh_for_its_tenant_alone(rig()).await;
}

#[tokio::test(start_paused = true)]
async fn a_key_is_kept_while_its_call_runs_or_is_in_doubt() {
    let (rig, shop) = (rig(), Arc::default());
    rig.a.script_fn(wanting("post", "slow"));
    let meanwhile = async {
        tokio::time::sleep(secs(1)).await;
        refusal(&rig.client, "restock", "slow").await
    };
    let (answer, message) = tokio::join!(restock(&rig.client, &shop, "slow", "eggs"), meanwhile);
    assert!(answer.is_ok() && message.contains("at work"), "{message}");

    rig.a.script_fn(wanting("post", "lost"));
    restock(&rig.client, &shop, "lost", "eggs").await.unwrap_err();
    assert!(refusal(&rig.client, "restock", "lost").await.contains("in doubt"));
    let [doubt] = &rig.client.in_doubt().await.unwrap()[..] else { panic!() };
    rig.client.settle(doubt, Settlement::DidNotHappen).await.unwrap();
    assert!(rig.client.forget("restock", "lost").await.unwrap());
    rig.a.script([Reply::text("afresh")]);
    assert_eq!(restock(&rig.client, &shop, "lost", "other words").await.unwrap().value, "afresh");
}

#[tokio::test(start_paused = true)]
async fn a_key_is_kept_until_its_request_for_approval_is_decided_or_expires() {
    let (rig, shop) = (rig(), Arc::default());
    rig.a.script_fn(refunds(&[("o1", 250)]));
    for key in ["decided", "expired"] {
        support(&rig.client, &shop, key).await.unwrap_err();
        assert!(refusal(&rig.client, "support", key).await.contains("approval"));
    }
    let waiting = rig.client.approvals().await.unwrap();
    let approval = waiting.iter().find(|approval| approval.key == "decided").unwrap();
    rig.client.decide(&approval.id, Decision::approve("ann")).await.unwrap();
    assert!(rig.client.forget("support", "decided").await.unwrap());
    // The approval went with the journal.
    assert_eq!(support(&rig.client, &shop, "decided").await.unwrap_err().kind(), ErrorKind::AwaitingApproval);

    tokio::time::sleep(secs(8 * 24 * 60 * 60)).await;
    assert!(rig.client.forget("support", "expired").await.unwrap());
    assert!(shop.items().is_empty());
}
