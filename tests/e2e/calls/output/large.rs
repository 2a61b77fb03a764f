//! Answers that are too long to be read on the call's own task.

use std::sync::{Barrier, LazyLock};
use std::time::Duration;

use resilience_runtime::testing::Reply;
use resilience_runtime::{ErrorKind, Policy};
use serde::{Deserialize, Deserializer};

use crate::rig::Rig;

#[tokio::test(start_paused = true)]
async fn a_long_answer_is_read_while_the_paused_clock_stands_still() {
    let rig = Rig::new();
    let numbers: Vec<u32> = (0..20_000).collect();
    rig.a.script([Reply::text(format!("```json\n{numbers:?}\n```"))]);
    let started = tokio::time::Instant::now();
    assert_eq!(rig.client.call::<Vec<u32>>("Count.").send().await.unwrap().value, numbers);
    assert_eq!(started.elapsed(), Duration::ZERO);
}

/// Met once when reading has begun, and once more to let it end.
static READING: LazyLock<Barrier> = LazyLock::new(|| Barrier::new(2));

#[derive(Debug, schemars::JsonSchema)]
struct Slow {
    #[expect(dead_code)]
    id: u8,
}

// An unknown key makes the reader ask serde whether it is an alias, which is where this blocks.
impl<'de> Deserialize<'de> for Slow {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        serde_json::Value::deserialize(deserializer)?;
        READING.wait();
        READING.wait();
        Ok(Self { id: 0 })
    }
}

#[tokio::test(start_paused = true)]
async fn the_deadline_ends_a_call_whose_answer_is_still_being_read() {
    let rig = Rig::new();
    rig.a.script([Reply::text(format!(r#"{{"id": 1, "more": "{}"}}"#, "x".repeat(20_000)))]);
    let call = rig.client.call::<Slow>("Go.").policy(Policy::new().deadline(Duration::from_secs(5))).send();
    // This runs on the runtime's one thread, so it gets its turn only if reading does not.
    let pass_deadline = async {
        tokio::task::spawn_blocking(|| READING.wait()).await.unwrap();
        tokio::time::advance(Duration::from_secs(6)).await;
    };
    let (outcome, ()) = tokio::join!(call, pass_deadline);
    READING.wait();
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Deadline);
}
