use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use resilience_runtime::testing::Reply;
use resilience_runtime::{Client, Error, ErrorKind, Policy, tool};
use tokio::time::{Instant, sleep, timeout};

use super::{pay, reporting_rig, using};
use crate::rig::{Rig, ms, secs};

/// Asks another model, after a while.
#[tool(read_only)]
async fn consult(#[context] client: &Client) -> Result<String, Error> {
    sleep(secs(1)).await;
    Ok(client.call("help").policy(Policy::new().model("b")).send().await?.value)
}

#[tokio::test(start_paused = true)]
async fn running_calls_end_with_their_nested_calls_and_new_ones_are_refused() {
    let rig = Rig::new();
    rig.a.script_fn(using("consult", Reply::text("done")));
    let judge = |_: &String| {
        let judging = rig.client.call::<String>("judge").policy(Policy::new().model("c"));
        async { judging.send().await.map(drop) }
    };
    let running = rig.client.call::<String>("hi").tool_with::<consult, _>(&Arc::new(rig.client.clone()));
    let late = async {
        sleep(ms(200)).await;
        rig.client.label("who", "late").call::<String>("hi").degrade(|_| "sorry".into()).send().await
    };
    let stopping = async {
        sleep(ms(100)).await;
        rig.client.shutdown(secs(10)).await
    };
    let (running, late, unfinished) = tokio::join!(running.validate_async(judge).send(), late, stopping);
    assert_eq!(running.unwrap().value, "done");
    let late = late.unwrap_err();
    assert_eq!((late.kind(), late.report().labels["who"].as_str()), (ErrorKind::Shutdown, "late"));
    assert!(unfinished.is_empty(), "{unfinished}");
    assert_eq!(rig.hits(), [2, 1, 1]);
}

#[tokio::test(start_paused = true)]
async fn an_effect_whose_caller_has_gone_ends_and_is_journalled() {
    let (rig, paid) = (Rig::new(), Arc::new(AtomicUsize::new(0)));
    rig.a.script_fn(using("pay", Reply::text("done")));
    let call = rig.client.call::<String>("buy").policy(Policy::new().name("buy")).tool_with::<pay, _>(&paid);
    timeout(ms(500), call.idempotency_key("k").send()).await.unwrap_err();
    let early = rig.client.shutdown(ms(100)).await;
    assert_eq!((early.calls, early.tasks, paid.load(SeqCst)), (0, 1, 0));
    assert!(rig.client.shutdown(std::time::Duration::MAX).await.is_empty());
    assert_eq!(paid.load(SeqCst), 1);
    assert!(rig.client.in_doubt().await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn it_returns_in_time_and_counts_what_is_left() {
    let rig = Rig::new();
    rig.a.script([Reply::text("a long answer").stall()]);
    let _stream = rig.client.call::<String>("hi").stream().await.unwrap();
    let began = Instant::now();
    assert_eq!(rig.client.shutdown(secs(2)).await.calls, 1);
    assert!(began.elapsed() <= secs(2));
}

#[tokio::test]
async fn the_hooks_have_every_report_when_it_returns() {
    let (rig, reports) = reporting_rig();
    rig.many(50, &Policy::new()).await;
    assert!(rig.client.shutdown(secs(60)).await.is_empty());
    assert_eq!(reports.lock().unwrap().len(), 50);
}
