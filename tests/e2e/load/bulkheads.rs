use resilience_runtime::testing::Reply;
use resilience_runtime::{ErrorKind, Policy, WhenBusy};
use tokio::time::timeout;

use crate::rig::{Rig, count, ms, secs};

fn narrow() -> Policy {
    Policy::new().name("narrow").max_concurrency(2).max_queue(2)
}

#[tokio::test(start_paused = true)]
async fn a_full_bulkhead_sheds_at_once_serves_in_order_and_spares_other_functions() {
    let rig = Rig::new();
    rig.a.script([Reply::text("slow").after(secs(1))]);
    let (narrow, other) = (narrow(), narrow().name("other").model("b"));
    let (crowd, other) = tokio::join!(rig.many(6, &narrow), rig.ask(&other));
    let took = crowd.iter().map(|result| result.as_ref().map_or_else(|error| error.report(), |answer| &answer.report));
    assert_eq!(took.map(|report| report.duration.as_secs()).collect::<Vec<_>>(), [1, 1, 2, 2, 0, 0]);
    assert_eq!((count(&crowd, "bulkhead_full"), rig.a.peak(), other.unwrap().report.duration), (2, 2, ms(0)));
}

#[tokio::test(start_paused = true)]
async fn a_named_bulkhead_is_shared_and_its_queue_counts_against_the_deadline() {
    let rig = Rig::with(|builder, _| builder.bulkhead("kitchen", 1, 5));
    rig.a.script([Reply::text("slow").after(secs(5))]);
    let first = Policy::new().name("first").bulkhead("kitchen");
    let second = Policy::new().name("second").bulkhead("kitchen").deadline(secs(2));
    let (_, queued) = tokio::join!(rig.ask(&first), rig.ask(&second));
    assert_eq!((queued.unwrap_err().kind(), rig.a.hits()), (ErrorKind::Deadline, 1));
}

#[tokio::test(start_paused = true)]
async fn dropped_calls_free_their_places_and_patient_ones_are_never_shed() {
    let rig = Rig::new();
    rig.a.script([Reply::hang()]);
    timeout(secs(1), rig.many(4, &narrow())).await.unwrap_err();
    rig.a.script([Reply::text("fine").after(ms(100))]);
    assert_eq!(count(&rig.many(4, &narrow()).await, "fine"), 4);
    assert_eq!((count(&rig.many(50, &narrow().when_busy(WhenBusy::Wait)).await, "fine"), rig.a.peak()), (50, 2));
}
