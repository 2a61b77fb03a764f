//! What most tests start from: a client whose models `a`, `b` and `c` are fakes that answer with their own name.

use std::time::Duration;

use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Answer, Client, ClientBuilder, Error, Model, Policy, Report};

pub struct Rig {
    pub a: FakeModel,
    pub b: FakeModel,
    pub c: FakeModel,
    pub client: Client,
}

impl Rig {
    pub fn new() -> Self {
        Self::with(|builder, _| builder)
    }

    /// `adjust` also gets model `a`, to add again with settings of its own.
    pub fn with(adjust: impl FnOnce(ClientBuilder, Model) -> ClientBuilder) -> Self {
        let [a, b, c] = ["a", "b", "c"].map(|alias| FakeModel::new([Reply::text(format!("from {alias}"))]));
        let builder = Client::builder().model("a", &a).model("b", &b).model("c", &c).default_model("a");
        let client = adjust(builder, Model::from(&a)).build().unwrap();
        Self { a, b, c, client }
    }

    pub async fn ask(&self, policy: &Policy) -> Result<Answer<String>, Error> {
        self.client.call("hello").policy(policy.clone()).send().await
    }

    pub async fn value(&self, policy: &Policy) -> String {
        self.ask(policy).await.unwrap().value
    }

    pub async fn many(&self, count: usize, policy: &Policy) -> Vec<Result<Answer<String>, Error>> {
        futures_util::future::join_all((0..count).map(|_| self.ask(policy))).await
    }

    pub fn hits(&self) -> [usize; 3] {
        [self.a.hits(), self.b.hits(), self.c.hits()]
    }
}

/// One attempt on `a`, then one on `b`.
pub fn once() -> Policy {
    Policy::new().retries(0).fallback(["b"])
}

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// Each attempt as `model:kind`, or `model:ok`.
pub fn story(report: &Report) -> Vec<String> {
    let told = |attempt: &resilience_runtime::Attempt| {
        format!("{}:{}", attempt.model, attempt.error.map_or("ok", |kind| kind.as_str()))
    };
    report.attempts.iter().map(told).collect()
}

/// How many of the results are this value, or an error of this kind.
pub fn count(results: &[Result<Answer<String>, Error>], outcome: &str) -> usize {
    let matches = |result: &&Result<Answer<String>, Error>| match result {
        Ok(answer) => answer.value == outcome,
        Err(error) => error.kind().as_str() == outcome,
    };
    results.iter().filter(matches).count()
}
