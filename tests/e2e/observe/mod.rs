//! Each figure that a client gives of its calls, on scripted runs whose answers are known.

mod alerts;
mod cost;
mod hooks;
mod metrics;
mod spans;
mod stats;
mod timeline;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Answer, Client, ClientBuilder, Error, Policy, Report, tool};

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn models(a: impl IntoIterator<Item = Reply>, b: impl IntoIterator<Item = Reply>) -> ClientBuilder {
    Client::builder().model("a", &FakeModel::new(a)).model("b", &FakeModel::new(b))
}

fn only_a() -> Policy {
    Policy::new().name("dinner").model("a").retries(0)
}

fn a_then_b() -> Policy {
    only_a().fallback(["b"])
}

async fn ask(client: &Client, policy: Policy) -> Result<Answer<String>, Error> {
    client.call("What is for dinner?").policy(policy).send().await
}

async fn report(client: &Client, policy: Policy) -> Report {
    ask(client, policy).await.map_or_else(|error| error.report().clone(), |answer| answer.report)
}

/// What a hook has been given.
#[derive(Clone)]
struct Heard<T>(Arc<Mutex<Vec<T>>>);

impl<T: Clone + Send + 'static> Heard<T> {
    fn new() -> Self {
        Self(Arc::default())
    }

    fn hook(&self) -> impl Fn(&T) + Send + Sync + use<T> {
        let heard = self.clone();
        move |item| heard.0.lock().unwrap().push(item.clone())
    }

    async fn take(&self, client: &Client) -> Vec<T> {
        client.flush_hooks().await;
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

/// Orders one item.
#[tool(side_effect)]
async fn order(item: String) -> Result<String, String> {
    tokio::time::sleep(ms(500)).await;
    tracing::info_span!("shop")
        .in_scope(|| if item == "lost" { Err("no reply".into()) } else { Ok("receipt 7".into()) })
}
