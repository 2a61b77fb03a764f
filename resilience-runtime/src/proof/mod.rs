//! Seeded proofs of the runtime as a whole, on paused time. `docs/simulation.md` says what they check.

/// Fails a check, with a message.
macro_rules! ensure {
    ($holds:expr, $($message:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($message)+));
        }
    };
}

mod approvals;
mod crash;
mod fuse;
mod hazard;
mod seeds;
mod shop;
mod simulation;
mod traffic;

use std::time::Duration;

use crate::Model;

/// The error says which promise was broken, and how.
type Checked<T = ()> = Result<T, String>;

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Runs `work` on one thread and a paused clock, with the runtime's jitter seeded.
fn repeatably<T>(seed: u64, work: impl Future<Output = T>) -> T {
    fastrand::seed(seed);
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(work)
}

fn model_of_any_protocol(rng: &mut fastrand::Rng, name: &str) -> Model {
    match rng.u8(..4) {
        0 => Model::new("openai", name).chat_api(),
        1 => Model::new("openai", name).responses_api(),
        2 => Model::new("anthropic", name),
        _ => Model::new("gemini", name),
    }
}
