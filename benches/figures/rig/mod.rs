//! What the benchmarks share.

pub mod canned;
pub mod child;
mod figures;
pub mod fleet;
#[path = "../../../resilience-runtime/src/store/tests/redis/server.rs"]
mod redis;
mod timing;

use std::time::Duration;

use anyhow::{Context, Result};
use resilience_runtime::provider::{Provider, Reply, Request};
use resilience_runtime::{Client, Error, Model};
use tokio::runtime::{Builder, Runtime};

pub use figures::{Bound, Figures};
pub(crate) use redis::Server as Redis;
pub use timing::{Latencies, Tenfold, paced, timed};

/// Sent in place of a real key, so that none is ever read from the environment.
pub const KEY: &str = "benchmark";

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub fn on_one_thread<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    Builder::new_current_thread().enable_all().build()?.block_on(work)
}

/// For figures that depend only on decisions and on a provider's simulated delays. The runtime's jitter is seeded.
pub fn on_paused_time<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    fastrand::seed(1);
    Builder::new_current_thread().enable_time().start_paused(true).build()?.block_on(work)
}

pub fn on_all_cores<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    Runtime::new()?.block_on(work)
}

/// A Chat Completions model on a loopback server.
pub fn model_at(base_url: &str) -> Model {
    Model::new("openai", "bench").base_url(base_url).api_key(KEY)
}

/// A client whose default model answers at once with what `text` gives, without any wire protocol.
pub fn client_saying(text: impl Fn() -> String + Send + Sync + 'static) -> Result<Client> {
    struct Saying<F>(F);

    impl<F: Fn() -> String + Send + Sync + 'static> Provider for Saying<F> {
        async fn generate(&self, _: Request) -> Result<Reply, Error> {
            Ok(Reply::text(self.0()))
        }
    }

    let builder = Client::builder().provider("instant", Saying(text));
    Ok(builder.model("a", Model::new("custom:instant", "bench")).default_model("a").build()?)
}

/// A number that Linux keeps about the calling thread or its process, such as `VmRSS`.
pub fn kernel_status(field: &str) -> Result<f64> {
    let status = std::fs::read_to_string("/proc/thread-self/status").context("this benchmark needs Linux's /proc")?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.split_whitespace().next());
    Ok(value.with_context(|| format!("the kernel does not report {field}"))?.parse()?)
}
