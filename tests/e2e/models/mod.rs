//! Each model is asked as it wants to be: by the catalogue, and by what its refusals teach.

mod catalogue;
mod checkup;
mod local;
mod refusals;
mod wordings;

use std::sync::{Arc, Mutex};

use resilience_runtime::testing::{FakeModel, Reply, Request};
use resilience_runtime::{Alert, AlertKind, Answer, Client, ClientBuilder, Error, Policy, tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

const PROMPT: &str = "Which oven temperature suits a flan?";

#[derive(Debug, Deserialize, JsonSchema)]
struct Oven {
    #[schemars(range(min = 50, max = 300))]
    degrees: u32,
}

/// Reads the oven's dial.
#[tool(read_only)]
async fn read_dial(oven: String) -> Result<String, String> {
    Ok(format!("{oven}: 160"))
}

/// A model `a` with no retries, and a fallback `b` that always answers.
struct Kitchen {
    a: FakeModel,
    b: FakeModel,
    client: Client,
    alerts: Arc<Mutex<Vec<Alert>>>,
}

impl Kitchen {
    /// `model` is `"provider/name"`, and `table` and `defaults` are lines of the file.
    fn new(model: &str, table: &str, defaults: &str) -> Self {
        let (provider, name) = model.split_once('/').unwrap();
        let file = format!(
            "[models.a]\nprovider = '{provider}'\nname = '{name}'\n{table}\n\
             [models.b]\nprovider = 'groq'\nname = 'spare'\n\
             [defaults]\nmodel = 'a'\nfallback = ['b']\nretries = 0\n{defaults}"
        );
        let (a, b, alerts) = (FakeModel::new([answer()]), FakeModel::new([answer()]), Arc::<Mutex<Vec<_>>>::default());
        let heard = Arc::clone(&alerts);
        let builder = ClientBuilder::from_toml(&file).unwrap().fake("a", &a).fake("b", &b);
        let client = builder.on_alert(move |alert| heard.lock().unwrap().push(alert.clone())).build().unwrap();
        Self { a, b, client, alerts }
    }

    /// `a` refuses with this message every request for which `objects` holds.
    fn refusing(self, objects: impl Fn(&Value) -> bool + Send + Sync + 'static, message: &str) -> Self {
        let refusal = refusal(message);
        self.a.script_fn(move |request| if objects(&request.json()) { refusal.clone() } else { answer() });
        self
    }

    async fn ask(&self) -> Result<Answer<Oven>, Error> {
        self.client.call(PROMPT).send().await
    }

    async fn ask_under(&self, policy: Policy) -> Result<Answer<Oven>, Error> {
        self.client.call(PROMPT).policy(policy).send().await
    }

    async fn ask_with_tool(&self) -> Result<Answer<Oven>, Error> {
        self.client.call(PROMPT).tool::<read_dial>().send().await
    }

    fn last(&self) -> Request {
        self.a.requests().pop().unwrap()
    }

    async fn alerts(&self) -> Vec<AlertKind> {
        self.client.flush_hooks().await;
        self.alerts.lock().unwrap().iter().map(|alert| alert.kind).collect()
    }
}

fn answer() -> Reply {
    Reply::json(&json!({ "degrees": 160 }))
}

/// A 400 with this body, if it is JSON, and otherwise with this message.
fn refusal(message: &str) -> Reply {
    let body = serde_json::from_str(message).unwrap_or_else(|_| json!({ "error": { "message": message } }));
    Reply::raw(400, "application/json", body.to_string())
}
