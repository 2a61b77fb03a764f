use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use resilience_policy::ERROR_KINDS;
use resilience_runtime::testing::Reply;
use resilience_runtime::{Error, ErrorKind, Policy};

use super::{pay, using};
use crate::rig::{Rig, once, secs};

#[test]
fn every_kind_has_advice_that_agrees_with_itself_and_quotes_nothing() {
    for &kind in ERROR_KINDS {
        let error = Error::new(kind, "gpt-secret said hello");
        assert!(!error.user_message().contains("secret"), "{kind}");
        assert!(error.retry_in().is_some() || ![429, 503].contains(&error.http_status()), "{kind}");
    }
    let advice = |kind| (Error::new(kind, "").http_status(), Error::new(kind, "").retry_in().is_some());
    assert_eq!(advice(ErrorKind::Shutdown), (503, true));
    assert_eq!(advice(ErrorKind::AwaitingApproval), (202, true));
    assert_eq!(advice(ErrorKind::Interceptor), (403, false));
    assert_eq!(advice(ErrorKind::OverBudget), (402, false));
    assert_eq!(advice(ErrorKind::Auth), (500, false));
    assert_eq!(advice(ErrorKind::Tool), (500, false));
}

#[tokio::test(start_paused = true)]
async fn the_advice_follows_the_providers_hint_and_an_earlier_models_outage() {
    let rig = Rig::new();
    rig.c.script([Reply::status(429).retry_after(secs(20))]);
    let error = rig.ask(&Policy::new().model("c").retries(0)).await.unwrap_err();
    assert_eq!((error.http_status(), error.retry_in()), (429, Some(secs(20))));

    rig.a.script([Reply::status(503)]);
    rig.b.script([Reply::quota()]);
    let error = rig.ask(&once()).await.unwrap_err();
    assert_eq!((error.kind(), error.http_status()), (ErrorKind::Quota, 503));
}

#[tokio::test(start_paused = true)]
async fn a_retry_is_advised_after_a_side_effect_only_if_the_call_has_a_key() {
    let (rig, paid) = (Rig::new(), Arc::new(AtomicUsize::new(0)));
    rig.a.script_fn(using("pay", Reply::status(503)));
    let policy = Policy::new().name("buy").retries(0).exempt("require_idempotency_key", "a test of this case");
    let call = || rig.client.call::<String>("buy").policy(policy.clone()).tool_with::<pay, _>(&paid);
    let unkeyed = call().send().await.unwrap_err();
    assert_eq!((unkeyed.retry_in(), unkeyed.http_status()), (None, 500));
    let keyed = call().idempotency_key("k").send().await.unwrap_err();
    assert_eq!((keyed.retry_in().is_some(), keyed.http_status()), (true, 503));
}
